//! The subcommands. Each one's flags stand beside its code.

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{answer, chat, corpus, embed, eval, export, serve, tagging, train};

const OVERVIEW: &str = r#"A dialogue act is what a turn does. The built-in models know four: inform, question, directive and
commissive. They run on this machine, and no conversation leaves it.

Start here:
  actwise chat
  echo '{"turns":[{"speaker":"A","text":"Shall we have lunch?"}]}' | actwise reply -

From a spreadsheet of your own chats to a widget with your own acts:
  actwise train predictor --data chats.csv
  actwise train generator --data chats.csv
  actwise embed runs/predictor runs/generator --serve

`actwise help COMMAND` has examples for each command."#;

/// Tag dialogue acts, predict the next one, and reply under a chosen act.
#[derive(Parser)]
#[command(version, after_help = OVERVIEW, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Tag each turn with its act
    #[command(after_help = tagging::HELP)]
    Tag(tagging::Args),
    /// Predict the act of each dialogue's next turn
    #[command(after_help = answer::PREDICT_HELP)]
    Predict(answer::Args),
    /// Write each dialogue's next turn under a chosen act
    #[command(after_help = answer::REPLY_HELP)]
    Reply(answer::ReplyArgs),
    /// Talk to the models in the terminal
    #[command(after_help = chat::HELP)]
    Chat(chat::Args),
    /// Train a model from a recipe
    #[command(after_help = train::HELP)]
    Train(train::Args),
    /// Measure a model on labelled dialogues
    #[command(after_help = eval::HELP)]
    Eval(eval::Args),
    /// Set the reports of several models side by side
    #[command(after_help = eval::compare::HELP)]
    Compare(eval::compare::Args),
    /// Make a trained model ready to ship: quantised, with its test figures inside
    #[command(after_help = export::HELP)]
    Export(export::Args),
    /// Write a page, ready to host, whose widget runs your models
    #[command(after_help = embed::HELP)]
    Embed(embed::Args),
    /// Download a corpus into the cache, or inspect any dialogues
    #[command(after_help = corpus::download::HELP)]
    Data(Data),
    /// Serve the demo page, or any folder of static files
    #[command(after_help = serve::HELP)]
    Serve(serve::Args),
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
struct Data {
    #[command(subcommand)]
    command: Option<DataCommand>,
    #[command(flatten)]
    download: corpus::download::Args,
}

#[derive(Subcommand)]
enum DataCommand {
    /// Show counts, act shares, transitions and duplicates
    #[command(after_help = corpus::inspect::HELP)]
    Inspect(corpus::inspect::Args),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Tag(args) => tagging::run(&args),
            Command::Predict(args) => answer::predict(&args),
            Command::Reply(args) => answer::reply(&args),
            Command::Chat(args) => chat::run(&args),
            Command::Train(args) => train::run(&args),
            Command::Eval(args) => eval::run(&args),
            Command::Compare(args) => eval::compare::run(&args),
            Command::Export(args) => export::run(&args),
            Command::Embed(args) => embed::run(&args),
            Command::Data(Data { command: Some(DataCommand::Inspect(args)), .. }) => {
                corpus::inspect::run(&args)
            }
            Command::Data(Data { download, .. }) => corpus::download::run(&download),
            Command::Serve(args) => serve::run(&args),
        }
    }
}
