//! What a model file says of its model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::dialogue::position;
use crate::models::{Architecture, Counts};
use crate::text::Tokeniser;
use crate::{Acts, Error, Result};

/// Everything in a model file but the weights.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Card {
    /// The recipe that trained it.
    pub name: String,
    pub architecture: Architecture,
    pub acts: Acts,
    /// The second label that a generator writes under, if it has one. The first is the default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub emotions: Vec<String>,
    pub data: Credit,
    /// If training chose which of its dialogues to hold out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// Empty until the model is exported with data to measure it on.
    pub figures: Vec<Figure>,
    /// How its training went. Empty until it is exported from its run's folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<Milestone>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// Whether the file leaves out the matrices that it shares with its base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adapter: bool,
    /// What the logits of a tag and of the next act are divided by, to calibrate them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperatures: Option<[f32; 2]>,
    pub tokeniser: Tokeniser,
}

/// The checkpoint that a model was fine-tuned from.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Base {
    /// On Hugging Face. None for a folder, since a model file is made to be published.
    pub name: Option<String>,
    /// Of its `model.safetensors`.
    pub sha256: String,
}

/// Enough to split the same dialogues in the same way again.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct HeldOut {
    /// Of all the dialogues.
    pub sha256: String,
    pub seed: u64,
}

/// Whose data a model learnt from, and on what terms.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Credit {
    pub name: String,
    pub credit: String,
    pub licence: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Figure {
    pub task: String,
    pub measure: String,
    /// Which dialogues were used, such as `test, unleaked`.
    pub dialogues: String,
    pub items: usize,
    pub value: f64,
    /// Holds the middle 95% of the value when the dialogues are resampled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// For the next act: whether the model was told if the speaker changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_speaker_known: Option<bool>,
}

/// What was measured at one step of training, by name.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Milestone {
    pub step: usize,
    pub values: BTreeMap<String, f64>,
}

impl Card {
    pub fn counts(&self) -> Counts {
        let [start, end] = self.tokeniser.marks();
        let (acts, emotions) = (self.acts.count(), self.emotions.len());
        Counts { tokens: self.tokeniser.size(), acts, emotions, start, end }
    }

    /// Finds an emotion by name, whatever its letter case and surrounding spaces.
    pub fn emotion(&self, name: &str) -> Result<usize> {
        position(self.emotions.iter(), name).ok_or_else(|| {
            Error::Setting(match self.emotions.join(", ").as_str() {
                "" => format!("{} was not trained on emotions", self.name),
                known => format!("unknown emotion {name:?}; the emotions are {known}"),
            })
        })
    }
}
