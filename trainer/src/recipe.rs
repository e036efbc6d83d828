//! Recipes: everything that decides what a training run gives, in one TOML file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use model_core::models::Architecture;
use model_core::{Model, Role};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::corpus::Labels;
use crate::files;
use crate::train::Adversarial;

macro_rules! recipes {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../recipes/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = recipes![
    "adversarial-explicit",
    "adversarial-implicit",
    "clayer",
    "cmb",
    "cost-sensitive",
    "generator",
    "judge",
    "minilm",
    "minilm-swda9",
    "ncm",
    "ncm-emotion",
    "predictor",
    "predictor-multilingual",
    "scratch-generator",
    "scratch-predictor",
    "scratch-tagger",
    "smollm",
    "smollm-adversarial",
    "smollm-polish",
    "tanaka",
    "ulayer",
];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    /// What `--data` defaults to, unless it is empty: a corpus's name, or a path from the current
    /// folder.
    pub data: Option<PathBuf>,
    /// Decides which dialogues are held out, where the data does not say.
    #[serde(default)]
    pub split_seed: u64,
    /// Whether the run ends with an export, a report and the embed snippet.
    #[serde(default)]
    pub finish: bool,
    /// The recipe to use for dialogues that are outside the base's vocabulary.
    pub other_languages: Option<PathBuf>,
    #[serde(default)]
    pub labels: Labels,
    /// Whether a generator writes under each turn's emotion as well as its act.
    #[serde(default)]
    pub emotions: bool,
    /// A trained model to carry on from, with its own sizes and tokeniser.
    pub from: Option<PathBuf>,
    /// From scratch: the words kept, besides the special tokens.
    pub vocabulary: Option<usize>,
    /// The checkpoint to fine-tune: its name on Hugging Face, or a folder.
    pub base: Option<String>,
    pub added: Option<Added>,
    pub model: Option<Architecture>,
    pub training: Training,
    pub adversarial: Option<Adversarial>,
}

/// More dialogues to train on, which may end in several replies.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Added {
    /// `everyday`, `sendable`, or the path of a JSON Lines file.
    pub data: String,
    /// In each epoch.
    pub passes: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub seed: u64,
    pub epochs: usize,
    /// Over the data in each epoch; less than 1 takes a random part.
    #[serde(default = "one")]
    pub passes: f64,
    /// A batch takes whole dialogues until it has this many words.
    pub batch_words: usize,
    pub budget: Option<Budget>,
    pub learning_rate: f64,
    /// For the weights that come from the checkpoint, if theirs differs.
    pub base_learning_rate: Option<f64>,
    pub schedule: Schedule,
    pub weight_decay: f32,
    /// The share of words that the model reads as unknown.
    #[serde(default)]
    pub unknown_words: f64,
    /// The share of turns that the model reads without punctuation.
    #[serde(default)]
    pub bare_turns: f64,
    /// The share of dialogues that the model reads as people type.
    #[serde(default)]
    pub typed_dialogues: f64,
    /// The share of turns that the model reads without their act.
    #[serde(default)]
    pub unknown_acts: f64,
    /// From 0, where every turn counts alike, to 1, where every act does, or every emotion.
    #[serde(default)]
    pub balance: f64,
    /// The exponent of the focal loss.
    #[serde(default)]
    pub focus: f64,
    /// From 0 to 1: how much of the acts' frequencies the model's answers leave out.
    #[serde(default)]
    pub logit_adjustment: f64,
    /// What the next act counts for beside the tag.
    #[serde(default = "one")]
    pub next_weight: f64,
    #[serde(default)]
    pub keep: Keep,
    /// How many of the commonest tokens a generator always chooses between; all, if left out.
    pub output_tokens: Option<usize>,
    /// Whether to fit the temperatures of a tagger and predictor on the validation dialogues.
    #[serde(default)]
    pub calibrate: bool,
    /// The most dialogues to validate on.
    pub validation_dialogues: Option<usize>,
    pub validations_per_epoch: usize,
}

/// Bounds on a run, whatever the size of its data. Each is the least and the most.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Tokens read in all.
    words: [usize; 2],
    /// Over the data, in all. These outrank `words`.
    passes: [f64; 2],
}

/// Which of its validated models a run keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    /// By accuracy or perplexity.
    #[default]
    Best,
    Last,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Constant,
    /// Up from zero over the first 2% of the steps, then straight down to zero.
    Linear,
}

