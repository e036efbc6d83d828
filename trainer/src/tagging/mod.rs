//! `tag`: any number of turns, a group at a time.

mod columns;
mod lines;
mod summary;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use model_core::{Engine, Role, TaggedTurn, Turn};
use pollster::block_on;

use crate::answer::{self, Job};
use crate::files;
use crate::input::{Event, Row};
use crate::output::{Format, Writer};
use crate::terminal::{note, print};
use crate::threads::JOB_TURNS;
use columns::Columns;
use lines::JsonLines;
use summary::Summary;

pub const HELP: &str = r#"Each turn gets the tagger's "act", its "probs", and "next": the probabilities of the following
turn's act. An act that came with the turn is kept as "given". Nothing depends on a later turn.
From a table, --format csv keeps its columns and the order of its rows, and adds the answers.

Examples:
  actwise tag chats.jsonl
  actwise tag chats.xlsx --format csv --summary summary.html > tagged.csv
  actwise tag export.csv --speaker-column From --text-column Said --model runs/predictor"#;

#[derive(clap::Args)]
#[group(id = "tag")]
pub struct Args {
    /// Also write a page of acts by speaker, transitions and the least certain turns
    #[arg(long, value_name = "FILE.html")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    common: answer::Args,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(path) = &args.summary {
        let is_page = path.extension().is_some_and(|kind| kind == "html" || kind == "htm");
        ensure!(is_page, "--summary names a page to write, so it must end in .html");
        files::refuse_input(path, &args.common.file)?;
    }
    let (input, job) = args.common.open(&[Role::Tagger, Role::Predictor])?;
    let writer = Writer::new(&args.common.format);
    let mut tagging = Tagging {
        columns: Columns::new(input.survey(), writer.format()),
        summary: args.summary.as_ref().map(|_| Summary::default()),
        job,
        writer,
        lines: JsonLines::default(),
        group: Vec::new(),
        bytes: 0,
        histories: HashMap::new(),
    };
    let remarks = input.each(|event| tagging.take(event));
    // Every turn before a fault is still answered, but a line should not pass for a whole dialogue.
    if remarks.is_err() && tagging.writer.format() == Format::Jsonl {
        let last_turns = tagging.group.iter().filter(|row| row.is_last);
        let whole: HashSet<_> = last_turns.map(|row| row.dialogue).collect();
        tagging.group.retain(|row| whole.contains(&row.dialogue));
    }
    tagging.flush()?;
    print(tagging.lines.finish())?;
    let tagger = tagging.job.engine.model(Role::Tagger)?.card.name.clone();
    tagging.job.finish(Role::Tagger, remarks)?;
    if let Some((path, summary)) = args.summary.as_ref().zip(tagging.summary) {
        files::write_atomically(path, summary.page(&args.common.file, &tagger).as_bytes())?;
        note(format!("wrote {}", path.display()));
    }
    Ok(())
}

struct Tagging {
    job: Job,
    writer: Writer,
    columns: Columns,
    lines: JsonLines,
    summary: Option<Summary>,
    group: Vec<Row>,
    bytes: usize,
    /// The latest turns of each dialogue that is still open.
    histories: HashMap<usize, Vec<Turn>>,
}

impl Tagging {
    fn take(&mut self, event: Event) -> Result<()> {
        if let Event::Turn(row) = event {
            self.job.check(&row)?;
            self.bytes += row.turn.text.len() + row.cells.iter().map(String::len).sum::<usize>();
            self.group.push(row);
            if !self.job.threads.are_busy_with(self.group.len(), self.bytes) {
                return Ok(());
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.group);
        self.bytes = 0;
        let (pieces, places) = pieces(&rows, &mut self.histories, &self.job.engine);
        let engine = &self.job.engine;
        let answers =
            self.job.threads.answer(&pieces, |pieces| Ok(block_on(engine.tag(pieces))?))?;
        let tagged =
            || rows.iter().zip(&places).map(|(row, &(piece, at))| (row, &answers[piece], at));
        for (row, answers, at) in tagged() {
            if let Some(summary) = &mut self.summary {
                summary.add(row, &answers[at], at.checked_sub(1).map(|before| &answers[before]));
            }
        }
        let tagged: Vec<(&Row, &TaggedTurn)> =
            tagged().map(|(row, answers, at)| (row, &answers[at])).collect();
        let bytes = match self.writer.format() {
            Format::Jsonl => self.lines.add(&tagged)?,
            _ => self.writer.rows(tagged.iter().map(|(row, turn)| self.columns.row(row, turn)))?,
        };
        self.job.write(
            &bytes,
            rows.len(),
            tagged.iter().filter(|(_, turn)| turn.unfamiliar).count(),
        )
    }
}

/// The rows' dialogues in pieces, each after the history that its tags depend on; and for each row,
/// its piece and its place there.
fn pieces(
    rows: &[Row],
    histories: &mut HashMap<usize, Vec<Turn>>,
    engine: &Engine,
) -> (Vec<Vec<Turn>>, Vec<(usize, usize)>) {
    let mut dialogues = BTreeMap::<_, Vec<_>>::new();
    rows.iter()
        .enumerate()
        .for_each(|(at, row)| dialogues.entry(row.dialogue).or_default().push(at));
    let (mut pieces, mut places) = (Vec::new(), vec![(0, 0); rows.len()]);
    for (dialogue, members) in dialogues {
        let mut history = histories.remove(&dialogue).unwrap_or_default();
        for some in members.chunks(JOB_TURNS) {
            let mut piece = history;
            for &at in some {
                places[at] = (pieces.len(), piece.len());
                piece.push(rows[at].turn.clone());
            }
            history = piece[piece.len().saturating_sub(engine.reach())..].to_vec();
            pieces.push(piece);
        }
        if !members.iter().any(|&at| rows[at].is_last) {
            histories.insert(dialogue, history);
        }
    }
    (pieces, places)
}
