//! From the flags to a run that is ready for its next step.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::prelude::*;
use model_core::Model;

use super::adversarial::{self, Adversary};
use super::batches::Batches;
use super::checkpoint::{RunFolder, State};
use super::optimiser::Optimiser;
use super::{Args, Replicas, Run, start};
use crate::corpus::{Corpus, Dialogues, Split, branching, find_leaks};
use crate::hub::Checkpoint;
use crate::recipe::Recipe;
use crate::terminal::note;
use crate::{device, files};

/// A recipe gives way to its `other_languages` when this share of the turns is unfamiliar.
const UNFAMILIAR_SHARE: f64 = 0.25;

impl Args {
    fn recipe(&self, source: &Path, presets: &[String]) -> Result<Recipe> {
        let mut recipe = Recipe::load(source, presets)?;
        if self.from.is_some() {
            recipe = Recipe {
                from: self.from.clone(),
                model: None,
                base: None,
                vocabulary: None,
                ..recipe
            };
        }
        if self.base.is_some() {
            recipe.base.clone_from(&self.base);
        }
        if let Some(epochs) = self.epochs {
            (recipe.training.epochs, recipe.training.budget) = (epochs.into(), None);
        }
        Ok(recipe)
    }

    /// `recipe`, unless it names another for dialogues that its base cannot read.
    fn suited(&self, recipe: Recipe, train: &Dialogues) -> Result<Recipe> {
        let (Some(other), Some(base), None) = (&recipe.other_languages, &recipe.base, &self.base)
        else {
            return Ok(recipe);
        };
        let offline = "with no network, give --base a folder, or train a `scratch-` recipe";
        let tokeniser = Checkpoint::find(base)?.tokeniser().context(offline)?;
        let some = train.iter().step_by(train.len().div_ceil(500));
        let turns: Vec<_> = some
            .flat_map(|turns| {
                tokeniser.unfamiliar(turns.iter().take(200).map(|turn| turn.text.as_str()))
            })
            .collect();
        let share =
            turns.iter().filter(|&&unfamiliar| unfamiliar).count() as f64 / turns.len() as f64;
        if share < UNFAMILIAR_SHARE {
            return Ok(recipe);
        }
        note(format!(
            "{:.0}% of the turns are mostly outside the vocabulary of {base}, so the recipe {} is used; --base overrides that",
            100.0 * share,
            other.display()
        ));
        self.recipe(other, &[])
    }
}

