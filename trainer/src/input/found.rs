//! What the reader of each format reports.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use model_core::Turn;
use serde_json::Value;

use super::Header;

/// A file, a sheet of one, or standard input.
#[derive(Clone, Default)]
pub struct Source {
    pub name: String,
    /// Tells it from the input's other sources.
    pub label: String,
    pub is_sheet: bool,
    /// If it is a table.
    pub header: Option<Header>,
}

#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: usize,
}

impl Place {
    pub fn new(source: &Arc<Source>, line: usize) -> Self {
        Self { source: source.clone(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unit = if self.source.is_sheet { "row" } else { "line" };
        write!(f, "{}, {unit} {}", self.source.name, self.line)
    }
}

/// A turn as a file has it.
pub struct Said {
    pub place: Place,
    pub turn: Turn,
    /// Of its dialogue.
    pub id: Option<Arc<Value>>,
    /// Its row, in a table.
    pub cells: Vec<String>,
}

impl Said {
    pub fn new(place: Place, turn: Turn) -> Self {
        Self { place, turn, id: None, cells: Vec::new() }
    }
}

pub enum Found {
    /// In a table, its id says which dialogue it is in. Elsewhere it carries on the last.
    Turn(Said),
    /// No later turn belongs to a dialogue so far.
    End,
    /// Reading on might wait for the writer.
    Pause,
    /// Something that the user should know of, and where.
    Remark(&'static str, String),
}

pub type Report<'a> = &'a mut dyn FnMut(Found) -> Result<()>;
