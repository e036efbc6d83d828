//! The one decoding loop: greedy, sampling and beam search over any generator.

mod choose;
mod guidance;
mod wording;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use crate::model::read;
use crate::models::Decoder;
use crate::ops::log_sum_exp;
use crate::text::{END, START, Token, Vocabulary};
use crate::{Error, Model, Result, Role, Turn};
use guidance::Evidence;
use wording::Wording;

/// A reply that has not ended after this many words is cut at its last full sentence.
pub const MAX_REPLY_WORDS: usize = 40;
const BEAM_WIDTH: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Greedy,
    Sample,
    Beam,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    #[serde(rename = "decode")]
    pub method: Method,
    /// How strongly to prefer words that show the act; 0 decodes as the paper does.
    pub guidance: f32,
    /// For sampling: 1 draws from the model's own distribution, and less is more cautious.
    pub temperature: f32,
    pub seed: u64,
    /// Text that every reply continues, even from the middle of a word.
    pub starts_with: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::Beam,
            guidance: 2.0,
            temperature: 0.7,
            seed: 0,
            starts_with: String::new(),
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

/// The search for one reply.
struct Search {
    live: Vec<Hypothesis>,
    /// Hypotheses that ended, each with its score per token.
    ended: Vec<(f32, Hypothesis)>,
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
        let generator =
            self.network.abilities().generator().ok_or(Error::MissingRole(Role::Generator))?;
        let histories: Vec<_> = histories
            .iter()
            .map(|turns| self.tokenise_latest(turns.as_ref()))
            .collect::<Result<_>>()?;
        // Keyed by the request itself, so that a sample does not depend on the rest of the batch.
        let keys = requests.iter().map(|&(history, act)| {
            let tokens = histories[history].iter().flat_map(|turn| &turn.tokens);
            tokens.fold(act as u64, |key, &token| mix(key, token.into()))
        });
        let acts = self.card.acts.count();
        let stride = if settings.guidance > 0.0 { acts.min(1 + guidance::MAX_RIVALS) } else { 1 };
        let rows: Vec<_> = (requests.iter())
            .flat_map(|&(history, act)| (act..act + stride).map(move |act| (history, act % acts)))
            .collect();
        Replies::new(
            generator.begin(&histories, &rows),
            stride,
            &self.card.tokeniser,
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
        vocabulary: &Vocabulary,
        keys: impl Iterator<Item = u64>,
        settings: &Settings,
    ) -> Result<Self> {
        if !(0.01..=100.0).contains(&settings.temperature) {
            return Err(Error::Setting("the temperature must be from 0.01 to 100".into()));
        }
        if !(0.0..=100.0).contains(&settings.guidance) {
            return Err(Error::Setting("guidance must be from 0 to 100".into()));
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
            wording: Wording::new(vocabulary, &settings.starts_with),
            searches: keys.enumerate().map(search).collect(),
            steps: 0,
        })
    }

    /// Adds a word to each unfinished reply. Returns whether any is still unfinished.
    pub async fn step(&mut self) -> Result<bool> {
        let mut moves = Vec::new();
        for hypothesis in self.searches.iter_mut().flat_map(|search| &mut search.live) {
            let last = hypothesis.tokens.last().copied().unwrap_or(START);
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
            let mut logits = read(logits).await?;
            let size = logits.len() / moves.len();
            let mut rows: Vec<_> = logits.chunks_mut(size).collect();
            let mut searches = std::mem::take(&mut self.searches);
            searches.iter_mut().for_each(|search| self.advance(search, &mut rows));
            self.searches = searches;
        }
        Ok(self.searches.iter().any(|search| !search.live.is_empty()))
    }

    pub async fn finish(mut self) -> Result<Vec<String>> {
        while self.step().await? {}
        Ok(self.texts())
    }

    /// Each reply as it stands. Beam search may still change its mind about earlier words.
    pub fn texts(&self) -> Vec<String> {
        let text = |search: &Search| {
            let ended =
                search.ended.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best);
            self.wording.render(search.live.first().or(ended).map_or(&[], |best| &best.tokens))
        };
        self.searches.iter().map(text).collect()
    }

    fn advance(&self, search: &mut Search, rows: &mut [&mut [f32]]) {
        let width = if self.settings.method == Method::Beam { BEAM_WIDTH } else { 1 };
        let mut children = Vec::new();
        for parent in std::mem::take(&mut search.live) {
            children.extend(self.children(
                &parent,
                &mut rows[parent.row..][..self.stride],
                width,
                &mut search.rng,
            ));
        }
        children.sort_by(|a, b| b.score.total_cmp(&a.score));
        // The beam narrows as its hypotheses end.
        children.truncate(width - search.ended.len());

        let written = self.steps - self.wording.opening().len();
        for mut child in children {
            if child.tokens.pop_if(|token| *token == END).is_none() {
                if written < MAX_REPLY_WORDS {
                    search.live.push(child);
                    continue;
                }
                self.wording.cut_to_sentence(&mut child.tokens);
            }
            search.ended.push((child.score / written as f32, child));
        }
    }

    /// Up to `width` ways to carry `parent` on, given the logits in its `rows`.
    fn children(
        &self,
        parent: &Hypothesis,
        rows: &mut [&mut [f32]],
        width: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Vec<Hypothesis> {
        let log_sums: Vec<_> = rows.iter().map(|row| log_sum_exp(row)).collect();
        self.wording.restrict(&parent.tokens, rows[0]);
        let log_probability = |row: usize, token: Token| rows[row][token as usize] - log_sums[row];
        let evidence = |token| parent.evidence.and(|row| log_probability(row, token));

        let sampling = self.settings.method == Method::Sample;
        let mut options = match self.stride {
            1 if sampling => (0..).zip(rows[0].iter().copied()).collect(),
            1 => choose::top((0..).zip(rows[0].iter().copied()), width),
            _ => choose::top((0..).zip(rows[0].iter().copied()), guidance::PLAUSIBLE_WORDS),
        };
        let before = parent.evidence.log_posterior();
        for (token, score) in &mut options {
            *score -= log_sums[0];
            if self.stride > 1 {
                *score += self.settings.guidance * (evidence(*token).log_posterior() - before);
            }
        }
        let chosen = if sampling {
            choose::sample(&options, self.settings.temperature, rng).into_iter().collect()
        } else {
            choose::top(options, width)
        };
        let child = |(token, score): (Token, f32)| Hypothesis {
            tokens: [&parent.tokens[..], &[token]].concat(),
            score: parent.score + score,
            evidence: evidence(token),
            row: parent.row,
        };
        chosen.into_iter().map(child).collect()
    }
}
