//! A transformer's other operations, each in one dispatch. They have no gradients.

use burn::backend::{DType, TensorMetadata};
use burn_cubecl::kernel::into_contiguous;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

use super::{
    Integers, Matrix, NOTHING, buffer, empty, empty_like, raw, raw_integers, sigmoid, total,
    workgroups, wrapped,
};

const THREADS: usize = 64;
/// The threads that share out the keys of one head of one row.
const LANES: usize = 16;
/// The largest head whose sums fit the workgroup memory that WebGPU promises.
pub const MAX_HEAD: usize = 240;

/// With a bias, the rows are centred too.
pub fn norm(x: Matrix, weight: Matrix, bias: Option<Matrix>, epsilon: f32) -> Matrix {
    let ([rows, width], x, weight) = (x.dims(), raw(x), raw(weight));
    let (centred, bias) = (u32::from(bias.is_some()), bias.map_or_else(|| weight.clone(), raw));
    let (output, (count, dim)) = (empty_like(&x), workgroups(&x, rows, THREADS));
    let [values, weight, bias, y] = [&x, &weight, &bias, &output].map(buffer);
    normed::launch(&x.client, count, dim, values, weight, bias, y, rows, width, centred, epsilon);
    wrapped(output)
}

#[cube(launch)]
fn normed(
    x: &[f32],
    weight: &[f32],
    bias: &[f32],
    y: &mut [f32],
    rows: usize,
    width: usize,
    centred: u32,
    epsilon: f32,
) {
    let start = usize::min(CUBE_POS, rows - 1) * width;
    let on = f32::cast_from(centred);
    let mut sum = 0.0f32;
    for i in range_stepped(UNIT_POS as usize, width, THREADS) {
        sum += x[start + i];
    }
    let mean = on * total(sum, THREADS) / f32::cast_from(width);
    let mut squares = 0.0f32;
    for i in range_stepped(UNIT_POS as usize, width, THREADS) {
        squares += (x[start + i] - mean) * (x[start + i] - mean);
    }
    let spread = f32::sqrt(total(squares, THREADS) / f32::cast_from(width) + epsilon);
    for i in range_stepped(UNIT_POS as usize, width, THREADS) {
        y[start + i] = (x[start + i] - mean) / spread * weight[i] + on * bias[i];
    }
}

pub fn swiglu(x: Matrix) -> Matrix {
    let ([rows, width], x) = (x.dims(), raw(x));
    let output = empty(&x, [rows, width / 2].into(), DType::F32);
    launch!(gated, rows * width / 2, width / 2, [x, output]);
    wrapped(output)
}

#[cube(launch)]
fn gated(x: &[f32], y: &mut [f32], threads: usize, n: usize) {
    if ABSOLUTE_POS < threads {
        let at = ABSOLUTE_POS + ABSOLUTE_POS / n * n;
        y[ABSOLUTE_POS] = x[at] * sigmoid(x[at]) * x[at + n];
    }
}

/// `table` has a row for each of `x`, as wide as a head. The first `turned` columns are turned.
pub fn rotate(x: Matrix, table: Matrix, turned: usize) -> Matrix {
    let ([rows, width], size, x) = (x.dims(), table.dims()[1], raw(x));
    let output = empty_like(&x);
    let (count, dim) = workgroups(&x, (rows * width).div_ceil(THREADS), THREADS);
    let [values, table, y] = [&x, &raw(table), &output].map(buffer);
    rotated::launch(&x.client, count, dim, values, table, y, rows, width, size, turned);
    wrapped(output)
}

#[cube(launch)]
fn rotated(
    x: &[f32],
    table: &[f32],
    y: &mut [f32],
    rows: usize,
    width: usize,
    size: usize,
    turned: usize,
) {
    let at = ABSOLUTE_POS;
    if at < rows * width {
        let column = at % width;
        let half = size / 2;
        let angle = at / width * size + column % half;
        if column >= turned {
            y[at] = x[at];
        } else if column % size < half {
            y[at] = x[at] * table[angle] - x[at + half] * table[angle + half];
        } else {
            y[at] = x[at] * table[angle] + x[at - half] * table[angle + half];
        }
    }
}

/// The keys that a row sees are listed in `seen`, from `seen[row]` to `seen[row + 1]`.
pub fn attention(queries: Matrix, keys: Matrix, seen: Integers, size: usize) -> Matrix {
    let ([rows, width], groups) = (queries.dims(), keys.dims()[1] / (2 * size));
    // Each is some of the columns of a wider matrix, and is read where it lies.
    let [queries, keys] = [queries, keys]
        .map(raw)
        .map(|tensor| if tensor.meta.strides()[1] == 1 { tensor } else { into_contiguous(tensor) });
    let output = empty(&queries, queries.shape(), DType::F32);
    let (count, dim) = workgroups(&queries, rows * width / size, LANES);
    attended::launch(
        &output.client,
        count,
        dim,
        queries.clone().into_tensor_arg(),
        keys.into_tensor_arg(),
        buffer(&raw_integers(seen)),
        buffer(&output),
        rows,
        width / size,
        groups,
        size,
    );
    wrapped(output)
}

#[cube(launch)]
fn attended(
    queries: &Tensor<f32>,
    keys: &Tensor<f32>,
    seen: &[i32],
    output: &mut [f32],
    rows: usize,
    heads: usize,
    groups: usize,
    #[comptime] size: usize,
) {
    let lane = UNIT_POS as usize;
    let at = usize::min(CUBE_POS, rows * heads - 1);
    let row = at / heads;
    let query = row * queries.stride(0) + at % heads * size;
    let group = at % heads / (heads / groups) * size;

    // Each lane keeps a running softmax of its own keys, relative to its greatest score so far.
    let mut mixed = Shared::<[f32]>::new_slice(comptime![LANES * size]);
    let mut maxima = Shared::<[f32]>::new_slice(LANES);
    let mut sums = Shared::<[f32]>::new_slice(LANES);
    let mut most = f32::new(NOTHING);
    let mut sum = 0.0f32;
    for i in 0..size {
        mixed[i * LANES + lane] = 0.0f32;
    }
    for place in range_stepped(seen[row] as usize + lane, seen[row + 1] as usize, LANES) {
        let key = seen[place] as usize * keys.stride(0) + group;
        let mut score = 0.0f32;
        for i in 0..size {
            score += queries[query + i] * keys[key + i];
        }
        score *= comptime![(size as f32).sqrt().recip()];
        let greater = f32::max(most, score);
        let kept = fade(most - greater);
        let weight = fade(score - greater);
        for i in 0..size {
            mixed[i * LANES + lane] =
                kept * mixed[i * LANES + lane] + weight * keys[key + groups * size + i];
        }
        sum = kept * sum + weight;
        most = greater;
    }
    maxima[lane] = most;
    sums[lane] = sum;
    sync_cube();

    for other in 0..LANES {
        most = f32::max(most, maxima[other]);
    }
    for i in range_stepped(lane, size, LANES) {
        let mut value = 0.0f32;
        let mut all = 0.0f32;
        for other in 0..LANES {
            let share = fade(maxima[other] - most);
            value += share * mixed[i * LANES + other];
            all += share * sums[other];
        }
        output[at * size + i] = value / all;
    }
}

#[cube]
pub(super) fn fade(below: f32) -> f32 {
    f32::exp(f32::max(below, -80.0f32))
}
