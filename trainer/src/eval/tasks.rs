//! Running a model over labelled dialogues. Outcomes are kept by dialogue, so that one run gives
//! the figures of any subset.

use anyhow::Result;
use model_core::text::Tokeniser;
use model_core::{Acts, Distribution, Engine, Figure, Model, Turn};
use pollster::block_on;

use super::measures::{accuracy, bits_per_byte, calibration_error, distinct, macro_f1, perplexity};
use crate::corpus::Dialogues;
use crate::typing::bare;

pub const PERPLEXITY: &str = "perplexity";

/// What happened in one dialogue. A task fills the parts that it has.
#[derive(Clone, Default)]
pub struct Outcome {
    pub items: usize,
    /// The right act and the one given.
    pub acts: Vec<(usize, usize)>,
    /// The probability of each act given, and whether it was right.
    confidences: Vec<(f32, bool)>,
    surprises: Vec<f32>,
    /// Of the text that was a surprise, if the model could have written any text.
    bytes: usize,
    pub replies: Vec<Vec<String>>,
}

pub struct Task {
    pub name: String,
    pub outcomes: Vec<Outcome>,
}

impl Task {
    /// The figures of the dialogues that `keep` accepts by position; the first is the chief one.
    pub fn figures(&self, label: &str, keep: impl Fn(usize) -> bool) -> Vec<Figure> {
        let mut all = Outcome::default();
        for (_, outcome) in self.outcomes.iter().enumerate().filter(|(at, _)| keep(*at)) {
            all.items += outcome.items;
            all.acts.extend(&outcome.acts);
            all.confidences.extend(&outcome.confidences);
            all.bytes += outcome.bytes;
            all.surprises.extend(&outcome.surprises);
            all.replies.extend_from_slice(&outcome.replies);
        }
        let mut values = Vec::new();
        if !all.acts.is_empty() {
            values.extend([
                ("accuracy", 100.0 * accuracy(&all.acts)),
                ("macro-F1", 100.0 * macro_f1(&all.acts)),
            ]);
        }
        if !all.confidences.is_empty() {
            values.push(("calibration error", calibration_error(&all.confidences)));
        }
        if !all.surprises.is_empty() {
            values.push((PERPLEXITY, perplexity(&all.surprises)));
        }
        if all.bytes > 0 {
            values.push(("bits a byte", bits_per_byte(&all.surprises, all.bytes)));
        }
        if !all.replies.is_empty() {
            values.extend([
                ("distinct-1", distinct(&all.replies, 1)),
                ("distinct-2", distinct(&all.replies, 2)),
            ]);
        }
        let figure = |(measure, value): (&str, f64)| Figure {
            task: self.name.clone(),
            measure: measure.into(),
            dialogues: label.into(),
            items: all.items,
            value: (value * 1e4).round() / 1e4,
        };
        values.into_iter().map(figure).collect()
    }
}

/// Sets `answers` against the acts of each dialogue's turns, from its turn `first` on.
fn compare(
    name: &str,
    acts: &Acts,
    dialogues: &Dialogues,
    first: usize,
    answers: Vec<Vec<Distribution>>,
) -> Result<Task> {
    let outcome = |(turns, answers): (&Vec<Turn>, Vec<Distribution>)| {
        let mut outcome = Outcome { items: turns.len() - first, ..Outcome::default() };
        for (turn, answer) in turns[first..].iter().zip(answers) {
            let (right, given) = (gold(acts, turn)?, answer.best_index());
            outcome.acts.push((right, given));
            outcome.confidences.push((answer.best().1, right == given));
        }
        Ok(outcome)
    };
    Ok(Task {
        name: name.into(),
        outcomes: dialogues.iter().zip(answers).map(outcome).collect::<Result<_>>()?,
    })
}

fn gold(acts: &Acts, turn: &Turn) -> Result<usize> {
    Ok(acts.index(turn.act.as_deref().unwrap_or_default())?)
}

pub fn tag(tagger: &Model, dialogues: &Dialogues) -> Result<Task> {
    compare("tag", &tagger.card.acts, dialogues, 0, block_on(tagger.tag(dialogues))?)
}

/// In lower case, with no punctuation.
pub fn tag_bare(tagger: &Model, dialogues: &Dialogues) -> Result<Task> {
    let mut dialogues = dialogues.clone();
    dialogues.iter_mut().flatten().for_each(|turn| turn.text = bare(&turn.text));
    Ok(Task { name: "tag, bare text".into(), ..tag(tagger, &dialogues)? })
}

pub fn next_act_from_gold(predictor: &Model, dialogues: &Dialogues) -> Result<Task> {
    compare(
        "next act, gold acts",
        &predictor.card.acts,
        dialogues,
        1,
        block_on(predictor.predict(dialogues))?,
    )
}

/// `engine` has the predictor and a tagger, as on a live page.
pub fn next_act_from_text(engine: &Engine, acts: &Acts, dialogues: &Dialogues) -> Result<Task> {
    let mut unlabelled = dialogues.clone();
    unlabelled.iter_mut().flatten().for_each(|turn| turn.act = None);
    let tagged = block_on(engine.tag(&unlabelled))?.into_iter();
    let answers = tagged.map(|turns| turns.into_iter().filter_map(|turn| turn.next).collect());
    compare("next act, text only", acts, dialogues, 1, answers.collect())
}

/// Kawano et al.'s items are every turn but a dialogue's first and last. This drops the last,
/// unless that would leave no item anywhere.
pub fn reply_items(dialogues: &Dialogues) -> Vec<&[Turn]> {
    let dropped = usize::from(dialogues.iter().any(|turns| turns.len() > 2));
    dialogues.iter().map(|turns| &turns[..(turns.len() - dropped).max(1)]).collect()
}

pub fn reference_replies(generator: &Model, dialogues: &Dialogues) -> Result<Task> {
    let dialogues = reply_items(dialogues);
    let surprises = block_on(generator.surprise(&dialogues))?;
    // The line break that ends a reply is one byte. Whole words lose their case and rare spellings.
    let lossless = matches!(generator.card.tokeniser, Tokeniser::Pieces(_));
    let outcome = |(turns, surprises): (&&[Turn], _)| Outcome {
        bytes: turns[1..].iter().filter(|_| lossless).map(|turn| turn.text.len() + 1).sum(),
        items: turns.len() - 1,
        surprises,
        ..Outcome::default()
    };
    Ok(Task {
        name: "reference replies".into(),
        outcomes: dialogues.iter().zip(surprises).map(outcome).collect(),
    })
}
