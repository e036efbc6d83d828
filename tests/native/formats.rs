//! Every format gives the same turns, and what is ambiguous is refused with its place.

use actwise_fuzz::workbook;
use serde_json::{Value, json};

use crate::{Ran, Scratch, tiny};

const CLEAN: &str = "dialogue,speaker,text\n1,Ann,\"Hello, Bo.\"\n1,Bo,Is it 10:30?\n";

fn tag(scratch: &Scratch, path: &str, flags: &[&str], input: &[u8]) -> Ran {
    scratch.run(
        &[&["tag", path, "--model", &tiny("judge"), "--model", &tiny("cmb")], flags].concat(),
        input,
    )
}

fn tag_file(name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let scratch = Scratch::new();
    scratch.write(name, bytes);
    tag(&scratch, name, flags, b"")
}

fn sheet() -> String {
    workbook::rows(&[
        vec!["Our chats"],
        vec![],
        vec!["", "Conversation ID", "Speaker", "Message"],
        vec!["", "1", "Ann", "Hello, Bo. "],
        vec!["", "", "Bo", "Is it 10:30?"],
    ])
}

#[test]
fn each_format_gives_the_clean_files_answer_from_a_file_or_a_pipe() {
    let clean = tag_file("clean.csv", CLEAN, &[]);
    assert_eq!(clean.json()[0]["turns"][1]["text"], "Is it 10:30?");
    let messages = json!([{"role": "Ann", "content": "Hello, Bo."}, {"role": "user", "name": "Bo", "content": [{"type": "text", "text": "Is it 10:30?"}]}]);
    let pretty = |value: Value| serde_json::to_vec_pretty(&value).unwrap();
    let notes = workbook::rows(&[vec!["Exported by the help desk"]]);
    for (name, bytes) in [
        ("a.jsonl", json!({"messages": messages}).to_string().into_bytes()),
        ("a.json", messages.to_string().into()),
        ("a.json", pretty(messages.clone())),
        ("a.json", pretty(json!([{"messages": messages}]))),
        ("a.tsv", "ROLE\tContent\nAnn\tHello, Bo.\n\t\nBo\tIs it 10:30?\n".into()),
        ("a.CSV", "Chats; May\r\n\r\n Speaker ; Text ;\r\n Ann ;  \"Hello, Bo.\" ;\r\n;;\r\nBo;Is it 10:30?".into()),
        ("a.csv", CLEAN.replace("1,Bo", "dialogue,speaker,text\n1,Bo").into()),
        ("a.xlsx", workbook::of_sheets(&[("About", &notes), ("Chats", &sheet())])),
        ("a.txt", "[10:02] Ann: Hello,\n  Bo.\n\n1/2/27, 10:03 PM - Bo:Is it 10:30?\n".into()),
        ("a.txt", "Ann|Hello, Bo.|\nBo | Is it 10:30? | \n".into()),
    ] {
        let shown = String::from_utf8_lossy(&bytes);
        assert_eq!(tag_file(name, &bytes, &[]).stdout(), clean.stdout(), "{shown}");
        assert_eq!(tag(&Scratch::new(), "-", &[], &bytes).stdout(), clean.stdout(), "{shown}");
    }
    let flags = [
        "--dialogue-column",
        "ref",
        "--speaker-column",
        "WHO",
        "--text-column",
        "Said",
        "--act-column",
        "none",
    ];
    let other = "ref,who,said,text,label\n1,Ann,\"Hello, Bo.\",x,glad\n1,Bo,Is it 10:30?,y,sad\n";
    assert_eq!(tag_file("a.csv", other, &flags).stdout(), clean.stdout());
}

