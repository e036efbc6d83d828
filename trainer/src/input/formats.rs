//! Finding the files of an input, and the format of each.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

use super::found::{Found, Report, Source};
use super::header::{Column, Header};
use super::lines::Lines;
use super::{Format, LOOK_AHEAD, ReadArgs, delimited, json, plain, xlsx};
use crate::files;
use crate::train::is_run;

/// Of the files that a folder is searched for.
const EXTENSIONS: [(&str, Option<Format>); 7] = [
    ("jsonl", Some(Format::Json)),
    ("ndjson", Some(Format::Json)),
    ("json", Some(Format::Json)),
    ("csv", Some(Format::Table)),
    ("tsv", Some(Format::Table)),
    ("xlsx", None),
    ("txt", None),
];

/// None for a file that a folder is not searched for; else its format, if its name settles that.
pub fn by_extension(path: &Path) -> Option<Option<Format>> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    EXTENSIONS.iter().find(|(known, _)| *known == extension).map(|&(_, format)| format)
}

pub fn read_folder(folder: &Path, args: &ReadArgs, report: Report) -> Result<()> {
    // Spreadsheets keep their locks in files such as ~$chats.xlsx.
    let is_data = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || name.starts_with("~$") || is_run(entry.path()))
    };
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_data)
    {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        let (path, is_file) = (entry.path(), entry.file_type().is_file());
        if is_file && files::is_output(path) {
            continue;
        }
        if is_file && by_extension(path).is_some() {
            read_file(path, &path.strip_prefix(folder)?.to_string_lossy(), args, report)?;
        } else if !entry.file_type().is_dir() {
            report(Found::Remark("files of other kinds were skipped", path.display().to_string()))?;
        }
    }
    Ok(())
}

pub fn read_file(path: &Path, label: &str, args: &ReadArgs, report: Report) -> Result<()> {
    let source =
        Source { name: path.display().to_string(), label: label.into(), ..Source::default() };
    let file = File::open(path).with_context(|| format!("cannot read {}", source.name))?;
    read_bytes(source, BufReader::new(file), by_extension(path).flatten(), args, report)
}

/// `named` is the format that the file's name suggests.
pub fn read_bytes(
    source: Source,
    mut bytes: impl Read + Seek,
    named: Option<Format>,
    args: &ReadArgs,
    report: Report,
) -> Result<()> {
    let opening = opening(&mut bytes).and_then(|opening| bytes.rewind().map(|()| opening));
    if opening.with_context(|| format!("cannot read {}", source.name))? == xlsx::SIGNATURE {
        return xlsx::read(&source, bytes, args, report);
    }
    read_text(source, bytes, named, args, report)
}

/// As much as tells a workbook from text.
pub fn opening(bytes: impl Read) -> std::io::Result<Vec<u8>> {
    let mut opening = Vec::new();
    bytes.take(xlsx::SIGNATURE.len() as u64).read_to_end(&mut opening)?;
    Ok(opening)
}

pub fn read_text(
    source: Source,
    bytes: impl Read,
    named: Option<Format>,
    args: &ReadArgs,
    report: Report,
) -> Result<()> {
    let mut lines = Lines::new(&source.name, bytes);
    let Some(first) = lines.peek(1)?.first() else {
        return report(Found::Remark("empty files were skipped", source.name));
    };
    let (format, top) =
        (args.input_format.or(named), format!("{}, line {}", source.name, first.number));
    if format.map_or_else(|| json::opens(&first.text), |format| format == Format::Json) {
        return json::read(source, lines, report);
    }
    let ahead = lines.peek(LOOK_AHEAD)?;
    let has_columns =
        [Column::Speaker, Column::Text].iter().any(|&column| args.column(column).is_some());
    let format = format.or(has_columns.then_some(Format::Table));
    if format.is_none_or(|format| format == Format::Table) {
        match delimited::guess(ahead, args) {
            // Not speech such as "A: Call, speaker, text".
            Some(guess)
                if guess.likeness == 2
                    && (format.is_some() || plain::spoken(&guess.cells[0]).is_none()) =>
            {
                return delimited::read(source, lines, &guess, args, report);
            }
            guess if format.is_some() => {
                if let Some(guess) = guess {
                    Header::new(guess.cells, args).with_context(|| lines.place(guess.line))?;
                }
                bail!("{top}: a table needs a header with a speaker and a text column");
            }
            _ => {}
        }
    }
    let fields = plain::bar_fields(ahead).filter(|_| format != Some(Format::Transcript));
    ensure!(
        fields.is_some() || format != Some(Format::Bars),
        "{top}: the lines are not `speaker|text|tag`"
    );
    plain::read(source, lines, fields, args.blank_line_ends_dialogue, report)
}
