//! A network with its card: the step from text to tokens, and from tensors to numbers.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use crate::models::{Architecture, Cache, Network, Predictor, Tagger, Tokenised, TokenisedTurn};
use crate::parameters::Tensors;
use crate::passes::passes;
use crate::text::{MAX_TURN_WORDS, split_words};
use crate::{Card, Distribution, Error, Incoming, MAX_ACTS, Result, Turn};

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
    pub(crate) device: Device,
    /// Shared by clones. Training, which changes the network, never reads it.
    pub(crate) cache: Arc<Cache>,
}

/// A word, and its share of the attention that a predictor pays to its turn.
#[derive(Debug, Deserialize, Serialize)]
pub struct Attended {
    pub text: String,
    pub weight: f32,
}

impl Model {
    /// An untrained model.
    pub fn new(card: Card, device: &Device) -> Result<Self> {
        if !card.temperatures.iter().flatten().all(|t| (0.01..=100.0).contains(t)) {
            return Err(Error::Setting("a temperature is out of range".into()));
        }
        if card.acts.count() < 2 {
            return Err(Error::Setting("a model needs two acts or more".into()));
        }
        if card.acts.count().max(card.emotions.len()) > MAX_ACTS {
            return Err(Error::Setting(format!(
                "a model may have {MAX_ACTS} acts or emotions at most"
            )));
        }
        if !card.emotions.is_empty() && !matches!(card.architecture, Architecture::Ncm(_)) {
            return Err(Error::Setting("only an ncm can write under an emotion".into()));
        }
        let network = card.architecture.init(card.counts(), device)?;
        Ok(Self { network, card, device: device.clone(), cache: Arc::default() })
    }

    /// The same for a card from a file, whose weights are to follow.
    pub(crate) fn blank(card: Card, device: &Device) -> Result<Self> {
        if card.adapter {
            return Err(Error::Setting(
                "it is an adapter; `actwise export` makes a whole model of it".into(),
            ));
        }
        Self::new(card, device).map_err(|error| Error::Damaged(error.to_string()))
    }

