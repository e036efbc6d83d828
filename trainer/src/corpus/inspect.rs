//! `data inspect`: what some dialogues hold, before anything is trained on them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use model_core::Turn;
use serde::Serialize;

use super::{Corpus, DATA_HELP, Labels, Layout, Split, duplicates, tally};
use crate::input::ReadArgs;
use crate::tally::Tally;
use crate::terminal::{note, percent, plain, print, table};

pub const HELP: &str = "Dialogues that have no splits are shown as `train` would split them. A duplicate has the same words
as an earlier dialogue, whatever their case and punctuation. A near duplicate shares about half or
more of its pairs of words with one.

Examples:
  actwise data inspect chats.csv
  actwise data inspect dailydialog --format jsonl";

/// Of duplicates, and of the acts that follow each act.
const SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Jsonl,
}

#[derive(clap::Args)]
#[group(id = "inspect")]
pub struct Args {
    #[arg(help = DATA_HELP)]
    path: PathBuf,
    /// How to write it; jsonl is one line
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Default, Serialize)]
struct Counts {
    dialogues: usize,
    turns: usize,
    labelled_turns: usize,
    speakers: usize,
    /// Dialogues like an earlier one in their own split.
    duplicates_within: usize,
    near_duplicates_within: usize,
    /// Dialogues like one in another split.
    duplicates_across: usize,
    near_duplicates_across: usize,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize)]
struct Findings {
    #[serde(flatten)]
    all: Counts,
    splits: BTreeMap<String, Counts>,
    /// Those that `train` would take out of the training dialogues.
    chosen_splits: Vec<String>,
    /// Where some near duplicates begin, each with the first of its kind.
    examples: Vec<[String; 2]>,
}

struct Entry {
    turns: Vec<Turn>,
    split: Option<Split>,
    place: String,
}

pub fn run(args: &Args) -> Result<()> {
    let mut corpus = Corpus::open(&args.path, &args.read, Labels::Acts, false)?;
    if let Err(error) = corpus.hold_out(0) {
        note(format!("note: {error}"));
    }
    let (mut entries, mut chosen_splits) = (Vec::new(), Vec::new());
    if let Layout::Own(own) = corpus.layout {
        chosen_splits.extend(
            Split::ALL
                .iter()
                .filter(|&&split| own.chose(split) && own.has(split))
                .map(Split::to_string),
        );
        entries.extend(own.all.into_iter().map(|one| Entry {
            place: one.places[0].to_string(),
            turns: one.turns,
            split: one.split,
        }));
    } else {
        for split in Split::ALL.into_iter().filter(|&split| corpus.has(split)) {
            let entry = |(number, turns)| Entry {
                turns,
                split: Some(split),
                place: format!("{split}, dialogue {number}"),
            };
            entries.extend((1..).zip(corpus.read(split, None)?).map(entry));
        }
    }
    let findings = Findings::new(&entries, chosen_splits);
    Ok(print(if args.format == Format::Table {
        findings.text()
    } else {
        serde_json::to_string(&findings)? + "\n"
    })?)
}

