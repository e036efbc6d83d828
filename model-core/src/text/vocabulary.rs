//! The word tokeniser of the papers' models.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::familiar::mostly_latin;
use super::words::{is_punctuation, opens_sentence, split_words};
use super::{Token, keep_ends};

pub const UNKNOWN: Token = 0;
pub const START: Token = 1;
pub const END: Token = 2;
const SPECIALS: [&str; 3] = ["<unk>", "<s>", "</s>"];

/// Words are looked up without regard to case, and written in their commonest spelling. A clone
/// shares the tables.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Vocabulary {
    words: Arc<[String]>,
    tokens: Arc<HashMap<String, Token>>,
    pub(super) latin: bool,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    words: Vec<String>,
}

impl From<Stored> for Vocabulary {
    fn from(Stored { words }: Stored) -> Self {
        Self::from_words(words)
    }
}

impl From<Vocabulary> for Stored {
    fn from(vocabulary: Vocabulary) -> Self {
        Self { words: vocabulary.words[SPECIALS.len()..].to_vec() }
    }
}

impl Vocabulary {
    fn from_words(words: Vec<String>) -> Self {
        let words: Vec<String> = SPECIALS.into_iter().map(String::from).chain(words).collect();
        let mut tokens: HashMap<_, _> = words.iter().map(|w| w.to_lowercase()).zip(0..).collect();
        // People type "dont" and "im".
        for (word, token) in words.iter().zip(0..).filter(|(word, _)| word.contains('\'')) {
            tokens.entry(word.to_lowercase().replace('\'', "")).or_insert(token);
        }
        let latin = mostly_latin(words.iter());
        Self { words: words.into(), tokens: tokens.into(), latin }
    }

    /// Keeps the `size` commonest words of `texts`.
    pub fn learn<'a>(texts: impl IntoIterator<Item = &'a str>, size: usize) -> Self {
        // For each word: its count, and the count of each spelling inside a sentence.
        let mut seen: HashMap<String, (usize, BTreeMap<String, usize>)> = HashMap::new();
        for text in texts {
            let mut previous = String::new();
            for word in split_words(text) {
                let (count, spellings) = seen.entry(word.to_lowercase()).or_default();
                *count += 1;
                if !opens_sentence(&previous) {
                    *spellings.entry(word.clone()).or_default() += 1;
                }
                previous = word;
            }
        }
        let mut ranked: Vec<_> = seen.into_iter().collect();
        ranked.sort_by(|(a, (m, _)), (b, (n, _))| n.cmp(m).then(a.cmp(b)));
        let spelled = ranked.into_iter().take(size).map(|(word, (_, spellings))| {
            spellings.into_iter().max_by_key(|&(_, count)| count).map_or(word, |(best, _)| best)
        });
        Self::from_words(spelled.collect())
    }

    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        self.words.len()
    }

    pub fn word(&self, token: Token) -> &str {
        &self.words[token as usize]
    }

    pub fn encode(&self, text: &str) -> Vec<Token> {
        keep_ends(split_words(text)).iter().map(|word| self.token(word)).collect()
    }

    pub(super) fn token(&self, word: &str) -> Token {
        *self.tokens.get(&word.to_lowercase()).unwrap_or(&UNKNOWN)
    }

    /// Whether a reply may hold this token. Marks that come in pairs, and symbols, are left out:
    /// small models do not close what they open.
    pub fn is_writable(&self, token: Token) -> bool {
        let word = self.word(token);
        let plain_mark = word.starts_with(|c| ".,?!;:-$%。、।؟،".contains(c));
        token > END && (plain_mark || !is_punctuation(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::MAX_TURN_WORDS;

    fn vocabulary() -> Vocabulary {
        Vocabulary::learn(["The bus to Paris.", "I don't see the bus (yet).", "Rare"], 20)
    }

    #[test]
    fn ranks_by_count_and_spells_as_inside_a_sentence() {
        let small = Vocabulary::learn(["The bus to Paris", "Paris the city, Paris"], 2);
        assert_eq!([small.word(3), small.word(4)], ["Paris", "the"]);
        assert_eq!(small.encode("THE paris bus"), [4, 3, UNKNOWN]);
    }

    #[test]
    fn reads_a_word_typed_without_its_apostrophe() {
        assert_eq!(vocabulary().encode("dont"), vocabulary().encode("Don’t"));
        assert_ne!(vocabulary().encode("dont"), [UNKNOWN]);
    }

    #[test]
    fn a_long_turn_keeps_both_ends() {
        let vocabulary = vocabulary();
        let tokens = vocabulary.encode(&format!("Paris {} Rare", "bus ".repeat(1000)));
        assert_eq!(tokens.len(), MAX_TURN_WORDS);
        assert_eq!(vocabulary.word(tokens[0]), "Paris");
        assert_eq!(vocabulary.word(tokens[MAX_TURN_WORDS - 1]), "rare");
    }

    #[test]
    fn text_cannot_spell_a_special_token() {
        assert!(vocabulary().encode("<s> </s>").iter().all(|&t| t != START && t != END));
    }
}
