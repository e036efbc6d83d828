//! One page on a tagged input, gathered in bounded memory.

use std::collections::BTreeMap;
use std::path::Path;

use model_core::TaggedTurn;

use crate::input::Row;
use crate::markup::{self, escape, heat, table, texts};
use crate::tally::{Counts, Tally, entry};
use crate::terminal::percent;

/// Later speakers are counted together.
const SPEAKERS_COUNTED: usize = 10_000;
const SPEAKERS_SHOWN: usize = 50;
const DOUBTS: usize = 50;
const QUOTED_CHARACTERS: usize = 300;

#[derive(Default)]
pub struct Summary {
    tally: Tally,
    dialogues: usize,
    unfamiliar: usize,
    speakers: BTreeMap<String, Counts>,
    /// The least certain turns, each with its cells.
    doubts: Vec<(f32, Vec<String>)>,
}

fn quoted(text: &str) -> String {
    text.char_indices()
        .nth(QUOTED_CHARACTERS)
        .map_or_else(|| text.into(), |(at, _)| format!("{}…", &text[..at]))
}

fn share(share: f32) -> String {
    heat(share.into(), percent(share).trim())
}

impl Summary {
    pub fn add(&mut self, row: &Row, turn: &TaggedTurn, before: Option<&TaggedTurn>) {
        self.tally.add(before.map(|before| before.act.as_str()), &turn.act);
        self.dialogues += usize::from(row.number == 1);
        self.unfamiliar += usize::from(turn.unfamiliar);
        let speaker = quoted(turn.speaker.trim());
        if self.speakers.len() < SPEAKERS_COUNTED || self.speakers.contains_key(&speaker) {
            entry(&mut self.speakers, &speaker).add(&turn.act);
        }

        let (_, certainty) = turn.probs.best();
        let rank = self.doubts.partition_point(|(other, _)| *other <= certainty);
        if rank < DOUBTS {
            let mut acts: Vec<_> = turn.probs.0.iter().collect();
            acts.sort_by(|a, b| b.1.total_cmp(&a.1));
            let likely = |rank: usize| {
                format!("{} <small>{}</small>", escape(&acts[rank].0), percent(acts[rank].1).trim())
            };
            let before = before.map(|turn| {
                format!(
                    "<small class=\"wraps\">{}: {}</small><br>",
                    escape(&quoted(&turn.speaker)),
                    escape(&quoted(&turn.text))
                )
            });
            let said = format!(
                "{}<b>{}:</b> {}",
                before.unwrap_or_default(),
                escape(&speaker),
                escape(&quoted(&turn.text))
            );
            let doubt = if turn.unfamiliar {
                "<small>outside the vocabulary</small>".into()
            } else {
                likely(1)
            };
            let place =
                format!("<small class=\"wraps\">{}</small>", escape(&row.place.to_string()));
            self.doubts.insert(rank, (certainty, vec![place, said, likely(0), doubt]));
            self.doubts.truncate(DOUBTS);
        }
    }

    pub fn page(self, input: &Path, tagger: &str) -> String {
        let Tally { acts: all, transitions } = &self.tally;
        let acts = all.ranked();
        let head = |first: &str| {
            texts([first, "Turns"])
                .into_iter()
                .chain(acts.iter().map(|act| escape(act)))
                .collect::<Vec<_>>()
        };
        let row = |(name, counts): (&str, &Counts)| {
            let shares = acts.iter().map(|act| {
                if counts.get(act) > 0 { share(counts.share(act)) } else { String::new() }
            });
            [escape(name), counts.total().to_string()].into_iter().chain(shares).collect::<Vec<_>>()
        };
        let class = if acts.len() > 8 { "matrix" } else { "" };

        let mut body = format!(
            "<p>Turns: {}. Dialogues: {}. Every act here is the tag that {} gave.\n",
            all.total(),
            self.dialogues,
            escape(tagger)
        );
        if self.unfamiliar > 0 {
            body += &format!(
                "<p><b>Turns that are mostly outside the model's vocabulary: {}.</b> Their tags are guesses.\n",
                self.unfamiliar
            );
        }
        let mut speakers: Vec<_> =
            self.speakers.iter().map(|(name, counts)| (name.as_str(), counts)).collect();
        speakers.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.total()));
        let mut caption = "The share of each speaker's turns.".to_string();
        if speakers.len() > SPEAKERS_SHOWN {
            caption += &format!(
                " These are the {SPEAKERS_SHOWN} who speak most, of the first {}.",
                speakers.len()
            );
        }
        let speakers =
            [("Everyone", all)].into_iter().chain(speakers.into_iter().take(SPEAKERS_SHOWN));
        body += &format!(
            "<h2>Acts by speaker</h2>\n{}",
            table(class, &caption, &head("Speaker"), speakers.map(row))
        );
        let after = acts.iter().filter_map(|&act| Some((act, transitions.get(act)?)));
        body += &format!(
            "<h2>Transitions</h2>\n{}",
            table(
                class,
                "After a turn with the row's act, the share of next turns with the column's.",
                &head("After"),
                after.map(row)
            )
        );
        let doubts = self.doubts.into_iter().map(|(_, cells)| cells);
        body += &format!(
            "<h2>The least certain turns</h2>\n{}",
            table(
                "",
                "Check these first. Each stands under the turn before it.",
                &texts(["Place", "Turn", "Tagged", "Or"]),
                doubts
            )
        );
        markup::page(
            &input
                .file_name()
                .filter(|name| *name != "-")
                .map_or("Tagged dialogues".into(), |name| name.to_string_lossy()),
            &body,
        )
    }
}
