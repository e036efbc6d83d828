//! Choosing among scored tokens. A score of minus infinity rules its token out.

use rand::{Rng, RngExt};

use crate::text::Token;

/// The `count` best, best first.
pub fn top(options: impl IntoIterator<Item = (Token, f32)>, count: usize) -> Vec<(Token, f32)> {
    let mut best: Vec<(Token, f32)> = Vec::with_capacity(count + 1);
    let mut floor = f32::NEG_INFINITY;
    for (token, score) in options {
        if score > floor {
            best.insert(best.partition_point(|&(_, other)| other >= score), (token, score));
            best.truncate(count);
            floor = best.get(count - 1).map_or(floor, |&(_, last)| last);
        }
    }
    best
}

/// The position of the first of the best.
pub fn best(options: &[(Token, f32)]) -> Option<usize> {
    (0..options.len()).rev().max_by(|&a, &b| options[a].1.total_cmp(&options[b].1))
}

/// The position of one drawn with a chance in proportion to `exp(score / temperature)`.
pub fn sample(options: &[(Token, f32)], temperature: f32, rng: &mut impl Rng) -> Option<usize> {
    let max = options.iter().fold(f32::MIN, |max, &(_, score)| max.max(score));
    let mut total = 0.0;
    let running: Vec<f64> = (options.iter())
        .map(|(_, score)| {
            total += f64::from(((score - max) / temperature).exp());
            total
        })
        .collect();
    let point = rng.random::<f64>() * total;
    Some(running.partition_point(|&sum| sum <= point)).filter(|&at| at < options.len())
}
