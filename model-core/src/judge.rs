//! What a tagger makes of replies.

use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

pub use crate::decode::rerank::Verdict;
use crate::layers::select_rows;
use crate::model::read;
use crate::models::{Tokenised, TokenisedTurn, last_turns};
use crate::{Error, Model, Result, Turn};

/// A reply, and the act that it should have.
#[derive(Deserialize, Serialize)]
pub struct Trial {
    /// Which dialogue it answers.
    pub dialogue: usize,
    pub act: String,
    pub text: String,
}

/// A tagger, and the turns of each dialogue that it reads.
pub struct Judge {
    tagger: Model,
    histories: Vec<Tokenised>,
}

impl Judge {
    pub fn new(tagger: &Model, dialogues: &[impl AsRef<[Turn]>]) -> Result<Self> {
        let latest = |turns: &[Turn]| {
            // The reply takes one place in the window, but its fit goes by the window before it.
            tagger.tokenise_from(turns, turns.len().saturating_sub(tagger.window()))
        };
        let histories =
            dialogues.iter().map(|turns| latest(turns.as_ref())).collect::<Result<_>>()?;
        Ok(Self { tagger: tagger.clone(), histories })
    }

    /// A verdict on each of `trials`, of which there is at least one.
    pub async fn verdicts(&self, trials: &[Trial]) -> Result<Vec<Verdict>> {
        let (Model { card, cache, .. }, mut dialogues) = (&self.tagger, Vec::new());
        let tagger = self.tagger.tagger()?;
        for trial in trials {
            let mut turns = self.histories.get(trial.dialogue).ok_or(Error::NoTurns)?.clone();
            let tokens = card.tokeniser.encode(&trial.text);
            turns.push(TokenisedTurn { tokens, new_speaker: true, ..Default::default() });
            dialogues.push(turns);
        }
        let (tags, fits) = tagger.tag_and_fit(&dialogues, cache);
        let tags = select_rows(tags, last_turns(&dialogues));
        let tags = softmax(tags / self.tagger.temperatures()[0], 1);
        let fits = fits.unwrap_or_else(|| Tensor::zeros([trials.len(), 1], &tags.device()));
        let rows = read(Tensor::cat(vec![fits, tags], 1)).await?;
        let verdict = |(trial, row): (&Trial, &[f32])| {
            let (act, tag) = (card.acts.index(&trial.act)?, card.acts.distribution(&row[1..]));
            Ok(Verdict {
                probability: tag.0[act].1,
                accepted: tag.best_index() == act,
                fit: row[0],
            })
        };
        trials.iter().zip(rows.chunks(1 + card.acts.count())).map(verdict).collect()
    }
}
