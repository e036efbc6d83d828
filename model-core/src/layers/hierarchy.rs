//! Kawano et al.'s hierarchical encoder: an SRU over words, then an SRU over turns.

use burn::nn::Embedding;
use burn::prelude::*;

use super::{Packed, Sru, Windows, look_up, select_rows};
use crate::models::{Tokenised, packed_words};
use crate::ops::sequence_max;

pub struct HierarchyConfig {
    pub word_embedding: usize,
    pub hidden: usize,
    pub layers: usize,
    pub dropout: f64,
    pub window: usize,
}

#[derive(Module, Debug)]
pub struct Hierarchy {
    forwards: Sru,
    backwards: Sru,
    dialogue: Sru,
    window: usize,
}

impl Hierarchy {
    pub fn new(config: HierarchyConfig, device: &Device) -> Self {
        let HierarchyConfig { word_embedding, hidden, layers, dropout, window } = config;
        let sru = |input, hidden| Sru::new(input, hidden, layers, dropout, device);
        Self {
            forwards: sru(word_embedding, hidden / 2),
            backwards: sru(word_embedding, hidden - hidden / 2),
            dialogue: sru(hidden, hidden),
            window,
        }
    }

    /// For every turn, its own vector joined to the state of the window that it ends:
    /// `[turns, 2 * hidden]`.
    pub fn forward(&self, words: &Embedding, dialogues: &[Tokenised]) -> Tensor<2> {
        let tokens = packed_words(dialogues);
        let embedded = look_up(words, tokens.items.iter().copied()); // [words, word_embedding]
        let offsets = tokens.offsets(&embedded.device());
        let reversed: Packed = tokens.spans().map(Iterator::rev).collect();
        let reversed = select_rows(embedded.clone(), reversed.items);
        // The maximum ignores order, so the backward states need no turning round.
        let halves = [(&self.forwards, embedded), (&self.backwards, reversed)]
            .map(|(sru, rows)| sequence_max(sru.forward(rows, &tokens), offsets.clone()));
        let turns = Tensor::cat(halves.into(), 1); // [turns, hidden]

        let windows = Windows::new(dialogues.iter().map(Vec::len), self.window);
        let rows = select_rows(turns.clone(), windows.turns.items.iter().copied());
        let states = self.dialogue.forward(rows, &windows.turns);
        Tensor::cat(vec![turns, select_rows(states, windows.fullest)], 1)
    }
}
