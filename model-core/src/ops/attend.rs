//! The CPU kernel of attention.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use burn_flex::FlexTensor;

use super::kernel::Kernel;
use super::simd::{add_weighted, dots, exp, for_blocks, greater, vectorised};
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

/// What one row sees.
#[derive(Default)]
struct Seen {
    /// Where the row of each key begins.
    starts: Vec<usize>,
    /// Padded to whole blocks.
    weights: Vec<[f32; 4]>,
}

impl Seen {
    fn look(&mut self, ranges: &[Range<usize>], stride: usize) {
        self.starts.clear();
        ranges.iter().for_each(|keys| self.starts.extend(keys.clone().map(|key| key * stride)));
        self.weights.resize(self.starts.len().div_ceil(4), [0.0; 4]);
    }

    /// Sets the weights to the softmax of the scaled products.
    #[inline(always)]
    fn weigh(&mut self, query: &[f32], keys: &[f32], scale: f32) {
        let weights = &mut self.weights[..];
        weights[weights.len() - 1] = [f32::MIN; 4];
        dots(query, keys, &self.starts, &mut weights.as_flattened_mut()[..self.starts.len()]);
        let most = weights.iter().fold([f32::MIN; 4], |a, b| from_fn(|i| greater(a[i], b[i])));
        let (max, mut sums) = (most.into_iter().fold(f32::MIN, greater), [0.0; 4]);
        for block in weights.iter_mut() {
            for i in 0..4 {
                // The floor keeps later products clear of slow subnormal numbers.
                block[i] = exp(greater(scale * (block[i] - max), -40.0));
                sums[i] += block[i];
            }
        }
        let share = sums.iter().sum::<f32>().recip();
        weights.iter_mut().for_each(|block| *block = block.map(|weight| weight * share));
    }
}

impl Attend {
    #[inline(always)]
    fn attend(&self, inputs: &[View], first_row: usize, output: &mut [f32], size: usize) {
        let (queries, View { width, stride, .. }, keys) =
            (&inputs[0], &inputs[1], inputs[1].values());
        let mut seen = Seen::default();
        for (row, output) in (first_row..).zip(output.chunks_mut(queries.width)) {
            seen.look(&self.visible[row], *stride);
            let heads = queries.row(row).chunks_exact(size).zip(output.chunks_exact_mut(size));
            for (head, (query, output)) in heads.enumerate() {
                let keys = &keys[head / self.shared * size..];
                seen.weigh(query, keys, self.scale);
                add_weighted(output, &keys[width / 2..], &seen.starts, seen.weights.as_flattened());
            }
        }
    }

    /// One group's gradients: `[rows, shared * size]` for its queries, and `[keys, 2 * size]`.
    #[cfg(feature = "train")]
    #[inline(always)]
    fn gradients(&self, inputs: &[View], grad: &View, group: usize, size: usize) -> [Vec<f32>; 2] {
        let (queries, keys, mut seen) = (&inputs[0], &inputs[1], Seen::default());
        let mut d_queries = vec![0.0; queries.rows * self.shared * size];
        let mut d_keys = vec![0.0; keys.rows * 2 * size];
        let (View { width, stride, .. }, keys) = (keys, &keys.values()[group * size..]);
        for (row, d_queries) in d_queries.chunks_mut(self.shared * size).enumerate() {
            seen.look(&self.visible[row], *stride);
            let mut d_scores = vec![0.0; seen.starts.len()];
            for (member, d_query) in d_queries.chunks_exact_mut(size).enumerate() {
                let at = (group * self.shared + member) * size;
                let (query, grad) = (&queries.row(row)[at..][..size], &grad.row(row)[at..][..size]);
                seen.weigh(query, keys, self.scale);
                dots(grad, &keys[width / 2..], &seen.starts, &mut d_scores);
                let weights = &seen.weights.as_flattened()[..d_scores.len()];
                let mean = super::simd::dot(weights, &d_scores);
                let each = weights.iter().zip(&mut d_scores);
                for ((weight, d_score), key) in
                    each.zip(self.visible[row].iter().cloned().flatten())
                {
                    *d_score = self.scale * weight * (*d_score - mean);
                    let (d_key, d_value) = d_keys[key * 2 * size..][..2 * size].split_at_mut(size);
                    d_key.iter_mut().zip(query).for_each(|(to, x)| *to += *d_score * x);
                    d_value.iter_mut().zip(grad).for_each(|(to, x)| *to += weight * x);
                }
                add_weighted(d_query, keys, &seen.starts, &d_scores);
            }
        }
        [d_queries, d_keys]
    }
}

/// With the common sizes of a head as constants, the loops over one are unrolled.
macro_rules! at_size {
    ($size:ident = $actual:expr, $body:expr) => {
        vectorised!({
            match $actual {
                $size @ 32 => $body,
                $size @ 64 => $body,
                $size => $body,
            }
        })
    };
}

impl Kernel for Attend {
    fn view(&self, input: FlexTensor) -> View {
        View::with_gaps(input)
    }

    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let mut all = vec![0.0; inputs[0].rows * inputs[0].width];
        for_blocks(&mut all, BLOCK_ROWS * inputs[0].width, |block, output| {
            at_size!(size = self.head_size, self.attend(inputs, block * BLOCK_ROWS, output, size));
        });
        all
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        let ([queries, keys], size) = ([&inputs[0], &inputs[1]], self.head_size);
        let mut groups = vec![[Vec::new(), Vec::new()]; keys.width / (2 * size)];
        for_blocks(&mut groups, 1, |group, found| {
            found[0] = at_size!(size = size, self.gradients(inputs, grad, group, size));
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
