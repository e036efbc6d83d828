//! Kawano et al.'s adversarial training, for any generator. The discriminator is pre-trained;
//! each step after that is an iteration, in which it and the generator learn by turns.

use anyhow::{Context, Result, ensure};
use burn::prelude::*;
use burn::tensor::activation::softmax;
use model_core::Model;
use model_core::models::discriminator::{Discriminator, Kind};
use model_core::models::{Costs, judge};
use model_core::parameters::{Parameters, Tensors};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::batches::Batches;
use super::checkpoint::State;
use super::optimiser::Optimiser;
use super::policy::{advantages, policy_loss, sample};
use super::rewards::{like_length, novelty};
use super::{Step, mean, teach};
use crate::recipe::{Keep, Recipe, Training};

/// Marks the discriminator's tensors in a checkpoint.
const PREFIX: &str = "discriminator.";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Adversarial {
    kind: Kind,
    /// Pre-training of the explicit discriminator on the acts of real dialogues alone.
    #[serde(default)]
    act_steps: usize,
    /// Pre-training on real and sampled replies.
    pretraining_steps: usize,
    /// Adam's.
    pretraining_rate: f64,
    iterations: usize,
    /// In each iteration.
    discriminator_steps: usize,
    /// Of plain gradient descent.
    discriminator_rate: f64,
    generator_steps: usize,
    /// Steps of the generator on real dialogues, spread among its others.
    #[serde(default)]
    teacher_forcing_steps: usize,
    /// Sampled in each step.
    replies: usize,
    /// How many of a generator's replies answer each history.
    samples: usize,
    /// Whether a reply's reward is set against those of the others to its history, or with one
    /// sample, the others in its step.
    baseline: bool,
    /// The share of histories for which a generator is asked for a random act, not the real one.
    #[serde(default)]
    random_acts: f64,
    /// The weights of two more terms in the reward.
    #[serde(default)]
    diversity: f32,
    #[serde(default)]
    length: f32,
    discriminator: judge::Config,
}

impl Adversarial {
    pub fn check(&self, recipe: &Recipe) -> Result<()> {
        let Self { iterations, discriminator_steps, generator_steps, replies, samples, .. } = *self;
        ensure!(recipe.from.is_some(), "adversarial training needs a trained generator in `from`");
        ensure!(
            recipe.training.keep == Keep::Last && !recipe.emotions,
            "adversarial training needs keep = \"last\", and takes no emotions"
        );
        ensure!(
            [iterations, discriminator_steps, generator_steps, replies, samples]
                .iter()
                .all(|count| (1..=1_000_000).contains(count))
                && self.act_steps.max(self.pretraining_steps) <= 1_000_000,
            "counts of iterations, steps, replies and samples must be from 1 to a million"
        );
        ensure!(replies.is_multiple_of(samples), "samples must divide replies");
        ensure!(
            self.teacher_forcing_steps <= generator_steps,
            "teacher_forcing_steps must be no more than generator_steps"
        );
        ensure!(
            self.kind == Kind::Explicit || self.act_steps == 0,
            "act_steps apply only to the explicit discriminator"
        );
        ensure!(
            self.pretraining_rate > 0.0 && self.discriminator_rate >= 0.0,
            "pretraining_rate must be more than 0, and discriminator_rate 0 or more"
        );
        ensure!((0.0..=1.0).contains(&self.random_acts), "random_acts must be from 0 to 1");
        Ok(())
    }

    pub fn pretraining(&self) -> usize {
        self.act_steps + self.pretraining_steps
    }

    pub fn steps(&self) -> usize {
        self.pretraining() + self.iterations
    }

    /// How often the generator has changed after so many steps.
    pub fn generator_updates(&self, steps: usize) -> usize {
        steps.saturating_sub(self.pretraining())
            * (self.generator_steps + self.teacher_forcing_steps)
    }
}

/// Takes what [`Adversary::tensors`] gave out of a checkpoint's tensors.
pub fn take_tensors(tensors: &mut Tensors) -> Tensors {
    let own = tensors.extract_if(.., |name, _| name.starts_with(PREFIX));
    own.map(|(name, data)| (name[PREFIX.len()..].into(), data)).collect()
}

