//! Results as a table, JSON Lines or CSV.

use std::io::IsTerminal;

use anyhow::Result;
use model_core::{Distribution, Prediction, Reply};
use serde::Serialize;
use serde_json::Value;

use crate::terminal::{percent, print, table_row, widen};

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
    /// Open CSV with a byte-order mark, without which Excel misreads accents and other scripts
    #[arg(long)]
    bom: bool,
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

pub fn flag(column: &str, value: bool) -> (String, Cell) {
    text(column, &value.to_string())
}

/// A cell of the user's. A negative number is no formula.
pub fn kept(column: &str, cell: &str) -> (String, Cell) {
    let digits =
        cell.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if digits.is_some_and(|digits| digits.replace(',', ".").parse::<f64>().is_ok()) {
        number(column, cell)
    } else {
        text(column, cell)
    }
}

pub fn id(id: &Value) -> (String, Cell) {
    match id {
        Value::String(id) => text("id", id),
        Value::Number(id) => number("id", id),
        other => text("id", &other.to_string()),
    }
}

/// Whether a spreadsheet would run it.
pub fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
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
pub struct Replies {
    pub replies: Vec<Reply>,
}

impl<T: Record> Record for Answer<T> {
    fn rows(&self, format: Format) -> Vec<Row> {
        let mut rows = self.body.rows(format);
        rows.iter_mut().for_each(|row| row.insert(0, id(&self.id)));
        rows
    }
}

pub fn probabilities(prefix: &str, distribution: &Distribution) -> Row {
    distribution
        .0
        .iter()
        .map(|(act, p)| (format!("{prefix}{act}"), Cell::Probability(*p)))
        .collect()
}

impl Record for Prediction {
    fn rows(&self, format: Format) -> Vec<Row> {
        let mut row = vec![text("act", &self.act)];
        row.extend(probabilities(if format == Format::Csv { "p_" } else { "" }, &self.probs));
        row.extend((format == Format::Csv).then(|| flag("unfamiliar", self.unfamiliar)));
        vec![row]
    }
}

impl Record for Replies {
    fn rows(&self, format: Format) -> Vec<Row> {
        let row = |reply: &Reply| {
            let mut row = vec![text("act", &reply.act), text("text", &reply.text)];
            if let Some(accepted) = reply.accepted {
                // A table's last column is as wide as it likes.
                row.insert(if format == Format::Csv { 2 } else { 1 }, flag("accepted", accepted));
            }
            row.extend((format == Format::Csv).then(|| flag("unfamiliar", reply.unfamiliar)));
            row
        };
        self.replies.iter().map(row).collect()
    }
}

/// Turns records into text as they come.
pub struct Writer {
    format: Format,
    bom: bool,
    /// A table's columns only ever widen. Empty until the header is written.
    widths: Vec<usize>,
}

impl Writer {
    pub fn new(args: &FormatArgs) -> Self {
        let natural = if std::io::stdout().is_terminal() { Format::Table } else { Format::Jsonl };
        Self::with_default(args, natural)
    }

    pub fn with_default(args: &FormatArgs, default: Format) -> Self {
        Self { format: args.format.unwrap_or(default), bom: args.bom, widths: Vec::new() }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn write(&mut self, records: &[impl Record]) -> Result<()> {
        Ok(print(self.records(records)?)?)
    }

    pub fn records(&mut self, records: &[impl Record]) -> Result<Vec<u8>> {
        let (format, mut bytes) = (self.format, Vec::new());
        if format != Format::Jsonl {
            return self.rows(records.iter().flat_map(|record| record.rows(format)));
        }
        for record in records {
            serde_json::to_writer(&mut bytes, record)?;
            bytes.push(b'\n');
        }
        Ok(bytes)
    }

    /// As CSV or a table, after the header if it is still owed.
    pub fn rows(&mut self, rows: impl Iterator<Item = Row>) -> Result<Vec<u8>> {
        let (csv, mut lines, mut bytes) =
            (self.format == Format::Csv, Vec::<Vec<_>>::new(), Vec::new());
        let shown = |cell| match cell {
            Cell::Text(text) if csv && is_formula(&text) => format!("'{text}"),
            Cell::Text(text) | Cell::Number(text) => text,
            Cell::Probability(p) if csv => format!("{p:.4}"),
            Cell::Probability(p) => percent(p),
        };
        for row in rows {
            let (header, cells): (Vec<_>, Vec<_>) = row.into_iter().unzip();
            if self.widths.is_empty() {
                self.widths = vec![0; header.len()];
                lines.push(header.into_iter().map(Cell::Text).map(shown).collect());
                bytes.extend(if csv && self.bom { "\u{feff}" } else { "" }.bytes());
            }
            lines.push(cells.into_iter().map(shown).collect());
        }
        if csv {
            let mut csv = csv::Writer::from_writer(bytes);
            lines.iter().try_for_each(|line| csv.write_record(line))?;
            return Ok(csv.into_inner()?);
        }
        widen(&mut self.widths, &lines);
        Ok(lines
            .iter()
            .flat_map(|line| (table_row(line, &self.widths) + "\n").into_bytes())
            .collect())
    }
}
