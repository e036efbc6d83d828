//! Turns from the rows of a table, whatever file they come from.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use model_core::Turn;

use super::found::{Found, Place, Report, Said, Source};
use super::header::{Column, Header, width};
use super::{LOOK_AHEAD, ReadArgs};
use crate::output::is_formula;

/// As in a spreadsheet.
pub const MAX_COLUMNS: usize = 16_384;

/// A row's number, and its cells with no spaces round them.
pub type Cells = (usize, Vec<String>);

/// `rows` come after `header`, which has `titles` rows with something in them above it.
pub fn read(
    source: Source,
    titles: usize,
    (line, header): Cells,
    rows: impl Iterator<Item = Result<Cells>>,
    args: &ReadArgs,
    report: Report,
) -> Result<()> {
    let top = Place::new(&Arc::new(source.clone()), line).to_string();
    let header = Header::new(header, args).with_context(|| top.clone())?;
    let source = Arc::new(Source { header: Some(header.clone()), ..source });
    for _ in 0..titles {
        report(Found::Remark("rows above a header were skipped", top.clone()))?;
    }
    let has_ids = header.place(Column::Dialogue).is_some();
    if !has_ids && header.others().next().is_some() && args.column(Column::Dialogue).is_none() {
        let what = "tables with no dialogue column were each read as one dialogue (--dialogue-column names one)";
        report(Found::Remark(what, top.clone()))?;
    }

    let mut rows = rows.filter(|row| !row.as_ref().is_ok_and(|(_, cells)| width(cells) == 0));
    let first: Vec<_> = rows.by_ref().take(if header.vague_id { LOOK_AHEAD } else { 0 }).collect();
    let ids: Vec<_> =
        first.iter().flatten().map(|(_, cells)| header.cell(cells, Column::Dialogue)).collect();
    ensure!(
        ids.len() < 3 || (1..ids.len()).any(|at| ids[at].is_none() || ids[..at].contains(&ids[at])),
        "{top}: each of the first rows has its own id, so that column may number rows or \
         dialogues; name the dialogues' column with --dialogue-column, or give it `none`"
    );

    let mut id = None;
    for row in first.into_iter().chain(rows) {
        let (line, mut cells) = row?;
        let place = Place::new(&source, line);
        if cells[..width(&cells)] == header.names {
            report(Found::Remark("repeated headers were skipped", place.to_string()))?;
            continue;
        }
        let turn = turn(&header, &cells).with_context(|| place.to_string())?;
        match header.cell(&cells, Column::Dialogue) {
            Some(own) => id = Some(Arc::new(own.into())),
            None if !has_ids => {}
            None if id.is_none() => bail!("{place}: the first row names no dialogue"),
            None => report(Found::Remark(
                "rows that name no dialogue joined the one above",
                place.to_string(),
            ))?,
        }
        cells.resize(header.names.len(), String::new());
        report(Found::Turn(Said { place, turn, id: id.clone(), cells }))?;
    }
    report(Found::End)
}

fn turn(header: &Header, cells: &[String]) -> Result<Turn> {
    let (found, wanted) = (width(cells), header.names.len());
    ensure!(
        found <= wanted,
        "the row has {found} cells, and the header {wanted}; text that holds the separator needs \
         quotation marks, and each column a name"
    );
    ensure!(
        [Column::Speaker, Column::Text]
            .iter()
            .all(|&column| header.place(column) < Some(cells.len())),
        "the row has {} of the header's {wanted} cells; text that holds a line break needs \
         quotation marks",
        cells.len()
    );
    // Without the mark that keeps a spreadsheet from running it.
    let cell = |column| {
        header
            .cell(cells, column)
            .map(|cell| cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell))
    };
    let [speaker, text] = [Column::Speaker, Column::Text].map(cell);
    ensure!(speaker.or(text).is_some(), "the row has neither a speaker nor text");
    let act = [Column::Given, Column::Act, Column::Predicted].into_iter().find_map(cell);
    let turn = Turn::new(speaker.unwrap_or_default(), text.unwrap_or_default(), act);
    Ok(Turn { emotion: cell(Column::Emotion).map(Into::into), ..turn })
}
