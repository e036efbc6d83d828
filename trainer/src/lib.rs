//! The `actwise` program: corpora, training, evaluation and the command line.

mod answer;
mod chat;
mod cli;
pub mod corpus;
mod decoding;
pub mod device;
mod embed;
mod eval;
mod export;
mod files;
pub mod hub;
pub mod input;
mod markup;
mod models;
mod net;
mod output;
mod progress;
mod recipe;
mod serve;
mod site;
mod tagging;
mod tally;
pub mod terminal;
mod threads;
mod train;
mod typing;

pub use cli::Cli;
pub use files::sha256;
pub use train::{Replicas, gradients};
