//! The one decoding loop: greedy, sampling, beam search and candidates to rerank, over any
//! generator.

mod guidance;
pub(crate) mod rerank;
mod wording;

use std::sync::Arc;

use burn::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use crate::models::{Decoder, Tokenised};
use crate::ops::shortlist::{Ask, Offer, Pick, draw, shortlist};
use crate::text::Token;
use crate::{Error, Model, Result, Role, Turn};
use guidance::Evidence;
pub use wording::Lexicon;
use wording::Wording;

/// A reply that has not ended after this many tokens is cut at its last full sentence.
pub const MAX_REPLY_WORDS: usize = 40;
const BEAM_WIDTH: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Greedy,
    Sample,
    Beam,
    /// Samples that each open differently, for [`crate::Suggestions`] to choose among.
    Rerank,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub method: Method,
    /// How strongly to prefer words that show the act; 0 decodes as the paper does.
    pub guidance: f32,
    /// For sampling: 1 draws from the model's own distribution, and less is more cautious.
    pub temperature: f32,
    pub seed: u64,
    /// Text that every reply continues, even from the middle of a word.
    pub starts_with: String,
    /// For a generator that was trained on emotions; its first, if none.
    pub emotion: Option<String>,
    /// For reranking: how many to write for each reply.
    pub candidates: usize,
    /// Whether to keep slurs and obscenity out.
    pub filter: bool,
    /// For timing: exactly how many tokens each reply gets.
    pub tokens: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::Beam,
            guidance: 2.0,
            temperature: 0.7,
            seed: 0,
            starts_with: String::new(),
            emotion: None,
            candidates: 6,
            filter: true,
            tokens: None,
        }
    }
}

#[derive(Clone)]
struct Hypothesis {
    /// The opening's tokens, then those chosen.
    tokens: Vec<Token>,
    /// The log-probability of the chosen tokens, with guidance added.
    score: f32,
    evidence: Evidence,
    /// The first of its rows in the decoder's last step.
    row: usize,
}

/// A reply that has ended, or was cut off.
pub struct Candidate {
    pub text: String,
    pub tokens: Vec<Token>,
    /// The log-probability of the tokens that were chosen, with guidance added.
    pub score: f32,
}

/// The search for one reply.
struct Search {
    live: Vec<Hypothesis>,
    /// Hypotheses that ended, each with the number of tokens chosen for it.
    ended: Vec<(usize, Hypothesis)>,
    rng: Xoshiro256PlusPlus,
}

/// Replies being written. Call [`Replies::step`] until it returns false.
pub struct Replies {
    decoder: Box<dyn Decoder>,
    /// The rows that each hypothesis takes: one under its own act, then one under each rival.
    stride: usize,
    settings: Settings,
    wording: Wording,
    searches: Vec<Search>,
    steps: usize,
}

impl Model {
    /// Begins a reply for each `(history, act)` pair in `requests`, which index `histories` and
    /// the model's acts. There is at least one request.
    pub fn begin_replies(
        &self,
        histories: &[impl AsRef<[Turn]>],
        requests: &[(usize, usize)],
        settings: &Settings,
    ) -> Result<Replies> {
        let histories: Vec<_> = histories
            .iter()
            .map(|turns| self.tokenise_latest(turns.as_ref()))
            .collect::<Result<_>>()?;
        // Keyed by the request itself, so that a sample does not depend on the rest of the batch.
        let keys = requests.iter().map(|&(history, act)| {
            let tokens = histories[history].iter().flat_map(|turn| &turn.tokens);
            tokens.fold(act as u64, |key, &token| mix(key, token.into()))
        });
        self.begin_keyed(&histories, requests, keys, settings)
    }

    /// The same, with a key for each request, which with the seed decides its random numbers.
    pub fn begin_keyed(
        &self,
        histories: &[Tokenised],
        requests: &[(usize, usize)],
        keys: impl Iterator<Item = u64>,
        settings: &Settings,
    ) -> Result<Replies> {
        let generator =
            self.network.abilities().generator().ok_or(Error::MissingRole(Role::Generator))?;
        let emotion = settings.emotion.as_ref().map_or(Ok(0), |name| self.card.emotion(name))?;
        let acts = self.card.acts.count();
        // Each row's act, counted on from the requested one, and its emotion.
        let mut cues = vec![(0, emotion)];
        if settings.guidance > 0.0 {
            cues.extend((1..acts.min(1 + guidance::MAX_RIVALS)).map(|later| (later, emotion)));
            cues.extend((emotion > 0).then_some((0, 0)));
        }
        let rows = requests.iter().flat_map(|&(history, act)| {
            cues.iter().map(move |&(later, emotion)| ((history, (act + later) % acts), emotion))
        });
        let (rows, emotions): (Vec<_>, Vec<_>) = rows.unzip();
        Replies::new(
            generator.begin(histories, &rows, &emotions, &self.cache),
            cues.len(),
            self.cache.lexicon.get_or_init(|| Lexicon::new(&self.card.tokeniser).into()),
            keys,
            settings,
        )
    }
}

