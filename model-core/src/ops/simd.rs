//! Arithmetic for the CPU kernels, written so that the compiler vectorises it.

use std::array::from_fn;

use bytemuck::cast;
use wide::f32x4;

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

/// `f32::max` is a library call in WebAssembly. This keeps a NaN in `a`.
#[inline(always)]
pub fn greater(a: f32, b: f32) -> f32 {
    if b > a { b } else { a }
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

/// The products of `x` with the rows that begin at `starts` in `values`.
#[inline(always)]
pub fn dots(x: &[f32], values: &[f32], starts: &[usize], products: &mut [f32]) {
    let (blocks, rest) = x.as_chunks::<8>();
    for (starts, products) in starts.chunks(4).zip(products.chunks_mut(4)) {
        let rows: [_; 4] = from_fn(|i| &values[starts[i.min(starts.len() - 1)]..][..x.len()]);
        let [a, b, c, d] = from_fn(|i| &rows[i].as_chunks::<8>().0[..blocks.len()]);
        let mut lanes = [[f32x4::ZERO; 2]; 4];
        for (at, &x) in blocks.iter().enumerate() {
            let x: [f32x4; 2] = cast(x);
            for (lanes, row) in lanes.iter_mut().zip([a[at], b[at], c[at], d[at]]) {
                let row: [f32x4; 2] = cast(row);
                *lanes = [lanes[0] + x[0] * row[0], lanes[1] + x[1] * row[1]];
            }
        }
        let [a, b, c, d] = f32x4::transpose(from_fn(|i| lanes[i][0] + lanes[i][1]));
        let mut sums = ((a + b) + (c + d)).to_array();
        for (at, x) in (x.len() - rest.len()..).zip(rest) {
            sums = from_fn(|i| sums[i] + x * rows[i][at]);
        }
        match products.first_chunk_mut() {
            Some(four) => *four = sums,
            None => products.iter_mut().zip(sums).for_each(|(to, sum)| *to = sum),
        }
    }
}

/// Adds to `sum` the rows that begin at `starts` in `values`, each times its weight.
#[inline(always)]
pub fn add_weighted(sum: &mut [f32], values: &[f32], starts: &[usize], weights: &[f32]) {
    const BLOCK: usize = 32;
    let (blocks, rest) = sum.as_chunks_mut::<BLOCK>();
    for (at, block) in blocks.iter_mut().enumerate() {
        let (mut held, values): ([f32x4; BLOCK / 4], _) = (cast(*block), &values[at * BLOCK..]);
        for (&start, &weight) in starts.iter().zip(weights) {
            let row = values[start..][..BLOCK].as_chunks::<4>().0;
            for i in 0..BLOCK / 4 {
                held[i] += f32x4::splat(weight) * f32x4::from(row[i]);
            }
        }
        *block = cast(held);
    }
    for (at, sum) in (blocks.len() * BLOCK..).zip(rest) {
        starts.iter().zip(weights).for_each(|(start, weight)| *sum += weight * values[start + at]);
    }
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
