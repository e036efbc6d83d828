//! `predict` and `reply`: dialogues in, answers out, a group at a time. `tag` shares their frame.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use model_core::{Engine, Error, Prediction, ReplyOptions, Role, Turn};
use pollster::block_on;

use crate::decoding::DecodeArgs;
use crate::input::{self, Input, ReadArgs, Remarks, Row};
use crate::models::ModelArgs;
use crate::output::{Answer, FormatArgs, Record, Replies, Writer};
use crate::progress::Progress;
use crate::terminal::{note, print};
use crate::threads::Threads;

pub const PREDICT_HELP: &str =
    "The predictor reads the latest turns, and their acts where they are given.

Examples:
  actwise predict chats.jsonl
  actwise predict chats.jsonl --model runs/cmb --model runs/judge";

pub const REPLY_HELP: &str = r#"Each reply has "accepted": whether the tagger finds the requested act in it. The first use of the
default generator downloads its base checkpoint (269 MB) into the cache.

Examples:
  actwise reply chats.jsonl
  actwise reply chats.jsonl --act question --act commissive
  actwise reply chats.jsonl --decode sample --seed 7 --starts-with "Sorry, I""#;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = input::HELP)]
    pub file: PathBuf,
    #[command(flatten)]
    pub format: FormatArgs,
    #[command(flatten)]
    models: ModelArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Args {
    pub fn open(&self, roles: &[Role]) -> Result<(Input, Job)> {
        let input = Input::open(&self.file, &self.read)?;
        let total = input.survey().map(|survey| survey.turns);
        let (engine, device) = self.models.engine(roles, total.unwrap_or_default())?;
        let progress = Progress::new(0, total.map(|turns| turns as u64)).unless_brief();
        Ok((
            input,
            Job { engine, threads: Threads::of(&device), progress, total, turns: 0, unfamiliar: 0 },
        ))
    }
}

/// Models at work on an input.
pub struct Job {
    pub engine: Engine,
    pub threads: Threads,
    progress: Progress,
    total: Option<usize>,
    turns: usize,
    unfamiliar: usize,
}

impl Job {
    pub fn check(&self, row: &Row) -> Result<()> {
        self.engine.check(std::slice::from_ref(&row.turn)).map_err(|error| {
            let advice = "; to ignore the file's acts, add --act-column none";
            anyhow!(
                "{}: {error}{}",
                row.place,
                if matches!(error, Error::UnknownAct { .. }) { advice } else { "" }
            )
        })
    }

    /// Writes the answers on so many more turns, of which so many were unfamiliar.
    pub fn write(&mut self, answers: &[u8], turns: usize, unfamiliar: usize) -> Result<()> {
        self.progress.suspend(|| print(answers))?;
        (self.turns, self.unfamiliar) = (self.turns + turns, self.unfamiliar + unfamiliar);
        let total = self.total.map(|total| format!("/{total}")).unwrap_or_default();
        let rate = self.turns as f64 / self.progress.elapsed().as_secs_f64();
        self.progress
            .show(self.turns as u64, format!("{}{total} turns, {rate:.0} a second", self.turns));
        Ok(())
    }

    /// `role` is that of the model that answered, and `read` is how the reading ended.
    pub fn finish(self, role: Role, read: Result<Remarks>) -> Result<()> {
        drop(self.progress);
        if self.unfamiliar > 0 {
            note(format!(
                "note: turns that are mostly outside the vocabulary of {}: {}. Those answers are \
                 guesses; `actwise train {} --data FILE` makes a model for your language",
                self.engine.model(role)?.card.name,
                self.unfamiliar,
                if role == Role::Generator { "generator" } else { "predictor" },
            ));
        }
        read.map(Remarks::tell)
    }
}

#[derive(clap::Args)]
pub struct ReplyArgs {
    /// Reply under this act; may be repeated [default: every act]
    #[arg(long = "act", value_name = "A")]
    acts: Vec<String>,
    /// Continue this text, even from the middle of a word
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    starts_with: Option<String>,
    #[command(flatten)]
    decode: DecodeArgs,
    #[command(flatten)]
    common: Args,
}

pub fn predict(args: &Args) -> Result<()> {
    let (input, job) = args.open(&[Role::Predictor, Role::Tagger])?;
    let answer = |engine: &Engine, group: &[Vec<Turn>]| Ok(block_on(engine.predict(group))?);
    answer_all(args, input, job, Role::Predictor, answer, |answer: &Prediction| answer.unfamiliar)
}

pub fn reply(args: &ReplyArgs) -> Result<()> {
    let (input, job) = args.common.open(&[Role::Generator, Role::Tagger])?;
    let starts_with = args.starts_with.clone().unwrap_or_default();
    let options = ReplyOptions { acts: args.acts.clone(), starts_with, ..args.decode.options() };
    job.engine.reply_acts(&options)?;
    let answer = |engine: &Engine, group: &[Vec<Turn>]| {
        Ok(block_on(engine.reply(group, &options))?
            .into_iter()
            .map(|replies| Replies { replies })
            .collect())
    };
    answer_all(&args.common, input, job, Role::Generator, answer, |answer| {
        answer.replies[0].unfamiliar
    })
}

/// Every dialogue before a fault is still answered, and a program that writes one line and waits
/// gets its answer.
fn answer_all<T: Record + Send>(
    args: &Args,
    input: Input,
    mut job: Job,
    role: Role,
    answer: impl Fn(&Engine, &[Vec<Turn>]) -> Result<Vec<T>> + Sync,
    is_unfamiliar: impl Fn(&T) -> bool,
) -> Result<()> {
    let mut writer = Writer::new(&args.format);
    let mut flush = |job: &mut Job, group: Vec<Vec<Row>>| {
        let ids: Vec<_> = group.iter().map(|rows| rows[0].id.as_ref().clone()).collect();
        let group: Vec<Vec<_>> =
            group.into_iter().map(|rows| rows.into_iter().map(|row| row.turn).collect()).collect();
        let engine = &job.engine;
        let bodies = job.threads.answer(&group, |some| answer(engine, some))?;
        let unfamiliar = bodies.iter().filter(|body| is_unfamiliar(body)).count();
        let answers: Vec<_> =
            ids.into_iter().zip(bodies).map(|(id, body)| Answer { id, body }).collect();
        job.write(&writer.records(&answers)?, group.iter().map(Vec::len).sum(), unfamiliar)
    };
    let needs_acts = role == Role::Predictor
        && job.engine.model(role)?.needs_acts()
        && job.engine.model(Role::Tagger).is_err();
    let (mut group, mut turns, mut bytes) = (Vec::new(), 0, 0);
    let remarks = input.each_dialogue(|dialogue| {
        if let Some(rows) = dialogue {
            for row in &rows {
                job.check(row)?;
                let advice = "a turn has no act, and the built-in tagger has other acts; add a tagger with --model";
                ensure!(!needs_acts || row.turn.act.is_some(), "{}: {advice}", row.place);
                (turns, bytes) = (turns + 1, bytes + row.turn.text.len());
            }
            group.push(rows);
            if !job.threads.are_busy_with(turns, bytes) {
                return Ok(());
            }
        }
        (turns, bytes) = (0, 0);
        flush(&mut job, std::mem::take(&mut group))
    });
    flush(&mut job, group)?;
    job.finish(role, remarks)
}
