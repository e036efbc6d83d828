//! Fused operations, with their gradients. Those in this file have a CPU kernel and a wgpu kernel.
//! The transformers' have a CPU [`kernel`], and a wgpu one for answering. To train on a GPU, they
//! are composed of Burn's operations.
//!
//! Sequences are *packed*: their rows stand one after another with no padding, and `offsets`
//! (`[sequences + 1]`) says where each begins. No sequence is empty.

mod activation;
mod attend;
mod attention;
#[cfg(feature = "train")]
mod autodiff;
mod cpu;
mod frozen;
#[cfg(feature = "wgpu")]
mod gpu;
mod kernel;
mod linear;
mod low_rank;
mod norm;
mod product;
mod quantised;
mod rotation;
pub mod shortlist;
mod simd;
mod tile;
mod view;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::prelude::*;

pub use activation::{dropout, gelu, swiglu};
pub use attention::{Visible, attention};
pub use frozen::{Frozen, Terms};
pub use linear::linear;
pub use norm::{layer_norm, rms_norm};
pub use quantised::{BITS, Quantised, quantise};
pub use rotation::Rotation;
pub use simd::log_sum_exp;

#[backend_extension(Flex, Cube: cfg(feature = "wgpu"), Autodiff: cfg(feature = "train"))]
trait FusedOps: Backend {
    fn sru_scan(
        gates: FloatTensor<Self>,
        skip: FloatTensor<Self>,
        start: FloatTensor<Self>,
        offsets: IntTensor<Self>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// `[sequences, width]`: in each column, the first row of the sequence with the greatest value.
    fn sequence_argmax(rows: FloatTensor<Self>, offsets: IntTensor<Self>) -> IntTensor<Self>;

    /// Returns the losses and each row's log-sum-exp, `[rows]` both.
    fn cross_entropy(
        logits: FloatTensor<Self>,
        targets: IntTensor<Self>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}

/// What a scan read and the cell states it wrote.
#[cfg(feature = "train")]
#[derive(Clone, Debug)]
struct ScanTape<B: Backend> {
    gates: FloatTensor<B>,
    skip: FloatTensor<B>,
    start: FloatTensor<B>,
    offsets: IntTensor<B>,
    cells: FloatTensor<B>,
}

#[cfg(feature = "train")]
trait FusedGradients: FusedOps {
    /// The gradients of `gates`, `skip` and `start`.
    fn sru_scan_backward(tape: ScanTape<Self>, grad: FloatTensor<Self>) -> [FloatTensor<Self>; 3];

    fn cross_entropy_backward(
        logits: FloatTensor<Self>,
        targets: IntTensor<Self>,
        log_sums: FloatTensor<Self>,
        grad: FloatTensor<Self>,
    ) -> FloatTensor<Self>;
}

/// The element-wise part of the SRU (Lei et al. 2017):
///
/// ```text
/// c[t] = σ(f[t]) c[t-1] + (1 - σ(f[t])) x[t]
/// h[t] = σ(r[t]) tanh(c[t]) + (1 - σ(r[t])) skip[t]
/// ```
///
/// `gates` is `[rows, 3 * hidden]` holding x, f and r; `skip` is `[rows, hidden]`; `start` is each
/// sequence's first c, `[sequences, hidden]`. Returns h and c, `[rows, hidden]`. Gradients flow
/// through h only; c is for carrying on later.
pub fn sru_scan(
    gates: Tensor<2>,
    skip: Tensor<2>,
    start: Tensor<2>,
    offsets: Tensor<1, Int>,
) -> (Tensor<2>, Tensor<2>) {
    let [rows, hidden] = skip.dims();
    assert_eq!(gates.dims(), [rows, 3 * hidden], "gates against skip");
    assert_eq!(start.dims(), [offsets.dims()[0] - 1, hidden], "start against offsets");
    let (outputs, cells) = Dispatch::sru_scan(
        gates.into_dispatch(),
        skip.into_dispatch(),
        start.into_dispatch(),
        offsets.into_dispatch(),
    );
    (Tensor::from_dispatch(outputs), Tensor::from_dispatch(cells))
}

/// The greatest value of each column in each sequence: `[rows, width]` → `[sequences, width]`.
pub fn sequence_max(rows: Tensor<2>, offsets: Tensor<1, Int>) -> Tensor<2> {
    let winners = Dispatch::sequence_argmax(rows.clone().into_dispatch(), offsets.into_dispatch());
    rows.gather(0, Tensor::from_dispatch(winners))
}

/// `-log softmax(logits)[target]` for each row: `[rows, classes]` → `[rows]`.
pub fn cross_entropy(logits: Tensor<2>, targets: Tensor<1, Int>) -> Tensor<1> {
    assert_eq!(targets.dims(), [logits.dims()[0]], "targets against logits");
    let (losses, _) = Dispatch::cross_entropy(logits.into_dispatch(), targets.into_dispatch());
    Tensor::from_dispatch(losses)
}
