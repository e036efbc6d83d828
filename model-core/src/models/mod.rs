//! The networks, and the traits through which everything else knows them.

mod batch;
mod cache;
pub mod discriminator;

use burn::prelude::*;
use serde::{Deserialize, Serialize};

pub use batch::{Batch, Costs};
pub use cache::Cache;

use crate::decode::Method;
use crate::layers::{Matrix, Packed};
use crate::ops::BITS;
use crate::text::{END, Token};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TokenisedTurn {
    pub tokens: Vec<Token>,
    pub act: Option<usize>,
    pub emotion: Option<usize>,
    /// Whether someone else spoke the turn before. False for a dialogue's first turn.
    pub new_speaker: bool,
    /// Whether someone else speaks the turn after, if that is known. A live page never knows.
    pub next_speaker: Option<bool>,
}

/// A dialogue of one turn or more.
pub type Tokenised = Vec<TokenisedTurn>;

/// Gives each turn's act from that turn and earlier ones.
pub trait Tagger {
    /// Logits for all turns of all dialogues: `[turns, acts]`.
    fn tag(&self, dialogues: &[Tokenised], cache: &Cache) -> Tensor<2>;

    /// The same and, if it can say, how well each dialogue's last turn follows the turns before it:
    /// `[dialogues, 1]`, in nats and up to a constant. Every dialogue has two turns or more.
    fn tag_and_fit(
        &self,
        dialogues: &[Tokenised],
        cache: &Cache,
    ) -> (Tensor<2>, Option<Tensor<2>>) {
        (self.tag(dialogues, cache), None)
    }
}

/// Gives the act of the turn after each turn, from the words and acts so far.
pub trait Predictor {
    /// Logits for all turns of all dialogues: `[turns, acts]`.
    fn predict(&self, dialogues: &[Tokenised], cache: &Cache) -> Tensor<2>;

    /// The logits of the tags and then these, for a network that gets both from one reading.
    fn tag_and_predict(&self, _: &[Tokenised], _: &Cache) -> Option<[Tensor<2>; 2]> {
        None
    }

    /// Whether it relies on being given each turn's act.
    fn needs_acts(&self) -> bool {
        true
    }

    fn reads_next_speaker(&self) -> bool;

    /// The attention that each of a turn's tokens receives, `[tokens]`, up to a factor.
    fn attention(&self, tokens: &[Token]) -> Option<Tensor<1>>;
}

/// Writes the next turn under a chosen act.
pub trait Generator {
    /// Begins a row for each `(history, act)` pair in `requests`, which index `histories` and the
    /// acts. Each has one of `emotions`, which a generator with none ignores.
    fn begin(
        &self,
        histories: &[Tokenised],
        requests: &[(usize, usize)],
        emotions: &[usize],
        cache: &Cache,
    ) -> Box<dyn Decoder>;

    /// The negative log-likelihood of each word and end of turn in every turn but a dialogue's
    /// first, given its act if it has one, and the turns before it. Every dialogue has two turns
    /// or more.
    fn surprise(&self, dialogues: &[Tokenised]) -> Tensor<1>;

    /// The same for the branches of `batch` alone, of which every dialogue has one or more.
    fn branch_surprise(&self, batch: &Batch) -> Tensor<1>;

    /// The method and guidance that suit it.
    fn decoding(&self) -> (Method, f32) {
        (Method::Beam, 2.0)
    }
}

/// A generator's state part-way through some replies.
pub trait Decoder {
    /// Each `(row, token)` continues a row of the last step, which may be used often or dropped.
    /// Returns the logits of the token after: `[rows, vocabulary]`.
    fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2>;
}

/// What every network has.
pub trait Abilities {
    /// The mean training loss.
    fn loss(&self, batch: &Batch) -> Tensor<1>;

    /// Whether a dialogue has the acts that the loss needs.
    fn learns_from(&self, turns: &[TokenisedTurn]) -> bool {
        let untagged = usize::from(self.tagger().is_none());
        self.generator().is_some() || turns[untagged..].iter().any(|turn| turn.act.is_some())
    }

    /// How many turns, up to and including the latest, an answer depends on.
    fn window(&self) -> usize;

    /// The first turn that is read moves on by this many turns at a time, so up to this many less
    /// one are read besides the window.
    fn stride(&self) -> usize {
        1
    }

    /// Those that can be quantised.
    fn matrices(&mut self) -> Vec<&mut Matrix> {
        Vec::new()
    }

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

/// What comes from the data and the tokeniser.
#[derive(Clone, Copy)]
pub struct Counts {
    pub tokens: usize,
    pub acts: usize,
    pub emotions: usize,
    /// The tokens that start and end a turn.
    pub start: Token,
    pub end: Token,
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

            pub(crate) fn matrices(&mut self) -> Vec<&mut Matrix> {
                match self {
                    $(Self::$name(network) => network.matrices()),*
                }
            }
        }
    };
}

models!(bert::Bert, cmb::Cmb, judge::Judge, llama::Llama, ncm::Ncm);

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

/// Refuses what a network on a checkpoint with `tokens` tokens cannot be built from.
fn check_bits(bits: u8, embedding_bits: [u8; 2], counts: Counts, tokens: usize) -> Result<()> {
    let problem = if !embedding_bits.iter().chain([&bits]).all(|bits| BITS.contains(bits)) {
        format!("bits must be from {} to {}", BITS.start(), BITS.end())
    } else if counts.tokens > tokens {
        format!("the tokeniser has {} tokens, and the checkpoint only {tokens}", counts.tokens)
    } else {
        return Ok(());
    };
    Err(Error::Setting(problem))
}

/// Where each dialogue's last turn stands among the turns of all.
pub(crate) fn last_turns(dialogues: &[Tokenised]) -> Vec<usize> {
    let mut turns = 0;
    let last = |dialogue: &Tokenised| {
        turns += dialogue.len();
        turns - 1
    };
    dialogues.iter().map(last).collect()
}

/// The rows that `turns` take in a batch: their tokens, and an end for each.
pub fn word_count(turns: &[TokenisedTurn]) -> usize {
    turns.iter().map(|turn| turn.tokens.len() + 1).sum()
}

/// Each turn's tokens, closed by `END` so that none is empty.
pub(crate) fn packed_words<'a>(turns: impl Iterator<Item = &'a TokenisedTurn>) -> Packed {
    turns.map(TokenisedTurn::closed).collect()
}

impl TokenisedTurn {
    fn closed(&self) -> impl Iterator<Item = usize> {
        self.tokens.iter().chain([&END]).map(|&token| token as usize)
    }

    /// Whether the speaker is known to carry on, and whether to change.
    fn next_speaker_flags(&self) -> [f32; 2] {
        [false, true].map(|changes| f32::from(self.next_speaker == Some(changes)))
    }
}
