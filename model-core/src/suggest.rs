//! Replies as they are offered: written by the generator, then chosen and marked by the tagger.

use serde::{Deserialize, Serialize};

use crate::decode::rerank::{self, Verdict};
use crate::decode::{Method, Replies, Settings};
use crate::{Engine, Model, Result, Role, Turn};

#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub act: String,
    pub text: String,
    /// Whether the tagger finds the act in it. None without a tagger, and until it is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<bool>,
    /// Whether the turn that it answers is mostly outside the generator's vocabulary. It is then
    /// never accepted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfamiliar: bool,
}

/// What a caller asks for; [`Settings`] says what each means.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplyOptions {
    /// Every act, when empty.
    pub acts: Vec<String>,
    pub decode: Option<Method>,
    pub guidance: Option<f32>,
    pub temperature: Option<f32>,
    pub candidates: Option<usize>,
    pub filter: Option<bool>,
    pub seed: u64,
    pub starts_with: String,
    pub emotion: Option<String>,
}

impl ReplyOptions {
    /// With what suits `generator` wherever the caller has not chosen.
    pub fn settings(&self, generator: &Model) -> Settings {
        let usual = Settings::default();
        let own = generator.network.abilities().generator().map(|generator| generator.decoding());
        let (method, guidance) = own.unwrap_or((usual.method, usual.guidance));
        let method = self.decode.unwrap_or(method);
        // Candidates differ by their first words, and are best carried on with caution.
        let temperature = if method == Method::Rerank { 0.25 } else { usual.temperature };
        Settings {
            method,
            guidance: self.guidance.unwrap_or(guidance),
            temperature: self.temperature.unwrap_or(temperature),
            candidates: self.candidates.unwrap_or(usual.candidates),
            filter: self.filter.unwrap_or(usual.filter),
            seed: self.seed,
            starts_with: self.starts_with.clone(),
            emotion: self.emotion.clone(),
        }
    }
}

/// Replies being written. Call [`Suggestions::step`] until it returns false.
pub struct Suggestions {
    search: Replies,
    rerank: bool,
    tagger: Option<Model>,
    /// The turns of each dialogue that the tagger reads.
    histories: Vec<Vec<Turn>>,
    /// For each dialogue.
    unfamiliar: Vec<bool>,
    /// The dialogue and the act of each reply.
    requests: Vec<(usize, String)>,
    settled: Option<Vec<Reply>>,
}

impl Suggestions {
    /// Begins a reply for each `(dialogue, act)` in `requests`, of which there is at least one.
    /// Those for one dialogue stand together.
    pub fn begin(
        engine: &Engine,
        dialogues: &[impl AsRef<[Turn]>],
        requests: &[(usize, &str)],
        settings: &Settings,
    ) -> Result<Self> {
        let (generator, tagger) = (engine.model(Role::Generator)?, engine.model(Role::Tagger).ok());
        dialogues.iter().try_for_each(|turns| engine.check(turns.as_ref()))?;
        let number =
            |&(dialogue, act): &(usize, &str)| Ok((dialogue, generator.card.acts.index(act)?));
        let numbered: Vec<_> = requests.iter().map(number).collect::<Result<_>>()?;
        let reach = tagger.map_or(1, |tagger| tagger.window() + 1);
        let latest = |turns: &[Turn]| turns[turns.len().saturating_sub(reach)..].to_vec();
        Ok(Self {
            search: generator.begin_replies(dialogues, &numbered, settings)?,
            rerank: settings.method == Method::Rerank,
            tagger: tagger.cloned(),
            histories: dialogues.iter().map(|turns| latest(turns.as_ref())).collect(),
            unfamiliar: dialogues
                .iter()
                .map(|turns| generator.ends_unfamiliar(turns.as_ref()))
                .collect(),
            requests: requests.iter().map(|&(dialogue, act)| (dialogue, act.into())).collect(),
            settled: None,
        })
    }

    /// Adds a token to each unfinished reply. Returns whether any is still unfinished.
    pub async fn step(&mut self) -> Result<bool> {
        if self.settled.is_none() && !self.search.step().await? {
            self.settled = Some(self.settle().await?);
        }
        Ok(self.settled.is_none())
    }

    pub async fn finish(mut self) -> Result<Vec<Reply>> {
        while self.step().await? {}
        Ok(self.current())
    }

    /// Each reply as it stands. Until they are finished, any may yet give way to another.
    pub fn current(&self) -> Vec<Reply> {
        self.settled.clone().unwrap_or_else(|| {
            let texts = self.requests.iter().zip(self.search.texts());
            texts
                .map(|((dialogue, act), text)| Reply {
                    act: act.clone(),
                    text,
                    accepted: None,
                    unfamiliar: self.unfamiliar[*dialogue],
                })
                .collect()
        })
    }

    async fn settle(&self) -> Result<Vec<Reply>> {
        let (mut replies, mut candidates) = (self.current(), self.search.candidates());
        if !self.rerank {
            for (candidates, reply) in candidates.iter_mut().zip(&replies) {
                candidates.retain(|candidate| candidate.text == reply.text);
            }
        }
        let texts = candidates.iter().enumerate().flat_map(|(request, candidates)| {
            candidates.iter().map(move |candidate| (request, candidate.text.as_str()))
        });
        let mut verdicts = self.judge(&texts.collect::<Vec<_>>()).await?.into_iter();
        for (request, candidates) in candidates.iter().enumerate() {
            let judged: Vec<_> =
                candidates.iter().map(|candidate| (candidate, verdicts.next())).collect();
            let dialogue = self.requests[request].0;
            let siblings =
                (0..request).rev().take_while(|&other| self.requests[other].0 == dialogue);
            let last_turn = self.histories[dialogue].last().map(|turn| turn.text.as_str());
            let taken: Vec<_> =
                siblings.map(|other| replies[other].text.as_str()).chain(last_turn).collect();
            if let Some(best) = rerank::best(&judged, &taken) {
                let (candidate, verdict) = judged[best];
                replies[request].text.clone_from(&candidate.text);
                replies[request].accepted =
                    verdict.map(|verdict| verdict.accepted && !self.unfamiliar[dialogue]);
            }
        }
        Ok(replies)
    }

    /// A verdict on each `(request, text)`, or none at all without a tagger.
    async fn judge(&self, texts: &[(usize, &str)]) -> Result<Vec<Verdict>> {
        let Some(tagger) = self.tagger.as_ref().filter(|_| !texts.is_empty()) else {
            return Ok(Vec::new());
        };
        let continued = |&(request, text): &(usize, &str)| {
            let history = &self.histories[self.requests[request].0];
            let someone_else = format!("not {}", history[history.len() - 1].speaker);
            [history, &[Turn::new(&someone_else, text, None)][..]].concat()
        };
        let dialogues: Vec<_> = texts.iter().map(continued).collect();
        let tags = tagger.tag(&dialogues).await?;
        let fits = if self.rerank { tagger.fit(&dialogues).await? } else { None };
        let verdict = |(at, &(request, _)): (usize, &(usize, &str))| {
            let (act, tag) =
                (tagger.card.acts.index(&self.requests[request].1)?, &tags[at][tags[at].len() - 1]);
            let fit = fits.as_ref().map_or(0.0, |fits| fits[at]);
            Ok(Verdict { probability: tag.0[act].1, accepted: tag.best_index() == act, fit })
        };
        texts.iter().enumerate().map(verdict).collect()
    }
}
