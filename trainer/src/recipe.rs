//! Recipes: everything that decides what a training run gives, in one TOML file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use model_core::models::Architecture;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::files;

const BUILT_IN: [(&str, &str); 3] = [
    ("cmb", include_str!("../../recipes/cmb.toml")),
    ("judge", include_str!("../../recipes/judge.toml")),
    ("ncm", include_str!("../../recipes/ncm.toml")),
];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    /// What `--data` defaults to: a corpus's name, or a path from the current folder.
    pub data: String,
    /// Words kept, besides the special tokens.
    pub vocabulary: usize,
    pub model: Architecture,
    pub training: Training,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub seed: u64,
    pub epochs: usize,
    /// A batch takes whole dialogues until it has this many words.
    pub batch_words: usize,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub weight_decay: f32,
    /// The share of words that the model reads as unknown.
    pub unknown_words: f64,
    /// The share of turns that the model reads without punctuation.
    pub bare_turns: f64,
    pub validations_per_epoch: usize,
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
        let Training {
            epochs, batch_words, validations_per_epoch, unknown_words, bare_turns, ..
        } = self.training;
        let plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        ensure!(
            !self.name.is_empty() && self.name.chars().all(plain),
            "name may hold only letters, digits, - and _"
        );
        ensure!(
            [self.vocabulary, epochs, batch_words, validations_per_epoch]
                .iter()
                .all(|&count| count > 0),
            "vocabulary, epochs, batch_words and validations_per_epoch must be 1 or more"
        );
        ensure!(epochs <= 10_000, "epochs must be 10000 or fewer");
        ensure!(
            [unknown_words, bare_turns].iter().all(|share| (0.0..=1.0).contains(share)),
            "unknown_words and bare_turns must be from 0 to 1"
        );
        ensure!(self.training.learning_rate > 0.0, "learning_rate must be more than 0");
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
    /// For the step that follows `done` of `total` steps.
    pub fn learning_rate_at(&self, done: usize, total: usize) -> f64 {
        let rising = (done + 1) as f64 / (0.02 * total as f64).max(1.0);
        let falling = (total - done) as f64 / total as f64;
        self.learning_rate
            * match self.schedule {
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
        assert_eq!((paper.vocabulary, paper.training.learning_rate), (20_000, 5e-5));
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
        let training =
            Training { learning_rate: 1.0, ..Recipe::load("ncm".as_ref(), None).unwrap().training };
        assert_eq!(
            [0, 9, 500, 999].map(|done| training.learning_rate_at(done, 1000)),
            [0.05, 0.5, 0.5, 0.001]
        );
    }
}
