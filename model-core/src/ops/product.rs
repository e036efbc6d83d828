//! Matrix products in 16-bit integers, which AVX2 and WebAssembly multiply twice as fast as floats.
//!
//! Each *line* (a row of the left matrix, or a column of the right) is scaled to a fixed Euclidean
//! length and rounded. By Cauchy–Schwarz, no sum can then overflow 32 bits, whatever the outliers.
//! The error is of the order of 0.1% of a typical output. A row's result does not depend on the
//! other rows, nor on the machine.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::simd::{dot, for_blocks, vectorised};

/// Two neighbours along the summed dimension.
pub type Pair = [i16; 2];

/// The lines in a panel of the right matrix.
pub const COLUMNS: usize = 16;
/// The lines in a panel of the left matrix: as many as the registers allow.
const ROWS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 4 };
/// The left rows that stay in the cache while the right panels pass.
const BLOCK_ROWS: usize = 96;
/// Fits 16 bits even if one value is all of it.
pub const LENGTH: f32 = 32_000.0;

/// Whether these products beat the float ones here. Arm's do not.
pub fn is_fast() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V3::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "wasm32")
}

/// Rounded lines, `N` at a time: `[lines / N, depth / 2, N]`, padded with zeros.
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
        let half_depth = depth.div_ceil(2);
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

    /// The nth panel, made in `spare` if it is not stored.
    fn panel<'a>(&'a self, n: usize, spare: &'a mut Vec<[Pair; COLUMNS]>) -> &'a [[Pair; COLUMNS]];
}

impl Right for Panels<COLUMNS> {
    fn scales(&self) -> &[f32] {
        &self.scales
    }

    fn panel<'a>(&'a self, n: usize, _: &'a mut Vec<[Pair; COLUMNS]>) -> &'a [[Pair; COLUMNS]] {
        &self.pairs[n * self.half_depth..][..self.half_depth]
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
            let (panel, count) = (right.panel(n, &mut spare), scales.len());
            let [mut units, mut biases] = [[0.0; COLUMNS]; 2];
            units[..count].copy_from_slice(scales);
            if let Some(bias) = bias {
                biases[..count].copy_from_slice(&bias[n * COLUMNS..][..count]);
            }
            let tiles = output.chunks_mut(ROWS * width).zip(left.scales[first..].chunks(ROWS));
            vectorised!({
                for ((output, scales), left) in tiles.zip(lefts.clone()) {
                    let sums = tile(left, panel);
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

#[inline(always)]
fn tile(left: &[[Pair; ROWS]], right: &[[Pair; COLUMNS]]) -> [[i32; COLUMNS]; ROWS] {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || {
                let mut sums = [[simd.splat_i32x8(0); 2]; ROWS];
                for (left, right) in left.iter().zip(right) {
                    let right: [pulp::i16x16; 2] = cast(*right);
                    for row in 0..ROWS {
                        let left = cast(simd.splat_i32x8(cast(left[row])));
                        for half in 0..2 {
                            let terms =
                                simd.multiply_wrapping_add_adjacent_i16x16(left, right[half]);
                            sums[row][half] = simd.wrapping_add_i32x8(sums[row][half], terms);
                        }
                    }
                }
                cast(sums)
            },
        );
    }
    narrow_tile(left, right)
}

/// For 128-bit registers, which hold the sums of half the columns at a time.
fn narrow_tile(left: &[[Pair; ROWS]], right: &[[Pair; COLUMNS]]) -> [[i32; COLUMNS]; ROWS] {
    use wide::{i16x8, i32x4};
    let mut all = [[0; COLUMNS]; ROWS];
    for half in 0..2 {
        let mut sums = [[i32x4::ZERO; 2]; ROWS];
        for (left, right) in left.iter().zip(right) {
            let right: [i16x8; 2] = cast(cast_slice::<_, [Pair; 8]>(right)[half]);
            for row in 0..ROWS {
                let left: i16x8 = cast(i32x4::splat(cast(left[row])));
                for quarter in 0..2 {
                    sums[row][quarter] += left.dot(right[quarter]);
                }
            }
        }
        for (all, sums) in all.iter_mut().zip(sums) {
            cast_slice_mut::<_, [i32; 8]>(all)[half] = cast(sums);
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tiles_match_plain_sums() {
        let value = |n: usize| (n * 7919 % 4001) as i16 - 2000;
        fn panel<const N: usize>(value: impl Fn(usize) -> i16) -> Vec<[Pair; N]> {
            let pair = |n: usize| [value(2 * n), value(2 * n + 1)];
            (0..9).map(|at| std::array::from_fn(|line| pair(at * N + line))).collect()
        }
        let (left, right) = (panel::<ROWS>(value), panel::<COLUMNS>(|n| value(n + 500)));
        let sum = |row: usize, column: usize| {
            let terms =
                left.iter().zip(&right).flat_map(|(a, b)| a[row].into_iter().zip(b[column]));
            terms.map(|(a, b)| i32::from(a) * i32::from(b)).sum::<i32>()
        };
        let expected = std::array::from_fn(|row| std::array::from_fn(|column| sum(row, column)));
        assert_eq!([tile(&left, &right), narrow_tile(&left, &right)], [expected; 2]);
    }
}
