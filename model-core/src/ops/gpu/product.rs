//! Products with a matrix that stays quantised on the device, in the layout that the CPU has.

use burn::backend::{DType, TensorMetadata};
use burn::tensor::{Device, TensorData};
use burn_cubecl::tensor::CubeTensor;
use bytemuck::pod_collect_to_vec;
use cubecl::prelude::*;

use super::{Integers, Matrix, buffer, empty, raw, raw_integers, total, workgroups, wrapped};
use crate::ops::product::Right;
use crate::ops::tile::{COLUMNS, GROUP};
use crate::ops::{Quantised, Terms};

/// A workgroup makes a tile of this many rows and columns, an output for each thread.
const ROWS: usize = 4;
const STRIP: usize = 16;
const THREADS: usize = ROWS * STRIP;
/// Before that, each pair of columns has this many threads, which share out its groups.
const PARTS: usize = THREADS / (STRIP / 2);
/// A word of 32 bits is of two columns: a pair of levels of each, or a step of each.
const WORDS: usize = COLUMNS / 2;
const PAIRS: usize = GROUP / 2;

#[derive(Debug)]
pub struct Weights {
    levels: CubeTensor,
    /// The steps, and then the bits of the scales. WebGPU promises only eight buffers a shader.
    factors: CubeTensor,
    shape: [usize; 2],
}

impl Weights {
    pub fn new(values: &Quantised, device: &Device) -> Self {
        let upload = |words: Vec<i32>| {
            let shape = [words.len()];
            raw_integers(Integers::from_data(TensorData::new(words, shape), device))
        };
        let factors = [pod_collect_to_vec(&values.steps), pod_collect_to_vec(values.scales())];
        Self {
            levels: upload(pod_collect_to_vec(&values.levels)),
            factors: upload(factors.concat()),
            shape: values.shape(),
        }
    }

    pub fn forward(&self, x: Matrix, Terms { plus, low_rank }: Terms) -> Matrix {
        let (rows, [outputs, inputs], x) = (x.dims()[0], self.shape, raw(x));
        let plus_rows = plus.as_ref().map_or(0, |plus| plus.dims()[0]);
        let rank = low_rank.as_ref().map_or(0, |[narrow, _]| narrow.dims()[0]);
        let adapter = low_rank.map(|[narrow, widen]| {
            let low = empty(&x, [rows, rank].into(), DType::F32);
            let (count, dim) = workgroups(&x, rows * rank, THREADS);
            let [x_values, narrow, output] = [&x, &raw(narrow), &low].map(buffer);
            narrowed::launch(&x.client, count, dim, x_values, narrow, output, rows, rank, inputs);
            [low, raw(widen)]
        });
        // What is absent is never read, so any buffer stands in.
        let [low, widen] = adapter.unwrap_or_else(|| [x.clone(), x.clone()]);
        let plus = plus.map_or_else(|| x.clone(), raw);
        let output = empty(&x, [rows, outputs].into(), DType::F32);
        let (count, dim) = workgroups(&x, rows.div_ceil(ROWS) * outputs.div_ceil(STRIP), THREADS);
        product::launch(
            &x.client,
            count,
            dim,
            buffer(&x),
            buffer(&self.levels),
            buffer(&self.factors),
            buffer(&plus),
            buffer(&low),
            buffer(&widen),
            buffer(&output),
            rows,
            inputs,
            outputs,
            self.factors.shape()[0] - outputs,
            plus_rows,
            rank,
        );
        wrapped(output)
    }
}

#[cube(launch)]
fn narrowed(x: &[f32], narrow: &[f32], low: &mut [f32], rows: usize, rank: usize, inputs: usize) {
    let at = usize::min(CUBE_POS, rows * rank - 1);
    let mut sum = 0.0f32;
    for i in range_stepped(UNIT_POS as usize, inputs, THREADS) {
        sum += x[at / rank * inputs + i] * narrow[at % rank * inputs + i];
    }
    let sum = total(sum, THREADS);
    if UNIT_POS == 0 {
        low[at] = sum;
    }
}

/// The signed number in `bits` bits of `word`, from bit `first` up.
#[cube]
fn field(word: i32, #[comptime] first: i32, #[comptime] bits: i32) -> f32 {
    f32::cast_from((word << comptime![32 - first - bits]) >> comptime![32 - bits])
}

#[cube(launch)]
fn product(
    x: &[f32],
    levels: &[i32],
    factors: &[i32],
    plus: &[f32],
    low: &[f32],
    widen: &[f32],
    output: &mut [f32],
    rows: usize,
    inputs: usize,
    outputs: usize,
    first_scale: usize,
    plus_rows: usize,
    rank: usize,
) {
    let thread = UNIT_POS as usize;
    let tiles = rows.div_ceil(ROWS);
    let groups = inputs.div_ceil(GROUP);
    let first_row = CUBE_POS % tiles * ROWS;
    let first_column = CUBE_POS / tiles * STRIP;

    let twin = usize::min(first_column / 2 + thread / PARTS, (outputs - 1) / 2);
    let mut sums = Array::<f32>::new(comptime![2 * ROWS]);
    #[unroll]
    for at in 0..comptime![2 * ROWS] {
        sums[at] = 0.0f32;
    }
    for group in range_stepped(thread % PARTS, groups, PARTS) {
        let place = twin / WORDS * groups + group;
        let steps = factors[place * WORDS + twin % WORDS];
        let even = field(steps, 0i32, 16i32);
        let odd = field(steps, 16i32, 16i32);
        for pair in 0..PAIRS {
            let word = levels[(place * PAIRS + pair) * WORDS + twin % WORDS];
            // Levels past the last input are zero.
            let first = usize::min(group * GROUP + 2 * pair, inputs - 1);
            let second = usize::min(first + 1, inputs - 1);
            #[unroll]
            for row in 0..ROWS {
                let start = usize::min(first_row + row, rows - 1) * inputs;
                let a = x[start + first];
                let b = x[start + second];
                sums[2 * row] += even * (a * field(word, 0i32, 8i32) + b * field(word, 8i32, 8i32));
                sums[2 * row + 1] +=
                    odd * (a * field(word, 16i32, 8i32) + b * field(word, 24i32, 8i32));
            }
        }
    }

    // [ROWS, STRIP, PARTS]
    let mut parts = Shared::<[f32]>::new_slice(comptime![THREADS * PARTS]);
    #[unroll]
    for at in 0..comptime![2 * ROWS] {
        parts[(at / 2 * STRIP + thread / PARTS * 2 + at % 2) * PARTS + thread % PARTS] = sums[at];
    }
    sync_cube();
    let row = first_row + thread / STRIP;
    let column = first_column + thread % STRIP;
    if row < rows && column < outputs {
        let mut sum = 0.0f32;
        for part in 0..PARTS {
            sum += parts[thread * PARTS + part];
        }
        sum *= f32::reinterpret(factors[first_scale + column]);
        if plus_rows > 0 {
            sum += plus[row % plus_rows * outputs + column];
        }
        for at in 0..rank {
            sum += low[row * rank + at] * widen[at * outputs + column];
        }
        output[row * outputs + column] = sum;
    }
}
