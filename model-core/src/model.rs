//! A network with its card: the step from text to tokens, and from tensors to numbers.

use std::fmt;
use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use crate::file::{self, Precision};
use crate::models::{Architecture, Cache, Counts, Network, Tokenised, TokenisedTurn, word_count};
use crate::parameters::Tensors;
use crate::text::Tokeniser;
use crate::{Acts, Distribution, Error, Result, Turn};

/// Everything in a model file but the weights.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Card {
    /// The recipe that trained it.
    pub name: String,
    pub architecture: Architecture,
    pub acts: Acts,
    pub data: Credit,
    /// Empty until the model is exported with data to measure it on.
    pub figures: Vec<Figure>,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Tagger,
    Predictor,
    Generator,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Tagger, Self::Predictor, Self::Generator];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tagger => "tagger",
            Self::Predictor => "predictor",
            Self::Generator => "generator",
        })
    }
}

#[derive(Clone)]
pub struct Model {
    pub card: Card,
    pub network: Network,
    /// Shared by clones. Training, which changes the network, never reads it.
    pub(crate) cache: Arc<Cache>,
}

/// Bounds the memory of one pass through a network, whatever the size of the input.
const PASS_WORDS: usize = 2048;
const PIECE_TURNS: usize = 64;

impl Model {
    /// An untrained model.
    pub fn new(card: Card, device: &Device) -> Result<Self> {
        if !card.temperatures.iter().flatten().all(|t| (0.01..=100.0).contains(t)) {
            return Err(Error::Setting("a temperature is out of range".into()));
        }
        if card.acts.count() < 2 {
            return Err(Error::Setting("a model needs two acts or more".into()));
        }
        let [start, end] = card.tokeniser.marks();
        let counts = Counts { tokens: card.tokeniser.size(), acts: card.acts.count(), start, end };
        Ok(Self { network: card.architecture.init(counts, device)?, card, cache: Arc::default() })
    }

