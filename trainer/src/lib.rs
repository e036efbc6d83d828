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
mod input;
mod models;
mod output;
mod progress;
mod recipe;
mod serve;
pub mod terminal;
mod train;

pub use cli::Cli;
pub use train::gradients;
