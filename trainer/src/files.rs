//! Reading and writing whole files.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or what a byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let (bytes, mut text) = (read(path)?, String::new());
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(&bytes[..]);
    decoded.read_to_string(&mut text).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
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
    format!("{:x}", Sha256::digest(bytes))
}
