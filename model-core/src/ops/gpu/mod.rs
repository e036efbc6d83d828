//! The wgpu kernels. None is specialised to a number of rows, so one warm-up compiles them all.

/// Runs `$kernel` on `$threads` threads over the tensors, outputs last. The kernel's final two
/// arguments are the thread count and the width of a row.
macro_rules! launch {
    ($kernel:ident, $threads:expr, $width:expr, [$first:expr $(, $tensor:expr)*]) => {{
        let (client, threads) = ($first.client.clone(), $threads);
        let dim = CubeDim::new(&client, threads);
        $kernel::launch(
            &client,
            calculate_cube_count_elemwise(&client, threads, dim),
            dim,
            buffer(&$first),
            $(buffer(&$tensor),)*
            threads,
            $width,
        )
    }};
}

mod product;
mod scan;
pub mod shortlist;
pub mod transformer;

use burn::backend::{DType, Shape, TensorMetadata};
use burn::tensor::Int;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;
pub use product::Weights;

/// Stands for minus infinity, which WGSL lacks.
const NOTHING: f32 = -1e30;

type Matrix = burn::tensor::Tensor<2>;
pub type Integers = burn::tensor::Tensor<1, Int>;

fn raw(matrix: Matrix) -> CubeTensor {
    matrix.try_into_primitive::<CubeBackend>().expect("it is on a GPU, with no gradient")
}

fn raw_integers(integers: Integers) -> CubeTensor {
    integers.try_into_primitive::<CubeBackend>().expect("they are on a GPU")
}

fn wrapped(tensor: CubeTensor) -> Matrix {
    Matrix::from_primitive::<CubeBackend>(tensor)
}

/// At least `count` workgroups of `threads`. Any more must repeat the last one's work, since WGSL
/// lets no thread leave before a barrier.
fn workgroups(beside: &CubeTensor, count: usize, threads: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new_1d(threads as u32);
    (calculate_cube_count_elemwise(&beside.client, count * threads, dim), dim)
}

/// The sum of `own` over a workgroup's threads.
#[cube]
fn total(own: f32, #[comptime] threads: usize) -> f32 {
    let mut all = Shared::<[f32]>::new_slice(threads);
    all[UNIT_POS as usize] = own;
    sync_cube();
    let mut sum = 0.0f32;
    for at in 0..threads {
        sum += all[at];
    }
    sum
}

/// The greatest `own` of a workgroup's threads.
#[cube]
fn greatest(own: f32, #[comptime] threads: usize) -> f32 {
    let mut all = Shared::<[f32]>::new_slice(threads);
    all[UNIT_POS as usize] = own;
    sync_cube();
    let mut most = all[0];
    for at in 1..threads {
        most = f32::max(most, all[at]);
    }
    most
}

fn buffer(tensor: &CubeTensor) -> BufferArg {
    into_contiguous(tensor.clone()).into_buffer_arg()
}

fn empty(beside: &CubeTensor, shape: Shape, dtype: DType) -> CubeTensor {
    empty_device_contiguous_dtype(beside.client.clone(), beside.device.clone(), shape, dtype)
}

fn empty_like(tensor: &CubeTensor) -> CubeTensor {
    empty(tensor, tensor.shape(), tensor.dtype)
}

#[cube]
fn sigmoid(x: f32) -> f32 {
    // WGSL leaves overflow undefined.
    1.0f32 / (1.0f32 + f32::exp(f32::min(-x, 80.0f32)))
}
