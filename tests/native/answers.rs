//! `tag`, `predict`, `reply` and `chat`, with the models that ship.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::{KINDS, LUNCH, Scratch, assert_same, fixture, run, tiny, tiny_answers};

const ACTS: [&str; 4] = ["inform", "question", "directive", "commissive"];

fn dialogue(texts: &[&str]) -> String {
    let turns: Vec<_> = (["A", "B"].iter().cycle().zip(texts))
        .map(|(speaker, text)| json!({"speaker": speaker, "text": text}))
        .collect();
    json!({"turns": turns}).to_string()
}

#[track_caller]
fn assert_distribution(probabilities: &Value) {
    let probabilities = probabilities.as_object().unwrap();
    assert_eq!(probabilities.keys().collect::<Vec<_>>(), ACTS);
    assert!((probabilities.values().map(|p| p.as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-5);
}

#[test]
fn plain_turns_get_their_acts() {
    let texts =
        ["Where do you live?", "I live in London.", "Please close the door.", "Sure, no problem."];
    let tagged = run(&["tag", "-"], dialogue(&texts)).json().remove(0);
    assert_eq!(tagged["id"], "1");
    let turns = tagged["turns"].as_array().unwrap();
    assert_eq!(
        turns.iter().map(|turn| &turn["act"]).collect::<Vec<_>>(),
        ["question", "inform", "directive", "commissive"]
    );
    for (turn, text) in turns.iter().zip(texts) {
        assert_eq!(turn["text"], text);
        assert_distribution(&turn["probs"]);
        assert_distribution(&turn["next"]);
    }
}

#[test]
fn a_given_act_is_kept_beside_the_taggers() {
    let line = r#"{"id":9,"turns":[{"speaker":"A","text":"Where do you live?","act":" Inform"}]}"#;
    let tagged = run(&["tag", "-"], line).json().remove(0);
    assert_eq!(
        [&tagged["id"], &tagged["turns"][0]["act"], &tagged["turns"][0]["given"]],
        [&json!(9), &json!("question"), &json!("inform")]
    );
}

#[test]
fn a_question_is_followed_by_an_answer() {
    let prediction = run(&["predict", "-"], dialogue(&["Where do you live?"])).json().remove(0);
    assert_eq!(prediction["act"], "inform");
    assert_distribution(&prediction["probs"]);
}

#[test]
fn replies_read_as_natural_text() {
    for decode in ["greedy", "sample", "beam"] {
        let answers =
            run(&["reply", &fixture("dialogues.jsonl"), "--model", "ncm", "--decode", decode], "")
                .json();
        assert_eq!(answers.len(), 40);
        for replies in answers.iter().map(|answer| answer["replies"].as_array().unwrap()) {
            assert_eq!(replies.iter().map(|reply| &reply["act"]).collect::<Vec<_>>(), ACTS);
            for text in replies.iter().map(|reply| reply["text"].as_str().unwrap()) {
                assert!(text.starts_with(|c: char| c.is_uppercase() || c.is_numeric()), "{text}");
                assert!(
                    ![" ,", " .", " ?", " '", "  ", "<"].iter().any(|bad| text.contains(bad)),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn reply_takes_acts_an_opening_and_a_seed() {
    let reply = |seed| {
        let args = [
            "reply",
            "-",
            "--act",
            "Question",
            "--decode",
            "sample",
            "--starts-with",
            "But wh",
            "--seed",
            seed,
        ];
        run(&args, LUNCH).json().remove(0)["replies"].clone()
    };
    let replies = reply("1");
    assert_eq!(replies.as_array().unwrap().len(), 1);
    assert_eq!(replies[0]["act"], "question");
    let rest = replies[0]["text"].as_str().unwrap().strip_prefix("But wh").unwrap();
    assert!(rest.starts_with(char::is_alphabetic), "{rest}");
    assert_eq!(replies, reply("1"));
    assert!(["2", "3", "4"].into_iter().any(|seed| reply(seed) != replies));
}

#[test]
fn many_dialogues_are_answered_in_order() {
    let pair =
        [dialogue(&["Where do you live?"]), dialogue(&["I live in London."])].join("\n") + "\n";
    let answers = run(&["tag", "-"], pair.repeat(1500)).json();
    assert_eq!(answers.len(), 3000);
    for (at, answer) in answers.iter().enumerate() {
        assert_eq!(answer["id"], (at + 1).to_string());
        assert_eq!(answer["turns"][0]["act"], ["question", "inform"][at % 2]);
    }
}

#[test]
fn a_long_history_answers_as_its_latest_turns_do() {
    let texts: Vec<_> =
        ["How are you?", "Fine.", "Sit down.", "OK."].into_iter().cycle().take(2000).collect();
    for command in ["predict", "reply"] {
        let [long, short] = [&texts[..], &texts[1980..]]
            .map(|texts| run(&[command, "-"], dialogue(texts)).json().remove(0));
        assert_same(&long, &short, 1e-3);
    }
}

#[test]
fn users_text_stays_text() {
    let line = dialogue(&["=1+1", "red \u{1b}[31m\nline, \"two\""]);
    let csv = run(&["tag", "-", "--format", "csv"], &line);
    assert!(csv.stdout().starts_with("id,turn,speaker,text,act,given,p_inform,"));
    assert!(
        csv.stdout().contains("\n1,1,A,'=1+1,") && csv.stdout().contains("\nline, \"\"two\"\"\",")
    );
    let table = run(&["tag", "-", "--format", "table"], &line);
    assert_eq!(table.stdout().lines().count(), 3);
    assert!(table.stdout().ends_with("red \u{fffd}[31m line, \"two\"\n"));
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let scratch = Scratch::new();
    let mut child = scratch.command(&["predict", "-"]).spawn().unwrap();
    let (mut stdin, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for _ in 0..2 {
        stdin.write_all(format!("{LUNCH}\n").as_bytes()).unwrap();
        assert!(lines.next().unwrap().unwrap().starts_with(r#"{"id":"7","act":"#));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn chat_carries_on_with_a_picked_reply() {
    let ran = run(&["chat"], "Where do you live?\n2\n/quit\nunread\n");
    let lines: Vec<_> = ran.stdout().lines().collect();
    assert_eq!(lines.len(), 10);
    assert_eq!(lines[0], "A: Where do you live?  [question]");
    let (about, text) = lines[2].split_once("%  ").unwrap();
    assert_eq!(
        lines[5],
        format!(
            "B: {}  [{}]",
            text.split("  [").next().unwrap(),
            about.split_whitespace().nth(1).unwrap()
        )
    );
}

#[test]
fn the_shipped_models_are_small_and_carry_their_cards() {
    let size = |name: &str| {
        let bytes = std::fs::read(fixture(&format!("../../models/{name}.safetensors"))).unwrap();
        let card: model_core::Card = model_core::file::document(&bytes).unwrap();
        assert_eq!(card.data.licence, "CC BY-NC-SA 4.0");
        assert!(card.figures.iter().any(|figure| figure.dialogues == "test, unleaked"), "{name}");
        bytes.len()
    };
    assert!(KINDS.map(size).iter().sum::<usize>() <= 25_000_000);
    assert!(size("minilm") <= 16_000_000 && size("smollm.adapter") <= 25_000_000);
}

#[test]
fn typed_text_gets_its_act() {
    for (text, act) in [
        ("are you coming tonight", "question"),
        ("pls send me the file", "directive"),
        ("im on the bus 😂", "inform"),
    ] {
        assert_eq!(
            run(&["tag", "-"], dialogue(&[text])).json()[0]["turns"][0]["act"],
            act,
            "{text}"
        );
    }
}

#[test]
fn with_no_network_the_papers_generator_stands_in_and_says_so() {
    let ran = run(&["reply", "-"], LUNCH);
    assert_eq!(ran.stdout(), run(&["reply", "-", "--model", "ncm"], LUNCH).stdout());
    assert!(ran.stderr().contains("cannot download") && ran.stderr().contains("stands in"));
    run(&["reply", "-", "--model", "smollm"], LUNCH).fails_with("cannot download");
}

#[test]
#[ignore = "needs the generator that `make build` joins to its base checkpoint"]
fn the_default_generator_fits_its_download_and_takes_up_a_suggestion() {
    let model = fixture("../../target/smollm.safetensors");
    assert!(std::fs::metadata(&model).unwrap().len() <= 85_000_000);
    let reply = |extra: &[&str]| {
        let answers = run(&[&["reply", "-", "--model", &model], extra].concat(), LUNCH).json();
        answers[0]["replies"].as_array().unwrap().clone()
    };
    let replies = reply(&[]);
    let texts: std::collections::HashSet<_> =
        replies.iter().map(|reply| reply["text"].as_str().unwrap()).collect();
    assert!(
        texts.len() == 4 && texts.iter().all(|text| text.ends_with(['.', '?', '!'])),
        "{texts:?}"
    );
    assert!(replies[1..].iter().all(|reply| reply["accepted"] == true), "{replies:?}");
    let completed =
        reply(&["--act", "commissive", "--starts-with", "Sorry, not today. Maybe tomo"]);
    assert!(completed[0]["text"].as_str().unwrap().starts_with("Sorry, not today. Maybe tomorrow"));
}

#[test]
fn version_1_model_files_answer_as_they_did_when_saved() {
    let saved =
        serde_json::from_slice(&std::fs::read(fixture("v1/answers.json")).unwrap()).unwrap();
    assert_same(&tiny_answers("cpu"), &saved, 1e-5);
}

#[test]
fn a_models_own_order_of_acts_is_kept_beside_a_built_in_model() {
    let tagged = run(&["tag", "-", "--model", &tiny("judge")], dialogue(&["Where is the park?"]))
        .json()
        .remove(0);
    assert_eq!(tagged["turns"][0]["act"], "question");
    assert!(tagged["turns"][0]["next"]["inform"].as_f64().unwrap() > 0.5);
}
