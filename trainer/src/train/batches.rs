//! The batches of a run. Each is a function of the seed and its step, so resuming needs no state.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use model_core::models::{Batch, Costs, Tokenised, TokenisedTurn, word_count};
use model_core::text::{Token, Tokeniser, UNKNOWN, is_punctuation};
use model_core::{Model, Turn};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::corpus::Dialogues;
use crate::corpus::branching::Branching;
use crate::recipe::{Recipe, Training};
use crate::terminal::note;
use crate::typing::Typist;

/// Longer dialogues are cut, so that one cannot make a batch of any size.
const MAX_TURNS: usize = 48;

struct Example {
    texts: Vec<String>,
    turns: Tokenised,
    branches: Vec<TokenisedTurn>,
}

impl Example {
    fn all_turns(&self) -> impl Iterator<Item = &TokenisedTurn> {
        self.turns.iter().chain(&self.branches)
    }
}

pub struct Batches {
    examples: Vec<Example>,
    /// The examples of each step, and its epoch counting from 1.
    steps: Vec<(Vec<usize>, usize)>,
    tokeniser: Tokeniser,
    costs: Costs,
    /// Whether the model can be told who speaks next.
    next_speakers: bool,
    /// Every token, the commonest in the examples first.
    by_frequency: Vec<Token>,
    training: Training,
}

impl Batches {
    pub fn new(
        model: &Model,
        train: &Dialogues,
        added: &[Branching],
        recipe: &Recipe,
    ) -> Result<Self> {
        let mut examples = Vec::new();
        for turns in train {
            examples.extend(cut(model, turns, Vec::new())?);
        }
        let (pieces, abilities) = (examples.len(), model.network.abilities());
        examples.retain(|example| abilities.learns_from(&example.turns));
        let own = examples.len();
        ensure!(own > 0, "no training dialogue has an act to learn");
        if own < pieces {
            note(format!(
                "leaving out {} dialogues, or parts of long ones, with no act to learn",
                pieces - own
            ));
        }
        let training =
            recipe.training.sized(examples.iter().map(|example| word_count(&example.turns)).sum());
        for Branching { turns, replies } in added {
            let branch = |act: &str, text: &str| {
                let (tokens, act) =
                    (model.card.tokeniser.encode(text), model.card.acts.index(act)?);
                Ok(TokenisedTurn {
                    tokens,
                    act: Some(act),
                    new_speaker: true,
                    ..TokenisedTurn::default()
                })
            };
            let branches = replies.iter().map(|reply| branch(&reply.act, &reply.text));
            examples.extend(cut(model, turns, branches.collect::<Result<_>>()?)?);
        }
        let added_passes = recipe.added.as_ref().map_or(0.0, |added| added.passes);
        let steps = plan(
            &examples,
            [(0..own, training.passes), (own..examples.len(), added_passes)],
            &training,
        );
        ensure!(!steps.is_empty(), "with so few passes, there is nothing to train on");

        let tokeniser = model.card.tokeniser.clone();
        let emotions = model.card.emotions.len();
        let mut labels = vec![0; if emotions > 0 { emotions } else { model.card.acts.count() }];
        let mut tokens = vec![0; tokeniser.size()];
        for turn in examples.iter().flat_map(Example::all_turns) {
            let label = if emotions > 0 { turn.emotion } else { turn.act };
            label.into_iter().for_each(|label| labels[label] += 1);
            turn.tokens.iter().for_each(|&token| tokens[token as usize] += 1);
        }
        let mut by_frequency: Vec<_> = (0..tokens.len() as Token).collect();
        by_frequency.sort_by_key(|&token| Reverse(tokens[token as usize]));
        let even = labels.iter().sum::<usize>() as f64 / labels.len() as f64;
        let weight = |&count: &usize| (even / count.max(1) as f64).powf(training.balance) as f32;
        let offset =
            |&count: &usize| (training.logit_adjustment * (count.max(1) as f64 / even).ln()) as f32;
        let costs = Costs {
            weights: labels.iter().map(weight).collect(),
            focus: training.focus as f32,
            next_weight: training.next_weight as f32,
            offsets: labels
                .iter()
                .filter(|_| training.logit_adjustment > 0.0)
                .map(offset)
                .collect(),
        };
        let next_speakers = model.reads_next_speaker();
        Ok(Self { examples, steps, tokeniser, costs, next_speakers, by_frequency, training })
    }

    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn epoch(&self, step: usize) -> usize {
        self.steps[step].1
    }

    /// A seed of the step's own.
    pub fn seed(&self, step: usize) -> u64 {
        self.training.seed.rotate_left(32) ^ step as u64
    }

    pub fn get(&self, step: usize) -> Batch {
        let examples = || self.steps[step].0.iter().map(|&at| &self.examples[at]);
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(self.seed(step));
        let mut batch = Batch {
            noisy: examples().map(|example| self.noisy(example, rng)).collect(),
            clean: examples().map(|example| example.turns.clone()).collect(),
            branches: examples().map(|example| example.branches.clone()).collect(),
            costs: self.costs.clone(),
            outputs: self.outputs(examples(), rng),
        };
        // One model learns to predict both with and without knowing who speaks next.
        for turn in batch.noisy.iter_mut().chain(&mut batch.clean).flatten() {
            if self.next_speakers && rng.random_bool(0.5) {
                turn.next_speaker = None;
            }
        }
        batch
    }

