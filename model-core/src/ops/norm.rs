//! Normalising each row. Weights and biases are `[1, width]`.

use burn::prelude::*;

use super::kernel::{Kernel, on_cpu, run};
use super::simd::{dot, sum};
use super::view::{View, by_rows};

pub fn layer_norm(x: Tensor<2>, weight: Tensor<2>, bias: Tensor<2>, epsilon: f32) -> Tensor<2> {
    if on_cpu(&x) {
        return run(Norm { centred: true, epsilon }, [x, weight, bias]);
    }
    #[cfg(feature = "wgpu")]
    if [&x, &weight, &bias].into_iter().all(super::kernel::is_plain) {
        return super::gpu::transformer::norm(x, weight, Some(bias), epsilon);
    }
    rms_norm(x.clone() - x.mean_dim(1), weight, epsilon) + bias
}

pub fn rms_norm(x: Tensor<2>, weight: Tensor<2>, epsilon: f32) -> Tensor<2> {
    if on_cpu(&x) {
        return run(Norm { centred: false, epsilon }, [x, weight]);
    }
    #[cfg(feature = "wgpu")]
    if [&x, &weight].into_iter().all(super::kernel::is_plain) {
        return super::gpu::transformer::norm(x, weight, None, epsilon);
    }
    x.clone() / (x.square().mean_dim(1) + epsilon).sqrt() * weight
}

#[derive(Debug)]
struct Norm {
    centred: bool,
    epsilon: f32,
}

impl Norm {
    /// Returns the factor by which it scaled the row.
    #[inline(always)]
    fn normalise(&self, row: &[f32], to: &mut [f32]) -> f32 {
        let count = row.len() as f32;
        let mean = if self.centred { sum(row) / count } else { 0.0 };
        to.iter_mut().zip(row).for_each(|(to, x)| *to = x - mean);
        let factor = (dot(to, to) / count + self.epsilon).sqrt().recip();
        to.iter_mut().for_each(|to| *to *= factor);
        factor
    }
}

impl Kernel for Norm {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let (x, weight, bias) = (&inputs[0], inputs[1].values(), inputs.get(2).map(View::values));
        by_rows(
            x.rows,
            x.width,
            #[inline(always)]
            |row, y| {
                self.normalise(x.row(row), y);
                y.iter_mut().zip(weight).for_each(|(y, weight)| *y *= weight);
                y.iter_mut().zip(bias.unwrap_or_default()).for_each(|(y, bias)| *y += bias);
            },
        )
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        let (x, n) = (&inputs[0], grad.width);
        let [mut d_weight, mut d_bias, mut unit] = [(); 3].map(|()| vec![0.0; n]);
        let mut d_x = vec![0.0; x.rows * n];
        super::simd::vectorised!({
            let (weight, unit) = (&inputs[1].values()[..n], &mut unit[..n]);
            let (d_weight, d_bias) = (&mut d_weight[..n], &mut d_bias[..n]);
            for row in 0..x.rows {
                let factor = self.normalise(x.row(row), unit);
                let (grad, d_x) = (&grad.row(row)[..n], &mut d_x[row * n..][..n]);
                for i in 0..n {
                    d_weight[i] += grad[i] * unit[i];
                    d_bias[i] += grad[i];
                    d_x[i] = grad[i] * weight[i];
                }
                let mean = if self.centred { sum(d_x) / n as f32 } else { 0.0 };
                let along = dot(d_x, unit) / n as f32;
                for i in 0..n {
                    d_x[i] = factor * (d_x[i] - mean - along * unit[i]);
                }
            }
        });
        vec![d_x, d_weight, d_bias]
    }
}
