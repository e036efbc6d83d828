//! Noticing text that is mostly outside a tokeniser's vocabulary.
//!
//! An English subword tokeniser has a token for nearly every letter, so few words are unknown to
//! it. It does cut the words of other languages into crumbs.

use super::{Tokeniser, UNKNOWN, keep_ends, split_words};

/// A name or a typing slip or two prove nothing.
const LEAST_OUTSIDE: usize = 3;
/// A word is in crumbs if its pieces have fewer letters than this on average.
const PIECE_LETTERS: usize = 4;

fn is_latin(c: char) -> bool {
    !c.is_alphabetic() || matches!(c, '\0'..='\u{2ff}' | '\u{1e00}'..='\u{1eff}')
}

/// Whether nine in ten of a vocabulary's entries are in the Latin script.
pub(super) fn mostly_latin(entries: impl Iterator<Item = impl AsRef<str>>) -> bool {
    let votes = entries.map(|entry| if entry.as_ref().chars().all(is_latin) { 1 } else { -9 });
    votes.sum::<i64>() > 0
}

#[derive(Clone, Copy, Default)]
struct Counts {
    words: usize,
    outside: usize,
    /// Whether any of those is in a script that the vocabulary lacks.
    other_script: bool,
}

impl Tokeniser {
    /// Whether each turn of a dialogue is mostly outside the vocabulary. A short turn is judged
    /// together with the one before it.
    pub fn unfamiliar<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Vec<bool> {
        // Many short words of other languages are English pieces too, so fewer prove it there.
        let percent = if matches!(self, Self::Pieces(_)) { 40 } else { 50 };
        let mostly = |words, outside| 100 * outside > percent * words && outside >= LEAST_OUTSIDE;
        let mut before = Counts::default();
        let judge = |text| {
            let Counts { words, outside, other_script } = self.count(text);
            let together = mostly(words + before.words, outside + before.outside);
            before = Counts { words, outside, other_script };
            mostly(words, outside)
                || (other_script && 2 * outside > words)
                || (together && 100 * outside >= percent * words.max(1))
        };
        texts.map(judge).collect()
    }

    fn count(&self, text: &str) -> Counts {
        let latin = match self {
            Self::Words(words) => words.latin,
            Self::Pieces(pieces) => pieces.is_latin(),
        };
        let mut counts = Counts::default();
        for word in keep_ends(split_words(text)) {
            if !word.contains(char::is_alphabetic) || word.contains(char::is_numeric) {
                continue;
            }
            let other_script = latin && !word.chars().all(is_latin);
            let outside = match self {
                Self::Words(words) => words.token(&word) == UNKNOWN,
                Self::Pieces(pieces) => {
                    // The ending of "don't" would count as crumbs.
                    let stem = word.split(['\'', '.']).next().unwrap_or_default();
                    let crumbs = |count| count > 1 && stem.chars().count() < PIECE_LETTERS * count;
                    // A multilingual vocabulary has short pieces for every language.
                    other_script || pieces.count(stem).is_none_or(|count| latin && crumbs(count))
                }
            };
            counts.words += 1;
            counts.outside += usize::from(outside);
            counts.other_script |= outside && other_script;
        }
        counts
    }
}
