//! Attention in which each row lists the keys that it sees. That covers packed sequences, causal
//! or not, and replies that branch from one history and share its keys.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use burn::prelude::*;
use burn::tensor::activation::softmax;

use super::attend::Attend;
use super::kernel::{on_cpu, run};

/// Bounds the scores that a GPU holds at once.
const BLOCK_ROWS: usize = 256;

/// For each row, one or more ranges of keys.
#[derive(Clone, Debug)]
pub struct Visible {
    rows: Arc<[Vec<Range<usize>>]>,
    /// For a GPU: the keys that each block of rows spans, and what to add to its scores.
    masks: OnceLock<Vec<(Range<usize>, Tensor<4>)>>,
}

impl FromIterator<Vec<Range<usize>>> for Visible {
    fn from_iter<I: IntoIterator<Item = Vec<Range<usize>>>>(rows: I) -> Self {
        Self { rows: rows.into_iter().collect(), masks: OnceLock::new() }
    }
}

impl Visible {
    fn masks(&self, device: &Device) -> &[(Range<usize>, Tensor<4>)] {
        let mask = |rows: &[Vec<Range<usize>>]| {
            let span = (rows.iter().flatten()).fold(rows[0][0].clone(), |span, keys| {
                span.start.min(keys.start)..span.end.max(keys.end)
            });
            let mut values = vec![-1e30f32; rows.len() * span.len()];
            for (row, values) in rows.iter().zip(values.chunks_mut(span.len())) {
                row.iter()
                    .for_each(|keys| values[keys.start - span.start..][..keys.len()].fill(0.0));
            }
            let data = TensorData::new(values, [1, 1, rows.len(), span.len()]);
            (span, Tensor::from_data(data, device))
        };
        self.masks.get_or_init(|| self.rows.chunks(BLOCK_ROWS).map(mask).collect())
    }
}

/// `queries` is `[rows, heads * head_size]`, as is the result. A row of `keys` holds a key for each
/// group of heads, and then a value for each.
pub fn attention(
    queries: Tensor<2>,
    keys: Tensor<2>,
    visible: &Visible,
    head_size: usize,
) -> Tensor<2> {
    let ([rows, width], groups) = (queries.dims(), keys.dims()[1] / (2 * head_size));
    assert_eq!(rows, visible.rows.len(), "queries against visible");
    let (shared, scale) = (width / head_size / groups, (head_size as f32).sqrt().recip());
    if on_cpu(&queries) {
        return run(
            Attend { visible: visible.rows.clone(), head_size, shared, scale },
            [queries, keys],
        );
    }
    let block = |(n, (span, mask)): (usize, &(Range<usize>, Tensor<4>))| {
        let [.., rows, count] = mask.dims();
        let queries = queries.clone().narrow(0, n * BLOCK_ROWS, rows) * scale;
        let queries = queries.reshape([rows, groups * shared, head_size]).swap_dims(0, 1);
        let both =
            keys.clone().narrow(0, span.start, count).reshape([count, 2 * groups, head_size]);
        let [keys, values] =
            [0, groups].map(|first| both.clone().narrow(1, first, groups).swap_dims(0, 1));
        let scores = queries.reshape([groups, shared * rows, head_size]).matmul(keys.transpose());
        let weights = softmax(scores.reshape([groups, shared, rows, count]) + mask.clone(), 3);
        let mixed = weights.reshape([groups, shared * rows, count]).matmul(values);
        mixed.reshape([groups * shared, rows, head_size]).swap_dims(0, 1).reshape([rows, width])
    };
    Tensor::cat(visible.masks(&queries.device()).iter().enumerate().map(block).collect(), 0)
}
