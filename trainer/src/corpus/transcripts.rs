//! Corpora with a file for each conversation and a line of `speaker|text|tag…` for each turn, as
//! Nathan Duran publishes SwDA and MRDA.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use model_core::{Act, Acts, Turn};

use super::download::{MAX_BYTES, Source};
use super::{Dialogues, Split, mrda, swda};
use crate::files;
use crate::input::plain::barred;

/// The corpus's own tag, the act's name, and a line on it.
pub type Tag = (&'static str, &'static str, &'static str);

pub struct Scheme {
    pub source: Source<'static>,
    /// The corpus's name, its makers and its licence.
    pub credit: [&'static str; 3],
    /// On each line. The third is the tag.
    pub fields: usize,
    pub tags: &'static [Tag],
    /// A coarser set of acts, each with its tags between spaces. May be empty.
    pub classes: &'static [Tag],
}

pub const SCHEMES: [&Scheme; 2] = [&swda::SCHEME, &mrda::SCHEME];

pub fn acts(tags: &[Tag]) -> Acts {
    let act = |&(_, name, line): &Tag| Act { name: name.into(), description: line.into() };
    Acts(tags.iter().map(act).collect())
}

/// The text of each conversation by its file's name, for each split's folder.
type Files = BTreeMap<String, BTreeMap<String, String>>;

const FOLDERS: [&str; 3] = ["train", "val", "test"];

pub struct Transcripts {
    pub scheme: &'static Scheme,
    files: Files,
}

impl Transcripts {
    /// `path` is the corpus's `.tar.gz`, a folder that holds it, or the unpacked corpus.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let is_archive = |path: &Path| path.to_string_lossy().ends_with(".tar.gz");
        let inside = if path.is_dir() { files::entries(path)? } else { vec![path.into()] };
        let archives: Vec<_> = inside.iter().filter(|path| is_archive(path)).collect();
        let unpacked = [path.to_path_buf()].into_iter().chain(inside.clone()).find(|folder| {
            (folder == path || folder.to_string_lossy().ends_with("_data"))
                && FOLDERS.iter().any(|split| folder.join(split).is_dir())
        });
        let files = match (unpacked, &archives[..]) {
            (Some(folder), _) => from_folder(&folder)?,
            (None, [archive]) => from_archive(&files::read(archive)?)
                .with_context(|| format!("cannot unpack {}", archive.display()))?,
            (None, []) => return Ok(None),
            (None, _) => bail!("{} holds several archives; name one", path.display()),
        };
        // A user's own files may be laid out alike, but have other tags.
        let first: Vec<_> = files
            .values()
            .flat_map(BTreeMap::values)
            .flat_map(|text| lines(text))
            .take(200)
            .collect();
        let scheme = SCHEMES.into_iter().find(|scheme| {
            let is_own =
                |turn: Turn| scheme.tags.iter().any(|(tag, ..)| Some(*tag) == turn.act.as_deref());
            let own =
                first.iter().filter(|(_, line)| barred(line, scheme.fields).is_ok_and(is_own));
            2 * own.count() >= first.len().max(1)
        });
        Ok(scheme.map(|scheme| Self { scheme, files }))
    }

    pub fn has(&self, split: Split) -> bool {
        self.files.contains_key(FOLDERS[split as usize])
    }

    /// With the acts in `tags`, which are the scheme's tags or its classes.
    pub fn read(&self, split: Split, tags: &[Tag]) -> Result<Dialogues> {
        let folder = FOLDERS[split as usize];
        let files =
            self.files.get(folder).with_context(|| format!("there is no {folder} folder"))?;
        let acts: BTreeMap<_, _> = (tags.iter())
            .flat_map(|(tags, act, _)| tags.split(' ').map(move |tag| (tag, *act)))
            .collect();
        let turn = |line: &str| -> Result<Turn> {
            let turn = barred(line, self.scheme.fields)?;
            let tag = turn.act.as_deref().unwrap_or_default();
            let act = acts.get(tag).with_context(|| format!("unknown tag {tag:?}"))?;
            Ok(Turn { act: Some(act.to_string()), ..turn })
        };
        let dialogue = |(name, text): (&String, &String)| {
            ensure!(lines(text).next().is_some(), "{folder}/{name} is empty");
            let place = |number| format!("{folder}/{name}, line {number}");
            lines(text).map(|(number, line)| turn(line).with_context(|| place(number))).collect()
        };
        files.iter().map(dialogue).collect()
    }
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty())
}

/// The split's folder and the file's name, if `path` is a conversation's.
fn place(path: &Path) -> Option<(String, String)> {
    let (folder, name) = (path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?);
    (FOLDERS.contains(&folder) && name.ends_with(".txt") && !name.starts_with('.'))
        .then(|| (folder.into(), name.into()))
}

fn from_folder(folder: &Path) -> Result<Files> {
    let mut all = Files::new();
    for split in FOLDERS.map(|split| folder.join(split)).iter().filter(|split| split.is_dir()) {
        for path in files::entries(split)? {
            if let Some((split, name)) = place(&path) {
                all.entry(split).or_default().insert(name, files::read_text(&path)?);
            }
        }
    }
    Ok(all)
}

fn from_archive(bytes: &[u8]) -> Result<Files> {
    let (mut all, mut left) = (Files::new(), MAX_BYTES);
    for entry in tar::Archive::new(GzDecoder::new(bytes)).entries()? {
        let entry = entry?;
        if let Some((split, name)) = place(&entry.path()?) {
            left =
                left.checked_sub(entry.size()).context("it holds over 256 MB of conversations")?;
            all.entry(split)
                .or_default()
                .insert(name, io::read_to_string(files::decoded(entry.take(MAX_BYTES)))?);
        }
    }
    Ok(all)
}

/// The lines of all the conversations in one of an archive's folders, in the order of their names.
pub fn joined(archive: &[u8], folder: &str) -> Result<Vec<u8>> {
    let files = from_archive(archive)?.remove(folder).unwrap_or_default();
    let all = files.values().flat_map(|text| text.lines());
    Ok(all.flat_map(|line| [line, "\n"]).collect::<String>().into())
}
