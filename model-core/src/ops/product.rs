//! Matrix products in 16-bit integers, which AVX2 and WebAssembly multiply twice as fast as floats.
//!
//! Each *line* (a row of the left matrix, or a column of the right) is scaled to a fixed Euclidean
//! length and rounded. By Cauchy–Schwarz, no sum can then overflow 32 bits, whatever the outliers.
//! The error is of the order of 0.1% of a typical output. A row's result does not depend on the
//! other rows, nor on the machine.

use super::simd::{dot, for_blocks, vectorised};
use super::tile::{COLUMNS, GROUP, Pair, Panel, ROWS, tile};

/// The left rows that stay in the cache while the right panels pass.
const BLOCK_ROWS: usize = 96;
/// For more rows than this, it pays to widen a panel of bytes once and for all.
const WIDEN_ABOVE: usize = 32;
/// Fits 16 bits even if one value is all of it.
pub const LENGTH: f32 = 32_000.0;

/// Whether these products beat the float ones here. Arm's do not.
pub fn is_fast() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V3::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "wasm32")
}

/// Rounded lines, `N` at a time: `[lines / N, depth / 2, N]`, padded with zeros to whole groups.
#[derive(Debug)]
pub struct Panels<const N: usize> {
    pairs: Vec<[Pair; N]>,
    /// What a unit of each line is worth.
    scales: Vec<f32>,
    half_depth: usize,
}

pub type Left = Panels<ROWS>;

/// The factor that brings a line to `length`, and its inverse, which keeps a NaN.
fn scaling(squares: f32, length: f32) -> (f32, f32) {
    let norm = squares.sqrt();
    (if norm > 1e-18 { length / norm } else { 0.0 }, norm / length)
}

#[inline(always)]
fn round(x: f32) -> i16 {
    // Adding 1.5 · 2²³ leaves the nearest whole number in the low bits.
    (x + 12_582_912.0).to_bits() as i16
}

impl<const N: usize> Panels<N> {
    fn zeros(lines: usize, depth: usize) -> Self {
        let half_depth = depth.next_multiple_of(GROUP) / 2;
        let pairs = vec![[[0; 2]; N]; lines.div_ceil(N) * half_depth];
        Self { pairs, scales: Vec::new(), half_depth }
    }

    /// The lines are the rows of `values`, brought to `length`.
    pub fn of_rows(values: &[f32], width: usize, length: f32) -> Self {
        let mut this = Self::zeros(values.len() / width, width);
        let mut panels: Vec<_> =
            this.pairs.chunks_mut(this.half_depth).map(|panel| (panel, [0.0; N])).collect();
        let block = BLOCK_ROWS / N;
        for_blocks(&mut panels, block, |n, panels| {
            let mut rounded = vec![[0; 2]; width.div_ceil(2)];
            let rows = values[n * block * N * width..].chunks(N * width);
            vectorised!({
                for ((panel, scales), rows) in panels.iter_mut().zip(rows) {
                    for (line, row) in (0..N).zip(rows.chunks(width)) {
                        let factor;
                        (factor, scales[line]) = scaling(dot(row, row), length);
                        for (to, x) in rounded.as_flattened_mut().iter_mut().zip(row) {
                            *to = round(x * factor);
                        }
                        panel.iter_mut().zip(&rounded).for_each(|(to, pair)| to[line] = *pair);
                    }
                }
            });
        });
        let scales = panels.into_iter().flat_map(|(_, scales)| scales);
        this.scales = scales.take(values.len() / width).collect();
        this
    }

    /// The lines are the columns of `values`.
    #[cfg(feature = "train")]
    pub fn of_columns(values: &[f32], width: usize) -> Self {
        let mut this = Self::zeros(width, values.len() / width);
        let mut squares = vec![0.0; width];
        vectorised!({
            for row in values.chunks(width) {
                squares.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x);
            }
        });
        let factors: Vec<_>;
        (factors, this.scales) = squares.iter().map(|&sum| scaling(sum, LENGTH)).unzip();
        let (half_depth, block) = (this.half_depth, 192 / N);
        for_blocks(&mut this.pairs, block * half_depth, |n, panels| {
            let (first, zeros) = (n * block * N, [0.0; 192]);
            let factors = &factors[first..width.min(first + block * N)];
            let mut rounded = vec![[[0; 2]; N]; factors.len().div_ceil(N)];
            vectorised!({
                for (at, rows) in values.chunks(2 * width).enumerate() {
                    let (even, odd) = rows.split_at(width);
                    let odd = if odd.is_empty() { &zeros } else { &odd[first..] };
                    let pairs = rounded.as_flattened_mut().iter_mut().zip(factors);
                    for ((to, factor), (a, b)) in pairs.zip(even[first..].iter().zip(odd)) {
                        *to = [round(a * factor), round(b * factor)];
                    }
                    for (panel, pairs) in rounded.iter().enumerate() {
                        panels[panel * half_depth + at] = *pairs;
                    }
                }
            });
        });
        this
    }
}

/// The right side of a product.
pub trait Right: Sync {
    /// One for each column.
    fn scales(&self) -> &[f32];

    fn panel(&self, n: usize) -> Panel<'_>;
}

impl Right for Panels<COLUMNS> {
    fn scales(&self) -> &[f32] {
        &self.scales
    }

    fn panel(&self, n: usize) -> Panel<'_> {
        Panel::Words(&self.pairs[n * self.half_depth..][..self.half_depth])
    }
}

/// `left · right + bias`, row by row.
pub fn product(left: &Left, right: &impl Right, bias: Option<&[f32]>) -> Vec<f32> {
    let (rows, width) = (left.scales.len(), right.scales().len());
    let mut output = vec![0.0; rows * width];
    for_blocks(&mut output, BLOCK_ROWS * width, |block, output| {
        let (first, mut spare) = (block * BLOCK_ROWS, Vec::new());
        let lefts = left.pairs[first / ROWS * left.half_depth..].chunks(left.half_depth);
        for (n, scales) in right.scales().chunks(COLUMNS).enumerate() {
            let (mut panel, count) = (right.panel(n), scales.len());
            if output.len() > WIDEN_ABOVE * width {
                panel = panel.widened(&mut spare);
            }
            let [mut units, mut biases] = [[0.0; COLUMNS]; 2];
            units[..count].copy_from_slice(scales);
            if let Some(bias) = bias {
                biases[..count].copy_from_slice(&bias[n * COLUMNS..][..count]);
            }
            let tiles = output.chunks_mut(ROWS * width).zip(left.scales[first..].chunks(ROWS));
            vectorised!({
                for ((output, scales), left) in tiles.zip(lefts.clone()) {
                    let sums = tile(left, scales.len(), panel);
                    for (row, (scale, sums)) in scales.iter().zip(sums).enumerate() {
                        let values: [f32; COLUMNS] =
                            std::array::from_fn(|i| sums[i] as f32 * scale * units[i] + biases[i]);
                        let output = &mut output[row * width + n * COLUMNS..];
                        match output.first_chunk_mut().filter(|_| count == COLUMNS) {
                            Some(whole) => *whole = values,
                            None => output[..count].copy_from_slice(&values[..count]),
                        }
                    }
                }
            });
        }
    });
    output
}
