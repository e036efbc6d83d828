//! The arithmetic of the figures.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// How often each act was given (the column) when each was right (the row).
#[derive(Clone, Deserialize, Serialize)]
pub struct Confusion(pub Vec<Vec<usize>>);

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    /// How often the act was right.
    pub items: usize,
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Confusion {
    /// Each pair is the right act and the one given.
    pub fn new<'a>(acts: usize, pairs: impl IntoIterator<Item = &'a (usize, usize)>) -> Self {
        let mut counts = vec![vec![0; acts]; acts];
        pairs.into_iter().for_each(|&(right, given)| counts[right][given] += 1);
        Self(counts)
    }

    pub fn total(&self) -> usize {
        self.0.iter().flatten().sum()
    }

    pub fn accuracy(&self) -> f64 {
        share(self.0.iter().enumerate().map(|(act, row)| row[act]).sum(), self.total())
    }

    /// None for an act that is never right and never given.
    pub fn scores(&self, act: usize) -> Option<Scores> {
        let (hits, items) = (self.0[act][act], self.0[act].iter().sum());
        let given = self.0.iter().map(|row| row[act]).sum();
        (items + given > 0).then(|| Scores {
            precision: share(hits, given),
            recall: share(hits, items),
            f1: share(2 * hits, items + given),
            items,
        })
    }

    /// Over the acts that have scores: each alike, or each by its items.
    pub fn mean(&self, weighted: bool) -> Scores {
        let all: Vec<_> = (0..self.0.len()).filter_map(|act| self.scores(act)).collect();
        let weight = |scores: &Scores| if weighted { scores.items as f64 } else { 1.0 };
        let total = all.iter().map(weight).sum::<f64>().max(1.0);
        let mean = |part: fn(&Scores) -> f64| {
            all.iter().map(|scores| weight(scores) * part(scores)).sum::<f64>() / total
        };
        Scores {
            precision: mean(|scores| scores.precision),
            recall: mean(|scores| scores.recall),
            f1: mean(|scores| scores.f1),
            items: self.total(),
        }
    }
}

/// The answers whose probability fell in one range.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Bin {
    pub items: usize,
    pub right: usize,
    /// The sum of their probabilities.
    pub expected: f64,
}

/// 15 equal bins. Each item is the probability of an answer, and whether it was right.
pub fn bins<'a>(items: impl IntoIterator<Item = &'a (f32, bool)>) -> [Bin; 15] {
    let mut bins = [Bin::default(); 15];
    for &(confidence, right) in items {
        let bin = &mut bins[((confidence * 15.0) as usize).min(14)];
        bin.items += 1;
        bin.right += usize::from(right);
        bin.expected += f64::from(confidence);
    }
    bins
}

/// The expected calibration error (Guo et al. 2017).
pub fn calibration_error(bins: &[Bin]) -> f64 {
    let gaps: f64 = bins.iter().map(|bin| (bin.expected - bin.right as f64).abs()).sum();
    gaps / bins.iter().map(|bin| bin.items).sum::<usize>() as f64
}

pub fn bits_per_byte(nats: f64, bytes: usize) -> f64 {
    nats / std::f64::consts::LN_2 / bytes as f64
}

pub fn perplexity(nats: f64, tokens: usize) -> f64 {
    (nats / tokens as f64).exp()
}

/// Different n-grams as a share of all the n-grams in `replies` (Li et al. 2016).
pub fn distinct(replies: &[&Vec<String>], n: usize) -> f64 {
    let grams = || replies.iter().flat_map(|words| words.windows(n));
    share(grams().collect::<HashSet<_>>().len(), grams().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn act_measures_match_values_worked_by_hand() {
        let confusion = Confusion::new(4, &[(0, 0), (0, 0), (0, 1), (1, 1), (3, 0)]);
        assert_eq!(confusion.accuracy(), 0.6);
        let near = |scores: Scores, expected: [f64; 3]| {
            let found = [scores.precision, scores.recall, scores.f1];
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{scores:?}");
        };
        // Act 0: P = R = 2/3. Act 1: P = 1/2, R = 1. Act 3: never given. Act 2: absent.
        near(confusion.scores(1).unwrap(), [0.5, 1.0, 2.0 / 3.0]);
        assert!(confusion.scores(2).is_none());
        near(confusion.mean(false), [7.0 / 18.0, 5.0 / 9.0, 4.0 / 9.0]);
        near(confusion.mean(true), [0.5, 0.6, 8.0 / 15.0]);
    }

    #[test]
    fn perplexity_is_the_geometric_mean_of_the_odds() {
        assert!((perplexity(2f64.ln() + 8f64.ln(), 2) - 4.0).abs() < 1e-12);
    }

    #[test]
    fn calibration_error_weighs_each_bin_by_its_items() {
        // Too sure by 0.25 on four items, and not sure enough by 0.5 on one.
        let items = [(1.0, true), (1.0, true), (1.0, true), (1.0, false), (0.5, true)];
        assert!((calibration_error(&bins(&items)) - (0.8 * 0.25 + 0.2 * 0.5)).abs() < 1e-12);
    }

    #[test]
    fn bits_are_shared_among_bytes() {
        assert!((bits_per_byte(2f64.ln() + 8f64.ln(), 8) - 0.5).abs() < 1e-12);
    }

    #[test]
    fn n_grams_do_not_cross_replies() {
        let replies = ["a b a b", "b c"].map(|reply| reply.split(' ').map(String::from).collect());
        assert_eq!(distinct(&replies.each_ref(), 1), 3.0 / 6.0);
        assert_eq!(distinct(&replies.each_ref(), 2), 3.0 / 4.0);
    }
}
