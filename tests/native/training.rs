//! `train`, `eval` and `export`, on a toy corpus whose rules a tiny model can learn in full.

use std::time::Duration;

use serde_json::Value;

use crate::{KINDS, Ran, Scratch, fixture};

fn train_args(kind: &str, extra: &[&str]) -> Vec<String> {
    let (recipe, data) = (fixture(&format!("recipes/{kind}.toml")), fixture("dialogues.jsonl"));
    [&["train", &recipe, "--data", &data, "--device", "cpu"], extra]
        .concat()
        .into_iter()
        .map(String::from)
        .collect()
}

fn strs(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).collect()
}

fn train(scratch: &Scratch, kind: &str, extra: &[&str]) -> Ran {
    scratch.run(&strs(&train_args(kind, extra)), "")
}

fn checkpoint(scratch: &Scratch, run: &str) -> (Value, model_core::parameters::Tensors) {
    model_core::file::read(&scratch.read(&format!("{run}/checkpoint.safetensors"))).unwrap()
}

#[test]
fn each_model_learns_and_exports_with_its_figures() {
    let scratch = Scratch::new();
    let data = scratch.toy_copy();
    // Half of the predictor's items follow from the turn before, and the rest are a coin toss.
    for (kind, task, floor) in [
        ("judge", "tag", 95.0),
        ("cmb", "next act, text only", 75.0),
        ("ncm", "control, greedy", 90.0),
    ] {
        let ran = train(&scratch, kind, &["--out", kind]);
        assert_eq!(ran.stdout(), format!("{kind}/model.safetensors\n"));
        for shown in ["on the CPU", "words/s", " left", "the best so far"] {
            assert!(ran.stderr().contains(shown), "{}", ran.stderr());
        }
        let file = format!("tiny-{kind}.safetensors");
        let measured = ["--data", &data, "--tagger", "judge/model.safetensors"];
        assert_eq!(
            scratch.run(&[&["export", kind], &measured[..]].concat(), "").stdout().trim(),
            file
        );
        scratch.run(&["export", kind], "").fails_with("exists");

        let figures = scratch
            .run(&[&["eval", &file, "--format", "jsonl"], &measured[..]].concat(), "")
            .json();
        let figure = figures.iter().find(|figure| figure["task"] == task).unwrap();
        assert!(figure["value"].as_f64().unwrap() >= floor, "{figure}");
        let (card, _) = model_core::file::read::<Value>(&scratch.read(&file)).unwrap();
        assert_eq!(card["figures"], Value::Array(figures));
    }
}

#[test]
fn the_kept_model_is_the_best_on_validation() {
    let scratch = Scratch::new();
    // The validation dialogues have the wrong acts, so the model gets worse on them as it learns.
    let right = std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap();
    let wrong = right
        .replace("inform", "?")
        .replace("commissive", "inform")
        .replace(":\"?", ":\"commissive");
    scratch.write("data/train.jsonl", &right);
    scratch.write("data/validation.jsonl", wrong);
    scratch
        .run(&["train", &fixture("recipes/ncm.toml"), "--data", "data", "--out", "run"], "")
        .stdout();

    let (state, _) = checkpoint(&scratch, "run");
    let values: Vec<_> = (state["validations"].as_array().unwrap().iter())
        .map(|v| v["figure"]["value"].as_f64().unwrap())
        .collect();
    let best = values.iter().copied().fold(f64::MAX, f64::min);
    assert!(best < values[values.len() - 1]);
    let args = [
        "eval",
        "run",
        "--data",
        "data",
        "--split",
        "validation",
        "--decode",
        "greedy",
        "--format",
        "jsonl",
    ];
    assert_eq!(scratch.run(&args, "").json()[0]["value"], best);
}

