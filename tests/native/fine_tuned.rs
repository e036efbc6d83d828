//! The fine-tuned kinds of model, on tiny random checkpoints and the toy corpus.

use burn::prelude::*;
use burn::tensor::activation::log_softmax;
use model_core::decode::{Method, Settings};
use model_core::models::{Batch, Cache};
use model_core::{Model, Turn};
use pollster::block_on;
use serde_json::{Value, json};

use crate::{Ran, Scratch, assert_close, assert_same, fixture, run, tiny};

pub const FINE_TUNED: [&str; 2] = ["minilm", "smollm"];
/// Products in 16-bit integers can round another way when a sum is taken in another order.
const ROUNDING: f64 = 5e-3;

fn open(kind: &str) -> Model {
    Model::from_bytes(&std::fs::read(tiny(kind)).unwrap(), &Device::flex()).unwrap()
}

/// The toy dialogues, run together.
fn turns(count: usize) -> Vec<Turn> {
    crate::toy_dialogues().concat()[..count].to_vec()
}

pub fn answers(device: &str) -> Value {
    let input = [1, 2, 7].map(|count| json!({"turns": turns(count)}).to_string()).join("\n");
    let [minilm, smollm] = FINE_TUNED.map(tiny);
    let answer = |args: &[&str]| {
        run(&[args, &["-", "--device", device, "--model", &minilm]].concat(), &input).json()
    };
    json!({"tag": answer(&["tag"]), "reply": answer(&["reply", "--model", &smollm, "--decode", "greedy"])})
}

#[test]
fn version_1_files_answer_as_they_did_when_saved() {
    let saved =
        serde_json::from_slice(&std::fs::read(fixture("v1/fine-tuned-answers.json")).unwrap());
    assert_same(&answers("cpu"), &saved.unwrap(), ROUNDING);
}

/// Runs in the fixtures' folder, where the recipes' paths lead.
fn train(scratch: &Scratch, kind: &str, out: &str, extra: &[&str]) -> Ran {
    let (recipe, out) = (format!("recipes/{kind}.toml"), scratch.path(out));
    let args =
        [&["train", &recipe, "--device", "cpu", "--out", out.to_str().unwrap()], extra].concat();
    Ran::of(scratch.command(&args).current_dir(fixture("")), "")
}

#[test]
fn both_learn_resume_exactly_and_export() {
    let (scratch, data, judge) = (Scratch::new(), fixture("dialogues.jsonl"), tiny("judge"));
    for (kind, floors) in [
        ("minilm", &[("tag", 95.0), ("tag, bare text", 95.0), ("next act, text only", 70.0)][..]),
        ("smollm", &[("control, rerank", 85.0), ("control, rerank, every act", 60.0)]),
    ] {
        train(&scratch, kind, kind, &[]).stdout();
        train(&scratch, kind, "broken", &["--max-steps", "5"]).stdout();
        train(&scratch, kind, "broken", &["--resume"]).stdout();
        let [unbroken, broken] = [kind, "broken"].map(|run| {
            model_core::file::read::<Value>(&scratch.read(&format!("{run}/checkpoint.safetensors")))
                .unwrap()
                .1
        });
        assert!(unbroken == broken, "{kind}");
        std::fs::remove_dir_all(scratch.path("broken")).unwrap();

        let export = [
            "export",
            kind,
            "--data",
            &scratch.toy_copy(),
            "--judge",
            &judge,
            "--reranker",
            "minilm",
            "--every-act",
            "20",
        ];
        let file = scratch.run(&export, "").stdout().trim().to_string();
        let card: Value = model_core::file::document(&scratch.read(&file)).unwrap();
        assert_eq!(card["base"]["name"], Value::Null, "a folder's path is not published");
        for &(task, floor) in floors {
            let figure = card["figures"]
                .as_array()
                .unwrap()
                .iter()
                .find(|figure| figure["task"] == task)
                .unwrap();
            assert!(figure["value"].as_f64().unwrap() >= floor, "{figure}");
        }
    }
    let own_judge =
        ["eval", "smollm", "--data", &data, "--judge", "minilm", "--reranker", "minilm"];
    scratch.run(&own_judge, "").fails_with("may not judge replies that it chose");
    scratch.run(&["export", "smollm", "--adapter", "--force"], "").fails_with("on Hugging Face");
}

/// The tag and the next act of each turn, one after another.
fn readings(model: &Model, turns: &[Turn]) -> Vec<f32> {
    let [tags, next] = [block_on(model.tag(&[turns])), block_on(model.predict(&[turns]))]
        .map(|all| all.unwrap().remove(0));
    tags.into_iter()
        .zip(next)
        .flat_map(|(tag, next)| [tag.0, next.0].concat())
        .map(|(_, p)| p)
        .collect()
}

