//! `model-core` for a web worker. Turns, options and results cross as JSON text.
#![cfg(target_arch = "wasm32")]

mod device;
mod failure;
mod fetch;

use std::cell::RefCell;
use std::rc::Rc;

use burn::tensor::Device;
use model_core::{Model, ReplyOptions, Role, Suggestions, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use failure::{Code, Failure};

#[wasm_bindgen]
pub struct Engine {
    device: Device,
    /// A call keeps the models it began with, while another may be adding one.
    models: RefCell<Rc<model_core::Engine>>,
}

#[wasm_bindgen]
impl Engine {
    /// An engine with no models yet, on this build's device.
    pub async fn open() -> Result<Engine, Failure> {
        std::panic::set_hook(Box::new(|panic| failure::report_fatal(&panic.to_string())));
        Ok(Self { device: device::open().await?, models: RefCell::default() })
    }

    /// Downloads the model for some roles, calling `on_progress(loaded, total)`. Returns its acts.
    pub async fn load(
        &self,
        roles: &str,
        url: &str,
        on_progress: &js_sys::Function,
    ) -> Result<String, Failure> {
        let roles: Vec<Role> = from_json(roles)?;
        let bytes = fetch::bytes(url, on_progress).await?;
        let unusable =
            |error| Failure::new(Code::Model, format!("cannot use the model {url}: {error}"));
        let model = Model::from_bytes(&bytes, &self.device).map_err(unusable)?;
        if let Some(role) = roles.iter().find(|&&role| !model.is(role)) {
            return Err(Failure::new(Code::Model, format!("{url} is not a {role}")));
        }
        let acts = to_json(&model.card.acts);
        Rc::make_mut(&mut self.models.borrow_mut()).add_as(&roles, model).map_err(unusable)?;
        Ok(acts)
    }

    pub async fn tag(&self, turns: &str) -> Result<String, Failure> {
        Ok(to_json(&self.models().tag(&[from_json::<Vec<Turn>>(turns)?]).await?[0]))
    }

    pub async fn predict(&self, turns: &str) -> Result<String, Failure> {
        Ok(to_json(&self.models().predict(&[from_json::<Vec<Turn>>(turns)?]).await?[0]))
    }

    pub fn reply(&self, turns: &str, options: &str) -> Result<Replies, Failure> {
        let (turns, options) =
            (from_json::<Vec<Turn>>(turns)?, from_json::<ReplyOptions>(options)?);
        Ok(Replies(self.models().begin_replies(&[turns], &options)?))
    }

    fn models(&self) -> Rc<model_core::Engine> {
        self.models.borrow().clone()
    }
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
