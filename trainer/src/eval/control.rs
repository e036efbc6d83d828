//! Control: how often a judge finds the requested act in a written reply.

use anyhow::Result;
use model_core::decode::Settings;
use model_core::text::split_words;
use model_core::{Engine, Model, Suggestions, Turn};
use pollster::block_on;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::tasks::{Outcome, Task, reply_items};
use crate::corpus::Dialogues;
use crate::progress::Progress;

/// A reference reply: its dialogue, and its place there.
pub type Item = (usize, usize);

/// All the items, or `most` of them, drawn with a fixed seed.
pub fn items(dialogues: &Dialogues, most: Option<usize>) -> Vec<Item> {
    let dialogues = reply_items(dialogues).into_iter().enumerate();
    let mut items: Vec<_> =
        dialogues.flat_map(|(n, turns)| (1..turns.len()).map(move |at| (n, at))).collect();
    items.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    items.truncate(most.unwrap_or(usize::MAX));
    items.sort_unstable();
    items
}

pub struct Control<'a> {
    /// The generator, and the tagger that reranks for it.
    pub engine: &'a Engine,
    pub judge: &'a Model,
    pub dialogues: &'a Dialogues,
    pub items: Vec<Item>,
    /// Whether to ask for every act, or only for the reference reply's.
    pub every_act: bool,
}

impl Control<'_> {
    pub fn measure(&self, name: String, settings: &Settings) -> Result<Task> {
        let Self { engine, judge, dialogues, .. } = *self;
        let all = judge.card.acts.names();
        let mut outcomes = vec![Outcome::default(); dialogues.len()];
        let (mut progress, mut done) = (Progress::new(0, Some(self.items.len() as u64)), 0);
        for group in
            self.items.chunks(if self.every_act { 32usize.div_ceil(all.len()) } else { 32 })
        {
            let histories: Vec<_> =
                group.iter().map(|&(dialogue, at)| &dialogues[dialogue][..at]).collect();
            let mut requests = Vec::new();
            for (history, &(dialogue, at)) in group.iter().enumerate() {
                let reference = dialogues[dialogue][at].act.as_slice();
                let acts = if self.every_act { &all } else { reference };
                requests.extend(acts.iter().map(|act| (history, act.as_str())));
            }
            let replies =
                block_on(Suggestions::begin(engine, &histories, &requests, settings)?.finish())?;

            let continued = requests.iter().zip(&replies).map(|(&(history, _), reply)| {
                let (dialogue, at) = group[history];
                let latest = &histories[history][at.saturating_sub(judge.window())..];
                [latest, &[Turn::new(&dialogues[dialogue][at].speaker, &reply.text, None)]].concat()
            });
            let verdicts = block_on(judge.tag(&continued.collect::<Vec<_>>()))?;
            for ((&(history, act), reply), tags) in requests.iter().zip(&replies).zip(verdicts) {
                let outcome = &mut outcomes[group[history].0];
                outcome.items += 1;
                outcome.acts.push((judge.card.acts.index(act)?, tags[tags.len() - 1].best_index()));
                outcome.replies.push(split_words(&reply.text.to_lowercase()));
            }
            done += group.len();
            progress.show(done as u64, format!("{name}: {done}/{} items", self.items.len()));
        }
        Ok(Task { name, outcomes })
    }
}
