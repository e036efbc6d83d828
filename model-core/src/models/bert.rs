//! A fine-tuned BERT encoder reads each turn by itself, and SRUs over the latest turns tag it,
//! predict the next act, and say how well the turn fits those before it.

use std::collections::HashMap;
use std::iter::once;
use std::ops::Range;

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Predictor, Tagger, Tokenised, check_bits, check_sizes};
use crate::Result;
use crate::layers::{BertConfig, BertEncoder, Matrix, Norm, Packed, Sru, Storage, Windows, floats, indices, random, select_rows, zeros};
use crate::ops::{cross_entropy, dropout, gelu, linear};
use crate::pretrained::no_base;
use crate::text::Token;

/// Turns a cosine into the logit of a fit.
const FIT_SCALE: f32 = 16.0;
/// The tokens whose states stay in a core's own cache on their way through the encoder.
const CACHED_TOKENS: usize = 96;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub hidden: usize,
    /// Turns read, with the latest.
    pub history: usize,
    pub dropout: f64,
    /// The weight in the loss of picking out the true next turn.
    pub fit_weight: f32,
    /// Whether it can be told if the speaker is about to change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub next_speaker: bool,
    pub bits: u8,
    /// For the common tokens, and for the rest.
    pub embedding_bits: [u8; 2],
    /// From the base checkpoint.
    pub checkpoint: Option<BertConfig>,
}

#[derive(Module, Debug)]
pub struct Bert {
    base: BertEncoder,
    norm: Norm,
    narrow: Matrix,
    speakers: Param<Tensor<2>>,
    turn_context: Sru,
    tag_hidden: Matrix,
    tag_output: Param<Tensor<2>>,
    /// From each act's probability, and whether the act was given.
    acts: Param<Tensor<2>>,
    act_context: Sru,
    next_hidden: Matrix,
    next_speakers: Option<Param<Tensor<2>>>,
    next_output: Param<Tensor<2>>,
    expect: Matrix,
    marks: [usize; 2],
    dropout: f64,
    fit_weight: f32,
    window: usize,
}

impl Config {
    pub(crate) fn checkpoint(&self) -> Result<&BertConfig> {
        self.checkpoint.as_ref().ok_or_else(no_base)
    }

    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Bert> {
        let Self { hidden, history, dropout, fit_weight, bits, embedding_bits, .. } = *self;
        let (checkpoint, storage) = (self.checkpoint()?, Storage::trained(bits));
        check_sizes(&[hidden], &[history], dropout)?;
        check_bits(bits, embedding_bits, counts, checkpoint.vocab_size)?;
        let width = checkpoint.hidden_size;
        let matrix = |outputs, inputs| Matrix::random(outputs, inputs, storage, device);
        Ok(Bert {
            base: checkpoint.init(Storage::frozen(embedding_bits), storage, dropout, device)?,
            norm: Norm::layer(width, 1e-5, device),
            narrow: matrix(hidden, width),
            speakers: zeros(2, hidden, device),
            turn_context: Sru::new(hidden, hidden, 2, dropout, device),
            tag_hidden: matrix(hidden, width + 2 * hidden),
            tag_output: random(counts.acts, hidden, device),
            acts: random(hidden, counts.acts + 1, device),
            act_context: Sru::new(hidden, hidden, 1, dropout, device),
            next_hidden: matrix(hidden, width + 3 * hidden),
            next_speakers: self.next_speaker.then(|| random(hidden, 2, device)),
            next_output: random(counts.acts, hidden, device),
            expect: matrix(width, width + hidden),
            marks: [counts.start, counts.end].map(|token| token as usize),
            dropout,
            fit_weight,
            window: history,
        })
    }
}

/// Dialogues, read from their text alone. But for `distinct`, each tensor has a row for each turn
/// of each window.
struct Reading {
    /// The vector of each different turn, and which of them each turn is.
    distinct: (Tensor<2>, Vec<usize>),
    windows: Windows,
    vectors: Tensor<2>,
    states: Tensor<2>,
    features: Tensor<2>,
    tags: Tensor<2>,
}

impl Reading {
    /// `[window items, width]` → `[turns, width]`.
    fn by_turn(&self, rows: Tensor<2>) -> Tensor<2> {
        select_rows(rows, self.windows.fullest.iter().copied())
    }

    /// For each item, the row of the item before it; zeros at a window's start.
    fn before(windows: &Windows, rows: Tensor<2>) -> Tensor<2> {
        let zeros = Tensor::zeros([1, rows.dims()[1]], &rows.device());
        let before = windows.turns.spans().flat_map(|span| once(0).chain(span.start + 1..span.end));
        select_rows(Tensor::cat(vec![zeros, rows], 0), before)
    }
}

