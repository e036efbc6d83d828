//! CSV and its kin, with commas, semicolons, tabs or bars between the cells.

use anyhow::{Result, anyhow, ensure};
use csv_core::{ReadFieldResult, ReaderBuilder};

use super::ReadArgs;
use super::found::{Report, Source};
use super::header::Header;
use super::lines::{Line, Lines, MAX_LINE_BYTES};
use super::table::{self, Cells, MAX_COLUMNS};

/// The line that looks most like a header.
pub struct Guess {
    pub likeness: usize,
    pub cells: Vec<String>,
    pub line: usize,
    separator: u8,
}

pub fn guess(lines: &[Line], args: &ReadArgs) -> Option<Guess> {
    let all = (0..lines.len()).filter(|&at| !lines[at].is_blank()).flat_map(|at| {
        b",;\t|".iter().filter_map(move |&separator| {
            let (line, cells) =
                Rows::new("", lines[at..].iter().cloned().map(Ok), separator).next()?.ok()?;
            Some(Guess { likeness: Header::likeness(&cells, args), cells, line, separator })
        })
    });
    let mut best: Option<Guess> = None;
    for guess in all {
        if guess.likeness == 2 {
            return Some(guess);
        }
        let merit = |guess: &Guess| (guess.likeness, guess.cells.len() > 1);
        if best.as_ref().is_none_or(|best| merit(&guess) > merit(best)) {
            best = Some(guess);
        }
    }
    best
}

pub fn read(
    source: Source,
    mut lines: Lines,
    guess: &Guess,
    args: &ReadArgs,
    report: Report,
) -> Result<()> {
    let mut titles = 0;
    while lines.peek(1)?.first().is_some_and(|line| line.number < guess.line) {
        let is_title = |line: Line| line.text.trim().bytes().any(|byte| byte != guess.separator);
        titles += usize::from(lines.next().transpose()?.is_some_and(is_title));
    }
    let name = source.name.clone();
    let mut rows = Rows::new(&name, lines, guess.separator);
    let header = rows.next().expect("the guess has read it")?;
    table::read(source, titles, header, rows, args, report)
}

/// `csv-core` takes any bytes for a row, so that a stray quotation mark swallows the rows after
/// it. Each cell is therefore set against the text that it came from.
struct Rows<'a, L> {
    name: &'a str,
    lines: L,
    separator: u8,
    parser: csv_core::Reader,
}

impl<'a, L: Iterator<Item = Result<Line>>> Rows<'a, L> {
    fn new(name: &'a str, lines: L, separator: u8) -> Self {
        Self { name, lines, separator, parser: ReaderBuilder::new().delimiter(separator).build() }
    }

    fn row(&mut self, Line { number, text }: Line) -> Result<Cells> {
        let fault = |cause: &str| anyhow!("{}, line {number}: {cause}", self.name);
        let unclosed = || {
            fault(
                "a cell has a stray or unclosed quotation mark; inside a quoted cell, write it twice",
            )
        };
        // The parser would drop a byte-order mark from its first row only.
        let mut text = text.trim_start_matches('\u{feff}').to_string() + "\n";
        let (mut cells, mut at, mut buffer) = (Vec::new(), 0, [0; 1024]);
        loop {
            // A quotation mark after spaces opens the cell all the same.
            at += text[at..].bytes().take_while(|&byte| byte == b' ').count();
            let (start, mut cell) = (at, Vec::new());
            let ends_row = loop {
                if at == text.len() {
                    let next = self.lines.next().ok_or_else(unclosed)??;
                    text.extend([&next.text, "\n"]);
                    ensure!(text.len() <= MAX_LINE_BYTES, unclosed());
                }
                let (result, read, written) =
                    self.parser.read_field(&text.as_bytes()[at..], &mut buffer);
                at += read;
                cell.extend(&buffer[..written]);
                if let ReadFieldResult::Field { record_end } = result {
                    break record_end;
                }
            };
            let raw = text[start..at - 1].trim_end();
            let quoted = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let well_formed = !raw.starts_with('"')
                || quoted.is_some_and(|inner| inner.split("\"\"").all(|part| !part.contains('"')));
            // Such as `"Yes," she said` between tabs.
            ensure!(well_formed || !raw.contains([char::from(self.separator), '\n']), unclosed());
            cells.push(if well_formed { str::from_utf8(&cell)? } else { raw }.trim().into());
            ensure!(
                cells.len() <= MAX_COLUMNS,
                fault(&format!("the row has over {MAX_COLUMNS} cells"))
            );
            if ends_row {
                return Ok((number, cells));
            }
        }
    }
}

impl<L: Iterator<Item = Result<Line>>> Iterator for Rows<'_, L> {
    type Item = Result<Cells>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_blank = |line: &Line| line.text.trim_start_matches('\u{feff}').trim().is_empty();
        let line = self.lines.find(|line| !line.as_ref().is_ok_and(is_blank))?;
        Some(line.and_then(|line| self.row(line)))
    }
}
