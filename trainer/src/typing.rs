//! Text as people type it.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

const SHORTHAND: [(&str, &str); 12] = [
    ("you", "u"),
    ("your", "ur"),
    ("you're", "ur"),
    ("are", "r"),
    ("please", "pls"),
    ("thanks", "thx"),
    ("tomorrow", "tmrw"),
    ("because", "cos"),
    ("okay", "k"),
    ("yes", "yeah"),
    ("no", "nah"),
    ("though", "tho"),
];
const FLOURISHES: [&str; 10] = ["🙂", "😂", "👍", "🙏", "😭", "❤️", "🤔", ":)", "lol", "haha"];

/// In lower case, with no punctuation or apostrophes.
pub fn bare(text: &str) -> String {
    without_marks(&text.to_lowercase().replace(['\'', '’'], ""))
}

/// Keeps apostrophes.
fn without_marks(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '’');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// One person's habits.
pub struct Typist {
    marks: bool,
    apostrophes: bool,
    /// The chance of shorthand, where there is any for a word.
    shorthand: f64,
    /// The chance of a slip in each word.
    typos: f64,
}

impl Typist {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            marks: rng.random_bool(0.1),
            apostrophes: rng.random_bool(0.3),
            shorthand: if rng.random_bool(0.25) { 0.7 } else { 0.0 },
            typos: if rng.random_bool(0.4) { 0.05 } else { 0.0 },
        }
    }

    pub fn write(&self, text: &str, rng: &mut impl Rng) -> String {
        let text =
            if self.marks { text.to_lowercase() } else { without_marks(&text.to_lowercase()) };
        let mut words: Vec<_> = text.split(' ').map(|word| self.word(word, rng)).collect();
        if rng.random_bool(0.08) {
            words.extend(FLOURISHES.choose(rng).map(|flourish| flourish.to_string()));
        }
        words.join(" ")
    }

    fn word(&self, word: &str, rng: &mut impl Rng) -> String {
        let short =
            SHORTHAND.iter().find(|(long, _)| *long == word && rng.random_bool(self.shorthand));
        let word = short.map_or(word, |(_, short)| short);
        let mut letters: Vec<_> =
            word.chars().filter(|c| self.apostrophes || !"'’".contains(*c)).collect();
        if letters.len() > 3 && rng.random_bool(self.typos) {
            let at = rng.random_range(1..letters.len() - 1);
            match rng.random_range(0..3) {
                0 => letters.swap(at, at + 1),
                1 => letters.insert(at, letters[at]),
                _ => drop(letters.remove(at)),
            }
        }
        letters.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn bare_text_has_only_words() {
        assert_eq!(bare("Well, I’m in—aren't YOU?"), "well im in arent you");
    }

    #[test]
    fn typists_differ() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        let typed: Vec<_> =
            (0..500).map(|_| Typist::random(rng).write("Aren't you coming?", rng)).collect();
        for expected in ["arent you coming", "aren't you coming?", "arent u coming"] {
            assert!(typed.contains(&expected.into()), "{expected}");
        }
        assert!(typed.iter().any(|text| !text.contains("coming")), "no typo");
        assert!(typed.iter().any(|text| !text.is_ascii()), "no emoji");
    }
}
