//! What a network learns from in one step, and what its mistakes cost.

use burn::prelude::*;

use super::{Tokenised, TokenisedTurn, word_count};
use crate::layers::{floats, indices, select_rows};
use crate::ops::cross_entropy;
use crate::text::Token;

/// Dialogues, each with two turns or with branches. A network reads `noisy` and must give `clean`.
/// Some turns may lack their acts, but each dialogue has [something to teach](super::Abilities::learns_from).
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

    /// Deals the dialogues into `count` batches, or fewer if they run out.
    pub fn deal(&self, count: usize) -> Vec<Self> {
        let share = |first| {
            let some = |all: &[Tokenised]| all.iter().skip(first).step_by(count).cloned().collect();
            let (noisy, clean, branches) =
                (some(&self.noisy), some(&self.clean), some(&self.branches));
            Self {
                noisy,
                clean,
                branches,
                costs: self.costs.clone(),
                outputs: self.outputs.clone(),
            }
        };
        (0..count.min(self.clean.len())).map(share).collect()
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

/// What counts for how much in the loss. The default is plain cross-entropy.
#[derive(Clone)]
pub struct Costs {
    /// What a turn under each act counts for, or under each emotion if the network has emotions.
    /// Empty if all count alike.
    pub weights: Vec<f32>,
    /// The exponent of the focal loss (Lin et al. 2017).
    pub focus: f32,
    /// Added to the logits while training, for logit adjustment (Menon et al. 2021). May be empty.
    pub offsets: Vec<f32>,
    /// What the next act counts for beside the tag, in a network that gives both.
    pub next_weight: f32,
}

impl Default for Costs {
    fn default() -> Self {
        Self { weights: Vec::new(), focus: 0.0, offsets: Vec::new(), next_weight: 1.0 }
    }
}

impl Costs {
    pub(super) fn weight(&self, label: Option<usize>) -> f32 {
        label.and_then(|label| self.weights.get(label)).copied().unwrap_or(1.0)
    }

    /// The mean loss of some rows of `logits`, each with its right act. None if no act is known.
    pub(super) fn mean(
        &self,
        logits: Tensor<2>,
        rows: impl Iterator<Item = (usize, Option<usize>)>,
    ) -> Option<Tensor<1>> {
        let (rows, acts): (Vec<_>, Vec<_>) =
            rows.filter_map(|(row, act)| Some((row, act?))).unzip();
        (!rows.is_empty()).then(|| self.losses(select_rows(logits, rows), &acts).mean())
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
        let weights: Vec<_> = acts.iter().map(|&act| self.weight(Some(act))).collect();
        losses * Tensor::from_data(weights.as_slice(), &device)
    }
}