impl Run {
    pub(super) fn prepare(args: &Args) -> Result<Self> {
        let recipe = args.recipe(&args.recipe, &args.preset)?;
        let data = args.data.as_deref().or(recipe.data.as_deref().filter(|data| !data.is_empty()));
        let data = data.with_context(|| {
            format!("the recipe {} needs your dialogues in --data", recipe.name)
        })?;
        let mut corpus = Corpus::open(data, &args.read, recipe.labels, recipe.emotions)?;
        let name =
            args.preset.iter().fold(recipe.name.clone(), |name, preset| format!("{name}-{preset}"));
        let out = args.out.clone().unwrap_or_else(|| Path::new("runs").join(&name));
        let resumed = args.resume.then(|| RunFolder::resume(&out)).transpose()?;
        let seed = match &resumed {
            Some((_, state, _)) => state.card.held_out.as_ref().map(|held_out| held_out.seed),
            None => Some(recipe.split_seed),
        };
        let held_out = seed.map(|seed| corpus.hold_out(seed)).transpose()?.flatten();
        let (train, validation, acts) = corpus.read_for_training()?;
        if recipe.finish && corpus.has(Split::Test) {
            // A fault in it should not wait for the end of the run.
            corpus.read(Split::Test, Some(&acts))?;
        }
        let recipe = args.suited(recipe, &train)?;
        let source = recipe
            .added
            .as_ref()
            .filter(|added| added.passes > 0.0)
            .map(|added| added.data.clone());
        let added = source.as_ref().map(|source| branching::read(source, &acts)).transpose()?;
        let mut data = serde_json::to_vec(&(&train, &validation))?;
        added.iter().try_for_each(|added| serde_json::to_writer(&mut data, added))?;
        if recipe.emotions {
            data.extend(
                train.iter().flatten().flat_map(|turn| &turn.emotion).flat_map(|name| name.bytes()),
            );
        }
        let data_sha256 = files::sha256(&data);
        let mut validation = unleaked(&train, validation);
        validation.truncate(recipe.training.validation_dialogues.unwrap_or(usize::MAX));
        let usable = check_dialogues(&recipe, &train, &validation)?;

        let (devices, device_name) = match args.gpus {
            Some(count) => (device::cards(count.into())?, format!("{count} graphics cards")),
            None => args.device.open().map(|(device, name)| (vec![device], name))?,
        };
        let devices: Vec<_> = devices.into_iter().map(Device::autodiff).collect();
        ensure!(
            devices.len() == 1 || recipe.adversarial.is_none(),
            "adversarial training takes one device"
        );
        let (device, mut optimiser, mut adversary_tensors) =
            (devices[0].clone(), Optimiser::new(&recipe.training), None);
        let (folder, state, model) = if let Some((folder, state, mut tensors)) = resumed {
            ensure!(
                state.recipe == recipe,
                "{} was trained with another recipe, preset or flag",
                out.display()
            );
            ensure!(
                state.data_sha256 == data_sha256,
                "{} was trained on other data",
                out.display()
            );
            let mut updates = state.steps_done;
            if let Some(settings) = &recipe.adversarial {
                adversary_tensors = Some(adversarial::take_tensors(&mut tensors));
                updates = settings.generator_updates(state.steps_done);
            }
            optimiser.restore(&mut tensors, updates, &device.clone().inner())?;
            let model = Model::with_weights(state.card.clone(), tensors, &device)?;
            note(format!("resuming after step {}", state.steps_done));
            (folder, state, model)
        } else {
            let folder = RunFolder::begin(&out, recipe.finish)?;
            let mut credit = corpus.credit();
            if let Some(added) = source.as_deref().and_then(branching::credit) {
                credit.credit += &format!("; {added}");
            }
            let (mut card, weights) = start::start(&recipe, name, &train, acts, credit)?;
            card.held_out = held_out;
            let model = Model::with_weights(card.clone(), weights, &device)?;
            (
                folder,
                State { recipe, data_sha256, steps_done: 0, validations: Vec::new(), card },
                model,
            )
        };
        let batches = Batches::new(&model, &train, &added.unwrap_or_default(), &state.recipe)?;
        let adversary = (state.recipe.adversarial.as_ref())
            .map(|_| Adversary::new(&state, &model, adversary_tensors, &device))
            .transpose()?;
        let replicas = (devices.len() > 1).then(|| Replicas::new(&model, devices)).transpose()?;
        let run = Self {
            folder,
            state,
            model,
            optimiser,
            batches,
            adversary,
            replicas,
            corpus,
            validation,
            device,
        };
        note(format!(
            "training {} ({:.1}M weights) on {device_name}: {usable} dialogues, {} acts, {} steps; validating on {}",
            run.state.card.name,
            run.model.network.num_params() as f64 / 1e6,
            run.state.card.acts.count(),
            run.steps(),
            run.validation.len(),
        ));
        Ok(run)
    }
}

/// Returns how many of `train` can be used.
fn check_dialogues(recipe: &Recipe, train: &Dialogues, validation: &Dialogues) -> Result<usize> {
    let short = train.iter().filter(|turns| turns.len() < 2).count();
    ensure!(
        short < train.len(),
        "training needs dialogues of two turns or more, besides those held out"
    );
    ensure!(
        validation.iter().flat_map(|turns| &turns[1..]).any(|turn| turn.act.is_some()),
        "validation needs a dialogue of two turns or more, with acts"
    );
    if short > 0 {
        note(format!("leaving out {short} dialogues of a single turn"));
    }
    let unlabelled = train.iter().flatten().filter(|turn| turn.act.is_none()).count();
    ensure!(
        unlabelled == 0 || recipe.adversarial.is_none(),
        "adversarial training needs every act, and {unlabelled} turns have none; tag them first"
    );
    if unlabelled > 0 {
        note(format!("{unlabelled} training turns have no act: they are read, but teach no act"));
    }
    Ok(train.len() - short)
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
