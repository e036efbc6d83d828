//! A run's folder: its checkpoint, its best model, and a lock against a second trainer.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use model_core::file::{self, Precision};
use model_core::parameters::Tensors;
use model_core::{Card, Figure, Milestone};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::recipe::Recipe;

pub const BEST_MODEL: &str = "model.safetensors";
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

pub fn is_checkpoint(bytes: &[u8]) -> bool {
    file::read::<State>(bytes).is_ok()
}

pub struct RunFolder {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    pub fn open(path: &Path, resume: bool) -> Result<Self> {
        let name = path.display();
        let earlier = [CHECKPOINT, BEST_MODEL].map(|file| path.join(file).exists());
        if resume {
            ensure!(earlier[0], "{name} has no checkpoint to resume");
        } else {
            ensure!(
                earlier == [false; 2],
                "{name} holds an earlier run; add --resume, or choose another --out"
            );
        }
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write in {name}"))?;
        lock.try_lock().with_context(|| format!("another run is training in {name}"))?;
        Ok(Self { path: path.into(), _lock: lock })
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

    pub fn load_checkpoint(&self) -> Result<(State, Tensors)> {
        let path = self.path.join(CHECKPOINT);
        file::read(&files::read(&path)?)
            .with_context(|| format!("cannot resume from {}", path.display()))
    }
}
