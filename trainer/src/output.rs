//! Results as a table, JSON Lines or CSV.

use std::io::IsTerminal;

use anyhow::Result;
use model_core::{Distribution, Prediction, Reply, TaggedTurn};
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::terminal::{percent, print, table_row};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Jsonl,
    Csv,
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// How to write results [default: table on a terminal, else jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

/// Cells under their column names.
pub type Row = Vec<(String, Cell)>;

pub enum Cell {
    Text(String),
    Number(String),
    Probability(f32),
}

pub fn text(column: &str, text: &str) -> (String, Cell) {
    (column.into(), Cell::Text(text.into()))
}

pub fn number(column: &str, number: impl ToString) -> (String, Cell) {
    (column.into(), Cell::Number(number.to_string()))
}

/// Something that is one line of JSON, or some rows of a table.
pub trait Record: Serialize {
    fn rows(&self, format: Format) -> Vec<Row>;
}

/// The answer about one dialogue.
#[derive(Serialize)]
pub struct Answer<T> {
    /// The dialogue's own, else its place in the input, counting from 1.
    pub id: Value,
    #[serde(flatten)]
    pub body: T,
}

#[derive(Serialize)]
pub struct Tags {
    pub turns: Vec<TaggedTurn>,
}

#[derive(Serialize)]
pub struct Replies {
    pub replies: Vec<Reply>,
}

impl<T: Record> Record for Answer<T> {
    fn rows(&self, format: Format) -> Vec<Row> {
        let id = || match &self.id {
            Value::String(id) => text("id", id),
            Value::Number(id) => number("id", id),
            other => text("id", &other.to_string()),
        };
        let mut rows = self.body.rows(format);
        rows.iter_mut().for_each(|row| row.insert(0, id()));
        rows
    }
}

fn probabilities(prefix: &str, distribution: &Distribution) -> Row {
    distribution
        .0
        .iter()
        .map(|(act, p)| (format!("{prefix}{act}"), Cell::Probability(*p)))
        .collect()
}

impl Record for Tags {
    fn rows(&self, format: Format) -> Vec<Row> {
        let row = |(at, turn): (usize, &TaggedTurn)| {
            let mut row = vec![number("turn", at + 1), text("speaker", &turn.speaker)];
            if format == Format::Csv {
                let given = turn.given.as_deref().unwrap_or_default();
                row.extend([
                    text("text", &turn.text),
                    text("act", &turn.act),
                    text("given", given),
                ]);
                row.extend(probabilities("p_", &turn.probs));
                row.extend(turn.next.iter().flat_map(|next| probabilities("next_", next)));
            } else {
                for (column, acts) in [("act", Some(&turn.probs)), ("next", turn.next.as_ref())] {
                    if let Some((act, p)) = acts.map(Distribution::best) {
                        row.extend([text(column, act), (String::new(), Cell::Probability(p))]);
                    }
                }
                row.push(text("text", &turn.text));
            }
            row
        };
        self.turns.iter().enumerate().map(row).collect()
    }
}

impl Record for Prediction {
    fn rows(&self, format: Format) -> Vec<Row> {
        let mut row = vec![text("act", &self.act)];
        row.extend(probabilities(if format == Format::Csv { "p_" } else { "" }, &self.probs));
        vec![row]
    }
}

impl Record for Replies {
    fn rows(&self, format: Format) -> Vec<Row> {
        let row = |reply: &Reply| {
            let mut row = vec![text("act", &reply.act), text("text", &reply.text)];
            if let Some(accepted) = reply.accepted {
                // A table's last column is as wide as it likes.
                row.insert(
                    if format == Format::Csv { 2 } else { 1 },
                    text("accepted", &accepted.to_string()),
                );
            }
            row
        };
        self.replies.iter().map(row).collect()
    }
}

/// Writes records to standard output as they come.
pub struct Writer {
    format: Format,
    /// A table's columns only ever widen. Empty until the header is written.
    widths: Vec<usize>,
}

impl Writer {
    pub fn new(args: &FormatArgs) -> Self {
        let natural = if std::io::stdout().is_terminal() { Format::Table } else { Format::Jsonl };
        Self::with_default(args, natural)
    }

    pub fn with_default(args: &FormatArgs, default: Format) -> Self {
        Self { format: args.format.unwrap_or(default), widths: Vec::new() }
    }

    pub fn write(&mut self, records: &[impl Record]) -> Result<()> {
        let mut bytes = Vec::new();
        match self.format {
            Format::Jsonl => {
                for record in records {
                    serde_json::to_writer(&mut bytes, record)?;
                    bytes.push(b'\n');
                }
            }
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(&mut bytes);
                self.lines(records).iter().try_for_each(|line| csv.write_record(line))?;
                csv.flush()?;
            }
            Format::Table => {
                let lines = self.lines(records);
                for line in &lines {
                    for (width, cell) in self.widths.iter_mut().zip(line) {
                        // One huge cell must not pad every other row.
                        *width = cell.width().min(44).max(*width);
                    }
                }
                bytes.extend(
                    lines
                        .iter()
                        .flat_map(|line| (table_row(line, &self.widths) + "\n").into_bytes()),
                );
            }
        }
        Ok(print(bytes)?)
    }

    /// The records' rows as text, after the header if it is still owed.
    fn lines(&mut self, records: &[impl Record]) -> Vec<Vec<String>> {
        let csv = self.format == Format::Csv;
        let mut lines = Vec::new();
        for row in records.iter().flat_map(|record| record.rows(self.format)) {
            let (header, cells): (Vec<_>, Vec<_>) = row.into_iter().unzip();
            if self.widths.is_empty() {
                self.widths = vec![0; header.len()];
                lines.push(header);
            }
            let cells = cells.into_iter().map(|cell| match cell {
                // A spreadsheet would run it as a formula.
                Cell::Text(text) if csv && text.trim_start().starts_with(['=', '+', '-', '@']) => {
                    format!("'{text}")
                }
                Cell::Text(text) | Cell::Number(text) => text,
                Cell::Probability(p) if csv => format!("{p:.4}"),
                Cell::Probability(p) => percent(p),
            });
            lines.push(cells.collect());
        }
        lines
    }
}
