//! `x · weightᵀ + bias`, where `weight` is `[outputs, inputs]` and `bias` is `[1, outputs]`.

use std::sync::Arc;

use burn::prelude::*;

use super::Quantised;
use super::kernel::{Kernel, on_cpu, run};
#[cfg(feature = "train")]
use super::product::COLUMNS;
use super::product::{LENGTH, Left, Panels, is_fast, product};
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

/// `x` is on the CPU. The weight gets no gradient.
pub fn quantised_linear(
    x: Tensor<2>,
    weight: &Arc<Quantised>,
    bias: Option<Tensor<2>>,
) -> Tensor<2> {
    assert_eq!(x.dims()[1], weight.shape()[1], "x against weight");
    match bias {
        Some(bias) => run(Frozen(weight.clone()), [x, bias]),
        None => run(Frozen(weight.clone()), [x]),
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

#[derive(Debug)]
struct Frozen(Arc<Quantised>);

impl Kernel for Frozen {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let left = Left::of_rows(inputs[0].values(), inputs[0].width, self.0.left_length());
        product(&left, &*self.0, inputs.get(1).map(View::values))
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        let d_x =
            product(&Left::of_rows(grad.values(), grad.width, LENGTH), self.0.transposed(), None);
        [d_x].into_iter().chain(inputs.get(1).map(|_| column_sums(grad))).collect()
    }
}

#[cfg(feature = "train")]
fn column_sums(matrix: &View) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.width];
    for row in 0..matrix.rows {
        sums.iter_mut().zip(matrix.row(row)).for_each(|(sum, x)| *sum += x);
    }
    sums
}
