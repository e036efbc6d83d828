//! Logistic regression on the TF-IDF of a turn and of the one before it.

use std::collections::{BTreeMap, HashMap};

use model_core::Turn;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::control::words;
use crate::corpus::Dialogues;

const EPOCHS: usize = 5;
const RATE: f32 = 0.5;

/// The weight of each of a turn's terms, by number.
type Terms = Vec<(usize, f32)>;

/// The words and pairs of words that stand in two training turns or more, each with its number
/// and its inverse document frequency.
pub struct Lexicon(HashMap<String, (usize, f32)>);

fn terms(turn: &Turn) -> BTreeMap<String, f32> {
    let (words, mut counts) = (words(&turn.text), BTreeMap::new());
    for term in words.windows(2).map(|pair| pair.join(" ")).chain(words.iter().cloned()) {
        *counts.entry(term).or_default() += 1.0;
    }
    counts
}

impl Lexicon {
    pub fn learn(train: &Dialogues) -> Self {
        let mut turns_with = HashMap::<String, f32>::new();
        for term in train.iter().flatten().flat_map(|turn| terms(turn).into_keys()) {
            *turns_with.entry(term).or_default() += 1.0;
        }
        let turns = train.iter().flatten().count() as f32;
        let kept = turns_with.into_iter().filter(|&(_, count)| count > 1.0).enumerate();
        let entry = |(number, (term, count)): (usize, (String, f32))| {
            (term, (number, ((1.0 + turns) / (1.0 + count)).ln() + 1.0))
        };
        Self(kept.map(entry).collect())
    }

    fn weigh(&self, turn: &Turn) -> Terms {
        let weigh =
            |(term, count): (String, f32)| self.0.get(&term).map(|&(at, idf)| (at, count * idf));
        let terms: Terms = terms(turn).into_iter().filter_map(weigh).collect();
        let length = terms.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        terms.into_iter().map(|(at, weight)| (at, weight / length)).collect()
    }

    /// For each turn: its own terms, those of the turn before, and a constant.
    pub fn features(&self, turns: &[Turn]) -> Vec<Terms> {
        let (size, own) =
            (self.0.len(), turns.iter().map(|turn| self.weigh(turn)).collect::<Vec<_>>());
        let with_history = |at: usize| {
            let before =
                own[..at].last().into_iter().flatten().map(|&(term, weight)| (size + term, weight));
            own[at].iter().copied().chain(before).chain([(2 * size, 0.3)]).collect()
        };
        (0..turns.len()).map(with_history).collect()
    }
}

pub struct Regression {
    acts: usize,
    /// `[features, acts]`.
    weights: Vec<f32>,
}

impl Regression {
    /// By a few passes of gradient descent, which stop before it overfits.
    pub fn fit(lexicon: &Lexicon, acts: usize, mut examples: Vec<(&Terms, usize)>) -> Self {
        let mut model = Self { acts, weights: vec![0.0; (2 * lexicon.0.len() + 1) * acts] };
        let (rng, total) = (&mut Xoshiro256PlusPlus::seed_from_u64(0), EPOCHS * examples.len());
        for epoch in 0..EPOCHS {
            examples.shuffle(rng);
            for (step, &(terms, act)) in (epoch * examples.len()..).zip(&examples) {
                let (mut errors, rate) =
                    (model.answer(terms), RATE * (1.0 - step as f32 / total as f32));
                errors[act] -= 1.0;
                for &(term, value) in terms {
                    let weights = model.weights[term * acts..].iter_mut().zip(&errors);
                    weights.for_each(|(weight, error)| *weight -= rate * value * error);
                }
            }
        }
        model
    }

    /// A probability for each act.
    pub fn answer(&self, terms: &Terms) -> Vec<f32> {
        let mut logits = vec![0.0; self.acts];
        for &(term, value) in terms {
            let weights = logits.iter_mut().zip(&self.weights[term * self.acts..]);
            weights.for_each(|(logit, weight)| *logit += value * weight);
        }
        let total = model_core::ops::log_sum_exp(&logits);
        logits.into_iter().map(|logit| (logit - total).exp()).collect()
    }
}