fn unit_rows(rows: Tensor<2>) -> Tensor<2> {
    rows.clone() / (rows.square().sum_dim(1) + 1e-6).sqrt()
}

impl Bert {
    /// What the encoder makes of each token of each turn and of the marks round it, `[tokens,
    /// width]`, and where each turn stands.
    pub fn token_states(&self, turns: &[&[Token]]) -> (Tensor<2>, Vec<Range<usize>>) {
        let tokens = self.marked(turns);
        (self.base.forward(&tokens), tokens.spans().collect())
    }

    fn marked(&self, turns: &[&[Token]]) -> Packed {
        let [start, end] = self.marks;
        turns.iter().map(|turn| once(start).chain(turn.iter().map(|&token| token as usize)).chain([end])).collect()
    }

    /// A vector for each turn: `[turns, width]`.
    fn encode(&self, turns: &[&[Token]]) -> Tensor<2> {
        // Training and GPUs gain from large batches.
        let device = self.speakers.val().device();
        let most = if !device.is_autodiff() && device == Device::flex() { CACHED_TOKENS } else { usize::MAX };
        let (mut means, mut rest) = (Vec::new(), turns);
        while !rest.is_empty() {
            let mut tokens = 0;
            let fitting = rest.iter().take_while(|turn| {
                tokens += turn.len() + self.marks.len();
                tokens <= most
            });
            let some;
            (some, rest) = rest.split_at(fitting.count().max(1));
            means.push(self.mean_states(some));
        }
        self.norm.forward(Tensor::cat(means, 0))
    }

    fn mean_states(&self, turns: &[&[Token]]) -> Tensor<2> {
        let (states, spans) = self.token_states(turns);
        let count = states.dims()[0];
        let mut shares = vec![0.0; turns.len() * count];
        for (row, span) in shares.chunks_mut(count).zip(spans) {
            row[span.clone()].fill((span.len() as f32).recip());
        }
        floats(shares, count, &states.device()).matmul(states)
    }

    fn read(&self, dialogues: &[Tokenised], cache: &Cache) -> Reading {
        let turns: Vec<_> = dialogues.iter().flatten().collect();
        let (mut numbers, mut distinct, mut which) = (HashMap::new(), Vec::new(), Vec::new());
        for turn in &turns {
            which.push(*numbers.entry(&turn.tokens).or_insert_with(|| {
                distinct.push(turn.tokens.as_slice());
                distinct.len() - 1
            }));
        }
        let distinct = cache.turn_vectors(&distinct, |turns| self.encode(turns));

        let windows = Windows::new(dialogues.iter().map(Vec::len), self.window);
        let items = || windows.turns.items.iter().copied();
        let vectors = select_rows(dropout(distinct.clone(), self.dropout), items().map(|turn| which[turn]));
        let speakers = select_rows(self.speakers.val(), items().map(|turn| turns[turn].new_speaker.into()));
        let states = self.turn_context.forward(self.narrow.forward(vectors.clone()) + speakers, &windows.turns);
        let joined = vec![vectors.clone(), states.clone(), Reading::before(&windows, states.clone())];
        let features = dropout(gelu(self.tag_hidden.forward(Tensor::cat(joined, 1))), self.dropout);
        let tags = linear(features.clone(), self.tag_output.val(), None);
        Reading { distinct: (distinct, which), windows, vectors, states, features, tags }
    }

    /// Logits of the next act, `[turns, acts]`. Where a turn has no act, its tag stands in.
    fn next(&self, reading: &Reading, dialogues: &[Tokenised]) -> Tensor<2> {
        let turns: Vec<_> = dialogues.iter().flatten().collect();
        let ([items, count], device) = (reading.tags.dims(), reading.tags.device());
        let (mut given, mut unknown) = (vec![0.0; items * count], vec![1.0; items]);
        for (item, &turn) in reading.windows.turns.items.iter().enumerate() {
            if let Some(act) = turns[turn].act {
                (given[item * count + act], unknown[item]) = (1.0, 0.0);
            }
        }
        let unknown = floats(unknown, 1, &device);
        let acts = softmax(reading.tags.clone().detach(), 1) * unknown.clone() + floats(given, count, &device);
        let acts = linear(Tensor::cat(vec![acts, unknown], 1), self.acts.val(), None) * 3.0;

        let states = self.act_context.forward(reading.features.clone() + acts.clone(), &reading.windows.turns);
        let before = Reading::before(&reading.windows, states.clone());
        let joined = reading.by_turn(Tensor::cat(vec![reading.vectors.clone(), acts, states, before], 1));
        let mut features = self.next_hidden.forward(joined);
        if let Some(weights) = &self.next_speakers {
            let flags = turns.iter().flat_map(|turn| turn.next_speaker_flags()).collect();
            features = features + linear(floats(flags, 2, &device), weights.val(), None);
        }
        linear(dropout(gelu(features), self.dropout), self.next_output.val(), None)
    }