fn mix(a: u64, b: u64) -> u64 {
    Xoshiro256PlusPlus::seed_from_u64(a).random::<u64>() ^ b
}

impl Replies {
    /// Each reply has a key, which with the seed decides its random numbers, and `stride` rows of
    /// the decoder: one under its own act, then one under each rival.
    pub fn new(
        decoder: Box<dyn Decoder>,
        stride: usize,
        lexicon: &Arc<Lexicon>,
        keys: impl Iterator<Item = u64>,
        settings: &Settings,
    ) -> Result<Self> {
        if !(0.01..=100.0).contains(&settings.temperature) {
            return Err(Error::Setting("the temperature must be from 0.01 to 100".into()));
        }
        if !(0.0..=100.0).contains(&settings.guidance) {
            return Err(Error::Setting("guidance must be from 0 to 100".into()));
        }
        if !(1..=32).contains(&settings.candidates) {
            return Err(Error::Setting("candidates must be from 1 to 32".into()));
        }
        if settings.tokens.is_some_and(|tokens| !(1..=MAX_REPLY_WORDS).contains(&tokens)) {
            return Err(Error::Setting(format!("tokens must be from 1 to {MAX_REPLY_WORDS}")));
        }
        let search = |(reply, key)| Search {
            live: vec![Hypothesis {
                tokens: Vec::new(),
                score: 0.0,
                evidence: Evidence::none(stride),
                row: reply * stride,
            }],
            ended: Vec::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(mix(settings.seed, key)),
        };
        Ok(Self {
            decoder,
            stride,
            settings: settings.clone(),
            wording: Wording::new(lexicon, &settings.starts_with, settings.filter),
            searches: keys.enumerate().map(search).collect(),
            steps: 0,
        })
    }

    /// Adds a word to each unfinished reply. Returns whether any is still unfinished.
    pub async fn step(&mut self) -> Result<bool> {
        let mut moves = Vec::new();
        for hypothesis in self.searches.iter_mut().flat_map(|search| &mut search.live) {
            let last = hypothesis.tokens.last().copied().unwrap_or(self.wording.start);
            let first = std::mem::replace(&mut hypothesis.row, moves.len());
            moves.extend((first..first + self.stride).map(|row| (row, last)));
        }
        if moves.is_empty() {
            return Ok(false);
        }
        let logits = self.decoder.step(&moves);
        let forced = self.wording.opening().get(self.steps).copied();
        self.steps += 1;
        if let Some(token) = forced {
            self.searches.iter_mut().for_each(|search| search.live[0].tokens.push(token));
        } else {
            let mut offers = self.offers(logits).await?.into_iter();
            let mut searches = std::mem::take(&mut self.searches);
            searches.iter_mut().for_each(|search| self.advance(search, &mut offers));
            self.searches = searches;
        }
        Ok(self.searches.iter().any(|search| !search.live.is_empty()))
    }

    pub async fn finish(mut self) -> Result<Vec<String>> {
        while self.step().await? {}
        Ok(self.texts())
    }

    /// Each reply as it stands. With more than one hypothesis, earlier words may yet change.
    pub fn texts(&self) -> Vec<String> {
        let text = |search: &Search| {
            let per_token = |(tokens, ended): &&(usize, Hypothesis)| ended.score / *tokens as f32;
            let ended = search.ended.iter().max_by(|a, b| per_token(a).total_cmp(&per_token(b)));
            let best = search.live.first().or(ended.map(|(_, best)| best));
            self.wording.render(best.map_or(&[], |best| &best.tokens))
        };
        self.searches.iter().map(text).collect()
    }

    /// How many replies have ended, up to the first that has not.
    pub fn ended(&self) -> usize {
        self.searches.iter().take_while(|search| search.live.is_empty()).count()
    }

    /// For each reply, the hypotheses that have ended.
    pub fn candidates(&self) -> Vec<Vec<Candidate>> {
        let candidate = |(_, ended): &(usize, Hypothesis)| Candidate {
            text: self.wording.render(&ended.tokens),
            tokens: ended.tokens.clone(),
            score: ended.score,
        };
        self.searches.iter().map(|search| search.ended.iter().map(candidate).collect()).collect()
    }

    /// The tokens chosen so far, with this step's.
    fn written(&self) -> usize {
        self.steps - self.wording.opening().len()
    }

