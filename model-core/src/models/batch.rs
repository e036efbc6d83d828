//! What a network learns from in one step, and what its mistakes cost.

use burn::prelude::*;

use super::{Tokenised, TokenisedTurn, word_count};
use crate::layers::{floats, indices};
use crate::ops::cross_entropy;
use crate::text::Token;

/// Labelled dialogues, each with two turns or with branches. A network reads `noisy` and must give
/// `clean`.
#[derive(Clone, Default)]
pub struct Batch {
    pub noisy: Vec<Tokenised>,
    pub clean: Vec<Tokenised>,
    /// For each dialogue, some turns any of which could come next. Empty if none has any.
    pub branches: Vec<Vec<TokenisedTurn>>,
    pub costs: Costs,
    /// The tokens that a generator need choose between, in order, each with the number of tokens
    /// that it stands for. They include every token in the batch.
    pub outputs: Option<Vec<(Token, f32)>>,
}

impl Batch {
    pub fn plain(dialogues: Vec<Tokenised>) -> Self {
        Self { noisy: dialogues.clone(), clean: dialogues, ..Self::default() }
    }

    /// Some replies to each of `histories`.
    pub fn replies(histories: Vec<Tokenised>, branches: Vec<Vec<TokenisedTurn>>) -> Self {
        Self { branches, ..Self::plain(histories) }
    }

    pub fn words(&self) -> usize {
        self.clean.iter().chain(&self.branches).map(|turns| word_count(turns)).sum()
    }

    pub(super) fn branches(&self, dialogue: usize) -> &[TokenisedTurn] {
        self.branches.get(dialogue).map_or(&[], Vec::as_slice)
    }

    /// `dialogues`, and after them a dialogue for each branch.
    pub(super) fn with_branches(&self, dialogues: &[Tokenised]) -> Vec<Tokenised> {
        let branched = dialogues.iter().zip(&self.branches).flat_map(|(turns, branches)| {
            branches.iter().map(move |branch| turns.iter().chain([branch]).cloned().collect())
        });
        dialogues.iter().cloned().chain(branched).collect()
    }
}

/// Three ways to make rare or hard acts count for more. The default is plain cross-entropy.
#[derive(Clone, Default)]
pub struct Costs {
    /// What a turn under each act counts for. Empty if all count alike.
    pub weights: Vec<f32>,
    /// The exponent of the focal loss (Lin et al. 2017).
    pub focus: f32,
    /// Added to the logits while training, for logit adjustment (Menon et al. 2021). May be empty.
    pub offsets: Vec<f32>,
}

impl Costs {
    pub(super) fn weight(&self, act: usize) -> f32 {
        self.weights.get(act).copied().unwrap_or(1.0)
    }

    /// The loss of each row of `logits`, `[rows, acts]`, whose right acts are `acts`.
    pub fn losses(&self, mut logits: Tensor<2>, acts: &[usize]) -> Tensor<1> {
        let device = logits.device();
        if !self.offsets.is_empty() {
            logits = logits + floats(self.offsets.clone(), self.offsets.len(), &device);
        }
        let mut losses = cross_entropy(logits, indices(acts.iter().copied(), &device));
        if self.focus > 0.0 {
            let missed = (1.0f32 - (-losses.clone()).exp()).clamp_min(1e-6);
            losses = losses * missed.powf_scalar(self.focus);
        }
        let weights: Vec<_> = acts.iter().map(|&act| self.weight(act)).collect();
        losses * Tensor::from_data(weights.as_slice(), &device)
    }
}
