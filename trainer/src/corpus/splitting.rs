//! Choosing which dialogues to hold out.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use model_core::Turn;

use super::Split;
use super::duplicates::{self, Print, mix};
use crate::terminal::note;

/// A split has a tenth of the dialogues that can be measured on, or stops at this many turns.
const HELD_OUT_TURNS: usize = 15_000;

/// The dialogues for each of `splits`, by their places. Near duplicates stay together.
pub fn choose(dialogues: &[&[Turn]], splits: &[Split], seed: u64) -> Result<Vec<(usize, Split)>> {
    let prints = duplicates::prints(dialogues.to_vec());
    let deal = |groups| deal(dialogues, shuffled(groups, &prints, seed), splits);
    if let Some(held) = deal(duplicates::near_groups(&prints)) {
        return Ok(held);
    }
    // Dialogues written from a few templates may all be near each other.
    let held =
        deal(duplicates::exact_groups(&prints)).or_else(|| deal((0..prints.len()).collect()));
    let held = held.context(
        "training holds whole dialogues out, so it needs three or more that have an act after \
         their first turn; if a column tells the dialogues apart, name it with --dialogue-column",
    )?;
    note("note: nearly all the dialogues are near duplicates, so held-out figures will flatter");
    Ok(held)
}

/// Each group's members. The order comes from their text, so that the file's does not matter.
fn shuffled(groups: Vec<usize>, prints: &[Print], seed: u64) -> Vec<Vec<usize>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    groups
        .into_iter()
        .enumerate()
        .for_each(|(at, group)| members.entry(group).or_default().push(at));
    let mut groups: Vec<_> = members.into_values().collect();
    groups.sort_by_cached_key(|group| {
        group.iter().map(|&at| mix(prints[at].exact ^ mix(seed))).min().map(mix)
    });
    groups
}

/// None unless each split gets a group, and one is left to train on.
fn deal(
    dialogues: &[&[Turn]],
    groups: Vec<Vec<usize>>,
    splits: &[Split],
) -> Option<Vec<(usize, Split)>> {
    let measurable = |at: &&usize| dialogues[**at][1..].iter().any(|turn| turn.act.is_some());
    let counted = groups.into_iter().map(|group| (group.iter().filter(measurable).count(), group));
    let mut groups: Vec<_> = counted.filter(|(count, _)| *count > 0).collect();
    let wanted = groups.iter().map(|(count, _)| count).sum::<usize>().div_ceil(10);
    let mut held = Vec::new();
    for &split in splits {
        let (mut taken, mut turns) = (0, 0);
        while taken < wanted && turns < HELD_OUT_TURNS && groups.len() > 1 {
            let Some(at) = groups.iter().rposition(|(count, _)| taken + count <= 2 * wanted) else {
                break;
            };
            let (count, group) = groups.remove(at);
            taken += count;
            turns += group.iter().map(|&at| dialogues[at].len()).sum::<usize>();
            held.extend(group.into_iter().map(|at| (at, split)));
        }
        (taken > 0).then_some(())?;
    }
    Some(held)
}
