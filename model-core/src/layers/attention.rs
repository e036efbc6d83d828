//! Miyagi and Endo's attention over words.

use std::collections::BTreeMap;
use std::ops::Range;

use burn::nn::{Dropout, DropoutConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{relu, softmax};

use super::{Packed, select_rows};
use crate::ops::sequence_max;

/// The Ulayer: position encoding and self-attention over a turn's words give its vector.
#[derive(Module, Debug)]
pub struct WordAttention {
    norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    skip: Linear,
    dropout: Dropout,
}

impl WordAttention {
    pub fn new(input: usize, hidden: usize, dropout: f64, device: &Device) -> Self {
        let linear = || LinearConfig::new(input, hidden);
        Self {
            norm: LayerNormConfig::new(input).init(device),
            query: linear().init(device),
            // Softmax cancels a bias on the keys, and `skip` has one for the values.
            key: linear().with_bias(false).init(device),
            value: linear().with_bias(false).init(device),
            skip: linear().init(device),
            dropout: DropoutConfig::new(dropout).init(),
        }
    }

    /// `[words, input]` → `[turns, hidden]`.
    pub fn forward(&self, words: Tensor<2>, turns: &Packed) -> Tensor<2> {
        let device = words.device();
        let (words, projected) = self.project(words, turns);

        // Turns of like length attend together, so little of the work is padding.
        let mut groups: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
        for span in turns.spans() {
            groups.entry(span.len().next_power_of_two().max(8)).or_default().push(span);
        }
        let (mut attended, mut homes, mut row) = (Vec::new(), vec![0; turns.items.len()], 0);
        for (length, spans) in groups {
            attended.push(attend(&projected, &spans, length));
            for span in spans {
                homes[span].iter_mut().zip(row..).for_each(|(home, row)| *home = row);
                row += length;
            }
        }
        let attended = select_rows(Tensor::cat(attended, 0), homes); // [words, hidden]
        sequence_max(relu(attended + self.skip.forward(words)), turns.offsets(&device))
    }

    /// For one turn, each word's share of the attention: `[words]`.
    pub fn received(&self, words: Tensor<2>, turn: &Packed) -> Tensor<1> {
        let (_, [queries, keys, _]) = self.project(words, turn);
        softmax(scores(queries, keys), 1).mean_dim(0).reshape([-1])
    }

    /// The words in their places, and their queries, keys and values.
    fn project(&self, words: Tensor<2>, turns: &Packed) -> (Tensor<2>, [Tensor<2>; 3]) {
        let positions = position_encoding(turns, words.dims()[1], &words.device());
        let words = self.dropout.forward(self.norm.forward(words + positions));
        (words.clone(), [&self.query, &self.key, &self.value].map(|l| l.forward(words.clone())))
    }
}

fn scores<const D: usize>(queries: Tensor<D>, keys: Tensor<D>) -> Tensor<D> {
    let scale = (keys.dims()[D - 1] as f32).sqrt();
    queries.matmul(keys.transpose()) / scale
}

/// Scaled dot-product attention within each span, padded to `length`: `[spans * length, hidden]`.
fn attend(projected: &[Tensor<2>; 3], spans: &[Range<usize>], length: usize) -> Tensor<2> {
    let (count, hidden) = (spans.len(), projected[0].dims()[1]);
    let slots =
        || spans.iter().flat_map(|span| (0..length).map(move |i| (span.start + i, span.end)));
    let [queries, keys, values] = projected.clone().map(|rows| {
        select_rows(rows, slots().map(|(row, end)| row.min(end - 1)))
            .reshape([count, length, hidden])
    });
    let mask: Vec<f32> = slots().map(|(row, end)| if row < end { 0.0 } else { -1e9 }).collect();
    let mask = Tensor::from_data(TensorData::new(mask, [count, 1, length]), &keys.device());
    softmax(scores(queries, keys) + mask, 2).matmul(values).reshape([count * length, hidden])
}

/// Vaswani et al.'s sinusoids for each word's place in its turn, at the scale of the embeddings.
fn position_encoding(turns: &Packed, width: usize, device: &Device) -> Tensor<2> {
    let longest = turns.spans().map(|span| span.len()).max().unwrap_or(0);
    let rates: Vec<f32> =
        (0..width).map(|i| 10_000f32.powf(-((i - i % 2) as f32) / width as f32)).collect();
    let mut table = Vec::with_capacity(longest * width);
    for position in 0..longest {
        table.extend(rates.iter().enumerate().map(|(i, rate)| {
            let angle = position as f32 * rate;
            0.1 * if i % 2 == 0 { angle.sin() } else { angle.cos() }
        }));
    }
    let table = Tensor::from_data(TensorData::new(table, [longest, width]), device);
    select_rows(table, turns.spans().flat_map(|span| 0..span.len()))
}