impl Recipe {
    /// `source` is a built-in name or a path. Each preset changes what the one before it left.
    pub fn load(source: &Path, presets: &[String]) -> Result<Self> {
        Self::from_table(table(source, 0)?, presets)
            .with_context(|| format!("recipe {}", source.display()))
    }

    fn from_table(mut table: Table, chosen: &[String]) -> Result<Self> {
        let presets: Table =
            table.remove("presets").map(Value::try_into).transpose()?.unwrap_or_default();
        for name in chosen {
            let Some(changes) = presets.get(name) else {
                bail!(
                    "no preset {name:?}; the presets are {:?}",
                    presets.keys().collect::<Vec<_>>()
                );
            };
            overlay(&mut table, changes.clone().try_into()?);
        }
        let recipe: Self = table.try_into()?;
        recipe.check()?;
        Ok(recipe)
    }

    fn check(&self) -> Result<()> {
        let training = &self.training;
        let Training {
            epochs,
            batch_words,
            validations_per_epoch,
            unknown_words,
            bare_turns,
            typed_dialogues,
            unknown_acts,
            balance,
            logit_adjustment,
            ..
        } = *training;
        let optional = [self.vocabulary, training.output_tokens, training.validation_dialogues];
        let plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        ensure!(
            !self.name.is_empty() && self.name.chars().all(plain),
            "name may hold only letters, digits, - and _"
        );
        ensure!(
            [epochs, batch_words, validations_per_epoch]
                .iter()
                .chain(optional.iter().flatten())
                .all(|&count| count > 0),
            "vocabulary, epochs, batch_words, output_tokens, validation_dialogues and \
             validations_per_epoch must be 1 or more"
        );
        ensure!(epochs <= 10_000, "epochs must be 10000 or fewer");
        ensure!(
            [unknown_words, bare_turns, typed_dialogues, unknown_acts, balance, logit_adjustment]
                .iter()
                .all(|share| (0.0..=1.0).contains(share)),
            "unknown_words, bare_turns, typed_dialogues, unknown_acts, balance and \
             logit_adjustment must be from 0 to 1"
        );
        ensure!(
            [training.focus, training.next_weight].iter().all(|value| (0.0..=10.0).contains(value)),
            "focus and next_weight must be from 0 to 10"
        );
        ensure!(self.training.learning_rate > 0.0, "learning_rate must be more than 0");
        ensure!(
            training.base_learning_rate.is_none_or(|rate| rate >= 0.0),
            "base_learning_rate must be 0 or more"
        );
        let passes = self.added.iter().map(|added| added.passes);
        ensure!(
            passes.chain([training.passes]).all(|passes| (0.0..=100.0).contains(&passes)),
            "passes must be from 0 to 100"
        );
        ensure!(
            training.budget.is_none_or(|Budget { words, passes }| words.is_sorted()
                && [1e-6, passes[0], passes[1], 10_000.0].is_sorted()),
            "a budget has its least first, and passes of more than 0 and up to 10000"
        );
        ensure!(self.training.weight_decay >= 0.0, "weight_decay must be 0 or more");
        ensure!(
            self.from.is_none()
                || (self.model.is_none() && self.base.is_none() && self.vocabulary.is_none()),
            "`from` brings its own model and tokeniser, so model, base and vocabulary do not apply"
        );
        self.adversarial.as_ref().map_or(Ok(()), |adversarial| adversarial.check(self))
    }

    /// Refuses the settings that would do nothing to `model`.
    pub fn check_fit(&self, model: &Model) -> Result<()> {
        let Training { unknown_words, bare_turns, unknown_acts, next_weight, .. } = self.training;
        let Training { focus, logit_adjustment, output_tokens, .. } = self.training;
        let (fine_tuned, generator) = (model.card.base.is_some(), model.is(Role::Generator));
        if fine_tuned {
            ensure!(
                self.vocabulary.is_none() && unknown_words + bare_turns == 0.0,
                "a checkpoint has its own tokeniser, so vocabulary, unknown_words and bare_turns do not apply"
            );
        } else {
            ensure!(
                self.added.is_none() && unknown_acts == 0.0 && output_tokens.is_none(),
                "added, unknown_acts and output_tokens apply only to a model with a base"
            );
        }
        ensure!(
            !generator || focus + logit_adjustment == 0.0,
            "focus and logit_adjustment do not apply to a generator"
        );
        ensure!(
            next_weight == 1.0 || (model.is(Role::Tagger) && model.is(Role::Predictor)),
            "next_weight applies only to a model that both tags and predicts"
        );
        ensure!(
            generator || self.adversarial.is_none(),
            "adversarial training needs a generator, and {} is none",
            model.card.name
        );
        Ok(())
    }
}

