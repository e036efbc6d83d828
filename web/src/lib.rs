//! `model-core` for a web worker. Turns, options and results cross as JSON text.
#![cfg(target_arch = "wasm32")]

mod device;
mod failure;

use std::cell::RefCell;
use std::collections::HashMap;

use burn::tensor::Device;
use model_core::{Engine, Model, ReplyOptions, Role, Suggestions, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use failure::{Code, Failure};

/// A device, and one copy of each model in use on the page. Each call names the models that it
/// wants in a `cast`: a list of `[role, url]`.
#[wasm_bindgen]
pub struct Runtime {
    device: Device,
    models: RefCell<HashMap<String, Model>>,
}

#[wasm_bindgen]
impl Runtime {
    /// Opens this build's device.
    pub async fn open() -> Result<Runtime, Failure> {
        std::panic::set_hook(Box::new(|panic| failure::report_fatal(&panic.to_string())));
        Ok(Self { device: device::open().await?, models: RefCell::default() })
    }

    /// Keeps a model file's model under its address. Returns its acts.
    pub fn load(&self, url: &str, bytes: &[u8]) -> Result<String, Failure> {
        let model = Model::from_bytes(bytes, &self.device).map_err(|error| unusable(url, error))?;
        let acts = to_json(&model.card.acts);
        self.models.borrow_mut().insert(url.into(), model);
        Ok(acts)
    }

    pub fn unload(&self, url: &str) {
        self.models.borrow_mut().remove(url);
    }

    /// Refuses a model that cannot fill its role, or has other acts than the rest. Returns how many
    /// of the latest turns decide a tag and a prediction.
    pub fn check(&self, cast: &str) -> Result<usize, Failure> {
        Ok(self.engine(cast)?.reach())
    }

    pub async fn tag(&self, cast: &str, turns: &str) -> Result<String, Failure> {
        Ok(to_json(&self.engine(cast)?.tag(&[from_json::<Vec<Turn>>(turns)?]).await?[0]))
    }

    pub async fn predict(&self, cast: &str, turns: &str) -> Result<String, Failure> {
        Ok(to_json(&self.engine(cast)?.predict(&[from_json::<Vec<Turn>>(turns)?]).await?[0]))
    }

    pub async fn attention(&self, cast: &str, turns: &str) -> Result<String, Failure> {
        Ok(to_json(&self.engine(cast)?.attention(&from_json::<Vec<Turn>>(turns)?).await?))
    }

    pub fn reply(&self, cast: &str, turns: &str, options: &str) -> Result<Replies, Failure> {
        let (turns, options) =
            (from_json::<Vec<Turn>>(turns)?, from_json::<ReplyOptions>(options)?);
        Ok(Replies(self.engine(cast)?.begin_replies(&[turns], &options)?))
    }

    /// Clones share their weights, so a call keeps its models even if they are unloaded meanwhile.
    fn engine(&self, cast: &str) -> Result<Engine, Failure> {
        let mut engine = Engine::default();
        for (role, url) in from_json::<Vec<(Role, String)>>(cast)? {
            let model = self.models.borrow().get(&url).filter(|model| model.is(role)).cloned();
            let model =
                model.ok_or_else(|| Failure::new(Code::Model, format!("{url} is not a {role}")))?;
            engine.add_as(&[role], model).map_err(|error| unusable(&url, error))?;
        }
        Ok(engine)
    }
}

fn unusable(url: &str, error: model_core::Error) -> Failure {
    Failure::new(Code::Model, format!("cannot use the model {url}: {error}"))
}

/// Replies being written. The worker steps them, so that it can stream and stop between words.
#[wasm_bindgen]
pub struct Replies(Suggestions);

#[wasm_bindgen]
impl Replies {
    /// Adds a word to each reply. Returns whether any is unfinished.
    pub async fn step(&mut self) -> Result<bool, Failure> {
        Ok(self.0.step().await?)
    }

    pub fn current(&self) -> String {
        to_json(&self.0.current())
    }
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    // By way of a value, so that errors name no position in text that the caller never saw.
    let parsed = serde_json::from_str(json).and_then(serde_json::from_value);
    parsed.map_err(|error| Failure::new(Code::Input, error.to_string()))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results are plain data")
}