pub struct Adversary {
    settings: Adversarial,
    training: Training,
    discriminator: Discriminator,
    optimiser: Optimiser,
    /// Copies of the generator and the discriminator that keep no gradients and drop nothing out.
    sampler: Model,
    critic: Discriminator,
}

type Rng = Xoshiro256PlusPlus;

impl Adversary {
    /// `saved` comes from a checkpoint.
    pub fn new(
        state: &State,
        generator: &Model,
        saved: Option<Tensors>,
        device: &Device,
    ) -> Result<Self> {
        let settings = state.recipe.adversarial.clone().context("the recipe is not adversarial")?;
        let (training, plain) = (state.recipe.training.clone(), device.clone().inner());
        let blank = |device: &Device| {
            Discriminator::new(
                settings.kind,
                &settings.discriminator,
                generator.card.counts(),
                device,
            )
        };
        // Each step gives its own rate as its pace.
        let mut optimiser = Optimiser::with_rates([1.0; 2], 0.0);
        let weights = match saved {
            Some(mut tensors) => {
                optimiser.restore(
                    &mut tensors,
                    state.steps_done.min(settings.pretraining()),
                    &plain,
                )?;
                tensors
            }
            None => {
                // Not the generator's seed, which a judge may share.
                Device::flex().seed(!training.seed);
                blank(&Device::flex())?.floats()
            }
        };
        Ok(Self {
            discriminator: blank(device)?.with_floats(weights)?,
            critic: blank(&plain)?,
            sampler: Model::with_weights(
                generator.card.clone(),
                generator.network.weights(),
                &plain,
            )?,
            settings,
            training,
            optimiser,
        })
    }

    pub fn tensors(&self) -> impl Iterator<Item = (String, TensorData)> {
        let all = self.discriminator.floats().into_iter().chain(self.optimiser.moments());
        all.map(|(name, data)| (format!("{PREFIX}{name}"), data))
    }

    pub fn step(
        &mut self,
        step: usize,
        generator: &mut Model,
        optimiser: &mut Optimiser,
        batches: &Batches,
    ) -> Result<Step> {
        let rng = &mut Rng::seed_from_u64(!batches.seed(step));
        let Some(iteration) = step.checked_sub(self.settings.pretraining()) else {
            return self.pretrain(step, batches, rng);
        };
        let Adversarial { generator_steps, teacher_forcing_steps, iterations, .. } = self.settings;
        let mut parts = Vec::new();
        for _ in 0..self.settings.discriminator_steps {
            let (loss, made) = self.tell_apart(batches, rng)?;
            self.optimiser.plain_step(
                &mut self.discriminator,
                &loss,
                self.settings.discriminator_rate,
            )?;
            parts.push(made);
        }
        let loss = mean(parts.iter().map(|part| part.loss));
        self.critic = self.critic.clone().with_floats(self.discriminator.floats())?;

        let pace = self.training.pace(iteration, iterations);
        let forced = |done: usize| done * teacher_forcing_steps / generator_steps;
        for done in iteration * generator_steps..(iteration + 1) * generator_steps {
            parts.push(self.reinforce(generator, optimiser, batches, pace, rng)?);
            if forced(done + 1) > forced(done) {
                parts.push(teach(
                    generator,
                    optimiser,
                    &batches.get(forced(done) % batches.count()),
                    pace,
                )?);
            }
            let network = self.sampler.network.clone().with_floats(generator.network.floats())?;
            self.sampler = self.sampler.with_network(network);
        }
        Ok(Step {
            stage: format!("iteration {}", iteration + 1),
            loss,
            words: parts.iter().map(|part| part.words).sum(),
            more: parts.into_iter().flat_map(|part| part.more).collect(),
        })
    }

