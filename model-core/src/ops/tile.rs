//! The inner loop of a product in 16-bit integers: a few rows by a panel of columns, with the sums
//! held in registers.

use bytemuck::{Pod, cast};

/// Two neighbours along the summed dimension.
pub type Pair = [i16; 2];

/// The lines in a panel of the right matrix: two registers of sums.
pub const COLUMNS: usize = if cfg!(target_arch = "x86_64") { 16 } else { 8 };
/// The lines in a panel of the left matrix: as many as the registers allow.
pub const ROWS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 4 };
/// The quantised weights that share a step.
pub const GROUP: usize = 32;
const HALF: usize = COLUMNS / 2;

#[derive(Clone, Copy)]
pub enum Panel<'a> {
    Words(&'a [[Pair; COLUMNS]]),
    /// Each value is its level times its group's step.
    Bytes {
        levels: &'a [[[i8; 2]; COLUMNS]],
        steps: &'a [[i16; COLUMNS]],
    },
}

impl<'a> Panel<'a> {
    /// The same values as words, made in `spare` if need be.
    pub fn widened(self, spare: &'a mut Vec<[Pair; COLUMNS]>) -> Self {
        let Self::Bytes { levels, steps } = self else { return self };
        spare.resize(levels.len(), [[0; 2]; COLUMNS]);
        super::simd::vectorised!({
            let groups = spare.chunks_mut(GROUP / 2).zip(levels.chunks(GROUP / 2));
            for ((words, levels), steps) in groups.zip(steps) {
                let steps: [i16; 2 * COLUMNS] = std::array::from_fn(|i| steps[i / 2]);
                for (words, &levels) in words.iter_mut().zip(levels) {
                    let levels: [i8; 2 * COLUMNS] = cast(levels);
                    let values: [i16; 2 * COLUMNS] =
                        std::array::from_fn(|i| i16::from(levels[i]) * steps[i]);
                    *words = cast(values);
                }
            }
        });
        Self::Words(spare)
    }
}

/// A register's worth of arithmetic.
trait Lanes: Copy {
    type Sums: Pod;

    /// Adds the product of `left` with each pair of `right`.
    fn add_products(self, sums: Self::Sums, left: Pair, right: [Pair; HALF]) -> Self::Sums;

    fn add_scaled(self, total: Self::Sums, sums: Self::Sums, steps: [i32; HALF]) -> Self::Sums;
}

#[derive(Clone, Copy)]
struct Portable;

cfg_select! {
    target_arch = "x86_64" => {
        use wide::{i16x16 as Words, i32x8 as Sums};
    }
    _ => {
        use wide::{i16x8 as Words, i32x4 as Sums};
    }
}

impl Lanes for Portable {
    type Sums = Sums;

    #[inline(always)]
    fn add_products(self, sums: Sums, left: Pair, right: [Pair; HALF]) -> Sums {
        sums + cast::<_, Words>(Sums::splat(cast(left))).dot(cast(right))
    }

    #[inline(always)]
    fn add_scaled(self, total: Sums, sums: Sums, steps: [i32; HALF]) -> Sums {
        total + sums * Sums::from(steps)
    }
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V3 {
    type Sums = pulp::i32x8;

    #[inline(always)]
    fn add_products(self, sums: Self::Sums, left: Pair, right: [Pair; HALF]) -> Self::Sums {
        let left = cast(self.splat_i32x8(cast(left)));
        self.wrapping_add_i32x8(sums, self.multiply_wrapping_add_adjacent_i16x16(left, cast(right)))
    }

    #[inline(always)]
    fn add_scaled(self, total: Self::Sums, sums: Self::Sums, steps: [i32; HALF]) -> Self::Sums {
        self.wrapping_add_i32x8(total, cast(self.avx2._mm256_mullo_epi32(cast(sums), cast(steps))))
    }
}

/// The products of the first `rows` lines of `left` with those of `right`.
#[inline(always)]
pub fn tile(left: &[[Pair; ROWS]], rows: usize, right: Panel) -> [[i32; COLUMNS]; ROWS] {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        // A closure this large would not be inlined, and so not compiled with AVX2.
        struct Call<'a>(pulp::x86::V3, &'a [[Pair; ROWS]], usize, Panel<'a>);
        impl pulp::NullaryFnOnce for Call<'_> {
            type Output = [[i32; COLUMNS]; ROWS];

            #[inline(always)]
            fn call(self) -> Self::Output {
                tile_in(self.0, self.1, self.2, self.3)
            }
        }
        return simd.vectorize(Call(simd, left, rows, right));
    }
    tile_in(Portable, left, rows, right)
}

