//! JSON, a value to a line or spread over many: dialogues with `turns`, and chat `messages`.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use model_core::Turn;
use serde::de::value::MapAccessDeserializer;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::found::{Found, Place, Report, Said, Source};
use super::lines::{Line, Lines, MAX_LINE_BYTES};

const EXAMPLE: &str = r#"A dialogue looks like {"turns":[{"speaker":"A","text":"Hi."}]}"#;
/// Nobody in the conversation says these.
const UNSPOKEN_ROLES: [&str; 4] = ["system", "developer", "tool", "function"];

/// A dialogue, or one message in a list of them.
#[derive(Deserialize)]
struct Item {
    id: Option<Value>,
    turns: Option<Vec<OwnTurn>>,
    messages: Option<Vec<Item>>,
    role: Option<String>,
    name: Option<Value>,
    content: Option<Value>,
    act: Option<Value>,
    emotion: Option<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a turn with \"speaker\" and \"text\"")]
struct OwnTurn {
    speaker: String,
    text: String,
    act: Option<Value>,
    /// In what `tag` wrote, the act that it was given.
    given: Option<Value>,
    emotion: Option<Value>,
}

/// Files made for other programs number their labels, or give scores.
fn label(value: Option<Value>) -> Option<String> {
    let text = value.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
    text.filter(|text| !text.trim().is_empty())
}

impl Item {
    /// None for a message that is no turn.
    fn message(self) -> Result<Option<Turn>> {
        let role = self.role.context("a message has no \"role\"")?;
        let text = match self.content {
            Some(Value::String(text)) => text,
            Some(Value::Array(parts)) => {
                let texts: Vec<_> = parts
                    .iter()
                    .filter_map(|part| part.as_str().or(part["text"].as_str()))
                    .collect();
                if texts.is_empty() {
                    return Ok(None);
                }
                texts.join("\n")
            }
            None => return Ok(None),
            Some(_) => bail!("a message's \"content\" is neither text nor a list of parts"),
        };
        let spoken = !UNSPOKEN_ROLES.contains(&role.trim().to_lowercase().as_str());
        let speaker = label(self.name).unwrap_or(role);
        Ok(spoken.then(|| Turn {
            speaker,
            text,
            act: label(self.act),
            emotion: label(self.emotion),
        }))
    }
}

/// Reports each dialogue as soon as it is parsed, so that a list of them is never held whole.
struct Walk<'a> {
    source: Arc<Source>,
    /// Where the parser has come to.
    line: &'a Cell<usize>,
    /// The bytes read since the last item.
    pending: &'a Cell<usize>,
    report: Report<'a>,
    depth: usize,
    /// One of ours, which serde cannot carry.
    failure: Option<anyhow::Error>,
}

impl Walk<'_> {
    fn item(&mut self, mut item: Item, line: usize) -> Result<()> {
        self.pending.set(0);
        let place = Place::new(&self.source, line);
        let own = |OwnTurn { speaker, text, act, given, emotion }| {
            Some(Turn { speaker, text, act: label(given).or(label(act)), emotion: label(emotion) })
        };
        let (id, is_whole) = (item.id.take(), item.turns.is_some() || item.messages.is_some());
        let turns: Result<Vec<_>> = match (item.turns.take(), item.messages.take()) {
            (Some(turns), _) => Ok(turns.into_iter().map(own).collect()),
            (_, Some(messages)) => messages.into_iter().map(Item::message).collect(),
            _ if self.depth > 0 && item.role.is_some() => item.message().map(|turn| vec![turn]),
            _ => Err(anyhow!("missing field `turns` or `messages`. {EXAMPLE}")),
        };
        let turns = turns.with_context(|| place.to_string())?;
        if is_whole {
            ensure!(turns.iter().any(Option::is_some), "{place}: {}", model_core::Error::NoTurns);
            (self.report)(Found::End)?;
        }
        let id = id.filter(|_| is_whole).map(Arc::new);
        for turn in turns {
            (self.report)(match turn {
                Some(turn) => {
                    Found::Turn(Said { id: id.clone(), ..Said::new(place.clone(), turn) })
                }
                None => Found::Remark(
                    "system messages, tool messages and those with no text were skipped",
                    place.to_string(),
                ),
            })?;
        }
        if is_whole { (self.report)(Found::End) } else { Ok(()) }
    }

    fn carry<E: de::Error>(&mut self, result: Result<()>) -> Result<(), E> {
        result.map_err(|error| {
            self.failure = Some(error);
            E::custom("")
        })
    }

    /// The parser began on line `first`.
    fn explain(&mut self, error: &serde_json::Error, first: usize) -> anyhow::Error {
        let place =
            Place::new(&self.source, self.line.get().min(first + error.line().saturating_sub(1)));
        self.failure.take().unwrap_or_else(|| explain(&place.to_string(), error))
    }
}

