//! Element-wise operations.

use burn::nn::DropoutConfig;
use burn::prelude::*;
use burn::tensor::{Distribution, activation};

use super::kernel::{Kernel, on_cpu, run};
use super::simd::{exp, greater, sigmoid};
use super::view::{View, by_rows};

pub fn gelu(x: Tensor<2>) -> Tensor<2> {
    if on_cpu(&x) {
        return run(Gelu, [x]);
    }
    if super::kernel::is_plain(&x) {
        return activation::gelu(x);
    }
    // Burn's own has the gradient of the tanh approximation.
    ((x.clone() * std::f32::consts::FRAC_1_SQRT_2).erf() + 1.0) * x * 0.5
}

/// `silu(gate) * up`, where each row of `x` is its gate and then its up.
pub fn swiglu(x: Tensor<2>) -> Tensor<2> {
    if on_cpu(&x) {
        return run(Swiglu, [x]);
    }
    #[cfg(feature = "wgpu")]
    if super::kernel::is_plain(&x) {
        return super::gpu::transformer::swiglu(x);
    }
    let half = x.dims()[1] / 2;
    activation::silu(x.clone().narrow(1, 0, half)) * x.narrow(1, half, half)
}

/// Does nothing outside training.
pub fn dropout(x: Tensor<2>, share: f64) -> Tensor<2> {
    if share == 0.0 || !x.device().is_autodiff() {
        return x;
    }
    if !on_cpu(&x) {
        return DropoutConfig::new(share).init().forward(x);
    }
    // One draw from the device's seeded numbers; a hash spreads it over the elements.
    let draw = Tensor::<1>::random([1], Distribution::Default, &Device::flex());
    run(Dropout { share, seed: hash(draw.into_scalar::<f32>().to_bits()) }, [x])
}

/// The normal distribution's function and density (Abramowitz and Stegun, 7.1.26).
#[inline(always)]
fn normal(x: f32) -> (f32, f32) {
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series = [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6]
        .into_iter()
        .fold(1.061_405_4, |sum, coefficient| sum * t + coefficient);
    // The floor keeps later products clear of slow subnormal numbers.
    let bell = exp(greater(-0.5 * x * x, -40.0));
    let tail = 0.5 * series * t * bell;
    (if x < 0.0 { tail } else { 1.0 - tail }, 0.398_942_3 * bell)
}

#[derive(Debug)]
struct Gelu;

impl Kernel for Gelu {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let x = &inputs[0];
        by_rows(
            x.rows,
            x.width,
            #[inline(always)]
            |row, y| {
                for (y, &x) in y.iter_mut().zip(x.row(row)) {
                    *y = x * normal(x).0;
                }
            },
        )
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![by_rows(
            grad.rows,
            grad.width,
            #[inline(always)]
            |row, d_x| {
                for ((d_x, &x), grad) in d_x.iter_mut().zip(inputs[0].row(row)).zip(grad.row(row)) {
                    let (below, density) = normal(x);
                    *d_x = grad * (below + x * density);
                }
            },
        )]
    }
}

#[derive(Debug)]
struct Swiglu;

impl Kernel for Swiglu {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        let x = &inputs[0];
        by_rows(
            x.rows,
            x.width / 2,
            #[inline(always)]
            |row, y| {
                let (gate, up) = x.row(row).split_at(y.len());
                for ((y, &gate), up) in y.iter_mut().zip(gate).zip(up) {
                    *y = gate * sigmoid(gate) * up;
                }
            },
        )
    }

    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![by_rows(
            grad.rows,
            2 * grad.width,
            #[inline(always)]
            |row, d_x| {
                let n = grad.width;
                let ((gate, up), (d_gate, d_up)) =
                    (inputs[0].row(row).split_at(n), d_x.split_at_mut(n));
                let (up, d_up, grad) = (&up[..n], &mut d_up[..n], &grad.row(row)[..n]);
                for i in 0..n {
                    let open = sigmoid(gate[i]);
                    d_gate[i] = grad[i] * up[i] * open * (1.0 + gate[i] * (1.0 - open));
                    d_up[i] = grad[i] * gate[i] * open;
                }
            },
        )]
    }
}

/// Wellons's `lowbias32`.
#[inline(always)]
fn hash(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

#[derive(Debug)]
struct Dropout {
    share: f64,
    seed: u32,
}

impl Dropout {
    fn mask(&self, x: &View) -> Vec<f32> {
        let (floor, scale) =
            ((self.share * f64::from(u32::MAX)) as u32, (1.0 / (1.0 - self.share)) as f32);
        by_rows(
            x.rows,
            x.width,
            #[inline(always)]
            |row, y| {
                let first = self.seed.wrapping_add((row * x.width) as u32);
                for (at, (y, x)) in y.iter_mut().zip(x.row(row)).enumerate() {
                    *y = x * if hash(first.wrapping_add(at as u32)) < floor { 0.0 } else { scale };
                }
            },
        )
    }
}

impl Kernel for Dropout {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        self.mask(&inputs[0])
    }

    #[cfg(feature = "train")]
    fn backward(&self, _: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.mask(grad)]
    }
}
