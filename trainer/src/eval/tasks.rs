//! Running a model over labelled dialogues. Outcomes are kept by dialogue, so that one run gives
//! the figures of any subset.

use anyhow::Result;
use model_core::decode::Settings;
use model_core::text::split_words;
use model_core::{Acts, Distribution, Engine, Figure, Model, Turn};
use pollster::block_on;

use super::measures::{accuracy, distinct, macro_f1, perplexity};
use crate::corpus::Dialogues;
use crate::progress::Progress;

pub const PERPLEXITY: &str = "perplexity";

/// What happened in one dialogue. A task fills the parts that it has.
#[derive(Clone, Default)]
struct Outcome {
    items: usize,
    /// The right act and the one given.
    acts: Vec<(usize, usize)>,
    surprises: Vec<f32>,
    replies: Vec<Vec<String>>,
}

pub struct Task {
    name: String,
    outcomes: Vec<Outcome>,
}

impl Task {
    /// The figures of the dialogues that `keep` accepts by position; the first is the chief one.
    pub fn figures(&self, label: &str, keep: impl Fn(usize) -> bool) -> Vec<Figure> {
        let mut all = Outcome::default();
        for (_, outcome) in self.outcomes.iter().enumerate().filter(|(at, _)| keep(*at)) {
            all.items += outcome.items;
            all.acts.extend(&outcome.acts);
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
        if !all.surprises.is_empty() {
            values.push((PERPLEXITY, perplexity(&all.surprises)));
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
        let pair =
            |(turn, answer): (&Turn, Distribution)| Ok((gold(acts, turn)?, answer.best_index()));
        let acts: Vec<_> = turns[first..].iter().zip(answers).map(pair).collect::<Result<_>>()?;
        Ok(Outcome { items: acts.len(), acts, ..Outcome::default() })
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
fn reply_items(dialogues: &Dialogues) -> Vec<&[Turn]> {
    let dropped = usize::from(dialogues.iter().any(|turns| turns.len() > 2));
    dialogues.iter().map(|turns| &turns[..(turns.len() - dropped).max(1)]).collect()
}

pub fn reference_replies(generator: &Model, dialogues: &Dialogues) -> Result<Task> {
    let dialogues = reply_items(dialogues);
    let surprises = block_on(generator.surprise(&dialogues))?;
    let outcome = |(turns, surprises): (&&[Turn], _)| Outcome {
        items: turns.len() - 1,
        surprises,
        ..Outcome::default()
    };
    Ok(Task {
        name: "reference replies".into(),
        outcomes: dialogues.iter().zip(surprises).map(outcome).collect(),
    })
}

/// Asks for each reference reply's act, and has `judge` tag what the generator wrote.
pub fn control(
    name: String,
    generator: &Model,
    judge: &Model,
    dialogues: &Dialogues,
    settings: &Settings,
) -> Result<Task> {
    let dialogues = reply_items(dialogues);
    let items: Vec<_> = (dialogues.iter().enumerate())
        .flat_map(|(dialogue, turns)| {
            (1..turns.len()).map(move |at| (dialogue, &turns[..at], &turns[at]))
        })
        .collect();
    let mut outcomes = vec![Outcome::default(); dialogues.len()];
    let (mut progress, mut done) = (Progress::new(0, Some(items.len() as u64)), 0);
    for group in items.chunks(128) {
        let histories: Vec<_> = group.iter().map(|&(_, history, _)| history).collect();
        let request = |(at, (.., reference)): (usize, &(_, _, &Turn))| {
            Ok((at, gold(&generator.card.acts, reference)?))
        };
        let requests: Vec<_> = group.iter().enumerate().map(request).collect::<Result<_>>()?;
        let texts = block_on(generator.begin_replies(&histories, &requests, settings)?.finish())?;

        let continued = group.iter().zip(&texts).map(|(&(_, history, reference), text)| {
            let latest = &history[history.len().saturating_sub(judge.window())..];
            [latest, &[Turn::new(&reference.speaker, text, None)]].concat()
        });
        let verdicts = block_on(judge.tag(&continued.collect::<Vec<_>>()))?;
        for ((&(dialogue, _, reference), text), tags) in group.iter().zip(&texts).zip(verdicts) {
            let outcome = &mut outcomes[dialogue];
            outcome.items += 1;
            outcome
                .acts
                .push((gold(&judge.card.acts, reference)?, tags[tags.len() - 1].best_index()));
            outcome.replies.push(split_words(&text.to_lowercase()));
        }
        done += group.len();
        progress.show(done as u64, format!("{name}: {done}/{} replies", items.len()));
    }
    Ok(Task { name, outcomes })
}
