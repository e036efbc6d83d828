//! Actwise's models, shared by the native program and the browser.
//!
//! Data flows one way: [`Turn`]s → tokens ([`text`]) → a network ([`models`]) inside a [`Model`]
//! → the [`Engine`]'s answers. Nothing here touches files, the network or a terminal, and every
//! read from a device is `async`, because a browser cannot block.

mod card;
pub mod decode;
mod dialogue;
mod engine;
mod error;
pub mod file;
mod incoming;
pub mod judge;
mod layers;
mod model;
pub mod models;
pub mod ops;
pub mod parameters;
mod passes;
pub mod pretrained;
mod suggest;
pub mod text;

pub use card::{Base, Card, Credit, Figure, HeldOut, Milestone};
pub use dialogue::{Act, Acts, Distribution, MAX_ACTS, MAX_TURN_BYTES, Turn};
pub use engine::{Engine, Prediction, TaggedTurn};
pub use error::{Error, Result};
pub use incoming::Incoming;
pub use model::{Attended, Model, Role};
pub use suggest::{Reply, ReplyOptions, Suggestions};
