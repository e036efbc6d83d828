//! `train`: one loop for every recipe.

mod batches;
mod calibration;
mod checkpoint;
mod optimiser;
mod start;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use burn::prelude::*;
use indicatif::HumanDuration;
use model_core::Model;
use model_core::models::word_count;

use crate::corpus::{Corpus, DATA_HELP, Dialogues, branching, find_leaks};
use crate::device::DeviceArgs;
use crate::progress::Progress;
use crate::recipe::Recipe;
use crate::terminal::{note, print};
use crate::{eval, files};
use batches::Batches;
pub use checkpoint::{BEST_MODEL, is_checkpoint};
use checkpoint::{RunFolder, State, Validation};
use optimiser::Optimiser;
pub use optimiser::gradients;

pub const HELP: &str = "The built-in recipes:
  minilm  fine-tunes MiniLM to tag turns and predict the next act
  smollm  fine-tunes SmolLM2 to write replies under an act
  judge   from scratch: tags turns, and judges whether a reply has the act that was asked for
  cmb     from scratch: predicts the next turn's act
  ncm     from scratch: writes replies under an act

The run's folder gets model.safetensors, the best model on the validation dialogues so far, and
checkpoint.safetensors. A run can be stopped at any moment and carried on with --resume.

Examples:
  actwise train judge                        download DailyDialog and train on it
  actwise train ncm --data corpora/dailydialog --out runs/first
  actwise train ncm --data corpora/dailydialog --out runs/first --resume
  actwise train cmb --preset paper           the paper's sizes
  actwise train my-recipe.toml --data my-dialogues.jsonl";

#[derive(clap::Args)]
#[group(id = "train")]
pub struct Args {
    /// minilm, smollm, judge, cmb, ncm, or the path of a TOML recipe
    recipe: PathBuf,
    #[arg(long, value_name = "PATH", help = format!("{DATA_HELP} [default: the recipe's]"))]
    data: Option<PathBuf>,
    /// The run's folder [default: runs/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Apply one of the recipe's presets, such as `paper`
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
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
}

struct Run {
    folder: RunFolder,
    state: State,
    model: Model,
    optimiser: Optimiser,
    batches: Batches,
    validation: Dialogues,
    device: Device,
}

pub fn run(args: &Args) -> Result<()> {
    let mut run = Run::prepare(args)?;
    let total = run.batches.count();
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
        note(format!("best: step {}, {}", best.step, eval::describe(&best.figure)));
        print(format!("{}\n", run.folder.best_model().display()))?;
    }
    Ok(())
}

impl Run {
    fn prepare(args: &Args) -> Result<Self> {
        let recipe = Recipe::load(&args.recipe, args.preset.as_deref())?;
        let corpus = Corpus::open(args.data.as_deref().unwrap_or(recipe.data.as_ref()))?;
        let (train, validation, acts) = corpus.read_for_training()?;
        let source = recipe
            .added
            .as_ref()
            .filter(|added| added.passes > 0.0)
            .map(|added| added.data.clone());
        let added = source.as_ref().map(|source| branching::read(source, &acts)).transpose()?;
        let mut data = serde_json::to_vec(&(&train, &validation))?;
        added.iter().try_for_each(|added| serde_json::to_writer(&mut data, added))?;
        let data_sha256 = files::sha256(&data);
        let mut validation = unleaked(&train, validation);
        validation.truncate(recipe.training.validation_dialogues.unwrap_or(usize::MAX));
        let short = train.iter().filter(|turns| turns.len() < 2).count();
        ensure!(
            short < train.len(),
            "training needs dialogues of two turns or more, besides those held out"
        );
        ensure!(
            validation.iter().any(|turns| turns.len() > 1),
            "validation needs a dialogue of two turns or more"
        );
        if short > 0 {
            note(format!("leaving out {short} dialogues of a single turn"));
        }

        let (device, device_name) = args.device.open()?;
        let device = device.autodiff();
        let name =
            args.preset.iter().fold(recipe.name.clone(), |name, preset| format!("{name}-{preset}"));
        let out = args.out.clone().unwrap_or_else(|| Path::new("runs").join(&name));
        let folder = RunFolder::open(&out, args.resume)?;
        let mut optimiser = Optimiser::new(&recipe.training);
        let (state, model) = if args.resume {
            let (state, mut tensors) = folder.load_checkpoint()?;
            ensure!(
                state.recipe == recipe,
                "{} was trained with another recipe or preset",
                out.display()
            );
            ensure!(
                state.data_sha256 == data_sha256,
                "{} was trained on other data",
                out.display()
            );
            optimiser.restore(&mut tensors, state.steps_done, &device.clone().inner())?;
            let model = Model::with_weights(state.card.clone(), tensors, &device)?;
            note(format!("resuming after step {}", state.steps_done));
            (state, model)
        } else {
            let mut credit = corpus.credit();
            if source.as_deref() == Some(branching::EVERYDAY) {
                credit.credit += &format!("; with {}", branching::EVERYDAY_CREDIT);
            }
            let (card, weights) = start::start(&recipe, name, &train, acts, credit)?;
            let model = Model::with_weights(card.clone(), weights, &device)?;
            (State { recipe, data_sha256, steps_done: 0, validations: Vec::new(), card }, model)
        };
        let batches = Batches::new(&model, &train, &added.unwrap_or_default(), &state.recipe)?;
        note(format!(
            "training {} ({:.1}M weights) on {device_name}: {} dialogues, {} steps; validating on {}",
            state.card.name,
            model.network.num_params() as f64 / 1e6,
            train.len() - short,
            batches.count(),
            validation.len(),
        ));
        Ok(Self { folder, state, model, optimiser, batches, validation, device })
    }

