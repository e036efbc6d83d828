//! Excel workbooks: each visible sheet that has a header is a table.

use std::io::{Read, Seek};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::found::{Found, Report, Source};
use super::header::{Header, width};
use super::table::{self, Cells, MAX_COLUMNS};
use super::{LOOK_AHEAD, ReadArgs};

pub const SIGNATURE: &[u8] = b"PK\x03\x04";
/// Packed or unpacked.
pub const MAX_BYTES: u64 = 2 << 30;

pub fn read(
    file: &Source,
    mut bytes: impl Read + Seek,
    args: &ReadArgs,
    report: Report,
) -> Result<()> {
    let unreadable = || format!("cannot read {} as an xlsx workbook", file.name);
    let size = zip::ZipArchive::new(&mut bytes).with_context(unreadable)?.decompressed_size();
    ensure!(
        size <= Some(MAX_BYTES.into()),
        "{} unpacks to over {} GB; save it as CSV",
        file.name,
        MAX_BYTES >> 30
    );
    bytes.rewind()?;
    let mut workbook = Xlsx::new(bytes).with_context(unreadable)?;
    let (mut tables, mut likeliest) = (0, None);
    for sheet in workbook.sheets_metadata().to_vec() {
        let name = format!("{}, sheet {:?}", file.name, sheet.name);
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            report(Found::Remark("hidden sheets and charts were skipped", name))?;
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).with_context(unreadable)?;
        let cells = std::iter::from_fn(|| cells.next_cell().transpose()).map(|cell| {
            let cell = cell.with_context(unreadable)?;
            let (row, column) = cell.get_position();
            ensure!((column as usize) < MAX_COLUMNS, "{name} has over {MAX_COLUMNS} columns");
            Ok((row as usize + 1, column as usize, text(cell.get_value())))
        });
        let mut rows = rows(cells);
        let mut top = Vec::new();
        let is_header = |(_, cells): &Cells| Header::likeness(cells, args) == 2;
        while top.len() < LOOK_AHEAD && !top.last().is_some_and(is_header) {
            let Some(row) = rows.next() else { break };
            top.push(row?);
        }
        if let Some(header) = top.pop_if(|row| is_header(row)) {
            let label = [&file.label, &sheet.name]
                .into_iter()
                .filter(|part| !part.is_empty())
                .cloned()
                .collect::<Vec<_>>()
                .join(":");
            let source = Source { name: name.clone(), label, is_sheet: true, header: None };
            // A sheet does not say where a row ends.
            let count = header.1.len();
            let rows = rows.map(|row| {
                row.map(|(line, mut cells)| {
                    cells.resize(cells.len().max(count), String::new());
                    (line, cells)
                })
            });
            table::read(source, top.len(), header, rows, args, report)?;
            tables += 1;
        } else if let Some((line, cells)) = top
            .into_iter()
            .rev()
            .max_by_key(|(_, cells)| (Header::likeness(cells, args), width(cells) > 1))
        {
            likeliest.get_or_insert((format!("{name}, row {line}"), cells));
            report(Found::Remark(
                "sheets with no speaker and text columns were skipped",
                name.clone(),
            ))?;
        }
    }
    if let Some((place, cells)) = likeliest.filter(|_| tables == 0) {
        Header::new(cells, args).context(place.clone())?;
        bail!("{place}: a table needs a speaker and a text column");
    }
    Ok(())
}

/// The rows that have something in them, from each cell's row, column and text.
fn rows(
    cells: impl Iterator<Item = Result<(usize, usize, String)>>,
) -> impl Iterator<Item = Result<Cells>> {
    let mut cells =
        cells.filter(|cell| !cell.as_ref().is_ok_and(|(.., text)| text.is_empty())).peekable();
    std::iter::from_fn(move || {
        let (mut line, mut row) = (None, Vec::new());
        while let Some(cell) = cells.next_if(|cell| {
            line.is_none() || cell.as_ref().map_or(true, |cell| Some(cell.0) == line)
        }) {
            let (number, column, text) = match cell {
                Ok(cell) => cell,
                Err(error) => return Some(Err(error)),
            };
            line = Some(number);
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
        Some(Ok((line?, row)))
    })
}

fn text(value: &DataRef) -> String {
    let DataRef::DateTime(moment) = value else {
        return Data::from(value.clone()).to_string().trim().replace("\r\n", "\n");
    };
    let seconds = (moment.as_f64() * 86_400.0).round() as i64;
    if moment.is_duration() || moment.as_f64() < 1.0 {
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let time = if seconds % 86_400 == 0 {
        String::new()
    } else {
        format!(" {hour:02}:{minute:02}:{second:02}")
    };
    format!("{year}-{month:02}-{day:02}{time}")
}
