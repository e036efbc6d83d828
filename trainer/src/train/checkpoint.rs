//! A run's folder: its checkpoint, its best model, and a lock against a second trainer.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use model_core::file::{self, Precision};
use model_core::parameters::Tensors;
use model_core::{Card, Figure, Milestone};
use serde::{Deserialize, Serialize};

use crate::recipe::Recipe;
use crate::{eval, files};

pub const BEST_MODEL: &str = "model.safetensors";
/// What a recipe with `finish` adds.
pub const EXPORTED: &str = "exported.safetensors";
pub const REPORT: &str = "report";
/// The best model of the recipe's own validations, while that of an early stop stands in its place.
const SET_ASIDE: &str = "model-before-stop.safetensors";
const CHECKPOINT: &str = "checkpoint.safetensors";

/// Everything in a checkpoint but the tensors.
#[derive(Deserialize, Serialize)]
pub struct State {
    pub recipe: Recipe,
    /// Of the training and validation dialogues.
    pub data_sha256: String,
    pub steps_done: usize,
    pub validations: Vec<Validation>,
    pub card: Card,
}

#[derive(Deserialize, Serialize)]
pub struct Validation {
    pub step: usize,
    /// The mean since the validation before, or since the run was resumed.
    pub training_loss: f64,
    pub figure: Figure,
    /// Other means over the same steps, such as the reward.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub more: BTreeMap<String, f64>,
}

impl Validation {
    pub fn milestone(&self) -> Milestone {
        let own = [
            ("training loss".into(), self.training_loss),
            (format!("validation {}", self.figure.measure), self.figure.value),
        ];
        Milestone { step: self.step, values: self.more.clone().into_iter().chain(own).collect() }
    }
}

/// How the run in `folder` has gone. Empty if its checkpoint has been removed.
pub fn curve(folder: &Path) -> Result<Vec<Milestone>> {
    #[derive(Deserialize)]
    struct Log {
        validations: Vec<Validation>,
    }
    let path = folder.join(CHECKPOINT);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let log: Log = file::document(&files::read(&path)?)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(log.validations.iter().map(Validation::milestone).collect())
}

pub fn is_run(folder: &Path) -> bool {
    [CHECKPOINT, BEST_MODEL].iter().any(|file| folder.join(file).exists())
}

pub fn is_checkpoint(bytes: &[u8]) -> bool {
    file::read::<State>(bytes).is_ok()
}

pub struct RunFolder {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// `finishes` is whether the run will write a report and an export too.
    pub fn begin(path: &Path, finishes: bool) -> Result<Self> {
        let name = path.display();
        let this = Self::lock(path)?;
        ensure!(
            !is_run(path),
            "{name} holds an earlier run; add --resume, or choose another --out"
        );
        let later = eval::report_files(&path.join(REPORT)).into_iter().chain([path.join(EXPORTED)]);
        if let Some(file) = later.filter(|_| finishes).find(|file| file.exists()) {
            bail!("the run would replace {}; choose another --out", file.display());
        }
        Ok(this)
    }

    pub fn resume(path: &Path) -> Result<(Self, State, Tensors)> {
        let checkpoint = path.join(CHECKPOINT);
        ensure!(checkpoint.exists(), "{} has no checkpoint to resume", path.display());
        let this = Self::lock(path)?;
        let (state, tensors) = file::read(&files::read(&checkpoint)?)
            .with_context(|| format!("cannot resume from {}", checkpoint.display()))?;
        Ok((this, state, tensors))
    }

    fn lock(path: &Path) -> Result<Self> {
        let name = path.display();
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::options().create(true).append(true).open(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write in {name}"))?;
        lock.try_lock().with_context(|| format!("another run is training in {name}"))?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn set_best_aside(&self) -> Result<()> {
        if !self.best_model().exists() {
            return Ok(());
        }
        files::write_atomically(&self.path.join(SET_ASIDE), &files::read(&self.best_model())?)
    }

    pub fn restore_best(&self) -> Result<()> {
        let aside = self.path.join(SET_ASIDE);
        if aside.exists() {
            fs::rename(&aside, self.best_model())
                .with_context(|| format!("cannot move {}", aside.display()))?;
        }
        Ok(())
    }

    pub fn best_model(&self) -> PathBuf {
        self.path.join(BEST_MODEL)
    }

    pub fn save_best(&self, card: &Card, weights: Tensors) -> Result<()> {
        files::write_atomically(&self.best_model(), &file::write(card, weights, Precision::F32)?)
    }

    pub fn save_checkpoint(&self, state: &State, tensors: Tensors) -> Result<()> {
        files::write_atomically(
            &self.path.join(CHECKPOINT),
            &file::write(state, tensors, Precision::F32)?,
        )
    }
}
