//! The BERT encoder (Devlin et al. 2019), over packed sequences.

use std::iter::repeat_n;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use super::{Matrix, Norm, Packed, Storage};
use crate::Result;
use crate::ops::{Visible, attention, dropout, gelu};
use crate::pretrained::{Import, check_checkpoint};
use crate::text::MAX_TURN_WORDS;

/// A turn, between its two marks. Later positions are left out of the model.
const POSITIONS: usize = MAX_TURN_WORDS + 2;

/// What matters in a checkpoint's `config.json`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct BertConfig {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f64,
    pub hidden_act: String,
    pub position_embedding_type: Option<String>,
}

#[derive(Module, Debug)]
struct Layer {
    /// Queries, keys and values.
    attend: Matrix,
    mix: Matrix,
    attention_norm: Norm,
    up: Matrix,
    down: Matrix,
    output_norm: Norm,
}

#[derive(Module, Debug)]
pub struct BertEncoder {
    tokens: Matrix,
    positions: Matrix,
    norm: Norm,
    layers: Vec<Layer>,
    head_size: usize,
    dropout: f64,
}

impl BertConfig {
    pub fn init(
        &self,
        table: Storage,
        weights: Storage,
        dropout: f64,
        device: &Device,
    ) -> Result<BertEncoder> {
        let (hidden, inner, heads) =
            (self.hidden_size, self.intermediate_size, self.num_attention_heads);
        let absolute =
            self.position_embedding_type.as_deref().is_none_or(|kind| kind == "absolute");
        check_checkpoint(
            [hidden, inner, self.vocab_size],
            self.num_hidden_layers,
            [
                (self.hidden_act == "gelu", "hidden_act must be gelu"),
                (absolute, "position_embedding_type must be absolute"),
                (hidden.is_multiple_of(heads), "the heads must divide hidden_size"),
            ],
        )?;
        let matrix = |outputs, inputs| Matrix::random(outputs, inputs, weights, device);
        let norm = || Norm::layer(hidden, self.layer_norm_eps, device);
        let layer = |_| Layer {
            attend: matrix(3 * hidden, hidden),
            mix: matrix(hidden, hidden),
            attention_norm: norm(),
            up: matrix(inner, hidden),
            down: matrix(hidden, inner),
            output_norm: norm(),
        };
        Ok(BertEncoder {
            tokens: Matrix::blank(self.vocab_size, hidden, table, device),
            positions: Matrix::blank(POSITIONS, hidden, weights, device),
            norm: norm(),
            layers: (0..self.num_hidden_layers).map(layer).collect(),
            head_size: hidden / heads,
            dropout,
        })
    }

    pub(crate) fn import(&self, import: &mut Import) -> Result<()> {
        import.join("tokens.weight", &["embeddings.word_embeddings.weight"])?;
        // Every token is of the first type, so that row goes into the positions.
        let kind = import.values("embeddings.token_type_embeddings.weight")?;
        let positions = import.values("embeddings.position_embeddings.weight")?.into_iter();
        let sums = positions.zip(kind.iter().take(self.hidden_size).cycle()).map(|(a, b)| a + b);
        import.put(
            "positions.weight",
            sums.take(POSITIONS * self.hidden_size).collect(),
            self.hidden_size,
        )?;
        for part in ["weight", "bias"] {
            import.join(&format!("norm.{part}"), &[format!("embeddings.LayerNorm.{part}")])?;
            for n in 0..self.num_hidden_layers {
                for (ours, theirs) in [
                    (
                        "attend",
                        &["attention.self.query", "attention.self.key", "attention.self.value"][..],
                    ),
                    ("mix", &["attention.output.dense"]),
                    ("attention_norm", &["attention.output.LayerNorm"]),
                    ("up", &["intermediate.dense"]),
                    ("down", &["output.dense"]),
                    ("output_norm", &["output.LayerNorm"]),
                ] {
                    let theirs: Vec<_> = theirs
                        .iter()
                        .map(|name| format!("encoder.layer.{n}.{name}.{part}"))
                        .collect();
                    import.join(&format!("layers.{n}.{ours}.{part}"), &theirs)?;
                }
            }
        }
        Ok(())
    }
}

impl BertEncoder {
    /// `[tokens, hidden]`.
    pub fn forward(&self, tokens: &Packed) -> Tensor<2> {
        self.through(&self.layers, tokens)
    }

    /// For one sequence, each token's share of the last layer's attention: `[tokens]`.
    pub fn attention_received(&self, tokens: &Packed) -> Tensor<1> {
        let (last, earlier) = self.layers.split_last().expect("an encoder has a layer");
        let all = last.attend.forward(self.through(earlier, tokens));
        let (count, hidden) = (all.dims()[0], all.dims()[1] / 3);
        let [queries, keys] = [0, hidden].map(|first| {
            let shape = [count, hidden / self.head_size, self.head_size];
            all.clone().narrow(1, first, hidden).reshape(shape).swap_dims(0, 1)
        }); // [heads, tokens, head_size]
        let scores = queries.matmul(keys.transpose()) / (self.head_size as f32).sqrt();
        softmax(scores, 2).mean_dim(0).mean_dim(1).reshape([count])
    }

    fn through(&self, layers: &[Layer], tokens: &Packed) -> Tensor<2> {
        let positions = self.positions.rows(tokens.spans().flat_map(|span| 0..span.len()));
        let visible: Visible =
            tokens.spans().flat_map(|span| repeat_n(vec![span.clone()], span.len())).collect();
        let drop = |x| dropout(x, self.dropout);
        let mut x =
            drop(self.norm.forward(self.tokens.rows(tokens.items.iter().copied()) + positions));
        let hidden = x.dims()[1];
        for layer in layers {
            let all = layer.attend.forward(x.clone()); // [tokens, 3 * hidden]
            let (queries, keys) =
                (all.clone().narrow(1, 0, hidden), all.narrow(1, hidden, 2 * hidden));
            let attended = attention(queries, keys, &visible, self.head_size);
            x = layer.attention_norm.forward(drop(layer.mix.forward(attended)) + x);
            let inner = gelu(layer.up.forward(x.clone()));
            x = layer.output_norm.forward(drop(layer.down.forward(inner)) + x);
        }
        x
    }

    pub fn matrices(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let layers = self.layers.iter_mut();
        layers
            .flat_map(|l| [&mut l.attend, &mut l.mix, &mut l.up, &mut l.down])
            .chain([&mut self.tokens, &mut self.positions])
    }
}
