//! Each mistake gets a message that names it, and never a panic.

use std::io::Write;

use crate::{LUNCH, Scratch, run, tiny};

#[test]
fn bad_model_files() {
    let scratch = Scratch::new();
    let good = std::fs::read(tiny("judge")).unwrap();
    let version = br#"format_version\":"#;
    let mut newer = good.clone();
    newer
        [good.windows(version.len()).position(|bytes| bytes == version).unwrap() + version.len()] =
        b'9';
    scratch.write("cut", &good[..good.len() / 2]);
    scratch.write("page", "<!doctype html><title>Not found</title>");
    scratch.write("newer", newer);
    for (file, message) in [
        ("absent", "cannot read absent"),
        ("cut", "cannot open the model cut: the file is cut short"),
        ("page", "not an Actwise model file"),
        ("newer", "format version 9"),
        (&crate::fixture("v1/run/checkpoint.safetensors"), "is a training checkpoint"),
    ] {
        scratch.run(&["tag", "-", "--model", file], LUNCH).fails_with(message);
    }
    scratch.run(&["reply", "-", "--model", "cmb"], LUNCH).fails_with("cmb is not a generator");
}

#[test]
fn a_malformed_line_is_named_and_earlier_lines_are_answered() {
    for (line, cause) in [
        (&b"{\"turns\":["[..], "EOF while parsing"),
        (b"hello", "expected value"),
        (b"{\"turns\":[{\"speaker\":\"A\"}]}", "missing field `text`"),
        (b"{\"turns\":[]}", "the dialogue has no turns"),
        (b"{\"turns\":[{\"speaker\":\"A\",\"text\":\"caf\xe9\"}]}", "the text is not UTF-8"),
    ] {
        let ran = run(&["predict", "-"], [LUNCH.as_bytes(), b"\n\n", line, b"\n"].concat());
        ran.fails_with(&format!("standard input, line 3: {cause}"));
        assert!(ran.0.stdout.starts_with(br#"{"id":"7""#));
    }
}

#[test]
fn an_unknown_act_lists_the_valid_ones() {
    let message = r#"unknown act "shout"; the acts are inform, question, directive, commissive"#;
    run(&["reply", "-", "--act", "shout"], LUNCH).fails_with(message);
    for command in ["tag", "predict", "reply"] {
        let line = r#"{"turns":[{"speaker":"A","text":"Hi","act":"shout"}]}"#;
        run(&[command, "-"], line).fails_with(&format!("line 1: {message}"));
    }
}

#[test]
fn empty_and_missing_input() {
    for command in ["tag", "predict", "reply"] {
        run(&[command, "-"], "").fails_with("standard input is empty");
        run(&[command, "-"], " \n\r\n").fails_with("standard input is empty");
        run(&[command, "absent.jsonl"], "").fails_with("cannot read absent.jsonl");
    }
}

#[test]
fn an_endless_line_is_refused() {
    run(&["tag", "-"], vec![b'x'; 65 << 20]).fails_with("line 1: the line is longer than 64 MB");
}

#[test]
fn files_saved_on_windows_read_as_clean_ones() {
    let line = LUNCH.replace(r#""id":"7","#, "");
    let clean = run(&["tag", "-"], format!("{line}\n{line}"));
    let windows = format!("\u{feff}{line}\r\n \r\n{line}\r\n\r\n");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(run(&["tag", "-"], bytes).stdout(), clean.stdout());
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    for args in [
        &["tag", "-", "--format", "csv"][..],
        &["predict", "-", "--format", "table"],
        &["reply", "-", "--model", "ncm"],
        &["chat", "--model", "ncm"],
    ] {
        let mut child = scratch.command(args).spawn().unwrap();
        drop(child.stdout.take());
        writeln!(child.stdin.take().unwrap(), "{LUNCH}").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into())
        );
    }
}