    pub fn with_weights(card: Card, weights: Tensors, device: &Device) -> Result<Self> {
        if card.adapter {
            return Err(Error::Setting(
                "it is an adapter; `actwise export` makes a whole model of it".into(),
            ));
        }
        let blank = Self::new(card, device).map_err(|error| Error::Damaged(error.to_string()))?;
        Ok(Self { network: blank.network.with_weights(weights)?, ..blank })
    }

    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        let (card, weights) = file::read(bytes)?;
        Self::with_weights(card, weights, device)
    }

    pub fn to_bytes(&self, precision: Precision) -> Result<Vec<u8>> {
        file::write(&self.card, self.network.weights(), precision)
    }

    pub fn is(&self, role: Role) -> bool {
        let abilities = self.network.abilities();
        match role {
            Role::Tagger => abilities.tagger().is_some(),
            Role::Predictor => abilities.predictor().is_some(),
            Role::Generator => abilities.generator().is_some(),
        }
    }

    /// How many turns, up to and including the latest, an answer depends on.
    pub fn window(&self) -> usize {
        self.network.abilities().window()
    }

    pub fn tokenise(&self, turns: &[Turn]) -> Result<Tokenised> {
        self.tokenise_from(turns, 0)
    }

    /// The turns that the next one depends on.
    pub(crate) fn tokenise_latest(&self, turns: &[Turn]) -> Result<Tokenised> {
        let stride = self.network.abilities().stride();
        self.tokenise_from(turns, turns.len().saturating_sub(self.window()) / stride * stride)
    }

    fn tokenise_from(&self, turns: &[Turn], first: usize) -> Result<Tokenised> {
        if turns.is_empty() {
            return Err(Error::NoTurns);
        }
        let tokenise = |at: usize| {
            Ok(TokenisedTurn {
                tokens: self.card.tokeniser.encode(&turns[at].text),
                act: self.card.acts.of(&turns[at])?,
                new_speaker: at > 0 && turns[at - 1].speaker.trim() != turns[at].speaker.trim(),
            })
        };
        (first..turns.len()).map(tokenise).collect()
    }

    /// The act of each turn of each dialogue.
    pub async fn tag(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<Distribution>>> {
        let tagger = self.network.abilities().tagger().ok_or(Error::MissingRole(Role::Tagger))?;
        let [temperature, _] = self.temperatures();
        self.classify(dialogues, |pieces| tagger.tag(pieces, &self.cache) / temperature).await
    }

    /// How well each dialogue's last turn follows the one or more before it, if the tagger can say.
    pub(crate) async fn fit(&self, dialogues: &[Vec<Turn>]) -> Result<Option<Vec<f32>>> {
        let tagger = self.network.abilities().tagger().ok_or(Error::MissingRole(Role::Tagger))?;
        let dialogues: Vec<_> =
            dialogues.iter().map(|turns| self.tokenise(turns)).collect::<Result<_>>()?;
        let Some(fits) = tagger.fit(&dialogues, &self.cache) else { return Ok(None) };
        read(fits).await.map(Some)
    }

    fn temperatures(&self) -> [f32; 2] {
        self.card.temperatures.unwrap_or([1.0; 2])
    }

    /// Whether it is a predictor that must be given the act of every turn.
    pub fn needs_acts(&self) -> bool {
        self.network.abilities().predictor().is_some_and(|predictor| predictor.needs_acts())
    }

    /// The act that follows each turn of each dialogue.
    pub async fn predict(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
    ) -> Result<Vec<Vec<Distribution>>> {
        let predictor =
            self.network.abilities().predictor().ok_or(Error::MissingRole(Role::Predictor))?;
        if predictor.needs_acts() {
            self.require_acts(dialogues)?;
        }
        let [_, temperature] = self.temperatures();
        self.classify(dialogues, |pieces| predictor.predict(pieces, &self.cache) / temperature)
            .await
    }

    /// The negative log-likelihood of each token of each turn after a dialogue's first, with each
    /// turn's end. Every turn must have its act.
    pub async fn surprise(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<f32>>> {
        let generator =
            self.network.abilities().generator().ok_or(Error::MissingRole(Role::Generator))?;
        self.require_acts(dialogues)?;
        let mut results = vec![Vec::new(); dialogues.len()];
        for (mut places, mut pieces) in self.passes(dialogues, self.window())? {
            (places, pieces) =
                places.into_iter().zip(pieces).filter(|(_, piece)| piece.len() > 1).unzip();
            if pieces.is_empty() {
                continue;
            }
            let mut values = read(generator.surprise(&pieces)).await?.into_iter();
            for (place, piece) in places.iter().zip(&pieces) {
                for (at, turn) in piece.iter().enumerate().skip(1) {
                    let of_turn: Vec<_> = values.by_ref().take(turn.tokens.len() + 1).collect();
                    if at >= place.repeated {
                        results[place.dialogue].extend(of_turn);
                    }
                }
            }
        }
        Ok(results)
    }

    fn require_acts(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<()> {
        for turn in dialogues.iter().flat_map(AsRef::as_ref) {
            self.card
                .acts
                .of(turn)?
                .ok_or_else(|| Error::Setting("every turn needs its act".into()))?;
        }
        Ok(())
    }

    async fn classify(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
        logits: impl Fn(&[Tokenised]) -> Tensor<2>,
    ) -> Result<Vec<Vec<Distribution>>> {
        let acts = &self.card.acts;
        let mut results = vec![Vec::new(); dialogues.len()];
        for (places, pieces) in self.passes(dialogues, self.window() - 1)? {
            let values = read(softmax(logits(&pieces), 1)).await?;
            let mut rows = values.chunks(acts.count());
            for (place, piece) in places.iter().zip(&pieces) {
                let fresh = rows.by_ref().take(piece.len()).skip(place.repeated);
                results[place.dialogue].extend(fresh.map(|row| acts.distribution(row)));
            }
        }
        Ok(results)
    }

    /// Cuts long dialogues into pieces that repeat `overlap` turns as history, and groups the
    /// pieces into passes of bounded size.
    fn passes(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
        overlap: usize,
    ) -> Result<Vec<(Vec<Place>, Vec<Tokenised>)>> {
        let stride = Some(self.network.abilities().stride())
            .filter(|&turns| turns > 1)
            .unwrap_or(PIECE_TURNS);
        let mut passes = Vec::new();
        let (mut pass, mut words) = ((Vec::new(), Vec::new()), 0);
        for (dialogue, turns) in dialogues.iter().enumerate() {
            let turns = self.tokenise(turns.as_ref())?;
            for first in (0..turns.len().saturating_sub(overlap).max(1)).step_by(stride) {
                let repeated = if first == 0 { 0 } else { overlap };
                let piece = &turns[first..turns.len().min(first + overlap + stride)];
                if words >= PASS_WORDS {
                    passes.push(std::mem::take(&mut pass));
                    words = 0;
                }
                words += word_count(piece);
                pass.0.push(Place { dialogue, repeated });
                pass.1.push(piece.to_vec());
            }
        }
        passes.extend((words > 0).then_some(pass));
        Ok(passes)
    }
}

/// Where a piece came from, and how many of its first turns belong to the piece before.
struct Place {
    dialogue: usize,
    repeated: usize,
}

/// Copies a tensor to the host, refusing the NaNs that a failing device or absurd weights give.
pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data = tensor.into_data_async().await.map_err(|error| Error::Device(error.to_string()))?;
    let values: Vec<f32> = data.try_into_vec().map_err(|error| Error::Device(error.to_string()))?;
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        Ok(values)
    } else {
        Err(Error::Device("the model gave a number that is not finite".into()))
    }
}
