//! Word vectors, and the three measures of how like its reference a reply is (Liu et al. 2016).

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files;

pub struct Vectors(HashMap<String, Vec<f32>>);

impl Vectors {
    /// Reads the vectors of `wanted`, which are in lower case, from a fastText or GloVe text file.
    /// A word that the file lacks in lower case takes its first other spelling.
    pub fn read(path: &Path, wanted: &HashSet<&str>) -> Result<Self> {
        let file = File::open(path).map_err(anyhow::Error::from);
        let vectors =
            file.and_then(|file| Self::parse(BufReader::new(files::decoded(file)), wanted));
        vectors
            .with_context(|| format!("cannot read word vectors, as text, from {}", path.display()))
    }

    fn parse(text: impl BufRead, wanted: &HashSet<&str>) -> Result<Self> {
        let (mut vectors, mut size) = (HashMap::new(), None);
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.with_context(|| format!("line {number}"))?;
            let Some((word, values)) = line.trim_end().split_once([' ', '\t']) else { continue };
            // fastText's first line counts the words and the dimensions.
            if let (1, Ok(_), Ok(count)) = (number, word.parse::<usize>(), values.parse()) {
                size = Some(count);
                continue;
            }
            let size = *size.get_or_insert_with(|| values.split_ascii_whitespace().count());
            let lower = word.to_lowercase();
            if !wanted.contains(lower.as_str()) || (lower != word && vectors.contains_key(&lower)) {
                continue;
            }
            let values: Vec<_> = values.split_ascii_whitespace().collect();
            // A few of GloVe's words have spaces in them.
            if values.len() <= size {
                let values =
                    values.iter().map(|value| value.parse().ok().filter(|x: &f32| x.is_finite()));
                let vector =
                    values.collect::<Option<Vec<_>>>().filter(|vector| vector.len() == size);
                let problem = || format!("line {number} is not a word and {size} numbers");
                vectors.insert(lower, vector.with_context(problem)?);
            }
        }
        ensure!(!vectors.is_empty(), "it has none of the replies' words");
        Ok(Self(vectors))
    }

    /// Embedding Average, Greedy Matching and Vector Extrema. Words with no vector are left out.
    /// None if the reference has no other; a reply with no other gets zeros.
    pub fn likeness(&self, reply: &[String], reference: &[String]) -> Option<[f64; 3]> {
        let [reply, reference] = [reply, reference]
            .map(|words| words.iter().filter_map(|word| self.0.get(word)).collect::<Vec<_>>());
        reference.first()?;
        if reply.is_empty() {
            return Some([0.0; 3]);
        }
        let pooled = |join: fn(f32, f32) -> f32| {
            let [a, b] = [&reply, &reference].map(|words| {
                let pool = |at: usize| words.iter().map(|word| word[at]).fold(0.0, join);
                (0..words[0].len()).map(pool).collect::<Vec<_>>()
            });
            cosine(&a, &b)
        };
        let cosines: Vec<Vec<_>> =
            reply.iter().map(|a| reference.iter().map(|b| cosine(a, b)).collect()).collect();
        let forwards = cosines.iter().map(|row| row.iter().copied().fold(-1.0, f64::max));
        let backwards =
            (0..reference.len()).map(|b| cosines.iter().map(|row| row[b]).fold(-1.0, f64::max));
        let greedy = forwards.sum::<f64>() / reply.len() as f64
            + backwards.sum::<f64>() / reference.len() as f64;
        Some([
            pooled(|a, b| a + b),
            greedy / 2.0,
            pooled(|a, b| if b.abs() > a.abs() { b } else { a }),
        ])
    }
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let products =
        |[ab, aa, bb]: [f32; 3], (a, b): (&f32, &f32)| [ab + a * b, aa + a * a, bb + b * b];
    let [ab, aa, bb] = a.iter().zip(b).fold([0.0; 3], products).map(f64::from);
    ab / (aa * bb).sqrt().max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vectors> {
        Vectors::parse(text.as_bytes(), &HashSet::from(["east", "north", "far", "."]))
    }

    #[test]
    fn the_three_measures_match_values_worked_by_hand() {
        let glove = "East 9 9\neast 1 0\n. . . 5 5\nNorth 0 1\nnORTH 9 9\nfar -3 4\n";
        for text in [glove.into(), format!("6 2\r\n{}", glove.replace('\n', " \r\n"))] {
            let vectors = parse(&text).unwrap();
            let likeness = |reply: &str, reference: &str| {
                let [a, b] = [reply, reference]
                    .map(|text| text.split(' ').map(String::from).collect::<Vec<_>>());
                vectors.likeness(&a, &b)
            };
            // The sum is (-2, 4) and the extrema (-3, 4). "east" and "far" match "north" by 0 and 0.8.
            let found = likeness("east far .", "north").unwrap();
            let expected = [4.0 / 20f64.sqrt(), (0.4 + 0.8) / 2.0, 0.8];
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
            assert_eq!([likeness(".", "far"), likeness("far", ".")], [Some([0.0; 3]), None]);
        }
    }

    #[test]
    fn a_cut_off_line_is_named() {
        let error = parse("east 1 0\nfar -3").err().unwrap();
        assert_eq!(error.to_string(), "line 2 is not a word and 2 numbers");
    }
}
