//! `eval`: a model's figures on held-out dialogues.

pub mod compare;
mod control;
mod floors;
mod html;
mod measures;
mod outcomes;
mod plot;
mod replies;
mod report;
mod resample;
mod tasks;
mod tfidf;
mod vectors;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use model_core::{Engine, Figure, Model, Role};

use crate::corpus::{Corpus, DATA_HELP, Dialogues, Split, find_leaks};
use crate::device::DeviceArgs;
use crate::input::ReadArgs;
use crate::output::{Format, FormatArgs, Record, Row, Writer, number, text};
use crate::terminal::note;
use crate::{files, models};
pub use outcomes::PERPLEXITY;
use outcomes::Task;
pub use replies::{ControlArgs, open_tagger};
use report::Report;

pub const HELP: &str = "What is measured depends on the model:
  a tagger     each turn's act, as written and as bare text (lower case, no punctuation)
  a predictor  the next act, with the true past acts (gold acts) and without (text only); one that
               was trained to is also measured knowing who speaks next
  a generator  the perplexity of the reference replies, and control: how often the judge finds the
               requested act in a reply. A fine-tuned generator decodes as `reply` does; the
               papers' as in the paper (greedy, sample at temperature 1, and beam)

`official` is the whole split. `unleaked` leaves out the dialogues that also stand in the training
split. Accuracy and F1 are percentages; low and high bound a 95% interval. Results are a table
unless --format says otherwise. The two reports replace earlier ones of the same name, and quote
some of the dialogues.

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
    /// The split to measure on. Dialogues with no splits are used whole, unless the model was
    /// trained on them: then they are split as they were in training
    #[arg(long, value_enum, default_value = "test")]
    split: Split,
    /// Use dialogues with no splits whole, even if the model was trained on them
    #[arg(long, conflicts_with = "split")]
    whole: bool,
    /// Where to write the reports, NAME.html and NAME.json [default: reports/MODEL-SPLIT]
    #[arg(long, value_name = "NAME")]
    report: Option<PathBuf>,
    /// Write no reports
    #[arg(long, conflicts_with = "report")]
    no_report: bool,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(clap::Args)]
pub struct JudgeArgs {
    /// The model that judges replies, and supplies past acts to a predictor that cannot tag
    /// [default: the built-in judge]
    #[arg(long, visible_alias = "judge", value_name = "M")]
    pub tagger: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let (device, _) = args.device.open()?;
    let mut model = models::open_with_curve(&args.model, &device)?;
    model.card.held_out.take_if(|_| args.whole);
    let named =
        || Path::new("reports").join(format!("{}-{}", models::file_name(&model), args.split));
    let report = (!args.no_report).then(|| args.report.clone().unwrap_or_else(named));
    report
        .iter()
        .flat_map(|name| report_files(name))
        .try_for_each(|path| files::refuse_input(&path, &args.data))?;
    let corpus = Corpus::open_for(&args.data, &args.read, &model.card)?;
    let figures = measure(
        &model,
        &corpus,
        args.split,
        &args.control,
        &args.judge,
        report.as_deref(),
        &device,
    )?;
    Writer::with_default(&args.format, Format::Table).write(&figures)
}

pub fn report_files(name: &Path) -> [PathBuf; 2] {
    ["html", "json"].map(|kind| name.with_added_extension(kind))
}

/// Every figure that applies to `model`. With `report`, it writes the reports under that name.
pub fn measure(
    model: &Model,
    corpus: &Corpus,
    split: Split,
    control: &ControlArgs,
    judge: &JudgeArgs,
    report: Option<&Path>,
    device: &Device,
) -> Result<Vec<Figure>> {
    let mut trial = Trial::open(model, corpus, split, judge, device)?;
    trial.run(control, report.is_some(), device)?;
    let figures = trial.figures(&trial.tasks);
    if let Some([html, json]) = report.map(report_files) {
        let report = Report::new(&trial, figures.clone())?;
        files::write_atomically(&html, html::page(&report).as_bytes())?;
        files::write_atomically(&json, &serde_json::to_vec(&report)?)?;
        note(format!("wrote {} and {}", html.display(), json.display()));
    }
    Ok(figures)
}

/// A model on one split of a corpus.
struct Trial<'a> {
    model: &'a Model,
    /// The model, and the judge if it cannot tag.
    engine: Engine,
    corpus: &'a Corpus,
    dialogues: Dialogues,
    /// Where the corpus has a training split, and another is measured.
    train: Option<Dialogues>,
    /// Each set of dialogues that gets figures, with its label. The first is all of them.
    subsets: Vec<(String, Vec<bool>)>,
    tasks: Vec<Task>,
    /// Each way of doing a task with no network, with its name.
    floors: Vec<(&'static str, Task)>,
}

