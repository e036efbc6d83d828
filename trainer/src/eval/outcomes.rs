//! What a model did, dialogue by dialogue, so that one run gives the figures of any subset.

use model_core::Figure;
use serde::{Deserialize, Serialize};

use super::control::Asked;
use super::measures::{Confusion, bins, bits_per_byte, calibration_error, distinct, perplexity};
use super::resample::intervals;

pub const PERPLEXITY: &str = "perplexity";

/// What happened in one dialogue. A task fills the parts that it has.
#[derive(Clone, Default)]
pub struct Outcome {
    pub items: usize,
    /// The right act and the one given.
    pub acts: Vec<(usize, usize)>,
    /// The probability of each act given, and whether it was right.
    pub confidences: Vec<(f32, bool)>,
    /// The surprise of some text in nats, its tokens, and its bytes if any text could be written.
    pub nats: f64,
    pub tokens: usize,
    pub bytes: usize,
    pub replies: Vec<Vec<String>>,
    /// The three embedding measures of each reply that has them.
    pub likeness: Vec<[f64; 3]>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Sample {
    pub last_turn: String,
    pub asked: String,
    pub reply: String,
    pub judged: String,
}

#[derive(Default)]
pub struct Task {
    pub name: String,
    /// What the numbers in the outcomes' pairs stand for.
    pub acts: Vec<String>,
    pub next_speaker_known: Option<bool>,
    /// For written replies.
    pub asked: Option<Asked>,
    pub outcomes: Vec<Outcome>,
    pub samples: Vec<Sample>,
}

pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

impl Task {
    /// The measures that can be resampled, of the dialogues at `picks`. Those that do not apply
    /// are not finite.
    fn values(&self, picks: &[usize]) -> Vec<(&'static str, f64)> {
        let all = || picks.iter().map(|&at| &self.outcomes[at]);
        let count = |part: fn(&Outcome) -> usize| all().map(part).sum::<usize>();
        let confusion = Confusion::new(self.acts.len(), all().flat_map(|outcome| &outcome.acts));
        let percent = if confusion.total() > 0 { 100.0 } else { f64::NAN };
        let nats = all().map(|outcome| outcome.nats).sum();
        let likeness = |at: usize| {
            let values = all().flat_map(|outcome| &outcome.likeness).map(|three| three[at]);
            values.sum::<f64>() / count(|outcome| outcome.likeness.len()) as f64
        };
        let words = count(|outcome| outcome.replies.iter().map(Vec::len).sum());
        vec![
            ("accuracy", percent * confusion.accuracy()),
            ("macro-F1", percent * confusion.mean(false).f1),
            ("weighted F1", percent * confusion.mean(true).f1),
            ("calibration error", calibration_error(&bins(all().flat_map(|one| &one.confidences)))),
            (PERPLEXITY, perplexity(nats, count(|outcome| outcome.tokens))),
            ("bits a byte", bits_per_byte(nats, count(|outcome| outcome.bytes))),
            ("embedding average", likeness(0)),
            ("greedy matching", likeness(1)),
            ("vector extrema", likeness(2)),
            ("words a reply", words as f64 / count(|outcome| outcome.replies.len()) as f64),
        ]
    }

    /// The figures of the dialogues that `keep` accepts by position; the first is the chief one.
    pub fn figures(
        &self,
        label: &str,
        keep: impl Fn(usize) -> bool,
        resample: bool,
    ) -> Vec<Figure> {
        let picks = (0..self.outcomes.len()).filter(|&at| keep(at) && self.outcomes[at].items > 0);
        let picks: Vec<_> = picks.collect();
        let mut values = self.values(&picks);
        let numbers =
            |picks: &[usize]| self.values(picks).into_iter().map(|(_, value)| value).collect();
        let mut intervals =
            if resample { intervals(&picks, values.len(), numbers) } else { Vec::new() }
                .into_iter();
        // A resample repeats dialogues, which would lower these, so they have no interval.
        let replies: Vec<_> = picks.iter().flat_map(|&at| &self.outcomes[at].replies).collect();
        if !replies.is_empty() {
            values.extend([
                ("distinct-1", distinct(&replies, 1)),
                ("distinct-2", distinct(&replies, 2)),
            ]);
        }
        let figure = |(measure, value): (&str, f64)| Figure {
            task: self.name.clone(),
            measure: measure.into(),
            dialogues: label.into(),
            items: picks.iter().map(|&at| self.outcomes[at].items).sum(),
            value: rounded(value),
            interval: intervals.next().flatten().map(|ends| ends.map(rounded)),
            next_speaker_known: self.next_speaker_known,
        };
        values.into_iter().map(figure).filter(|figure| figure.value.is_finite()).collect()
    }
}
