//! Tagged turns as the rows of a table.

use std::collections::HashSet;

use model_core::{Distribution, TaggedTurn};

use crate::input::{self, Column, Header, Survey};
use crate::output::{Cell, Format, Row, flag, id, kept, number, probabilities, text};

pub enum Columns {
    /// For a terminal.
    Brief,
    /// A lone table's own, then the answers.
    Own,
    /// Ours, then these others of the input's tables: each name, and which of that name it is.
    Joined(Vec<(String, usize)>),
}

fn others(header: &Header) -> impl Iterator<Item = ((String, usize), usize)> {
    let names = &header.names;
    header.others().map(|at| {
        ((names[at].clone(), names[..at].iter().filter(|name| **name == names[at]).count()), at)
    })
}

impl Columns {
    pub fn new(survey: Option<&Survey>, format: Format) -> Self {
        match survey.map(|survey| &survey.sources[..]) {
            _ if format != Format::Csv => Self::Brief,
            Some(sources) if sources.len() > 1 => {
                let all = sources.iter().flat_map(|source| &source.header).flat_map(others);
                let mut seen = HashSet::new();
                Self::Joined(
                    all.map(|(name, _)| name).filter(|name| seen.insert(name.clone())).collect(),
                )
            }
            _ => Self::Own,
        }
    }

    pub fn row(&self, row: &input::Row, turn: &TaggedTurn) -> Row {
        let ours = || vec![id(&row.id), number("turn", row.number), text("speaker", &turn.speaker)];
        let header = row.place.source.header.as_ref();
        let answers = || {
            let next = turn.next.iter().flat_map(|next| probabilities("next_", next));
            probabilities("p_", &turn.probs)
                .into_iter()
                .chain(next)
                .chain([flag("unfamiliar", turn.unfamiliar)])
        };
        let mut cells;
        match (self, header) {
            (Self::Brief, _) => {
                cells = ours();
                for (column, acts) in [("act", Some(&turn.probs)), ("next", turn.next.as_ref())] {
                    if let Some((act, p)) = acts.map(Distribution::best) {
                        cells.extend([text(column, act), (String::new(), Cell::Probability(p))]);
                    }
                }
                cells.push(text("text", &turn.text));
            }
            (Self::Own, Some(header)) => {
                cells = header
                    .names
                    .iter()
                    .zip(&row.cells)
                    .map(|(name, cell)| kept(name, cell))
                    .collect();
                let has_acts = header.place(Column::Act).is_some()
                    || header.names.iter().any(|name| name.eq_ignore_ascii_case("act"));
                append(
                    &mut cells,
                    [text(if has_acts { "predicted_act" } else { "act" }, &turn.act)]
                        .into_iter()
                        .chain(answers()),
                );
            }
            _ => {
                cells = ours();
                let given = turn.given.as_deref().unwrap_or_default();
                cells.extend([
                    text("text", &turn.text),
                    text("act", &turn.act),
                    text("given", given),
                ]);
                cells.extend(answers());
                if let Self::Joined(names) = self {
                    let own: Vec<_> = header.into_iter().flat_map(others).collect();
                    let cell = |name| {
                        own.iter()
                            .find(|(own, _)| own == name)
                            .map_or("", |&(_, at)| &row.cells[at])
                    };
                    append(&mut cells, names.iter().map(|name| kept(&name.0, cell(name))));
                }
            }
        }
        cells
    }
}

/// Under names that `row` does not have yet.
fn append(row: &mut Row, more: impl Iterator<Item = (String, Cell)>) {
    let earlier = row.len();
    for (mut name, cell) in more {
        while row[..earlier].iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
            name += "_2";
        }
        row.push((name, cell));
    }
}