    /// `count` real replies drawn at random, each with the latest `window` turns before it.
    pub fn draw(&self, count: usize, window: usize, rng: &mut Xoshiro256PlusPlus) -> Batch {
        let one = |_| {
            let (examples, _) = self.steps.choose(rng).expect("a run has steps");
            let replies = examples.iter().map(|&at| &self.examples[at]).flat_map(|example| {
                let Example { turns, branches, .. } = example;
                let own = (1..turns.len()).filter(|_| branches.is_empty());
                own.map(|at| (&turns[..at], &turns[at]))
                    .chain(branches.iter().map(|branch| (&turns[..], branch)))
            });
            let replies: Vec<_> = replies.collect();
            let &(history, reply) = replies.choose(rng).expect("an example has a reply");
            (history[history.len().saturating_sub(window)..].to_vec(), vec![reply.clone()])
        };
        let (histories, replies) = (0..count).map(one).unzip();
        Batch::replies(histories, replies)
    }

    fn noisy(&self, example: &Example, rng: &mut Xoshiro256PlusPlus) -> Tokenised {
        let Training { typed_dialogues, unknown_acts, bare_turns, unknown_words, .. } =
            self.training;
        let mut turns = example.turns.clone();
        if typed_dialogues > 0.0 && rng.random_bool(typed_dialogues) {
            let typist = Typist::random(rng);
            for (turn, text) in turns.iter_mut().zip(&example.texts) {
                turn.tokens = self.tokeniser.encode(&typist.write(text, rng));
            }
        }
        for (at, turn) in turns.iter_mut().enumerate() {
            // A live conversation opens with typed turns, whose acts nobody gives.
            let opening = at == 0 || !example.branches.is_empty();
            if unknown_acts > 0.0
                && rng.random_bool(if opening { unknown_acts.max(0.8) } else { unknown_acts })
            {
                turn.act = None;
            }
            if rng.random_bool(bare_turns) {
                turn.tokens.retain(|&token| !is_punctuation(self.tokeniser.text(token)));
            }
            for token in &mut turn.tokens {
                if rng.random_bool(unknown_words) {
                    *token = UNKNOWN;
                }
            }
        }
        turns
    }

    /// A sampled softmax: the commonest tokens and the batch's own stand for themselves, and a
    /// quarter as many again, drawn evenly, stand for all the rest.
    fn outputs<'a>(
        &self,
        examples: impl Iterator<Item = &'a Example>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<Vec<(Token, f32)>> {
        let (common, rare) = self.by_frequency.split_at_checked(self.training.output_tokens?)?;
        let drawn: Vec<_> = rare.sample(rng, common.len().div_ceil(4)).collect();
        let share = rare.len() as f32 / drawn.len() as f32;
        let mut outputs: BTreeMap<_, _> = drawn.into_iter().map(|&token| (token, share)).collect();
        let own = examples.flat_map(Example::all_turns).flat_map(|turn| &turn.tokens);
        outputs.extend(own.chain(common).chain(&self.tokeniser.marks()).map(|&token| (token, 1.0)));
        Some(outputs.into_iter().collect())
    }
}

/// Pieces share a turn, so every turn but the first is once a reply. Branches follow the last.
fn cut(model: &Model, turns: &[Turn], mut branches: Vec<TokenisedTurn>) -> Result<Vec<Example>> {
    let tokenised = model.tokenise_with_next_speakers(turns)?;
    let end = (turns.len() - 1).max(usize::from(!branches.is_empty()));
    let piece = |start: usize| {
        let span = start..turns.len().min(start + MAX_TURNS);
        Example {
            texts: turns[span.clone()].iter().map(|turn| turn.text.clone()).collect(),
            branches: if span.end == turns.len() {
                std::mem::take(&mut branches)
            } else {
                Vec::new()
            },
            turns: tokenised[span].to_vec(),
        }
    };
    Ok((0..end).step_by(MAX_TURNS - 1).map(piece).collect())
}

/// An epoch makes so many passes over each range of examples; a part of a pass is a random part.
fn plan(
    examples: &[Example],
    passes: [(Range<usize>, f64); 2],
    training: &Training,
) -> Vec<(Vec<usize>, usize)> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(training.seed);
    let mut orders = passes.map(|(range, passes)| {
        let wanted = (range.len() as f64 * passes).round() as usize;
        (range.collect::<Vec<_>>(), wanted)
    });
    let mut steps = Vec::new();
    for epoch in 1..=training.epochs {
        let mut order = Vec::<usize>::new();
        for (source, wanted) in &mut orders {
            source.shuffle(&mut rng);
            order.extend(source.iter().cycle().take(*wanted));
        }
        if orders[1].1 > 0 {
            order.shuffle(&mut rng);
        }
        let mut rest = order.iter().peekable();
        while rest.peek().is_some() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(&next) = rest.next_if(|_| size < training.batch_words) {
                size += word_count(&examples[next].turns) + word_count(&examples[next].branches);
                batch.push(next);
            }
            steps.push((batch, epoch));
        }
    }
    steps
}