#[test]
fn a_conversation_read_turn_by_turn_is_read_as_if_afresh() {
    let (turns, [tagger, generator]) = (turns(9), FINE_TUNED.map(open));
    let whole = readings(&open("minilm"), &turns);
    let settings = Settings { method: Method::Greedy, guidance: 0.0, ..Settings::default() };
    let candidates = |model: &Model, turns: &[Turn]| {
        let mut replies = model.begin_replies(&[turns], &[(0, 1), (0, 2)], &settings).unwrap();
        while block_on(replies.step()).unwrap() {}
        Value::from_iter(
            replies.candidates().iter().flatten().map(|one| json!([one.text, one.score])),
        )
    };
    // Back to an earlier turn too, and the same turns twice.
    for end in [1, 2, 3, 3, 4, 5, 2, 8, 9] {
        assert_close(&readings(&tagger, &turns[..end]), &whole[..8 * end], ROUNDING);
        assert_same(
            &candidates(&generator, &turns[..end]),
            &candidates(&open("smollm"), &turns[..end]),
            ROUNDING,
        );
    }
}

#[test]
fn replies_are_settled_one_by_one_and_as_if_written_together() {
    let (mut engine, options, turns) =
        (model_core::Engine::default(), Default::default(), turns(3));
    FINE_TUNED.into_iter().for_each(|kind| engine.add(open(kind)).unwrap());
    let together = block_on(engine.reply(&[&turns, &turns], &options)).unwrap().remove(0);
    let (mut alone, mut counts) = (engine.begin_replies(&[&turns], &options).unwrap(), vec![0]);
    while counts.last() != Some(&together.len()) {
        let more = block_on(alone.step()).unwrap();
        let settled: Vec<_> =
            alone.current().iter().filter(|reply| reply.accepted.is_some()).collect();
        assert_eq!(json!(settled), json!(together[..settled.len()]));
        assert_eq!(more, settled.len() < together.len());
        counts.push(settled.len());
    }
    assert!(counts.contains(&1), "the first never stood alone: {counts:?}");
}

#[test]
fn given_acts_inform_the_prediction_and_not_the_tag() {
    let (model, mut turns) = (open("minilm"), turns(1));
    let [none, question, directive] = [None, Some("question"), Some("directive")].map(|act| {
        turns[0].act = act.map(Into::into);
        readings(&model, &turns)
    });
    assert!(none[..4] == question[..4] && none[..4] == directive[..4]);
    assert!(none[4..] != question[4..] && question[4..] != directive[4..]);
}

#[test]
fn stepping_matches_reading_a_whole_dialogue_and_a_branch() {
    let (model, turns) = (open("smollm"), turns(9));
    let (generator, [start, end]) =
        (model.network.abilities().generator().unwrap(), model.card.tokeniser.marks());
    let (tokenised, whole) =
        (model.tokenise(&turns).unwrap(), block_on(model.surprise(&[turns])).unwrap().remove(0));
    // With a history of 2, the ninth turn follows the two before it.
    let (history, mut reply) = (tokenised[6..8].to_vec(), tokenised[8].clone());
    let act = reply.act.unwrap();
    let histories = [tokenised[..3].to_vec(), history.clone()];
    let mut decoder =
        generator.begin(&histories, &[(0, act), (1, act)], &[0, 0], &Cache::default());
    let (mut row, mut last, mut stepped) = (1, start, Vec::new());
    for &next in reply.tokens.iter().chain([&end]) {
        let logits = log_softmax(decoder.step(&[(row, last), (0, end)]), 1);
        stepped.push(-logits.try_to_vec_as::<f32>().unwrap()[next as usize]);
        (row, last) = (0, next);
    }
    assert_close(&stepped, &whole[whole.len() - stepped.len()..], ROUNDING);

    // Two branches do not see each other.
    reply.new_speaker = true;
    let batch = Batch { branches: vec![vec![reply.clone(), reply]], ..Batch::plain(vec![history]) };
    let mean = stepped.iter().sum::<f32>() / stepped.len() as f32;
    assert_close(&[model.network.abilities().loss(&batch).into_scalar()], &[mean], ROUNDING);
}

#[test]
fn an_opening_is_continued_from_any_letter() {
    let (model, sentence) = (open("smollm"), "Sure, I'd love to.");
    let act = model.card.acts.index("commissive").unwrap();
    let continued = |opening: &str, method| {
        let settings =
            Settings { method, guidance: 0.0, starts_with: opening.into(), ..Settings::default() };
        block_on(model.begin_replies(&[turns(1)], &[(0, act)], &settings).unwrap().finish())
            .unwrap()
            .remove(0)
    };
    for typed in 1..=sentence.len() {
        assert_eq!(continued(&sentence[..typed], Method::Greedy), sentence, "{typed} letters");
    }
    for opening in ["Zoë 🙂", "  ", "a\n", "ＳＵＲＥ’", &"x".repeat(5000)] {
        assert!(continued(opening, Method::Rerank).starts_with(opening));
    }
}
