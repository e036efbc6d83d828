//! `train`: one loop for every recipe.

mod adversarial;
mod batches;
mod calibration;
mod checkpoint;
mod finish;
mod optimiser;
mod policy;
mod prepare;
mod replicas;
mod rewards;
mod start;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use burn::prelude::*;
use indicatif::HumanDuration;
use model_core::Model;
use model_core::models::Batch;

use crate::corpus::{Corpus, DATA_HELP, Dialogues};
use crate::device::DeviceArgs;
use crate::eval;
use crate::input::ReadArgs;
use crate::progress::Progress;
use crate::recipe::{Keep, Recipe};
use crate::terminal::{note, print};
pub use adversarial::Adversarial;
use adversarial::Adversary;
use batches::Batches;
pub use checkpoint::{BEST_MODEL, EXPORTED, curve, is_checkpoint, is_run};
use checkpoint::{RunFolder, State, Validation};
use optimiser::Optimiser;
pub use optimiser::gradients;
pub use replicas::Replicas;

pub const HELP: &str =
    "For your own dialogues, these size themselves to the data, and end with a report:
  predictor              tags turns and predicts the next act, in any language
  generator              writes replies under an act
  predictor-multilingual, scratch-tagger, scratch-predictor, scratch-generator
                         the same on a multilingual checkpoint, or on none

The recipes of the shipped models and the papers:
  minilm, minilm-swda9   fine-tune MiniLM to tag turns and predict the next act
  smollm, smollm-polish  fine-tune SmolLM2 to write replies under an act
  judge                  from scratch: tags turns, and judges replies
  tanaka, ulayer, clayer, cmb
                         from scratch: predict the next turn's act
  cost-sensitive         makes such a predictor name rare acts too
  ncm, ncm-emotion       from scratch: write replies under an act, and under an emotion too
  adversarial-implicit, adversarial-explicit, smollm-adversarial
                         train a generator against a discriminator

The run's folder gets model.safetensors, the best model on the validation dialogues so far, and
checkpoint.safetensors. A run can be stopped at any moment and carried on with --resume.

Examples:
  actwise train predictor --data chats.csv
  actwise train generator --data chats.xlsx --text-column Said
  actwise train judge                        download DailyDialog and train on it
  actwise train ncm --data corpora/dailydialog --out runs/first --resume
  actwise train cmb --preset paper           the paper's sizes
  actwise train tanaka --preset swda9        on Switchboard's nine classes
  actwise train adversarial-explicit --from runs/first
  actwise train my-recipe.toml --data my-dialogues.jsonl";

#[derive(clap::Args)]
#[group(id = "train")]
pub struct Args {
    /// A built-in recipe, or the path of a TOML recipe
    recipe: PathBuf,
    #[arg(long, value_name = "PATH", help = format!("{DATA_HELP} [default: the recipe's]"))]
    data: Option<PathBuf>,
    /// The run's folder [default: runs/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Apply one of the recipe's presets, such as `paper`; may be repeated
    #[arg(long, value_name = "NAME")]
    preset: Vec<String>,
    /// Carry on from this trained model, in place of the recipe's start
    #[arg(long, value_name = "M")]
    from: Option<PathBuf>,
    /// Fine-tune this checkpoint, a name on Hugging Face or a folder, in place of the recipe's
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    base: Option<String>,
    /// Make this many epochs, in place of the recipe's length
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    epochs: Option<u16>,
    /// The tagger that judges a generator's replies in the closing report [default: one with the
    /// same acts, in a run beside this one]
    #[arg(long, value_name = "M")]
    judge: Option<PathBuf>,
    /// Stop once the run has made this many steps in all; the learning-rate schedule stays whole
    #[arg(long, value_name = "N")]
    max_steps: Option<std::num::NonZeroUsize>,
    /// Carry on from the checkpoint in the run's folder
    #[arg(long)]
    resume: bool,
    /// Time between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    checkpoint_every: u64,
    #[command(flatten)]
    device: DeviceArgs,
    /// Share each batch among this many graphics cards
    #[arg(long, value_name = "N", conflicts_with = "device", value_parser = clap::value_parser!(u8).range(1..))]
    gpus: Option<u8>,
    #[command(flatten)]
    read: ReadArgs,
}

