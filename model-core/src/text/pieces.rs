//! A checkpoint's subword tokeniser.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use super::familiar::mostly_latin;
use super::{Token, keep_ends, plain_characters};
use crate::pretrained::unusable;
use crate::{Error, Result};

/// A clone shares the tables.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Pieces(Arc<Tables>);

struct Tables {
    definition: String,
    tokenizer: Tokenizer,
    size: usize,
    marks: [Token; 2],
    unknown: Option<Token>,
    latin: bool,
    /// What each token adds to a text; only a generator needs it.
    texts: OnceLock<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    /// The checkpoint's `tokenizer.json`.
    definition: Value,
}

impl TryFrom<Stored> for Pieces {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let definition = stored.definition.to_string();
        let tokenizer = tokenizers::from_str(&definition).map_err(unusable)?;
        // An encoder's marks stand round a turn. A decoder has none, and a line break serves as both.
        let around = EncodeOptions::default().without_padding().without_truncation();
        let berts = ["[CLS]", "[SEP]"].map(|mark| tokenizer.token_to_id(mark));
        let marks = match (berts, &ids(&tokenizer, "", &around)[..]) {
            ([Some(start), Some(end)], _) | (_, &[start, end]) => [start, end],
            _ => {
                [encode(&tokenizer, "\n")
                    .pop()
                    .ok_or_else(|| unusable("it has no token for a line break"))?;
                    2]
            }
        };
        let model = &stored.definition["model"];
        let unknown = (model["unk_token"].as_str().and_then(|name| tokenizer.token_to_id(name)))
            .or(model["unk_id"].as_u64().map(|token| token as Token));
        let latin = mostly_latin(tokenizer.get_vocab(true).map(|(text, _)| text));
        let size =
            tokenizer.get_vocab(true).map(|(_, token)| token as usize + 1).max().unwrap_or(0);
        Ok(Self(Arc::new(Tables {
            definition,
            tokenizer,
            size,
            marks,
            unknown,
            latin,
            texts: OnceLock::new(),
        })))
    }
}

impl From<Pieces> for Stored {
    fn from(pieces: Pieces) -> Self {
        Self {
            definition: serde_json::from_str(&pieces.0.definition).expect("it was written as JSON"),
        }
    }
}

fn encode(tokenizer: &Tokenizer, text: &str) -> Vec<Token> {
    // Text that spells a special token stays text.
    let options = EncodeOptions::no_specials()
        .with_encode_special_tokens(true)
        .without_padding()
        .without_truncation();
    ids(tokenizer, text, &options)
}

fn ids(tokenizer: &Tokenizer, text: &str, options: &EncodeOptions) -> Vec<Token> {
    // Only a tokeniser with no token for the unknown can fail; it reads such a turn as empty.
    let encodings = tokenizer.encode(text, options).wait().unwrap_or_default();
    encodings.first().map_or_else(Vec::new, |encoding| encoding.ids().to_vec())
}

impl Pieces {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        Stored { definition: serde_json::from_slice(json).map_err(unusable)? }.try_into()
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn marks(&self) -> [Token; 2] {
        self.0.marks
    }

    /// Any run of white space reads as one space.
    pub fn encode(&self, text: &str) -> Vec<Token> {
        let text = plain_characters(text).split_whitespace().collect::<Vec<_>>().join(" ");
        keep_ends(encode(&self.0.tokenizer, &text))
    }

    pub(super) fn is_latin(&self) -> bool {
        self.0.latin
    }

    /// How many pieces a word takes inside a sentence. None if a part of it has none.
    pub(super) fn count(&self, word: &str) -> Option<usize> {
        let tokens = encode(&self.0.tokenizer, &format!(" {word}"));
        self.0.unknown.is_none_or(|unknown| !tokens.contains(&unknown)).then_some(tokens.len())
    }

    /// With the space that goes before it, if any. Empty for a special token.
    pub fn text(&self, token: Token) -> &str {
        let decode = |token| {
            // Alone, a token might lose its space.
            let text =
                self.0.tokenizer.decode(&[self.0.marks[1], token], &DecodeOptions::default());
            text.unwrap_or_default().strip_prefix('\n').unwrap_or_default().to_string()
        };
        &self.0.texts.get_or_init(|| (0..self.0.size as Token).map(decode).collect())
            [token as usize]
    }

    /// Whether a reply may hold this token: whole letters and plain marks, after one space at most.
    pub fn is_writable(&self, token: Token) -> bool {
        let text = self.text(token);
        let plain = |c: char| c.is_alphanumeric() || ".,?!;:-$%'。、".contains(c);
        !text.is_empty() && text.strip_prefix(' ').unwrap_or(text).chars().all(plain)
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Pieces({})", self.0.size)
    }
}
