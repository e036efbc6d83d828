//! Tagged turns as JSON Lines, written as they come.

use std::collections::BTreeMap;

use anyhow::Result;
use model_core::TaggedTurn;

use crate::input::Row;

const CLOSE: &[u8] = b"]}\n";

/// The unwritten part of each dialogue's line, and whether the line is whole. Only the earliest
/// can be written.
#[derive(Default)]
pub struct JsonLines(BTreeMap<usize, (Vec<u8>, bool)>);

impl JsonLines {
    /// Returns what can be written now.
    pub fn add(&mut self, tagged: &[(&Row, &TaggedTurn)]) -> Result<Vec<u8>> {
        for (row, turn) in tagged {
            let (line, whole) = self.0.entry(row.dialogue).or_default();
            line.extend(
                if row.number == 1 {
                    format!(r#"{{"id":{},"turns":["#, row.id)
                } else {
                    ",".into()
                }
                .bytes(),
            );
            serde_json::to_writer(&mut *line, turn)?;
            *whole = row.is_last;
        }
        let mut ready = Vec::new();
        while let Some(mut first) = self.0.first_entry() {
            let (line, whole) = first.get_mut();
            ready.append(line);
            if !*whole {
                break;
            }
            ready.extend(CLOSE);
            first.remove();
        }
        Ok(ready)
    }

    /// The rest of the lines that a fault has cut short.
    pub fn finish(self) -> Vec<u8> {
        self.0.into_values().flat_map(|(line, _)| [line, CLOSE.into()]).flatten().collect()
    }
}
