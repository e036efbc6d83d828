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
    /// To train on a GPU: the keys that each block of rows spans, and what to add to its scores.
    masks: OnceLock<Vec<(Range<usize>, Tensor<4>)>>,
    /// To answer on one: where each row's list of keys begins, and then the lists.
    #[cfg(feature = "wgpu")]
    lists: OnceLock<Tensor<1, Int>>,
}

impl FromIterator<Vec<Range<usize>>> for Visible {
    fn from_iter<I: IntoIterator<Item = Vec<Range<usize>>>>(rows: I) -> Self {
        Self {
            rows: rows.into_iter().collect(),
            masks: OnceLock::new(),
            #[cfg(feature = "wgpu")]
            lists: OnceLock::new(),
        }
    }
}

impl Visible {
    #[cfg(feature = "wgpu")]
    fn lists(&self, device: &Device) -> Tensor<1, Int> {
        let upload = || {
            let mut lists = vec![self.rows.len() as i32 + 1; self.rows.len() + 1];
            for (row, ranges) in self.rows.iter().enumerate() {
                lists.extend(ranges.iter().cloned().flatten().map(|key| key as i32));
                lists[row + 1] = lists.len() as i32;
            }
            Tensor::from_data(lists.as_slice(), device)
        };
        self.lists.get_or_init(upload).clone()
    }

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
    #[cfg(feature = "wgpu")]
    if head_size <= super::gpu::transformer::MAX_HEAD
        && [&queries, &keys].into_iter().all(super::kernel::is_plain)
    {
        let lists = visible.lists(&queries.device());
        return super::gpu::transformer::attention(queries, keys, lists, head_size);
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
