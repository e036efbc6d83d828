//! The Llama decoder (Touvron et al. 2023), with the low-rank adapters (Hu et al. 2021) that
//! fine-tune it.

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Growing, Matrix, Norm, Storage, indices, random, zeros};
use crate::Result;
use crate::ops::{Rotation, Terms, Visible, attention, swiglu};
use crate::pretrained::{Import, check_checkpoint};

/// What matters in a checkpoint's `config.json`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LlamaConfig {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub rms_norm_eps: f64,
    pub rope_theta: f64,
    pub hidden_act: String,
    pub tie_word_embeddings: bool,
    pub rope_scaling: Option<serde_json::Value>,
    #[serde(default)]
    pub attention_bias: bool,
    #[serde(default)]
    pub mlp_bias: bool,
}

#[derive(Module, Debug)]
struct Layer {
    attention_norm: Norm,
    /// Queries, keys and values.
    attend: Matrix,
    mix: Matrix,
    feed_norm: Norm,
    /// Gates, then the values that they open.
    up: Matrix,
    down: Matrix,
}

#[derive(Module, Debug)]
pub struct LlamaDecoder {
    /// Also the output layer.
    pub tokens: Matrix,
    layers: Vec<Layer>,
    norm: Norm,
    head_size: usize,
    turned_heads: usize,
    theta: f64,
}

#[derive(Module, Debug)]
struct LowRank {
    narrow: Param<Tensor<2>>,
    widen: Param<Tensor<2>>,
}

impl LowRank {
    fn beside(&self, matrix: &Matrix, x: Tensor<2>, plus: Option<Tensor<2>>) -> Tensor<2> {
        matrix
            .forward_with(x, Terms { plus, low_rank: Some([self.narrow.val(), self.widen.val()]) })
    }
}

/// What one layer learns. It changes nothing until it is trained.
#[derive(Module, Debug)]
pub struct Adapter {
    attend: LowRank,
    mix: LowRank,
    up: LowRank,
    down: LowRank,
    /// A vector for each cue, added to the input of the feed-forward block.
    cues: Param<Tensor<2>>,
}

/// For each layer, the keys and values of the rows read so far: `[rows, 2 * groups * head_size]`.
pub type KeyCache = Vec<Growing>;

/// Where some new rows stand. Keys are numbered through the cache and on through the new rows.
pub struct Placement {
    pub positions: Vec<usize>,
    pub visible: Visible,
    pub cues: Vec<usize>,
}

impl LlamaConfig {
    /// The outputs and inputs of `attend`, `mix`, `up` and `down`.
    fn shapes(&self) -> [(usize, usize); 4] {
        let (hidden, inner) = (self.hidden_size, self.intermediate_size);
        let keys = hidden / self.num_attention_heads * self.num_key_value_heads;
        [(hidden + 2 * keys, hidden), (hidden, hidden), (2 * inner, hidden), (hidden, inner)]
    }

    pub fn init(&self, table: Storage, weights: Storage, device: &Device) -> Result<LlamaDecoder> {
        let (hidden, heads, groups) =
            (self.hidden_size, self.num_attention_heads, self.num_key_value_heads);
        let divided =
            hidden.is_multiple_of(heads.saturating_mul(2)) && heads.is_multiple_of(groups);
        check_checkpoint(
            [hidden, self.intermediate_size, self.vocab_size],
            self.num_hidden_layers,
            [
                (self.hidden_act == "silu", "hidden_act must be silu"),
                (self.tie_word_embeddings, "tie_word_embeddings must be true"),
                (self.rope_scaling.is_none(), "rope_scaling must be null"),
                (!self.attention_bias && !self.mlp_bias, "it must have no biases"),
                (divided, "the heads must divide hidden_size into even parts"),
            ],
        )?;
        let norm = || Norm::rms(hidden, self.rms_norm_eps, device);
        let layer = |_| {
            let [attend, mix, up, down] = self
                .shapes()
                .map(|(outputs, inputs)| Matrix::blank(outputs, inputs, weights, device));
            Layer { attention_norm: norm(), attend, mix, feed_norm: norm(), up, down }
        };
        Ok(LlamaDecoder {
            tokens: Matrix::blank(self.vocab_size, hidden, table, device),
            layers: (0..self.num_hidden_layers).map(layer).collect(),
            norm: norm(),
            head_size: hidden / heads,
            turned_heads: heads + groups,
            theta: self.rope_theta,
        })
    }