/// A recipe's keys, over those of the recipe that it `extends`. `depth` others extend it in turn.
fn table(source: &Path, depth: usize) -> Result<Table> {
    let text = match BUILT_IN.iter().find(|(name, _)| source == *name) {
        Some((_, text)) => text.to_string(),
        None if source.exists() => files::read_text(source)?,
        None => bail!(
            "{} is neither a file nor a built-in recipe ({})",
            source.display(),
            BUILT_IN.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        ),
    };
    let mut own: Table = text.parse().with_context(|| format!("recipe {}", source.display()))?;
    let Some(parent) = own.remove("extends") else { return Ok(own) };
    ensure!(depth < 16, "{} extends itself", source.display());
    let mut all =
        table(parent.as_str().context("extends must name a recipe")?.as_ref(), depth + 1)?;
    overlay(&mut all, own);
    Ok(all)
}

fn overlay(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(base)), Value::Table(changes)) => overlay(base, changes),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

impl Training {
    /// With the epochs, passes and batches that its budget gives for data of so many `words`.
    pub fn sized(&self, words: usize) -> Self {
        /// Batches shrink to give this many steps, but not below this many words.
        const STEPS: usize = 400;
        const LEAST_BATCH: usize = 200;
        let Some(budget) = self.budget else { return self.clone() };
        let wanted = (words as f64 * self.passes * self.epochs as f64) as usize;
        let passes = wanted.clamp(budget.words[0], budget.words[1]) as f64 / words as f64;
        let passes = passes.clamp(budget.passes[0], budget.passes[1]);
        let batch_words =
            ((passes * words as f64) as usize / STEPS).max(LEAST_BATCH).min(self.batch_words);
        Self {
            epochs: passes.ceil() as usize,
            passes: passes / passes.ceil(),
            batch_words,
            ..self.clone()
        }
    }

    /// The share of the learning rates for the step that follows `done` of `total` steps.
    pub fn pace(&self, done: usize, total: usize) -> f64 {
        let rising = (done + 1) as f64 / (0.02 * total as f64).max(1.0);
        let falling = (total - done) as f64 / total as f64;
        match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => rising.min(falling),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preset_changes_only_what_it_names() {
        let [default, paper] = [&[][..], &["paper".into()]]
            .map(|presets| Recipe::load("cmb".as_ref(), presets).unwrap());
        assert_eq!((paper.vocabulary, paper.training.learning_rate), (Some(20_000), 5e-5));
        assert_ne!(paper.model, default.model);
        assert_eq!(paper.training.seed, default.training.seed);
    }

    #[test]
    fn every_built_in_recipe_loads_with_each_of_its_presets() {
        for (name, _) in BUILT_IN {
            assert_eq!(Recipe::load(name.as_ref(), &[]).unwrap().name, *name);
            let presets = table(name.as_ref(), 0).unwrap().remove("presets");
            for preset in presets.iter().flat_map(|presets| presets.as_table().unwrap().keys()) {
                Recipe::load(name.as_ref(), std::slice::from_ref(preset)).unwrap();
            }
        }
    }

    #[test]
    fn a_misspelt_key_is_refused() {
        let misspelt = include_str!("../../recipes/cmb.toml").replace("hidden", "hiden");
        let error = Recipe::from_table(misspelt.parse().unwrap(), &[]).unwrap_err();
        assert!(error.to_string().contains("unknown field `hiden`"), "{error}");
    }

    #[test]
    fn a_budget_lengthens_a_small_run_and_shortens_a_large_one() {
        let budget = Some(Budget { words: [100_000, 1_000_000], passes: [1.0, 20.0] });
        let training = Training {
            epochs: 3,
            batch_words: 1200,
            budget,
            ..Recipe::load("ncm".as_ref(), &[]).unwrap().training
        };
        let sized = [1000, 10_000, 100_000, 400_000, 5_000_000].map(|words| training.sized(words));
        assert_eq!(
            sized.map(|one| ((one.epochs as f64 * one.passes * 10.0).round(), one.batch_words)),
            [(200.0, 200), (100.0, 250), (30.0, 750), (25.0, 1200), (10.0, 1200)]
        );
    }

    #[test]
    fn the_linear_schedule_rises_then_falls() {
        let training = Recipe::load("ncm".as_ref(), &[]).unwrap().training;
        assert_eq!([0, 9, 500, 999].map(|done| training.pace(done, 1000)), [0.05, 0.5, 0.5, 0.001]);
    }
}
