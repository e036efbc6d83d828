//! A user's dialogues, with the splits that they came with or that are chosen for them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use model_core::{Acts, Turn};

use super::{Dialogues, Split, splitting};
use crate::files;
use crate::input::{Column, Input, Place, ReadArgs, Row, by_extension};
use crate::terminal::note;

pub struct Dialogue {
    pub turns: Vec<Turn>,
    /// Of each turn.
    pub places: Vec<Place>,
    /// None if there are no splits.
    pub split: Option<Split>,
}

pub struct Own {
    pub all: Vec<Dialogue>,
    chosen: Vec<Split>,
}

fn split_named(name: &str) -> Option<Split> {
    match name.to_lowercase().as_str() {
        "train" | "training" => Some(Split::Train),
        "validation" | "valid" | "val" | "dev" => Some(Split::Validation),
        "test" => Some(Split::Test),
        _ => None,
    }
}

/// What a table's split column says of a dialogue.
fn split_of(rows: &[Row]) -> Result<Option<Split>> {
    let mut found = None;
    for Row { place, cells, .. } in rows {
        let Some(name) =
            place.source.header.as_ref().and_then(|header| header.cell(cells, Column::Split))
        else {
            continue;
        };
        let advice = "to ignore that column, add --split-column none";
        let own = split_named(name).with_context(|| {
            format!("{place}: the split {name:?} is not train, validation or test; {advice}")
        })?;
        ensure!(*found.get_or_insert(own) == own, "{place}: this dialogue is in two splits");
    }
    Ok(found)
}

impl Own {
    /// A folder's splits are the files or folders in it that are named for them.
    pub fn read(path: &Path, args: &ReadArgs) -> Result<Self> {
        let inside = if path.is_dir() { files::entries(path)? } else { Vec::new() };
        let data =
            inside.into_iter().filter(|entry| entry.is_dir() || by_extension(entry).is_some());
        let named = |entry: &Path| split_named(entry.file_stem()?.to_str()?);
        let (mut parts, others): (Vec<_>, Vec<_>) =
            data.map(|entry| (named(&entry), entry)).partition(|(split, _)| split.is_some());
        match others.first() {
            _ if parts.is_empty() => parts = vec![(None, path.into())],
            Some((_, first)) => note(format!(
                "note: files and folders named for no split were skipped: {}, first {}",
                others.len(),
                first.display()
            )),
            None => {}
        }
        let mut all = Vec::new();
        for (split, path) in parts {
            let remarks = Input::open(&path, args)?.each_dialogue(|rows| {
                if let Some(rows) = rows {
                    let split = if split.is_some() { split } else { split_of(&rows)? };
                    let (turns, places) = rows.into_iter().map(|row| (row.turn, row.place)).unzip();
                    all.push(Dialogue { turns, places, split });
                }
                Ok(())
            });
            remarks?.tell();
        }
        if let Some(odd) = all.iter().find(|one| one.split.is_none())
            && all.iter().any(|one| one.split.is_some())
        {
            bail!("{}: this dialogue has no split, and others have", odd.places[0]);
        }
        Ok(Self { all, chosen: Vec::new() })
    }

    pub fn has(&self, split: Split) -> bool {
        self.all.iter().any(|one| one.split == Some(split))
    }

    /// Whether the split was taken out of the training dialogues.
    pub fn chose(&self, split: Split) -> bool {
        self.chosen.contains(&split)
    }

    /// Of all that `hold_out` goes by.
    pub fn sha256(&self) -> String {
        let mut bytes = Vec::new();
        for Dialogue { turns, split, .. } in &self.all {
            bytes.extend([0xff, split.map_or(0, |split| 1 + split as u8)]);
            bytes.extend(
                turns.iter().flat_map(|turn| {
                    turn.text.bytes().chain([0xfd + u8::from(turn.act.is_some())])
                }),
            );
        }
        files::sha256(&bytes)
    }

    /// Unless there is a validation split, or no act at all, takes one from the training dialogues,
    /// and a test split too if there is none. Returns whether it took any.
    pub fn hold_out(&mut self, seed: u64) -> Result<bool> {
        if self.has(Split::Validation)
            || self.all.iter().flat_map(|one| &one.turns).all(|turn| turn.act.is_none())
        {
            return Ok(false);
        }
        self.chosen = [Split::Validation, Split::Test]
            .into_iter()
            .filter(|&split| !self.has(split))
            .collect();
        let mut free: Vec<_> = self
            .all
            .iter_mut()
            .filter(|one| one.split.is_none_or(|split| split == Split::Train))
            .collect();
        let dialogues: Vec<_> = free.iter().map(|one| one.turns.as_slice()).collect();
        let held = splitting::choose(&dialogues, &self.chosen, seed)?;
        free.iter_mut().for_each(|one| one.split = Some(Split::Train));
        held.into_iter().for_each(|(at, split)| free[at].split = Some(split));
        Ok(true)
    }

    /// One split, or all if there are none. With `emotions`, every turn must have one.
    pub fn dialogues(
        &self,
        split: Split,
        acts: Option<&Acts>,
        emotions: bool,
    ) -> Result<Dialogues> {
        let checked = |Dialogue { turns, places, .. }: &Dialogue| {
            for (number, (turn, place)) in (1..).zip(turns.iter().zip(places)) {
                ensure!(
                    !emotions || turn.emotion.is_some(),
                    "{place}: turn {number} has no emotion"
                );
                acts.map(|acts| acts.of(turn)).transpose().with_context(|| place.to_string())?;
            }
            Ok(turns.clone())
        };
        let some: Dialogues = self
            .all
            .iter()
            .filter(|one| one.split.is_none_or(|own| own == split))
            .map(checked)
            .collect::<Result<_>>()?;
        ensure!(!some.is_empty(), "the dialogues have no {split} split");
        Ok(some)
    }
}
