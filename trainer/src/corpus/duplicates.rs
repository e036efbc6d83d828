//! Finding dialogues that are the same or nearly so, by MinHash (Broder 1997), in linear time.
//!
//! Two are near if about half or more of their pairs of neighbouring words are in both. A run's
//! split depends on these hashes, so they must not change.

use std::collections::HashMap;

use model_core::Turn;
use model_core::text::{is_punctuation, split_words};
use rayon::prelude::*;

/// Dialogues that agree in a whole band are compared. At a likeness of a half, 99% do.
const BANDS: usize = 32;
const BAND: usize = 3;

/// Of a dialogue's words, in lower case and with no punctuation.
pub struct Print {
    pub exact: u64,
    least: [[u32; BAND]; BANDS],
}

/// SplitMix64's finaliser.
pub fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Print {
    fn new(turns: &[Turn]) -> Self {
        let mut this = Self { exact: 0, least: [[u32::MAX; BAND]; BANDS] };
        for turn in turns {
            let words = split_words(&turn.text.to_lowercase());
            let words = words.iter().filter(|word| !is_punctuation(word));
            let hashes = words.map(|word| {
                word.bytes()
                    .filter(|&byte| byte != b'\'')
                    .fold(1, |hash, byte| mix(hash ^ u64::from(byte)))
            });
            let mut before = 0;
            for word in hashes.chain([0]) {
                this.exact = mix(this.exact.wrapping_add(word | 1));
                let pair = mix(before ^ 1) ^ word;
                for (n, least) in (1u64..).zip(this.least.as_flattened_mut()) {
                    *least = (mix(pair.wrapping_add(n.wrapping_mul(0x9e37_79b9_7f4a_7c15))) as u32)
                        .min(*least);
                }
                before = word;
            }
        }
        this
    }

    fn is_near(&self, other: &Self) -> bool {
        let pairs = self.least.as_flattened().iter().zip(other.least.as_flattened());
        2 * pairs.filter(|(a, b)| a == b).count() >= BANDS * BAND
    }
}

pub fn prints(dialogues: Vec<&[Turn]>) -> Vec<Print> {
    dialogues.into_par_iter().map(Print::new).collect()
}

/// For each dialogue, the first with the same words.
pub fn exact_groups(prints: &[Print]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    prints.iter().enumerate().map(|(at, print)| *firsts.entry(print.exact).or_insert(at)).collect()
}

/// For each dialogue, the first that a chain of near duplicates joins it to.
pub fn near_groups(prints: &[Print]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents = exact_groups(prints);
    let mut order: Vec<_> = (0..prints.len()).collect();
    for band in 0..BANDS {
        // Sorting by the later bands too brings the most alike together.
        order.sort_unstable_by(|&a, &b| {
            let turned =
                |at: usize| prints[at].least[band..].iter().chain(&prints[at].least[..band]);
            turned(a).cmp(turned(b))
        });
        for pair in order.windows(2) {
            let (a, b) = (&prints[pair[0]], &prints[pair[1]]);
            if a.least[band] == b.least[band] && a.is_near(b) {
                let [a, b] = [pair[0], pair[1]].map(|at| root(&mut parents, at));
                parents[a.max(b)] = a.min(b);
            }
        }
    }
    (0..prints.len()).map(|at| root(&mut parents, at)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_leaves_a_dialogue_near_and_a_shared_greeting_does_not_make_one() {
        let greeting = "Thank you for calling, how can I help?";
        let dialogues = [
            "My parcel has not come and it was due last Friday, so I'd like to know where it is.",
            "I was charged twice for one order of running shoes; please send the second payment back to my card.",
            "my parcel has not come and it was due last friday so id like to know where it is",
            "My parcel has not come and it was due last Monday, so I'd like to know where it is.",
        ]
        .map(|text| [Turn::new("A", greeting, None), Turn::new("B", text, None)]);
        let prints = prints(dialogues.iter().map(|turns| &turns[..]).collect());
        assert_eq!([exact_groups(&prints), near_groups(&prints)], [[0, 1, 0, 3], [0, 1, 0, 0]]);
    }
}
