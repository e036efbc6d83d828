//! Which words a reply may hold, and how it reads.

use crate::text::{END, Token, Vocabulary, is_punctuation, push_word, split_words};

pub struct Wording {
    vocabulary: Vocabulary,
    /// The tokens that no reply holds.
    banned: Vec<Token>,
    /// Punctuation, and the end of the turn.
    not_words: Vec<Token>,
    /// What the user has begun to write.
    text: String,
    /// The tokens of its finished words.
    opening: Vec<Token>,
    /// The letters in an unfinished last word, and the tokens that could finish it.
    unfinished: Option<(usize, Vec<Token>)>,
}

impl Wording {
    pub fn new(vocabulary: &Vocabulary, text: &str) -> Self {
        let tokens = |keep: &dyn Fn(Token) -> bool| {
            (0..vocabulary.size() as Token).filter(|&token| keep(token)).collect::<Vec<_>>()
        };
        let before =
            text.trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '\'' | '’'));
        let begun = split_words(&text[before.len()..]).concat();
        let lower = begun.to_lowercase();
        let finishes = tokens(&|token| {
            !begun.is_empty()
                && vocabulary.is_writable(token)
                && vocabulary.word(token).to_lowercase().starts_with(&lower)
        });
        // A word that nothing finishes is taken as finished.
        let unfinished = (!finishes.is_empty()).then(|| (begun.chars().count(), finishes));
        let opening = vocabulary.encode(if unfinished.is_some() { before } else { text });
        Self {
            vocabulary: vocabulary.clone(),
            banned: tokens(&|token| token != END && !vocabulary.is_writable(token)),
            not_words: tokens(&|token| token == END || is_punctuation(vocabulary.word(token))),
            text: text.into(),
            opening,
            unfinished,
        }
    }

    /// The tokens that every reply begins with.
    pub fn opening(&self) -> &[Token] {
        &self.opening
    }

    /// Rules out the tokens that may not follow `tokens`.
    pub fn restrict(&self, tokens: &[Token], logits: &mut [f32]) {
        if let Some((_, finishes)) = &self.unfinished
            && tokens.len() == self.opening.len()
        {
            let kept: Vec<_> = finishes.iter().map(|&token| logits[token as usize]).collect();
            logits.fill(f32::NEG_INFINITY);
            finishes.iter().zip(kept).for_each(|(&token, logit)| logits[token as usize] = logit);
            return;
        }
        // A word must open the reply, and follow a space that the user has typed.
        let after_space =
            tokens.len() == self.opening.len() && self.text.ends_with(char::is_whitespace);
        let not_words = self.not_words.iter().filter(|_| tokens.is_empty() || after_space);
        // Small models fall into loops; no three words come twice.
        let repeats =
            tokens.windows(3).filter(|seen| tokens.ends_with(&seen[..2])).map(|seen| &seen[2]);
        for &token in self.banned.iter().chain(not_words).chain(repeats) {
            logits[token as usize] = f32::NEG_INFINITY;
        }
    }

    pub fn cut_to_sentence(&self, tokens: &mut Vec<Token>) {
        let stop = tokens
            .iter()
            .rposition(|&token| matches!(self.vocabulary.word(token), "." | "?" | "!"));
        if let Some(stop) = stop.filter(|&stop| stop >= self.opening.len()) {
            tokens.truncate(stop + 1);
        }
    }

    /// The user's own text, then the rest of `tokens`.
    pub fn render(&self, tokens: &[Token]) -> String {
        let mut text = self.text.clone();
        let mut words =
            tokens.iter().skip(self.opening.len()).map(|&token| self.vocabulary.word(token));
        if let Some((letters, _)) = self.unfinished {
            text.extend(words.next().unwrap_or_default().chars().skip(letters));
        }
        words.for_each(|word| push_word(&mut text, word));
        text
    }
}
