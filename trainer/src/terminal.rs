//! Writing to a terminal, or to whatever stands in its place.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// Writes a line to standard error. Unlike `eprintln!`, it carries on if nobody is listening.
pub fn note(message: impl AsRef<str>) {
    for line in message.as_ref().lines() {
        writeln!(io::stderr(), "{}", plain(line)).ok();
    }
}

/// Text on one line, with nothing that a terminal would obey.
pub fn plain(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (text.chars())
        .map(|c| match c {
            c if c.is_whitespace() && c.is_control() => ' ',
            c if c.is_control() || reorders(c) => char::REPLACEMENT_CHARACTER,
            c => c,
        })
        .collect()
}

/// One row of a table. Cells past the last of `widths` are not padded.
pub fn table_row(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let padded = cells.iter().enumerate().map(|(column, cell)| {
        let cell = plain(cell.as_ref());
        let padding = widths.get(column).map_or(0, |width| width.saturating_sub(cell.width()));
        cell + &" ".repeat(padding)
    });
    padded.collect::<Vec<_>>().join("  ").trim_end().into()
}

/// Makes `widths` fit the cells of `rows`. One huge cell must not pad every other row.
pub fn widen(widths: &mut [usize], rows: &[Vec<String>]) {
    for row in rows {
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = cell.width().min(44).max(*width));
    }
}

pub fn table(rows: &[Vec<String>]) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or_default()];
    widen(&mut widths, rows);
    rows.iter().map(|row| table_row(row, &widths) + "\n").collect()
}

pub fn percent(probability: f32) -> String {
    format!("{:3.0}%", 100.0 * probability)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    error.downcast_ref().is_some_and(|OutputError(error)| closed(error))
}

/// A failure to write results. It has a type of its own so that a broken pipe elsewhere, such as
/// in a download, is still reported.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub struct OutputError(io::Error);

/// Writes results to standard output at once.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), OutputError> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref()).and_then(|()| out.flush()).map_err(OutputError)
}
