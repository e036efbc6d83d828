//! The simple recurrent unit (Lei et al. 2017): matrix products over all rows at once, then an
//! element-wise scan.

use burn::module::Initializer;
use burn::nn::{Dropout, DropoutConfig, Linear, LinearConfig};
use burn::prelude::*;

use super::Packed;
use crate::ops::sru_scan;

#[derive(Module, Debug)]
struct Layer {
    gates: Linear,
    /// Brings the highway to the hidden size, where the input has another.
    skip: Option<Linear>,
}

/// A stack of SRU layers, with dropout on each layer's input.
#[derive(Module, Debug)]
pub struct Sru {
    layers: Vec<Layer>,
    dropout: Dropout,
    hidden: usize,
}

impl Sru {
    pub fn new(input: usize, hidden: usize, layers: usize, dropout: f64, device: &Device) -> Self {
        // Keeps the variance of the input, as in the paper.
        let initializer = Initializer::KaimingUniform { gain: 1.0, fan_out_only: false };
        let linear = |from, to| LinearConfig::new(from, to).with_initializer(initializer.clone());
        let layer = |depth| {
            let input = if depth == 0 { input } else { hidden };
            Layer {
                gates: linear(input, 3 * hidden).init(device),
                skip: (input != hidden)
                    .then(|| linear(input, hidden).with_bias(false).init(device)),
            }
        };
        let dropout = DropoutConfig::new(dropout).init();
        Self { layers: (0..layers).map(layer).collect(), dropout, hidden }
    }

    /// `[rows, input]` → `[rows, hidden]`, each sequence starting from zero.
    pub fn forward(&self, inputs: Tensor<2>, sequences: &Packed) -> Tensor<2> {
        let zeros = Tensor::zeros([sequences.count(), self.hidden], &inputs.device());
        self.forward_from(inputs, sequences, vec![zeros; self.layers.len()]).0
    }

    /// Starts from a `[sequences, hidden]` cell state for each layer. Also returns each layer's
    /// cell states, `[rows, hidden]`.
    pub fn forward_from(
        &self,
        mut rows: Tensor<2>,
        sequences: &Packed,
        starts: Vec<Tensor<2>>,
    ) -> (Tensor<2>, Vec<Tensor<2>>) {
        let offsets = sequences.offsets(&rows.device());
        let mut states = Vec::new();
        for (layer, start) in self.layers.iter().zip(starts) {
            let dropped = self.dropout.forward(rows.clone());
            let skip = layer.skip.as_ref().map_or(rows, |skip| skip.forward(dropped.clone()));
            let (outputs, cells) =
                sru_scan(layer.gates.forward(dropped), skip, start, offsets.clone());
            states.push(cells);
            rows = outputs;
        }
        (rows, states)
    }
}
