//! Work that a model keeps from one call to the next, so that a new turn costs only itself. It
//! never changes an answer.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn::prelude::*;

use super::llama::Row;
use crate::layers::{KeyCache, select_rows};
use crate::text::Token;

/// When more turns than this have been read, all are forgotten.
const MAX_TURNS: usize = 8192;

#[derive(Default)]
pub struct Cache {
    turns: Mutex<TurnVectors>,
    /// The last history that was replied to.
    history: Mutex<(Vec<Row>, KeyCache)>,
}

#[derive(Default)]
struct TurnVectors {
    rows: HashMap<Vec<Token>, usize>,
    table: Option<Tensor<2>>,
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
        let (found, table): (Vec<_>, _) = {
            let known = lock(&self.turns);
            (turns.iter().map(|&turn| known.rows.get(turn).copied()).collect(), known.table.clone())
        };
        let (old, new): (Vec<_>, Vec<_>) = (0..turns.len()).partition(|&at| found[at].is_some());
        let mut parts = Vec::new();
        if let Some(table) = table.filter(|_| !old.is_empty()) {
            parts.push(select_rows(table, found.into_iter().flatten()));
        }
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
        let kept = known.table.take().filter(|table| table.dims()[0] < MAX_TURNS);
        if kept.is_none() {
            known.rows.clear();
        }
        let first = kept.as_ref().map_or(0, |table| table.dims()[0]);
        known.rows.extend(turns.iter().map(|turn| turn.to_vec()).zip(first..));
        known.table = Some(Tensor::cat(kept.into_iter().chain([vectors]).collect(), 0));
    }

    /// How many of the first `rows` were read last time, and their keys.
    pub(super) fn keys_of(&self, rows: &[Row]) -> (usize, KeyCache) {
        let (last, keys) = &*lock(&self.history);
        let shared = rows.iter().zip(last).take_while(|(a, b)| a == b).count();
        let keys = keys.iter().filter(|_| shared > 0).map(|keys| keys.clone().narrow(0, 0, shared));
        (shared, keys.collect())
    }

    /// `keys` open with those of `rows`.
    pub(super) fn keep_keys(&self, rows: &[Row], keys: &KeyCache) {
        *lock(&self.history) = (rows.to_vec(), keys.clone());
    }
}
