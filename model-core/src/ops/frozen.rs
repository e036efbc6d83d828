//! Products with a quantised matrix, by the kernel that suits the device and the job.

use std::sync::{Arc, OnceLock};

use burn::backend::Flex;
use burn::prelude::*;

use super::kernel::{Kernel, is_plain, on_cpu, run};
use super::low_rank::add_low_rank;
use super::product::{Left, product};
use super::simd::vectorised;
use super::view::{View, matrix};
use super::{Quantised, linear};
#[cfg(feature = "train")]
use super::{linear::column_sums, product::LENGTH};

/// What is added to a product.
#[derive(Default)]
pub struct Terms {
    /// A bias, or a row for each of the product's.
    pub plus: Option<Tensor<2>>,
    /// An adapter: `x · narrowᵀ · widen`, which are `[rank, inputs]` and `[rank, outputs]`.
    pub low_rank: Option<[Tensor<2>; 2]>,
}

impl Terms {
    /// `product` takes a bias, which it can add as it goes.
    pub fn around(
        self,
        x: Tensor<2>,
        product: impl FnOnce(Tensor<2>, Option<Tensor<2>>) -> Tensor<2>,
    ) -> Tensor<2> {
        let Self { mut plus, low_rank } = self;
        let change =
            low_rank.map(|[narrow, widen]| x.clone().matmul(narrow.transpose()).matmul(widen));
        let bias = plus.take_if(|plus| plus.dims()[0] == 1);
        change.into_iter().chain(plus).fold(product(x, bias), Tensor::add)
    }

    fn are_plain(&self) -> bool {
        self.plus.iter().chain(self.low_rank.iter().flatten()).all(is_plain)
    }
}

/// A quantised matrix on a device. It gets no gradient.
#[derive(Debug)]
pub struct Frozen {
    pub values: Arc<Quantised>,
    device: Device,
    /// A GPU trains with floats.
    expanded: OnceLock<Tensor<2>>,
    #[cfg(feature = "wgpu")]
    uploaded: OnceLock<super::gpu::Weights>,
}

impl Frozen {
    pub fn new(values: Arc<Quantised>, device: Device) -> Self {
        Self {
            values,
            device,
            expanded: OnceLock::new(),
            #[cfg(feature = "wgpu")]
            uploaded: OnceLock::new(),
        }
    }

    /// `[rows, inputs]` → `[rows, outputs]`.
    pub fn forward(&self, x: Tensor<2>, terms: Terms) -> Tensor<2> {
        assert_eq!(x.dims()[1], self.values.shape()[1], "x against weight");
        match (on_cpu(&x), is_plain(&x) && terms.are_plain()) {
            (true, true) => self.answer_on_cpu(x, terms),
            (true, false) => terms.around(x, |x, bias| match bias {
                Some(bias) => run(Rounded(self.values.clone()), [x, bias]),
                None => run(Rounded(self.values.clone()), [x]),
            }),
            #[cfg(feature = "wgpu")]
            (false, true) => {
                let upload = || super::gpu::Weights::new(&self.values, &x.device());
                self.uploaded.get_or_init(upload).forward(x, terms)
            }
            _ => terms.around(x, |x, bias| linear(x, self.expanded(), bias)),
        }
    }

    fn answer_on_cpu(&self, x: Tensor<2>, Terms { mut plus, low_rank }: Terms) -> Tensor<2> {
        let view = |tensor: Tensor<2>| {
            View::new(tensor.try_into_primitive::<Flex>().expect("all are on the CPU"))
        };
        let (x, bias) = (view(x), plus.take_if(|plus| plus.dims()[0] == 1).map(view));
        let mut output = rounded_product(&x, &self.values, bias.as_ref());
        if let Some(plus) = plus.map(view) {
            vectorised!({ output.iter_mut().zip(plus.values()).for_each(|(y, plus)| *y += plus) });
        }
        if let Some(pair) = low_rank.map(|pair| pair.map(view)) {
            add_low_rank(&mut output, x.values(), x.width, pair.each_ref().map(View::values));
        }
        Tensor::from_primitive::<Flex>(matrix(output, self.values.shape()[0]))
    }

    /// `[rows, inputs]`.
    pub fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        if !self.device.is_autodiff() || self.device.clone().inner() == Device::flex() {
            return self.floats(rows);
        }
        let rows: Vec<_> = rows.into_iter().map(|row| row as i32).collect();
        self.expanded().select(0, Tensor::from_data(rows.as_slice(), &self.device))
    }

    fn floats(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        let (values, width) = (self.values.rows(rows), self.values.shape()[1]);
        let shape = [values.len() / width, width];
        Tensor::from_data(TensorData::new(values, shape), &self.device)
    }

    fn expanded(&self) -> Tensor<2> {
        self.expanded.get_or_init(|| self.floats(0..self.values.shape()[0])).clone()
    }
}

fn rounded_product(x: &View, weight: &Quantised, bias: Option<&View>) -> Vec<f32> {
    let left = Left::of_rows(x.values(), x.width, weight.left_length());
    product(&left, weight, bias.map(View::values))
}

#[derive(Debug)]
struct Rounded(Arc<Quantised>);

impl Kernel for Rounded {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        rounded_product(&inputs[0], &self.0, inputs.get(1))
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        let d_x =
            product(&Left::of_rows(grad.values(), grad.width, LENGTH), self.0.transposed(), None);
        [d_x].into_iter().chain(inputs.get(1).map(|_| column_sums(grad))).collect()
    }
}