    /// How many ways each hypothesis may branch at this step.
    fn width(&self) -> usize {
        match self.settings.method {
            Method::Beam => BEAM_WIDTH,
            // Candidates part at the first word that is theirs to choose.
            Method::Rerank if self.written() == 1 + usize::from(self.wording.is_mid_word()) => {
                self.settings.candidates
            }
            _ => 1,
        }
    }

    /// Plain sampling draws from the whole vocabulary. All else chooses among the likeliest.
    fn draws(&self) -> bool {
        self.settings.method == Method::Sample && self.stride == 1
    }

    /// The tokens to choose from, for each live hypothesis.
    async fn offers(&mut self, logits: Tensor<2>) -> Result<Vec<Vec<Offer>>> {
        let draws = self.draws();
        let pick = match draws {
            true => Pick::Draw { temperature: self.settings.temperature },
            false => Pick::Best(guidance::PLAUSIBLE_WORDS.max(self.width())),
        };
        let (wording, mut asks, mut askers) = (&self.wording, Vec::new(), Vec::new());
        for (n, search) in self.searches.iter_mut().enumerate() {
            for parent in &search.live {
                let mut excluded = wording.repeats(&parent.tokens);
                excluded.extend(self.settings.tokens.map(|_| wording.end));
                let point = if draws { search.rng.random() } else { 0.0 };
                asks.push(Ask { row: parent.row, excluded, point });
                askers.push(n);
            }
        }
        let mask = wording.mask(self.steps - 1);
        let mut offers = shortlist(logits.clone(), mask, &asks, pick, self.stride).await?;
        for ((offers, ask), n) in offers.iter_mut().zip(&mut asks).zip(askers).filter(|_| draws) {
            let Search { live, rng, .. } = &mut self.searches[n];
            // A word that the filter refuses is drawn again.
            while let Some(refused) =
                offers.pop_if(|offer| !wording.allows(&live[0].tokens, offer.token))
            {
                ask.excluded.push(refused.token);
                ask.point = rng.random();
                *offers = shortlist(logits.clone(), mask, std::slice::from_ref(ask), pick, 1)
                    .await?
                    .remove(0);
            }
        }
        Ok(offers)
    }

    fn advance(&self, search: &mut Search, offers: &mut impl Iterator<Item = Vec<Offer>>) {
        let (written, width) = (self.written(), self.width());
        let mut children = Vec::new();
        for (parent, offers) in std::mem::take(&mut search.live).iter().zip(offers) {
            children.extend(self.children(parent, &offers, width, &mut search.rng));
        }
        if self.settings.method == Method::Beam {
            children.sort_by(|a, b| b.score.total_cmp(&a.score));
            // The beam narrows as its hypotheses end.
            children.truncate(width - search.ended.len());
        }

        for mut child in children {
            if child.tokens.pop_if(|token| *token == self.wording.end).is_none() {
                if written < self.settings.tokens.unwrap_or(MAX_REPLY_WORDS) {
                    search.live.push(child);
                    continue;
                }
                if self.settings.tokens.is_none() {
                    self.wording.cut_to_sentence(&mut child.tokens);
                }
            }
            search.ended.push((written, child));
        }
    }

    /// Up to `width` ways to carry `parent` on.
    fn children(
        &self,
        parent: &Hypothesis,
        offers: &[Offer],
        width: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Vec<Hypothesis> {
        let evidence = |offer: &Offer| parent.evidence.and(|row| offer.log_probabilities[row]);
        let before = parent.evidence.log_posterior();
        let score = |offer: &Offer| match self.stride {
            1 => offer.log_probabilities[0],
            _ => {
                offer.log_probabilities[0]
                    + self.settings.guidance * (evidence(offer).log_posterior() - before)
            }
        };
        let mut options: Vec<_> = offers.iter().map(|offer| (offer, score(offer))).collect();
        let mut chosen = Vec::new();
        while chosen.len() < width {
            let takes_best = match self.settings.method {
                Method::Greedy | Method::Beam => true,
                // The first candidate opens with the likeliest word.
                Method::Rerank => width > 1 && chosen.is_empty(),
                // The one on offer has been drawn already.
                Method::Sample => self.draws(),
            };
            let next = match takes_best {
                true => {
                    (0..options.len()).rev().max_by(|&a, &b| options[a].1.total_cmp(&options[b].1))
                }
                false => draw(&options, self.settings.temperature, rng.random()),
            };
            let Some(option) = next.map(|at| options.remove(at)) else { break };
            if self.wording.allows(&parent.tokens, option.0.token) {
                chosen.push(option);
            }
        }
        let child = |(offer, score): (&Offer, f32)| Hypothesis {
            tokens: [&parent.tokens[..], &[offer.token]].concat(),
            score: parent.score + score,
            evidence: evidence(offer),
            row: parent.row,
        };
        chosen.into_iter().map(child).collect()
    }
}
