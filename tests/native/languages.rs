//! Text outside a model's vocabulary, and training in other languages.

use serde_json::{Value, json};

use crate::{Scratch, extending, fixture, json_lines, run};

fn said(text: &str) -> String {
    json!({"turns": [{"speaker": "A", "text": text}]}).to_string() + "\n"
}

fn highest(probs: &Value) -> f64 {
    probs.as_object().unwrap().values().map(|p| p.as_f64().unwrap()).fold(0.0, f64::max)
}

#[test]
fn a_model_says_when_text_is_outside_its_vocabulary_and_is_not_confident() {
    let foreign = [
        "Где вокзал?",
        "火车站在哪里？",
        "えきはどこですか？",
        "أين المحطة؟",
        "Können Sie mir bitte sagen, wo der Bahnhof ist?",
        "¿Quieres cenar conmigo mañana?",
    ];
    let english = [
        "Where is the station?",
        "Xiaoming?",
        "👍",
        "thx, see u tmrw",
        "Is Dr. Okonkwo in Reykjavik on 12/5?",
        "I don't, I won't, and I can't.",
    ];
    for models in [&[][..], &["--model", "judge", "--model", "cmb"]] {
        let ran = run(&[&["tag", "-"], models].concat(), String::from_iter(foreign.map(said)));
        assert!(
            ran.stderr().contains("outside the vocabulary of") && ran.stderr().contains(": 6."),
            "{}",
            ran.stderr()
        );
        for turn in ran.json().iter().map(|dialogue| &dialogue["turns"][0]) {
            assert!(
                turn["unfamiliar"] == true
                    && highest(&turn["probs"]).max(highest(&turn["next"])) < 0.33,
                "{turn}"
            );
        }
        let ran = run(&[&["tag", "-"], models].concat(), String::from_iter(english.map(said)));
        assert!(
            !ran.stdout().contains("unfamiliar") && ran.stderr().is_empty(),
            "{}",
            ran.stdout()
        );
    }
    let predicted = run(&["predict", "-"], said(foreign[0])).json().remove(0);
    assert!(predicted["unfamiliar"] == true && highest(&predicted["probs"]) < 0.33);
    let replied = run(&["reply", "-", "--model", "ncm"], said(foreign[0])).json().remove(0);
    assert!(
        replied["replies"]
            .as_array()
            .unwrap()
            .iter()
            .all(|reply| reply["unfamiliar"] == true && reply["accepted"] == false)
    );
}

fn chinese() -> Scratch {
    let (scratch, places) = (Scratch::new(), ["车站", "公园", "银行", "学校", "医院", "商店"]);
    let texts: Vec<_> = (0..36)
        .map(|n| {
            [format!("请问，{}在哪里？", places[n % 6]), format!("就在{}旁边。", places[n / 6])]
        })
        .collect();
    scratch.write(
        "chats.jsonl",
        json_lines(texts.iter().map(|[asked, told]| {
            vec![["甲", asked, "提问"], ["乙", told, "回答"], ["甲", asked, "提问"]]
        })),
    );
    scratch
}

#[test]
fn models_from_scratch_read_and_write_a_script_without_spaces() {
    let scratch = chinese();
    scratch
        .run(
            &["train", &fixture("recipes/judge.toml"), "--data", "chats.jsonl", "--out", "tagger"],
            "",
        )
        .stdout();
    // A recipe on an English checkpoint gives way to the one that it names.
    let (base, other) = (fixture("checkpoints/llama"), fixture("recipes/ncm.toml"));
    scratch.write(
        "recipe.toml",
        extending("smollm", &format!("base = {base:?}\nother_languages = {other:?}")),
    );
    let trained =
        scratch.run(&["train", "recipe.toml", "--data", "chats.jsonl", "--out", "writer"], "");
    assert!(
        trained.stderr().contains("100% of the turns are mostly outside"),
        "{}",
        trained.stderr()
    );

    let ran = scratch
        .run(&["reply", "-", "--model", "writer", "--model", "tagger"], said("公园在哪里？"));
    let replies = ran.json().remove(0)["replies"].take();
    let [told, asked] = [0, 1].map(|at| replies[at]["text"].as_str().unwrap());
    assert!(
        told.starts_with("就在")
            && told.ends_with("旁边。")
            && asked.starts_with("请问，")
            && asked.ends_with("在哪里？"),
        "{replies}"
    );
    assert!(
        !told.contains(' ') && replies[0]["accepted"] == true && ran.stderr().is_empty(),
        "{replies}"
    );
}

#[test]
#[ignore = "downloads the base checkpoints"]
fn the_predictor_takes_the_multilingual_checkpoint_for_another_language() {
    let scratch = chinese();
    let args = ["train", "predictor", "--data", "chats.jsonl", "--epochs", "6", "--device", "cpu"];
    let mut command = scratch.command(&args);
    for name in ["ACTWISE_CACHE", "HF_ENDPOINT"] {
        command.env(name, std::env::var_os(name).unwrap_or_default());
    }
    let trained = crate::Ran::of(&mut command, "");
    assert!(
        trained.stdout().contains("<actwise-chat")
            && trained.stderr().contains("predictor-multilingual")
    );
    let input = ["厕所怎么走？", "Где вокзал?"].map(said).concat();
    let ran = scratch.run(&["tag", "-", "--model", "runs/predictor/exported.safetensors"], input);
    assert!(
        ran.json().iter().all(|dialogue| dialogue["turns"][0]["act"] == "提问")
            && ran.stderr().is_empty(),
        "{}",
        ran.stdout()
    );
}
