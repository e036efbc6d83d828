//! Finding and opening model files.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::Device;
use model_core::file::{self, Precision};
use model_core::parameters::Tensors;
use model_core::{Acts, Card, Engine, Model, Role};

use crate::device::DeviceArgs;
use crate::hub::Checkpoint;
use crate::terminal::note;
use crate::{files, train};

/// The first that has a role, and can be opened, is its default.
static BUILT_IN: [(&str, &[Role], &[u8]); 7] = [
    ("minilm", &[Role::Tagger, Role::Predictor], include_bytes!("../../models/minilm.safetensors")),
    ("smollm", &[Role::Generator], include_bytes!("../../models/smollm.adapter.safetensors")),
    ("judge", &[Role::Tagger], include_bytes!("../../models/judge.safetensors")),
    ("cmb", &[Role::Predictor], include_bytes!("../../models/cmb.safetensors")),
    ("ncm", &[Role::Generator], include_bytes!("../../models/ncm.safetensors")),
    ("adversarial", &[Role::Generator], include_bytes!("../../models/adversarial.safetensors")),
    ("swda", &[Role::Tagger, Role::Predictor], include_bytes!("../../models/swda.safetensors")),
];

const MAX_FILE_BYTES: u64 = 8 << 30;

pub const MODEL_HELP: &str = "A model file, a training run's folder, or a built-in model: minilm, smollm, swda, judge, cmb, ncm or adversarial";

#[derive(clap::Args)]
pub struct ModelArgs {
    #[arg(long = "model", value_name = "M", help = format!("{MODEL_HELP}. It replaces the default with the same job; may be repeated"))]
    models: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl ModelArgs {
    /// `turns` is how many there are to read, as far as that is known.
    pub fn engine(&self, roles: &[Role], turns: usize) -> Result<(Engine, Device)> {
        let small = turns < 1000;
        let (device, _) =
            if small { self.device.open_for_small_job() } else { self.device.open() }?;
        Ok((engine(&self.models, roles, &device)?, device))
    }
}

/// Opens a model file, the best model in a training run's folder, or a built-in model by name.
pub fn open(path: &Path, device: &Device) -> Result<Model> {
    let file = if path.is_dir() { path.join(train::BEST_MODEL) } else { path.into() };
    if let Some((.., bytes)) = BUILT_IN.iter().find(|(name, ..)| path == *name && !file.exists()) {
        return from_bytes(bytes, device);
    }
    let is_huge = file.metadata().is_ok_and(|about| about.len() > MAX_FILE_BYTES);
    ensure!(
        !is_huge,
        "{} is over {} GB, which no model file is",
        file.display(),
        MAX_FILE_BYTES >> 30
    );
    let bytes = files::read(&file)?;
    match from_bytes(&bytes, device) {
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

/// The names of the built-in models.
pub fn built_in() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, ..)| *name)
}

/// A built-in model's file, as a page can read it.
pub fn built_in_file(name: &str) -> Result<Cow<'static, [u8]>> {
    let (.., bytes) =
        BUILT_IN.iter().find(|(own, ..)| *own == name).context("no such model is built in")?;
    if !file::document::<Glance>(bytes)?.adapter {
        return Ok(Cow::Borrowed(bytes));
    }
    from_bytes(bytes, &Device::flex())?;
    Ok(files::read(&joined(bytes)?)?.into())
}

/// Where an adapter is kept once it is whole.
fn joined(adapter: &[u8]) -> Result<PathBuf> {
    Ok(files::cache()?.join("models").join(files::sha256(adapter) + ".safetensors"))
}

/// Like [`open`], with a run's training curve in the card.
pub fn open_with_curve(path: &Path, device: &Device) -> Result<Model> {
    let mut model = open(path, device)?;
    if path.is_dir() {
        model.card.curve = train::curve(path)?;
    }
    Ok(model)
}

/// The model's name comes from its file, so it must not choose a folder.
pub fn file_name(model: &Model) -> String {
    model.card.name.replace(|c: char| !c.is_alphanumeric(), "-")
}

/// The part of a card that can be read without building its tokeniser.
#[derive(serde::Deserialize)]
struct Glance {
    acts: Acts,
    #[serde(default)]
    adapter: bool,
}

/// An adapter is joined to its base checkpoint, and the whole is kept in the cache.
fn from_bytes(bytes: &[u8], device: &Device) -> Result<Model> {
    if !file::document::<Glance>(bytes)?.adapter {
        return Ok(Model::from_bytes(bytes, device)?);
    }
    let kept = joined(bytes)?;
    if let Ok(model) = files::read(&kept).and_then(|whole| Ok(Model::from_bytes(&whole, device)?)) {
        return Ok(model);
    }
    let (mut card, mut tensors) = file::read::<Card>(bytes)?;
    card.adapter = false;
    note(format!("joining {} to its base checkpoint; this is done once", card.name));
    add_frozen(&card, &mut tensors)?;
    Model::new(card.clone(), device)?.network.quantise(&mut tensors, false);
    let whole = file::write(&card, tensors, Precision::F16)?;
    let model = Model::from_bytes(&whole, device)?;
    files::write_atomically(&kept, &whole)?;
    Ok(model)
}

/// Puts the matrices that training left frozen into `tensors`, as the base checkpoint has them.
pub fn add_frozen(card: &Card, tensors: &mut Tensors) -> Result<()> {
    let base = card.base.as_ref().and_then(|base| Some((base.name.as_ref()?, &base.sha256)));
    let (name, sha256) =
        base.context("the model does not name a base checkpoint on Hugging Face")?;
    let frozen = Model::new(card.clone(), &Device::flex())?.network.frozen();
    let (weights, _) = Checkpoint::named(name)?.weights(&card.architecture, Some(sha256))?;
    tensors.extend(weights.into_iter().filter(|(name, _)| frozen.contains(name)));
    Ok(())
}

/// The models at `paths`, joined by the default for each of `roles` that they leave open, if it
/// has the same acts. The first role must end up filled.
pub fn engine(paths: &[PathBuf], roles: &[Role], device: &Device) -> Result<Engine> {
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
    for (name, own, bytes) in BUILT_IN {
        let wanted = own.iter().any(|role| roles.contains(role) && engine.model(*role).is_err());
        if wanted && shares_acts(engine, bytes)? {
            match from_bytes(bytes, device) {
                Ok(model) => engine.add(model)?,
                Err(error) => note(format!(
                    "{error:#}\n{name} cannot be used now, so the papers' much weaker model stands in"
                )),
            }
        }
    }
    Ok(())
}

pub fn built_in_judge(engine: &Engine, device: &Device) -> Result<Option<Model>> {
    let bytes = built_in_file("judge")?;
    shares_acts(engine, &bytes)?.then(|| from_bytes(&bytes, device)).transpose()
}

fn shares_acts(engine: &Engine, model: &[u8]) -> Result<bool> {
    let Some(acts) = engine.acts() else { return Ok(true) };
    Ok(acts.same_as(&file::document::<Glance>(model)?.acts))
}

pub fn require(engine: &Engine, role: Role) -> Result<()> {
    ensure!(
        engine.model(role).is_ok(),
        "this needs a {role}, and the built-in one has other acts; add one with --model"
    );
    Ok(())
}
