//! The GRUs of the next-act predictors, over words and over turns.

use std::cmp::Reverse;

use burn::nn::{Gru, GruConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{softmax, tanh};

use super::{Packed, select_rows};

fn step(gru: &Gru, inputs: Tensor<2>, state: Tensor<2>) -> Tensor<2> {
    let shape = state.dims();
    gru.forward(inputs.unsqueeze_dim(1), Some(state)).reshape(shape)
}

/// Tanaka et al.'s turn encoder: a turn's vector is the state after its last word.
#[derive(Module, Debug)]
pub struct WordGru {
    gru: Gru,
}

impl WordGru {
    pub fn new(input: usize, hidden: usize, device: &Device) -> Self {
        Self { gru: GruConfig::new(input, hidden, true).init(device) }
    }

    /// `[words, input]` → `[turns, hidden]`.
    pub fn forward(&self, words: Tensor<2>, turns: &Packed) -> Tensor<2> {
        // With the longest first, the turns still being read are always the first rows.
        let mut spans: Vec<_> = turns.spans().enumerate().collect();
        spans.sort_by_key(|(_, span)| Reverse(span.len()));
        let mut state = Tensor::zeros([spans.len(), self.gru.d_hidden], &words.device());
        let mut ended = Vec::new();
        for at in 0..spans[0].1.len() {
            let (live, rows) =
                (spans.partition_point(|(_, span)| span.len() > at), state.dims()[0]);
            if live < rows {
                ended.push(state.clone().narrow(0, live, rows - live));
                state = state.narrow(0, 0, live);
            }
            let now = spans[..live].iter().map(|(_, span)| span.start + at);
            state = step(&self.gru, select_rows(words.clone(), now), state);
        }
        let mut homes = vec![0; spans.len()];
        spans.iter().enumerate().for_each(|(row, (turn, _))| homes[*turn] = row);
        select_rows(Tensor::cat(ended.into_iter().chain([state]).rev().collect(), 0), homes)
    }
}

/// A GRU over turns. With attention it is the Clayer: its input is then a weighted mix of the new
/// vector and its own previous state, scored as in Raheja and Tetreault (2019).
#[derive(Module, Debug)]
pub struct ContextGru {
    from_input: Option<Linear>,
    from_state: Option<Linear>,
    scores: Option<Linear>,
    gru: Gru,
}

impl ContextGru {
    pub fn new(hidden: usize, attention: bool, device: &Device) -> Self {
        let linear = |outputs, bias| {
            attention.then(|| LinearConfig::new(hidden, outputs).with_bias(bias).init(device))
        };
        Self {
            from_input: linear(hidden, true),
            from_state: linear(hidden, false),
            scores: linear(2, true),
            gru: GruConfig::new(hidden, hidden, true).init(device),
        }
    }

    /// Reads the `turns` (`[turns, hidden]`) of each window. Returns a state for each item of
    /// `windows`: `[items, hidden]`.
    pub fn forward(&self, turns: Tensor<2>, windows: &Packed) -> Tensor<2> {
        let (count, hidden) = (windows.count(), turns.dims()[1]);
        let projected = self.from_input.as_ref().map(|linear| linear.forward(turns.clone()));
        let attention = projected.zip(self.from_state.as_ref().zip(self.scores.as_ref()));
        let mut state = Tensor::zeros([count, hidden], &turns.device());
        let mut states = Vec::new();
        for at in 0..windows.spans().map(|span| span.len()).max().unwrap_or(0) {
            // A short window repeats its last turn; those states are never picked below.
            let now =
                || windows.spans().map(|span| windows.items[(span.start + at).min(span.end - 1)]);
            let mut input = select_rows(turns.clone(), now());
            if let Some((projected, (from_state, scores))) = &attention {
                let joint =
                    select_rows(projected.clone(), now()) + from_state.forward(state.clone());
                let weights = softmax(scores.forward(tanh(joint)), 1); // [windows, 2]
                input = input * weights.clone().narrow(1, 0, 1)
                    + state.clone() * weights.narrow(1, 1, 1);
            }
            state = step(&self.gru, input, state);
            states.push(state.clone());
        }
        let picks = windows.spans().enumerate();
        let picks =
            picks.flat_map(|(window, span)| (0..span.len()).map(move |at| at * count + window));
        select_rows(Tensor::cat(states, 0), picks)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Distribution;

    use super::*;

    #[test]
    fn packed_turns_end_as_each_would_alone() {
        let device = Device::flex();
        let (layer, words) =
            (WordGru::new(3, 5, &device), Tensor::random([12, 3], Distribution::Default, &device));
        let turns: Packed = [0..2, 2..7, 7..8, 8..10, 10..12].into_iter().collect();
        let alone = turns.spans().map(|span| {
            let states =
                layer.gru.forward(select_rows(words.clone(), span.clone()).unsqueeze(), None);
            states.narrow(1, span.len() - 1, 1).reshape([1, 5])
        });
        let error = Tensor::cat(alone.collect(), 0) - layer.forward(words, &turns);
        assert!(error.abs().max().into_scalar::<f32>() < 1e-6);
    }
}
