//! Hugging Face checkpoints: by name, downloaded once into the cache, or from a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use model_core::models::Architecture;
use model_core::parameters::Tensors;
use model_core::text::{Pieces, Tokeniser};
use model_core::{Base, pretrained};

use crate::{files, net};

const WEIGHTS: &str = "model.safetensors";
const MAX_BYTES: u64 = 8 << 30;

pub struct Checkpoint {
    /// None for a folder of the user's.
    name: Option<String>,
    folder: PathBuf,
}

impl Checkpoint {
    /// `source` is a folder, or else a name such as `HuggingFaceTB/SmolLM2-135M`.
    pub fn find(source: &str) -> Result<Self> {
        if Path::new(source).is_dir() {
            return Ok(Self { name: None, folder: source.into() });
        }
        Self::named(source).with_context(|| format!("{source} is not a folder"))
    }

    pub fn named(name: &str) -> Result<Self> {
        // The name may come from a model file, and becomes part of a path and of a URL.
        let plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let valid = name.split_once('/').is_some_and(|(owner, model)| plain(owner) && plain(model));
        ensure!(valid, "{name:?} is not a Hugging Face name of the form OWNER/MODEL");
        Ok(Self { name: Some(name.into()), folder: files::cache()?.join("checkpoints").join(name) })
    }

    /// Downloads the file if the cache lacks it, or holds one that does not have `sha256`.
    fn read(&self, file: &str, sha256: Option<&str>) -> Result<Vec<u8>> {
        let path = self.folder.join(file);
        let verified = |bytes: Vec<u8>| {
            let wrong = sha256
                .map(|wanted| (files::sha256(&bytes), wanted))
                .filter(|(found, wanted)| found != wanted);
            match wrong {
                Some((found, wanted)) => anyhow::bail!(
                    "{file} has SHA-256 {found}, but the model was trained on {wanted}"
                ),
                None => Ok(bytes),
            }
        };
        let kept = files::read(&path).and_then(verified);
        let (Err(_), Some(name)) = (&kept, &self.name) else { return kept };
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty());
        let endpoint =
            endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let url = format!("{endpoint}/{name}/resolve/main/{file}");
        let bytes = net::download(&url, &format!("{name}/{file}"), MAX_BYTES)
            .and_then(verified)
            .and_then(|bytes| well_formed(file, bytes))
            .with_context(|| format!("cannot download {url}"))?;
        files::write_atomically(&path, &bytes)?;
        Ok(bytes)
    }

    /// `architecture`, with the checkpoint's sizes.
    pub fn size(&self, architecture: Architecture) -> Result<Architecture> {
        Ok(architecture.sized_by(&self.read("config.json", None)?)?)
    }

    pub fn tokeniser(&self) -> Result<Tokeniser> {
        Ok(Tokeniser::Pieces(Pieces::from_json(&self.read("tokenizer.json", None)?)?))
    }

    /// What `architecture` takes from the checkpoint, whose weights must have `sha256` if given.
    pub fn weights(
        &self,
        architecture: &Architecture,
        sha256: Option<&str>,
    ) -> Result<(Tensors, Base)> {
        let bytes = self.read(WEIGHTS, sha256)?;
        let sha256 = sha256.map_or_else(|| files::sha256(&bytes), String::from);
        Ok((pretrained::import(architecture, &bytes)?, Base { name: self.name.clone(), sha256 }))
    }
}

/// Keeps a sign-in page, served in place of the file, out of the cache.
fn well_formed(file: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if file == WEIGHTS {
        safetensors::SafeTensors::read_metadata(&bytes)?;
    } else {
        serde_json::from_slice::<serde::de::IgnoredAny>(&bytes)?;
    }
    Ok(bytes)
}
