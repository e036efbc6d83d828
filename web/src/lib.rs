//! `model-core` for a web worker. Turns, options and results cross as JSON text.
#![cfg(target_arch = "wasm32")]

mod device;
mod failure;

use std::cell::RefCell;
use std::collections::HashMap;

use burn::tensor::Device;
use model_core::judge::{Judge, Trial};
use model_core::{Engine, Incoming, Model, ReplyOptions, Role, Suggestions, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use failure::{Code, Failure};

/// A device, and one copy of each model that the page runs in this build. Each call names the models that it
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

    /// Begins to open a model file. With `race`, the model gets the CPU if that is faster for it.
    pub fn receive(&self, url: &str, race: bool) -> Receipt {
        let incoming = Incoming::new(&if race { Device::flex() } else { self.device.clone() });
        Receipt { url: url.into(), race, incoming }
    }

    /// Once the whole file has come.
    pub async fn prepare(&self, receipt: Receipt) -> Result<Prepared, Failure> {
        let Receipt { url, race, incoming } = receipt;
        let mut model = incoming.finish().map_err(|error| unusable(&url, error))?;
        let mut gpu = cfg!(feature = "webgpu");
        if gpu && race {
            (model, gpu) = device::faster(model, &self.device).await?;
        } else if gpu || model.is(Role::Generator) {
            device::warm(&model).await?;
        }
        Ok(Prepared { url, model, gpu })
    }

    /// Keeps the model under its address. Returns its acts.
    pub fn keep(&self, prepared: &Prepared) -> String {
        self.models.borrow_mut().insert(prepared.url.clone(), prepared.model.clone());
        to_json(&prepared.model.card.acts)
    }

    pub fn unload(&self, url: &str) {
        self.models.borrow_mut().remove(url);
    }

    /// Refuses a model that cannot fill its role, or has other acts than the rest. Returns how many
    /// of the latest turns decide a tag and a prediction.
    pub fn check(&self, cast: &str) -> Result<usize, Failure> {
        Ok(self.engine(cast)?.reach())
    }

    /// Refuses the model at `url`, whose acts these are, unless those in `cast` have the same.
    pub fn agree(&self, cast: &str, url: &str, acts: &str) -> Result<(), Failure> {
        self.engine(cast)?.check_acts(&from_json(acts)?).map_err(|error| unusable(url, error))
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

    /// For replies to `turns`, which the other build may be writing.
    pub fn judge(&self, cast: &str, turns: &str) -> Result<Verdicts, Failure> {
        let (engine, turns) = (self.engine(cast)?, from_json::<Vec<Turn>>(turns)?);
        Ok(Verdicts(Judge::new(engine.model(Role::Tagger)?, &[turns])?))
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

/// A model file on its way in.
#[wasm_bindgen]
pub struct Receipt {
    url: String,
    race: bool,
    incoming: Incoming,
}

#[wasm_bindgen]
impl Receipt {
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.incoming.push(bytes).map_err(|error| unusable(&self.url, error))
    }
}

#[wasm_bindgen]
pub struct Prepared {
    url: String,
    model: Model,
    /// Whether it runs there.
    pub gpu: bool,
}

#[wasm_bindgen]
pub struct Verdicts(Judge);

#[wasm_bindgen]
impl Verdicts {
    pub async fn on(&self, trials: &str) -> Result<String, Failure> {
        Ok(to_json(&self.0.verdicts(&from_json::<Vec<Trial>>(trials)?).await?))
    }
}

#[wasm_bindgen]
extern "C" {
    /// The [`Verdicts`] of either build.
    #[wasm_bindgen(typescript_type = "Pick<Verdicts, 'on'>")]
    pub type AnyVerdicts;

    #[wasm_bindgen(method, catch)]
    async fn on(this: &AnyVerdicts, trials: &str) -> Result<JsValue, JsValue>;
}

/// Replies being written. The worker steps them, so that it can stream and stop between words.
#[wasm_bindgen]
pub struct Replies(Suggestions);

#[wasm_bindgen]
impl Replies {
    /// Adds a word to some replies. Returns whether any is unsettled.
    pub async fn step(&mut self, verdicts: &AnyVerdicts) -> Result<bool, Failure> {
        let judge = async |trials: &[Trial]| {
            let failed =
                |error| model_core::Error::Device(js_sys::Error::from(error).message().into());
            let json = verdicts.on(&to_json(&trials)).await.map_err(failed)?;
            Ok(serde_json::from_str(&json.as_string().unwrap_or_default()).expect("it wrote them"))
        };
        Ok(self.0.step_with(judge).await?)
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
