//! Matrices of a few bits a weight. `docs/model-file.md` has the stored form.
//!
//! A weight is its row's scale × its group's step × a level. Levels lie closer together near zero,
//! as weights do. An adapter is trained on exactly what [`quantise`] gives, so that must not change.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::product::{LENGTH, Right};
use super::simd::{dot, for_blocks};
use super::tile::{COLUMNS, GROUP, Panel};

pub const BITS: RangeInclusive<u8> = 2..=7;
/// A row opens with its bits and its scale.
const HEADER: usize = 5;

/// The level of each code, in ascending order from -127.
fn levels(bits: u8) -> Vec<i8> {
    let half = 1 << (bits - 1);
    let level = |u: f32| (127.0 * (0.72 * u + 0.28 * u * u * u)).round() as i8;
    (-half..half).map(|code| level(code as f32 / half as f32)).collect()
}

struct Codebook {
    bits: u8,
    levels: Vec<i8>,
    /// The nearest code to each half of a unit, from -128 up.
    nearest: [u8; 512],
}

impl Codebook {
    fn all() -> &'static [Self] {
        static ALL: OnceLock<Vec<Codebook>> = OnceLock::new();
        let book = |bits| {
            let levels = levels(bits);
            let nearest = std::array::from_fn(|at| {
                // Four times the distance from the middle of the half unit.
                let distance =
                    |code: &u8| (2 * at as i32 - 511 - 4 * i32::from(levels[*code as usize])).abs();
                (0..levels.len() as u8).min_by_key(distance).unwrap_or_default()
            });
            Self { bits, levels, nearest }
        };
        ALL.get_or_init(|| BITS.map(book).collect())
    }

    fn of(bits: u8) -> Option<&'static Self> {
        Self::all().iter().find(|book| book.bits == bits)
    }

    #[inline(always)]
    fn code(&self, level: f32) -> u8 {
        self.nearest[((2.0 * level + 256.0) as usize).min(511)]
    }

    /// The worth of one level that loses least of `group`. It may be negative, which puts the
    /// longer end of the levels on the other side.
    fn unit(&self, group: &[f32]) -> f32 {
        let peak =
            group.iter().fold(0.0f32, |peak, &x| if x.abs() > peak.abs() { x } else { peak });
        let (top, mut best) = (f32::from(self.levels[self.levels.len() - 1]), (0.0, 0.0));
        for peak_level in [-127.0, -135.0, -119.0, -143.0, -111.0, top, top * 1.07, top * 0.93] {
            let (factor, mut levels) = (peak_level / peak, [0.0; GROUP]);
            for (level, x) in levels.iter_mut().zip(group) {
                *level = f32::from(self.levels[self.code(x * factor) as usize]);
            }
            let levels = &levels[..group.len()];
            let (along, squares) = (dot(group, levels), dot(levels, levels));
            if along * along / squares > best.0 {
                best = (along * along / squares, along / squares);
            }
        }
        best.1
    }

    fn write_row(
        &self,
        scale: f32,
        steps: &[i8],
        codes: impl Iterator<Item = u8>,
        out: &mut Vec<u8>,
    ) {
        out.push(self.bits);
        out.extend(scale.to_le_bytes());
        out.extend(steps.iter().map(|&step| step as u8));
        let (mut pending, mut count) = (0u16, 0);
        for code in codes {
            pending |= u16::from(code) << count;
            count += self.bits;
            if count >= 8 {
                out.push(pending as u8);
                (pending, count) = (pending >> 8, count - 8);
            }
        }
        out.extend((count > 0).then_some(pending as u8));
    }
}

/// The stored form of `values`, whose nth row gets `bits(n)` bits a weight, one of [`BITS`].
pub fn quantise(values: &[f32], width: usize, bits: impl Fn(usize) -> u8 + Sync) -> Vec<u8> {
    let mut rows = vec![Vec::new(); values.len() / width];
    for_blocks(&mut rows, 1, |n, out| {
        let book = Codebook::of(bits(n)).expect("the architecture was checked");
        let groups = values[n * width..][..width].chunks(GROUP);
        let units: Vec<_> = groups.clone().map(|group| book.unit(group)).collect();
        let scale = units.iter().fold(0.0f32, |most, unit| most.max(unit.abs())) / 127.0;
        let steps: Vec<_> = units.iter().map(|unit| (unit / scale).round() as i8).collect();
        let codes = groups.zip(&steps).flat_map(|(group, &step)| {
            let factor = if step == 0 { 0.0 } else { 1.0 / (scale * f32::from(step)) };
            group.iter().map(move |x| book.code(x * factor))
        });
        book.write_row(scale, &steps, codes, &mut out[0]);
    });
    rows.concat()
}

/// A quantised matrix, a byte a weight, laid out for products in which its rows are the columns.
pub struct Quantised {
    /// `[rows / COLUMNS, width / 2, COLUMNS]`, padded with zeros to whole groups.
    pub(super) levels: Vec<[[i8; 2]; COLUMNS]>,
    /// `[rows / COLUMNS, width / GROUP, COLUMNS]`.
    pub(super) steps: Vec<[i16; COLUMNS]>,
    scales: Vec<f32>,
    bits: Vec<u8>,
    width: usize,
    /// The greatest length that the lines of a left side may have.
    left_length: f32,
    #[cfg(feature = "train")]
    transposed: OnceLock<super::product::Panels<COLUMNS>>,
}

