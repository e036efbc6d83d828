//! Miyagi and Endo's two attention layers.

use std::collections::BTreeMap;
use std::ops::Range;

use burn::nn::{
    Dropout, DropoutConfig, Gru, GruConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig,
};
use burn::prelude::*;
use burn::tensor::activation::{relu, softmax, tanh};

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
        let positions = position_encoding(turns, words.dims()[1], &device);
        let words = self.dropout.forward(self.norm.forward(words + positions));
        let projected = [&self.query, &self.key, &self.value].map(|l| l.forward(words.clone()));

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
    let scores = queries.matmul(keys.transpose()) / (hidden as f32).sqrt() + mask;
    softmax(scores, 2).matmul(values).reshape([count * length, hidden])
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

/// The Clayer: a GRU whose input is an attention-weighted mix of the new vector and its own
/// previous state, scored as in Raheja and Tetreault (2019).
#[derive(Module, Debug)]
pub struct ContextAttention {
    from_input: Linear,
    from_state: Linear,
    scores: Linear,
    gru: Gru,
}

impl ContextAttention {
    pub fn new(hidden: usize, device: &Device) -> Self {
        Self {
            from_input: LinearConfig::new(hidden, hidden).init(device),
            from_state: LinearConfig::new(hidden, hidden).with_bias(false).init(device),
            scores: LinearConfig::new(hidden, 2).init(device),
            gru: GruConfig::new(hidden, hidden, true).init(device),
        }
    }

    /// Reads the `turns` (`[turns, hidden]`) of each window. Returns a state for each item of
    /// `windows`: `[items, hidden]`.
    pub fn forward(&self, turns: Tensor<2>, windows: &Packed) -> Tensor<2> {
        let (count, hidden) = (windows.count(), turns.dims()[1]);
        let projected = self.from_input.forward(turns.clone());
        let mut state = Tensor::zeros([count, hidden], &turns.device());
        let mut states = Vec::new();
        for step in 0..windows.spans().map(|span| span.len()).max().unwrap_or(0) {
            // A short window repeats its last turn; those states are never picked below.
            let now =
                || windows.spans().map(|span| windows.items[(span.start + step).min(span.end - 1)]);
            let joint =
                select_rows(projected.clone(), now()) + self.from_state.forward(state.clone());
            let weights = softmax(self.scores.forward(tanh(joint)), 1); // [windows, 2]
            let mixed = select_rows(turns.clone(), now()) * weights.clone().narrow(1, 0, 1)
                + state.clone() * weights.narrow(1, 1, 1);
            state = self.gru.forward(mixed.unsqueeze_dim(1), Some(state)).reshape([count, hidden]);
            states.push(state.clone());
        }
        let picks = windows.spans().enumerate();
        let picks =
            picks.flat_map(|(window, span)| (0..span.len()).map(move |step| step * count + window));
        select_rows(Tensor::cat(states, 0), picks)
    }
}