    fn pretrain(&mut self, step: usize, batches: &Batches, rng: &mut Rng) -> Result<Step> {
        let (loss, made) = if step < self.settings.act_steps {
            let batch = batches.get(step % batches.count());
            let (words, loss) = (batch.words(), self.discriminator.act_loss(batch));
            let value = loss.clone().try_into_scalar::<f32>()?.into();
            (loss, Step { loss: value, words, ..Step::default() })
        } else {
            self.tell_apart(batches, rng)?
        };
        // The rate falls to nothing over each of the two parts.
        let Adversarial { act_steps, pretraining_steps, .. } = self.settings;
        let (done, total) =
            step.checked_sub(act_steps).map_or((step, act_steps), |done| (done, pretraining_steps));
        let left = 1.0 - done as f64 / total as f64;
        self.optimiser.step(
            &mut self.discriminator,
            &loss,
            self.settings.pretraining_rate * left,
        )?;
        Ok(Step { stage: "pre-training the discriminator".into(), ..made })
    }

    /// The discriminator's loss on a real and a sampled reply to each of some histories.
    fn tell_apart(&self, batches: &Batches, rng: &mut Rng) -> Result<(Tensor<1>, Step)> {
        let mut batch = batches.draw(self.settings.replies, self.sampler.window(), rng);
        let (sampled, generated) =
            (sample(&self.sampler, &batch, 1, rng.random())?, self.discriminator.generated_class());
        let mut classes = Vec::new();
        for (replies, sampled) in batch.branches.iter_mut().zip(sampled.branches) {
            classes.extend([self.discriminator.real_class(&replies[0]), generated]);
            replies.extend(sampled);
        }
        let logits = self.discriminator.logits(&batch);
        let doubts = probabilities(logits.clone(), classes.iter().map(|_| generated))?;
        let right =
            doubts.iter().zip(&classes).map(|(&p, &class)| (p > 0.5) == (class == generated));
        let loss = Costs::default().losses(logits, &classes).mean();
        let made = Step {
            loss: loss.clone().try_into_scalar::<f32>()?.into(),
            words: batch.words(),
            more: vec![("discriminator accuracy", mean(right.map(f64::from)))],
            ..Step::default()
        };
        Ok((loss, made))
    }

    fn reinforce(
        &self,
        generator: &mut Model,
        optimiser: &mut Optimiser,
        batches: &Batches,
        pace: f64,
        rng: &mut Rng,
    ) -> Result<Step> {
        let Adversarial { replies, samples, baseline, diversity, length, .. } = self.settings;
        let mut asked = batches.draw(replies / samples, generator.window(), rng);
        for real in asked.branches.iter_mut().flatten() {
            if rng.random_bool(self.settings.random_acts) {
                real.act = Some(rng.random_range(..generator.card.acts.count()));
            }
        }
        let sampled = sample(&self.sampler, &asked, samples, rng.random())?;
        let written: Vec<_> = sampled.branches.iter().flatten().collect();
        let classes = written.iter().map(|reply| self.critic.real_class(reply));
        let (judged, novel) =
            (probabilities(self.critic.logits(&sampled), classes)?, novelty(&written));
        let reward = |at: usize| {
            let real = &asked.branches[at / samples][0];
            judged[at] + diversity * novel[at] + length * like_length(written[at], real)
        };
        let mut rewards: Vec<_> = (0..replies).map(reward).collect();
        if baseline {
            rewards = advantages(&rewards, if samples > 1 { samples } else { replies });
        }
        let policy = generator.network.abilities().generator().context("it is no generator")?;
        let loss = policy_loss(policy, &sampled, &rewards);
        optimiser.step(&mut generator.network, &loss, pace)?;
        let more = vec![
            ("reward", mean(judged.into_iter().map(f64::from))),
            ("novelty", mean(novel.into_iter().map(f64::from))),
            ("reply length", mean(written.iter().map(|reply| reply.tokens.len() as f64))),
        ];
        Ok(Step { words: sampled.words(), more, ..Step::default() })
    }
}

/// Of one class for each row of `logits`.
fn probabilities(logits: Tensor<2>, classes: impl Iterator<Item = usize>) -> Result<Vec<f32>> {
    let width = logits.dims()[1];
    let all: Vec<f32> = softmax(logits.detach(), 1).try_into_data()?.try_into_vec()?;
    Ok(all.chunks(width).zip(classes).map(|(row, class)| row[class]).collect())
}
