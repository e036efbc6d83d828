//! `data inspect`, and the splits that training chooses.

use actwise::corpus::{Corpus, Labels, Split};
use serde_json::json;

use crate::{Scratch, run};

const TABLE: &str = "chat,speaker,text,act,split
1,A,Could you send me the blue folder from the top shelf?,Ask,train
1,B,Yes of course.,agree,train
1,B,It is on its way.,,train
2,A,could you send me the blue folder from the top shelf,ask,train
2,C,yes of course,AGREE,train
2,C,it is on its way,tell,train
3,A,Could you send me the red folder from the top shelf?,ask,Test
3,B,Yes of course.,agree,Test
3,B,It is on its way.,tell,Test
4,A,Nice weather today.,tell,dev
4,B,Is it?,ask,dev
";

#[test]
fn inspect_counts_acts_transitions_and_duplicates() {
    let found = run(&["data", "inspect", "-", "--format", "jsonl"], TABLE).json().remove(0);
    assert_eq!(
        ["dialogues", "turns", "labelled_turns", "speakers"].map(|name| &found[name]),
        [4, 11, 10, 3]
    );
    assert_eq!(found["acts"], json!({"agree": 3, "ask": 4, "tell": 3}));
    assert_eq!(
        found["transitions"],
        json!({"agree": {"tell": 2}, "ask": {"agree": 3}, "tell": {"ask": 1}})
    );
    for (split, expected) in
        [("train", [1, 1, 0, 2]), ("validation", [0; 4]), ("test", [0, 0, 0, 1])]
    {
        let names = [
            "duplicates_within",
            "near_duplicates_within",
            "duplicates_across",
            "near_duplicates_across",
        ];
        assert_eq!(names.map(|name| &found["splits"][split][name]), expected, "{split}");
    }
    let text = run(&["data", "inspect", "-"], TABLE);
    for part in ["4 (40.0%)", "100% agree", "standard input, line 8 is like standard input, line 2"]
    {
        assert!(text.stdout().contains(part), "{}", text.stdout());
    }
    run(&["data", "inspect", "-"], TABLE.replace("tell,Test", "tell,dev"))
        .fails_with("line 10: this dialogue is in two splits");
    run(&["data", "inspect", "-"], TABLE.replace("dev", ""))
        .fails_with("line 11: this dialogue has no split");
}

#[test]
fn a_chosen_split_is_seeded_and_keeps_near_duplicates_together() {
    // Fifty stories, each told three times with one word changed.
    let word = |story: usize, at: usize| format!("w{}", (story * 131 + at * at * 17) % 997);
    let told = |n: usize| {
        let words = |first| {
            Vec::from_iter(
                (first..first + 12)
                    .map(|at| if at == n % 3 { "um".into() } else { word(n / 3, at) }),
            )
            .join(" ")
        };
        format!("{n},A{},{},x\n{n},B,{},y\n", n / 3, words(0), words(12))
    };
    let scratch = Scratch::new();
    scratch.write(
        "a.csv",
        format!("chat,speaker,text,act\n{}", String::from_iter((0..150).map(told))),
    );
    scratch.write(
        "turned.csv",
        format!("chat,speaker,text,act\n{}", String::from_iter((0..150).rev().map(told))),
    );
    let stories = |name, seed| {
        let mut corpus =
            Corpus::open(&scratch.path(name), &Default::default(), Labels::Acts, false).unwrap();
        corpus.hold_out(seed).unwrap();
        Split::ALL.map(|split| {
            let mut stories: Vec<_> = corpus
                .read(split, None)
                .unwrap()
                .into_iter()
                .map(|turns| turns[0].speaker.clone())
                .collect();
            stories.sort();
            stories
        })
    };
    let splits = stories("a.csv", 0);
    assert_eq!(splits.each_ref().map(Vec::len), [120, 15, 15]);
    assert!(splits.iter().all(|split| split.chunk_by(String::eq).all(|copies| copies.len() == 3)));
    assert!(splits == stories("turned.csv", 0) && splits != stories("a.csv", 1));
}
