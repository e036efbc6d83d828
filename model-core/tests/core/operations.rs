//! Each fused operation, on the CPU and on wgpu, against a naive version in 64 bits. Gradients are
//! checked by finite differences of the naive version.

use std::sync::LazyLock;

use burn::prelude::*;
use model_core::ops::{cross_entropy, sequence_max, sru_scan};
use rand::RngExt;

use crate::{assert_close, rng};

pub static DEVICES: LazyLock<[Device; 2]> = LazyLock::new(|| {
    let gpu =
        Device::wgpu_options().init().expect("a wgpu adapter; `make test` installs a software one");
    [Device::flex().autodiff(), gpu.autodiff()]
});

const OFFSETS: [i32; 4] = [0, 4, 5, 12];
const ROWS: usize = 12;
/// Neither a multiple of the SIMD width nor less than it.
const WIDTH: usize = 19;

fn sequences() -> impl Iterator<Item = std::ops::Range<usize>> {
    OFFSETS.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

/// Compares values, then the gradients of a random weighted sum of the values.
fn check(
    shapes: &[[usize; 2]],
    fused: impl Fn(Vec<Tensor<2>>, &Device) -> Tensor<1>,
    naive: impl Fn(&[Vec<f64>]) -> Vec<f64>,
) {
    check_within(1e-5, shapes, fused, naive);
}

pub fn check_within(
    tolerance: f32,
    shapes: &[[usize; 2]],
    fused: impl Fn(Vec<Tensor<2>>, &Device) -> Tensor<1>,
    naive: impl Fn(&[Vec<f64>]) -> Vec<f64>,
) {
    let mut rng = rng(1);
    let mut random =
        |count| (0..count).map(|_| f64::from(rng.random_range(-3.0f32..3.0))).collect::<Vec<_>>();
    let single = |values: &[f64]| values.iter().map(|&x| x as f32).collect::<Vec<_>>();
    let inputs: Vec<_> = shapes.iter().map(|[rows, width]| random(rows * width)).collect();
    let expected = naive(&inputs);
    let weights = random(expected.len());
    let slope = |input: usize, at: usize| {
        let moved = |by: f64| {
            let mut inputs = inputs.clone();
            inputs[input][at] += by;
            naive(&inputs).iter().zip(&weights).map(|(y, weight)| y * weight).sum::<f64>()
        };
        ((moved(1e-6) - moved(-1e-6)) / 2e-6) as f32
    };

    for device in &*DEVICES {
        let tensor = |(values, shape): (&Vec<f64>, &[usize; 2])| {
            Tensor::<2>::from_data(TensorData::new(single(values), *shape), device).require_grad()
        };
        let tensors: Vec<_> = inputs.iter().zip(shapes).map(tensor).collect();
        // The same values in column-major memory, which a kernel must not misread.
        let strided = tensors.iter().map(|tensor| {
            let [rows, width] = tensor.dims();
            tensor.clone().transpose().reshape([rows * width]).reshape([width, rows]).transpose()
        });
        // With no gradient to keep, other kernels run.
        let answer = fused(strided.clone().map(Tensor::inner).collect(), &device.clone().inner());
        assert_close(&answer.try_to_vec_as::<f32>().unwrap(), &single(&expected), tolerance);
        let found = fused(strided.collect(), device);
        assert_close(&found.try_to_vec_as::<f32>().unwrap(), &single(&expected), tolerance);
        let gradients =
            (found * Tensor::from_data(single(&weights).as_slice(), device)).sum().backward();
        for (input, tensor) in tensors.iter().enumerate() {
            let slopes: Vec<_> = (0..inputs[input].len()).map(|at| slope(input, at)).collect();
            assert_close(
                &tensor.grad(&gradients).unwrap().try_to_vec_as::<f32>().unwrap(),
                &slopes,
                2.0 * tolerance,
            );
        }
    }
}

#[test]
fn sru_scan_and_its_gradient() {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    check(
        &[[ROWS, 3 * WIDTH], [ROWS, WIDTH], [3, WIDTH]],
        |inputs, device| {
            let [gates, skip, start] = inputs.try_into().unwrap();
            sru_scan(gates, skip, start, Tensor::from_data(OFFSETS, device)).0.reshape([-1])
        },
        |inputs| {
            let mut outputs = vec![0.0; ROWS * WIDTH];
            for (sequence, rows) in sequences().enumerate() {
                for i in 0..WIDTH {
                    let mut c = inputs[2][sequence * WIDTH + i];
                    for t in rows.clone() {
                        let [x, f, r] = [0, 1, 2].map(|gate| inputs[0][(3 * t + gate) * WIDTH + i]);
                        c = sigmoid(f) * c + (1.0 - sigmoid(f)) * x;
                        outputs[t * WIDTH + i] =
                            sigmoid(r) * c.tanh() + (1.0 - sigmoid(r)) * inputs[1][t * WIDTH + i];
                    }
                }
            }
            outputs
        },
    );
}

#[test]
fn sequence_max_and_its_gradient() {
    check(
        &[[ROWS, WIDTH]],
        |mut inputs, device| {
            sequence_max(inputs.remove(0), Tensor::from_data(OFFSETS, device)).reshape([-1])
        },
        |inputs| {
            let column = |rows: std::ops::Range<usize>, i| {
                rows.map(|t| inputs[0][t * WIDTH + i]).fold(f64::MIN, f64::max)
            };
            sequences().flat_map(|rows| (0..WIDTH).map(move |i| column(rows.clone(), i))).collect()
        },
    );
}

#[test]
fn cross_entropy_and_its_gradient() {
    let targets = [0, 18, 7, 7];
    check(
        &[[4, WIDTH]],
        |mut inputs, device| cross_entropy(inputs.remove(0), Tensor::from_data(targets, device)),
        |inputs| {
            let loss = |(row, target): (&[f64], i32)| {
                row.iter().map(|x| x.exp()).sum::<f64>().ln() - row[target as usize]
            };
            inputs[0].chunks(WIDTH).zip(targets).map(loss).collect()
        },
    );
}

#[test]
fn extreme_inputs_saturate() {
    for device in &*DEVICES {
        let gates = Tensor::from_data([[1e4, -1e4, 1e4], [5.0, 1e4, -1e4]], device);
        let (skip, start) =
            (Tensor::from_data([[2.0], [3.0]], device), Tensor::zeros([1, 1], device));
        let (outputs, cells) = sru_scan(gates, skip, start, Tensor::from_data([0, 2], device));
        assert_close(&outputs.try_to_vec_as::<f32>().unwrap(), &[1.0, 3.0], 1e-6);
        assert_close(&cells.try_to_vec_as::<f32>().unwrap(), &[1e4, 1e4], 1e-2);

        let loss =
            cross_entropy(Tensor::from_data([[1e3, -1e3]], device), Tensor::from_data([1], device));
        assert_close(&loss.try_to_vec_as::<f32>().unwrap(), &[2e3], 1e-3);
    }
}
