//! Finding and opening model files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::Device;
use model_core::{Engine, Model, Role};

use crate::device::DeviceArgs;
use crate::{files, train};

const BUILT_IN: [(&str, Role, &[u8]); 3] = [
    ("judge", Role::Tagger, include_bytes!("../../models/judge.safetensors")),
    ("cmb", Role::Predictor, include_bytes!("../../models/cmb.safetensors")),
    ("ncm", Role::Generator, include_bytes!("../../models/ncm.safetensors")),
];

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A model file or a training run's folder, in place of the built-in model with the same job;
    /// may be repeated
    #[arg(long = "model", value_name = "M")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl ModelArgs {
    /// `input_bytes` is how much there is to read, as far as that is known.
    pub fn engine(&self, roles: &[Role], input_bytes: u64) -> Result<(Engine, Device)> {
        let small = input_bytes < 100_000;
        let (device, _) =
            if small { self.device.open_for_small_job() } else { self.device.open() }?;
        Ok((engine(&self.models, roles, &device)?, device))
    }
}

/// Opens a model file, the best model in a training run's folder, or a built-in model by name.
pub fn open(path: &Path, device: &Device) -> Result<Model> {
    let file = if path.is_dir() { path.join(train::BEST_MODEL) } else { path.into() };
    if let Some((.., bytes)) = BUILT_IN.iter().find(|(name, ..)| path == *name && !file.exists()) {
        return Ok(Model::from_bytes(bytes, device)?);
    }
    let bytes = files::read(&file)?;
    match Model::from_bytes(&bytes, device) {
        Err(_) if train::is_checkpoint(&bytes) => {
            bail!(
                "{} is a training checkpoint; the model is {} beside it",
                file.display(),
                train::BEST_MODEL
            )
        }
        model => model.with_context(|| format!("cannot open the model {}", file.display())),
    }
}

/// The models at `paths`, joined by the built-in model for each of `roles` that they leave open,
/// if it has the same acts. The first role must end up filled.
fn engine(paths: &[PathBuf], roles: &[Role], device: &Device) -> Result<Engine> {
    let mut engine = Engine::default();
    for path in paths {
        let model = open(path, device)?;
        let mut fills = roles.iter().filter(|&&role| model.is(role)).peekable();
        ensure!(fills.peek().is_some(), "{} is not a {}", path.display(), roles[0]);
        ensure!(
            fills.any(|&role| engine.model(role).is_err()),
            "{} has the same job as an earlier --model",
            path.display()
        );
        engine.add(model).with_context(|| format!("cannot use {}", path.display()))?;
    }
    fill_roles(&mut engine, roles, device)?;
    require(&engine, roles[0])?;
    Ok(engine)
}

pub fn fill_roles(engine: &mut Engine, roles: &[Role], device: &Device) -> Result<()> {
    for (_, role, bytes) in BUILT_IN {
        if roles.contains(&role) && engine.model(role).is_err() {
            let model = Model::from_bytes(bytes, device)?;
            if engine.acts().is_none_or(|acts| acts.same_as(&model.card.acts)) {
                engine.add(model)?;
            }
        }
    }
    Ok(())
}

pub fn require(engine: &Engine, role: Role) -> Result<()> {
    ensure!(
        engine.model(role).is_ok(),
        "this needs a {role}, and the built-in one has other acts; add one with --model"
    );
    Ok(())
}
