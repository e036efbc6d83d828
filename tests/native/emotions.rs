//! Writing under an emotion as well as an act.

use crate::{LUNCH, Scratch, extending, fixture, tiny};

#[test]
fn a_generator_learns_emotions_and_a_judge_of_them_measures_it() {
    let scratch = Scratch::new();
    let dialogues = std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap();
    let plain = dialogues.replace(r#""act":"#, r#""emotion":"calm","act":"#);
    let cross = plain.replace(
        r#"Sure, I'd love to.","emotion":"calm""#,
        r#"The fruit is good.","emotion":"Cross""#,
    );
    scratch.write("data.jsonl", [plain, cross].concat());
    for (kind, changes) in [("ncm", "emotions = true"), ("judge", "labels = 'emotions'")] {
        scratch.write("recipe.toml", extending(kind, changes));
        scratch.run(&["train", "recipe.toml", "--data", "data.jsonl", "--out", kind], "").stdout();
    }
    let reply = |model: &str, more: &[&str]| {
        let input = r#"{"turns":[{"speaker":"A","text":"Let's go to the park.","emotion":4}]}"#;
        scratch
            .run(&[&["reply", "-", "--model", model, "--act", "commissive"], more].concat(), input)
    };
    let text = |more| reply("ncm", more).json()[0]["replies"][0]["text"].clone();
    assert!(text(&[]).as_str().unwrap().starts_with("Sure, I'"));
    assert_eq!(text(&["--emotion", "cross"]), "The fruit is good.");
    reply("ncm", &["--emotion", "glad"]).fails_with("the emotions are calm, Cross");
    scratch
        .run(&["reply", "-", "--model", &tiny("ncm"), "--emotion", "calm"], LUNCH)
        .fails_with("not trained on emotions");

    let args = [
        "ncm",
        "--data",
        "data.jsonl",
        "--whole",
        "--decode",
        "greedy",
        "--judge",
        &tiny("judge"),
        "--emotion-judge",
        "judge",
    ];
    // Only a commissive can be cross, so a generator that ignored the emotion would get half.
    assert!(scratch.figures(&args).get("control, greedy, every emotion", "accuracy") > 55.0);
}
