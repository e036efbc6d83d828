//! `eval`: a model's figures on held-out dialogues.

mod control;
mod measures;
mod tasks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use model_core::decode::{Method, Settings};
use model_core::{Engine, Figure, Model, ReplyOptions, Role};

use crate::corpus::{Corpus, DATA_HELP, Dialogues, Split, find_leaks};
use crate::decoding::Decode;
use crate::device::DeviceArgs;
use crate::models;
use crate::output::{Format, FormatArgs, Record, Row, Writer, number, text};
use crate::terminal::note;
use control::Control;
use tasks::Task;

pub const HELP: &str = "What is measured depends on the model:
  a tagger     each turn's act, as written and as bare text (lower case, no punctuation)
  a predictor  the next act, with the true past acts (gold acts) and without (text only); it is
               never told who speaks next
  a generator  the perplexity of the reference replies, and control: how often the judge finds the
               requested act in a reply. A fine-tuned generator decodes as `reply` does; the
               papers' as in the paper (greedy, sample at temperature 1, and beam)

`official` is the whole split. `unleaked` leaves out the dialogues that also stand in the training
split. Accuracy and macro-F1 are percentages. Results are a table unless --format says otherwise.

Examples:
  actwise eval judge --data dailydialog
  actwise eval runs/ncm --data corpora/dailydialog --split validation --decode greedy";

#[derive(clap::Args)]
#[group(id = "eval")]
pub struct Args {
    #[arg(help = models::MODEL_HELP)]
    model: PathBuf,
    #[arg(long, value_name = "PATH", help = DATA_HELP)]
    data: PathBuf,
    /// The split to measure on; a lone file is used whole
    #[arg(long, value_enum, default_value = "test")]
    split: Split,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::Args)]
pub struct ControlArgs {
    /// Measure control under this decoding; may be repeated
    #[arg(long, value_enum)]
    decode: Vec<Decode>,
    /// Measure control with this much guidance; 0 decodes as the paper does
    #[arg(long, value_name = "G", default_value_t = 0.0)]
    guidance: f32,
    /// Measure control on this many items, drawn with a fixed seed [default: all]
    #[arg(long, value_name = "N")]
    items: Option<usize>,
    /// Also measure control with every act asked for, on this many items
    #[arg(long, value_name = "N")]
    every_act: Option<usize>,
    /// The tagger that reranks; never the judge [default: the built-in minilm]
    #[arg(long, value_name = "M")]
    reranker: Option<PathBuf>,
}

impl ControlArgs {
    /// Each way of decoding to measure, with its task's name.
    fn settings(&self, generator: &Model) -> Vec<(String, Settings)> {
        let (guidance, own) = (self.guidance, ReplyOptions::default().settings(generator));
        let methods = match own.method {
            _ if !self.decode.is_empty() => {
                self.decode.iter().map(|&decode| decode.into()).collect()
            }
            Method::Rerank => vec![Method::Rerank],
            _ => vec![Method::Greedy, Method::Sample, Method::Beam],
        };
        let named = |method| {
            let mut name = format!("control, {method:?}").to_lowercase();
            if guidance != 0.0 {
                name += &format!(", guidance {guidance}");
            }
            let options = ReplyOptions {
                decode: Some(method),
                guidance: Some(guidance),
                ..ReplyOptions::default()
            };
            let settings = options.settings(generator);
            let as_in_paper = Settings { temperature: 1.0, filter: false, ..settings.clone() };
            (name, if method == Method::Rerank { settings } else { as_in_paper })
        };
        methods.into_iter().map(named).collect()
    }

