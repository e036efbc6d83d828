//! Training on a user's own file, from the first step to the page.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::{KINDS, Ran, Scratch, extending, fixture, tiny, toy_dialogues};

/// The toy dialogues with three speakers, and acts on the turns that `labelled` picks.
fn with_table(labelled: impl Fn(usize) -> bool) -> Scratch {
    let (scratch, mut table, mut count) =
        (Scratch::new(), "Ticket;Author;Body;Act\n".to_string(), 0);
    for (id, turns) in toy_dialogues().iter().enumerate() {
        for (turn, speaker) in turns.iter().zip(["Ann", "Bo", "Bo", "Cy"].iter().cycle()) {
            count += 1;
            let act = turn
                .act
                .as_deref()
                .filter(|_| labelled(count))
                .map(|act| format!("My {act}"))
                .unwrap_or_default();
            table += &format!(
                "{id};{speaker};{};{}\n",
                turn.text,
                if count % 5 == 0 { act.to_uppercase() } else { act }
            );
        }
    }
    scratch.write("mine.csv", table);
    scratch
}

fn recipe(scratch: &Scratch, kind: &str, changes: &str) {
    let base = [("minilm", "bert"), ("smollm", "llama")].iter().find(|(name, _)| *name == kind);
    let base =
        base.map(|(_, base)| format!("base = {:?}\n", fixture(&format!("checkpoints/{base}"))));
    scratch.write("recipe.toml", extending(kind, &(base.unwrap_or_default() + changes)));
}

const TRAIN: [&str; 6] = ["train", "recipe.toml", "--data", "mine.csv", "--device", "cpu"];

fn train(scratch: &Scratch, out: &str, more: &[&str]) -> Ran {
    scratch.run(&[&TRAIN[..], &["--out", out], more].concat(), "")
}

#[test]
fn every_kind_of_model_learns_from_partly_labelled_dialogues() {
    let scratch = with_table(|turn| turn % 3 != 0 && turn > 20);
    for (kind, task, floor) in [
        ("judge", "tag", 95.0),
        ("minilm", "tag", 95.0),
        ("cmb", "next act, text only", 70.0),
        ("ncm", "control, greedy", 90.0),
        ("smollm", "control, greedy", 65.0),
    ] {
        recipe(&scratch, kind, if kind == "ncm" { "training.epochs = 60" } else { "" });
        let ran = train(&scratch, kind, &[]);
        assert!(
            ran.stderr().contains("4 acts") && ran.stderr().contains("turns have no act"),
            "{}",
            ran.stderr()
        );
        let figures = scratch.figures(&[
            kind, "--data", "mine.csv", "--whole", "--judge", "judge", "--decode", "greedy",
        ]);
        assert!(figures.get(task, "accuracy") >= floor, "{kind}: {:?}", figures.0);
    }
    let tagged = scratch.run(&["tag", "-", "--model", "minilm"], "Ann: Where is the park?").json();
    assert_eq!(tagged[0]["turns"][0]["act"], "My question");
}

#[test]
fn unlabelled_dialogues_are_tagged_and_then_trained_on() {
    let scratch = with_table(|_| false);
    recipe(&scratch, "judge", "");
    train(&scratch, "run", &[]).fails_with("tag the dialogues first");
    let tagged =
        scratch.run(&["tag", "mine.csv", "--model", &tiny("judge"), "--format", "csv"], "");
    scratch.write("mine.csv", tagged.stdout());
    train(&scratch, "run", &[]).stdout();
    assert!(
        scratch
            .figures(&["run", "--data", &fixture("dialogues.jsonl"), "--whole"])
            .get("tag", "accuracy")
            > 90.0
    );
}