struct Run {
    folder: RunFolder,
    state: State,
    model: Model,
    optimiser: Optimiser,
    batches: Batches,
    adversary: Option<Adversary>,
    replicas: Option<Replicas>,
    corpus: Corpus,
    validation: Dialogues,
    device: Device,
}

pub fn run(args: &Args) -> Result<()> {
    // A wrong name should not wait for the end of the run.
    args.judge.iter().try_for_each(|judge| eval::open_tagger(judge, &Device::flex()).map(drop))?;
    let mut run = Run::prepare(args)?;
    let total = run.steps();
    let last = args.max_steps.map_or(total, |most| total.min(most.get()));
    if run.state.steps_done < last {
        run.train(last, args.checkpoint_every)?;
    } else {
        note(format!(
            "nothing to do: the run has made {} of its {total} steps",
            run.state.steps_done
        ));
    }
    if let Some(best) = run.best() {
        note(format!("kept: step {}, {}", best.step, eval::describe(&best.figure)));
        print(format!("{}\n", run.folder.best_model().display()))?;
    }
    if run.state.recipe.finish && run.state.steps_done == total {
        let Run { folder, corpus, device, .. } = run;
        finish::finish(folder.path(), &corpus, args.judge.as_deref(), &device.inner())?;
    }
    Ok(())
}

impl Run {
    fn steps(&self) -> usize {
        self.state.recipe.adversarial.as_ref().map_or(self.batches.count(), Adversarial::steps)
    }

    /// Whether the model is due to be validated once `done` steps are made.
    fn is_due(&self, done: usize) -> bool {
        let Recipe { training, adversarial, .. } = &self.state.recipe;
        // The generator stays as it is while a discriminator is pre-trained.
        let idle = adversarial.as_ref().map_or(0, Adversarial::pretraining);
        let total = self.steps() - idle;
        let count = training.epochs.saturating_mul(training.validations_per_epoch).min(total);
        let passed = |done: usize| done.saturating_sub(idle) * count / total;
        done == idle || passed(done) > passed(done - 1)
    }

    fn step(&mut self, step: usize) -> Result<Step> {
        self.device.seed(self.batches.seed(step));
        let Self { model, optimiser, batches, .. } = self;
        match &mut self.adversary {
            Some(adversary) => adversary.step(step, model, optimiser, batches),
            None => {
                let pace = self.state.recipe.training.pace(step, batches.count());
                let stage = format!("epoch {}", batches.epoch(step));
                let batch = batches.get(step);
                let Some(replicas) = &self.replicas else {
                    return Ok(Step { stage, ..teach(model, optimiser, &batch, pace)? });
                };
                let (loss, gradients) = replicas.learn(&model.network, &batch)?;
                optimiser.follow(&mut model.network, gradients, pace, false)?;
                Ok(Step { stage, loss: loss.into(), words: batch.words(), more: Vec::new() })
            }
        }
    }

