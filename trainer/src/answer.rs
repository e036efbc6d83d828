//! `tag`, `predict` and `reply`: dialogues in, answers out, a group at a time.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use burn::tensor::Device;
use model_core::{Dialogue, Engine, ReplyOptions, Role, Turn};
use pollster::block_on;

use crate::decoding::DecodeArgs;
use crate::input::Reader;
use crate::models::ModelArgs;
use crate::output::{Answer, FormatArgs, Record, Replies, Tags, Writer};

macro_rules! with_input_help {
    ($text:literal) => {
        concat!(
            "FILE has one dialogue a line; \"id\" and \"act\" are optional:\n",
            r#"  {"id":"7","turns":[{"speaker":"A","text":"Lunch?","act":"directive"}]}"#,
            "\n\n",
            $text
        )
    };
}

pub const TAG_HELP: &str = with_input_help!(
    r#"Each turn gets the tagger's "act", its "probs", and "next": the probabilities of the following
turn's act. An act that came with the turn is kept as "given". Nothing depends on a later turn.

Examples:
  actwise tag chats.jsonl
  actwise tag chats.jsonl --format csv > tagged.csv
  actwise tag chats.jsonl --model runs/judge"#
);

pub const PREDICT_HELP: &str = with_input_help!(
    "The predictor reads the latest turns, and their acts where they are given.

Examples:
  actwise predict chats.jsonl
  actwise predict chats.jsonl --model runs/cmb --model runs/judge"
);

pub const REPLY_HELP: &str = with_input_help!(
    r#"Each reply has "accepted": whether the tagger finds the requested act in it. The first use of the
default generator downloads its base checkpoint (269 MB) into the cache.

Examples:
  actwise reply chats.jsonl
  actwise reply chats.jsonl --act question --act commissive
  actwise reply chats.jsonl --decode sample --seed 7 --starts-with "Sorry, I""#
);

#[derive(clap::Args)]
pub struct Args {
    /// Dialogues as JSON Lines, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    models: ModelArgs,
}

impl Args {
    fn engine(&self, roles: &[Role]) -> Result<(Engine, Device)> {
        self.models.engine(roles, self.file.metadata().map_or(0, |file| file.len()))
    }
}

#[derive(clap::Args)]
pub struct ReplyArgs {
    #[command(flatten)]
    common: Args,
    /// Reply under this act; may be repeated [default: every act]
    #[arg(long = "act", value_name = "A")]
    acts: Vec<String>,
    /// Continue this text, even from the middle of a word
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    starts_with: Option<String>,
    #[command(flatten)]
    decode: DecodeArgs,
}

pub fn tag(args: &Args) -> Result<()> {
    let (engine, device) = args.engine(&[Role::Tagger, Role::Predictor])?;
    answer_all(
        args,
        &device,
        |turns| Ok(engine.check(turns)?),
        |group| Ok(block_on(engine.tag(group))?.into_iter().map(|turns| Tags { turns }).collect()),
    )
}

pub fn predict(args: &Args) -> Result<()> {
    let (engine, device) = args.engine(&[Role::Predictor, Role::Tagger])?;
    let check = |turns: &[Turn]| {
        ensure!(
            !engine.model(Role::Predictor)?.needs_acts()
                || engine.model(Role::Tagger).is_ok()
                || turns.iter().all(|turn| turn.act.is_some()),
            "a turn has no act, and the built-in tagger has other acts; add a tagger with --model"
        );
        Ok(engine.check(turns)?)
    };
    answer_all(args, &device, check, |group| Ok(block_on(engine.predict(group))?))
}

pub fn reply(args: &ReplyArgs) -> Result<()> {
    let (engine, device) = args.common.engine(&[Role::Generator, Role::Tagger])?;
    let starts_with = args.starts_with.clone().unwrap_or_default();
    let options = ReplyOptions { acts: args.acts.clone(), starts_with, ..args.decode.options() };
    engine.reply_acts(&options)?;
    answer_all(
        &args.common,
        &device,
        |turns| Ok(engine.check(turns)?),
        |group| {
            Ok(block_on(engine.reply(group, &options))?
                .into_iter()
                .map(|replies| Replies { replies })
                .collect())
        },
    )
}

/// Every dialogue before a bad line is still answered, and a program that writes one line and
/// waits gets its answer.
fn answer_all<T: Record + Send>(
    args: &Args,
    device: &Device,
    check: impl Fn(&[Turn]) -> Result<()>,
    answer: impl Fn(&[Vec<Turn>]) -> Result<Vec<T>> + Sync,
) -> Result<()> {
    const GROUP_TURNS: usize = 2048;
    let threads = if *device == Device::flex() { rayon::current_num_threads() } else { 1 };
    let mut reader = Reader::open(&args.file)?;
    let mut writer = Writer::new(&args.format);
    let (mut ids, mut group, mut turn_count) = (Vec::new(), Vec::new(), 0);
    loop {
        let mut next = reader.next(|dialogue: &Dialogue| check(&dialogue.turns));
        let read = next.as_mut().ok().and_then(Option::take);
        let ended = read.is_none();
        if let Some(Dialogue { id, turns }) = read {
            ids.push(id.unwrap_or_else(|| reader.count().to_string().into()));
            turn_count += turns.len();
            group.push(turns);
        }
        if !group.is_empty() && (ended || turn_count >= GROUP_TURNS || reader.may_wait()) {
            let answers = ids
                .drain(..)
                .zip(across_threads(&group, threads, &answer)?)
                .map(|(id, body)| Answer { id, body });
            writer.write(&answers.collect::<Vec<_>>())?;
            (group, turn_count) = (Vec::new(), 0);
        }
        if ended {
            return next.map(drop);
        }
    }
}

/// Gives each core a share of `group`: by itself, the CPU backend spreads only large matrix
/// products. These are plain threads, since the products run on rayon's.
fn across_threads<T: Send>(
    group: &[Vec<Turn>],
    threads: usize,
    answer: &(impl Fn(&[Vec<Turn>]) -> Result<Vec<T>> + Sync),
) -> Result<Vec<T>> {
    if group.len().min(threads) == 1 {
        return answer(group);
    }
    std::thread::scope(|scope| {
        let shares = group.chunks(group.len().div_ceil(threads));
        let running: Vec<_> = shares.map(|share| scope.spawn(|| answer(share))).collect();
        let mut answers = Vec::new();
        for thread in running {
            answers.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(answers)
    })
}
