//! Which tokens a reply may hold, and how it reads.

use crate::text::{Token, Tokeniser, is_obscene, is_punctuation, split_words};

pub struct Wording {
    tokeniser: Tokeniser,
    pub start: Token,
    pub end: Token,
    filter: bool,
    /// The tokens that no reply holds.
    banned: Vec<Token>,
    /// What cannot open a reply: punctuation, a space, and the end of the turn.
    not_words: Vec<Token>,
    /// What the user has begun to write.
    text: String,
    /// The tokens of all of it that is finished.
    opening: Vec<Token>,
    /// How many characters of the next token are typed already, and the tokens that it could be.
    unfinished: Option<(usize, Vec<Token>)>,
}

impl Wording {
    pub fn new(tokeniser: &Tokeniser, text: &str, filter: bool) -> Self {
        let [start, end] = tokeniser.marks();
        let not_word = |text: &str| is_punctuation(text) || text.starts_with(' ');
        let mut wording = Self {
            tokeniser: tokeniser.clone(),
            start,
            end,
            filter,
            banned: tokens(tokeniser, |token| token != end && !tokeniser.is_writable(token)),
            not_words: tokens(tokeniser, |token| token == end || not_word(tokeniser.text(token))),
            text: text.into(),
            opening: tokeniser.encode(text),
            unfinished: None,
        };
        // A word that nothing finishes is taken as finished.
        for (opening, begun) in wording.ways_to_split() {
            let letters = begun.chars().count();
            let finishes = tokens(tokeniser, |token| {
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
            if !finishes.is_empty() {
                (wording.opening, wording.unfinished) = (opening, Some((letters, finishes)));
                break;
            }
        }
        wording
    }

    /// The user's text as finished tokens and the beginning of one more, longest beginning first.
    fn ways_to_split(&self) -> Vec<(Vec<Token>, String)> {
        let Self { tokeniser, text, opening, .. } = self;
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

    /// Rules out the tokens that may not follow `tokens`.
    pub fn restrict(&self, tokens: &[Token], logits: &mut [f32]) {
        // A checkpoint may have spare rows.
        logits[self.tokeniser.size()..].fill(f32::NEG_INFINITY);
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
        // Small models fall into loops; no three tokens come twice.
        let repeats =
            tokens.windows(3).filter(|seen| tokens.ends_with(&seen[..2])).map(|seen| &seen[2]);
        for &token in self.banned.iter().chain(not_words).chain(repeats) {
            logits[token as usize] = f32::NEG_INFINITY;
        }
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
            matches!(self.tokeniser.text(token), "." | "?" | "!" | "。" | "।" | "؟")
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
                rest.next().map_or("", |&token| self.tokeniser.text(token)).chars().skip(letters),
            );
        }
        rest.for_each(|&token| self.tokeniser.push(&mut text, token));
        text
    }
}

fn tokens(tokeniser: &Tokeniser, keep: impl Fn(Token) -> bool) -> Vec<Token> {
    (0..tokeniser.size() as Token).filter(|&token| keep(token)).collect()
}
