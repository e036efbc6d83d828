//! Which column of a table holds what.

use anyhow::{Result, bail, ensure};

use super::ReadArgs;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Dialogue,
    Speaker,
    Text,
    Act,
    Turn,
    Split,
    Emotion,
    /// Acts that `tag` was given, which outrank its own.
    Given,
    /// Acts that `tag` put beside the user's.
    Predicted,
}

use Column::*;

/// The first name of each outranks the rest.
const NAMES: [(Column, &[&str]); 9] = [
    (
        Dialogue,
        &[
            "dialogue",
            "dialog",
            "conversation",
            "conv",
            "chat",
            "session",
            "thread",
            "ticket",
            "call",
            "meeting",
        ],
    ),
    (Speaker, &["speaker", "role", "author", "sender", "from", "participant"]),
    (Text, &["text", "utterance", "message", "content", "body"]),
    (Act, &["act", "dialogueact", "dialogact", "da", "tag", "label"]),
    (Turn, &["turn"]),
    (Split, &["split"]),
    (Emotion, &["emotion"]),
    (Given, &["given"]),
    (Predicted, &["predictedact"]),
];

/// As a flag's value, it says that there is no such column.
const NONE: &str = "none";

#[derive(Clone)]
pub struct Header {
    pub names: Vec<String>,
    places: [Option<usize>; NAMES.len()],
    /// Whether the dialogues' column is only called `id`, and so might number the rows.
    pub vague_id: bool,
}

fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The columns that could be `column`.
fn candidates(names: &[String], column: Column, args: &ReadArgs) -> Vec<usize> {
    let all = |fits: &dyn Fn(&str) -> bool| {
        (0..names.len()).filter(|&at| fits(&names[at])).collect::<Vec<_>>()
    };
    if let Some(chosen) = args.column(column) {
        return all(&|name| name.to_lowercase() == chosen.trim().to_lowercase());
    }
    let is_free = |name: &str| {
        !NAMES
            .iter()
            .filter_map(|&(other, _)| args.column(other))
            .any(|chosen| name.to_lowercase() == chosen.trim().to_lowercase())
    };
    let endings: &[_] = match column {
        Dialogue | Speaker | Turn => &["", "id", "no", "number", "index", "name"],
        _ => &[""],
    };
    let (_, usual) = NAMES[column as usize];
    let tiers = [(&usual[..1], &endings[..1]), (&usual[..1], endings), (usual, endings)];
    let mut found = tiers.into_iter().map(|(stems, endings)| {
        all(&|name| {
            let simple = simplified(name);
            stems
                .iter()
                .filter_map(|stem| simple.strip_prefix(stem))
                .any(|rest| endings.contains(&rest))
                && is_free(name)
        })
    });
    found.find(|found| !found.is_empty()).unwrap_or_default()
}

impl Header {
    /// How many of a speaker's and a text's column `cells` name. A header names both.
    pub fn likeness(cells: &[String], args: &ReadArgs) -> usize {
        [Speaker, Text]
            .into_iter()
            .filter(|&column| !candidates(cells, column, args).is_empty())
            .count()
    }

    pub fn new(mut names: Vec<String>, args: &ReadArgs) -> Result<Self> {
        names.truncate(width(&names));
        let mut places = [None; NAMES.len()];
        for (column, usual) in NAMES {
            let (chosen, what) = (args.column(column), usual[0]);
            let flag = if column as usize <= Split as usize {
                format!("name one with --{what}-column")
            } else {
                "rename one".into()
            };
            let ruled_out = chosen == Some(NONE)
                || (matches!(column, Given | Predicted) && args.column(Act).is_some());
            match candidates(&names, column, args)[..] {
                _ if ruled_out => {}
                [at] => places[column as usize] = Some(at),
                [] => ensure!(
                    chosen.is_none() && !matches!(column, Speaker | Text),
                    "there is no column {:?}; {flag}. The columns are {names:?}",
                    chosen.unwrap_or(what),
                ),
                [a, b, ..] if names[a].to_lowercase() == names[b].to_lowercase() => {
                    bail!("two columns are called {:?}; rename one", names[a])
                }
                [a, b, ..] => bail!(
                    "{:?} and {:?} could each be the {what} column; {flag}",
                    names[a],
                    names[b]
                ),
            }
        }
        let id = names
            .iter()
            .position(|name| simplified(name) == "id")
            .filter(|&at| !places.contains(&Some(at)));
        let by_id =
            id.is_some() && places[Dialogue as usize].is_none() && args.column(Dialogue).is_none();
        if by_id {
            places[Dialogue as usize] = id;
        }
        Ok(Self { names, vague_id: by_id && places[Turn as usize].is_none(), places })
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    /// None if it is empty.
    pub fn cell<'a>(&self, cells: &'a [String], column: Column) -> Option<&'a str> {
        Some(cells.get(self.place(column)?)?.as_str()).filter(|cell| !cell.is_empty())
    }

    /// The columns that hold no dialogue, speaker, text, act or turn number.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        let used =
            [Dialogue, Speaker, Text, Act, Turn, Given, Predicted].map(|column| self.place(column));
        (0..self.names.len()).filter(move |&at| !used.contains(&Some(at)))
    }
}

/// Without the empty cells at the end.
pub fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}
