//! Dialogues that end in several replies, any of which could come next.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use model_core::{Acts, Turn};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::input::json::each_line;
use crate::input::lines::Lines;

macro_rules! set {
    ($name:literal: $($topic:literal),*) => {
        ($name, concat!($(include_str!(concat!("../../../recipes/", $name, "/", $topic, ".jsonl"))),*))
    };
}

static BUILT_IN: [(&str, &str); 2] = [
    set!("everyday": "errands", "feelings", "friends", "home", "leisure", "services", "texts", "threads", "work"),
    set!("sendable": "anything", "family", "hobbies", "house", "jobs", "moods", "outings"),
];

/// For a built-in set.
pub fn credit(source: &str) -> Option<String> {
    let (name, _) = BUILT_IN.iter().find(|(name, _)| source == *name)?;
    Some(format!("with Actwise's {name} dialogues, model-written and model-labelled"))
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Branching {
    pub turns: Vec<Turn>,
    #[serde(default)]
    pub replies: Vec<Reply>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Reply {
    pub act: String,
    pub text: String,
}

/// `source` is a built-in set or a JSON Lines file. Every turn and reply has one of `acts`.
pub fn read(source: &str, acts: &Acts) -> Result<Vec<Branching>> {
    let check = |dialogue: &Branching| {
        ensure!(!dialogue.turns.is_empty(), model_core::Error::NoTurns);
        let said = dialogue.turns.iter().map(|turn| turn.act.as_deref().unwrap_or_default());
        for act in said.chain(dialogue.replies.iter().map(|reply| reply.act.as_str())) {
            acts.index(act)?;
        }
        Ok(())
    };
    let read = |bytes: &[u8]| each_line(Lines::new(source, bytes), check);
    let dialogues = match BUILT_IN.iter().find(|(name, _)| source == *name) {
        Some((_, text)) => read(text.as_bytes()),
        None => files::read(Path::new(source)).and_then(|bytes| read(&bytes)),
    };
    dialogues.context("the added dialogues")
}
