//! The one reader of dialogues, for every command. It hands on a turn at a time, so that no input
//! need fit in memory.

mod delimited;
mod formats;
mod found;
mod grouping;
mod header;
pub(crate) mod json;
pub(crate) mod lines;
pub(crate) mod plain;
mod table;
mod xlsx;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::files;
use crate::terminal::note;
pub(crate) use formats::by_extension;
use found::{Found, Report};
pub use found::{Place, Source};
use grouping::Grouping;
pub use grouping::{Row, Survey};
pub use header::{Column, Header};

/// The lines or rows that are searched for a header, and that decide a file's format.
const LOOK_AHEAD: usize = 50;

pub const HELP: &str = "Dialogues: JSON Lines, chat messages, CSV, TSV, xlsx, `Speaker: text` or \
    `speaker|text|tag` lines, a folder of those, or - for standard input";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// JSON Lines, or chat messages
    Json,
    /// CSV or TSV, with a header
    Table,
    /// Speaker: text
    Transcript,
    /// speaker|text|tag
    Bars,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading dialogues")]
pub struct ReadArgs {
    /// The format of a text file [default: from its name, else from its first lines]
    #[arg(long, value_enum, value_name = "KIND")]
    pub input_format: Option<Format>,
    /// The column that says which dialogue a row is in; `none` if all are in one
    #[arg(long, value_name = "NAME")]
    pub dialogue_column: Option<String>,
    /// The column that says who speaks
    #[arg(long, value_name = "NAME")]
    pub speaker_column: Option<String>,
    /// The column of what is said
    #[arg(long, value_name = "NAME")]
    pub text_column: Option<String>,
    /// The column of acts; `none` to read no acts
    #[arg(long, value_name = "NAME")]
    pub act_column: Option<String>,
    /// The column that numbers each dialogue's turns, to check their order; `none` not to
    #[arg(long, value_name = "NAME")]
    pub turn_column: Option<String>,
    /// The column that says train, validation or test; `none` to ignore it
    #[arg(long, value_name = "NAME")]
    pub split_column: Option<String>,
    /// In a file with a turn on each line, begin a new dialogue after a blank line
    #[arg(long)]
    pub blank_line_ends_dialogue: bool,
}

impl ReadArgs {
    fn column(&self, column: Column) -> Option<&str> {
        let flags = [
            &self.dialogue_column,
            &self.speaker_column,
            &self.text_column,
            &self.act_column,
            &self.turn_column,
            &self.split_column,
        ];
        flags.get(column as usize)?.as_deref()
    }
}

pub enum Event {
    Turn(Row),
    /// Reading on might wait for the writer. No dialogue is open.
    Pause,
}

enum Origin {
    Folder(PathBuf),
    File(PathBuf),
    Bytes(Vec<u8>),
    /// It can be read only once.
    Pipe(Box<dyn Read>),
}

