//! `embed`: a folder to host, whose page runs the user's models.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use model_core::{Engine, Model, Role};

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

/// Which file serves a page in each role. A file is named for the last role that it fills.
#[derive(Default)]
pub struct Cast([Option<Role>; 3]);

fn file_name(role: Role) -> String {
    format!("{role}.safetensors")
}

impl Cast {
    /// Gives `model` the roles that are open, and returns what its file is named for.
    pub fn add(&mut self, model: &Model) -> Option<Role> {
        let is_own = |&role: &Role| model.is(role) && self.0[role as usize].is_none();
        let own: Vec<_> = Role::ALL.into_iter().filter(is_own).collect();
        own.iter().for_each(|&role| self.0[role as usize] = own.last().copied());
        own.last().copied()
    }

    /// A page needs a tagger, and can do without the rest.
    pub fn is_whole(&self) -> bool {
        self.0[Role::Tagger as usize].is_some()
    }

    pub fn snippet(&self) -> String {
        let attribute = |role: Role| {
            let address = self.0[role as usize]
                .map_or("none".into(), |file| format!("actwise/{}", file_name(file)));
            format!("\n  {role}=\"{address}\"")
        };
        let script = r#"<script type="module" src="actwise/actwise.js"></script>"#;
        format!("{script}\n<actwise-chat{}\n></actwise-chat>", Role::ALL.map(attribute).concat())
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (index, folder) = (args.out.join("index.html"), args.out.join("actwise"));
    ensure!(
        args.force || !(index.exists() || folder.exists()),
        "{} holds an earlier page; choose another --out, or add --force. `actwise serve {0}` serves it",
        args.out.display()
    );
    let (mut engine, mut cast, mut written) = (Engine::default(), Cast::default(), Vec::new());
    for path in &args.models {
        Role::ALL
            .into_iter()
            .try_for_each(|role| files::refuse_input(&folder.join(file_name(role)), path))?;
        let exported = Some(path.join(EXPORTED)).filter(|file| file.exists());
        let model = models::open(exported.as_ref().unwrap_or(path), &Device::flex())?;
        let name = cast
            .add(&model)
            .with_context(|| format!("{} has the same job as an earlier model", path.display()))?;
        note(format!(
            "the {name} was trained on {}; licence: {}",
            model.card.data.name, model.card.data.licence
        ));
        written.push((PathBuf::from(file_name(name)), export::packed(&model)?));
        engine.add(model).with_context(|| format!("cannot use {}", path.display()))?;
    }
    ensure!(
        cast.is_whole(),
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
    // An earlier page's model must not be published unseen.
    let unused = Role::ALL.into_iter().filter(|&role| !cast.0.contains(&Some(role)));
    for stale in unused.map(|role| folder.join(file_name(role))).filter(|path| path.exists()) {
        std::fs::remove_file(&stale)
            .with_context(|| format!("cannot remove {}", stale.display()))?;
    }
    let snippet = cast.snippet();
    files::write_atomically(
        &index,
        include_str!("embed.html").replace("SNIPPET", &snippet).as_bytes(),
    )?;
    note(format!("wrote {}", index.display()));
    print(snippet + "\n")?;
    if args.serve { serve::serve(&args.out, &args.address) } else { Ok(()) }
}