    /// For each of `turns`, a vector whose product with a unit turn vector says how well that turn
    /// would follow.
    fn expected(&self, reading: &Reading, turns: impl Iterator<Item = usize>) -> Tensor<2> {
        let items: Vec<_> = turns.map(|turn| reading.windows.fullest[turn]).collect();
        let [vectors, states] = [&reading.vectors, &reading.states].map(|rows| select_rows(rows.clone(), items.clone()));
        unit_rows(self.expect.forward(Tensor::cat(vec![vectors.clone(), states], 1)) + vectors) * FIT_SCALE
    }
}

impl Tagger for Bert {
    fn tag(&self, dialogues: &[Tokenised], cache: &Cache) -> Tensor<2> {
        let reading = self.read(dialogues, cache);
        reading.by_turn(reading.tags.clone())
    }

    fn tag_and_fit(&self, dialogues: &[Tokenised], cache: &Cache) -> (Tensor<2>, Option<Tensor<2>>) {
        let reading = self.read(dialogues, cache);
        let lasts = super::last_turns(dialogues);
        let (distinct, which) = &reading.distinct;
        let said = unit_rows(select_rows(distinct.clone(), lasts.iter().map(|&turn| which[turn])));
        let fits = (self.expected(&reading, lasts.iter().map(|turn| turn - 1)) * said).sum_dim(1);
        (reading.by_turn(reading.tags.clone()), Some(fits))
    }
}

impl Predictor for Bert {
    fn predict(&self, dialogues: &[Tokenised], cache: &Cache) -> Tensor<2> {
        self.next(&self.read(dialogues, cache), dialogues)
    }

    fn tag_and_predict(&self, dialogues: &[Tokenised], cache: &Cache) -> Option<[Tensor<2>; 2]> {
        let reading = self.read(dialogues, cache);
        Some([reading.by_turn(reading.tags.clone()), self.next(&reading, dialogues)])
    }

    fn needs_acts(&self) -> bool {
        false
    }

    fn reads_next_speaker(&self) -> bool {
        self.next_speakers.is_some()
    }

    fn attention(&self, tokens: &[Token]) -> Option<Tensor<1>> {
        Some(self.base.attention_received(&self.marked(&[tokens])).narrow(0, 1, tokens.len()))
    }
}

impl Abilities for Bert {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let [noisy, clean] = [&batch.noisy, &batch.clean].map(|dialogues| batch.with_branches(dialogues));
        let reading = self.read(&noisy, &Cache::default());
        let acts: Vec<_> = clean.iter().flatten().map(|turn| turn.act).collect();
        let device = reading.tags.device();

        // Turns by number: those that follow another in a dialogue proper, and the branches' own.
        let (mut following, mut count) = (Vec::new(), 0);
        for dialogue in &batch.clean {
            following.extend(count + 1..count + dialogue.len());
            count += dialogue.len();
        }
        let branches = &super::last_turns(&clean)[batch.clean.len()..];
        let act_loss = |logits, turns: &[usize], back: usize| batch.costs.mean(logits, turns.iter().map(|&turn| (turn - back, acts[turn])));
        let tagged: Vec<_> = (0..count).chain(branches.iter().copied()).collect();
        let mut loss = act_loss(reading.by_turn(reading.tags.clone()), &tagged, 0).expect("a batch has an act");
        // Branches come one under each act, so they say nothing of which act is likely.
        for dialogues in [&clean, &noisy] {
            if let Some(next) = act_loss(self.next(&reading, dialogues), &following, 1) {
                loss = loss + next * (0.5 * batch.costs.next_weight);
            }
        }

        following.extend(branches);
        let (distinct, which) = &reading.distinct;
        let expected = self.expected(&reading, following.iter().map(|turn| turn - 1));
        let fits = expected.matmul(unit_rows(distinct.clone()).transpose()); // [following, distinct]
        let said = indices(following.iter().map(|&turn| which[turn]), &device);
        loss + cross_entropy(fits, said).mean() * self.fit_weight
    }

    fn window(&self) -> usize {
        self.window
    }

    fn matrices(&mut self) -> Vec<&mut Matrix> {
        let own = [&mut self.narrow, &mut self.tag_hidden, &mut self.next_hidden, &mut self.expect];
        self.base.matrices().chain(own).collect()
    }

    fn tagger(&self) -> Option<&dyn Tagger> {
        Some(self)
    }

    fn predictor(&self) -> Option<&dyn Predictor> {
        Some(self)
    }
}
