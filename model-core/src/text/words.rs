//! Splitting text into words and punctuation marks, and joining them again.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Their full stop belongs to the word and ends no sentence.
const TITLES: [&str; 4] = ["mr", "mrs", "ms", "dr"];

/// Without typographic forms or control characters.
pub(super) fn plain_characters(text: &str) -> String {
    let plain = |c: char| match c {
        '’' | '‘' | '′' | '`' => '\'',
        '“' | '”' => '"',
        c if c.is_control() => ' ',
        c => c,
    };
    text.nfkc().map(plain).collect()
}

/// Splits at Unicode word boundaries, keeping letter case. `I'm`, `3.50`, `p.m.`, `Mr.` and `...`
/// are one word each.
pub fn split_words(text: &str) -> Vec<String> {
    let text = plain_characters(text);
    let mut words: Vec<String> = Vec::new();
    for piece in text.split_word_bounds().flat_map(split_run_on) {
        match words.last_mut() {
            _ if piece.trim().is_empty() => {}
            Some(last) if piece == "." && takes_full_stop(last) => last.push('.'),
            Some(last) if piece == "." && last == "..." => {}
            Some(last) if piece == "." && last == "." => *last = "...".into(),
            _ => words.push(piece.into()),
        }
    }
    words
}

/// Unicode keeps `there.It` together, as it does `p.m` and `3.50`.
fn split_run_on(piece: &str) -> Vec<&str> {
    if is_initials(piece) || !piece.contains(char::is_alphabetic) || !piece.contains('.') {
        return vec![piece];
    }
    piece.split('.').flat_map(|part| [".", part]).skip(1).collect()
}

/// `p.m` or `U.S`: single letters, all in one case, with full stops between them.
fn is_initials(word: &str) -> bool {
    let all = |case: fn(char) -> bool| {
        word.split('.').all(|part| part.len() == 1 && part.starts_with(case))
    };
    word.len() >= 3 && (all(char::is_lowercase) || all(char::is_uppercase))
}

fn is_title(word: &str) -> bool {
    TITLES.iter().any(|title| word.eq_ignore_ascii_case(title))
}

fn takes_full_stop(word: &str) -> bool {
    is_title(word) || is_initials(word)
}

pub fn is_punctuation(word: &str) -> bool {
    !word.contains(char::is_alphanumeric)
}

/// Chinese and Japanese letters and marks.
fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ff65}' | '\u{20000}'..='\u{3ffff}')
}

/// Those, and Thai, Lao, Tibetan, Burmese and Khmer: scripts with no spaces between words.
fn is_unspaced(c: char) -> bool {
    is_cjk(c) || matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// Whether the next word after `text` opens a sentence.
pub(super) fn opens_sentence(text: &str) -> bool {
    let last = text.split_whitespace().next_back().unwrap_or_default();
    let abbreviated = last.strip_suffix('.').is_some_and(takes_full_stop) || last.ends_with("...");
    last.is_empty() || (last.ends_with(['.', '?', '!']) && !abbreviated)
}

/// Appends a word to `text` with the spacing and the capital that a writer would give it.
pub fn push_word(text: &mut String, word: &str) {
    let quote_is_open = (word == "\"" || text.ends_with('"')) && text.matches('"').count() % 2 == 1;
    let joins_left = match word {
        "\"" => quote_is_open,
        _ => word.starts_with([
            '.', ',', '?', '!', ';', ':', ')', '%', '-', '/', '—', '\'', '।', '؟', '،',
        ]),
    };
    let after = |script: fn(char) -> bool| text.ends_with(script);
    if after(is_cjk)
        && let Some(at) = [",", "?", "!", ";", ":"].iter().position(|mark| *mark == word)
    {
        // Reading made them narrow.
        return text.push(['，', '？', '！', '；', '：'][at]);
    }
    let minutes = word.starts_with(char::is_numeric)
        && text.strip_suffix(':').is_some_and(|hours| hours.ends_with(char::is_numeric));
    let joins_right = text.is_empty()
        || minutes
        || after(is_unspaced)
        || word.starts_with(is_unspaced)
        || text.ends_with(['(', '$', '£', '¥', '€', '-', '/', '—'])
        || text.ends_with(char::is_whitespace)
        || (text.ends_with('"') && quote_is_open);
    let capital = opens_sentence(text);
    if !joins_left && !joins_right {
        text.push(' ');
    }
    let mut letters = word.chars();
    if capital {
        text.extend(letters.next().into_iter().flat_map(char::to_uppercase));
    }
    text.extend(letters);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> String {
        let mut out = String::new();
        split_words(text).iter().for_each(|word| push_word(&mut out, word));
        out
    }

    #[test]
    fn splits_words_from_marks() {
        assert_eq!(
            split_words("I’m there.It costs $3.50, Mr. Li… at 6 p.m.\0ok"),
            [
                "I'm", "there", ".", "It", "costs", "$", "3.50", ",", "Mr.", "Li", "...", "at",
                "6", "p.m.", "ok"
            ]
        );
        assert_eq!(split_words("Plan b.I know"), ["Plan", "b", ".", "I", "know"]);
    }

    #[test]
    fn natural_text_survives_a_round_trip() {
        for text in [
            "I'm fine, thanks.",
            "Really? It's $20 (or 10%) for push-ups!",
            "He said \"no\" to Mr. Li at 6:30 p.m. today.",
            "Well... maybe.",
            "你好，我们3点见。好吗？",
            "コーヒーを飲みませんか？はい、ぜひ。",
            "ไปกินข้าวกันไหม",
            "क्या आप आएँगे? हाँ।",
        ] {
            assert_eq!(rewritten(text), text);
        }
    }

    #[test]
    fn sentences_open_with_a_capital() {
        assert_eq!(rewritten("yes , sir . élan ? no"), "Yes, sir. Élan? No");
    }
}
