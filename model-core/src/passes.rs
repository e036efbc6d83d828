//! Cutting any amount of dialogue into passes through a network.

use crate::models::{Tokenised, word_count};

/// Bounds the memory of one pass, whatever the size of the input.
const PASS_WORDS: usize = 2048;
const PIECE_TURNS: usize = 64;

/// Where a piece came from, and how many of its first turns belong to the piece before.
pub struct Place {
    pub dialogue: usize,
    pub repeated: usize,
}

/// Cuts long dialogues into pieces that repeat `overlap` turns as history, and groups the pieces
/// into passes of bounded size. `stride` is the network's.
pub fn passes(
    dialogues: Vec<Tokenised>,
    overlap: usize,
    stride: usize,
) -> Vec<(Vec<Place>, Vec<Tokenised>)> {
    let stride = if stride > 1 { stride } else { PIECE_TURNS };
    let mut passes = Vec::new();
    let (mut pass, mut words) = ((Vec::new(), Vec::new()), 0);
    for (dialogue, turns) in dialogues.into_iter().enumerate() {
        for first in (0..turns.len().saturating_sub(overlap).max(1)).step_by(stride) {
            let repeated = if first == 0 { 0 } else { overlap };
            let piece = &turns[first..turns.len().min(first + overlap + stride)];
            if words >= PASS_WORDS {
                passes.push(std::mem::take(&mut pass));
                words = 0;
            }
            words += word_count(piece);
            pass.0.push(Place { dialogue, repeated });
            pass.1.push(piece.to_vec());
        }
    }
    passes.extend((words > 0).then_some(pass));
    passes
}
