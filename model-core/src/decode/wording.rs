//! Which tokens a reply may hold, and how it reads.

use std::sync::Arc;

use crate::ops::shortlist::Mask;
use crate::text::{Token, Tokeniser, is_obscene, is_punctuation, split_words};

/// What a tokeniser's tokens are good for. It takes a pass over all of them, so a model keeps it.
pub struct Lexicon {
    tokeniser: Tokeniser,
    /// The tokens that a reply may hold, and the end of the turn.
    writable: Mask,
    /// Those of them that may open it: no punctuation, no space, and not the end.
    words: Mask,
}

impl Lexicon {
    pub fn new(tokeniser: &Tokeniser) -> Self {
        let ([_, end], all) = (tokeniser.marks(), 0..tokeniser.size() as Token);
        let writable: Mask =
            all.clone().map(|token| token == end || tokeniser.is_writable(token)).collect();
        let is_word = |text: &str| !is_punctuation(text) && !text.starts_with(' ');
        let words = all
            .map(|token| token != end && writable.allows(token) && is_word(tokeniser.text(token)));
        Self { tokeniser: tokeniser.clone(), words: words.collect(), writable }
    }
}

pub struct Wording {
    lexicon: Arc<Lexicon>,
    pub start: Token,
    pub end: Token,
    filter: bool,
    /// What the user has begun to write.
    text: String,
    /// The tokens of all of it that is finished.
    opening: Vec<Token>,
    /// How many characters of the next token are typed already, and the tokens that it could be.
    unfinished: Option<(usize, Mask)>,
}

impl Wording {
    pub fn new(lexicon: &Arc<Lexicon>, text: &str, filter: bool) -> Self {
        let tokeniser = &lexicon.tokeniser;
        let [start, end] = tokeniser.marks();
        let mut wording = Self {
            lexicon: lexicon.clone(),
            start,
            end,
            filter,
            text: text.into(),
            opening: tokeniser.encode(text),
            unfinished: None,
        };
        // A word that nothing finishes is taken as finished.
        for (opening, begun) in wording.ways_to_split() {
            let letters = begun.chars().count();
            let finishes = (0..tokeniser.size() as Token).map(|token| {
                let found = tokeniser.text(token);
                let continues = match tokeniser {
                    Tokeniser::Words(_) => found.to_lowercase().starts_with(&begun),
                    // After a space that the user has typed comes a word.
                    Tokeniser::Pieces(_) => {
                        found.starts_with(&begun) && (begun != " " || !is_punctuation(found))
                    }
                };
                let added = || found.chars().skip(letters).collect::<String>();
                continues && tokeniser.is_writable(token) && wording.is_clean(&added())
            });
            let finishes: Vec<_> = finishes.collect();
            if finishes.contains(&true) {
                wording.opening = opening;
                wording.unfinished = Some((letters, finishes.into_iter().collect()));
                break;
            }
        }
        wording
    }

    /// The user's text as finished tokens and the beginning of one more, longest beginning first.
    fn ways_to_split(&self) -> Vec<(Vec<Token>, String)> {
        let (Self { text, opening, .. }, tokeniser) = (self, &self.lexicon.tokeniser);
        if let Tokeniser::Words(_) = tokeniser {
            let before =
                text.trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '\'' | '’'));
            let begun = split_words(&text[before.len()..]).concat().to_lowercase();
            return Vec::from_iter((!begun.is_empty()).then(|| (tokeniser.encode(before), begun)));
        }
        if text.ends_with(char::is_whitespace) {
            return Vec::from_iter((!opening.is_empty()).then(|| (opening.clone(), " ".into())));
        }
        let last_word = opening.iter().rposition(|&token| tokeniser.text(token).starts_with(' '));
        let split = |at| {
            (
                opening[..at].to_vec(),
                opening[at..].iter().map(|&token| tokeniser.text(token)).collect(),
            )
        };
        // No token is as long as eight others.
        (last_word.unwrap_or(0).max(opening.len().saturating_sub(8))..opening.len())
            .map(split)
            .collect()
    }

    /// The tokens that every reply begins with.
    pub fn opening(&self) -> &[Token] {
        &self.opening
    }

    /// Whether the token after the opening must finish something that the user has begun.
    pub fn is_mid_word(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|_| !self.text.ends_with(char::is_whitespace))
    }

    /// The tokens that may follow `count` others.
    pub fn mask(&self, count: usize) -> &Mask {
        let is_first = count == self.opening.len();
        match &self.unfinished {
            Some((_, finishes)) if is_first => finishes,
            // A word must open the reply, and follow a space that the user has typed.
            _ if count == 0 || (is_first && self.text.ends_with(char::is_whitespace)) => {
                &self.lexicon.words
            }
            _ => &self.lexicon.writable,
        }
    }

    /// Those that may not follow `tokens` after all. Small models fall into loops, so no three
    /// tokens come twice, unless the user has begun the third.
    pub fn repeats(&self, tokens: &[Token]) -> Vec<Token> {
        let is_begun = self.unfinished.is_some() && tokens.len() == self.opening.len();
        let again =
            tokens.array_windows::<3>().filter(|seen| !is_begun && tokens.ends_with(&seen[..2]));
        again.map(|seen| seen[2]).collect()
    }

    /// Whether `next` may follow `tokens`, as far as the filter goes.
    pub fn allows(&self, tokens: &[Token], next: Token) -> bool {
        next == self.end
            || self.is_clean(&self.render(&[tokens, &[next]].concat())[self.text.len()..])
    }

    /// Whether the words that `added` puts after the user's text, or finishes, pass the filter.
    fn is_clean(&self, added: &str) -> bool {
        let grows = added.starts_with(char::is_alphabetic);
        let begun =
            &self.text[self.text.trim_end_matches(|c: char| grows && c.is_alphabetic()).len()..];
        !self.filter || ![begun, added].concat().split(|c: char| !c.is_alphabetic()).any(is_obscene)
    }

    pub fn cut_to_sentence(&self, tokens: &mut Vec<Token>) {
        let stop = tokens.iter().rposition(|&token| {
            matches!(self.lexicon.tokeniser.text(token), "." | "?" | "!" | "。" | "।" | "؟")
        });
        if let Some(stop) = stop.filter(|&stop| stop >= self.opening.len()) {
            tokens.truncate(stop + 1);
        }
    }

    /// The user's own text, then the rest of `tokens`.
    pub fn render(&self, tokens: &[Token]) -> String {
        let mut text = self.text.clone();
        let mut rest = tokens.iter().skip(self.opening.len());
        if let Some((letters, _)) = self.unfinished {
            text.extend(
                rest.next()
                    .map_or("", |&token| self.lexicon.tokeniser.text(token))
                    .chars()
                    .skip(letters),
            );
        }
        rest.for_each(|&token| self.lexicon.tokeniser.push(&mut text, token));
        text
    }
}
