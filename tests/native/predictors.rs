//! The four predictors, knowing who speaks next, and cost-sensitive training.

use crate::{Scratch, extending, json_lines};

fn train(scratch: &Scratch, out: &str, changes: &str) {
    scratch.write("recipe.toml", extending("cmb", changes));
    scratch.run(&["train", "recipe.toml", "--data", "data.jsonl", "--out", out], "").stdout();
}

#[test]
fn each_predictor_uses_the_words_and_the_next_speaker_only_when_told() {
    let scratch = Scratch::new();
    // Whoever carries on, tells. Someone else answers a question, or else nods.
    let dialogues = (0..44).map(|n| {
        let (text, act) = if n % 2 == 0 { ("really ?", "answer") } else { ("well then", "nod") };
        vec![["A", text, "tell"], if n % 4 < 2 { ["A", "so", "tell"] } else { ["B", "so", act] }]
    });
    scratch.write("data.jsonl", json_lines(dialogues));
    for (word, context) in [(false, false), (true, false), (false, true), (true, true)] {
        let run = format!("{word}-{context}");
        let model =
            format!("word_attention = {word}, context_attention = {context}, next_speaker = true");
        train(
            &scratch,
            &run,
            &format!("model = {{ {model} }}\ntraining = {{ batch_words = 40, keep = 'last' }}"),
        );
        let figures = scratch.figures(&[&run, "--data", "data.jsonl", "--whole"]);
        assert_eq!(figures.get("next act, gold acts", "accuracy"), 50.0, "{run}");
        assert_eq!(
            figures.get("next act, gold acts, next speaker known", "accuracy"),
            100.0,
            "{run}"
        );
    }
}

#[test]
fn weights_and_logit_adjustment_trade_accuracy_for_a_rare_act() {
    let scratch = Scratch::new();
    // The rare act follows "hm" a third of the time, and never follows "so".
    let dialogues = (0..120).map(|n| {
        vec![
            ["A", if n % 4 == 1 { "hm" } else { "so" }, "usual"],
            ["B", "so", if n % 12 == 1 { "rare" } else { "usual" }],
        ]
    });
    scratch.write("data.jsonl", json_lines(dialogues));
    for (run, cost, accuracy) in [
        ("plain", "seed = 1", 91.6667),
        ("weights", "balance = 1.0", 83.3333),
        ("adjusted", "logit_adjustment = 1.0", 83.3333),
    ] {
        train(&scratch, run, &format!("training = {{ {cost}, keep = 'last' }}"));
        let figures = scratch.figures(&[run, "--data", "data.jsonl", "--whole"]);
        assert_eq!(figures.get("next act, gold acts", "accuracy"), accuracy, "{run}");
        assert_eq!(figures.get("next act, gold acts", "macro-F1") > 60.0, run != "plain", "{run}");
    }
}
