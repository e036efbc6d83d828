//! The `actwise` program: corpora, training, evaluation and the command line.

mod answer;
mod chat;
mod cli;
pub mod corpus;
mod decoding;
pub mod device;
mod eval;
mod export;
mod files;
pub mod hub;
mod input;
mod models;
mod net;
mod output;
mod progress;
mod recipe;
mod serve;
pub mod terminal;
mod train;
mod typing;

pub use cli::Cli;
pub use train::gradients;
