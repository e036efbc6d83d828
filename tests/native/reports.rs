//! The reports of `eval`, and `compare`.

use serde_json::Value;

use crate::{Scratch, fixture, tiny};

const MARKUP: &str = "<script>alert(1)</script>";

/// The toy dialogues as both splits.
fn corpus(change: impl Fn(String) -> String) -> Scratch {
    let (scratch, dialogues) =
        (Scratch::new(), std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap());
    for split in ["train", "test"] {
        scratch.write(&format!("data/{split}.jsonl"), change(dialogues.clone()));
    }
    scratch
}

fn text(scratch: &Scratch, name: &str) -> String {
    String::from_utf8(scratch.read(name)).unwrap()
}

#[test]
fn a_report_has_every_part_and_keeps_markup_as_text() {
    let scratch = corpus(|text| text.replace("question", MARKUP).replace("Let's", MARKUP));
    for kind in ["judge", "cmb", "ncm"] {
        scratch
            .run(
                &[
                    "train",
                    &fixture(&format!("recipes/{kind}.toml")),
                    "--data",
                    "data",
                    "--out",
                    kind,
                ],
                "",
            )
            .stdout();
    }
    scratch.write("vectors.txt", "sure 1 0\nis 0 1\n. 1 1\n? -1 1\n");
    for (kind, parts) in [
        ("judge", &["TF-IDF", "probability given"][..]),
        ("cmb", &["count table", "word attention", "gold acts, next speaker unknown"]),
        ("ncm", &["a random training turn", "Evenly spaced samples", "vector extrema"]),
    ] {
        let figures = scratch
            .figures(&[kind, "--data", "data", "--judge", "judge", "--vectors", "vectors.txt"])
            .0;
        let page = text(&scratch, &format!("reports/tiny-{kind}-test.html"));
        for part in
            parts.iter().chain(&["Macro mean", "Rows are right", "training loss", "&lt;script&gt;"])
        {
            assert!(page.contains(part), "{kind} lacks {part}");
        }
        assert!(
            !page.contains("<script") && !page.contains("src=") && !page.contains("href="),
            "{kind}"
        );

        let report: Value =
            serde_json::from_str(&text(&scratch, &format!("reports/tiny-{kind}-test.json")))
                .unwrap();
        assert_eq!(report["figures"].as_array().unwrap(), &figures);
        let [low, value, high] = ["/interval/0", "/value", "/interval/1"]
            .map(|at| figures[0].pointer(at).unwrap().as_f64().unwrap());
        assert!(low <= value && value <= high, "{}", figures[0]);
        // Words give a toy turn's act away, and settle half of the next acts.
        let floor = report["floors"][0]["figures"][0]["value"].as_f64().unwrap();
        assert!(floor > if kind == "cmb" { 70.0 } else { 95.0 }, "{kind}: {floor}");
    }
}

#[test]
fn eval_writes_where_it_is_told_or_nowhere() {
    let (scratch, judge) = (corpus(|text| text), tiny("judge"));
    scratch.figures(&[&judge, "--data", "data", "--no-report"]);
    scratch.figures(&[&judge, "--data", "data", "--report", "mine/v1.2"]);
    assert!(!scratch.path("reports").exists() && scratch.path("mine/v1.2.html").exists());
    scratch
        .run(&["eval", &tiny("ncm"), "--data", "data", "--vectors", "none.txt"], "")
        .fails_with("no file none.txt");
}

#[test]
fn compare_gives_paired_gains_and_refuses_other_dialogues() {
    let (scratch, judge) = (corpus(|text| text), tiny("judge"));
    scratch
        .run(
            &[
                "train",
                &fixture("recipes/judge.toml"),
                "--data",
                "data",
                "--out",
                "weak",
                "--max-steps",
                "1",
            ],
            "",
        )
        .stdout();
    let [weak, strong] = [("weak", "a"), (&judge, "b")].map(|(model, report)| {
        scratch.figures(&[model, "--data", "data", "--report", report]).get("tag", "accuracy")
    });
    let args = [
        "compare",
        "a.json",
        "b.json",
        "--task",
        "tag",
        "--plot",
        "trade.svg",
        "--format",
        "jsonl",
    ];
    let gains = scratch.run(&args, "").json();
    assert_eq!(gains[0]["interval"], serde_json::json!([0.0, 0.0]), "a model against itself");
    assert!((gains[2]["gain"].as_f64().unwrap() - (strong - weak)).abs() < 1e-3);
    assert!(gains[2]["interval"][0].as_f64().unwrap() > 0.0);
    assert_eq!(text(&scratch, "trade.svg").matches("<circle").count(), 2);

    scratch.write("other.jsonl", text(&scratch, "data/test.jsonl").replace("tea", "ale"));
    scratch.figures(&[&judge, "--data", "other.jsonl", "--report", "c"]);
    scratch.run(&["compare", "a.json", "c.json"], "").fails_with("not measured on the same items");
    scratch.run(&["compare", "a.json", "a.html"], "").fails_with("a.html is not a JSON report");
}
