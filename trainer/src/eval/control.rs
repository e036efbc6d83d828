//! Control: how often a judge finds what was asked for in a written reply.

use anyhow::Result;
use model_core::text::split_words;
use model_core::{Model, Turn};
use pollster::block_on;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::outcomes::{Outcome, Sample, Task};
use super::tasks::reply_items;
use crate::corpus::Dialogues;
use crate::progress::Progress;

const SAMPLES: usize = 12;

/// A reference reply: its dialogue, and its place there.
pub type Item = (usize, usize);

/// All the items that have an act, or `most` of them, drawn with a fixed seed.
pub fn items(all: &Dialogues, most: Option<usize>) -> Vec<Item> {
    let dialogues = reply_items(all).into_iter().enumerate();
    let mut items: Vec<_> =
        dialogues.flat_map(|(n, turns)| (1..turns.len()).map(move |at| (n, at))).collect();
    items.retain(|&(dialogue, at)| all[dialogue][at].act.is_some());
    items.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    items.truncate(most.unwrap_or(usize::MAX));
    items.sort_unstable();
    items
}

pub fn words(text: &str) -> Vec<String> {
    split_words(&text.to_lowercase())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Asked {
    /// The reference reply's act.
    Reference,
    EveryAct,
    /// Each of the judge's, under the reference reply's act.
    EveryEmotion,
}

/// Gives a reply for each `(history, act)`, under an emotion if there is one.
pub type Write<'a> = &'a dyn Fn(&[&[Turn]], &[(usize, &str)], Option<&str>) -> Result<Vec<String>>;

pub struct Control<'a> {
    pub judge: &'a Model,
    pub dialogues: &'a Dialogues,
    pub items: Vec<Item>,
    pub asked: Asked,
}

impl Control<'_> {
    pub fn measure(&self, name: String, write: Write) -> Result<Task> {
        let Self { judge, dialogues, asked, .. } = *self;
        let labels = judge.card.acts.names();
        let emotions: Vec<_> = match asked {
            Asked::EveryEmotion => labels.iter().map(|emotion| Some(emotion.as_str())).collect(),
            _ => vec![None],
        };
        let (mut outcomes, mut samples) = (vec![Outcome::default(); dialogues.len()], Vec::new());
        let (mut progress, mut done) = (Progress::new(0, Some(self.items.len() as u64)), 0);
        let size = if asked == Asked::EveryAct { 32usize.div_ceil(labels.len()) } else { 32 };
        for group in self.items.chunks(size) {
            let histories: Vec<_> =
                group.iter().map(|&(dialogue, at)| &dialogues[dialogue][..at]).collect();
            let mut requests = Vec::new();
            for (history, &(dialogue, at)) in group.iter().enumerate() {
                let reference = dialogues[dialogue][at].act.as_slice();
                let acts = if asked == Asked::EveryAct { &labels } else { reference };
                requests.extend(acts.iter().map(|act| (history, act.as_str())));
            }
            for &emotion in &emotions {
                let replies = write(&histories, &requests, emotion)?;
                let continued = requests.iter().zip(&replies).map(|(&(history, _), reply)| {
                    let (dialogue, at) = group[history];
                    let latest = histories[history][at.saturating_sub(judge.window())..].iter();
                    let turns = latest.map(|turn| Turn::new(&turn.speaker, &turn.text, None));
                    turns
                        .chain([Turn::new(&dialogues[dialogue][at].speaker, reply, None)])
                        .collect()
                });
                let verdicts = block_on(judge.tag(&continued.collect::<Vec<Vec<_>>>()))?;
                for ((&(history, act), reply), tags) in requests.iter().zip(replies).zip(verdicts) {
                    let ((dialogue, at), verdict) = (group[history], &tags[tags.len() - 1]);
                    let (outcome, wanted) = (&mut outcomes[dialogue], emotion.unwrap_or(act));
                    outcome.items += 1;
                    outcome.acts.push((judge.card.acts.index(wanted)?, verdict.best_index()));
                    outcome.replies.push(words(&reply));
                    if (done + history).is_multiple_of(self.items.len().div_ceil(SAMPLES)) {
                        let (last_turn, judged) =
                            (dialogues[dialogue][at - 1].text.clone(), verdict.best().0.into());
                        samples.push((
                            done + history,
                            Sample { last_turn, asked: wanted.into(), reply, judged },
                        ));
                    }
                }
            }
            done += group.len();
            progress.show(done as u64, format!("{name}: {done}/{} items", self.items.len()));
        }
        samples.sort_by_key(|(item, _)| *item);
        let samples = samples.into_iter().map(|(_, sample)| sample).collect();
        Ok(Task {
            name,
            acts: labels,
            next_speaker_known: None,
            asked: Some(asked),
            outcomes,
            samples,
        })
    }
}
