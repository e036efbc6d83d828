//! Which dialogue each turn is in, and which turn is a dialogue's last.
//!
//! A table sorted by time has the rows of many dialogues mixed. A first reading finds where each
//! of those ends, so that the second need keep nothing of a dialogue that is over.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use model_core::Turn;
use serde_json::Value;

use super::found::{Found, Place, Said, Source};
use super::header::Column;

/// A turn, with its place in its dialogue and in the input.
pub struct Row {
    pub place: Place,
    pub turn: Turn,
    /// Dialogues are counted from 0 as they begin.
    pub dialogue: usize,
    /// The dialogue's own, else its count from 1. Among several sources, theirs comes first.
    pub id: Arc<Value>,
    /// In the dialogue, from 1.
    pub number: usize,
    pub is_last: bool,
    /// Under the source's header, if it has one.
    pub cells: Vec<String>,
}

/// Tells a table's dialogues apart. Other turns between two ends share one key.
fn key(said: &Said) -> Option<u64> {
    let (source, mut hasher) = (&said.place.source, DefaultHasher::new());
    (&source.name, source.header.as_ref().and(said.id.as_ref())?).hash(&mut hasher);
    Some(hasher.finish())
}

/// What a first reading finds.
#[derive(Default)]
pub struct Survey {
    pub turns: usize,
    pub sources: Vec<Arc<Source>>,
    /// The last turn of each dialogue whose rows do not stand together.
    scattered: HashMap<u64, usize>,
}

impl Survey {
    pub fn taking(&mut self) -> impl FnMut(Found) -> Result<()> {
        let (mut seen, mut before) = (HashSet::new(), None);
        move |found| {
            let Found::Turn(said) = found else { return Ok(()) };
            if !self.sources.last().is_some_and(|last| Arc::ptr_eq(last, &said.place.source)) {
                self.sources.push(said.place.source.clone());
                seen.clear();
            }
            let own = key(&said);
            if let Some(key) = own
                && ((own != before && !seen.insert(key)) || self.scattered.contains_key(&key))
            {
                self.scattered.insert(key, self.turns);
            }
            before = own;
            self.turns += 1;
            Ok(())
        }
    }
}

struct Open {
    dialogue: usize,
    id: Arc<Value>,
    turns: usize,
    /// The latest number in the turn column.
    order: Option<u64>,
}

#[derive(Default)]
pub struct Grouping<'a> {
    /// None for a pipe, which is read once.
    survey: Option<&'a Survey>,
    labelled: bool,
    open: HashMap<Option<u64>, Open>,
    /// In a pipe, the dialogues so far.
    seen: HashSet<u64>,
    /// The latest row, which may yet prove to be its dialogue's last.
    held: Option<(Option<u64>, Row)>,
    turns: usize,
    dialogues: usize,
}

impl<'a> Grouping<'a> {
    /// With `labelled`, each id opens with its source's label.
    pub fn new(survey: Option<&'a Survey>, labelled: bool) -> Self {
        Self { survey, labelled, ..Self::default() }
    }

    pub fn turns(&self) -> usize {
        self.turns
    }

    /// The held row, now that it is known what follows it.
    pub fn release(&mut self, next: Option<&Said>) -> Option<Row> {
        let (own, mut row) = self.held.take()?;
        let last = self.survey.zip(own).and_then(|(survey, key)| survey.scattered.get(&key));
        row.is_last =
            next.is_none_or(|next| key(next) != own && last.is_none_or(|&last| last < self.turns));
        if row.is_last {
            self.open.remove(&own);
        }
        Some(row)
    }

    pub fn hold(&mut self, said: Said) -> Result<()> {
        let (key, Said { place, turn, id, cells }) = (key(&said), said);
        turn.check().with_context(|| place.to_string())?;
        if !self.open.contains_key(&key) {
            if self.survey.is_none() && key.is_some_and(|key| !self.seen.insert(key)) {
                bail!(
                    "{place}: this dialogue has earlier rows elsewhere; a pipe needs each dialogue's rows together, so give the file's name"
                );
            }
            self.dialogues += 1;
            let id = match id {
                Some(id) if !self.labelled => id,
                None if !self.labelled => Arc::new(self.dialogues.to_string().into()),
                id => {
                    let own = id.map_or(self.dialogues.to_string(), |id| {
                        id.as_str().map_or_else(|| id.to_string(), Into::into)
                    });
                    Arc::new(format!("{}:{own}", place.source.label).into())
                }
            };
            self.open.insert(key, Open { dialogue: self.dialogues - 1, id, turns: 0, order: None });
        }
        let open = self.open.get_mut(&key).expect("just opened");
        let order = place
            .source
            .header
            .as_ref()
            .and_then(|header| header.cell(&cells, Column::Turn)?.parse().ok());
        if let Some((now, before)) = order.zip(open.order).filter(|(now, before)| now < before) {
            bail!(
                "{place}: turn {now} comes after turn {before} of its dialogue; sort the rows, or give --turn-column `none`"
            );
        }
        (open.order, open.turns, self.turns) =
            (order.or(open.order), open.turns + 1, self.turns + 1);
        let Open { dialogue, turns: number, .. } = *open;
        self.held = Some((
            key,
            Row { place, turn, dialogue, id: open.id.clone(), number, is_last: false, cells },
        ));
        Ok(())
    }
}
