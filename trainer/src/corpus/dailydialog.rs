//! DailyDialog (Li et al. 2017): its files, and its pre-tokenised text made natural.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use model_core::text::{push_word, split_words};
use model_core::{Act, Acts, Turn};

use super::download::{Archive, Source, unzip};
use super::{Dialogues, Split};
use crate::files;

pub const SOURCE: Source = Source {
    name: "dailydialog",
    url: "https://huggingface.co/datasets/roskoN/dailydialog/resolve/main",
    terms: "DailyDialog (Li, Su, Shen, Li, Cao and Niu 2017) is under CC BY-NC-SA 4.0: no commercial use.",
    archives: &[
        Archive {
            name: "train.zip",
            files: &[
                (
                    "dialogues_train.txt",
                    "71633bd5fdb0b09dd82215b131b56432cf7329a0fe50bc8adec168713d350d1a",
                ),
                (
                    "dialogues_act_train.txt",
                    "e910d5cfedc500d03dbedd3bcf8661ae8cf0e44d029e56a291f49a7b67042adf",
                ),
                (
                    "dialogues_emotion_train.txt",
                    "5c94e57c6e6c6641f4b1386513085f9d9b934229e732a556424ca7dfae4b6c77",
                ),
            ],
        },
        Archive {
            name: "validation.zip",
            files: &[
                (
                    "dialogues_validation.txt",
                    "2ad64701fe3a4449e7a6ee7cdc6c2a71c80f77b8a34f708ac0532395f499081c",
                ),
                (
                    "dialogues_act_validation.txt",
                    "fbeee7a1b2927c9cb33d6fdc384bb3ea55abf040928d2de4dcea57ab4a669682",
                ),
                (
                    "dialogues_emotion_validation.txt",
                    "3d4094299a995e998bbc3492ce1755c9abc1e7f56500c840e83b12dd16580596",
                ),
            ],
        },
        Archive {
            name: "test.zip",
            files: &[
                (
                    "dialogues_test.txt",
                    "3c323651cdfb09f7b529f850eddf96a638fc6cc9b43330b77956ab248484a1a8",
                ),
                (
                    "dialogues_act_test.txt",
                    "566649e92babfa528a77757b161deeee91e9c91fe0db71760063747e132d3f4c",
                ),
                (
                    "dialogues_emotion_test.txt",
                    "482b7235f91a1441055a09241b2d2709bb1702f4a08d7316c27fa807cba7d3c9",
                ),
            ],
        },
    ],
};

/// In the order of the corpus's labels, 1 to 4.
const ACTS: [(&str, &str); 4] = [
    ("inform", "States something or gives an answer."),
    ("question", "Asks for information."),
    ("directive", "Requests, suggests, offers or instructs."),
    ("commissive", "Accepts or declines a request, suggestion or offer."),
];

/// In the order of the corpus's labels, 0 to 6.
const EMOTIONS: [&str; 7] =
    ["none", "anger", "disgust", "fear", "happiness", "sadness", "surprise"];

pub const CREDIT: [&str; 3] = [
    "DailyDialog",
    "Yanran Li, Hui Su, Xiaoyu Shen, Wenjie Li, Ziqiang Cao and Shuzi Niu (2017)",
    "CC BY-NC-SA 4.0",
];

pub fn acts() -> Acts {
    Acts(ACTS.map(|(name, line)| Act { name: name.into(), description: line.into() }).into())
}

pub fn emotions() -> Acts {
    Acts(EMOTIONS.map(|name| Act { name: name.into(), description: String::new() }).into())
}

/// A split's zip, or its unpacked file of dialogues.
pub fn locate(folder: &Path, split: Split) -> Option<PathBuf> {
    [
        format!("{split}.zip"),
        format!("{split}/dialogues_{split}.txt"),
        format!("dialogues_{split}.txt"),
    ]
    .into_iter()
    .map(|name| folder.join(name))
    .find(|path| path.is_file())
}

pub fn read(folder: &Path, split: Split, emotions: bool) -> Result<Dialogues> {
    let path = locate(folder, split)
        .with_context(|| format!("{} has no {split}.zip", folder.display()))?;
    let text = |name: String| -> Result<String> {
        let bytes = match path.extension() {
            Some(extension) if extension == "zip" => unzip(&files::read(&path)?, &name)?,
            _ => files::read(&path.with_file_name(&name))?,
        };
        Ok(String::from_utf8(bytes)?)
    };
    let all = || {
        let mut dialogues = parse(
            &text(format!("dialogues_{split}.txt"))?,
            &text(format!("dialogues_act_{split}.txt"))?,
        )?;
        if emotions {
            add_emotions(&mut dialogues, &text(format!("dialogues_emotion_{split}.txt"))?)?;
        }
        anyhow::Ok(dialogues)
    };
    all().with_context(|| path.display().to_string())
}

fn lines(file: &str) -> Vec<&str> {
    file.trim_start_matches('\u{feff}').trim_end().lines().collect()
}