impl<'a> Trial<'a> {
    fn open(
        model: &'a Model,
        corpus: &'a Corpus,
        split: Split,
        judge: &JudgeArgs,
        device: &Device,
    ) -> Result<Self> {
        let dialogues = corpus.read(split, Some(&model.card.acts))?;
        let train = split != Split::Train && corpus.has(Split::Train);
        let train = train.then(|| corpus.read(Split::Train, None)).transpose()?;
        let label =
            if corpus.has(split) { format!("{split}, official") } else { "whole file".into() };
        let mut subsets = vec![(label, vec![true; dialogues.len()])];
        if let Some(train) = &train {
            let unleaked = find_leaks(train, &dialogues).into_iter().map(|leaked| !leaked);
            subsets.push((format!("{split}, unleaked"), unleaked.collect()));
        }
        let engine = with_judge(model, judge, device)?;
        Ok(Self {
            model,
            engine,
            corpus,
            dialogues,
            train,
            subsets,
            tasks: Vec::new(),
            floors: Vec::new(),
        })
    }

    fn run(&mut self, control: &ControlArgs, with_floors: bool, device: &Device) -> Result<()> {
        control.check()?;
        let Self { model, engine, dialogues, tasks, .. } = self;
        *tasks = chief_tasks(model, dialogues)?;
        let judge = engine.model(Role::Tagger).ok();
        match judge {
            None => note(
                "the built-in judge has other acts; give --judge for the figures that need one",
            ),
            Some(judge) if model.is(Role::Generator) => {
                tasks.extend(control.tasks(model, judge, dialogues, device)?)
            }
            Some(_) if model.is(Role::Predictor) => {
                tasks.extend(tasks::next_act_from_text(model, engine, dialogues)?)
            }
            Some(_) => {}
        }
        if model.is(Role::Tagger) {
            tasks.push(tasks::tag_bare(model, dialogues)?);
        }
        let measured =
            tasks.iter().flat_map(|task| &task.outcomes).any(|outcome| outcome.items > 0);
        ensure!(
            measured,
            "there is nothing to measure: that needs turns with acts, in dialogues of two turns or more"
        );

        if let Some(train) = self.train.as_ref().filter(|_| with_floors) {
            let replies = judge.map(|judge| control.control(judge, dialogues));
            self.floors = floors::floors(model, train, dialogues, replies)?;
        }
        let floors = self.floors.iter_mut().map(|(_, task)| task);
        control.add_likeness(tasks.iter_mut().chain(floors).collect(), dialogues)
    }

    fn figures(&self, tasks: &[Task]) -> Vec<Figure> {
        let of_task = |task: &Task| {
            let subsets = self.subsets.iter();
            subsets
                .flat_map(|(label, kept)| task.figures(label, |at| kept[at], true))
                .collect::<Vec<_>>()
        };
        tasks.iter().flat_map(of_task).collect()
    }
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

/// The tasks of each of the model's roles that need no second model.
fn chief_tasks(model: &Model, dialogues: &Dialogues) -> Result<Vec<Task>> {
    let mut all = Vec::new();
    for role in Role::ALL.into_iter().filter(|&role| model.is(role)) {
        match role {
            Role::Tagger => all.push(tasks::tag(model, dialogues)?),
            Role::Predictor => all.extend(tasks::next_act_from_gold(model, dialogues)?),
            Role::Generator => all.push(tasks::reference_replies(model, dialogues)?),
        }
    }
    Ok(all)
}

/// The figure by which training keeps its best model: the mean over its chief tasks.
pub fn selection_figure(model: &Model, validation: &Dialogues) -> Result<Figure> {
    let tasks = chief_tasks(model, validation)?;
    let chief = |task: &Task| task.figures("validation", |_| true, false).into_iter().next();
    let chief: Vec<_> = tasks.iter().filter_map(chief).collect();
    let first = chief.first().context("the validation dialogues hold nothing to measure")?;
    Ok(Figure {
        task: chief.iter().map(|figure| figure.task.as_str()).collect::<Vec<_>>().join("; "),
        value: chief.iter().map(|figure| figure.value).sum::<f64>() / chief.len() as f64,
        ..first.clone()
    })
}

/// Grows as a selection figure gets better.
pub fn merit(figure: &Figure) -> f64 {
    if figure.measure == PERPLEXITY { -figure.value } else { figure.value }
}

pub fn describe(figure: &Figure) -> String {
    format!("{} {} {:.2}", figure.dialogues, figure.measure, figure.value)
}

/// `value`, to as many places as suit `figure`.
fn shown(figure: &Figure, value: f64) -> String {
    let decimals = if figure.value < 1.0 { 3 } else { 2 };
    format!("{value:.decimals$}")
}

fn next_speaker(known: Option<bool>) -> &'static str {
    known.map_or("", |known| if known { "known" } else { "unknown" })
}

impl Record for Figure {
    fn rows(&self, _: Format) -> Vec<Row> {
        let end = |at: usize| self.interval.map_or(String::new(), |ends| shown(self, ends[at]));
        vec![vec![
            text("task", &self.task),
            text("dialogues", &self.dialogues),
            number("items", self.items),
            text("measure", &self.measure),
            number("value", shown(self, self.value)),
            number("low", end(0)),
            number("high", end(1)),
            text("next speaker", next_speaker(self.next_speaker_known)),
        ]]
    }
}
