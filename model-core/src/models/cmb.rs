//! Miyagi and Endo's Cmb predictor: self-attention over each turn's words (the Ulayer), and
//! attentive GRUs over the turns and over their acts (the Clayer).

use burn::nn::{Dropout, DropoutConfig, Embedding, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Predictor, Tokenised, TokenisedTurn, check_sizes, packed_words};
use crate::Result;
use crate::layers::{ContextAttention, Windows, WordAttention, embedding, indices, look_up, select_rows};
use crate::ops::cross_entropy;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub word_embedding: usize,
    pub hidden: usize,
    /// The size of the act embedding and of its GRU.
    pub act_embedding: usize,
    /// Turns read before the one that is predicted.
    pub history: usize,
    pub dropout: f64,
}

#[derive(Module, Debug)]
pub struct Cmb {
    words: Embedding,
    acts: Embedding,
    utterance: WordAttention,
    with_speaker: Linear,
    turn_context: ContextAttention,
    act_context: ContextAttention,
    dense: Linear,
    output: Linear,
    dropout: Dropout,
    window: usize,
}

impl Config {
    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Cmb> {
        let Self { word_embedding, hidden, act_embedding, history, dropout } = *self;
        check_sizes(&[word_embedding, hidden, act_embedding], &[history], dropout)?;
        Ok(Cmb {
            words: embedding(counts.tokens, word_embedding, device),
            acts: embedding(counts.acts, act_embedding, device),
            utterance: WordAttention::new(word_embedding, hidden, dropout, device),
            with_speaker: LinearConfig::new(hidden + 1, hidden).init(device),
            turn_context: ContextAttention::new(hidden, device),
            act_context: ContextAttention::new(act_embedding, device),
            dense: LinearConfig::new(hidden + act_embedding, hidden).init(device),
            output: LinearConfig::new(hidden, counts.acts).init(device),
            dropout: DropoutConfig::new(dropout).init(),
            window: history,
        })
    }
}

impl Cmb {
    /// A prediction at each turn of each window: `[window items, acts]`.
    fn forward(&self, dialogues: &[Tokenised]) -> (Tensor<2>, Windows) {
        let turns = || dialogues.iter().flatten();
        let tokens = packed_words(dialogues);
        let words = look_up(&self.words, tokens.items.iter().copied());
        let vectors = self.dropout.forward(self.utterance.forward(words, &tokens)); // [turns, hidden]

        // The flag looks back: a live page cannot know who will speak next.
        let flags: Vec<f32> = turns().map(|turn| f32::from(turn.new_speaker)).collect();
        let flags = Tensor::from_data(TensorData::new(flags, [tokens.count(), 1]), &vectors.device());
        let vectors = self.with_speaker.forward(Tensor::cat(vec![vectors, flags], 1));
        let acts = look_up(&self.acts, turns().map(TokenisedTurn::known_act));

        let windows = Windows::new(dialogues.iter().map(Vec::len), self.window);
        let states = vec![
            self.turn_context.forward(vectors, &windows.turns),
            self.act_context.forward(acts, &windows.turns),
        ];
        let dense = relu(self.dense.forward(self.dropout.forward(Tensor::cat(states, 1))));
        (self.output.forward(dense), windows)
    }
}

impl Predictor for Cmb {
    fn predict(&self, dialogues: &[Tokenised], _: &Cache) -> Tensor<2> {
        let (logits, windows) = self.forward(dialogues);
        select_rows(logits, windows.fullest)
    }
}

impl Abilities for Cmb {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let histories: Vec<_> = batch.noisy.iter().map(|d| d[..d.len() - 1].to_vec()).collect();
        let next: Vec<_> = batch.clean.iter().flat_map(|d| &d[1..]).map(TokenisedTurn::known_act).collect();
        let (logits, windows) = self.forward(&histories);
        let (items, device) = (&windows.turns.items, logits.device());

        // A turn's windows share one vote, or the middles of long dialogues would count five times.
        let mut uses = vec![0.0f32; next.len()];
        items.iter().for_each(|&turn| uses[turn] += 1.0);
        let weights: Vec<f32> = items.iter().map(|&turn| uses[turn].recip()).collect();
        let losses = cross_entropy(logits, indices(items.iter().map(|&turn| next[turn]), &device));
        (losses * Tensor::from_data(weights.as_slice(), &device)).sum() / next.len() as f32
    }

    fn window(&self) -> usize {
        self.window
    }

    fn predictor(&self) -> Option<&dyn Predictor> {
        Some(self)
    }
}
