//! `export`: a trained model as a file to ship.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use model_core::Model;
use model_core::file::Precision;

use crate::corpus::{DATA_HELP, Split};
use crate::device::DeviceArgs;
use crate::eval::{self, ControlArgs, TaggerArgs};
use crate::terminal::{note, print};
use crate::{files, models};

pub const HELP: &str = "Weights are stored in 16 bits. With --data, the exported weights are measured on the test split,
and the figures go into the file beside its acts, tokeniser, data credit and licence. The command
line and the page both read the result.

Examples:
  actwise export runs/judge --out judge.safetensors --data dailydialog
  actwise export ncm --out ncm.safetensors      copy a built-in model out";

#[derive(clap::Args)]
#[group(id = "export")]
pub struct Args {
    /// A model file, a training run's folder, or a built-in model: judge, cmb or ncm
    model: PathBuf,
    /// The file to write [default: NAME.safetensors]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[arg(long, value_name = "PATH", help = DATA_HELP)]
    data: Option<PathBuf>,
    #[command(flatten)]
    tagger: TaggerArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let (device, _) = args.device.open()?;
    let trained = models::open(&args.model, &device)?;
    // The name comes from the file, so it must not choose the folder.
    let named = || trained.card.name.replace(|c: char| !c.is_alphanumeric(), "-") + ".safetensors";
    let out = args.out.clone().unwrap_or_else(|| named().into());
    ensure!(
        args.force || !out.exists(),
        "{} exists; choose another --out, or add --force",
        out.display()
    );

    let mut model = Model::from_bytes(&trained.to_bytes(Precision::F16)?, &device)?;
    if let Some(data) = &args.data {
        model.card.figures = eval::measure(
            &model,
            data,
            Split::Test,
            &ControlArgs::default(),
            &args.tagger,
            &device,
        )?;
    }
    let bytes = model.to_bytes(Precision::F16)?;
    files::write_atomically(&out, &bytes)?;
    let (megabytes, data) = (bytes.len() as f64 / 1e6, &model.card.data);
    note(format!("{megabytes:.1} MB; trained on {}; licence: {}", data.name, data.licence));
    Ok(print(format!("{}\n", out.display()))?)
}
