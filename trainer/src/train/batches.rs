//! The batches of a run. Each is a function of the seed and its step, so resuming needs no state.

use model_core::Model;
use model_core::models::{Batch, Tokenised, word_count};
use model_core::text::{UNKNOWN, is_punctuation};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::corpus::Dialogues;
use crate::recipe::Training;

/// Longer dialogues are cut, so that one cannot make a batch of any size.
const MAX_TURNS: usize = 48;

pub struct Batches {
    dialogues: Vec<Tokenised>,
    /// The dialogues of each step, and its epoch counting from 1.
    steps: Vec<(Vec<usize>, usize)>,
    punctuation: Vec<bool>,
    training: Training,
}

impl Batches {
    pub fn new(model: &Model, train: &Dialogues, training: &Training) -> model_core::Result<Self> {
        let mut dialogues = Vec::new();
        for turns in train {
            let turns = model.tokenise(turns)?;
            // Pieces share a turn, so every turn but the first is once a reply.
            for start in (0..turns.len() - 1).step_by(MAX_TURNS - 1) {
                dialogues.push(turns[start..turns.len().min(start + MAX_TURNS)].to_vec());
            }
        }
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(training.seed);
        let mut order: Vec<_> = (0..dialogues.len()).collect();
        let mut steps = Vec::new();
        for epoch in 1..=training.epochs {
            order.shuffle(&mut rng);
            let mut rest = order.iter().peekable();
            while rest.peek().is_some() {
                let (mut batch, mut size) = (Vec::new(), 0);
                while let Some(&next) = rest.next_if(|_| size < training.batch_words) {
                    size += word_count(&dialogues[next]);
                    batch.push(next);
                }
                steps.push((batch, epoch));
            }
        }
        let vocabulary = &model.card.tokeniser;
        let punctuation =
            (0..vocabulary.size() as u32).map(|token| is_punctuation(vocabulary.word(token)));
        Ok(Self {
            dialogues,
            steps,
            punctuation: punctuation.collect(),
            training: training.clone(),
        })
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
        let clean: Vec<_> =
            self.steps[step].0.iter().map(|&at| self.dialogues[at].clone()).collect();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed(step));
        let mut noisy = clean.clone();
        for turn in noisy.iter_mut().flatten() {
            if rng.random_bool(self.training.bare_turns) {
                turn.tokens.retain(|&token| !self.punctuation[token as usize]);
            }
            for token in &mut turn.tokens {
                if rng.random_bool(self.training.unknown_words) {
                    *token = UNKNOWN;
                }
            }
        }
        Batch { noisy, clean }
    }
}
