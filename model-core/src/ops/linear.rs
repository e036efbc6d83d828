//! `x · weightᵀ + bias`, where `weight` is `[outputs, inputs]` and `bias` is `[1, outputs]`.

use burn::prelude::*;

use super::kernel::{Kernel, on_cpu, run};
use super::product::{LENGTH, Left, Panels, is_fast, product};
#[cfg(feature = "train")]
use super::tile::COLUMNS;
use super::view::View;

/// Training on the CPU multiplies in 16 bits, where that is faster.
pub fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<2>>) -> Tensor<2> {
    let rounded = on_cpu(&x) && x.device().is_autodiff() && is_fast();
    match bias {
        Some(bias) if rounded => run(Dense, [x, weight, bias]),
        None if rounded => run(Dense, [x, weight]),
        Some(bias) => x.matmul(weight.transpose()) + bias,
        None => x.matmul(weight.transpose()),
    }
}

#[derive(Debug)]
struct Dense;

impl Kernel for Dense {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let [x, weight] = [&inputs[0], &inputs[1]];
        let right = Panels::of_rows(weight.values(), weight.width, LENGTH);
        product(
            &Left::of_rows(x.values(), x.width, LENGTH),
            &right,
            inputs.get(2).map(View::values),
        )
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, wanted: [bool; 3]) -> Vec<Vec<f32>> {
        let columns = |view: &View| Panels::<COLUMNS>::of_columns(view.values(), view.width);
        let gradient = |input| match input {
            _ if !wanted[input] => Vec::new(),
            0 => product(
                &Left::of_rows(grad.values(), grad.width, LENGTH),
                &columns(&inputs[1]),
                None,
            ),
            1 => product(&Left::of_columns(grad.values(), grad.width), &columns(&inputs[0]), None),
            _ => column_sums(grad),
        };
        (0..inputs.len()).map(gradient).collect()
    }
}

#[cfg(feature = "train")]
pub fn column_sums(matrix: &View) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.width];
    for row in 0..matrix.rows {
        sums.iter_mut().zip(matrix.row(row)).for_each(|(sum, x)| *sum += x);
    }
    sums
}