impl Findings {
    fn new(entries: &[Entry], chosen_splits: Vec<String>) -> Self {
        let prints =
            duplicates::prints(entries.iter().map(|entry| entry.turns.as_slice()).collect());
        let [exact, near] =
            [duplicates::exact_groups, duplicates::near_groups].map(|groups| groups(&prints));
        // For each dialogue: whether its group came earlier in its split, and is in another split.
        let [exact_copies, near_copies] = [&exact, &near].map(|groups| {
            let keys = || {
                groups
                    .iter()
                    .zip(entries)
                    .map(|(&group, entry)| (group, entry.split.map(|split| split as usize)))
            };
            let (all, mut seen) = (keys().collect::<HashSet<_>>(), HashSet::new());
            let elsewhere = |(group, own)| {
                (0..Split::ALL.len())
                    .map(Some)
                    .any(|split| split != own && all.contains(&(group, split)))
            };
            keys()
                .map(|key| [!seen.insert(key), elsewhere(key)].map(usize::from))
                .collect::<Vec<_>>()
        });
        let names = tally(entries.iter().flat_map(|entry| &entry.turns).flat_map(|turn| &turn.act));
        let names: HashMap<_, _> =
            names.into_iter().map(|(name, _)| (name.to_lowercase(), name)).collect();

        let count = |split: Option<Split>| {
            let (mut counts, mut speakers) = (Counts::default(), HashSet::new());
            for (at, Entry { turns, .. }) in entries
                .iter()
                .enumerate()
                .filter(|(_, entry)| split.is_none() || entry.split == split)
            {
                counts.dialogues += 1;
                counts.turns += turns.len();
                counts.duplicates_within += exact_copies[at][0];
                counts.duplicates_across += exact_copies[at][1];
                counts.near_duplicates_within += near_copies[at][0];
                counts.near_duplicates_across += near_copies[at][1];
                let mut before = None;
                for turn in turns {
                    speakers.insert(turn.speaker.trim());
                    let act = turn.act.as_ref().map(|act| names[&act.trim().to_lowercase()]);
                    act.into_iter().for_each(|act| counts.tally.add(before, act));
                    before = act;
                }
            }
            Counts { speakers: speakers.len(), labelled_turns: counts.tally.acts.total(), ..counts }
        };
        let splits = Split::ALL.into_iter().map(|split| (split.to_string(), count(Some(split))));
        let copies = near.iter().enumerate().filter(|(at, first)| at != *first).take(SHOWN);
        Self {
            all: count(None),
            splits: splits.filter(|(_, counts)| counts.dialogues > 0).collect(),
            chosen_splits,
            examples: copies
                .map(|(at, &first)| [at, first].map(|at| entries[at].place.clone()))
                .collect(),
        }
    }

    fn text(&self) -> String {
        let splits =
            Split::ALL.iter().filter_map(|split| self.splits.get_key_value(&split.to_string()));
        let columns: Vec<_> = [("all", &self.all)]
            .into_iter()
            .chain(splits.map(|(name, counts)| (name.as_str(), counts)))
            .collect();
        let row = |name: &str, cell: &dyn Fn(&Counts) -> String| {
            [name.into()]
                .into_iter()
                .chain(columns.iter().map(|(_, counts)| cell(counts)))
                .collect::<Vec<_>>()
        };
        let number =
            |name, count: fn(&Counts) -> usize| row(name, &|counts| count(counts).to_string());
        let mut rows = vec![
            [""].into_iter()
                .chain(columns.iter().map(|(name, _)| *name))
                .map(String::from)
                .collect(),
            number("dialogues", |counts| counts.dialogues),
            number("turns", |counts| counts.turns),
            number("turns with an act", |counts| counts.labelled_turns),
            number("speakers", |counts| counts.speakers),
            number("duplicates within the split", |counts| counts.duplicates_within),
            number("  or near duplicates", |counts| counts.near_duplicates_within),
            number("duplicates across splits", |counts| counts.duplicates_across),
            number("  or near duplicates", |counts| counts.near_duplicates_across),
        ];
        let Tally { acts, transitions } = &self.all.tally;
        if acts.total() > 0 {
            rows.extend([Vec::new(), vec!["act".into()]]);
        }
        for act in acts.ranked() {
            rows.push(row(act, &|Counts { tally, .. }| {
                format!("{} ({:.1}%)", tally.acts.get(act), 100.0 * tally.acts.share(act))
            }));
        }
        let mut text = table(&rows);
        if !transitions.is_empty() {
            let after = acts.ranked().into_iter().filter_map(|act| {
                let next = transitions.get(act)?;
                let shares = next
                    .ranked()
                    .into_iter()
                    .take(SHOWN)
                    .map(|name| format!("{} {name}", percent(next.share(name))));
                Some([act.into()].into_iter().chain(shares).collect())
            });
            text += "\ntransitions: the commonest acts after each\n";
            text += &table(&after.collect::<Vec<_>>());
        }
        if !self.examples.is_empty() {
            text += "\nsome duplicates or near duplicates\n";
            text.extend(
                self.examples
                    .iter()
                    .map(|[copy, first]| plain(&format!("{copy} is like {first}")) + "\n"),
            );
        }
        if !self.chosen_splits.is_empty() {
            text += &format!(
                "\n`train` would choose these splits itself: {}.\n",
                self.chosen_splits.join(", ")
            );
        }
        text
    }
}
