//! Kawano et al.'s hierarchical encoder: an SRU over words, then an SRU over turns.

use burn::nn::Embedding;
use burn::prelude::*;

use super::{Packed, Sru, Windows, look_up, select_rows};
use crate::models::{Tokenised, TokenisedTurn, packed_words};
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
        let turns = self.read_turns(words, packed_words(dialogues.iter().flatten()));
        let windows = Windows::new(dialogues.iter().map(Vec::len), self.window);
        let states = self.read_windows(turns.clone(), &windows.turns);
        Tensor::cat(vec![turns, select_rows(states, windows.fullest)], 1)
    }

    /// The same for some replies to each of `histories`, which are read once: `[replies, 2 * hidden]`.
    pub fn forward_replies(
        &self,
        words: &Embedding,
        histories: &[Tokenised],
        replies: &[Vec<TokenisedTurn>],
    ) -> Tensor<2> {
        let (mut turns, mut windows) = (Vec::new(), Vec::new());
        for (history, replies) in histories.iter().zip(replies) {
            let first = turns.len();
            turns.extend(&history[history.len().saturating_sub(self.window - 1)..]);
            let heard = first..turns.len();
            turns.extend(replies);
            windows.extend((heard.end..turns.len()).map(|reply| heard.clone().chain([reply])));
        }
        let turns = self.read_turns(words, packed_words(turns.into_iter()));
        let windows: Packed = windows.into_iter().collect();
        let lasts = || windows.spans().map(|span| span.end - 1);
        let states = select_rows(self.read_windows(turns.clone(), &windows), lasts());
        Tensor::cat(vec![select_rows(turns, lasts().map(|item| windows.items[item])), states], 1)
    }

    fn read_windows(&self, turns: Tensor<2>, windows: &Packed) -> Tensor<2> {
        self.dialogue.forward(select_rows(turns, windows.items.iter().copied()), windows)
    }

    /// `[turns, hidden]`.
    fn read_turns(&self, words: &Embedding, tokens: Packed) -> Tensor<2> {
        let embedded = look_up(words, tokens.items.iter().copied()); // [words, word_embedding]
        let offsets = tokens.offsets(&embedded.device());
        let reversed: Packed = tokens.spans().map(Iterator::rev).collect();
        let reversed = select_rows(embedded.clone(), reversed.items);
        // The maximum ignores order, so the backward states need no turning round.
        let halves = [(&self.forwards, embedded), (&self.backwards, reversed)]
            .map(|(sru, rows)| sequence_max(sru.forward(rows, &tokens), offsets.clone()));
        Tensor::cat(halves.into(), 1)
    }
}
