//! What can be done with no network, from the training split alone.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use model_core::{Acts, Distribution, Model, Role, Turn};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::control::Control;
use super::outcomes::Task;
use super::tasks::{Question, gold};
use super::tfidf::{Lexicon, Regression};
use crate::corpus::Dialogues;

const TF_IDF: &str = "TF-IDF of the turn and the one before, logistic regression";
const COUNTS: &str = "count table of the last three acts";
const COPIES: &str = "a random training turn with the act asked for";
/// A history that was seen less often gives way to a shorter one.
const LEAST_SEEN: f32 = 10.0;

/// The floors of `model`'s tasks, each with its name. `replies` has the judge.
pub fn floors(
    model: &Model,
    train: &Dialogues,
    dialogues: &Dialogues,
    replies: Option<Control>,
) -> Result<Vec<(&'static str, Task)>> {
    let (acts, mut floors) = (&model.card.acts, Vec::new());
    if model.is(Role::Generator) {
        return replies.iter().map(|control| Ok((COPIES, copies(train, control)?))).collect();
    }
    let lexicon = Lexicon::learn(train);
    let [learnt, asked] = [train, dialogues]
        .map(|split| split.iter().map(|turns| lexicon.features(turns)).collect::<Vec<_>>());
    let text_only = Question::Next { gold_acts: false, speaker_known: false };
    for (role, question, ahead) in
        [(Role::Tagger, Question::Tag, 0), (Role::Predictor, text_only, 1)]
    {
        if model.is(role) {
            let pairs = learnt
                .iter()
                .zip(train)
                .flat_map(|(terms, turns)| terms.iter().zip(&turns[ahead..]));
            let examples = pairs.filter_map(|(terms, turn)| Some((terms, gold(acts, turn).ok()?)));
            let regression = Regression::fit(&lexicon, acts.count(), examples.collect());
            let answers = (asked.iter()).map(|turns| {
                turns.iter().map(|terms| acts.distribution(&regression.answer(terms))).collect()
            });
            floors.push((TF_IDF, question.mark(acts, dialogues, answers.collect())?));
        }
    }
    for (speaker_known, wanted) in
        [(false, model.is(Role::Predictor)), (true, model.reads_next_speaker())]
    {
        if wanted {
            let answers = count_table(acts, train, dialogues, speaker_known);
            let question = Question::Next { gold_acts: true, speaker_known };
            floors.push((COUNTS, question.mark(acts, dialogues, answers)?));
        }
    }
    Ok(floors)
}

/// The act of each turn but the first, from the longest history that was seen often enough.
fn count_table(
    acts: &Acts,
    train: &Dialogues,
    dialogues: &Dialogues,
    speaker_known: bool,
) -> Vec<Vec<Distribution>> {
    // For each turn but the first: its act, and its histories from the shortest.
    let cases = |turns: &Vec<Turn>| {
        let said: Vec<_> = turns.iter().map(|turn| gold(acts, turn).ok()).collect();
        let case = |at: usize| {
            let changes = speaker_known && turns[at].speaker.trim() != turns[at - 1].speaker.trim();
            let histories = (0..=at.min(3)).map(|length| (changes, said[at - length..at].to_vec()));
            (said[at], histories.collect::<Vec<_>>())
        };
        (1..turns.len()).map(case).collect::<Vec<_>>()
    };
    let mut table = HashMap::new();
    for (act, histories) in train.iter().flat_map(cases) {
        for (act, history) in act.into_iter().cycle().zip(histories) {
            table.entry(history).or_insert_with(|| vec![0.0; acts.count()])[act] += 1.0;
        }
    }
    let even = vec![1.0; acts.count()];
    let answer = |(_, histories): (_, Vec<_>)| {
        let seen = histories.iter().rev().filter_map(|history| table.get(history));
        let counts = seen.clone().find(|counts| counts.iter().sum::<f32>() >= LEAST_SEEN);
        let counts = counts.or(seen.clone().next_back()).unwrap_or(&even);
        let total: f32 = counts.iter().sum();
        acts.distribution(&counts.iter().map(|count| count / total).collect::<Vec<_>>())
    };
    dialogues.iter().map(|turns| cases(turns).into_iter().map(answer).collect()).collect()
}

fn copies(train: &Dialogues, control: &Control) -> Result<Task> {
    let acts = &control.judge.card.acts;
    let mut by_act = vec![Vec::new(); acts.count()];
    for turn in train.iter().flatten() {
        gold(acts, turn).into_iter().for_each(|act| by_act[act].push(&turn.text));
    }
    let rng = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(0));
    let copy = |&(_, act): &(usize, &str)| {
        let text = by_act[acts.index(act)?].choose(&mut *rng.borrow_mut());
        Ok(text.map_or(String::new(), |text| text.to_string()))
    };
    control.measure("control".into(), &|_, requests, _| requests.iter().map(copy).collect())
}

#[cfg(test)]
mod tests {
    use model_core::Act;

    use super::*;

    #[test]
    fn the_count_table_backs_off_from_rare_histories() {
        let acts =
            Acts(["a", "b"].map(|name| Act { name: name.into(), description: "".into() }).into());
        let dialogue =
            |said: &str| said.split(' ').map(|act| Turn::new("A", "", Some(act))).collect();
        let train: Dialogues =
            [vec![dialogue("a b"); 9], vec![dialogue("a a"); 3], vec![dialogue("b a"); 4]].concat();
        let answers = count_table(&acts, &train, &vec![dialogue("a b a")], false).remove(0);
        // After "a": 3 and 9. "a b" is unseen and "b" too rare, which leaves all turns: 7 and 9.
        assert_eq!(
            answers,
            [[0.25, 0.75], [7.0 / 16.0, 9.0 / 16.0]].map(|p| acts.distribution(&p))
        );
    }
}
