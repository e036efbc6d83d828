//! The CPU kernels: plain loops, written so that the compiler vectorises them.

use std::ops::Range;

use burn::backend::{Flex, TensorMetadata};
use burn::tensor::TensorData;
use burn_flex::FlexTensor;

use super::FusedOps;

#[multiversion::multiversion(targets("x86_64+avx+avx2"))]
fn with_simd<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Compiles `$body` a second time with AVX2, for the x86 machines that have it.
macro_rules! vectorised {
    ($body:block) => {
        with_simd(
            #[inline(always)]
            || $body,
        )
    };
}

/// eˣ to a relative 2e-7, without the library call that stops a loop from vectorising.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding 1.5 · 2²³ rounds to a whole number, which is left in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let n = shifted - ROUND;
    // x - n ln 2, with ln 2 in two parts to keep the low bits.
    let r = x - n * (355.0 / 512.0) + n * 2.121_944_4e-4;
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]
        .into_iter()
        .fold(1.0 / 5040.0, |sum, coefficient| sum * r + coefficient);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// Folds in 16 independent lanes, since the compiler may not reorder a float sum.
#[inline(always)]
fn fold_lanes(row: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; 16] {
    let mut lanes = [start; 16];
    let (blocks, rest) = row.as_chunks::<16>();
    for block in blocks {
        for i in 0..16 {
            lanes[i] = step(lanes[i], block[i]);
        }
    }
    for (lane, &x) in lanes.iter_mut().zip(rest) {
        *lane = step(*lane, x);
    }
    lanes
}

pub(crate) fn log_sum_exp(row: &[f32]) -> f32 {
    vectorised!({
        let greater = |a: f32, b: f32| if b > a { b } else { a };
        let max = fold_lanes(row, f32::MIN, greater).into_iter().fold(f32::MIN, greater);
        let sums = fold_lanes(
            row,
            0.0,
            #[inline(always)]
            |sum, x| sum + exp(x - max),
        );
        max + sums.iter().sum::<f32>().ln()
    })
}

/// A row-major view of a tensor's values.
struct Matrix {
    tensor: FlexTensor,
    rows: usize,
    width: usize,
}

impl Matrix {
    fn new(tensor: FlexTensor) -> Self {
        let shape = tensor.shape();
        let rows = shape[0];
        Self { tensor: tensor.to_contiguous(), rows, width: shape.num_elements() / rows }
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[f32] {
        &self.tensor.storage()[index * self.width..][..self.width]
    }
}

fn matrix(values: Vec<f32>, width: usize) -> FlexTensor {
    let rows = values.len() / width;
    FlexTensor::from_data(TensorData::new(values, [rows, width]))
}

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
        let [gates, skip, start] = [gates, skip, start].map(Matrix::new);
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
        let (values, sequences) = (Matrix::new(rows), sequences(offsets));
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
        let logits = Matrix::new(logits);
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
            [tape.gates, tape.skip, tape.start, tape.cells, grad].map(Matrix::new);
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
        let [logits, log_sums, grad] = [logits, log_sums, grad].map(Matrix::new);
        let mut d_logits = vec![0.0; logits.rows * logits.width];
        vectorised!({
            let rows = d_logits.chunks_exact_mut(logits.width).zip(indices(targets));
            for (t, (row, target)) in rows.enumerate() {
                let (log_sum, scale) = (log_sums.row(t)[0], grad.row(t)[0]);
                for (d, &logit) in row.iter_mut().zip(logits.row(t)) {
                    // The floor keeps the products that follow clear of slow subnormal numbers.
                    *d = scale * exp((logit - log_sum).max(-40.0));
                }
                row[target] -= scale;
            }
        });
        matrix(d_logits, logits.width)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_library() {
        for step in -8600..8600 {
            let x = step as f32 / 100.0;
            let error = (f64::from(super::exp(x)) / f64::from(x).exp() - 1.0).abs();
            assert!(error < 2e-7, "exp({x}) is off by {error}");
        }
        assert!(super::exp(f32::NAN).is_nan());
    }
}