#[test]
fn a_run_ends_with_a_report_on_dialogues_that_it_never_saw() {
    let scratch = with_table(|_| true);
    let base = fixture("checkpoints/bert");
    let ran = scratch
        .run(&["train", "predictor", "--data", "mine.csv", "--base", &base, "--epochs", "2"], "");
    for part in
        ["runs/predictor/report.html", "actwise embed runs/predictor", r#"generator="none""#]
    {
        assert!(ran.stdout().contains(part), "{}", ran.stdout());
    }
    let report: Value =
        serde_json::from_slice(&scratch.read("runs/predictor/report.json")).unwrap();
    assert_eq!(report["trained_on"]["licence"], "not stated");
    assert!(
        report["figures"][0]["dialogues"] == "test, official"
            && report["figures"][0]["items"].as_u64().unwrap() < 40
    );
    // `eval` finds the same split again.
    let figures = scratch.figures(&[
        "runs/predictor/exported.safetensors",
        "--data",
        "mine.csv",
        "--no-report",
    ]);
    assert_eq!(report["figures"], Value::Array(figures.0));

    scratch.run(&["train", "predictor"], "").fails_with("needs your dialogues in --data");
    scratch.write("kept/report.json", "the user's");
    scratch
        .run(&["train", "predictor", "--data", "mine.csv", "--base", &base, "--out", "kept"], "")
        .fails_with("would replace kept/report.json");
    scratch.write("mine.json", std::fs::read(fixture("dialogues.jsonl")).unwrap());
    scratch
        .run(&["eval", "judge", "--data", "mine.json", "--report", "mine"], "")
        .fails_with("is the input");
    scratch.write("one.txt", "A|Hi|x\nB|Yo|y\n");
    scratch.run(&["train", "judge", "--data", "one.txt"], "").fails_with("needs three or more");
}

#[test]
fn a_test_split_with_no_acts_gives_way_to_validation_in_the_report() {
    let scratch = with_table(|_| true);
    scratch.write("data/train.csv", scratch.read("mine.csv"));
    scratch.write("data/test.txt", "Ann: Where is the park?\nBo: Near here.\n");
    let ran = scratch.run(&["train", "scratch-tagger", "--data", "data", "--epochs", "1"], "");
    for part in
        ["validation dialogues", r#"tagger="actwise/tagger.safetensors""#, r#"predictor="none""#]
    {
        assert!(ran.stdout().contains(part), "{}", ran.stdout());
    }
}

#[test]
fn a_run_that_is_stopped_and_resumed_keeps_the_same_model() {
    let scratch = with_table(|_| true);
    for kind in ["judge", "minilm", "smollm"] {
        recipe(
            &scratch,
            kind,
            "training = { epochs = 8, budget = { words = [1, 9000], passes = [1, 9] } }",
        );
        let [whole, stopped] = ["whole", "stopped"].map(|name| format!("{kind}-{name}"));
        train(&scratch, &whole, &[]).stdout();
        train(&scratch, &stopped, &["--max-steps", "3"]).stdout();
        for steps in ["11", "17", "23", "29", "1000"] {
            train(&scratch, &stopped, &["--resume", "--max-steps", steps]).stdout();
        }
        let [a, b] = [whole, stopped].map(|run| scratch.read(&format!("{run}/model.safetensors")));
        assert!(a == b, "{kind}");
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_last_good_checkpoint() {
    let scratch = with_table(|_| true);
    recipe(&scratch, "judge", "");
    train(&scratch, "whole", &[]).stdout();
    train(&scratch, "run", &["--max-steps", "9"]).stdout();
    let before = scratch.read("run/checkpoint.safetensors");

    // Every write past a file's first blocks fails, as on a full disk.
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh"])
        .arg(scratch.command(&[]).get_program());
    limited.args(TRAIN).args(["--out", "run", "--resume"]).current_dir(scratch.path(""));
    Ran::of(limited.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), "")
        .fails_with("cannot write run/");
    assert!(scratch.read("run/checkpoint.safetensors") == before);

    train(&scratch, "run", &["--resume"]).stdout();
    assert!(scratch.read("run/model.safetensors") == scratch.read("whole/model.safetensors"));
    assert_eq!(std::fs::read_dir(scratch.path("run")).unwrap().count(), 3);
}

#[test]
fn embed_takes_only_the_named_models_and_replaces_nothing_unasked() {
    let (scratch, [judge, cmb, ncm]) = (Scratch::new(), KINDS.map(tiny));
    let ran = scratch.run(&["embed", &judge, &cmb], "");
    for part in [
        r#"tagger="actwise/tagger.safetensors""#,
        r#"predictor="actwise/predictor.safetensors""#,
        r#"generator="none""#,
    ] {
        assert!(
            ran.stdout().contains(part)
                && String::from_utf8(scratch.read("site/index.html")).unwrap().contains(part)
        );
    }
    let models = std::fs::read_dir(scratch.path("site/actwise")).unwrap().filter(|file| {
        file.as_ref().unwrap().path().extension().is_some_and(|kind| kind == "safetensors")
    });
    assert_eq!(models.count(), 2);
    scratch.run(&["embed", &judge], "").fails_with("holds an earlier page");
    scratch.run(&["embed", &judge, "--force"], "").stdout();
    assert!(!scratch.path("site/actwise/predictor.safetensors").exists());
    scratch.run(&["embed", &ncm, "--force"], "").fails_with("needs a model that tags");
    scratch.run(&["embed", "swda", &ncm, "--force"], "").fails_with("different acts");
}
