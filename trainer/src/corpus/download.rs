//! `data`: fetching a corpus into the cache.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

use super::{sources, transcripts};
use crate::terminal::{note, print};
use crate::{files, net};

pub const HELP: &str =
    "Prints the corpus's folder. Each file is checked against its SHA-256 before it is kept, and a
second run downloads nothing. `train` does this by itself when it is given no --data.

The cache is the folder `actwise` in your system's cache folder, or ACTWISE_CACHE if that is set.

Examples:
  actwise data swda
  actwise data dailydialog --from https://mirror.example/dailydialog";

/// No archive, and no file inside one, is larger.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The corpus
    #[arg(value_parser = sources().map(|source| source.name), default_value = sources()[0].name)]
    corpus: String,
    /// A mirror that holds the corpus's archives under the same names
    #[arg(long, value_name = "URL")]
    from: Option<String>,
}

pub struct Source<'a> {
    pub name: &'a str,
    pub url: &'a str,
    pub terms: &'a str,
    pub archives: &'a [Archive<'a>],
}

pub struct Archive<'a> {
    pub name: &'a str,
    /// The names and SHA-256 digests of a zip's files, or of a tar's folders of conversations.
    /// Mirrors pack them differently, so the archive has no digest itself.
    pub files: &'a [(&'a str, &'a str)],
}

pub fn run(args: &Args) -> Result<()> {
    let source = sources().into_iter().find(|source| source.name == args.corpus);
    let folder = fetch(source.context("no such corpus")?, args.from.as_deref(), &files::cache()?)?;
    Ok(print(format!("{}\n", folder.display()))?)
}

/// Downloads the archives that `cache` lacks or holds damaged. Returns their folder.
pub fn fetch(source: &Source, mirror: Option<&str>, cache: &Path) -> Result<PathBuf> {
    let folder = cache.join(source.name);
    let cached = |archive: &&Archive| {
        files::read(&folder.join(archive.name)).and_then(|bytes| archive.verify(&bytes)).is_ok()
    };
    let missing: Vec<_> = source.archives.iter().filter(|archive| !cached(archive)).collect();
    if !missing.is_empty() {
        note(source.terms);
    }
    for archive in missing {
        let url =
            format!("{}/{}", mirror.unwrap_or(source.url).trim_end_matches('/'), archive.name);
        let bytes = net::download(&url, archive.name, MAX_BYTES).with_context(|| {
            format!("cannot download {url} (with a copy on disk, use --data PATH; for a mirror, `actwise data --from URL`)")
        })?;
        archive
            .verify(&bytes)
            .with_context(|| format!("{url} is not the expected file, and was not kept"))?;
        files::write_atomically(&folder.join(archive.name), &bytes)?;
    }
    Ok(folder)
}

impl Archive<'_> {
    fn verify(&self, bytes: &[u8]) -> Result<()> {
        let part = if self.name.ends_with(".zip") { unzip } else { transcripts::joined };
        for (name, expected) in self.files {
            let found = files::sha256(&part(bytes, name)?);
            ensure!(found == *expected, "{name} has SHA-256 {found}, not {expected}");
        }
        Ok(())
    }
}

/// The file called `name`, in whichever of the zip's folders it lies.
pub fn unzip(zip: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut zip = zip::ZipArchive::new(Cursor::new(zip))?;
    let path = zip
        .file_names()
        .flatten()
        .find(|path| path.rsplit('/').next() == Some(name))
        .map(String::from);
    let file = zip.by_name(&path.with_context(|| format!("the zip holds no {name}"))?)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is larger than {}", HumanBytes(MAX_BYTES));
    Ok(bytes)
}