fn add_emotions(dialogues: &mut Dialogues, labels: &str) -> Result<()> {
    let (lines, count) = (lines(labels), dialogues.len());
    ensure!(lines.len() == count, "{count} dialogues have {} lines of emotions", lines.len());
    for (line, (turns, labels)) in (1..).zip(dialogues.iter_mut().zip(lines)) {
        let (labels, count) = (labels.split_whitespace().collect::<Vec<_>>(), turns.len());
        ensure!(labels.len() == count, "line {line}: {count} turns have {} emotions", labels.len());
        for (turn, label) in turns.iter_mut().zip(labels) {
            let emotion = label.parse::<usize>().ok().and_then(|label| EMOTIONS.get(label));
            let unknown = || format!("line {line}: unknown emotion {label:?}; they are 0 to 6");
            turn.emotion = Some(emotion.with_context(unknown)?.to_string());
        }
    }
    Ok(())
}

fn parse(texts: &str, labels: &str) -> Result<Dialogues> {
    // One training dialogue has a turn cut in two, and so a label too few.
    let texts =
        texts.replace("__eou__ I've been using Jim's old bike", "I've been using Jim's old bike");
    let [texts, labels] = [&*texts, labels].map(lines);
    ensure!(
        texts.len() == labels.len(),
        "{} dialogues have {} lines of acts",
        texts.len(),
        labels.len()
    );
    let dialogue = |texts: &str, labels: &str| {
        let texts: Vec<_> = texts.split("__eou__").filter(|text| !text.trim().is_empty()).collect();
        let labels: Vec<_> = labels.split_whitespace().collect();
        ensure!(!texts.is_empty(), model_core::Error::NoTurns);
        ensure!(texts.len() == labels.len(), "{} turns have {} acts", texts.len(), labels.len());
        let turn = |(speaker, (text, label)): (&&str, (&&str, &str))| {
            let act = label.parse::<usize>().ok().and_then(|label| ACTS.get(label.checked_sub(1)?));
            let (act, _) =
                act.with_context(|| format!("unknown act {label:?}; the acts are 1 to 4"))?;
            Ok(Turn::new(speaker, &natural(text), Some(act)))
        };
        ["A", "B"].iter().cycle().zip(texts.iter().zip(labels)).map(turn).collect()
    };
    let lines = (1..).zip(texts.iter().zip(labels));
    lines
        .map(|(line, (texts, labels))| {
            dialogue(texts, labels).with_context(|| format!("line {line}"))
        })
        .collect()
}

/// `I ’ m fine , thanks.And you ?` → `I'm fine, thanks. And you?`
fn natural(text: &str) -> String {
    const CLITICS: [&str; 9] = ["s", "t", "m", "d", "ll", "re", "ve", "am", "clock"];
    let mut text =
        text.replace('。', ".").replace('、', ",").replace("---", "—").replace("--", "—");
    for dash in [" - - ", " - ", "–"] {
        text = text.replace(dash, "—");
    }
    for (spaced, closed) in [(" a . m .", " a.m."), (" p . m .", " p.m."), ("U . S .", "U.S.")] {
        text = text.replace(spaced, closed);
    }
    let mut words = split_words(&text).into_iter().peekable();
    let mut natural = String::new();
    while let Some(mut word) = words.next() {
        if word == "'" {
            match words.next_if(|next| CLITICS.contains(&next.to_lowercase().as_str())) {
                Some(clitic) => word += &clitic.to_lowercase(),
                // A plural possessive keeps its mark; anything else is a quotation mark.
                None if natural.ends_with('s') && !natural.contains('"') => {}
                None => word = "\"".into(),
            }
        }
        push_word(&mut natural, &word);
    }
    natural
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_as_people_write_it() {
        for (corpus, written) in [
            ("I ’ m fine , thanks.And you ? ", "I'm fine, thanks. And you?"),
            (
                "I ’ Ve paid Mr . Li $ 7.20 at 6 o ’ clock 。",
                "I've paid Mr. Li $7.20 at 6 o'clock.",
            ),
            ("Let ' s see . . . at 5:30 p . m . then", "Let's see... at 5:30 p.m. then"),
            ("Two months ’ rent--no more", "Two months' rent—no more"),
            ("I saw ’ Up ’ twice .", "I saw \"Up\" twice."),
        ] {
            assert_eq!(natural(corpus), written);
        }
    }

    #[test]
    fn speakers_alternate_and_labels_become_acts() {
        let dialogues = parse("Tea ? __eou__ Sure . __eou__\r\n", "3 4 \r\n").unwrap();
        let turns = [
            Turn::new("A", "Tea?", Some("directive")),
            Turn::new("B", "Sure.", Some("commissive")),
        ];
        assert_eq!(dialogues, [turns]);
    }

    #[test]
    fn a_missing_label_is_named_by_line() {
        let error = parse("Hi __eou__\nA __eou__ B __eou__\n", "1\n1\n").unwrap_err();
        assert_eq!(format!("{error:#}"), "line 2: 2 turns have 1 acts");
    }
}