impl Quantised {
    /// None unless `bytes` is the stored form of a matrix of this shape.
    pub fn from_bytes(mut bytes: &[u8], [rows, width]: [usize; 2]) -> Option<Self> {
        let groups = width.div_ceil(GROUP);
        // Before anything is allocated on the word of the shape.
        (bytes.len() / rows >= HEADER + width / 4).then_some(())?;
        let (panels, pairs) = (rows.div_ceil(COLUMNS), groups * GROUP / 2);
        let mut levels = vec![[[0; 2]; COLUMNS]; panels * pairs];
        let mut steps = vec![[0; COLUMNS]; panels * groups];
        let (mut scales, mut all_bits, mut longest) = (Vec::new(), Vec::new(), 0);
        let (mut padded, mut line) = (Vec::new(), vec![0; groups * GROUP]);
        for row in 0..rows {
            let &[bits, ref scale @ ..] = bytes.split_off(..HEADER)?.first_chunk::<HEADER>()?;
            let (row_steps, book) = (bytes.split_off(..groups)?, Codebook::of(bits)?);
            scales.push(Some(f32::from_le_bytes(*scale)).filter(|scale| scale.is_finite())?);
            all_bits.push(bits);

            // Eight codes take `bits` bytes, and are read as one number.
            let (bits, mut table) = (usize::from(bits), [0; 256]);
            table[..1 << bits].copy_from_slice(&book.levels);
            padded.clear();
            padded.extend(bytes.split_off(..(width * bits).div_ceil(8))?);
            padded.resize(padded.len() + GROUP + 8, 0);
            for (at, eight) in line.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let codes = u64::from_le_bytes(*padded[at * bits..].first_chunk()?);
                *eight = std::array::from_fn(|i| {
                    table[((codes >> (i * bits)) & ((1 << bits) - 1)) as u8 as usize]
                });
            }
            line[width..].fill(0);

            let (panel, lane, mut squares) = (row / COLUMNS, row % COLUMNS, 0);
            for (to, pair) in levels[panel * pairs..][..pairs].iter_mut().zip(line.as_chunks().0) {
                to[lane] = *pair;
            }
            for (at, (group, &step)) in
                line.as_chunks::<GROUP>().0.iter().zip(row_steps).enumerate()
            {
                steps[panel * groups + at][lane] = (step as i8).into();
                let sum: i32 = group.iter().map(|&level| i32::from(level).pow(2)).sum();
                squares += i64::from(sum) * i64::from(step as i8).pow(2);
            }
            longest = squares.max(longest);
        }
        // Rounding a line lengthens it by half a unit in each place at most.
        let room = i32::MAX as f32 * 0.99 / (longest as f32).sqrt() - 0.5 * (width as f32).sqrt();
        let left_length = room.min(LENGTH);
        bytes.is_empty().then_some(Self {
            levels,
            steps,
            scales,
            bits: all_bits,
            width,
            left_length,
            #[cfg(feature = "train")]
            transposed: Default::default(),
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (row, (&bits, &scale)) in self.bits.iter().zip(&self.scales).enumerate() {
            let book = Codebook::of(bits).expect("checked on reading");
            let codes = self.row_levels(row).map(|level| book.code(level.into()));
            book.write_row(scale, &self.row_steps(row), codes, &mut out);
        }
        out
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.scales.len(), self.width]
    }

    pub(super) fn left_length(&self) -> f32 {
        self.left_length
    }

    /// The right side of the product that takes a gradient back through this matrix.
    #[cfg(feature = "train")]
    pub(super) fn transposed(&self) -> &impl Right {
        let all = || self.rows(0..self.scales.len());
        // Not `get_or_init`: a thread that waited there could be the one that the work needs.
        if self.transposed.get().is_none() {
            self.transposed.set(super::product::Panels::of_columns(&all(), self.width)).ok();
        }
        self.transposed.wait()
    }

    fn row_levels(&self, row: usize) -> impl Iterator<Item = i8> {
        let pairs = self.width.next_multiple_of(GROUP) / 2;
        let panel = &self.levels[row / COLUMNS * pairs..][..pairs];
        panel.iter().flat_map(move |lanes| lanes[row % COLUMNS]).take(self.width)
    }

    fn row_steps(&self, row: usize) -> Vec<i8> {
        let groups = self.width.div_ceil(GROUP);
        let panel = &self.steps[row / COLUMNS * groups..][..groups];
        panel.iter().map(|lanes| lanes[row % COLUMNS] as i8).collect()
    }

    /// The weights of `rows`, one row after another.
    pub fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Vec<f32> {
        let mut values = Vec::new();
        for row in rows {
            let (steps, scale) = (self.row_steps(row), self.scales[row]);
            self.row_levels(row).enumerate().for_each(|(at, level)| {
                values.push(f32::from(i16::from(level) * i16::from(steps[at / GROUP])) * scale);
            });
        }
        values
    }
}

impl Right for Quantised {
    fn scales(&self) -> &[f32] {
        &self.scales
    }

    fn panel(&self, n: usize) -> Panel<'_> {
        let groups = self.width.div_ceil(GROUP);
        Panel::Bytes {
            levels: &self.levels[n * groups * GROUP / 2..][..groups * GROUP / 2],
            steps: &self.steps[n * groups..][..groups],
        }
    }
}

impl fmt::Debug for Quantised {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Quantised{:?}", self.shape())
    }
}
