//! The networks, and the traits through which everything else knows them.

use burn::prelude::*;
use serde::{Deserialize, Serialize};

use crate::layers::Packed;
use crate::text::{END, Token};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct TokenisedTurn {
    pub tokens: Vec<Token>,
    pub act: Option<usize>,
    /// Whether someone else spoke the turn before. False for a dialogue's first turn.
    pub new_speaker: bool,
}

/// A dialogue of one turn or more.
pub type Tokenised = Vec<TokenisedTurn>;

/// Gives each turn's act from that turn and earlier ones.
pub trait Tagger {
    /// Logits for all turns of all dialogues: `[turns, acts]`.
    fn tag(&self, dialogues: &[Tokenised]) -> Tensor<2>;
}

/// Gives the act of the turn after each turn, from the words and acts so far.
pub trait Predictor {
    /// Logits for all turns of all dialogues: `[turns, acts]`. Every turn has its act.
    fn predict(&self, dialogues: &[Tokenised]) -> Tensor<2>;
}

/// Writes the next turn under a chosen act.
pub trait Generator {
    /// Begins a row for each `(history, act)` pair in `requests`, which index `histories` and the
    /// acts.
    fn begin(&self, histories: &[Tokenised], requests: &[(usize, usize)]) -> Box<dyn Decoder>;

    /// The negative log-likelihood of each word and end of turn in every turn but a dialogue's
    /// first, given its act and the turns before it. Every dialogue has two turns or more.
    fn surprise(&self, dialogues: &[Tokenised]) -> Tensor<1>;
}

/// A generator's state part-way through some replies.
pub trait Decoder {
    /// Each `(row, token)` continues a row of the last step, which may be used often or dropped.
    /// Returns the logits of the token after: `[rows, vocabulary]`.
    fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2>;
}

/// Labelled dialogues of two turns or more. A network reads `noisy` and must give `clean`.
pub struct Batch {
    pub noisy: Vec<Tokenised>,
    pub clean: Vec<Tokenised>,
}

/// What every network has.
pub trait Abilities {
    /// The mean training loss.
    fn loss(&self, batch: &Batch) -> Tensor<1>;

    /// How many turns, up to and including the latest, an answer depends on.
    fn window(&self) -> usize;

    fn tagger(&self) -> Option<&dyn Tagger> {
        None
    }

    fn predictor(&self) -> Option<&dyn Predictor> {
        None
    }

    fn generator(&self) -> Option<&dyn Generator> {
        None
    }
}

/// The sizes that come from the data.
#[derive(Clone, Copy)]
pub struct Counts {
    pub tokens: usize,
    pub acts: usize,
}

macro_rules! models {
    ($($file:ident::$name:ident),* $(,)?) => {
        $(pub mod $file;)*

        /// Which network, at which sizes.
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub enum Architecture {
            $($name($file::Config)),*
        }

        #[derive(Module, Debug)]
        #[expect(clippy::large_enum_variant, reason = "a program holds a handful")]
        pub enum Network {
            $($name($file::$name)),*
        }

        impl Architecture {
            /// Weights are drawn on first use, so this allocates next to nothing.
            pub fn init(&self, counts: Counts, device: &Device) -> Result<Network> {
                Ok(match self {
                    $(Self::$name(config) => Network::$name(config.init(counts, device)?)),*
                })
            }
        }

        impl Network {
            pub fn abilities(&self) -> &dyn Abilities {
                match self {
                    $(Self::$name(network) => network),*
                }
            }
        }
    };
}

models!(cmb::Cmb, judge::Judge, ncm::Ncm);

/// Refuses settings that no network can be built from: `widths` are layer sizes, and `depths`
/// count layers or turns.
fn check_sizes(widths: &[usize], depths: &[usize], dropout: f64) -> Result<()> {
    let problem = if !widths.iter().all(|width| (2..=16_384).contains(width)) {
        "embedding and hidden sizes must be from 2 to 16384"
    } else if !depths.iter().all(|depth| (1..=32).contains(depth)) {
        "layers and turns of history must be from 1 to 32"
    } else if !(0.0..1.0).contains(&dropout) {
        "dropout must be at least 0 and less than 1"
    } else {
        return Ok(());
    };
    Err(Error::Setting(problem.into()))
}

/// The rows that `turns` take in a batch: their tokens, and an end for each.
pub fn word_count(turns: &[TokenisedTurn]) -> usize {
    turns.iter().map(|turn| turn.tokens.len() + 1).sum()
}

/// Each turn's tokens, closed by `END` so that none is empty.
pub(crate) fn packed_words(dialogues: &[Tokenised]) -> Packed {
    dialogues.iter().flatten().map(TokenisedTurn::closed).collect()
}

impl TokenisedTurn {
    fn closed(&self) -> impl Iterator<Item = usize> {
        self.tokens.iter().chain([&END]).map(|&token| token as usize)
    }

    fn known_act(&self) -> usize {
        self.act.expect("the caller labels every turn")
    }
}
