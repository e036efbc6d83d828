//! The pieces that the models share.

mod attention;
mod bert;
mod growing;
mod gru;
mod hierarchy;
mod llama;
mod matrix;
mod norm;
mod packed;
mod sru;

pub use attention::WordAttention;
pub use bert::{BertConfig, BertEncoder};
pub use growing::Growing;
pub use gru::{ContextGru, WordGru};
pub use hierarchy::{Hierarchy, HierarchyConfig};
pub use llama::{Adapter, KeyCache, LlamaConfig, LlamaDecoder, Placement};
pub use matrix::{Matrix, Storage, random, zeros};
pub use norm::Norm;
pub use packed::{Packed, Windows, indices};
pub use sru::Sru;

use burn::module::Initializer;
use burn::nn::{Embedding, EmbeddingConfig};
use burn::prelude::*;

/// Burn's default of unit variance would take many epochs of Adam to move.
pub fn embedding(count: usize, width: usize, device: &Device) -> Embedding {
    let initializer = Initializer::Normal { mean: 0.0, std: 0.1 };
    EmbeddingConfig::new(count, width).with_initializer(initializer).init(device)
}

/// The rows of `table` at `ids`: `[ids, width]`.
pub fn look_up(table: &Embedding, ids: impl IntoIterator<Item = usize>) -> Tensor<2> {
    select_rows(table.weight.val(), ids)
}

/// The same, with zeros where there is no id.
pub fn look_up_known(table: &Embedding, ids: impl Iterator<Item = Option<usize>>) -> Tensor<2> {
    let table = table.weight.val();
    let [count, width] = table.dims();
    let zeros = Tensor::zeros([1, width], &table.device());
    select_rows(Tensor::cat(vec![table, zeros], 0), ids.map(|id| id.unwrap_or(count)))
}

pub fn floats(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let shape = [values.len() / width, width];
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn select_rows(matrix: Tensor<2>, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
    let rows = indices(rows, &matrix.device());
    matrix.select(0, rows)
}
