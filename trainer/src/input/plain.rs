//! Plain text with a turn on each line: `Speaker: text`, or `speaker|text|tag`.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use model_core::Turn;
use regex::Regex;

use super::found::{Found, Place, Report, Said, Source};
use super::lines::{Line, Lines};

/// A date, a time or both, as chat programs put before the speaker.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let (date, time) = (
        r"[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4}[,T]?",
        r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?",
    );
    Regex::new(&format!(r"^[\[(]?(?:{date}\s*)?{time}(?:\s?[AaPp][Mm]\b)?[\])]?\s*(?:-\s)?"))
        .expect("a valid pattern")
});
const MAX_NAME_CHARACTERS: usize = 40;

/// The speaker and the text, if `line` names a speaker.
pub fn spoken(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let line = &line[TIMESTAMP.find(line).map_or(0, |found| found.end())..];
    let (speaker, text) = line.split_once([':', '：'])?;
    // The colon of a time or an address.
    let joins = text.starts_with('/')
        || (speaker.ends_with(char::is_numeric) && text.starts_with(char::is_numeric));
    let is_name = (1..=MAX_NAME_CHARACTERS).contains(&speaker.trim().chars().count())
        && !speaker.contains(['?', '!']);
    (is_name && !joins).then(|| (speaker.trim(), text.trim()))
}

/// The number of fields on most of `lines`, if most open with a speaker and a bar.
pub fn bar_fields(lines: &[Line]) -> Option<usize> {
    let lines: Vec<_> = lines.iter().filter(|line| !line.is_blank()).collect();
    let barred = lines.iter().filter(|line| {
        line.text.split_once('|').is_some_and(|(speaker, _)| spoken(speaker).is_none())
    });
    let counts: Vec<_> = barred.map(|line| line.text.split('|').count()).collect();
    let usual = counts
        .iter()
        .rev()
        .max_by_key(|&count| counts.iter().filter(|&other| other == count).count());
    usual.copied().filter(|_| 2 * counts.len() > lines.len())
}

/// The speaker, the text and the tag of a line of `count` fields.
pub fn barred(line: &str, count: usize) -> Result<Turn> {
    let found = line.split('|').count();
    ensure!(found == count, "it has {found} fields, not {count}");
    let mut fields = line.split('|').map(str::trim);
    let [speaker, text, tag] = [(); 3].map(|()| fields.next().unwrap_or_default());
    Ok(Turn::new(speaker, text, Some(tag).filter(|tag| !tag.is_empty())))
}

/// `fields` is for lines with bars. With `blank_ends`, a blank line ends a dialogue.
pub fn read(
    source: Source,
    lines: Lines,
    fields: Option<usize>,
    blank_ends: bool,
    report: Report,
) -> Result<()> {
    let source = Arc::new(source);
    let (mut held, mut after_blank) = (None::<Said>, false);
    for line in lines {
        let line = line?;
        let place = Place::new(&source, line.number);
        if line.is_blank() {
            after_blank = held.is_some();
            continue;
        }
        let turn = match fields {
            Some(count) => Some(barred(&line.text, count).with_context(|| place.to_string())?),
            None => spoken(&line.text).map(|(speaker, text)| Turn::new(speaker, text, None)),
        };
        let ends = std::mem::take(&mut after_blank);
        match (turn, &mut held) {
            (Some(turn), _) => {
                if ends && !blank_ends {
                    let what = "blank lines were passed over (with --blank-line-ends-dialogue, each ends a dialogue)";
                    report(Found::Remark(what, Place::new(&source, line.number - 1).to_string()))?;
                }
                if let Some(said) = held.replace(Said::new(place, turn)) {
                    report(Found::Turn(said))?;
                }
                if ends && blank_ends {
                    report(Found::End)?;
                }
            }
            (None, Some(Said { turn, place: begun, .. })) if !(ends && blank_ends) => {
                turn.text.extend([if turn.text.is_empty() { "" } else { " " }, line.text.trim()]);
                turn.check().with_context(|| begun.to_string())?;
                report(Found::Remark(
                    "lines that name no speaker joined the turn above",
                    place.to_string(),
                ))?;
            }
            _ => bail!(
                "{place}: the line names no speaker. A transcript has lines of `Speaker: text`, and a \
                 table a header with speaker and text; --speaker-column and --text-column name others"
            ),
        }
    }
    held.map(|said| report(Found::Turn(said))).transpose()?;
    report(Found::End)
}
