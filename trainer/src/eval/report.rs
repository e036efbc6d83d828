//! All that `eval` finds out about a model: the JSON report, from which the HTML one is drawn.

use anyhow::Result;
use model_core::{Attended, Credit, Figure, Milestone, Role};
use pollster::block_on;
use serde::{Deserialize, Serialize};

use super::Trial;
use super::measures::{Bin, Confusion, Scores, bins};
use super::outcomes::{Sample, Task};
use crate::files;

const HEAT_MAPS: usize = 16;

#[derive(Deserialize, Serialize)]
pub struct Report {
    pub model: String,
    pub trained_on: Credit,
    pub measured_on: Credit,
    /// Of the dialogues that were measured on.
    pub data_sha256: String,
    /// Each set of dialogues that has figures: its label, and whether each dialogue is in it.
    pub subsets: Vec<(String, Vec<bool>)>,
    pub figures: Vec<Figure>,
    pub floors: Vec<Floor>,
    pub tasks: Vec<Details>,
    pub curve: Vec<Milestone>,
    pub attention: Vec<HeatMap>,
}

#[derive(Deserialize, Serialize)]
pub struct Floor {
    pub method: String,
    pub figures: Vec<Figure>,
}

/// A task whose answers are acts, over all the dialogues.
#[derive(Deserialize, Serialize)]
pub struct Details {
    pub task: String,
    pub next_speaker_known: Option<bool>,
    pub acts: Vec<String>,
    pub confusion: Confusion,
    pub by_act: Vec<Option<Scores>>,
    pub macro_mean: Scores,
    pub weighted_mean: Scores,
    pub calibration: Vec<Bin>,
    pub samples: Vec<Sample>,
    /// For each dialogue, the right act and the one given for each of its items.
    pub answers: Vec<Vec<(usize, usize)>>,
}

#[derive(Deserialize, Serialize)]
pub struct HeatMap {
    pub words: Vec<Attended>,
    pub predicted: String,
    pub right: String,
}

impl Details {
    fn new(task: &Task) -> Option<Self> {
        let answers: Vec<_> = task.outcomes.iter().map(|outcome| outcome.acts.clone()).collect();
        let confusion = Confusion::new(task.acts.len(), answers.iter().flatten());
        let bins = bins(task.outcomes.iter().flat_map(|outcome| &outcome.confidences));
        (confusion.total() > 0).then(|| Self {
            task: task.name.clone(),
            next_speaker_known: task.next_speaker_known,
            acts: task.acts.clone(),
            by_act: (0..task.acts.len()).map(|act| confusion.scores(act)).collect(),
            macro_mean: confusion.mean(false),
            weighted_mean: confusion.mean(true),
            calibration: bins.into_iter().filter(|bin| bin.items > 0).collect(),
            samples: task.samples.clone(),
            confusion,
            answers,
        })
    }
}

impl Report {
    pub(super) fn new(trial: &Trial, figures: Vec<Figure>) -> Result<Self> {
        let card = &trial.model.card;
        let floor = |(method, task): &(&str, Task)| Floor {
            method: method.to_string(),
            figures: trial.figures(std::slice::from_ref(task)),
        };
        Ok(Self {
            model: card.name.clone(),
            trained_on: card.data.clone(),
            measured_on: trial.corpus.credit(),
            data_sha256: files::sha256(&serde_json::to_vec(&trial.dialogues)?),
            subsets: trial.subsets.clone(),
            figures,
            floors: trial.floors.iter().map(floor).collect(),
            tasks: trial.tasks.iter().filter_map(Details::new).collect(),
            curve: card.curve.clone(),
            attention: if trial.model.is(Role::Predictor) { heat_maps(trial)? } else { Vec::new() },
        })
    }
}

/// Of evenly spaced turns, with what was predicted after each from the gold acts.
fn heat_maps(trial: &Trial) -> Result<Vec<HeatMap>> {
    let Some(task) = trial.tasks.iter().find(|task| task.next_speaker_known.is_some()) else {
        return Ok(Vec::new());
    };
    let dialogues = trial.dialogues.iter().zip(&task.outcomes);
    let all: Vec<_> = dialogues
        .flat_map(|(turns, outcome)| {
            turns
                .windows(2)
                .filter(|pair| pair[1].act.is_some())
                .map(|pair| &pair[0])
                .zip(&outcome.acts)
        })
        .collect();
    let mut maps = Vec::new();
    for &(turn, &(right, given)) in all.iter().step_by(all.len().div_ceil(HEAT_MAPS).max(1)) {
        let words = block_on(trial.model.attention(&turn.text))?;
        if !words.is_empty() {
            let [predicted, right] = [given, right].map(|act| task.acts[act].clone());
            maps.push(HeatMap { words, predicted, right });
        }
    }
    Ok(maps)
}
