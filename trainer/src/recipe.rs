//! Recipes: everything that decides what a training run gives, in one TOML file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use model_core::models::Architecture;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::files;

const BUILT_IN: [(&str, &str); 5] = [
    ("cmb", include_str!("../../recipes/cmb.toml")),
    ("judge", include_str!("../../recipes/judge.toml")),
    ("minilm", include_str!("../../recipes/minilm.toml")),
    ("ncm", include_str!("../../recipes/ncm.toml")),
    ("smollm", include_str!("../../recipes/smollm.toml")),
];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    /// What `--data` defaults to: a corpus's name, or a path from the current folder.
    pub data: String,
    /// From scratch: the words kept, besides the special tokens.
    pub vocabulary: Option<usize>,
    /// The checkpoint to fine-tune: its name on Hugging Face, or a folder.
    pub base: Option<String>,
    pub added: Option<Added>,
    pub model: Architecture,
    pub training: Training,
}

/// More dialogues to train on, which may end in several replies.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Added {
    /// `everyday`, or the path of a JSON Lines file.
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
    /// From 0, where every turn counts alike, to 1, where every act does.
    #[serde(default)]
    pub balance: f64,
    /// How many of the commonest tokens a generator always chooses between; all, if left out.
    pub output_tokens: Option<usize>,
    /// Whether to fit the temperatures of a tagger and predictor on the validation dialogues.
    #[serde(default)]
    pub calibrate: bool,
    /// The most dialogues to validate on.
    pub validation_dialogues: Option<usize>,
    pub validations_per_epoch: usize,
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
    /// `source` is a built-in name or a path.
    pub fn load(source: &Path, preset: Option<&str>) -> Result<Self> {
        let text = match BUILT_IN.iter().find(|(name, _)| source == *name) {
            Some((_, text)) => text.to_string(),
            None if source.exists() => {
                String::from_utf8(files::read(source)?).context("the recipe is not UTF-8")?
            }
            None => bail!(
                "{} is neither a file nor a built-in recipe ({})",
                source.display(),
                BUILT_IN.map(|(name, _)| name).join(", ")
            ),
        };
        Self::parse(&text, preset).with_context(|| format!("recipe {}", source.display()))
    }

    fn parse(text: &str, preset: Option<&str>) -> Result<Self> {
        let mut table: Table = text.parse()?;
        let mut presets: Table =
            table.remove("presets").map(Value::try_into).transpose()?.unwrap_or_default();
        if let Some(name) = preset {
            let Some(changes) = presets.remove(name) else {
                bail!(
                    "no preset {name:?}; the presets are {:?}",
                    presets.keys().collect::<Vec<_>>()
                );
            };
            overlay(&mut table, changes.try_into()?);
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
            [unknown_words, bare_turns, typed_dialogues, unknown_acts, balance]
                .iter()
                .all(|share| (0.0..=1.0).contains(share)),
            "unknown_words, bare_turns, typed_dialogues, unknown_acts and balance must be from 0 to 1"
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
        if self.base.is_some() {
            ensure!(
                self.vocabulary.is_none() && unknown_words + bare_turns == 0.0,
                "a checkpoint has its own tokeniser, so vocabulary, unknown_words and bare_turns do not apply"
            );
        } else {
            ensure!(
                self.added.is_none()
                    && unknown_acts + balance == 0.0
                    && training.output_tokens.is_none(),
                "added, unknown_acts, balance and output_tokens apply only to a recipe with a base"
            );
        }
        ensure!(self.training.weight_decay >= 0.0, "weight_decay must be 0 or more");
        Ok(())
    }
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
        let [default, paper] =
            [None, Some("paper")].map(|preset| Recipe::load("cmb".as_ref(), preset).unwrap());
        assert_eq!((paper.vocabulary, paper.training.learning_rate), (Some(20_000), 5e-5));
        assert_ne!(paper.model, default.model);
        assert_eq!(paper.training.seed, default.training.seed);
    }

    #[test]
    fn a_misspelt_key_is_refused() {
        let error = Recipe::parse(&BUILT_IN[0].1.replace("hidden", "hiden"), None).unwrap_err();
        assert!(error.to_string().contains("unknown field `hiden`"), "{error}");
    }

    #[test]
    fn the_linear_schedule_rises_then_falls() {
        let training = Recipe::load("ncm".as_ref(), None).unwrap().training;
        assert_eq!([0, 9, 500, 999].map(|done| training.pace(done, 1000)), [0.05, 0.5, 0.5, 0.001]);
    }
}
