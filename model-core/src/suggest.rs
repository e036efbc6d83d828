//! Replies as they are offered: written by the generator, then chosen and marked by the tagger.

use std::rc::Rc;

use burn::prelude::*;
use serde::{Deserialize, Serialize};

use crate::decode::{Candidate, Method, Replies, Settings, rerank};
use crate::judge::{Judge, Trial, Verdict};
use crate::{Engine, Model, Result, Role, Turn};

#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub act: String,
    pub text: String,
    /// Whether the tagger finds the act in it. None without a tagger, and until it is settled.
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
    pub tokens: Option<usize>,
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
            tokens: self.tokens,
        }
    }
}

/// Replies being written. Call [`Suggestions::step`] until it returns false.
pub struct Suggestions {
    /// The searches that have not ended, in the order of the replies. Only the first is stepped.
    waves: Vec<Replies>,
    /// The first reply of that search.
    first: usize,
    replies: Vec<Reply>,
    /// How many of them will not change again.
    settled: usize,
    /// The dialogue that each answers.
    dialogues: Vec<usize>,
    /// Of each dialogue.
    last_turns: Vec<String>,
    rerank: bool,
    /// Replies that are only being timed are not judged.
    timed: bool,
    judge: Option<Rc<Judge>>,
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
        let dialogues: Vec<_> = dialogues.iter().map(AsRef::as_ref).collect();
        dialogues.iter().try_for_each(|turns| engine.check(turns))?;
        let number =
            |&(dialogue, act): &(usize, &str)| Ok((dialogue, generator.card.acts.index(act)?));
        let numbered: Vec<_> = requests.iter().map(number).collect::<Result<_>>()?;
        let unfamiliar: Vec<_> =
            dialogues.iter().map(|turns| generator.ends_unfamiliar(turns)).collect();
        let blank = |&(dialogue, act): &(usize, &str)| Reply {
            act: act.into(),
            text: settings.starts_with.clone(),
            accepted: None,
            unfamiliar: unfamiliar[dialogue],
        };

        // A CPU's time grows with the rows, so the first reply's candidates go ahead by themselves.
        let rerank = settings.method == Method::Rerank;
        let hurry = rerank && dialogues.len() == 1 && generator.device == Device::flex();
        let (ahead, rest) = numbered.split_at(hurry.into());
        let waves = [ahead, rest].into_iter().filter(|requests| !requests.is_empty());
        Ok(Self {
            waves: waves
                .map(|requests| generator.begin_replies(&dialogues, requests, settings))
                .collect::<Result<_>>()?,
            first: 0,
            replies: requests.iter().map(blank).collect(),
            settled: 0,
            dialogues: requests.iter().map(|&(dialogue, _)| dialogue).collect(),
            last_turns: dialogues.iter().map(|turns| turns[turns.len() - 1].text.clone()).collect(),
            rerank,
            timed: settings.tokens.is_some(),
            judge: tagger.map(|tagger| Judge::new(tagger, &dialogues).map(Rc::new)).transpose()?,
        })
    }

    /// Adds a token to some replies, and settles those that it can. Returns whether any is left.
    pub async fn step(&mut self) -> Result<bool> {
        let judge = self.judge.clone();
        self.step_with(async |trials| match &judge {
            Some(judge) => judge.verdicts(trials).await,
            None => Ok(Vec::new()),
        })
        .await
    }

    /// The same with a judge from elsewhere, which gives a verdict on each trial, or none at all.
    pub async fn step_with(
        &mut self,
        judge: impl AsyncFnOnce(&[Trial]) -> Result<Vec<Verdict>>,
    ) -> Result<bool> {
        let Some(wave) = self.waves.first_mut() else { return Ok(false) };
        let more = wave.step().await?;
        let texts = self.replies[self.first..].iter_mut().zip(wave.texts());
        texts.skip(self.settled - self.first).for_each(|(reply, text)| reply.text = text);

        // A reply must differ from those before it, so they are settled in order. Nobody waits on
        // one of many dialogues, and those are judged together.
        let ended = self.first + wave.ended();
        if ended > self.settled && (!more || self.last_turns.len() == 1) {
            let candidates =
                wave.candidates().drain(self.settled - self.first..ended - self.first).collect();
            self.settle(candidates, judge).await?;
        }
        if !more {
            self.waves.remove(0);
            self.first = ended;
        }
        Ok(!self.waves.is_empty())
    }

    pub async fn finish(mut self) -> Result<Vec<Reply>> {
        while self.step().await? {}
        Ok(self.replies)
    }

    /// Each reply as it stands. Until it is settled, it may yet give way to another.
    pub fn current(&self) -> &[Reply] {
        &self.replies
    }

    /// Settles the next replies, given the candidates for each.
    async fn settle(
        &mut self,
        mut candidates: Vec<Vec<Candidate>>,
        judge: impl AsyncFnOnce(&[Trial]) -> Result<Vec<Verdict>>,
    ) -> Result<()> {
        let mut trials = Vec::new();
        for (at, candidates) in (self.settled..).zip(&mut candidates) {
            let Reply { act, text, .. } = &self.replies[at];
            candidates.retain(|candidate| self.rerank || candidate.text == *text);
            trials.extend(candidates.iter().map(|candidate| Trial {
                dialogue: self.dialogues[at],
                act: act.clone(),
                text: candidate.text.clone(),
            }));
        }
        let verdicts =
            if self.timed || trials.is_empty() { Vec::new() } else { judge(&trials).await? };
        let mut verdicts = verdicts.into_iter();
        for candidates in &candidates {
            let (at, dialogue) = (self.settled, self.dialogues[self.settled]);
            let judged: Vec<_> =
                candidates.iter().map(|candidate| (candidate, verdicts.next())).collect();
            let siblings = (0..at).rev().take_while(|&other| self.dialogues[other] == dialogue);
            let taken =
                siblings.map(|other| &self.replies[other].text).chain([&self.last_turns[dialogue]]);
            if let Some(best) =
                rerank::best(&judged, &taken.map(String::as_str).collect::<Vec<_>>())
            {
                let ((candidate, verdict), reply) = (judged[best], &mut self.replies[at]);
                reply.text.clone_from(&candidate.text);
                reply.accepted = verdict.map(|verdict| verdict.accepted && !reply.unfamiliar);
            }
            self.settled += 1;
        }
        Ok(())
    }
}
