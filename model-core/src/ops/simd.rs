//! Arithmetic for the CPU kernels, written so that the compiler vectorises it.

#[multiversion::multiversion(targets("x86_64+avx+avx2"))]
pub fn with_simd<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Compiles `$body` a second time with AVX2, for the x86 machines that have it.
macro_rules! vectorised {
    ($body:block) => {
        $crate::ops::simd::with_simd(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorised;

/// eˣ to a relative 2e-7, without the library call that stops a loop from vectorising.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 · 2²³ rounds to a whole number, which is left in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let n = shifted - ROUND;
    // x - n ln 2, with ln 2 in two parts to keep the low bits.
    let r = x - n * (355.0 / 512.0) + n * 2.121_944_4e-4;
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]
        .into_iter()
        .fold(1.0 / 5040.0, |sum, coefficient| sum * r + coefficient);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// Folds in 16 independent lanes, since the compiler may not reorder a float sum.
#[inline(always)]
pub fn fold_lanes(row: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; 16] {
    let mut lanes = [start; 16];
    let (blocks, rest) = row.as_chunks::<16>();
    for block in blocks {
        for i in 0..16 {
            lanes[i] = step(lanes[i], block[i]);
        }
    }
    for (lane, &x) in lanes.iter_mut().zip(rest) {
        *lane = step(*lane, x);
    }
    lanes
}

pub fn log_sum_exp(row: &[f32]) -> f32 {
    vectorised!({
        let greater = |a: f32, b: f32| if b > a { b } else { a };
        let max = fold_lanes(row, f32::MIN, greater).into_iter().fold(f32::MIN, greater);
        let sums = fold_lanes(
            row,
            0.0,
            #[inline(always)]
            |sum, x| sum + exp(x - max),
        );
        max + sums.iter().sum::<f32>().ln()
    })
}

#[inline(always)]
pub fn sum(row: &[f32]) -> f32 {
    fold_lanes(row, 0.0, |sum, x| sum + x).iter().sum()
}

/// The same on every machine.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for i in 0..8 {
            lanes[i] += a[i] * b[i];
        }
    }
    let sum: f32 = lanes.iter().sum();
    a_rest.iter().zip(b_rest).fold(sum, |sum, (a, b)| sum + a * b)
}

/// Calls `work(n, block)` on each block of `size` items, on all cores where there are threads.
/// No result depends on how many there are.
pub fn for_blocks<T: Send>(items: &mut [T], size: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    #[cfg(feature = "threads")]
    if items.len() > size && rayon::current_num_threads() > 1 {
        use rayon::prelude::*;
        return items.par_chunks_mut(size).enumerate().for_each(|(n, block)| work(n, block));
    }
    items.chunks_mut(size).enumerate().for_each(|(n, block)| work(n, block));
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_library() {
        for step in -8600..8600 {
            let x = step as f32 / 100.0;
            let error = (f64::from(super::exp(x)) / f64::from(x).exp() - 1.0).abs();
            assert!(error < 2e-7, "exp({x}) is off by {error}");
        }
        assert!(super::exp(f32::NAN).is_nan());
    }
}
