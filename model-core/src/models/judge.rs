//! Kawano et al.'s act classifier: a hierarchical SRU over a turn and its history, then a dense
//! layer. It judges replies and tags turns.

use burn::nn::{Dropout, DropoutConfig, Embedding, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Tagger, Tokenised, check_sizes};
use crate::Result;
use crate::layers::{Hierarchy, HierarchyConfig, embedding};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub word_embedding: usize,
    pub hidden: usize,
    pub layers: usize,
    pub dense: usize,
    /// Turns read before the one that is tagged.
    pub history: usize,
    pub dropout: f64,
}

#[derive(Module, Debug)]
pub struct Judge {
    words: Embedding,
    encoder: Hierarchy,
    dense: Linear,
    output: Linear,
    dropout: Dropout,
    window: usize,
}

impl Config {
    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Judge> {
        self.init_with(counts, 0, device)
    }

    /// The dense layer takes `more` inputs besides the encoder's.
    pub(super) fn init_with(&self, counts: Counts, more: usize, device: &Device) -> Result<Judge> {
        let Self { word_embedding, hidden, layers, dense, history, dropout } = *self;
        check_sizes(&[word_embedding, hidden, dense], &[layers, history], dropout)?;
        let window = history + 1;
        let encoder = HierarchyConfig { word_embedding, hidden, layers, dropout, window };
        Ok(Judge {
            words: embedding(counts.tokens, word_embedding, device),
            encoder: Hierarchy::new(encoder, device),
            dense: LinearConfig::new(2 * hidden + more, dense).init(device),
            output: LinearConfig::new(dense, counts.acts).init(device),
            dropout: DropoutConfig::new(dropout).init(),
            window,
        })
    }
}

impl Judge {
    /// `[branches, 2 * hidden]`.
    pub(super) fn read_branches(&self, batch: &Batch) -> Tensor<2> {
        self.encoder.forward_replies(&self.words, &batch.noisy, &batch.branches)
    }

    pub(super) fn classify(&self, turns: Tensor<2>) -> Tensor<2> {
        let dense = relu(self.dense.forward(self.dropout.forward(turns)));
        self.output.forward(self.dropout.forward(dense))
    }
}

impl Tagger for Judge {
    fn tag(&self, dialogues: &[Tokenised], _: &Cache) -> Tensor<2> {
        self.classify(self.encoder.forward(&self.words, dialogues))
    }
}

impl Abilities for Judge {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let acts = batch.clean.iter().flatten().map(|turn| turn.act).enumerate();
        batch.costs.mean(self.tag(&batch.noisy, &Cache::default()), acts).expect("a batch has an act")
    }

    fn window(&self) -> usize {
        self.window
    }

    fn tagger(&self) -> Option<&dyn Tagger> {
        Some(self)
    }
}
