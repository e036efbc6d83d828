//! Text to words and tokens, and back to text as people write it.

mod vocabulary;
mod words;

pub use vocabulary::{END, MAX_TURN_WORDS, START, Token, UNKNOWN, Vocabulary};
pub use words::{is_punctuation, push_word, split_words};
