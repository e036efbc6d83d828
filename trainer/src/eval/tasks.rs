//! Running a tagger, a predictor or a generator over labelled dialogues.

use anyhow::Result;
use model_core::text::Tokeniser;
use model_core::{Acts, Distribution, Engine, Model, Role, Turn};
use pollster::block_on;

use super::outcomes::{Outcome, Task};
use crate::corpus::Dialogues;
use crate::typing::bare;

/// What is asked about each turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Tag,
    BareTag,
    Next { gold_acts: bool, speaker_known: bool },
}

impl Question {
    /// Sets `answers`, one for each turn, against the true acts that are known.
    pub fn mark(
        self,
        acts: &Acts,
        dialogues: &Dialogues,
        answers: Vec<Vec<Distribution>>,
    ) -> Result<Task> {
        let (name, next_speaker_known) = match self {
            Self::Tag => ("tag".into(), None),
            Self::BareTag => ("tag, bare text".into(), None),
            Self::Next { gold_acts, speaker_known } => {
                let given = if gold_acts { "gold acts" } else { "text only" };
                let told = if speaker_known { ", next speaker known" } else { "" };
                (format!("next act, {given}{told}"), Some(speaker_known))
            }
        };
        let first = usize::from(next_speaker_known.is_some());
        let outcome = |(turns, answers): (&Vec<Turn>, Vec<Distribution>)| {
            let mut outcome = Outcome::default();
            for (turn, answer) in turns[first..].iter().zip(answers) {
                let Some(right) = acts.of(turn)? else { continue };
                let given = answer.best_index();
                outcome.items += 1;
                outcome.acts.push((right, given));
                outcome.confidences.push((answer.best().1, right == given));
            }
            Ok(outcome)
        };
        let outcomes = dialogues.iter().zip(answers).map(outcome).collect::<Result<_>>()?;
        Ok(Task { name, acts: acts.names(), next_speaker_known, outcomes, ..Task::default() })
    }
}

pub fn gold(acts: &Acts, turn: &Turn) -> Result<usize> {
    Ok(acts.index(turn.act.as_deref().unwrap_or_default())?)
}

pub fn tag(tagger: &Model, dialogues: &Dialogues) -> Result<Task> {
    Question::Tag.mark(&tagger.card.acts, dialogues, block_on(tagger.tag(dialogues))?)
}

/// In lower case, with no punctuation.
pub fn tag_bare(tagger: &Model, dialogues: &Dialogues) -> Result<Task> {
    let mut dialogues = dialogues.clone();
    dialogues.iter_mut().flatten().for_each(|turn| turn.text = bare(&turn.text));
    Question::BareTag.mark(&tagger.card.acts, &dialogues, block_on(tagger.tag(&dialogues))?)
}

/// Without knowing who speaks next, and knowing it if the predictor can be told.
fn next_act(
    predictor: &Model,
    read: &Dialogues,
    truth: &Dialogues,
    gold_acts: bool,
) -> Result<Vec<Task>> {
    let task = |speaker_known: bool| {
        let tokenise =
            if speaker_known { Model::tokenise_with_next_speakers } else { Model::tokenise };
        let read = read.iter().map(|turns| tokenise(predictor, turns)).collect::<Result<_, _>>()?;
        let answers = block_on(predictor.predict_tokenised(read))?;
        Question::Next { gold_acts, speaker_known }.mark(&predictor.card.acts, truth, answers)
    };
    [false].into_iter().chain(predictor.reads_next_speaker().then_some(true)).map(task).collect()
}

pub fn next_act_from_gold(predictor: &Model, dialogues: &Dialogues) -> Result<Vec<Task>> {
    next_act(predictor, dialogues, dialogues, true)
}

/// As on a live page. `engine` has a tagger, for a predictor that must be given acts.
pub fn next_act_from_text(
    predictor: &Model,
    engine: &Engine,
    dialogues: &Dialogues,
) -> Result<Vec<Task>> {
    let mut read = dialogues.clone();
    read.iter_mut().flatten().for_each(|turn| turn.act = None);
    if predictor.needs_acts() {
        read = block_on(engine.model(Role::Tagger)?.label(&read))?;
    }
    next_act(predictor, &read, dialogues, false)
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
    let outcome = |(turns, surprises): (&&[Turn], Vec<f32>)| Outcome {
        bytes: turns[1..].iter().filter(|_| lossless).map(|turn| turn.text.len() + 1).sum(),
        items: turns.len() - 1,
        nats: surprises.iter().copied().map(f64::from).sum(),
        tokens: surprises.len(),
        ..Outcome::default()
    };
    let outcomes = dialogues.iter().zip(surprises).map(outcome).collect();
    Ok(Task { name: "reference replies".into(), outcomes, ..Task::default() })
}
