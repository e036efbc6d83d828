//! Text to words and tokens, and back to text as people write it.

mod familiar;
mod obscenity;
mod pieces;
mod vocabulary;
mod words;

use serde::{Deserialize, Serialize};

pub use obscenity::is_obscene;
pub use pieces::Pieces;
pub use vocabulary::{END, START, UNKNOWN, Vocabulary};
use words::plain_characters;
pub use words::{is_punctuation, push_word, split_words};

pub type Token = u32;

/// A longer turn is read as its first and last halves of this many words or pieces.
pub const MAX_TURN_WORDS: usize = 256;

fn keep_ends<T>(mut items: Vec<T>) -> Vec<T> {
    if items.len() > MAX_TURN_WORDS {
        items.drain(MAX_TURN_WORDS / 2..items.len() - MAX_TURN_WORDS / 2);
    }
    items
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Tokeniser {
    Words(Vocabulary),
    Pieces(Pieces),
}

impl Tokeniser {
    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        match self {
            Self::Words(words) => words.size(),
            Self::Pieces(pieces) => pieces.size(),
        }
    }

    /// The tokens that start and end a turn.
    pub fn marks(&self) -> [Token; 2] {
        match self {
            Self::Words(_) => [START, END],
            Self::Pieces(pieces) => pieces.marks(),
        }
    }

    pub fn encode(&self, text: &str) -> Vec<Token> {
        match self {
            Self::Words(words) => words.encode(text),
            Self::Pieces(pieces) => pieces.encode(text),
        }
    }

    pub fn text(&self, token: Token) -> &str {
        match self {
            Self::Words(words) => words.word(token),
            Self::Pieces(pieces) => pieces.text(token),
        }
    }

    pub fn is_writable(&self, token: Token) -> bool {
        match self {
            Self::Words(words) => words.is_writable(token),
            Self::Pieces(pieces) => pieces.is_writable(token),
        }
    }

    /// Appends a token to `text` as a writer would.
    pub fn push(&self, text: &mut String, token: Token) {
        match self {
            Self::Words(words) => push_word(text, words.word(token)),
            Self::Pieces(pieces) => text.push_str(pieces.text(token)),
        }
    }
}