#[test]
fn a_killed_run_resumes_to_the_same_weights() {
    // Killed as soon as there is a checkpoint, or part-way.
    for (kind, least_steps) in [("judge", 0), ("judge", 20), ("cmb", 20), ("ncm", 20)] {
        let scratch = Scratch::new();
        train(&scratch, kind, &["--out", "unbroken"]).stdout();
        let args = train_args(kind, &["--out", "killed", "--checkpoint-every", "0"]);
        let mut child = scratch.command(&strs(&args)).spawn().unwrap();
        let steps = |run| checkpoint(&scratch, run).0["steps_done"].as_u64().unwrap();
        while !scratch.path("killed/checkpoint.safetensors").exists()
            || steps("killed") < least_steps
        {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(steps("killed") < steps("unbroken"));

        train(&scratch, kind, &["--out", "killed", "--resume"]).stdout();
        assert!(checkpoint(&scratch, "killed").1 == checkpoint(&scratch, "unbroken").1, "{kind}");
        assert!(
            scratch.read("killed/model.safetensors") == scratch.read("unbroken/model.safetensors"),
            "{kind}"
        );
    }
}

#[test]
fn a_version_1_checkpoint_resumes() {
    let scratch = Scratch::new();
    scratch.write(
        "run/checkpoint.safetensors",
        std::fs::read(fixture("v1/run/checkpoint.safetensors")).unwrap(),
    );
    let ran = train(&scratch, "judge", &["--out", "run", "--resume", "--max-steps", "12"]);
    assert!(ran.stderr().contains("resuming after step 10"), "{}", ran.stderr());
    assert_eq!(checkpoint(&scratch, "run").0["steps_done"], 12);
}

#[test]
fn an_earlier_run_is_never_overwritten_or_mixed_with_another() {
    let scratch = Scratch::new();
    train(&scratch, "judge", &["--out", "run", "--resume"]).fails_with("no checkpoint to resume");
    train(&scratch, "judge", &["--out", "run", "--max-steps", "3"]).stdout();
    let before = scratch.read("run/checkpoint.safetensors");

    train(&scratch, "judge", &["--out", "run"]).fails_with("holds an earlier run");
    train(&scratch, "cmb", &["--out", "run", "--resume"]).fails_with("another recipe");
    scratch.write(
        "other.jsonl",
        std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap().replace("tea", "ale"),
    );
    let args = [
        "train",
        &fixture("recipes/judge.toml"),
        "--data",
        "other.jsonl",
        "--out",
        "run",
        "--resume",
    ];
    scratch.run(&args, "").fails_with("other data");
    let lock = std::fs::File::open(scratch.path("run/lock")).unwrap();
    lock.lock().unwrap();
    train(&scratch, "judge", &["--out", "run", "--resume"]).fails_with("another run is training");
    assert!(scratch.read("run/checkpoint.safetensors") == before);
}

#[test]
fn a_run_that_diverges_stops_and_keeps_its_last_good_checkpoint() {
    let scratch = Scratch::new();
    scratch.write(
        "wild.toml",
        std::fs::read_to_string(fixture("recipes/ncm.toml")).unwrap().replace("2e-2", "1e30"),
    );
    let args = [
        "train",
        "wild.toml",
        "--data",
        &fixture("dialogues.jsonl"),
        "--out",
        "run",
        "--checkpoint-every",
        "0",
    ];
    scratch.run(&args, "").fails_with("not finite");
    assert_eq!(checkpoint(&scratch, "run").0["steps_done"], 1);
}

#[test]
fn the_papers_recipes_make_a_step_at_both_sizes() {
    let (scratch, data) = (Scratch::new(), fixture("dialogues.jsonl"));
    for kind in KINDS.into_iter().chain(["tanaka", "ulayer", "clayer"]) {
        for (preset, name) in
            [(&[][..], kind.to_string()), (&["--preset", "paper"], format!("{kind}-paper"))]
        {
            let ran = scratch
                .run(&[&["train", kind, "--data", &data, "--max-steps", "1"], preset].concat(), "");
            assert_eq!(ran.stdout(), format!("runs/{name}/model.safetensors\n"));
            std::fs::remove_dir_all(scratch.path("runs")).unwrap();
        }
    }
}

#[test]
fn a_run_carries_on_from_a_trained_model_and_keeps_its_terms() {
    let (scratch, data) = (Scratch::new(), fixture("dialogues.jsonl"));
    let carry_on = |from: &str, data: &str, out: &str| {
        let args =
            ["train", "judge", "--from", from, "--data", data, "--out", out, "--max-steps", "1"];
        scratch.run(&args, "")
    };
    carry_on("judge", &data, "same").stdout();
    assert!(scratch.figures(&["same", "--data", &data]).get("tag", "accuracy") > 80.0);
    let (state, _) = checkpoint(&scratch, "same");
    assert_eq!(state["card"]["data"]["licence"], "CC BY-NC-SA 4.0; not stated");

    let other_acts = std::fs::read_to_string(&data).unwrap().replace("commissive", "inform");
    scratch.write("three.jsonl", other_acts);
    carry_on("judge", "three.jsonl", "other").stdout();
    assert_eq!(checkpoint(&scratch, "other").0["card"]["acts"].as_array().unwrap().len(), 3);
    carry_on("minilm", &data, "refused").fails_with("carry on from its training run");
}

#[test]
fn bad_recipes_and_data_are_named() {
    let (scratch, recipe) = (Scratch::new(), fixture("recipes/judge.toml"));
    scratch.run(&["train", "jduge"], "").fails_with("built-in recipe (adversarial-explicit, ");
    scratch
        .run(&["train", "ncm", "--preset", "huge"], "")
        .fails_with(r#"the presets are ["paper"]"#);
    scratch.run(&["train", &recipe, "--data", "."], "").fails_with("holds no dialogue");
    for (changes, cause) in [
        ("from = 'ncm'", "`from` brings its own model"),
        ("labels = 'classes'", "only SwDA has classes"),
        ("emotions = true", "turn 1 has no emotion"),
        ("training.output_tokens = 5", "only to a model with a base"),
    ] {
        scratch.write("changed.toml", crate::extending("judge", changes));
        scratch
            .run(&["train", "changed.toml", "--data", &fixture("dialogues.jsonl")], "")
            .fails_with(cause);
    }
    scratch.write("loop.toml", "extends = 'loop.toml'");
    scratch.run(&["train", "loop.toml"], "").fails_with("extends itself");
    scratch.write("bare.jsonl", crate::LUNCH);
    scratch.run(&["train", &recipe, "--data", "bare.jsonl"], "").fails_with("no turn has an act");
}