#[inline(always)]
fn tile_in(
    lanes: impl Lanes,
    left: &[[Pair; ROWS]],
    rows: usize,
    right: Panel,
) -> [[i32; COLUMNS]; ROWS] {
    match rows {
        1 => of_rows::<1, _>(lanes, left, right),
        2 => of_rows::<2, _>(lanes, left, right),
        3 => of_rows::<3, _>(lanes, left, right),
        4 => of_rows::<4, _>(lanes, left, right),
        _ => of_rows::<ROWS, _>(lanes, left, right),
    }
}

#[inline(always)]
fn of_rows<const R: usize, L: Lanes>(
    lanes: L,
    left: &[[Pair; ROWS]],
    right: Panel,
) -> [[i32; COLUMNS]; ROWS] {
    let zeros: [[L::Sums; 2]; R] = [[cast([0i32; HALF]); 2]; R];
    let mut totals = zeros;
    match right {
        Panel::Words(words) => add(lanes, &mut totals, left, words),
        Panel::Bytes { levels, steps } => {
            let (left, levels) = (left.as_chunks::<{ GROUP / 2 }>().0, levels.as_chunks().0);
            for ((left, levels), steps) in left.iter().zip(levels).zip(steps) {
                let (mut sums, levels): (_, &[_; GROUP / 2]) = (zeros, levels);
                add(lanes, &mut sums, left, levels);
                let steps: [[i32; HALF]; 2] = cast(steps.map(i32::from));
                for row in 0..R {
                    for half in 0..2 {
                        let total = &mut totals[row][half];
                        *total = lanes.add_scaled(*total, sums[row][half], steps[half]);
                    }
                }
            }
        }
    }
    std::array::from_fn(|row| totals.get(row).map_or([0; COLUMNS], |&sums| cast(sums)))
}

#[inline(always)]
fn add<const R: usize, L: Lanes, W: Copy + Into<i16>>(
    lanes: L,
    sums: &mut [[L::Sums; 2]; R],
    left: &[[Pair; ROWS]],
    right: &[[[W; 2]; COLUMNS]],
) {
    for (left, right) in left.iter().zip(right) {
        let mut words = [0i16; 2 * COLUMNS];
        words.iter_mut().zip(right.as_flattened()).for_each(|(to, &from)| *to = from.into());
        let right: [[Pair; HALF]; 2] = cast(words);
        for row in 0..R {
            for half in 0..2 {
                sums[row][half] = lanes.add_products(sums[row][half], left[row], right[half]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn every_tile_matches_plain_sums() {
        let noise = |n: usize, most: usize| (n * 7919 % (2 * most + 1)) as i16 - most as i16;
        let left: [[Pair; ROWS]; GROUP] =
            from_fn(|at| from_fn(|row| from_fn(|i| noise(13 * at + 2 * row + i, 900))));
        let levels: [[[i8; 2]; COLUMNS]; GROUP] =
            from_fn(|at| from_fn(|column| from_fn(|i| noise(37 * at + 2 * column + i, 127) as i8)));
        let steps: [[i16; COLUMNS]; 2] = from_fn(|at| from_fn(|i| noise(at * COLUMNS + i, 127)));
        let sum = |row: usize, column: usize| {
            let term = |at: usize| {
                let weight = i16::from(levels[at / 2][column][at % 2]) * steps[at / GROUP][column];
                i32::from(left[at / 2][row][at % 2]) * i32::from(weight)
            };
            (0..2 * GROUP).map(term).sum::<i32>()
        };
        let expected: [_; ROWS] = from_fn(|row| from_fn(|column| sum(row, column)));
        let (bytes, mut spare) = (Panel::Bytes { levels: &levels, steps: &steps }, Vec::new());
        for right in [bytes, bytes.widened(&mut spare)] {
            for rows in 1..=ROWS {
                for found in [tile(&left, rows, right), tile_in(Portable, &left, rows, right)] {
                    assert_eq!(found[..rows], expected[..rows]);
                }
            }
        }
    }
}
