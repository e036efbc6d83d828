//! Work that a model keeps from one call to the next, so that a new turn costs only itself. It
//! never changes an answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use burn::prelude::*;

use super::llama::Row;
use crate::decode::Lexicon;
use crate::layers::{Growing, KeyCache, select_rows};
use crate::text::Token;

/// When more turns than this have been read, all are forgotten.
const MAX_TURNS: usize = 8192;

#[derive(Default)]
pub struct Cache {
    turns: Mutex<TurnVectors>,
    /// The last history that was replied to.
    history: Mutex<(Vec<Row>, KeyCache)>,
    pub(crate) lexicon: OnceLock<Arc<Lexicon>>,
}

#[derive(Default)]
struct TurnVectors {
    rows: HashMap<Vec<Token>, usize>,
    table: Growing,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    /// A vector for each of `turns`, all different. `encode` gets those not read before.
    pub(super) fn turn_vectors(
        &self,
        turns: &[&[Token]],
        encode: impl FnOnce(&[&[Token]]) -> Tensor<2>,
    ) -> Tensor<2> {
        let known = lock(&self.turns);
        let found: Vec<_> = turns.iter().map(|&turn| known.rows.get(turn).copied()).collect();
        let (old, new): (Vec<_>, Vec<_>) = (0..turns.len()).partition(|&at| found[at].is_some());
        let mut parts = Vec::new();
        if !old.is_empty() {
            parts.push(select_rows(known.table.buffer(), found.into_iter().flatten()));
        }
        drop(known);
        if !new.is_empty() {
            let new: Vec<_> = new.iter().map(|&at| turns[at]).collect();
            let vectors = encode(&new);
            self.keep_turns(&new, vectors.clone());
            parts.push(vectors);
        }
        let mut order = vec![0; turns.len()];
        old.into_iter().chain(new).enumerate().for_each(|(row, at)| order[at] = row);
        select_rows(Tensor::cat(parts, 0), order)
    }

    fn keep_turns(&self, turns: &[&[Token]], vectors: Tensor<2>) {
        let mut known = lock(&self.turns);
        if known.table.count() >= MAX_TURNS {
            *known = TurnVectors::default();
        }
        let first = known.table.count();
        known.rows.extend(turns.iter().map(|turn| turn.to_vec()).zip(first..));
        known.table.push(vectors);
    }

    /// How many of the first `rows` were read last time, and their keys.
    pub(super) fn keys_of(&self, rows: &[Row]) -> (usize, KeyCache) {
        let (last, keys) = &*lock(&self.history);
        let shared = rows.iter().zip(last).take_while(|(a, b)| a == b).count();
        let mut keys = keys.clone();
        keys.iter_mut().for_each(|keys| keys.truncate(shared));
        (shared, keys)
    }

    /// `keys` open with those of `rows`.
    pub(super) fn keep_keys(&self, rows: &[Row], keys: &KeyCache) {
        *lock(&self.history) = (rows.to_vec(), keys.clone());
    }
}
