//! Dialogues and their acts.

use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, Result};

/// Of a turn's text, in UTF-8.
pub const MAX_TURN_BYTES: usize = 1 << 20;
pub const MAX_ACTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(expecting = "a turn with \"speaker\" and \"text\"")]
pub struct Turn {
    pub speaker: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<String>,
    /// A second label, read only to train and measure a generator that writes under one.
    #[serde(skip)]
    pub emotion: Option<String>,
}

impl Turn {
    pub fn new(speaker: &str, text: &str, act: Option<&str>) -> Self {
        Self { speaker: speaker.into(), text: text.into(), act: act.map(Into::into), emotion: None }
    }

    /// Refuses a turn that is too long.
    pub fn check(&self) -> Result<()> {
        if self.text.len() > MAX_TURN_BYTES { Err(Error::LongTurn) } else { Ok(()) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Act {
    pub name: String,
    /// One line on what a turn with this act does.
    pub description: String,
}

/// A model's acts, in the order of its outputs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Acts(pub Vec<Act>);

impl Acts {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, index: usize) -> &str {
        &self.0[index].name
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|act| act.name.clone()).collect()
    }

    /// Finds an act by name, whatever its letter case and surrounding spaces.
    pub fn index(&self, name: &str) -> Result<usize> {
        position(self.0.iter().map(|act| &act.name), name)
            .ok_or_else(|| Error::UnknownAct { act: name.into(), valid: self.names() })
    }

    /// The act that a turn came with, if any. An empty string is no act.
    pub fn of(&self, turn: &Turn) -> Result<Option<usize>> {
        let given = turn.act.as_deref().filter(|name| !name.trim().is_empty());
        given.map(|name| self.index(name)).transpose()
    }

    /// Whether both hold the same names, in any order.
    pub fn same_as(&self, other: &Acts) -> bool {
        self.count() == other.count() && self.0.iter().all(|act| other.index(&act.name).is_ok())
    }

    pub fn distribution(&self, probabilities: &[f32]) -> Distribution {
        Distribution(self.names().into_iter().zip(probabilities.iter().copied()).collect())
    }
}

/// Where `wanted` stands among `names`, whatever its letter case and surrounding spaces.
pub(crate) fn position<'a>(
    mut names: impl Iterator<Item = &'a String> + Clone,
    wanted: &str,
) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.trim().to_lowercase();
        names.position(|name| name.to_lowercase() == wanted)
    })
}

/// A probability for each act, in the model's order. Serialises as an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution(pub Vec<(String, f32)>);

impl Distribution {
    /// The position of the likeliest act.
    pub fn best_index(&self) -> usize {
        (0..self.0.len()).max_by(|&a, &b| self.0[a].1.total_cmp(&self.0[b].1)).unwrap_or(0)
    }

    /// Nearly even if `doubted`, with the acts in the same order of likelihood.
    pub(crate) fn flattened_if(mut self, doubted: bool) -> Self {
        let even = (self.0.len() as f32).recip();
        self.0.iter_mut().filter(|_| doubted).for_each(|(_, p)| *p = 0.1 * *p + 0.9 * even);
        self
    }

    /// The likeliest act and its probability.
    pub fn best(&self) -> (&str, f32) {
        let (name, probability) = &self.0[self.best_index()];
        (name, *probability)
    }
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, probability)| (name, probability)))
    }
}
