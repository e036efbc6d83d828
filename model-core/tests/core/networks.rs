//! What an answer may and may not depend on.

use model_core::{Distribution, Engine, Error, Model, Role, Turn};
use pollster::block_on;

use crate::{KINDS, assert_close, dialogue, tiny};

fn flat(distributions: &[Distribution]) -> Vec<f32> {
    distributions.iter().flat_map(|acts| &acts.0).map(|&(_, p)| p).collect()
}

/// A model's numbers for each dialogue, turn after turn.
fn answers(model: &Model, dialogues: &[&[Turn]]) -> Vec<Vec<f32>> {
    if model.is(Role::Generator) {
        return block_on(model.surprise(dialogues)).unwrap();
    }
    let acts = if model.is(Role::Tagger) {
        block_on(model.tag(dialogues))
    } else {
        block_on(model.predict(dialogues))
    };
    acts.unwrap().iter().map(|turns| flat(turns)).collect()
}

fn engine() -> Engine {
    let mut engine = Engine::default();
    KINDS.iter().for_each(|kind| engine.add(tiny(kind)).unwrap());
    engine
}

#[test]
fn nothing_depends_on_a_later_turn() {
    let turns = dialogue(9, 1);
    for model in KINDS.map(tiny) {
        let whole = answers(&model, &[&turns]).remove(0);
        for length in 2..turns.len() {
            let part = answers(&model, &[&turns[..length]]).remove(0);
            assert_close(&part, &whole[..part.len()], 1e-5);
        }
    }
}

#[test]
fn nothing_depends_on_the_rest_of_the_batch() {
    let dialogues: Vec<_> = (0..60).map(|seed| dialogue(1 + seed % 7, seed as u64)).collect();
    let dialogues: Vec<_> = dialogues.iter().map(Vec::as_slice).collect();
    for model in KINDS.map(tiny) {
        for (together, &turns) in answers(&model, &dialogues).iter().zip(&dialogues) {
            assert_close(together, &answers(&model, &[turns])[0], 1e-5);
        }
    }
}

#[test]
fn a_long_history_keeps_its_latest_turns() {
    // Long enough to be cut into pieces; each ending is checked, so each seam is.
    let turns = dialogue(140, 2);
    for model in KINDS.map(tiny) {
        let mut expected = answers(&model, &[&turns[..5]]).remove(0);
        for end in 5..turns.len() {
            let [with, without] =
                [end + 1, end].map(|to| answers(&model, &[&turns[end - 4..to]]).remove(0));
            expected.extend(&with[without.len()..]);
        }
        assert_close(&answers(&model, &[&turns])[0], &expected, 1e-5);
    }
}

#[test]
fn history_matters() {
    let turns = dialogue(3, 3);
    let mut changed = turns.clone();
    changed[0].text = "no no no ?".into();
    for model in KINDS.map(tiny) {
        let [a, b] = [&turns, &changed].map(|turns| answers(&model, &[turns]).remove(0));
        assert_ne!(a.last(), b.last(), "{}", model.card.name);
    }
}

#[test]
fn predict_is_the_last_turns_next() {
    let (engine, mut turns) = (engine(), dialogue(30, 4));
    turns.iter_mut().step_by(2).for_each(|turn| turn.act = None);
    let next = block_on(engine.tag(&[&turns])).unwrap().remove(0).pop().unwrap().next.unwrap();
    let predicted = block_on(engine.predict(&[&turns])).unwrap().remove(0);
    assert_close(&flat(&[predicted.probs]), &flat(&[next]), 1e-6);
}

#[test]
fn past_acts_come_from_the_turn_else_from_the_tagger() {
    let engine = engine();
    let predict = |act: Option<&str>| {
        flat(&[block_on(engine.predict(&[[Turn::new("A", "we like tea", act)]]))
            .unwrap()
            .remove(0)
            .probs])
    };
    let tagged = block_on(engine.tag(&[[Turn::new("A", "we like tea", None)]]))
        .unwrap()
        .remove(0)
        .remove(0)
        .act;
    for act in crate::ACTS {
        assert_eq!(predict(None) == predict(Some(&act.to_uppercase())), act == tagged, "{act}");
    }
}

#[test]
fn bad_dialogues_are_refused() {
    let engine = engine();
    assert!(matches!(block_on(engine.tag(&[[]])), Err(Error::NoTurns)));
    let mut turns = dialogue(50, 5);
    turns[0].act = Some("shout".into());
    let error = block_on(engine.predict(&[turns])).unwrap_err();
    assert_eq!(error.to_string(), r#"unknown act "shout"; the acts are ask, tell, order"#);
}

#[test]
fn attention_is_shared_among_a_turns_own_words() {
    let attention = |kind, text: &str| block_on(tiny(kind).attention(text)).unwrap();
    let words = attention("cmb", "We like Zürich?");
    assert_eq!(
        words.iter().map(|word| &word.text).collect::<Vec<_>>(),
        ["We", "like", "Zürich", "?"]
    );
    assert_close(&[words.iter().map(|word| word.weight).sum()], &[1.0], 1e-5);
    assert!(words.iter().any(|word| (word.weight - 0.25).abs() > 1e-3));
    assert_eq!(attention("cmb", &"tea ".repeat(1000)).len(), 256);
    assert!(attention("cmb", " ").is_empty() && attention("tanaka", "We like tea").is_empty());
}
