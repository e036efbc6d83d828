//! The CPU kernels of the scan, the maximum and the loss.

use std::ops::Range;

use burn::backend::Flex;
use burn::tensor::TensorData;
use burn_flex::FlexTensor;

use super::FusedOps;
use super::simd::{log_sum_exp, sigmoid, tanh, vectorised};
use super::view::{View, matrix};

fn indices(tensor: FlexTensor) -> Vec<usize> {
    tensor.into_data().iter::<i64>().map(|index| index as usize).collect()
}

fn sequences(offsets: FlexTensor) -> Vec<Range<usize>> {
    indices(offsets).windows(2).map(|pair| pair[0]..pair[1]).collect()
}

#[inline(always)]
fn thirds(row: &[f32], n: usize) -> [&[f32]; 3] {
    [&row[..n], &row[n..][..n], &row[2 * n..][..n]]
}

impl FusedOps for Flex {
    fn sru_scan(
        gates: FlexTensor,
        skip: FlexTensor,
        start: FlexTensor,
        offsets: FlexTensor,
    ) -> (FlexTensor, FlexTensor) {
        let [gates, skip, start] = [gates, skip, start].map(View::new);
        let n = skip.width;
        let mut outputs = vec![0.0; skip.rows * n];
        let mut cells = Vec::with_capacity(skip.rows * n);
        vectorised!({
            for (sequence, rows) in sequences(offsets).into_iter().enumerate() {
                let c = &mut start.row(sequence).to_vec()[..n];
                for t in rows {
                    let [x, f, r] = thirds(gates.row(t), n);
                    let (s, h) = (&skip.row(t)[..n], &mut outputs[t * n..][..n]);
                    for i in 0..n {
                        c[i] = x[i] + sigmoid(f[i]) * (c[i] - x[i]);
                        h[i] = s[i] + sigmoid(r[i]) * (tanh(c[i]) - s[i]);
                    }
                    cells.extend_from_slice(c);
                }
            }
        });
        (matrix(outputs, n), matrix(cells, n))
    }

    fn sequence_argmax(rows: FlexTensor, offsets: FlexTensor) -> FlexTensor {
        let (values, sequences) = (View::new(rows), sequences(offsets));
        let (count, n) = (sequences.len(), values.width);
        let mut winners = vec![0i32; count * n];
        vectorised!({
            for (rows, winner) in sequences.into_iter().zip(winners.chunks_exact_mut(n)) {
                let mut best = values.row(rows.start).to_vec();
                winner.fill(rows.start as i32);
                for t in rows {
                    for ((best, winner), &x) in best.iter_mut().zip(&mut *winner).zip(values.row(t))
                    {
                        *winner = if x > *best { t as i32 } else { *winner };
                        *best = if x > *best { x } else { *best };
                    }
                }
            }
        });
        FlexTensor::from_data(TensorData::new(winners, [count, n]))
    }

    fn cross_entropy(logits: FlexTensor, targets: FlexTensor) -> (FlexTensor, FlexTensor) {
        let logits = View::new(logits);
        let (losses, log_sums): (Vec<f32>, Vec<f32>) = (indices(targets).into_iter().enumerate())
            .map(|(t, target)| {
                let log_sum = log_sum_exp(logits.row(t));
                (log_sum - logits.row(t)[target], log_sum)
            })
            .unzip();
        let vector = |values| FlexTensor::from_data(TensorData::new(values, [logits.rows]));
        (vector(losses), vector(log_sums))
    }
}

#[cfg(feature = "train")]
impl super::FusedGradients for Flex {
    fn sru_scan_backward(tape: super::ScanTape<Self>, grad: FlexTensor) -> [FlexTensor; 3] {
        let [gates, skip, start, cells, grad] =
            [tape.gates, tape.skip, tape.start, tape.cells, grad].map(View::new);
        let n = skip.width;
        let mut d_gates = vec![0.0; skip.rows * 3 * n];
        let mut d_skip = vec![0.0; skip.rows * n];
        let mut d_start = vec![0.0; start.rows * n];
        vectorised!({
            for (sequence, rows) in sequences(tape.offsets).into_iter().enumerate() {
                // The gradient of c, carried backwards until it is the start's.
                let carry = &mut d_start[sequence * n..][..n];
                for t in rows.clone().rev() {
                    let [x, f, r] = thirds(gates.row(t), n);
                    let before =
                        if t == rows.start { start.row(sequence) } else { cells.row(t - 1) };
                    let [before, c, s, dh] =
                        [&before[..n], &cells.row(t)[..n], &skip.row(t)[..n], &grad.row(t)[..n]];
                    let (dx, rest) = d_gates[t * 3 * n..].split_at_mut(n);
                    let (df, dr) = rest.split_at_mut(n);
                    let (dr, ds) = (&mut dr[..n], &mut d_skip[t * n..][..n]);
                    // Two loops: with all eleven slices in one, the compiler gives up on SIMD.
                    for i in 0..n {
                        let (reset, squashed) = (sigmoid(r[i]), tanh(c[i]));
                        ds[i] = dh[i] * (1.0 - reset);
                        dr[i] = ds[i] * reset * (squashed - s[i]);
                        carry[i] += dh[i] * reset * (1.0 - squashed * squashed);
                    }
                    for i in 0..n {
                        let forget = sigmoid(f[i]);
                        dx[i] = carry[i] * (1.0 - forget);
                        df[i] = dx[i] * forget * (before[i] - x[i]);
                        carry[i] *= forget;
                    }
                }
            }
        });
        [matrix(d_gates, 3 * n), matrix(d_skip, n), matrix(d_start, n)]
    }

    fn cross_entropy_backward(
        logits: FlexTensor,
        targets: FlexTensor,
        log_sums: FlexTensor,
        grad: FlexTensor,
    ) -> FlexTensor {
        let [logits, log_sums, grad] = [logits, log_sums, grad].map(View::new);
        let mut d_logits = vec![0.0; logits.rows * logits.width];
        vectorised!({
            let rows = d_logits.chunks_exact_mut(logits.width).zip(indices(targets));
            for (t, (row, target)) in rows.enumerate() {
                let (log_sum, scale) = (log_sums.row(t)[0], grad.row(t)[0]);
                for (d, &logit) in row.iter_mut().zip(logits.row(t)) {
                    // The floor keeps the products that follow clear of slow subnormal numbers.
                    *d = scale * super::simd::exp((logit - log_sum).max(-40.0));
                }
                row[target] -= scale;
            }
        });
        matrix(d_logits, logits.width)
    }
}
