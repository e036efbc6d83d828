//! Hooks the fused operations into Burn's gradient tape.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, AutodiffBackend};

use super::{FusedGradients, FusedOps, ScanTape};

#[derive(Debug)]
struct Scan;

impl<B: FusedGradients> Backward<B, 3> for Scan {
    type State = ScanTape<B>;

    fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, _: &mut Checkpointer) {
        let inputs = B::sru_scan_backward(ops.state, grads.consume::<B>(&ops.node));
        for (parent, grad) in ops.parents.into_iter().zip(inputs) {
            if let Some(parent) = parent {
                grads.register::<B>(parent.id, grad);
            }
        }
    }
}

#[derive(Debug)]
struct CrossEntropy;

impl<B: FusedGradients> Backward<B, 1> for CrossEntropy {
    type State = (FloatTensor<B>, IntTensor<B>, FloatTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (logits, targets, log_sums) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            B::cross_entropy_backward(logits, targets, log_sums, grad)
        });
    }
}

impl<B: FusedGradients, C: CheckpointStrategy> FusedOps for Autodiff<B, C> {
    fn sru_scan(
        gates: FloatTensor<Self>,
        skip: FloatTensor<Self>,
        start: FloatTensor<Self>,
        offsets: IntTensor<Self>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let parents = [gates.node(), skip.node(), start.node()];
        let [gates, skip, start] = [gates, skip, start].map(|tensor| tensor.into_primitive());
        let (outputs, cells) =
            B::sru_scan(gates.clone(), skip.clone(), start.clone(), offsets.clone());
        let tape = ScanTape::<B> { gates, skip, start, offsets, cells: cells.clone() };
        let outputs = match Scan.prepare::<C>(parents).compute_bound().stateful() {
            OpsKind::Tracked(op) => op.finish(tape, outputs),
            OpsKind::UnTracked(op) => op.finish(outputs),
        };
        (outputs, Self::from_inner(cells))
    }

    fn sequence_argmax(rows: FloatTensor<Self>, offsets: IntTensor<Self>) -> IntTensor<Self> {
        B::sequence_argmax(rows.into_primitive(), offsets)
    }

    fn cross_entropy(
        logits: FloatTensor<Self>,
        targets: IntTensor<Self>,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (logits, parent) = logits.into_parts();
        let (losses, log_sums) = B::cross_entropy(logits.clone(), targets.clone());
        let losses = match CrossEntropy.prepare::<C>([parent]).compute_bound().stateful() {
            OpsKind::Tracked(op) => op.finish((logits, targets, log_sums.clone()), losses),
            OpsKind::UnTracked(op) => op.finish(losses),
        };
        (losses, Self::from_inner(log_sums))
    }
}
