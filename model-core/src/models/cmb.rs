//! Tanaka et al.'s predictor, with GRUs over words, turns and acts, and Miyagi and Endo's two
//! changes to it: self-attention over the words (Ulayer) and attentive GRUs (Clayer). Cmb has both.

use std::iter::once;

use burn::nn::{Dropout, DropoutConfig, Embedding, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Predictor, Tokenised, TokenisedTurn, check_sizes, packed_words};
use crate::Result;
use crate::layers::{ContextGru, Windows, WordAttention, WordGru, embedding, floats, look_up, look_up_known, select_rows};
use crate::text::Token;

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
    #[serde(default = "yes")]
    pub word_attention: bool,
    #[serde(default = "yes")]
    pub context_attention: bool,
    /// Whether it can be told if the speaker is about to change.
    #[serde(default)]
    pub next_speaker: bool,
}

fn yes() -> bool {
    true
}

#[derive(Module, Debug)]
pub struct Cmb {
    words: Embedding,
    acts: Embedding,
    /// It has this or `word_gru`.
    utterance: Option<WordAttention>,
    word_gru: Option<WordGru>,
    with_speaker: Linear,
    turn_context: ContextGru,
    act_context: ContextGru,
    dense: Linear,
    output: Linear,
    dropout: Dropout,
    window: usize,
    next_speaker: bool,
}

/// Whether the speaker has changed, and perhaps two on whether it is about to.
fn flag_count(next_speaker: bool) -> usize {
    if next_speaker { 3 } else { 1 }
}

impl Config {
    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Cmb> {
        let Self { word_embedding, hidden, act_embedding, history, dropout, word_attention, context_attention, next_speaker } = *self;
        check_sizes(&[word_embedding, hidden, act_embedding], &[history], dropout)?;
        Ok(Cmb {
            words: embedding(counts.tokens, word_embedding, device),
            acts: embedding(counts.acts, act_embedding, device),
            utterance: word_attention.then(|| WordAttention::new(word_embedding, hidden, dropout, device)),
            word_gru: (!word_attention).then(|| WordGru::new(word_embedding, hidden, device)),
            with_speaker: LinearConfig::new(hidden + flag_count(next_speaker), hidden).init(device),
            turn_context: ContextGru::new(hidden, context_attention, device),
            act_context: ContextGru::new(act_embedding, context_attention, device),
            dense: LinearConfig::new(hidden + act_embedding, hidden).init(device),
            output: LinearConfig::new(hidden, counts.acts).init(device),
            dropout: DropoutConfig::new(dropout).init(),
            window: history,
            next_speaker,
        })
    }
}

impl Cmb {
    /// A prediction at each turn of each window: `[window items, acts]`.
    fn forward(&self, dialogues: &[Tokenised]) -> (Tensor<2>, Windows) {
        let turns = || dialogues.iter().flatten();
        let tokens = packed_words(turns());
        let words = look_up(&self.words, tokens.items.iter().copied());
        let vectors = match (&self.utterance, &self.word_gru) {
            (Some(attention), _) => attention.forward(words, &tokens),
            (None, gru) => gru.as_ref().expect("it has one of the two").forward(self.dropout.forward(words), &tokens),
        }; // [turns, hidden]

        let count = flag_count(self.next_speaker);
        let flags = turns().flat_map(|turn| once(f32::from(turn.new_speaker)).chain(turn.next_speaker_flags()).take(count));
        let flags = floats(flags.collect(), count, &vectors.device());
        let vectors = self.with_speaker.forward(Tensor::cat(vec![self.dropout.forward(vectors), flags], 1));
        let acts = look_up_known(&self.acts, turns().map(|turn| turn.act));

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

    fn reads_next_speaker(&self) -> bool {
        self.next_speaker
    }

    fn attention(&self, tokens: &[Token]) -> Option<Tensor<1>> {
        let turn = packed_words(once(&TokenisedTurn { tokens: tokens.into(), ..TokenisedTurn::default() }));
        let received = self.utterance.as_ref()?.received(look_up(&self.words, turn.items.iter().copied()), &turn);
        Some(received.narrow(0, 0, tokens.len()))
    }
}

impl Abilities for Cmb {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let histories: Vec<_> = batch.noisy.iter().map(|d| d[..d.len() - 1].to_vec()).collect();
        let next: Vec<_> = batch.clean.iter().flat_map(|d| &d[1..]).map(|turn| turn.act).collect();
        let (logits, windows) = self.forward(&histories);
        let (items, device) = (&windows.turns.items, logits.device());

        // A turn's windows share one vote, or the middles of long dialogues would count five times.
        let mut uses = vec![0.0f32; next.len()];
        items.iter().for_each(|&turn| uses[turn] += 1.0);
        let (rows, acts): (Vec<_>, Vec<_>) = items.iter().enumerate().filter_map(|(row, &turn)| Some((row, next[turn]?))).unzip();
        let weights: Vec<f32> = rows.iter().map(|&row| uses[items[row]].recip()).collect();
        let losses = batch.costs.losses(select_rows(logits, rows), &acts);
        (losses * Tensor::from_data(weights.as_slice(), &device)).sum() / next.iter().flatten().count() as f32
    }

    fn window(&self) -> usize {
        self.window
    }

    fn predictor(&self) -> Option<&dyn Predictor> {
        Some(self)
    }
}
