//! 95% intervals by the bootstrap. Dialogues are drawn whole, since their turns are not independent.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

const RESAMPLES: u64 = 1000;

/// An interval for each of the `count` values that `measure` gives for some dialogues. A value
/// that a resample leaves undefined is NaN there. None with fewer than two dialogues.
pub fn intervals(
    dialogues: &[usize],
    count: usize,
    measure: impl Fn(&[usize]) -> Vec<f64> + Sync,
) -> Vec<Option<[f64; 2]>> {
    let resample = |seed| {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        measure(
            &dialogues.iter().filter_map(|_| dialogues.choose(rng)).copied().collect::<Vec<_>>(),
        )
    };
    let all: Vec<_> = (0..RESAMPLES).into_par_iter().map(resample).collect();
    let interval = |at: usize| {
        let mut values: Vec<_> =
            all.iter().map(|values| values[at]).filter(|v| v.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        let tail = values.len() / 40;
        (dialogues.len() > 1).then_some([*values.get(tail)?, values[values.len() - 1 - tail]])
    };
    (0..count).map(interval).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_of_a_half_in_400_is_good_to_five_points() {
        let odd =
            |picks: &[usize]| vec![picks.iter().filter(|&n| n % 2 == 1).count() as f64 / 400.0];
        // 1.96 × √(0.25 / 400) = 0.049
        let [low, high] = intervals(&Vec::from_iter(0..400), 1, odd)[0].unwrap();
        assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} to {high}");
        assert_eq!(intervals(&[7], 1, odd), [None]);
    }
}
