//! A user's dialogues, with the splits that they came with or that are chosen for them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use model_core::{Acts, Turn};

use super::duplicates::{self, mix};
use super::{Dialogues, Split};
use crate::files;
use crate::input::{Column, Input, Place, ReadArgs, Row, by_extension};
use crate::terminal::note;

/// A chosen split has a tenth of the dialogues, or stops once it has this many turns.
const HELD_OUT_TURNS: usize = 15_000;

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
        let own = split_named(name).with_context(|| format!("{place}: the split {name:?} is not train, validation or test; to ignore that column, add --split-column none"))?;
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

    /// Unless there is a validation split, or no act at all, takes one from the training dialogues, and a test split
    /// too if there is none. Near duplicates stay together. Returns whether it took any.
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
        let prints = duplicates::prints(free.iter().map(|one| one.turns.as_slice()).collect());
        let useful: Vec<_> =
            free.iter().map(|one| one.turns[1..].iter().any(|turn| turn.act.is_some())).collect();
        let labelled = useful.iter().filter(|&&useful| useful).count();
        let choose = |groups: Vec<usize>| {
            // By a hash of their text, so that the order of the file does not matter.
            let mut members = BTreeMap::<_, Vec<_>>::new();
            groups
                .into_iter()
                .enumerate()
                .for_each(|(at, group)| members.entry(group).or_default().push(at));
            let mut groups: Vec<_> =
                members.into_values().filter(|group| group.iter().any(|&at| useful[at])).collect();
            groups.sort_by_cached_key(|group| {
                group.iter().map(|&at| mix(prints[at].exact ^ mix(seed))).min().map(mix)
            });
            let (wanted, mut held) = (labelled.div_ceil(10), Vec::new());
            for &split in &self.chosen {
                let (mut dialogues, mut turns) = (0, 0);
                while dialogues < wanted && turns < HELD_OUT_TURNS && groups.len() > 1 {
                    let count = |group: &[usize]| group.iter().filter(|&&at| useful[at]).count();
                    let Some(at) =
                        groups.iter().rposition(|group| dialogues + count(group) <= 2 * wanted)
                    else {
                        break;
                    };
                    let group = groups.remove(at);
                    dialogues += count(&group);
                    turns += group.iter().map(|&at| free[at].turns.len()).sum::<usize>();
                    held.extend(group.into_iter().map(|at| (at, split)));
                }
                (dialogues > 0).then_some(())?;
            }
            Some(held)
        };
        // Dialogues written from a few templates may all be near each other.
        let flattered = |held| {
            note(
                "note: nearly all the dialogues are near duplicates, so held-out figures will flatter",
            );
            held
        };
        let held = choose(duplicates::near_groups(&prints)).or_else(|| {
            choose(duplicates::exact_groups(&prints))
                .or_else(|| choose((0..free.len()).collect()))
                .map(flattered)
        });
        let held = held.with_context(|| format!(
            "training holds whole dialogues out, so it needs three or more that have an act after their \
             first turn, and there are {labelled}; if a column tells the dialogues apart, name it with --dialogue-column"
        ))?;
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