    fn train(&mut self, last: usize, checkpoint_seconds: u64) -> Result<()> {
        if self.state.steps_done == 0 {
            // So that --resume works however early the run is killed.
            self.save_checkpoint()?;
        }
        // A validation that only `--max-steps` caused must leave no trace.
        let early = self.state.validations.last().is_some_and(|last| !self.is_due(last.step));
        self.state.validations.pop_if(|_| early);
        self.folder.restore_best()?;
        let mut progress = Progress::new(self.state.steps_done as u64, Some(last as u64));
        let (mut words, mut steps, mut saved) = (0, Vec::new(), Instant::now());
        let mut stepping = Duration::ZERO;
        for step in self.state.steps_done..last {
            let begun = Instant::now();
            let done = step + 1;
            let made = self.step(step).with_context(|| format!("step {done}"))?;
            self.state.steps_done = done;
            stepping += begun.elapsed();
            words += made.words;
            let stage = made.stage.clone();
            steps.push(made);
            let status = format!(
                "step {done}/{last}, {stage}, loss {:.3}, {:.0} words/s",
                mean(steps.iter().rev().take(50).map(|step| step.loss)),
                words as f64 / stepping.as_secs_f64(),
            );
            progress.show(done as u64, status);

            let validate = done == last || self.is_due(done);
            if validate {
                let report = self.validate(&std::mem::take(&mut steps))?;
                progress
                    .note(format!("{report} ({words} words in {:.1} s)", stepping.as_secs_f64()));
            }
            if validate || saved.elapsed().as_secs() >= checkpoint_seconds {
                self.save_checkpoint()?;
                saved = Instant::now();
            }
        }
        progress.note(format!("trained for {}", HumanDuration(progress.elapsed())));
        Ok(())
    }

    fn save_checkpoint(&self) -> Result<()> {
        let mut tensors = self.model.network.weights();
        tensors.extend(self.optimiser.moments());
        tensors.extend(self.adversary.iter().flat_map(Adversary::tensors));
        self.folder.save_checkpoint(&self.state, tensors)
    }

    /// Measures the model, keeps it if it is the best so far, and says how it went.
    fn validate(&mut self, steps: &[Step]) -> Result<String> {
        // It is measured as it will be exported, and kept as it is.
        let (mut card, weights) = (self.model.card.clone(), self.model.network.weights());
        let mut quantised = weights.clone();
        self.model.network.quantise(&mut quantised, true);
        let model = Model::with_weights(card.clone(), quantised, &self.device.clone().inner())?;
        let keep = self.state.recipe.training.keep;
        let figure = eval::selection_figure(&model, &self.validation)?;
        let (step, training_loss) =
            (self.state.steps_done, mean(steps.iter().map(|step| step.loss)));
        let mut logged = BTreeMap::<_, Vec<_>>::new();
        for &(name, value) in steps.iter().flat_map(|step| &step.more) {
            logged.entry(name).or_default().push(value);
        }
        let more: BTreeMap<_, _> = logged
            .into_iter()
            .map(|(name, all)| (name.to_string(), mean(all.into_iter())))
            .collect();
        let mut report = format!("step {step}: training loss {training_loss:.3}, ");
        report.extend(more.iter().map(|(name, value)| format!("{name} {value:.3}, ")));
        report += &eval::describe(&figure);
        self.state.validations.push(Validation { step, training_loss, figure, more });
        if self.best().is_some_and(|best| best.step == step) {
            if self.state.recipe.training.calibrate {
                card.temperatures = Some(calibration::temperatures(&model, &self.validation)?);
            }
            if !self.is_due(step) {
                self.folder.set_best_aside()?;
            }
            self.folder.save_best(&card, weights)?;
            report += if keep == Keep::Last { "" } else { ", the best so far" };
        }
        Ok(report)
    }

    /// The validation of the model that is kept: the last, or the latest of the best.
    fn best(&self) -> Option<&Validation> {
        let merit = |validation: &Validation| eval::merit(&validation.figure);
        let all = &self.state.validations;
        match self.state.recipe.training.keep {
            Keep::Last => all.last(),
            Keep::Best => all.iter().max_by(|a, b| merit(a).total_cmp(&merit(b))),
        }
    }
}

/// What one step of a run did.
#[derive(Default)]
struct Step {
    stage: String,
    loss: f64,
    words: usize,
    /// Other values to log, by name.
    more: Vec<(&'static str, f64)>,
}

/// Makes `model` a little likelier to give what `batch` does.
fn teach(model: &mut Model, optimiser: &mut Optimiser, batch: &Batch, pace: f64) -> Result<Step> {
    let loss = model.network.abilities().loss(batch);
    optimiser.step(&mut model.network, &loss, pace)?;
    Ok(Step {
        loss: loss.try_into_scalar::<f32>()?.into(),
        words: batch.words(),
        ..Step::default()
    })
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}
