//! The CPU kernel of attention.

use std::ops::Range;
use std::sync::Arc;

use pulp::{Simd, WithSimd};

use super::kernel::Kernel;
use super::simd::{exp, for_blocks};
use super::view::View;

const BLOCK_ROWS: usize = 64;

#[derive(Debug)]
pub struct Attend {
    pub visible: Arc<[Vec<Range<usize>>]>,
    pub head_size: usize,
    /// The heads in a group.
    pub shared: usize,
    pub scale: f32,
}

/// A share of the work, generic over the machine's vectors.
trait Job {
    fn run<S: Simd>(self, simd: S, head_size: usize);
}

struct AtSize<J>(J, usize);

impl<J: Job> WithSimd for AtSize<J> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // With the common sizes as constants, the loops over a head are unrolled.
        match self.1 {
            32 => self.0.run(simd, 32),
            64 => self.0.run(simd, 64),
            size => self.0.run(simd, size),
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (S::as_simd_f32s(a), S::as_simd_f32s(b));
    let mut sums = simd.splat_f32s(0.0);
    for (&a, &b) in a.iter().zip(b) {
        sums = simd.mul_add_e_f32s(a, b, sums);
    }
    a_rest.iter().zip(b_rest).fold(simd.reduce_sum_f32s(sums), |sum, (a, b)| sum + a * b)
}

/// `to += scale * from`.
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, to: &mut [f32], scale: f32, from: &[f32]) {
    let ((to, to_rest), (from, from_rest)) = (S::as_mut_simd_f32s(to), S::as_simd_f32s(from));
    for (to, &from) in to.iter_mut().zip(from) {
        *to = simd.mul_add_e_f32s(simd.splat_f32s(scale), from, *to);
    }
    to_rest.iter_mut().zip(from_rest).for_each(|(to, from)| *to += scale * from);
}

impl Attend {
    fn dispatch(&self, job: impl Job) {
        let job = AtSize(job, self.head_size);
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return Simd::vectorize(simd, job);
        }
        pulp::Arch::new().dispatch(job);
    }

    fn seen(&self, row: usize) -> Vec<usize> {
        self.visible[row].iter().cloned().flatten().collect()
    }

    /// The softmax over `seen`, whose keys stand `stride` apart in `keys`. `weights` is padded to
    /// whole blocks of eight.
    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        query: &[f32],
        (keys, stride): (&[f32], usize),
        seen: &[usize],
        weights: &mut [[f32; 8]],
    ) {
        let mut max = f32::MIN;
        for (weight, key) in weights.as_flattened_mut().iter_mut().zip(seen) {
            *weight = self.scale * dot(simd, query, &keys[key * stride..][..query.len()]);
            max = if *weight > max { *weight } else { max };
        }
        weights.as_flattened_mut()[seen.len()..].fill(f32::MIN);
        let mut sums = [0.0; 8];
        for block in weights.iter_mut() {
            for i in 0..8 {
                // The floor keeps later products clear of slow subnormal numbers.
                let below = block[i] - max;
                block[i] = exp(if below < -40.0 { -40.0 } else { below });
                sums[i] += block[i];
            }
        }
        let share = sums.iter().sum::<f32>().recip();
        weights.iter_mut().for_each(|block| *block = block.map(|weight| weight * share));
    }
}

struct Forward<'a> {
    kernel: &'a Attend,
    inputs: &'a [View],
    first_row: usize,
    output: &'a mut [f32],
}

impl Job for Forward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, size: usize) {
        let (kernel, queries, keys) = (self.kernel, &self.inputs[0], &self.inputs[1]);
        let (stride, all_keys) = (keys.width, keys.values());
        for (row, output) in (self.first_row..).zip(self.output.chunks_mut(queries.width)) {
            let (seen, query) = (kernel.seen(row), queries.row(row));
            let mut weights = vec![[0.0; 8]; seen.len().div_ceil(8)];
            for head in 0..queries.width / size {
                let keys = &all_keys[head / kernel.shared * size..];
                kernel.weigh(
                    simd,
                    &query[head * size..][..size],
                    (keys, stride),
                    &seen,
                    &mut weights,
                );
                let output = &mut output[head * size..][..size];
                for (&weight, key) in weights.as_flattened().iter().zip(&seen) {
                    add_scaled(simd, output, weight, &keys[key * stride + stride / 2..][..size]);
                }
            }
        }
    }
}

/// One group's gradients: `[rows, shared * size]` for its queries, and `[keys, 2 * size]`.
#[cfg(feature = "train")]
struct Backward<'a> {
    kernel: &'a Attend,
    inputs: &'a [View],
    grad: &'a View,
    group: usize,
    found: &'a mut [Vec<f32>; 2],
}

#[cfg(feature = "train")]
impl Job for Backward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, size: usize) {
        let (kernel, queries, keys) = (self.kernel, &self.inputs[0], &self.inputs[1]);
        let mut d_queries = vec![0.0; queries.rows * kernel.shared * size];
        let mut d_keys = vec![0.0; keys.rows * 2 * size];
        let (stride, keys) = (keys.width, &keys.values()[self.group * size..]);
        for (row, d_queries) in d_queries.chunks_mut(kernel.shared * size).enumerate() {
            let (seen, query, grad) = (kernel.seen(row), queries.row(row), self.grad.row(row));
            let mut weights = vec![[0.0; 8]; seen.len().div_ceil(8)];
            let mut d_weights = vec![0.0; seen.len()];
            for member in 0..kernel.shared {
                let at = (self.group * kernel.shared + member) * size;
                let (query, grad) = (&query[at..][..size], &grad[at..][..size]);
                let d_query = &mut d_queries[member * size..][..size];
                kernel.weigh(simd, query, (keys, stride), &seen, &mut weights);
                for (d_weight, key) in d_weights.iter_mut().zip(&seen) {
                    *d_weight = dot(simd, grad, &keys[key * stride + stride / 2..][..size]);
                }
                let weights = &weights.as_flattened()[..seen.len()];
                let mean = dot(simd, weights, &d_weights);
                for ((&weight, d_weight), key) in weights.iter().zip(&d_weights).zip(&seen) {
                    let d_score = kernel.scale * weight * (d_weight - mean);
                    let (d_key, d_value) = d_keys[key * 2 * size..][..2 * size].split_at_mut(size);
                    add_scaled(simd, d_query, d_score, &keys[key * stride..][..size]);
                    add_scaled(simd, d_key, d_score, query);
                    add_scaled(simd, d_value, weight, grad);
                }
            }
        }
        *self.found = [d_queries, d_keys];
    }
}

impl Kernel for Attend {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let mut all = vec![0.0; inputs[0].rows * inputs[0].width];
        for_blocks(&mut all, BLOCK_ROWS * inputs[0].width, |block, output| {
            self.dispatch(Forward { kernel: self, inputs, first_row: block * BLOCK_ROWS, output });
        });
        all
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        let ([queries, keys], size) = ([&inputs[0], &inputs[1]], self.head_size);
        let mut groups = vec![[Vec::new(), Vec::new()]; keys.width / (2 * size)];
        for_blocks(&mut groups, 1, |group, found| {
            self.dispatch(Backward { kernel: self, inputs, grad, group, found: &mut found[0] });
        });
        let interleave = |input: usize, pieces: usize, width: usize| {
            let mut values = Vec::with_capacity(pieces * width * groups.len());
            for piece in 0..pieces {
                groups
                    .iter()
                    .for_each(|group| values.extend(&group[input][piece * width..][..width]));
            }
            values
        };
        vec![interleave(0, queries.rows, self.shared * size), interleave(1, 2 * keys.rows, size)]
    }
}
