//! What makes one candidate a better suggestion than another. Scores are in nats.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Candidate;
use crate::text::{is_punctuation, split_words};

/// More raises control by a point or two, and picks blander replies.
const ACT_WEIGHT: f32 = 3.0;
const FIT_WEIGHT: f32 = 0.5;
const LIKELIHOOD_WEIGHT: f32 = 0.5;
/// Outweighs all else: for the wrong act, an unfinished sentence, an echo or a repeat.
const FAULT: f32 = 1000.0;
/// The share of their words that two turns have in common when they say the same.
const SAME: f32 = 0.7;

/// What the tagger makes of a candidate.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Verdict {
    /// Of the requested act.
    pub probability: f32,
    /// Whether that act is the likeliest.
    pub accepted: bool,
    pub fit: f32,
}

fn words(text: &str) -> HashSet<String> {
    split_words(&text.to_lowercase())
        .into_iter()
        .filter(|word| !is_punctuation(word))
        .map(|word| word.replace('\'', ""))
        .collect()
}

fn say_the_same(a: &HashSet<String>, b: &HashSet<String>) -> bool {
    a.intersection(b).count() as f32 >= SAME * a.union(b).count() as f32
}

/// The position of the best of `candidates`. `taken` are the turns that it should not repeat.
pub fn best(candidates: &[(&Candidate, Option<Verdict>)], taken: &[&str]) -> Option<usize> {
    let taken: Vec<_> = taken.iter().map(|text| words(text)).collect();
    let score = |(candidate, verdict): &(&Candidate, Option<Verdict>)| {
        let own = words(&candidate.text);
        let faults = [
            !candidate.text.ends_with(['.', '?', '!', '。']),
            taken.iter().any(|taken| say_the_same(&own, taken)),
            verdict.is_some_and(|verdict| !verdict.accepted),
        ];
        let judged = verdict.map_or(0.0, |verdict| {
            ACT_WEIGHT * verdict.probability.max(1e-6).ln() + FIT_WEIGHT * verdict.fit
        });
        // The whole reply's likelihood, not a token's, which favours the short.
        judged + LIKELIHOOD_WEIGHT * candidate.score
            - FAULT * faults.map(f32::from).iter().sum::<f32>()
    };
    let scores: Vec<_> = candidates.iter().map(score).collect();
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each candidate is its text, its score, and the probability of its act.
    fn pick(candidates: &[(&str, f32, f32)], fits: [f32; 2], taken: &[&str]) -> usize {
        let written: Vec<_> = candidates
            .iter()
            .map(|&(text, score, _)| Candidate { text: text.into(), tokens: Vec::new(), score })
            .collect();
        let verdicts = candidates.iter().zip(fits).map(|(&(.., probability), fit)| {
            Some(Verdict { probability, accepted: probability > 0.5, fit })
        });
        best(&written.iter().zip(verdicts).collect::<Vec<_>>(), taken).unwrap()
    }

    #[test]
    fn the_likelier_wins_unless_it_has_a_fault_or_fits_worse() {
        let [likely, other] = [("I'm at home.", -2.0, 0.9), ("That's a pity.", -5.0, 0.9)];
        assert_eq!(pick(&[likely, other], [0.0; 2], &["Where are you?"]), 0);
        assert_eq!(pick(&[likely, other], [0.0; 2], &["im at home"]), 1, "an echo");
        assert_eq!(pick(&[("I'm at", -1.0, 0.9), other], [0.0; 2], &[]), 1, "unfinished");
        assert_eq!(pick(&[(likely.0, -1.0, 0.45), other], [0.0; 2], &[]), 1, "another act");
        assert_eq!(pick(&[likely, other], [0.0, 12.0], &[]), 1, "a worse fit");
    }
}