    fn train(&mut self, last: usize, checkpoint_seconds: u64) -> Result<()> {
        if self.state.steps_done == 0 {
            // So that --resume works however early the run is killed.
            self.save_checkpoint()?;
        }
        let training = self.state.recipe.training.clone();
        let total = self.batches.count();
        let validations = training.epochs.saturating_mul(training.validations_per_epoch).min(total);
        let mut progress = Progress::new(self.state.steps_done as u64, Some(last as u64));
        let (mut words, mut losses, mut saved) = (0, Vec::new(), Instant::now());
        let mut stepping = Duration::ZERO;
        for step in self.state.steps_done..last {
            let begun = Instant::now();
            let batch = self.batches.get(step);
            self.device.seed(self.batches.seed(step));
            let loss = self.model.network.abilities().loss(&batch);
            let pace = training.pace(step, total);
            let stepped = self.optimiser.step(self.model.network.clone(), &loss, pace);
            let done = step + 1;
            self.model.network = stepped.with_context(|| format!("step {done}"))?;
            self.state.steps_done = done;

            losses.push(f64::from(loss.try_into_scalar::<f32>()?));
            stepping += begun.elapsed();
            words += batch
                .clean
                .iter()
                .chain(&batch.branches)
                .map(|turns| word_count(turns))
                .sum::<usize>();
            let status = format!(
                "step {done}/{last}, epoch {}, loss {:.3}, {:.0} words/s",
                self.batches.epoch(step),
                mean(&losses[losses.len().saturating_sub(50)..]),
                words as f64 / stepping.as_secs_f64(),
            );
            progress.show(done as u64, status);

            let validate = done == last || done * validations / total > step * validations / total;
            if validate {
                let report = self.validate(mean(&std::mem::take(&mut losses)))?;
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
        self.folder.save_checkpoint(&self.state, tensors)
    }

    /// Measures the model, keeps it if it is the best so far, and says how it went.
    fn validate(&mut self, training_loss: f64) -> Result<String> {
        // It is measured as it will be exported, and kept as it is.
        let (mut card, weights) = (self.model.card.clone(), self.model.network.weights());
        let mut quantised = weights.clone();
        self.model.network.quantise(&mut quantised, true);
        let model = Model::with_weights(card.clone(), quantised, &self.device.clone().inner())?;
        let (step, figure) =
            (self.state.steps_done, eval::selection_figure(&model, &self.validation)?);
        let mut report =
            format!("step {step}: training loss {training_loss:.3}, {}", eval::describe(&figure));
        if self.best().is_none_or(|best| eval::merit(&figure) > eval::merit(&best.figure)) {
            if self.state.recipe.training.calibrate {
                card.temperatures = Some(calibration::temperatures(&model, &self.validation)?);
            }
            self.folder.save_best(&card, weights)?;
            report += ", the best so far";
        }
        self.state.validations.push(Validation { step, training_loss, figure });
        Ok(report)
    }

    /// The earliest of the best validations.
    fn best(&self) -> Option<&Validation> {
        let merit = |validation: &Validation| eval::merit(&validation.figure);
        self.state.validations.iter().rev().max_by(|a, b| merit(a).total_cmp(&merit(b)))
    }
}

/// Selecting on leaked dialogues would reward learning by heart.
fn unleaked(train: &Dialogues, validation: Dialogues) -> Dialogues {
    let leaks = find_leaks(train, &validation);
    if !leaks.contains(&false) {
        note(
            "every validation dialogue also stands in the training data, so its figures will flatter",
        );
        return validation;
    }
    validation
        .into_iter()
        .zip(leaks)
        .filter(|(_, leaked)| !leaked)
        .map(|(turns, _)| turns)
        .collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