    pub fn adapters(&self, rank: usize, cues: usize, device: &Device) -> Vec<Adapter> {
        let adapter = |_| {
            let [attend, mix, up, down] = self.shapes().map(|(outputs, inputs)| LowRank {
                narrow: random(rank, inputs, device),
                widen: zeros(rank, outputs, device),
            });
            Adapter { attend, mix, up, down, cues: zeros(cues, self.hidden_size, device) }
        };
        (0..self.num_hidden_layers).map(adapter).collect()
    }

    pub(crate) fn import(&self, import: &mut Import) -> Result<()> {
        import.join("tokens.weight", &["embed_tokens.weight"])?;
        import.join("norm.weight", &["norm.weight"])?;
        for n in 0..self.num_hidden_layers {
            for (ours, theirs) in [
                ("attention_norm", &["input_layernorm"][..]),
                ("attend", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
                ("mix", &["self_attn.o_proj"]),
                ("feed_norm", &["post_attention_layernorm"]),
                ("up", &["mlp.gate_proj", "mlp.up_proj"]),
                ("down", &["mlp.down_proj"]),
            ] {
                let theirs: Vec<_> =
                    theirs.iter().map(|name| format!("layers.{n}.{name}.weight")).collect();
                import.join(&format!("layers.{n}.{ours}.weight"), &theirs)?;
            }
        }
        Ok(())
    }
}

impl LlamaDecoder {
    /// Reads embedded rows, `[rows, hidden]`, and adds their keys to `cache`.
    pub fn forward(
        &self,
        x: Tensor<2>,
        at: &Placement,
        adapters: &[Adapter],
        cache: &mut KeyCache,
    ) -> Tensor<2> {
        self.norm.forward(self.through(self.layers.len(), x, at, adapters, cache))
    }

    /// The same where only the keys are wanted, which spares most of the last layer.
    pub fn remember(
        &self,
        x: Tensor<2>,
        at: &Placement,
        adapters: &[Adapter],
        cache: &mut KeyCache,
    ) {
        self.through(self.layers.len() - 1, x, at, adapters, cache);
    }

    /// The states after `whole` layers. The next layer's keys are kept too.
    fn through(
        &self,
        whole: usize,
        mut x: Tensor<2>,
        at: &Placement,
        adapters: &[Adapter],
        cache: &mut KeyCache,
    ) -> Tensor<2> {
        let rotation = Rotation::new(
            at.positions.iter().copied(),
            self.theta,
            self.head_size,
            self.turned_heads,
        );
        let (hidden, cues) = (x.dims()[1], indices(at.cues.iter().copied(), &x.device()));
        cache.resize_with(self.layers.len(), Growing::default);
        for (n, ((layer, adapter), keys)) in self.layers.iter().zip(adapters).zip(cache).enumerate()
        {
            let normed = layer.attention_norm.forward(x.clone());
            let all = rotation.apply(adapter.attend.beside(&layer.attend, normed, None));
            keys.push(all.clone().narrow(1, hidden, all.dims()[1] - hidden));
            if n == whole {
                break;
            }
            let attended =
                attention(all.narrow(1, 0, hidden), keys.buffer(), &at.visible, self.head_size);
            x = adapter.mix.beside(&layer.mix, attended, Some(x));
            let cued =
                layer.feed_norm.forward(x.clone()) + adapter.cues.val().select(0, cues.clone());
            let inner = swiglu(adapter.up.beside(&layer.up, cued, None));
            x = adapter.down.beside(&layer.down, inner, Some(x));
        }
        x
    }

    pub fn matrices(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let layers = self.layers.iter_mut();
        layers
            .flat_map(|l| [&mut l.attend, &mut l.mix, &mut l.up, &mut l.down])
            .chain([&mut self.tokens])
    }
}
