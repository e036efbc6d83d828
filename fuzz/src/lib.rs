//! What must hold for any input to the parsers that are written in this project. `make fuzz` drives
//! these with libFuzzer, and the tests with seeded mutations.

pub mod workbook;

use std::collections::HashMap;
use std::sync::LazyLock;

use actwise::input::{Event, Format, Input, ReadArgs, Row};
use burn::tensor::Device;
use model_core::ops::{Quantised, quantise};
use model_core::text::{MAX_TURN_WORDS, Tokeniser, push_word, split_words};
use model_core::{Card, Engine, Model, ReplyOptions, Role, Turn};

pub struct Target {
    pub name: &'static str,
    /// Good inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics at a fault. Returns whether the input was taken, and not refused.
    pub check: fn(&[u8]) -> bool,
}

pub const TARGETS: [Target; 8] = [
    Target {
        name: "json",
        seeds: || {
            texts(&[
                "{\"id\":7,\"turns\":[{\"speaker\":\"A\",\"text\":\"Hi\",\"act\":\"x\"}]}\n[{\"role\":\"user\",\"content\":\"Yo\"}]",
                "[\n{\"messages\":[{\"role\":\"system\",\"content\":\"Be brief\"},\n{\"role\":\"user\",\"content\":[{\"text\":\"Hi\"}]}]}\n]",
            ])
        },
        check: |bytes| reader(bytes, Some(Format::Json)),
    },
    Target {
        name: "table",
        seeds: || {
            texts(&[
                "Chats\ndialogue,turn,speaker,text,act\n1,1,A,\"Hi, \"\"B\"\"\nthere\",x\n2,1,B,é,\n1,2,B,Yo,y\n",
                "id;role;content\r\n1;A;a\r\n1;B;b",
            ])
        },
        check: |bytes| reader(bytes, Some(Format::Table)),
    },
    // With no format named, so that it is guessed.
    Target {
        name: "transcript",
        seeds: || texts(&["[10:02] Ann: Hi\nthere\n\n小明：你好\n"]),
        check: |bytes| reader(bytes, None),
    },
    Target {
        name: "bars",
        seeds: || texts(&["A|Hi|x\nB|\"Yo|\n"]),
        check: |bytes| reader(bytes, Some(Format::Bars)),
    },
    // The input is a sheet's rows, since a changed zip file only fails its checksum.
    Target {
        name: "workbook",
        seeds: || {
            texts(&[&workbook::rows(&[
                vec!["chat", "speaker", "text"],
                vec!["1", "A", "Hi"],
                vec!["", "B", "2.5"],
            ])])
        },
        check: |bytes| {
            reader(&workbook::of_sheets(&[("Chats", &String::from_utf8_lossy(bytes))]), None)
        },
    },
    Target {
        name: "words",
        seeds: || texts(&["I’m at 6:30 p.m., Mr. Li… \"ok\" 你好？ [SEP] <s>"]),
        check: words,
    },
    Target { name: "model-file", seeds: || MODELS.map(<[u8]>::to_vec).into(), check: model_file },
    Target {
        name: "quantised",
        seeds: || vec![quantise(&[0.5, -1.0, 0.25, 2.0].repeat(20), 40, |row| 3 + row as u8)],
        check: quantised,
    },
];

macro_rules! tiny {
    ($($name:literal),*) => {
        [$(include_bytes!(concat!("../../tests/fixtures/v1/", $name, ".safetensors"))),*]
    };
}

const MODELS: [&[u8]; 5] = tiny!["judge", "cmb", "ncm", "minilm", "smollm"];

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// Every row, or the reader's message.
pub fn rows(bytes: &[u8], input_format: Option<Format>) -> Result<Vec<Row>, String> {
    let (args, mut rows) = (ReadArgs { input_format, ..ReadArgs::default() }, Vec::new());
    let read = Input::bytes("the-input", bytes.to_vec(), &args).each(|event| {
        if let Event::Turn(row) = event {
            rows.push(row);
        }
        Ok(())
    });
    read.map(|_| rows).map_err(|error| format!("{error:#}"))
}

/// A refusal names the file. Otherwise each dialogue's turns count up from 1, and it ends once.
fn reader(bytes: &[u8], format: Option<Format>) -> bool {
    let Ok(rows) = rows(bytes, format)
        .inspect_err(|message| assert!(message.contains("the-input"), "{message}"))
    else {
        return false;
    };
    let (mut open, mut begun) = (HashMap::new(), 0);
    for row in &rows {
        let before = open.remove(&row.dialogue).unwrap_or_else(|| {
            assert_eq!(row.dialogue, begun);
            begun += 1;
            0
        });
        assert_eq!(row.number, before + 1);
        open.extend((!row.is_last).then_some((row.dialogue, row.number)));
    }
    assert!(open.is_empty() && !rows.is_empty());
    true
}

fn words(bytes: &[u8]) -> bool {
    static TOKENISERS: LazyLock<[Tokeniser; 5]> = LazyLock::new(|| {
        MODELS.map(|bytes| model_core::file::document::<Card>(bytes).unwrap().tokeniser)
    });
    let (text, mut written) = (String::from_utf8_lossy(bytes), String::new());
    let words = split_words(&text);
    assert!(words.iter().all(|word| !word.trim().is_empty()));
    words.iter().for_each(|word| push_word(&mut written, word));
    for tokeniser in TOKENISERS.iter() {
        let tokens = tokeniser.encode(&text);
        assert!(tokens.len() <= MAX_TURN_WORDS);
        assert!(tokens.iter().all(
            |token| (*token as usize) < tokeniser.size() && !tokeniser.marks().contains(token)
        ));
        assert_eq!(tokeniser.unfamiliar([&*text, &written].into_iter()).len(), 2);
    }
    str::from_utf8(bytes).is_ok()
}

/// A file that opens gives an answer or an error in each of its roles.
fn model_file(bytes: &[u8]) -> bool {
    let Ok(model) = Model::from_bytes(bytes, &Device::flex()) else { return false };
    let (acts, mut engine) = (model.card.acts.names(), Engine::default());
    engine.add(model).unwrap();
    let dialogues = [[Turn::new("A", "Where is the park?", None), Turn::new("B", "Near.", None)]];
    if let Ok(tagged) = pollster::block_on(engine.tag(&dialogues)) {
        assert!(tagged[0].iter().all(|turn| turn.probs.0.len() == acts.len()));
    }
    pollster::block_on(engine.predict(&dialogues)).ok();
    if engine.model(Role::Generator).is_ok() {
        let options = ReplyOptions { acts: acts[..1].to_vec(), ..ReplyOptions::default() };
        engine
            .begin_replies(&dialogues, &options)
            .map(|mut replies| pollster::block_on(replies.step()))
            .ok();
    }
    true
}

fn quantised(bytes: &[u8]) -> bool {
    let Some(matrix) = Quantised::from_bytes(bytes, [2, 40]) else { return false };
    let again = Quantised::from_bytes(&matrix.to_bytes(), [2, 40]).unwrap();
    assert_eq!(again.to_bytes(), matrix.to_bytes());
    assert_eq!(matrix.rows(0..2).len(), 80);
    true
}
