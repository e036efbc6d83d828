//! Kawano et al.'s conditional neural conversation model: a hierarchical SRU reads the history,
//! and an SRU decoder is given the act at every step.

use std::iter::{once, repeat_n};

use burn::module::{Initializer, Param};
use burn::nn::{Dropout, DropoutConfig, Embedding, LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::module::linear;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Decoder, Generator, Tokenised, TokenisedTurn, check_sizes, last_turns};
use crate::Result;
use crate::layers::{Hierarchy, HierarchyConfig, Packed, Sru, embedding, indices, look_up, look_up_known, select_rows, zeros};
use crate::ops::cross_entropy;
use crate::text::{START, Token};

/// Emotions join a trained network as zeros, and most are rare. This lets them catch up.
const EMOTION_SCALE: f32 = 20.0;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub word_embedding: usize,
    pub act_embedding: usize,
    pub hidden: usize,
    pub layers: usize,
    /// Turns read before the reply.
    pub history: usize,
    pub dropout: f64,
}

#[derive(Module, Debug)]
pub struct Ncm {
    /// Shared by the encoder, the decoder and the output layer.
    words: Embedding,
    acts: Embedding,
    /// Added to the act.
    emotions: Option<Param<Tensor<2>>>,
    /// Added to the state that scores the words.
    emotion_words: Option<Param<Tensor<2>>>,
    encoder: Hierarchy,
    /// From the history to the first cell state of each decoder layer.
    bridges: Vec<Linear>,
    decoder: Sru,
    to_words: Linear,
    norm: LayerNorm,
    word_bias: Param<Tensor<1>>,
    dropout: Dropout,
    window: usize,
}

impl Config {
    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Ncm> {
        let Self { word_embedding, act_embedding, hidden, layers, history, dropout } = *self;
        check_sizes(&[word_embedding, act_embedding, hidden], &[layers, history], dropout)?;
        let encoder = HierarchyConfig { word_embedding, hidden, layers, dropout, window: history };
        Ok(Ncm {
            words: embedding(counts.tokens, word_embedding, device),
            acts: embedding(counts.acts, act_embedding, device),
            emotions: (counts.emotions > 0).then(|| zeros(counts.emotions, act_embedding, device)),
            emotion_words: (counts.emotions > 0).then(|| zeros(counts.emotions, word_embedding, device)),
            encoder: Hierarchy::new(encoder, device),
            bridges: (0..layers).map(|_| LinearConfig::new(2 * hidden, hidden).init(device)).collect(),
            decoder: Sru::new(act_embedding + word_embedding, hidden, layers, dropout, device),
            to_words: LinearConfig::new(hidden, word_embedding).init(device),
            norm: LayerNormConfig::new(word_embedding).init(device),
            word_bias: Initializer::Zeros.init([counts.tokens], device),
            dropout: DropoutConfig::new(dropout).init(),
            window: history,
        })
    }
}

/// An act, if it is known, and an emotion.
type Cue = (Option<usize>, usize);

impl Ncm {
    /// The decoder's first cell states, `[histories, hidden]` for each layer, from `[histories,
    /// 2 * hidden]`.
    fn bridge(&self, histories: Tensor<2>) -> Vec<Tensor<2>> {
        let histories = self.dropout.forward(histories);
        self.bridges.iter().map(|bridge| bridge.forward(histories.clone())).collect()
    }

    /// Reads each sequence of `inputs` under its cue. Returns the logits of the word after each
    /// input, `[inputs, vocabulary]`, and the cell states.
    fn decode(&self, inputs: &Packed, cues: &[Cue], starts: Vec<Tensor<2>>) -> (Tensor<2>, Vec<Tensor<2>>) {
        let cues = || inputs.spans().zip(cues).flat_map(|(span, &cue)| repeat_n(cue, span.len()));
        let coloured = |rows: Tensor<2>, table: &Option<Param<Tensor<2>>>| match table {
            Some(table) => rows + select_rows(table.val() * EMOTION_SCALE, cues().map(|(_, emotion)| emotion)),
            None => rows,
        };
        let asked = coloured(look_up_known(&self.acts, cues().map(|(act, _)| act)), &self.emotions);
        let joined = vec![asked, look_up(&self.words, inputs.items.iter().copied())];
        let (states, cells) = self.decoder.forward_from(Tensor::cat(joined, 1), inputs, starts);
        let states = coloured(self.norm.forward(self.to_words.forward(self.dropout.forward(states))), &self.emotion_words);
        (linear(states, self.words.weight.val().transpose(), Some(self.word_bias.val())), cells)
    }

