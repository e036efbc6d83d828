//! `eval`: a model's figures on held-out dialogues.

mod measures;
mod tasks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use clap::ValueEnum;
use model_core::decode::Settings;
use model_core::{Engine, Figure, Model, Role};

use crate::corpus::{Corpus, DATA_HELP, Dialogues, Split, find_leaks};
use crate::decoding::Decode;
use crate::device::DeviceArgs;
use crate::models;
use crate::output::{Format, FormatArgs, Record, Row, Writer, number, text};
use crate::terminal::note;
use tasks::Task;

pub const HELP: &str = "What is measured depends on the model:
  a tagger     each turn's act
  a predictor  the next act, from the true past acts (gold acts) and from the tagger's (text only);
               it is never told who speaks next
  a generator  the perplexity of the reference replies, and control: how often the tagger finds the
               requested act in a reply, under each way of decoding (by default as in the
               paper: no guidance, and sampling at temperature 1)

`official` is the whole split. `unleaked` leaves out the dialogues that also stand in the training
split. Accuracy and macro-F1 are percentages. Results are a table unless --format says otherwise.

Examples:
  actwise eval judge --data dailydialog
  actwise eval runs/ncm --data corpora/dailydialog --split validation --decode greedy";

#[derive(clap::Args)]
#[group(id = "eval")]
pub struct Args {
    /// A model file, a training run's folder, or a built-in model: judge, cmb or ncm
    model: PathBuf,
    #[arg(long, value_name = "PATH", help = DATA_HELP)]
    data: PathBuf,
    /// The split to measure on; a lone file is used whole
    #[arg(long, value_enum, default_value = "test")]
    split: Split,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    tagger: TaggerArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::Args, Default)]
pub struct ControlArgs {
    /// Measure control under this decoding only; may be repeated [default: all three]
    #[arg(long, value_enum)]
    decode: Vec<Decode>,
    /// Measure control with this much guidance, as `reply` uses; 0 decodes as the paper does
    #[arg(long, value_name = "G", default_value_t = 0.0)]
    guidance: f32,
}

impl ControlArgs {
    /// Each way of decoding to measure, with its task's name.
    fn settings(&self) -> impl Iterator<Item = (String, Settings)> {
        let guidance = self.guidance;
        let decoders = if self.decode.is_empty() { Decode::value_variants() } else { &self.decode };
        decoders.iter().map(move |&decode| {
            let mut name = format!("control, {decode:?}").to_lowercase();
            if guidance != 0.0 {
                name += &format!(", guidance {guidance}");
            }
            (
                name,
                Settings {
                    method: decode.into(),
                    guidance,
                    temperature: 1.0,
                    ..Settings::default()
                },
            )
        })
    }
}

#[derive(clap::Args)]
pub struct TaggerArgs {
    /// The model that judges replies and supplies past acts [default: the built-in judge]
    #[arg(long, visible_alias = "judge", value_name = "M")]
    tagger: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let (device, _) = args.device.open()?;
    let model = models::open(&args.model, &device)?;
    let figures = measure(&model, &args.data, args.split, &args.control, &args.tagger, &device)?;
    Writer::with_default(&args.format, Format::Table).write(&figures)
}

/// Every figure that applies to `model`.
pub fn measure(
    model: &Model,
    data: &Path,
    split: Split,
    control: &ControlArgs,
    tagger: &TaggerArgs,
    device: &Device,
) -> Result<Vec<Figure>> {
    let corpus = Corpus::open(data)?;
    let dialogues = corpus.read(split, Some(&model.card.acts))?;
    let mut tasks = vec![chief_task(model, &dialogues)?];
    if !model.is(Role::Tagger) {
        let engine = with_tagger(model, tagger, device)?;
        match engine.model(Role::Tagger) {
            Err(_) => note(
                "the built-in judge has other acts; give --tagger for the figures that need one",
            ),
            Ok(_) if model.is(Role::Predictor) => {
                tasks.push(tasks::next_act_from_text(&engine, &model.card.acts, &dialogues)?);
            }
            Ok(judge) => {
                for (name, settings) in control.settings() {
                    tasks.push(tasks::control(name, model, judge, &dialogues, &settings)?);
                }
            }
        }
    }

    let label = if corpus.has(split) { format!("{split}, official") } else { "whole file".into() };
    let leaks = (split != Split::Train && corpus.has(Split::Train))
        .then(|| corpus.read(Split::Train, None).map(|train| find_leaks(&train, &dialogues)))
        .transpose()?;
    let mut figures = Vec::new();
    for task in tasks {
        figures.extend(task.figures(&label, |_| true));
        if let Some(leaks) = &leaks {
            figures.extend(task.figures(&format!("{split}, unleaked"), |at| !leaks[at]));
        }
    }
    ensure!(!figures.is_empty(), "this model needs dialogues of two turns or more");
    Ok(figures)
}

fn with_tagger(model: &Model, args: &TaggerArgs, device: &Device) -> Result<Engine> {
    let mut engine = Engine::default();
    engine.add(model.clone())?;
    if let Some(path) = &args.tagger {
        let tagger = models::open(path, device)?;
        ensure!(tagger.is(Role::Tagger), "{} is not a tagger", path.display());
        engine.add(tagger)?;
    }
    models::fill_roles(&mut engine, &[Role::Tagger], device)?;
    Ok(engine)
}

/// The task that needs no second model.
fn chief_task(model: &Model, dialogues: &Dialogues) -> Result<Task> {
    if model.is(Role::Tagger) {
        tasks::tag(model, dialogues)
    } else if model.is(Role::Predictor) {
        tasks::next_act_from_gold(model, dialogues)
    } else {
        tasks::reference_replies(model, dialogues)
    }
}

/// The figure by which training keeps its best model.
pub fn selection_figure(model: &Model, validation: &Dialogues) -> Result<Figure> {
    let figures = chief_task(model, validation)?.figures("validation", |_| true);
    figures.into_iter().next().context("the validation dialogues hold nothing to measure")
}

/// Grows as a selection figure gets better.
pub fn merit(figure: &Figure) -> f64 {
    if figure.measure == tasks::PERPLEXITY { -figure.value } else { figure.value }
}

pub fn describe(figure: &Figure) -> String {
    format!("{} {} {:.2}", figure.dialogues, figure.measure, figure.value)
}

impl Record for Figure {
    fn rows(&self, _: Format) -> Vec<Row> {
        let decimals = if self.value < 1.0 { 3 } else { 2 };
        vec![vec![
            text("task", &self.task),
            text("dialogues", &self.dialogues),
            number("items", self.items),
            text("measure", &self.measure),
            number("value", format!("{:.decimals$}", self.value)),
        ]]
    }
}
