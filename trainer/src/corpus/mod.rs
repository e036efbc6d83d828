//! Labelled dialogues for training and evaluation.

pub mod branching;
mod dailydialog;
pub mod download;
mod leaks;
mod mrda;
mod swda;
mod transcripts;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use model_core::{Act, Acts, Card, Credit, Turn};
use serde::{Deserialize, Serialize};

use crate::input::Reader;
use download::Source;
pub use leaks::find_leaks;
use transcripts::{SCHEMES, Transcripts};

pub const DATA_HELP: &str = "`dailydialog`, `swda` or `mrda` (downloaded once), a folder with one of those, packed or not, a \
    folder with train.jsonl, validation.jsonl and test.jsonl, or one JSON Lines file";

fn sources() -> [&'static Source<'static>; 3] {
    [&dailydialog::SOURCE, &SCHEMES[0].source, &SCHEMES[1].source]
}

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

/// Which of a corpus's labels serve as the acts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Labels {
    #[default]
    Acts,
    /// SwDA's nine.
    Classes,
    Emotions,
}

enum Layout {
    DailyDialog(PathBuf),
    Transcripts(Transcripts),
    /// A JSON Lines file for each split.
    Folder(PathBuf),
    /// One JSON Lines file, with no splits.
    File(PathBuf),
}

impl Layout {
    fn find(path: &Path) -> Result<Self> {
        if let Some(source) = sources().iter().find(|source| path == source.name && !path.exists())
        {
            return Self::find(&download::fetch(source, None, &crate::files::cache()?)?);
        }
        let splits = [Split::Train, Split::Validation, Split::Test];
        if splits.iter().any(|split| path.join(format!("{split}.jsonl")).exists()) {
            return Ok(Self::Folder(path.into()));
        }
        for folder in [path.into(), path.join(dailydialog::SOURCE.name)] {
            if splits.iter().any(|&split| dailydialog::locate(&folder, split).is_some()) {
                return Ok(Self::DailyDialog(folder));
            }
        }
        if let Some(transcripts) = Transcripts::find(path)? {
            return Ok(Self::Transcripts(transcripts));
        }
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("zip") => bail!("give --data the folder that holds {}", path.display()),
            kind if path.is_dir() || kind == Some("gz") => {
                bail!("{} holds no corpus; --data takes {DATA_HELP}", path.display())
            }
            _ => Ok(Self::File(path.into())),
        }
    }

    /// None for a user's dialogues, which name their own.
    fn acts(&self, labels: Labels) -> Option<Acts> {
        match (self, labels) {
            (Self::DailyDialog(_), Labels::Acts) => Some(dailydialog::acts()),
            (Self::DailyDialog(_), Labels::Emotions) => Some(dailydialog::emotions()),
            (Self::Transcripts(all), Labels::Acts) => Some(transcripts::acts(all.scheme.tags)),
            (Self::Transcripts(all), Labels::Classes) => {
                Some(transcripts::acts(all.scheme.classes)).filter(|acts| acts.count() > 0)
            }
            _ => None,
        }
    }
}

pub struct Corpus {
    layout: Layout,
    labels: Labels,
    /// Whether every turn is read with its emotion.
    emotions: bool,
}

impl Corpus {
    pub fn open(path: &Path, labels: Labels, emotions: bool) -> Result<Self> {
        let (layout, name) = (Layout::find(path)?, path.display());
        let emotions = emotions || labels == Labels::Emotions;
        ensure!(
            labels != Labels::Classes || layout.acts(labels).is_some(),
            "{name} is not SwDA, and only SwDA has classes"
        );
        ensure!(!emotions || !matches!(layout, Layout::Transcripts(_)), "{name} has no emotions");
        Ok(Self { layout, labels, emotions })
    }

    /// With the labels that `model` was trained on.
    pub fn open_for(path: &Path, model: &Card) -> Result<Self> {
        let mut corpus = Self::open(path, Labels::Acts, !model.emotions.is_empty())?;
        let same =
            |&labels: &Labels| corpus.layout.acts(labels).map(|own| own.same_as(&model.acts));
        if let Some(own) = corpus.layout.acts(Labels::Acts) {
            let all = [Labels::Acts, Labels::Classes, Labels::Emotions];
            corpus.labels = (all.into_iter().find(|labels| same(labels) == Some(true)))
                .ok_or_else(|| model_core::Error::DifferentActs(model.acts.names(), own.names()))
                .with_context(|| format!("{} was not trained on this corpus's acts", model.name))?;
            corpus.emotions |= corpus.labels == Labels::Emotions;
        }
        Ok(corpus)
    }

