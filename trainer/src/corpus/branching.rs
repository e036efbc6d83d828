//! Dialogues that end in several replies, any of which could come next.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use model_core::{Acts, Turn};
use serde::{Deserialize, Serialize};

use crate::files;

pub const EVERYDAY: &str = "everyday";
pub const EVERYDAY_CREDIT: &str = "Actwise's everyday dialogues, model-written and model-labelled";

macro_rules! everyday {
    ($($topic:literal),*) => {
        concat!($(include_str!(concat!("../../../recipes/everyday/", $topic, ".jsonl"))),*)
    };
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

/// `source` is `everyday` or a JSON Lines file. Every turn and reply has one of `acts`.
pub fn read(source: &str, acts: &Acts) -> Result<Vec<Branching>> {
    let text = match source {
        EVERYDAY => everyday!(
            "errands", "feelings", "friends", "home", "leisure", "services", "texts", "threads",
            "work"
        )
        .into(),
        path => files::read_text(Path::new(path))?,
    };
    let parse = |line: &str| {
        let dialogue: Branching = serde_json::from_str(line)?;
        ensure!(!dialogue.turns.is_empty(), model_core::Error::NoTurns);
        let said = dialogue.turns.iter().map(|turn| turn.act.as_deref().unwrap_or_default());
        for act in said.chain(dialogue.replies.iter().map(|reply| reply.act.as_str())) {
            acts.index(act)?;
        }
        Ok(dialogue)
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(number, line)| {
            parse(line).with_context(|| format!("the added dialogues, {source}, line {number}"))
        })
        .collect()
}
