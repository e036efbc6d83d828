//! Dialogues for training and evaluation.

pub mod branching;
mod dailydialog;
pub mod download;
mod duplicates;
pub mod inspect;
mod leaks;
mod mrda;
mod own;
mod splitting;
mod swda;
mod transcripts;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use model_core::{Act, Acts, Card, Credit, HeldOut, MAX_ACTS, Turn};
use serde::{Deserialize, Serialize};

use crate::input::ReadArgs;
use download::Source;
pub use leaks::find_leaks;
use own::Own;
use transcripts::{SCHEMES, Transcripts};

pub const DATA_HELP: &str = "Your own dialogues, as any file or folder that `tag` reads; `dailydialog`, `swda` or `mrda` \
    (downloaded once); or a folder with one of those, packed or not";

fn sources() -> [&'static Source<'static>; 3] {
    [&dailydialog::SOURCE, &SCHEMES[0].source, &SCHEMES[1].source]
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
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
    Own(Own),
}

impl Layout {
    fn find(path: &Path, args: &ReadArgs) -> Result<Self> {
        if let Some(source) = sources().iter().find(|source| path == source.name && !path.exists())
        {
            return Self::find(&download::fetch(source, None, &crate::files::cache()?)?, args);
        }
        for folder in [path.into(), path.join(dailydialog::SOURCE.name)] {
            if Split::ALL.iter().any(|&split| dailydialog::locate(&folder, split).is_some()) {
                return Ok(Self::DailyDialog(folder));
            }
        }
        if let Some(transcripts) = Transcripts::find(path)? {
            return Ok(Self::Transcripts(transcripts));
        }
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("zip") => bail!("give --data the folder that holds {}", path.display()),
            Some("gz") => bail!("{} holds no corpus; --data takes: {DATA_HELP}", path.display()),
            _ => Ok(Self::Own(Own::read(path, args)?)),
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
    pub fn open(path: &Path, args: &ReadArgs, labels: Labels, emotions: bool) -> Result<Self> {
        let (layout, name) = (Layout::find(path, args)?, path.display());
        let emotions = emotions || labels == Labels::Emotions;
        ensure!(
            labels != Labels::Classes || layout.acts(labels).is_some(),
            "{name} is not SwDA, and only SwDA has classes"
        );
        ensure!(!emotions || !matches!(layout, Layout::Transcripts(_)), "{name} has no emotions");
        Ok(Self { layout, labels, emotions })
    }

    /// With the labels that `model` was trained on, and split as it was if it was trained on these.
    pub fn open_for(path: &Path, args: &ReadArgs, model: &Card) -> Result<Self> {
        let mut corpus = Self::open(path, args, Labels::Acts, !model.emotions.is_empty())?;
        if let (Layout::Own(own), Some(held_out)) = (&mut corpus.layout, &model.held_out)
            && own.sha256() == held_out.sha256
        {
            own.hold_out(held_out.seed)?;
        }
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
            Layout::Own(own) => own.has(split),
        }
    }

    /// One split, or all of the dialogues if they have no splits. Every act is one of `acts`, if
    /// those are given.
    pub fn read(&self, split: Split, acts: Option<&Acts>) -> Result<Dialogues> {
        let acts = acts.filter(|_| self.labels == Labels::Acts);
        let mut dialogues = match &self.layout {
            Layout::DailyDialog(folder) => dailydialog::read(folder, split, self.emotions),
            Layout::Transcripts(all) if self.labels == Labels::Classes => {
                all.read(split, all.scheme.classes)
            }
            Layout::Transcripts(all) => all.read(split, all.scheme.tags),
            Layout::Own(own) => own.dialogues(split, acts, self.emotions),
        }?;
        if self.labels == Labels::Emotions {
            dialogues.iter_mut().flatten().for_each(|turn| turn.act = turn.emotion.take());
        }
        Ok(dialogues)
    }

    /// Sets some of a user's dialogues aside, unless they came with a validation split.
    pub fn hold_out(&mut self, seed: u64) -> Result<Option<HeldOut>> {
        let Layout::Own(own) = &mut self.layout else { return Ok(None) };
        let sha256 = own.sha256();
        Ok(own.hold_out(seed)?.then_some(HeldOut { sha256, seed }))
    }

    /// The training and validation dialogues. Without a validation split, every tenth training
    /// dialogue serves, as it does for a checkpoint that names no seed.
    pub fn read_for_training(&self) -> Result<(Dialogues, Dialogues, Acts)> {
        let mut train = self.read(Split::Train, None)?;
        let acts = match self.layout.acts(self.labels) {
            Some(acts) => acts,
            None => self.own_acts(&train)?,
        };
        let validation = if self.has(Split::Validation) {
            self.read(Split::Validation, Some(&acts))?
        } else {
            let mut positions = 0..;
            train.extract_if(.., |_| positions.next().is_some_and(|at| at % 10 == 0)).collect()
        };
        Ok((train, validation, acts))
    }

    /// Those in `train`, and in any dialogues that were held out from it.
    fn own_acts(&self, train: &Dialogues) -> Result<Acts> {
        let held_out = Split::ALL
            .into_iter()
            .filter(|&split| matches!(&self.layout, Layout::Own(own) if own.chose(split)));
        let held_out = held_out.map(|split| self.read(split, None)).collect::<Result<Vec<_>>>()?;
        let names =
            tally(held_out.iter().flatten().chain(train).flatten().flat_map(|turn| &turn.act));
        ensure!(
            !names.is_empty(),
            "no turn has an act. If a column holds them, name it with --act-column. To learn the \
             built-in acts, tag the dialogues first: actwise tag FILE --format csv > tagged.csv"
        );
        ensure!(
            names.len() > 1,
            "every act is {:?}, and a model needs two acts or more",
            names[0].0
        );
        ensure!(
            names.len() <= MAX_ACTS,
            "there are {} different acts, and the limit is {MAX_ACTS}; is --act-column right?",
            names.len()
        );
        Ok(Acts(
            names
                .into_iter()
                .map(|(name, _)| Act { name: name.into(), description: String::new() })
                .collect(),
        ))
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

/// The commonest spelling of each of `labels` and how often it comes, in the order of the alphabet.
fn tally<'a>(labels: impl Iterator<Item = &'a String>) -> Vec<(&'a str, usize)> {
    let mut all = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for name in labels.map(|name| name.trim()) {
        *all.entry(name.to_lowercase()).or_default().entry(name).or_default() += 1;
    }
    let commonest = |spellings: BTreeMap<&'a str, usize>| {
        Some((*spellings.iter().max_by_key(|(_, count)| **count)?.0, spellings.values().sum()))
    };
    all.into_values().filter_map(commonest).collect()
}

/// The commonest first.
pub fn emotions(train: &Dialogues) -> Vec<String> {
    let mut names = tally(train.iter().flatten().flat_map(|turn| &turn.emotion));
    names.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    names.into_iter().map(|(name, _)| name.into()).collect()
}