    pub fn has(&self, split: Split) -> bool {
        match &self.layout {
            Layout::DailyDialog(folder) => dailydialog::locate(folder, split).is_some(),
            Layout::Transcripts(all) => all.has(split),
            Layout::Folder(folder) => folder.join(format!("{split}.jsonl")).exists(),
            Layout::File(_) => false,
        }
    }

    /// One split, or all of a lone file. Every turn has an act, which is one of `acts` if given.
    pub fn read(&self, split: Split, acts: Option<&Acts>) -> Result<Dialogues> {
        let acts = acts.filter(|_| self.labels == Labels::Acts);
        let mut dialogues = match &self.layout {
            Layout::DailyDialog(folder) => dailydialog::read(folder, split, self.emotions),
            Layout::Transcripts(all) if self.labels == Labels::Classes => {
                all.read(split, all.scheme.classes)
            }
            Layout::Transcripts(all) => all.read(split, all.scheme.tags),
            Layout::Folder(folder) => {
                read_labelled(&folder.join(format!("{split}.jsonl")), acts, self.emotions)
            }
            Layout::File(path) => read_labelled(path, acts, self.emotions),
        }?;
        if self.labels == Labels::Emotions {
            dialogues.iter_mut().flatten().for_each(|turn| turn.act = turn.emotion.take());
        }
        Ok(dialogues)
    }

    /// The training and validation dialogues. Without a validation split, every tenth training
    /// dialogue is held out.
    pub fn read_for_training(&self) -> Result<(Dialogues, Dialogues, Acts)> {
        let mut train = self.read(Split::Train, None)?;
        let acts = self.layout.acts(self.labels).unwrap_or_else(|| own_acts(&train));
        let validation = if self.has(Split::Validation) {
            self.read(Split::Validation, Some(&acts))?
        } else {
            let mut positions = 0..;
            train.extract_if(.., |_| positions.next().is_some_and(|at| at % 10 == 0)).collect()
        };
        Ok((train, validation, acts))
    }

    pub fn credit(&self) -> Credit {
        let [name, credit, licence] = match &self.layout {
            Layout::DailyDialog(_) => dailydialog::CREDIT,
            Layout::Transcripts(all) => all.scheme.credit,
            // No path: a model file is made to be published.
            _ => ["private dialogues", "whoever trained the model", "not stated"],
        }
        .map(String::from);
        Credit { name, credit, licence }
    }
}

/// The first spelling of each of `labels` and how often it comes, in the order of the alphabet.
fn tally<'a>(labels: impl Iterator<Item = &'a String>) -> Vec<(&'a str, usize)> {
    let mut spellings = BTreeMap::new();
    for name in labels.map(|name| name.trim()) {
        spellings.entry(name.to_lowercase()).or_insert((name, 0)).1 += 1;
    }
    spellings.into_values().collect()
}

fn own_acts(train: &Dialogues) -> Acts {
    let names = tally(train.iter().flatten().flat_map(|turn| &turn.act)).into_iter();
    Acts(names.map(|(name, _)| Act { name: name.into(), description: String::new() }).collect())
}

/// The commonest first.
pub fn emotions(train: &Dialogues) -> Vec<String> {
    let mut names = tally(train.iter().flatten().flat_map(|turn| &turn.emotion));
    names.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    names.into_iter().map(|(name, _)| name.into()).collect()
}

fn read_labelled(path: &Path, acts: Option<&Acts>, emotions: bool) -> Result<Dialogues> {
    let check = |dialogue: &model_core::Dialogue| {
        ensure!(!dialogue.turns.is_empty(), model_core::Error::NoTurns);
        for (number, turn) in (1..).zip(&dialogue.turns) {
            let act = turn.act.as_deref().unwrap_or_default();
            ensure!(
                !act.trim().is_empty(),
                "turn {number} has no act; training and evaluation need every act"
            );
            let emotion = turn.emotion.as_deref().unwrap_or_default();
            ensure!(!emotions || !emotion.trim().is_empty(), "turn {number} has no emotion");
            acts.map(|acts| acts.index(act)).transpose()?;
        }
        Ok(())
    };
    Ok(Reader::open(path)?.all(check)?.into_iter().map(|dialogue| dialogue.turns).collect())
}
