//! Adversarial training, of both kinds of generator.

use serde_json::Value;

use crate::{Scratch, fixture, json_lines, tiny};

const SMALL: &str = "
extends = 'adversarial-explicit'
training = { batch_words = 150, learning_rate = 1e-2, validations_per_epoch = 3 }
[adversarial]
act_steps = 60
pretraining_steps = 5
pretraining_rate = 2e-2
iterations = 6
discriminator_steps = 2
generator_steps = 10
teacher_forcing_steps = 0
replies = 16
discriminator = { word_embedding = 8, hidden = 12, dense = 8, history = 1 }
[presets]
long.adversarial = { iterations = 15, replies = 32 }
implicit.adversarial = { kind = 'implicit', act_steps = 0, pretraining_steps = 65 }
short.adversarial = { generator_steps = 2, teacher_forcing_steps = 1, diversity = 0.5, length = 0.2, random_acts = 0.5 }
";

fn train(scratch: &Scratch, recipe: &str, out: &str, extra: &[&str]) -> String {
    let args =
        ["train", recipe, "--data", &fixture("dialogues.jsonl"), "--device", "cpu", "--out", out];
    let ran = scratch.run(&[&args, extra].concat(), "");
    ran.stdout();
    ran.stderr().into()
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("small.toml", SMALL);
    scratch
}

#[test]
fn the_explicit_discriminator_teaches_a_weak_generator_its_acts() {
    let scratch = scratch();
    // Only a reply's own word shows its act.
    let replies = [["B", "tea", "drink"], ["B", "pie", "eat"], ["B", "bed", "rest"]];
    let openers: Vec<_> = (0..60).map(|n| format!("well {} {}", n / 8, n % 8)).collect();
    let dialogues = (0..180).map(|n| vec![["A", &openers[n / 3], "rest"], replies[n % 3]]);
    scratch.write("data.jsonl", json_lines(dialogues));
    let train = |recipe: &str, out: &str, extra: &[&str]| {
        let ran = scratch
            .run(&[&["train", recipe, "--data", "data.jsonl", "--out", out], extra].concat(), "");
        ran.stderr().to_string()
    };
    train(&fixture("recipes/judge.toml"), "judge", &[]);
    train(&fixture("recipes/ncm.toml"), "weak", &["--max-steps", "3"]);
    let log = train("small.toml", "strong", &["--from", "weak", "--preset", "long"]);
    for logged in ["reward 0.", "discriminator accuracy 0.", "validation perplexity"] {
        assert!(log.contains(logged), "{log}");
    }
    let [weak, strong] = ["weak", "strong"].map(|run| {
        let figures = scratch.figures(&[
            run,
            "--data",
            "data.jsonl",
            "--judge",
            "judge",
            "--decode",
            "sample",
        ]);
        figures.get("control, sample", "accuracy")
    });
    assert!(weak < 45.0 && strong > 60.0, "{weak} became {strong}");
}

#[test]
fn either_generator_resumes_exactly_against_either_discriminator() {
    for (generator, presets) in
        [("ncm", &["--preset", "implicit"][..]), ("ncm", &[]), ("smollm", &[])]
    {
        let (scratch, from) = (scratch(), tiny(generator));
        let args = [presets, &["--from", &from, "--preset", "short"]].concat();
        train(&scratch, "small.toml", "unbroken", &args);
        // Stopped while the discriminator is pre-trained, and again between iterations.
        for more in [&["--max-steps", "62"][..], &["--max-steps", "67", "--resume"], &["--resume"]]
        {
            train(&scratch, "small.toml", "broken", &[&args, more].concat());
        }
        let weights = |path: &str| model_core::file::read::<Value>(&scratch.read(path)).unwrap().1;
        assert!(
            weights("unbroken/checkpoint.safetensors") == weights("broken/checkpoint.safetensors"),
            "{generator}"
        );
        assert!(weights("broken/model.safetensors") != weights(&from), "{generator}");
    }
}

#[test]
fn the_papers_preset_makes_an_iteration() {
    let scratch = scratch();
    train(&scratch, "ncm", "runs/ncm-paper", &["--preset", "paper", "--max-steps", "1"]);
    let fewer = "{ act_steps = 0, pretraining_steps = 1, discriminator_steps = 1, generator_steps = 1, replies = 2 }";
    for kind in ["implicit", "explicit"] {
        scratch.write(
            "fewer.toml",
            format!("extends = 'adversarial-{kind}'\npresets.paper.adversarial = {fewer}"),
        );
        let log = train(&scratch, "fewer.toml", kind, &["--preset", "paper", "--max-steps", "2"]);
        assert!(log.contains("reward"), "{log}");
    }
}

#[test]
fn a_model_that_cannot_reply_is_refused() {
    let args = ["train", "small.toml", "--from", "judge", "--data", &fixture("dialogues.jsonl")];
    scratch().run(&args, "").fails_with("needs a generator");
}
