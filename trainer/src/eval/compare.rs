//! `compare`: several models' reports side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::measures::Confusion;
use super::next_speaker;
use super::outcomes::rounded;
use super::plot::{Series, plot};
use super::report::{Details, Report};
use super::resample::intervals;
use crate::files;
use crate::output::{Format, FormatArgs, Record, Row, Writer, number, text};

pub const HELP: &str =
    "Each model's accuracy and macro-F1 are set against the first's, on the tasks that they share.
Both are measured on the same resamples of the dialogues. A gain whose 95% interval, low to high,
holds zero is within noise.

Examples:
  actwise compare reports/tanaka-test.json reports/cmb-test.json
  actwise compare reports/cost-*.json --task 'next act, gold acts' --plot trade.svg";

#[derive(clap::Args)]
#[group(id = "compare")]
pub struct Args {
    /// JSON reports from `actwise eval`, all on the same dialogues
    #[arg(required = true, num_args = 2.., value_name = "REPORT")]
    reports: Vec<PathBuf>,
    /// Only this task
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Plot the task's macro-F1 against its accuracy, as SVG. A line joins models whose names
    /// differ only in a closing number
    #[arg(long, value_name = "FILE", requires = "task")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Gain {
    task: String,
    dialogues: String,
    next_speaker_known: Option<bool>,
    model: String,
    measure: &'static str,
    value: f64,
    gain: f64,
    interval: Option<[f64; 2]>,
}

const MEASURES: [&str; 2] = ["accuracy", "macro-F1"];

fn measure(task: &Details, dialogues: &[usize]) -> [f64; 2] {
    let confusion =
        Confusion::new(task.acts.len(), dialogues.iter().flat_map(|&at| &task.answers[at]));
    [100.0 * confusion.accuracy(), 100.0 * confusion.mean(false).f1]
}

fn read(path: &Path) -> Result<Report> {
    let text = files::read_text(path)?;
    let parse = || {
        let report: Report = serde_json::from_str(&text)?;
        let sound = |task: &Details| {
            task.answers.iter().flatten().all(|&(right, given)| right.max(given) < task.acts.len())
                && report.subsets.iter().all(|(_, kept)| kept.len() == task.answers.len())
        };
        ensure!(report.tasks.iter().all(sound), "its answers do not match its acts and dialogues");
        Ok(report)
    };
    parse().with_context(|| format!("{} is not a JSON report from `actwise eval`", path.display()))
}

pub fn run(args: &Args) -> Result<()> {
    let reports: Vec<_> = args.reports.iter().map(|path| read(path)).collect::<Result<_>>()?;
    let (first, mut gains) = (&reports[0], Vec::new());
    for base in
        first.tasks.iter().filter(|base| args.task.as_ref().is_none_or(|name| base.task == *name))
    {
        for (label, kept) in &first.subsets {
            let picks: Vec<_> =
                (0..kept.len()).filter(|&at| kept[at] && !base.answers[at].is_empty()).collect();
            for (report, path) in reports.iter().zip(&args.reports).filter(|_| !picks.is_empty()) {
                let Some(task) = report.tasks.iter().find(|task| task.task == base.task) else {
                    continue;
                };
                let same_items =
                    task.answers.iter().map(Vec::len).eq(base.answers.iter().map(Vec::len));
                ensure!(
                    report.data_sha256 == first.data_sha256 && same_items,
                    "{} and {} were not measured on the same items",
                    args.reports[0].display(),
                    path.display()
                );
                let gain = |picks: &[usize]| {
                    let [own, base] = [task, base].map(|task| measure(task, picks));
                    vec![own[0] - base[0], own[1] - base[1]]
                };
                let (values, found, intervals) =
                    (measure(task, &picks), gain(&picks), intervals(&picks, 2, gain));
                gains.extend((0..2).map(|at| Gain {
                    task: task.task.clone(),
                    dialogues: label.clone(),
                    next_speaker_known: task.next_speaker_known,
                    model: report.model.clone(),
                    measure: MEASURES[at],
                    value: rounded(values[at]),
                    gain: rounded(found[at]),
                    interval: intervals[at].map(|ends| ends.map(rounded)),
                }));
            }
        }
    }
    let tasks: Vec<_> = first.tasks.iter().map(|task| task.task.as_str()).collect();
    ensure!(
        !gains.is_empty(),
        "there is nothing to compare; the first report's tasks are {tasks:?}"
    );
    if let Some(path) = &args.plot {
        files::write_atomically(path, trade(&gains).as_bytes())?;
    }
    Writer::with_default(&args.format, Format::Table).write(&gains)
}

/// `gains` are those of one task.
fn trade(gains: &[Gain]) -> String {
    let Gain { task, dialogues, .. } = &gains[0];
    let models: Vec<_> = gains.chunks(2).filter(|both| both[0].dialogues == *dialogues).collect();
    // What all the names but the first open with says nothing.
    let names = || models.iter().skip(1).map(|both| both[0].model.as_str());
    let shared = names().next().and_then(|name| name.rfind('-').map(|end| &name[..=end]));
    let shared =
        shared.filter(|shared| names().all(|name| name.starts_with(shared))).unwrap_or_default();
    let family =
        |both: &[Gain]| both[0].model.trim_end_matches(|c: char| c.is_ascii_digit()).to_string();
    let series = |models: &[&[Gain]]| Series {
        points: models.iter().map(|both| [both[0].value, both[1].value]).collect(),
        labels: models.iter().map(|both| both[0].model.trim_start_matches(shared).into()).collect(),
        guide: false,
    };
    let all: Vec<_> = models.chunk_by(|a, b| family(a) == family(b)).map(series).collect();
    plot([&format!("accuracy: {task} ({dialogues})"), "macro-F1"], &all)
}

impl Record for Gain {
    fn rows(&self, _: Format) -> Vec<Row> {
        let end =
            |at: usize| self.interval.map_or(String::new(), |ends| format!("{:.2}", ends[at]));
        vec![vec![
            text("task", &self.task),
            text("dialogues", &self.dialogues),
            text("model", &self.model),
            text("measure", self.measure),
            number("value", format!("{:.2}", self.value)),
            number("gain", format!("{:.2}", self.gain)),
            number("low", end(0)),
            number("high", end(1)),
            text("next speaker", next_speaker(self.next_speaker_known)),
        ]]
    }
}
