//! Labelled dialogues for training and evaluation.

pub mod branching;
mod dailydialog;
pub mod download;
mod leaks;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use model_core::{Act, Acts, Credit, Turn};

use crate::input::Reader;
pub use leaks::find_leaks;

pub const DATA_HELP: &str = "`dailydialog` (downloaded once), a folder with DailyDialog's zips or text files, a folder with \
    train.jsonl, validation.jsonl and test.jsonl, or one JSON Lines file";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["train", "validation", "test"][*self as usize])
    }
}

pub type Dialogues = Vec<Vec<Turn>>;

pub enum Corpus {
    DailyDialog(PathBuf),
    /// A JSON Lines file for each split.
    Folder(PathBuf),
    /// One JSON Lines file, with no splits.
    File(PathBuf),
}

impl Corpus {
    pub fn open(path: &Path) -> Result<Self> {
        if path == dailydialog::SOURCE.name && !path.exists() {
            return Ok(Self::DailyDialog(download::fetch(
                &dailydialog::SOURCE,
                None,
                &crate::files::cache()?,
            )?));
        }
        let splits = [Split::Train, Split::Validation, Split::Test];
        if !path.is_dir() {
            let zipped = path.extension().is_some_and(|extension| extension == "zip");
            ensure!(!zipped, "give --data the folder that holds {}", path.display());
            return Ok(Self::File(path.into()));
        }
        if splits.iter().any(|split| path.join(format!("{split}.jsonl")).exists()) {
            return Ok(Self::Folder(path.into()));
        }
        for folder in [path.into(), path.join(dailydialog::SOURCE.name)] {
            if splits.iter().any(|&split| dailydialog::locate(&folder, split).is_some()) {
                return Ok(Self::DailyDialog(folder));
            }
        }
        bail!("{} holds no corpus; --data takes {DATA_HELP}", path.display())
    }

    pub fn has(&self, split: Split) -> bool {
        match self {
            Self::DailyDialog(folder) => dailydialog::locate(folder, split).is_some(),
            Self::Folder(folder) => folder.join(format!("{split}.jsonl")).exists(),
            Self::File(_) => false,
        }
    }

    /// One split, or all of a lone file. Every turn has an act, which is one of `acts` if given.
    pub fn read(&self, split: Split, acts: Option<&Acts>) -> Result<Dialogues> {
        match self {
            Self::DailyDialog(folder) => dailydialog::read(folder, split),
            Self::Folder(folder) => read_labelled(&folder.join(format!("{split}.jsonl")), acts),
            Self::File(path) => read_labelled(path, acts),
        }
    }

    /// The training and validation dialogues. Without a validation split, every tenth training
    /// dialogue is held out.
    pub fn read_for_training(&self) -> Result<(Dialogues, Dialogues, Acts)> {
        let mut train = self.read(Split::Train, None)?;
        let acts = self.acts(&train);
        let validation = if self.has(Split::Validation) {
            self.read(Split::Validation, Some(&acts))?
        } else {
            let mut positions = 0..;
            train.extract_if(.., |_| positions.next().is_some_and(|at| at % 10 == 0)).collect()
        };
        Ok((train, validation, acts))
    }

    fn acts(&self, train: &Dialogues) -> Acts {
        if let Self::DailyDialog(_) = self {
            return dailydialog::acts();
        }
        let mut spellings = BTreeMap::new();
        for name in train.iter().flatten().filter_map(|turn| turn.act.as_deref()).map(str::trim) {
            spellings.entry(name.to_lowercase()).or_insert(name);
        }
        Acts(
            spellings
                .into_values()
                .map(|name| Act { name: name.into(), description: String::new() })
                .collect(),
        )
    }

    pub fn credit(&self) -> Credit {
        match self {
            Self::DailyDialog(_) => dailydialog::credit(),
            // No path: a model file is made to be published.
            _ => Credit {
                name: "private dialogues".into(),
                credit: "whoever trained the model".into(),
                licence: "not stated".into(),
            },
        }
    }
}

fn read_labelled(path: &Path, acts: Option<&Acts>) -> Result<Dialogues> {
    let check = |dialogue: &model_core::Dialogue| {
        ensure!(!dialogue.turns.is_empty(), model_core::Error::NoTurns);
        for (number, turn) in (1..).zip(&dialogue.turns) {
            let act = turn.act.as_deref().unwrap_or_default();
            ensure!(
                !act.trim().is_empty(),
                "turn {number} has no act; training and evaluation need every act"
            );
            acts.map(|acts| acts.index(act)).transpose()?;
        }
        Ok(())
    };
    let mut reader = Reader::open(path)?;
    std::iter::from_fn(|| reader.next(check).transpose())
        .map(|dialogue| Ok(dialogue?.turns))
        .collect()
}