fn explain(place: &str, error: &serde_json::Error) -> anyhow::Error {
    // serde counts lines from where it began.
    let cause =
        error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ");
    anyhow!("{place}: {cause}. {EXAMPLE}")
}

impl<'de> DeserializeSeed<'de> for &mut Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a dialogue, or a list of dialogues or messages")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let line = self.line.get();
        let done = self.item(Item::deserialize(MapAccessDeserializer::new(map))?, line);
        self.carry(done)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.depth += 1;
        while list.next_element_seed(&mut *self)?.is_some() {}
        self.depth -= 1;
        let done = (self.report)(Found::End);
        self.carry(done)
    }
}

/// Lines as bytes again, for a value that is spread over many.
struct Stream<'a> {
    lines: Lines<'a>,
    rest: Cursor<String>,
    line: &'a Cell<usize>,
    pending: &'a Cell<usize>,
    failure: &'a Cell<Option<anyhow::Error>>,
}

impl Stream<'_> {
    fn refill(&mut self) -> Result<()> {
        if let Some(Line { number, text }) = self.lines.next().transpose()? {
            self.line.set(number);
            self.pending.set(self.pending.get() + text.len());
            ensure!(
                self.pending.get() <= MAX_LINE_BYTES,
                "{}: the dialogue is longer than {} MB",
                self.lines.place(number),
                MAX_LINE_BYTES >> 20
            );
            self.rest = Cursor::new(text + "\n");
        }
        Ok(())
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rest.position() == self.rest.get_ref().len() as u64
            && let Err(error) = self.refill()
        {
            self.failure.set(Some(error));
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.rest.read(buffer)
    }
}

/// Whether `line` opens JSON, and not a line such as `[10:02] Ann: Hi.`
pub fn opens(line: &str) -> bool {
    let inside = line.trim_start().trim_start_matches(['[', ' ', '\t']);
    inside.starts_with('{') || ["", "]"].contains(&inside.trim_end())
}

pub fn read(source: Source, mut lines: Lines, report: Report) -> Result<()> {
    let (line, pending, failure) = (&Cell::new(1), &Cell::new(0), &Cell::new(None));
    let mut walk =
        Walk { source: Arc::new(source), line, pending, report, depth: 0, failure: None };
    let is_open = |first: &Line| {
        serde_json::from_str::<IgnoredAny>(&first.text).is_err_and(|error| error.is_eof())
    };
    if let Some(first) =
        lines.peek(1)?.first().filter(|first| is_open(first)).map(|first| first.number)
    {
        let mut stream = Stream { lines, rest: Cursor::default(), line, pending, failure };
        let mut parser = serde_json::Deserializer::from_reader(&mut stream);
        // `end` fails where another value follows.
        while let Err(error) = parser.end() {
            let parsed = if error.is_io() { Err(error) } else { walk.deserialize(&mut parser) };
            parsed
                .map_err(|error| failure.take().unwrap_or_else(|| walk.explain(&error, first)))?;
        }
        return Ok(());
    }
    while let Some(next) = lines.next().transpose()? {
        line.set(next.number);
        if !next.is_blank() {
            let mut parser = serde_json::Deserializer::from_str(next.text.trim_end());
            walk.deserialize(&mut parser)
                .and_then(|()| parser.end())
                .map_err(|error| walk.explain(&error, next.number))?;
        }
        if lines.may_wait() {
            (walk.report)(Found::Pause)?;
        }
    }
    Ok(())
}

/// A value from each line, which must pass `check`.
pub fn each_line<T: DeserializeOwned>(
    mut lines: Lines,
    check: impl Fn(&T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    while let Some(line) = lines.next().transpose()? {
        if !line.is_blank() {
            let place = || lines.place(line.number);
            let value =
                serde_json::from_str(&line.text).map_err(|error| explain(&place(), &error))?;
            check(&value).with_context(place)?;
            all.push(value);
        }
    }
    Ok(all)
}