    pub fn with_weights(card: Card, weights: Tensors, device: &Device) -> Result<Self> {
        let blank = Self::blank(card, device)?;
        Ok(Self { network: blank.network.with_weights(weights)?, ..blank })
    }

    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        let mut incoming = Incoming::new(device);
        incoming.push(bytes)?;
        incoming.finish()
    }

    /// A copy on another device. The two share the host's copy of each quantised matrix.
    pub fn on(&self, device: &Device) -> Self {
        let mut network = self.network.clone().to_device(device);
        network.matrices().into_iter().for_each(|matrix| matrix.move_quantised(device));
        Self { device: device.clone(), ..self.with_network(network) }
    }

    /// The same card on another network, with nothing cached.
    pub fn with_network(&self, network: Network) -> Self {
        Self {
            card: self.card.clone(),
            network,
            device: self.device.clone(),
            cache: Arc::default(),
        }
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

    /// With each turn but the last saying whether the speaker changes after it.
    pub fn tokenise_with_next_speakers(&self, turns: &[Turn]) -> Result<Tokenised> {
        let mut turns = self.tokenise(turns)?;
        for at in 1..turns.len() {
            turns[at - 1].next_speaker = Some(turns[at].new_speaker);
        }
        Ok(turns)
    }

    fn tokenise_all(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Tokenised>> {
        dialogues.iter().map(|turns| self.tokenise(turns.as_ref())).collect()
    }

    /// The turns that the next one depends on.
    pub fn tokenise_latest(&self, turns: &[Turn]) -> Result<Tokenised> {
        let stride = self.network.abilities().stride();
        self.tokenise_from(turns, turns.len().saturating_sub(self.window()) / stride * stride)
    }

    pub(crate) fn tokenise_from(&self, turns: &[Turn], first: usize) -> Result<Tokenised> {
        if turns.is_empty() {
            return Err(Error::NoTurns);
        }
        let tokenise = |at: usize| {
            turns[at].check()?;
            Ok(TokenisedTurn {
                tokens: self.card.tokeniser.encode(&turns[at].text),
                act: self.card.acts.of(&turns[at])?,
                emotion: turns[at].emotion.as_ref().and_then(|name| self.card.emotion(name).ok()),
                new_speaker: at > 0 && turns[at - 1].speaker.trim() != turns[at].speaker.trim(),
                next_speaker: None,
            })
        };
        (first..turns.len()).map(tokenise).collect()
    }

    /// The act of each turn of each dialogue.
    pub async fn tag(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<Distribution>>> {
        let tagger = self.tagger()?;
        let [temperature, _] = self.temperatures();
        let dialogues = self.tokenise_all(dialogues)?;
        let [tags] = self
            .classify(dialogues, |pieces| [tagger.tag(pieces, &self.cache) / temperature])
            .await?;
        Ok(tags)
    }

    /// Whether `other` is a clone of it.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cache, &other.cache)
    }

    /// What [`Model::tag`] and [`Model::predict`] give, for a model that does both.
    pub(crate) async fn tag_and_predict(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
    ) -> Result<[Vec<Vec<Distribution>>; 2]> {
        let (tagger, predictor, temperatures) =
            (self.tagger()?, self.predictor()?, self.temperatures());
        let logits = |pieces: &[Tokenised]| {
            let [tags, next] =
                predictor.tag_and_predict(pieces, &self.cache).unwrap_or_else(|| {
                    [tagger.tag(pieces, &self.cache), predictor.predict(pieces, &self.cache)]
                });
            [tags / temperatures[0], next / temperatures[1]]
        };
        self.classify(self.tokenise_all(dialogues)?, logits).await
    }

    /// Whether each turn is mostly outside the model's vocabulary.
    pub fn unfamiliar(&self, turns: &[Turn]) -> Vec<bool> {
        self.card.tokeniser.unfamiliar(turns.iter().map(|turn| turn.text.as_str()))
    }

    /// The same of the last turn alone.
    pub(crate) fn ends_unfamiliar(&self, turns: &[Turn]) -> bool {
        self.unfamiliar(&turns[turns.len().saturating_sub(2)..]).pop().unwrap_or_default()
    }

    pub(crate) fn temperatures(&self) -> [f32; 2] {
        self.card.temperatures.unwrap_or([1.0; 2])
    }

    pub(crate) fn tagger(&self) -> Result<&dyn Tagger> {
        self.network.abilities().tagger().ok_or(Error::MissingRole(Role::Tagger))
    }

    fn predictor(&self) -> Result<&dyn Predictor> {
        self.network.abilities().predictor().ok_or(Error::MissingRole(Role::Predictor))
    }

    /// Whether it is a predictor that relies on being given the act of every turn.
    pub fn needs_acts(&self) -> bool {
        self.predictor().is_ok_and(Predictor::needs_acts)
    }

    /// Whether it is a predictor that can be told if the speaker is about to change.
    pub fn reads_next_speaker(&self) -> bool {
        self.predictor().is_ok_and(Predictor::reads_next_speaker)
    }

    /// The act that follows each turn of each dialogue.
    pub async fn predict(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
    ) -> Result<Vec<Vec<Distribution>>> {
        self.predict_tokenised(self.tokenise_all(dialogues)?).await
    }

    pub async fn predict_tokenised(
        &self,
        dialogues: Vec<Tokenised>,
    ) -> Result<Vec<Vec<Distribution>>> {
        let predictor = self.predictor()?;
        let [_, temperature] = self.temperatures();
        let [next] = self
            .classify(dialogues, |pieces| [predictor.predict(pieces, &self.cache) / temperature])
            .await?;
        Ok(next)
    }

    /// The words of `text`, as far as a turn is read. Empty for a predictor with no word attention.
    pub async fn attention(&self, text: &str) -> Result<Vec<Attended>> {
        let (mut words, mut tokens) = (Vec::new(), Vec::new());
        for word in split_words(text) {
            let own = self.card.tokeniser.encode(&word);
            if tokens.len() + own.len() > MAX_TURN_WORDS {
                break;
            }
            words.push((word, tokens.len()..tokens.len() + own.len()));
            tokens.extend(own);
        }
        let predictor = self.predictor()?;
        let weights = (!tokens.is_empty()).then(|| predictor.attention(&tokens)).flatten();
        let Some(weights) = weights else { return Ok(Vec::new()) };
        let weights = read(weights).await?;
        let total = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let share = |span: Range<usize>| weights[span].iter().sum::<f32>() / total;
        Ok(words.into_iter().map(|(text, span)| Attended { text, weight: share(span) }).collect())
    }

    /// The negative log-likelihood of each token of each turn after a dialogue's first, with each
    /// turn's end.
    pub async fn surprise(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<f32>>> {
        let generator =
            self.network.abilities().generator().ok_or(Error::MissingRole(Role::Generator))?;
        let dialogues = self.tokenise_all(dialogues)?;
        let mut results = vec![Vec::new(); dialogues.len()];
        let stride = self.network.abilities().stride();
        for (mut places, mut pieces) in passes(dialogues, self.window(), stride) {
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

    /// For each of `N` kinds of logits, a distribution for each turn of each dialogue.
    async fn classify<const N: usize>(
        &self,
        dialogues: Vec<Tokenised>,
        logits: impl Fn(&[Tokenised]) -> [Tensor<2>; N],
    ) -> Result<[Vec<Vec<Distribution>>; N]> {
        let acts = &self.card.acts;
        let mut results = [(); N].map(|()| vec![Vec::new(); dialogues.len()]);
        let stride = self.network.abilities().stride();
        for (places, pieces) in passes(dialogues, self.window() - 1, stride) {
            let values = read(softmax(Tensor::cat(logits(&pieces).into(), 0), 1)).await?;
            let mut rows = values.chunks(acts.count());
            for results in &mut results {
                for (place, piece) in places.iter().zip(&pieces) {
                    let fresh = rows.by_ref().take(piece.len()).skip(place.repeated);
                    results[place.dialogue].extend(fresh.map(|row| acts.distribution(row)));
                }
            }
        }
        Ok(results)
    }
}

/// Copies a tensor to the host, refusing the NaNs that a failing device or absurd weights give.
pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data = tensor.into_data_async().await.map_err(|error| Error::Device(error.to_string()))?;
    let values: Vec<f32> = data.try_into_vec().map_err(|error| Error::Device(error.to_string()))?;
    all_finite(&values).map(|()| values)
}

pub(crate) fn all_finite(values: &[f32]) -> Result<()> {
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        Ok(())
    } else {
        Err(Error::Device("the model gave a number that is not finite".into()))
    }
}
