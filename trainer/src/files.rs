//! Reading and writing whole files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use same_file::Handle;
use sha2::{Digest, Sha256};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// `bytes` as UTF-8: unchanged, unless a byte-order mark names their encoding.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    let text = File::open(path).and_then(|file| io::read_to_string(decoded(file)));
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// In the order of their names.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Refuses to write `output` over `input`.
pub fn refuse_input(output: &Path, input: &Path) -> Result<()> {
    let same = same_file::is_same_file(output, input).unwrap_or_default();
    ensure!(!same, "{} is the input; choose another name", output.display());
    Ok(())
}

/// Whether standard output goes to `path`, which would then grow as fast as it is read.
pub fn is_output(path: &Path) -> bool {
    Handle::stdout().is_ok_and(|output| Handle::from_path(path).is_ok_and(|file| file == output))
}

/// Where downloads are kept.
pub fn cache() -> Result<PathBuf> {
    let chosen =
        std::env::var_os("ACTWISE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("actwise")))
        .context("no cache folder; set ACTWISE_CACHE")
}

/// After a kill or a full disk, `path` holds either its old bytes or all of the new ones.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        let mut file = File::create(&partial)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    let written = write().inspect_err(|_| drop(fs::remove_file(&partial)));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
