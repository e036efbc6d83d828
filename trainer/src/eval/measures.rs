//! The arithmetic of the figures.

use std::collections::HashSet;

/// Each pair is the right act and the one given.
pub fn accuracy(pairs: &[(usize, usize)]) -> f64 {
    pairs.iter().filter(|(right, given)| right == given).count() as f64 / pairs.len() as f64
}

/// The mean F1 of the acts that are ever right or ever given.
pub fn macro_f1(pairs: &[(usize, usize)]) -> f64 {
    let acts: std::collections::BTreeSet<_> =
        pairs.iter().flat_map(|&(right, given)| [right, given]).collect();
    let f1 = |&act: &usize| {
        let hits = pairs.iter().filter(|&&pair| pair == (act, act)).count();
        let mentions: usize = pairs
            .iter()
            .map(|&(right, given)| usize::from(right == act) + usize::from(given == act))
            .sum();
        2.0 * hits as f64 / mentions as f64
    };
    acts.iter().map(f1).sum::<f64>() / acts.len() as f64
}

/// The expected calibration error over 15 equal bins (Guo et al. 2017). Each item is the
/// probability of an answer, and whether it was right.
pub fn calibration_error(items: &[(f32, bool)]) -> f64 {
    let mut gaps = [0.0; 15];
    for &(confidence, right) in items {
        gaps[((confidence * 15.0) as usize).min(14)] += f64::from(confidence) - f64::from(right);
    }
    gaps.iter().map(|gap| gap.abs()).sum::<f64>() / items.len() as f64
}

pub fn bits_per_byte(surprises: &[f32], bytes: usize) -> f64 {
    surprises.iter().map(|&nats| f64::from(nats)).sum::<f64>()
        / std::f64::consts::LN_2
        / bytes as f64
}

pub fn perplexity(surprises: &[f32]) -> f64 {
    (surprises.iter().map(|&nats| f64::from(nats)).sum::<f64>() / surprises.len() as f64).exp()
}

/// Different n-grams as a share of all the n-grams in `replies` (Li et al. 2016).
pub fn distinct(replies: &[Vec<String>], n: usize) -> f64 {
    let grams = || replies.iter().flat_map(|words| words.windows(n));
    grams().collect::<HashSet<_>>().len() as f64 / grams().count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn act_measures_match_values_worked_by_hand() {
        let pairs = [(0, 0), (0, 0), (0, 1), (1, 1), (3, 0)];
        assert_eq!(accuracy(&pairs), 0.6);
        // Act 0: P = R = 2/3. Act 1: P = 1/2, R = 1. Act 3: never given. Act 2: absent.
        assert!((macro_f1(&pairs) - (2.0 / 3.0 + 2.0 / 3.0 + 0.0) / 3.0).abs() < 1e-12);
    }

    #[test]
    fn perplexity_is_the_geometric_mean_of_the_odds() {
        assert!((perplexity(&[2f32.ln(), 8f32.ln()]) - 4.0).abs() < 1e-6);
    }

    #[test]
    fn calibration_error_weighs_each_bin_by_its_items() {
        // Too sure by 0.25 on four items, and not sure enough by 0.5 on one.
        let items = [(1.0, true), (1.0, true), (1.0, true), (1.0, false), (0.5, true)];
        assert!((calibration_error(&items) - (0.8 * 0.25 + 0.2 * 0.5)).abs() < 1e-12);
    }

    #[test]
    fn bits_are_shared_among_bytes() {
        assert!((bits_per_byte(&[2f32.ln(), 8f32.ln()], 8) - 0.5).abs() < 1e-6);
    }

    #[test]
    fn n_grams_do_not_cross_replies() {
        let replies = ["a b a b", "b c"].map(|reply| reply.split(' ').map(String::from).collect());
        assert_eq!(distinct(&replies, 1), 3.0 / 6.0);
        assert_eq!(distinct(&replies, 2), 3.0 / 4.0);
    }
}
