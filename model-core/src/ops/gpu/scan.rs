//! The scan, the maximum and the loss. A scan gives each (sequence, column) pair its own thread.

use burn::backend::{DType, TensorMetadata};
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

use super::{buffer, empty, empty_like, sigmoid};
use crate::ops::FusedOps;

#[cube]
fn squash(x: f32) -> f32 {
    2.0f32 * sigmoid(2.0f32 * x) - 1.0f32
}

#[cube(launch)]
fn scan(
    gates: &[f32],
    skip: &[f32],
    start: &[f32],
    offsets: &[i32],
    outputs: &mut [f32],
    cells: &mut [f32],
    threads: usize,
    n: usize,
) {
    if ABSOLUTE_POS >= threads {
        terminate!();
    }
    let sequence = ABSOLUTE_POS / n;
    let i = ABSOLUTE_POS % n;
    let mut c = start[ABSOLUTE_POS];
    for t in offsets[sequence] as usize..offsets[sequence + 1] as usize {
        let at = t * n + i;
        let gate = t * 3 * n + i;
        c = gates[gate] + sigmoid(gates[gate + n]) * (c - gates[gate]);
        cells[at] = c;
        outputs[at] = skip[at] + sigmoid(gates[gate + 2 * n]) * (squash(c) - skip[at]);
    }
}

#[cube(launch)]
fn argmax(values: &[f32], offsets: &[i32], winners: &mut [i32], threads: usize, n: usize) {
    if ABSOLUTE_POS >= threads {
        terminate!();
    }
    let sequence = ABSOLUTE_POS / n;
    let i = ABSOLUTE_POS % n;
    let first = offsets[sequence] as usize;
    let mut winner = first;
    for t in first..offsets[sequence + 1] as usize {
        if values[t * n + i] > values[winner * n + i] {
            winner = t;
        }
    }
    winners[ABSOLUTE_POS] = winner as i32;
}

#[cube(launch)]
fn losses_from_log_probabilities(
    logits: &[f32],
    log_probabilities: &[f32],
    targets: &[i32],
    losses: &mut [f32],
    log_sums: &mut [f32],
    threads: usize,
    n: usize,
) {
    if ABSOLUTE_POS >= threads {
        terminate!();
    }
    let at = ABSOLUTE_POS * n + targets[ABSOLUTE_POS] as usize;
    losses[ABSOLUTE_POS] = -log_probabilities[at];
    log_sums[ABSOLUTE_POS] = logits[at] - log_probabilities[at];
}

impl FusedOps for CubeBackend {
    fn sru_scan(
        gates: CubeTensor,
        skip: CubeTensor,
        start: CubeTensor,
        offsets: CubeTensor,
    ) -> (CubeTensor, CubeTensor) {
        let (outputs, cells) = (empty_like(&skip), empty_like(&skip));
        let [sequences, n] = start.shape().dims();
        launch!(scan, sequences * n, n, [gates, skip, start, offsets, outputs, cells]);
        (outputs, cells)
    }

    fn sequence_argmax(rows: CubeTensor, offsets: CubeTensor) -> CubeTensor {
        let (sequences, n) = (offsets.shape()[0] - 1, rows.shape()[1]);
        let winners = empty(&rows, [sequences, n].into(), DType::I32);
        launch!(argmax, sequences * n, n, [rows, offsets, winners]);
        winners
    }

    fn cross_entropy(logits: CubeTensor, targets: CubeTensor) -> (CubeTensor, CubeTensor) {
        use burn::backend::ops::ActivationOps;
        let [rows, n] = logits.shape().dims();
        let normalised = Self::log_softmax(logits.clone(), 1);
        let [losses, log_sums] = [(); 2].map(|()| empty(&logits, [rows].into(), logits.dtype));
        launch!(
            losses_from_log_probabilities,
            rows,
            n,
            [logits, normalised, targets, losses, log_sums]
        );
        (losses, log_sums)
    }
}

#[cfg(feature = "train")]
mod gradients {
    use super::*;
    use crate::ops::{FusedGradients, ScanTape};

    #[cube(launch)]
    fn scan_backward(
        gates: &[f32],
        skip: &[f32],
        start: &[f32],
        offsets: &[i32],
        cells: &[f32],
        grad: &[f32],
        d_gates: &mut [f32],
        d_skip: &mut [f32],
        d_start: &mut [f32],
        threads: usize,
        n: usize,
    ) {
        if ABSOLUTE_POS >= threads {
            terminate!();
        }
        let sequence = ABSOLUTE_POS / n;
        let i = ABSOLUTE_POS % n;
        let first = offsets[sequence] as usize;
        let end = offsets[sequence + 1] as usize;
        let mut carry = 0.0f32;
        for back in 0..end - first {
            let t = end - 1 - back;
            let at = t * n + i;
            let gate = t * 3 * n + i;
            let mut before = start[ABSOLUTE_POS];
            if t > first {
                before = cells[at - n];
            }
            let forget = sigmoid(gates[gate + n]);
            let reset = sigmoid(gates[gate + 2 * n]);
            let squashed = squash(cells[at]);
            let ds = grad[at] * (1.0f32 - reset);
            carry += grad[at] * reset * (1.0f32 - squashed * squashed);
            let dx = carry * (1.0f32 - forget);
            d_skip[at] = ds;
            d_gates[gate] = dx;
            d_gates[gate + n] = dx * forget * (before - gates[gate]);
            d_gates[gate + 2 * n] = ds * reset * (squashed - skip[at]);
            carry *= forget;
        }
        d_start[ABSOLUTE_POS] = carry;
    }

    #[cube(launch)]
    fn softmax_less_target(
        logits: &[f32],
        targets: &[i32],
        log_sums: &[f32],
        grad: &[f32],
        d_logits: &mut [f32],
        threads: usize,
        n: usize,
    ) {
        if ABSOLUTE_POS >= threads {
            terminate!();
        }
        let t = ABSOLUTE_POS / n;
        let hit = select(ABSOLUTE_POS % n == targets[t] as usize, 1.0f32, 0.0f32);
        d_logits[ABSOLUTE_POS] = grad[t] * (f32::exp(logits[ABSOLUTE_POS] - log_sums[t]) - hit);
    }

    impl FusedGradients for CubeBackend {
        fn sru_scan_backward(tape: ScanTape<Self>, grad: CubeTensor) -> [CubeTensor; 3] {
            let ScanTape { gates, skip, start, offsets, cells } = tape;
            let [d_gates, d_skip, d_start] = [&gates, &skip, &start].map(empty_like);
            let [sequences, n] = start.shape().dims();
            launch!(
                scan_backward,
                sequences * n,
                n,
                [gates, skip, start, offsets, cells, grad, d_gates, d_skip, d_start]
            );
            [d_gates, d_skip, d_start]
        }

        fn cross_entropy_backward(
            logits: CubeTensor,
            targets: CubeTensor,
            log_sums: CubeTensor,
            grad: CubeTensor,
        ) -> CubeTensor {
            let d_logits = empty_like(&logits);
            let [rows, n] = logits.shape().dims();
            launch!(softmax_less_target, rows * n, n, [logits, targets, log_sums, grad, d_logits]);
            d_logits
        }
    }
}
