//! `embed`: a folder to host, whose page runs the user's models.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use model_core::{Engine, Role};

use crate::serve::{self, Address};
use crate::terminal::{note, print};
use crate::train::EXPORTED;
use crate::{export, files, models, site};

pub const HELP: &str = "The folder gets index.html, and beside it actwise/ with the widget and the models. Copy actwise/ to
any static host, and put the printed snippet in a page there. Only the models that you name are
used: with no generator, the widget tags and predicts, and offers no replies.

Anyone who can open the page can download the models, and a generator can repeat what it was
trained on.

Examples:
  actwise embed runs/predictor runs/generator --serve
  actwise embed runs/predictor --out public/chat";

#[derive(clap::Args)]
#[group(id = "embed")]
pub struct Args {
    #[arg(required = true, help = models::MODEL_HELP)]
    models: Vec<PathBuf>,
    /// The folder to write
    #[arg(long, value_name = "DIR", default_value = "site")]
    out: PathBuf,
    /// Replace index.html and the files in actwise/, if they are there
    #[arg(long)]
    force: bool,
    /// Then serve the folder
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    address: Address,
}

/// For a page that has a model in each of `roles`. Unless the tagger is `apart`, it is the
/// predictor's file.
pub fn snippet(roles: &[Role], apart: bool) -> String {
    let attribute = |role: Role| {
        let file = if role == Role::Tagger && !apart { Role::Predictor } else { role };
        let address = if roles.contains(&role) {
            format!("actwise/{file}.safetensors")
        } else {
            "none".into()
        };
        format!("\n  {role}=\"{address}\"")
    };
    let attributes: String = Role::ALL.map(attribute).concat();
    format!(
        "<script type=\"module\" src=\"actwise/actwise.js\"></script>\n<actwise-chat{attributes}\n></actwise-chat>"
    )
}

pub fn run(args: &Args) -> Result<()> {
    let (index, folder) = (args.out.join("index.html"), args.out.join("actwise"));
    ensure!(
        args.force || !(index.exists() || folder.exists()),
        "{} holds an earlier page; choose another --out, or add --force. `actwise serve {0}` serves it",
        args.out.display()
    );
    let (mut engine, mut roles, mut written, mut apart) =
        (Engine::default(), Vec::new(), Vec::new(), false);
    for path in &args.models {
        let exported = Some(path.join(EXPORTED)).filter(|file| file.exists());
        let model = models::open(exported.as_ref().unwrap_or(path), &Device::flex())?;
        let own: Vec<_> =
            Role::ALL.into_iter().filter(|role| model.is(*role) && !roles.contains(role)).collect();
        let name = *own
            .last()
            .with_context(|| format!("{} has the same job as an earlier model", path.display()))?;
        apart |= name == Role::Tagger;
        note(format!(
            "the {name} was trained on {}; licence: {}",
            model.card.data.name, model.card.data.licence
        ));
        written.push((PathBuf::from(format!("{name}.safetensors")), export::packed(&model)?));
        engine.add(model).with_context(|| format!("cannot use {}", path.display()))?;
        roles.extend(own);
    }
    ensure!(
        roles.contains(&Role::Tagger),
        "a page needs a model that tags; name the run of `actwise train predictor` too"
    );

    let is_widget = |path: &Path| {
        path.starts_with("wasm")
            || ["actwise.js", "worker.js", "LICENSE-MIT", "LICENSE-APACHE"]
                .iter()
                .any(|name| path == *name)
    };
    written.extend(site::page()?.into_iter().filter(|(path, _)| is_widget(path)));
    written
        .iter()
        .try_for_each(|(path, bytes)| files::write_atomically(&folder.join(path), bytes))?;
    let snippet = snippet(&roles, apart);
    files::write_atomically(
        &index,
        include_str!("embed.html").replace("SNIPPET", &snippet).as_bytes(),
    )?;
    note(format!("wrote {}", index.display()));
    print(snippet + "\n")?;
    if args.serve { serve::serve(&args.out, &args.address) } else { Ok(()) }
}
