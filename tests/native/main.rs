//! The `actwise` program from the outside, and the native backends against each other. Run
//! through `make test`, which builds the program first.

mod adversarial;
mod answers;
mod bad_input;
mod bulk;
mod checkpoints;
mod corpora;
mod emotions;
mod fine_tuned;
mod formats;
mod inspecting;
mod languages;
mod own_data;
mod parity;
mod predictors;
mod properties;
mod reports;
mod serving;
mod training;
mod transcripts;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use model_core::Turn;
use serde_json::{Value, json};

const KINDS: [&str; 3] = ["judge", "cmb", "ncm"];
const LUNCH: &str =
    r#"{"id":"7","turns":[{"speaker":"A","text":"Shall we have lunch together?"}]}"#;

fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A tiny model, saved in format version 1.
fn tiny(kind: &str) -> String {
    fixture(&format!("v1/{kind}.safetensors"))
}

/// A fresh folder to run the program in.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).with_file_name("release/actwise");
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path()).env("ACTWISE_CACHE", self.path("cache"));
        // Not an address, so nothing is downloaded unless a test asks for it.
        command.env("HF_ENDPOINT", "no network");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(&mut self.command(args), input)
    }
}

impl Scratch {
    /// The toy dialogues in a file that no model was trained on, and so is measured whole.
    fn toy_copy(&self) -> String {
        let text = std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap();
        self.write("copy.jsonl", Vec::from_iter(text.lines().rev()).join("\n"));
        "copy.jsonl".into()
    }

    /// What `eval` prints.
    fn figures(&self, args: &[&str]) -> Figures {
        Figures(self.run(&[&["eval", "--format", "jsonl"], args].concat(), "").json())
    }
}

struct Figures(Vec<Value>);

impl Figures {
    #[track_caller]
    fn get(&self, task: &str, measure: &str) -> f64 {
        let found =
            self.0.iter().find(|figure| figure["task"] == task && figure["measure"] == measure);
        found
            .and_then(|figure| figure["value"].as_f64())
            .unwrap_or_else(|| panic!("no {measure} of {task}"))
    }
}

/// A recipe that changes the tiny one of `kind`.
fn extending(kind: &str, changes: &str) -> String {
    format!("extends = {:?}\n{changes}", fixture(&format!("recipes/{kind}.toml")))
}

/// Dialogues as JSON Lines, from each turn's speaker, text and act.
fn json_lines<'a>(dialogues: impl Iterator<Item = Vec<[&'a str; 3]>>) -> String {
    let turn =
        |[speaker, text, act]: [&str; 3]| json!({"speaker": speaker, "text": text, "act": act});
    dialogues
        .map(|turns| format!("{}\n", json!({"turns": Vec::from_iter(turns.into_iter().map(turn))})))
        .collect()
}

/// Each of the toy dialogues' turns.
fn toy_dialogues() -> Vec<Vec<Turn>> {
    let turns = |line| {
        serde_json::from_value(serde_json::from_str::<Value>(line).unwrap()["turns"].take())
            .unwrap()
    };
    std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap().lines().map(turns).collect()
}

/// The cells of each row.
fn cells(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

fn run(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    Scratch::new().run(args, input)
}

struct Ran(Output);

impl Ran {
    fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command.spawn().expect("`make native` has built the program");
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The program may rightly stop reading early.
        std::thread::spawn(move || stdin.write_all(&input).ok());
        Self(child.wait_with_output().unwrap())
    }

    fn stderr(&self) -> &str {
        str::from_utf8(&self.0.stderr).unwrap()
    }

    #[track_caller]
    fn stdout(&self) -> &str {
        assert!(self.0.status.success(), "{}", self.stderr());
        str::from_utf8(&self.0.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self) -> Vec<Value> {
        self.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Exit code 1, where a panic's is 101.
    #[track_caller]
    fn fails_with(&self, message: &str) {
        assert_eq!(self.0.status.code(), Some(1), "{}", self.stderr());
        assert!(self.stderr().contains(message), "{}", self.stderr());
    }
}

/// Numbers may differ by `tolerance`, and nothing else may.
#[track_caller]
fn assert_same(found: &Value, expected: &Value, tolerance: f64) {
    match (found, expected) {
        (Value::Number(a), Value::Number(b)) => {
            assert!(
                (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= tolerance,
                "{a} against {b}"
            );
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| assert_same(a, b, tolerance));
        }
        (Value::Object(a), Value::Object(b)) if a.len() == b.len() => {
            a.iter().for_each(|(key, value)| assert_same(value, &expected[key], tolerance));
        }
        _ => assert_eq!(found, expected),
    }
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f64) {
    assert_same(&found.into(), &expected.into(), tolerance);
}

/// The tiny models' tags, predictions and replies for the first few fixture dialogues.
fn tiny_answers(device: &str) -> Value {
    let dialogues = std::fs::read_to_string(fixture("dialogues.jsonl")).unwrap();
    let input = dialogues.lines().take(3).collect::<Vec<_>>().join("\n");
    let answer = |args: &[&str]| {
        let mut answers = run(&[args, &["-", "--device", device]].concat(), &input).json();
        // That is the default tagger's word, not the tiny models'.
        let replies =
            answers.iter_mut().filter_map(|answer| answer.get_mut("replies")?.as_array_mut());
        replies.flatten().for_each(|reply| drop(reply.as_object_mut().unwrap().remove("accepted")));
        answers
    };
    let [judge, cmb, ncm] = KINDS.map(tiny);
    json!({
        "tag": answer(&["tag", "--model", &judge, "--model", &cmb]),
        "greedy": answer(&["reply", "--model", &ncm, "--decode", "greedy", "--guidance", "0"]),
        "beam": answer(&["reply", "--model", &ncm, "--decode", "beam", "--guidance", "0"]),
    })
}