    fn surprise_after(&self, heard: &[Tokenised], said: &[Tokenised]) -> Tensor<1> {
        let histories: Vec<_> = heard.iter().map(|d| d[..d.len() - 1].to_vec()).collect();
        let replies: Vec<_> = said.iter().flat_map(|dialogue| &dialogue[1..]).collect();
        self.surprise_at(self.encoder.forward(&self.words, &histories), &replies)
    }

    /// Each of `replies` follows a row of `histories`.
    fn surprise_at(&self, histories: Tensor<2>, replies: &[&TokenisedTurn]) -> Tensor<1> {
        let starts = self.bridge(histories);
        let inputs: Packed = (replies.iter())
            .map(|reply| once(&START).chain(&reply.tokens).map(|&token| token as usize))
            .collect();
        let cues: Vec<_> = replies.iter().map(|reply| (reply.act, reply.emotion.unwrap_or(0))).collect();
        let (logits, _) = self.decode(&inputs, &cues, starts);
        let targets = indices(replies.iter().flat_map(|reply| reply.closed()), &logits.device());
        cross_entropy(logits, targets)
    }

    /// A row for each of `picks`, which index `histories`.
    fn encode(&self, histories: &[Tokenised], picks: impl Iterator<Item = usize>) -> Tensor<2> {
        let last_turns = last_turns(histories);
        select_rows(self.encoder.forward(&self.words, histories), picks.map(|history| last_turns[history]))
    }
}

struct Rows {
    network: Ncm,
    cues: Vec<Cue>,
    cells: Vec<Tensor<2>>,
}

impl Decoder for Rows {
    fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2> {
        let rows = || moves.iter().map(|&(row, _)| row);
        self.cues = rows().map(|row| self.cues[row]).collect();
        let starts = self.cells.drain(..).map(|cells| select_rows(cells, rows())).collect();
        let inputs: Packed = moves.iter().map(|&(_, token)| [token as usize]).collect();
        let (logits, cells) = self.network.decode(&inputs, &self.cues, starts);
        self.cells = cells;
        logits
    }
}

impl Generator for Ncm {
    fn begin(&self, histories: &[Tokenised], requests: &[(usize, usize)], emotions: &[usize], _: &Cache) -> Box<dyn Decoder> {
        let encoded = self.encode(histories, requests.iter().map(|&(history, _)| history));
        let cues = requests.iter().zip(emotions).map(|(&(_, act), &emotion)| (Some(act), emotion)).collect();
        // A clone shares the weights.
        Box::new(Rows { network: self.clone(), cues, cells: self.bridge(encoded) })
    }

    fn surprise(&self, dialogues: &[Tokenised]) -> Tensor<1> {
        self.surprise_after(dialogues, dialogues)
    }

    fn branch_surprise(&self, batch: &Batch) -> Tensor<1> {
        let picks = batch.branches.iter().enumerate().flat_map(|(history, replies)| repeat_n(history, replies.len()));
        let replies: Vec<_> = batch.branches.iter().flatten().collect();
        self.surprise_at(self.encode(&batch.noisy, picks), &replies)
    }
}

impl Abilities for Ncm {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let weights = batch.clean.iter().flat_map(|dialogue| &dialogue[1..]).flat_map(|reply| {
            let label = if self.emotions.is_some() { reply.emotion } else { reply.act };
            repeat_n(batch.costs.weight(label), reply.tokens.len() + 1)
        });
        let surprise = self.surprise_after(&batch.noisy, &batch.clean);
        let weights = Tensor::from_data(weights.collect::<Vec<_>>().as_slice(), &surprise.device());
        (surprise * weights).mean()
    }

    fn window(&self) -> usize {
        self.window
    }

    fn generator(&self) -> Option<&dyn Generator> {
        Some(self)
    }
}