#[test]
fn what_is_ambiguous_is_refused_with_its_file_line_and_cause() {
    for (name, bytes, message) in [
        (
            "a.csv",
            &b"speaker,text\nA,Hi\nB,Well, yes\n"[..],
            "line 3: the row has 3 cells, and the header 2",
        ),
        ("a.csv", b"speaker,text\nA,Hi\nthere\n", "line 3: the row has 1 of the header's 2 cells"),
        (
            "a.csv",
            b"speaker,text\nA,\"Hi\nB,Yes\n",
            "line 2: a cell has a stray or unclosed quotation mark",
        ),
        (
            "a.tsv",
            b"speaker\ttext\nA\t\"Hi\nB\tShe said \"no\"\n",
            "line 2: a cell has a stray or unclosed quotation mark",
        ),
        ("a.csv", b"speaker,text\nA,caf\xe9\n", "line 2: the text is not UTF-8"),
        ("a.csv", b"s\0p\0", "line 1: the text is not UTF-8"),
        (
            "a.csv",
            b"Title\nwho,text\nA,Hi\n",
            "line 2: there is no column \"speaker\"; name one with --speaker-column",
        ),
        (
            "a.csv",
            b"speaker,message,body\n",
            "line 1: \"message\" and \"body\" could each be the text column",
        ),
        ("a.csv", b"speaker,Text,text\n", "line 1: two columns are called \"Text\""),
        (
            "a.csv",
            b"id,speaker,text\n1,A,a\n2,B,b\n3,A,c\n",
            "line 1: each of the first rows has its own id",
        ),
        ("a.csv", b"chat,speaker,text\n,A,a\n", "line 2: the first row names no dialogue"),
        (
            "a.csv",
            b"chat,speaker,text\n1,A,a\nTotal: 1,,\n",
            "line 3: the row has neither a speaker nor text",
        ),
        ("a.csv", b"turn,speaker,text\n2,A,a\n1,B,b\n", "line 3: turn 1 comes after turn 2"),
        ("a.csv", b"speaker,text,act\nA,a,INFORM\nB,b,shout\n", "line 3: unknown act \"shout\""),
        ("a.txt", b"Minutes\nA: Hi\n", "line 1: the line names no speaker"),
        ("a.txt", b"A|a|inform\nB|b|c|inform\nA|d|\n", "line 2: it has 4 fields, not 3"),
        (
            "a.json",
            b"[\n{\"role\":\"user\",\"content\":\"Hi\"},\n{\"role\":}\n]",
            "line 3: expected value",
        ),
        (
            "a.json",
            b"[\n{\"role\":\"user\",\"content\":7}]",
            "line 2: a message's \"content\" is neither",
        ),
    ] {
        tag_file(name, bytes, &[]).fails_with(&format!("{name}, {message}"));
    }
    let unnamed = workbook::of_sheets(&[("May", &workbook::rows(&[vec!["speaker", "words"]]))]);
    tag_file("a.xlsx", &unnamed, &[])
        .fails_with("a.xlsx, sheet \"May\", row 1: there is no column \"text\"");
    tag_file("a.xlsx", &unnamed[..100], &[]).fails_with("cannot read a.xlsx as an xlsx workbook");
    let scattered = b"chat,speaker,text\n1,A,a\n2,A,b\n1,B,c\n";
    tag(&Scratch::new(), "-", &[], scattered)
        .fails_with("line 4: this dialogue has earlier rows elsewhere");
}

#[test]
fn input_past_a_limit_is_refused() {
    let long = "x".repeat(model_core::MAX_TURN_BYTES + 1);
    tag_file("a.txt", format!("A: Hi\nB: {long}"), &[])
        .fails_with("line 2: a turn is longer than 1 MB");
    tag_file("a.txt", format!("A: Hi\n{}", "and so on\n".repeat(200_000)), &[])
        .fails_with("line 1: a turn is longer than 1 MB");
    tag_file("a.csv", format!("speaker,text\n{}", ",".repeat(20_000)), &[])
        .fails_with("line 2: the row has over 16384 cells");
    assert_eq!(tag_file("a.txt", format!("A: {}", &long[1..]), &[]).json().len(), 1);
}

#[test]
fn a_folder_is_read_in_order_and_nothing_is_skipped_silently() {
    let scratch = Scratch::new();
    scratch
        .write("all/b/calls.xlsx", workbook::of_sheets(&[("May", &sheet()), ("June", &sheet())]));
    scratch.write("all/a.csv", "chat,speaker,text,city\n1,A,Hi,Oslo\n");
    scratch.write(
        "all/c.json",
        r#"[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}]"#,
    );
    scratch.write("all/d.txt", "A: Hi\n\nB: Hello\n");
    for ignored in ["all/photo.png", "all/.hidden.csv", "all/~$a.xlsx"] {
        scratch.write(ignored, "junk");
    }
    let ran = tag(&scratch, "all", &["--blank-line-ends-dialogue"], b"");
    let ids: Vec<_> = ran.json().into_iter().map(|mut dialogue| dialogue["id"].take()).collect();
    assert_eq!(
        ids,
        ["a.csv:1", "b/calls.xlsx:May:1", "b/calls.xlsx:June:1", "c.json:4", "d.txt:5", "d.txt:6"]
    );
    for told in [
        "other kinds were skipped: 1, first at all/photo.png",
        "no text were skipped: 1, first at all/c.json",
        "above a header were skipped: 2",
    ] {
        assert!(ran.stderr().contains(told), "{}", ran.stderr());
    }
    let rows = crate::cells(tag(&scratch, "all", &["--format", "csv"], b"").stdout());
    let city = rows[0].iter().position(|name| name == "city").unwrap();
    assert_eq!([&rows[1][city], &rows[2][city], &rows[2][3]], ["Oslo", "", "Hello, Bo."]);
}
