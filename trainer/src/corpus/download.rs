//! `data`: fetching a corpus into the cache.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use ureq::tls::{RootCerts, TlsConfig};

use super::dailydialog;
use crate::files;
use crate::progress::Progress;
use crate::terminal::{note, print};

pub const HELP: &str =
    "Prints the corpus's folder. Each file is checked against its SHA-256 before it is kept, and a
second run downloads nothing. `train` does this by itself when it is given no --data.

The cache is the folder `actwise` in your system's cache folder, or ACTWISE_CACHE if that is set.

Examples:
  actwise data dailydialog
  actwise data dailydialog --from https://mirror.example/dailydialog";

/// No archive, and no file inside one, is larger.
const MAX_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The corpus
    #[arg(value_parser = [dailydialog::SOURCE.name], default_value = dailydialog::SOURCE.name)]
    corpus: String,
    /// A mirror that holds train.zip, validation.zip and test.zip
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
    /// Names and SHA-256 digests. Mirrors pack their zips differently, so the zip has none itself.
    pub files: &'a [(&'a str, &'a str)],
}

pub fn run(args: &Args) -> Result<()> {
    let folder = fetch(&dailydialog::SOURCE, args.from.as_deref(), &cache()?)?;
    Ok(print(format!("{}\n", folder.display()))?)
}

pub fn cache() -> Result<PathBuf> {
    let chosen =
        std::env::var_os("ACTWISE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("actwise")))
        .context("no cache folder; set ACTWISE_CACHE")
}

/// Downloads the archives that `cache` lacks or holds damaged. Returns their folder.
pub fn fetch(source: &Source, mirror: Option<&str>, cache: &Path) -> Result<PathBuf> {
    let folder = cache.join(source.name);
    let cached = |archive: &&Archive| {
        files::read(&folder.join(archive.name)).and_then(|zip| archive.verify(&zip)).is_ok()
    };
    let missing: Vec<_> = source.archives.iter().filter(|archive| !cached(archive)).collect();
    if !missing.is_empty() {
        note(source.terms);
    }
    for archive in missing {
        let url =
            format!("{}/{}", mirror.unwrap_or(source.url).trim_end_matches('/'), archive.name);
        let zip = download(&url, archive.name).with_context(|| {
            format!("cannot download {url} (with a copy on disk, use --data PATH; for a mirror, `actwise data --from URL`)")
        })?;
        archive
            .verify(&zip)
            .with_context(|| format!("{url} is not the expected file, and was not kept"))?;
        files::write_atomically(&folder.join(archive.name), &zip)?;
    }
    Ok(folder)
}

fn download(url: &str, name: &str) -> Result<Vec<u8>> {
    let patience = |seconds| Some(Duration::from_secs(seconds));
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(patience(30))
        .timeout_recv_response(patience(120))
        .timeout_recv_body(patience(1800));
    let body = agent.build().new_agent().get(url).call()?.into_body();
    let mut progress = Progress::new(0, body.content_length());
    let mut reader = body.into_with_config().limit(MAX_BYTES).reader();
    let mut bytes = Vec::new();
    while reader.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
        let done = bytes.len() as u64;
        progress.show(done, format!("downloading {name}: {}", HumanBytes(done)));
    }
    Ok(bytes)
}

impl Archive<'_> {
    fn verify(&self, zip: &[u8]) -> Result<()> {
        for (name, expected) in self.files {
            let found = files::sha256(&unzip(zip, name)?);
            ensure!(found == *expected, "{name} has SHA-256 {found}, not {expected}");
        }
        Ok(())
    }
}

/// The file called `name`, in whichever of the zip's folders it lies.
pub fn unzip(zip: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut zip = zip::ZipArchive::new(Cursor::new(zip))?;
    let path =
        zip.file_names().find(|path| path.rsplit('/').next() == Some(name)).map(String::from);
    let file = zip.by_name(&path.with_context(|| format!("the zip holds no {name}"))?)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is larger than {}", HumanBytes(MAX_BYTES));
    Ok(bytes)
}