    fn tasks(
        &self,
        generator: &Model,
        judge: &Model,
        dialogues: &Dialogues,
        device: &Device,
    ) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for (name, settings) in self.settings(generator) {
            let engine = &mut Engine::default();
            engine.add(generator.clone())?;
            if settings.method == Method::Rerank {
                if let Some(path) = &self.reranker {
                    engine.add(open_tagger(path, device)?)?;
                }
                models::fill_roles(engine, &[Role::Tagger], device)?;
                let same = engine
                    .model(Role::Tagger)
                    .is_ok_and(|tagger| tagger.card.name == judge.card.name);
                ensure!(
                    !same,
                    "{} may not judge replies that it chose; give another --judge or --reranker",
                    judge.card.name
                );
            }
            let control = |most, every_act| Control {
                engine,
                judge,
                dialogues,
                items: control::items(dialogues, most),
                every_act,
            };
            tasks.push(control(self.items, false).measure(name.clone(), &settings)?);
            if self.every_act.is_some() {
                tasks.push(control(self.every_act, true).measure(name + ", every act", &settings)?);
            }
        }
        Ok(tasks)
    }
}

#[derive(clap::Args)]
pub struct JudgeArgs {
    /// The model that judges replies, and supplies past acts to a predictor that cannot tag
    /// [default: the built-in judge]
    #[arg(long, visible_alias = "judge", value_name = "M")]
    tagger: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let (device, _) = args.device.open()?;
    let model = models::open(&args.model, &device)?;
    let figures = measure(&model, &args.data, args.split, &args.control, &args.judge, &device)?;
    Writer::with_default(&args.format, Format::Table).write(&figures)
}

/// Every figure that applies to `model`.
pub fn measure(
    model: &Model,
    data: &Path,
    split: Split,
    control: &ControlArgs,
    judge: &JudgeArgs,
    device: &Device,
) -> Result<Vec<Figure>> {
    let corpus = Corpus::open(data)?;
    let dialogues = corpus.read(split, Some(&model.card.acts))?;
    let mut tasks = chief_tasks(model, &dialogues)?;
    let engine = with_judge(model, judge, device)?;
    match engine.model(Role::Tagger) {
        Err(_) => {
            note("the built-in judge has other acts; give --tagger for the figures that need one")
        }
        Ok(judge) if model.is(Role::Generator) => {
            tasks.extend(control.tasks(model, judge, &dialogues, device)?)
        }
        Ok(_) if model.is(Role::Predictor) => {
            tasks.push(tasks::next_act_from_text(&engine, &model.card.acts, &dialogues)?)
        }
        Ok(_) => {}
    }
    if model.is(Role::Tagger) {
        tasks.push(tasks::tag_bare(model, &dialogues)?);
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

/// `model`, and the judge if `model` cannot tag.
fn with_judge(model: &Model, args: &JudgeArgs, device: &Device) -> Result<Engine> {
    let mut engine = Engine::default();
    engine.add(model.clone())?;
    let judge = match &args.tagger {
        Some(path) => Some(open_tagger(path, device)?),
        None => models::built_in_judge(&engine, device)?,
    };
    judge.map(|judge| engine.add_as(&[Role::Tagger], judge)).transpose()?;
    Ok(engine)
}

fn open_tagger(path: &Path, device: &Device) -> Result<Model> {
    let tagger = models::open(path, device)?;
    ensure!(tagger.is(Role::Tagger), "{} is not a tagger", path.display());
    Ok(tagger)
}

/// A task for each of the model's roles that needs no second model.
fn chief_tasks(model: &Model, dialogues: &Dialogues) -> Result<Vec<Task>> {
    let task = |role| match role {
        Role::Tagger => tasks::tag(model, dialogues),
        Role::Predictor => tasks::next_act_from_gold(model, dialogues),
        Role::Generator => tasks::reference_replies(model, dialogues),
    };
    Role::ALL.into_iter().filter(|&role| model.is(role)).map(task).collect()
}

/// The figure by which training keeps its best model: the mean over its roles.
pub fn selection_figure(model: &Model, validation: &Dialogues) -> Result<Figure> {
    let tasks = chief_tasks(model, validation)?;
    let chief: Vec<_> = tasks
        .iter()
        .filter_map(|task| task.figures("validation", |_| true).into_iter().next())
        .collect();
    let first = chief.first().context("the validation dialogues hold nothing to measure")?;
    Ok(Figure {
        task: chief.iter().map(|figure| figure.task.as_str()).collect::<Vec<_>>().join("; "),
        value: chief.iter().map(|figure| figure.value).sum::<f64>() / chief.len() as f64,
        ..first.clone()
    })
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
