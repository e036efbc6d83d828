//! `export`: a trained model as a file to ship.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use model_core::file::{self, Precision};
use model_core::{Card, Model};

use crate::corpus::{Corpus, DATA_HELP, Split};
use crate::device::DeviceArgs;
use crate::eval::{self, ControlArgs, JudgeArgs};
use crate::input::ReadArgs;
use crate::terminal::{note, print};
use crate::{files, models};

pub const HELP: &str = "A fine-tuned model's matrices are quantised as its recipe says; other weights are stored in 16 bits.
With --data, the exported weights are measured on the test split, and the figures go into the file
beside its acts, tokeniser, data credit and licence. The command line and the page both read the
result.

Examples:
  actwise export runs/minilm --out minilm.safetensors --data dailydialog
  actwise export smollm --out smollm.safetensors      a built-in model, whole, for a page";

#[derive(clap::Args)]
#[group(id = "export")]
pub struct Args {
    #[arg(help = models::MODEL_HELP)]
    model: PathBuf,
    /// The file to write [default: NAME.safetensors]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Leave out the frozen matrices, which `actwise` fetches with the base checkpoint
    #[arg(long)]
    adapter: bool,
    /// Store every matrix in 16 bits, to measure what quantising costs
    #[arg(long, conflicts_with = "adapter")]
    unquantised: bool,
    #[arg(long, value_name = "PATH", help = DATA_HELP)]
    data: Option<PathBuf>,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    read: ReadArgs,
}

/// `trained` as a page gets it.
pub fn packed(trained: &Model) -> Result<Vec<u8>> {
    let mut weights = trained.network.weights();
    trained.network.quantise(&mut weights, true);
    Ok(file::write(&trained.card, weights, Precision::F16)?)
}

pub fn run(args: &Args) -> Result<()> {
    let (device, _) = args.device.open()?;
    let trained = models::open_with_curve(&args.model, &device)?;
    let named = || models::file_name(&trained) + ".safetensors";
    let out = args.out.clone().unwrap_or_else(|| named().into());
    ensure!(
        args.force || !out.exists(),
        "{} exists; choose another --out, or add --force",
        out.display()
    );
    args.data.iter().try_for_each(|data| files::refuse_input(&out, data))?;

    let (mut card, mut weights) = (trained.card.clone(), trained.network.weights());
    let frozen = trained.network.frozen();
    let fetchable = card.base.as_ref().is_some_and(|base| base.name.is_some());
    ensure!(
        !args.adapter || fetchable,
        "--adapter needs a model fine-tuned from a checkpoint on Hugging Face"
    );
    if !args.unquantised {
        trained.network.quantise(&mut weights, true);
    } else if !frozen.is_empty() {
        ensure!(
            trained.network.is_trainable(),
            "this model was quantised when it was exported; give its training run instead"
        );
        models::add_frozen(&card, &mut weights)?;
        card.figures.clear();
    }
    if let Some(data) = &args.data {
        let model =
            Model::from_bytes(&file::write(&card, weights.clone(), Precision::F16)?, &device)?;
        let corpus = Corpus::open_for(data, &args.read, &card)?;
        card.figures =
            eval::measure(&model, &corpus, Split::Test, &args.control, &args.judge, None, &device)?;
    }
    weights.retain(|name, _| !(args.adapter && frozen.contains(name)));
    let card = Card { adapter: args.adapter, ..card };
    let bytes = file::write(&card, weights, Precision::F16)?;
    files::write_atomically(&out, &bytes)?;
    let (megabytes, data) = (bytes.len() as f64 / 1e6, &card.data);
    note(format!("{megabytes:.1} MB; trained on {}; licence: {}", data.name, data.licence));
    Ok(print(format!("{}\n", out.display()))?)
}