pub struct Input {
    name: String,
    origin: Origin,
    args: ReadArgs,
    survey: Option<Survey>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path, args: &ReadArgs) -> Result<Self> {
        let name = path.display().to_string();
        if path == "-" {
            Self::pipe("standard input", io::stdin(), args)
        } else if path.is_dir() {
            Ok(Self::new(&name, Origin::Folder(path.into()), args))
        } else if path.is_file() {
            ensure!(!files::is_output(path), "{name} is the output too; write to another file");
            Ok(Self::new(&name, Origin::File(path.into()), args))
        } else {
            Self::pipe(
                &name,
                File::open(path).with_context(|| format!("cannot read {name}"))?,
                args,
            )
        }
    }

    pub fn bytes(name: &str, bytes: Vec<u8>, args: &ReadArgs) -> Self {
        Self::new(name, Origin::Bytes(bytes), args)
    }

    fn pipe(name: &str, mut pipe: impl Read + 'static, args: &ReadArgs) -> Result<Self> {
        let unreadable = || format!("cannot read {name}");
        let mut bytes = formats::opening(&mut pipe).with_context(unreadable)?;
        if bytes != xlsx::SIGNATURE {
            return Ok(Self::new(
                name,
                Origin::Pipe(Box::new(Cursor::new(bytes).chain(pipe))),
                args,
            ));
        }
        pipe.take(xlsx::MAX_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
        Ok(Self::bytes(name, bytes, args))
    }

    fn new(name: &str, origin: Origin, args: &ReadArgs) -> Self {
        let mut this = Self { name: name.into(), origin, args: args.clone(), survey: None };
        if !matches!(this.origin, Origin::Pipe(_)) {
            let mut survey = Survey::default();
            // The second reading meets the same fault, after the turns before it.
            scan(name, &mut this.origin, args, &mut survey.taking()).ok();
            this.survey = Some(survey);
        }
        this
    }

    /// None for a pipe.
    pub fn survey(&self) -> Option<&Survey> {
        self.survey.as_ref()
    }

    /// Hands on every turn in order, as far as the first fault. Input with no turn is a fault.
    /// Returns what the user should be told.
    pub fn each(self, mut take: impl FnMut(Event) -> Result<()>) -> Result<Remarks> {
        let Self { name, mut origin, args, survey } = self;
        let several = matches!(origin, Origin::Folder(_))
            || survey.as_ref().is_some_and(|survey| survey.sources.len() > 1);
        let (mut grouping, mut remarks) =
            (Grouping::new(survey.as_ref(), several), Remarks::default());
        let scanned = scan(&name, &mut origin, &args, &mut |found| match found {
            Found::Turn(mut said) => {
                grouping.release(Some(&said)).map(|row| take(Event::Turn(row))).transpose()?;
                said.turn.act.take_if(|_| args.act_column.as_deref() == Some("none"));
                grouping.hold(said)
            }
            Found::End => grouping.release(None).map_or(Ok(()), |row| take(Event::Turn(row))),
            Found::Pause => take(Event::Pause),
            Found::Remark(what, place) => {
                remarks.0.entry(what).or_insert((0, place)).0 += 1;
                Ok(())
            }
        });
        // The turn before a fault is still handed on, but its dialogue is not whole.
        grouping
            .release(None)
            .map(|row| take(Event::Turn(Row { is_last: false, ..row })))
            .transpose()?;
        scanned?;
        ensure!(grouping.turns() > 0, "{name} is empty: it holds no dialogue");
        Ok(remarks)
    }

    /// Hands on each dialogue once it is whole, in the order that they begin, and `None` for a
    /// pause.
    pub fn each_dialogue(
        self,
        mut take: impl FnMut(Option<Vec<Row>>) -> Result<()>,
    ) -> Result<Remarks> {
        let mut waiting = BTreeMap::<_, Vec<Row>>::new();
        self.each(|event| {
            let Event::Turn(row) = event else { return take(None) };
            waiting.entry(row.dialogue).or_default().push(row);
            while let Some(first) = waiting
                .first_entry()
                .filter(|rows| rows.get().last().is_some_and(|row| row.is_last))
            {
                take(Some(first.remove()))?;
            }
            Ok(())
        })
    }
}

fn scan(name: &str, origin: &mut Origin, args: &ReadArgs, report: Report) -> Result<()> {
    let source = Source { name: name.into(), ..Source::default() };
    match origin {
        Origin::Folder(folder) => formats::read_folder(folder, args, report),
        Origin::File(path) => formats::read_file(path, "", args, report),
        Origin::Bytes(bytes) => formats::read_bytes(source, Cursor::new(bytes), None, args, report),
        Origin::Pipe(pipe) => formats::read_text(source, pipe, None, args, report),
    }
}

/// What was read in a way that the user may not expect: how often, and where first.
#[derive(Default)]
#[must_use]
pub struct Remarks(BTreeMap<&'static str, (usize, String)>);

impl Remarks {
    pub fn tell(self) {
        for (what, (count, place)) in self.0 {
            note(format!("note: {what}: {count}, first at {place}"));
        }
    }
}
