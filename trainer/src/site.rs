//! The demo page and the widget's files, for a program with no checkout.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;

use crate::terminal::note;
use crate::{files, models};

/// With the CPU engine only.
static BUILT_IN: &[u8] = include_bytes!("../../www/prebuilt/page.tar.gz");
/// With both engines. The build and the archive put it beside the program.
const BESIDE: &str = "actwise-page.tar.gz";

/// Every file but the models, by its path.
pub fn page() -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize());
    let beside =
        program.ok().map(|program| program.with_file_name(BESIDE)).filter(|path| path.exists());
    let beside = beside.map(|path| files::read(&path)).transpose()?;
    unpack(beside.as_deref().unwrap_or(BUILT_IN)).with_context(|| format!("cannot unpack {BESIDE}"))
}

fn unpack(archive: &[u8]) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut page = BTreeMap::new();
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let path = entry.path()?.into_owned();
        ensure!(
            path.components().all(|part| matches!(part, Component::Normal(_))),
            "{} is outside it",
            path.display()
        );
        entry.read_to_end(&mut bytes)?;
        page.insert(path, bytes);
    }
    Ok(page)
}

/// Brings the demo in the cache up to date, and returns its folder.
pub fn demo() -> Result<PathBuf> {
    let page = page()?;
    let version = files::sha256(
        page.values().map(|bytes| files::sha256(bytes)).collect::<String>().as_bytes(),
    );
    let folder = files::cache()?.join("demo").join(&version[..16]);
    let keep = |path: PathBuf, bytes: &[u8]| {
        let is_there = std::fs::read(&path).is_ok_and(|kept| kept == bytes);
        if is_there { Ok(()) } else { files::write_atomically(&path, bytes) }
    };
    page.iter().try_for_each(|(path, bytes)| keep(folder.join(path), bytes))?;
    for name in models::built_in() {
        let bytes = models::built_in_file(name).or_else(|error| {
            note(format!(
                "{error:#}\n{name} cannot be used now, so the papers' much weaker model stands in"
            ));
            models::built_in_file("ncm")
        })?;
        keep(folder.join(format!("models/{name}.safetensors")), &bytes)?;
    }
    Ok(folder)
}
