//! Quantised matrices: their stored form, and products with them.

use std::sync::Arc;

use burn::prelude::*;
use model_core::ops::{BITS, Frozen, Quantised, Terms, quantise};
use rand::RngExt;

use crate::operations::DEVICES;
use crate::{assert_close, rng};

/// Bell-shaped, with a variance of 1.
fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = rng(seed);
    (0..count).map(|_| (0..3).map(|_| rng.random_range(-1.0..1.0)).sum()).collect()
}

#[test]
fn each_bit_halves_the_error_and_the_bytes_survive_a_round_trip() {
    let (shape, values) = ([21, 75], random(21 * 75, 1));
    for bits in BITS {
        let bytes = quantise(&values, 75, |_| bits);
        assert_eq!(bytes.len(), 21 * (5 + 3 + (75 * usize::from(bits)).div_ceil(8)));
        let matrix = Quantised::from_bytes(&bytes, shape).unwrap();
        assert_eq!(matrix.to_bytes(), bytes);
        let squares: f32 =
            matrix.rows(0..21).iter().zip(&values).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (squares / values.len() as f32).sqrt();
        assert!(error < 1.5 / f32::from(1u8 << bits), "{bits} bits: {error}");
    }
}

#[test]
fn the_stored_form_is_as_documented() {
    // Two bits, a scale of 0.5, a step of -2, and the codes 0, 1, 2, 3 and 1.
    let bytes = [&[2][..], &0.5f32.to_le_bytes(), &[-2i8 as u8, 0b1110_0100, 0b01]].concat();
    assert_eq!(
        Quantised::from_bytes(&bytes, [1, 5]).unwrap().rows([0]),
        [127.0, 50.0, 0.0, -50.0, 50.0]
    );
    for length in 0..bytes.len() {
        assert!(Quantised::from_bytes(&bytes[..length], [1, 5]).is_none());
    }
    for wrong in [[&bytes[..], &[0]].concat(), [&[9], &bytes[1..]].concat()] {
        assert!(Quantised::from_bytes(&wrong, [1, 5]).is_none());
    }
}

#[test]
fn products_and_gradients_match_floats_whatever_the_outliers() {
    let (rows, inputs, outputs, device) = (5, 4001, 19, Device::flex().autodiff());
    let (mut weights, mut x) = (random(outputs * inputs, 2), random(rows * inputs, 3));
    // The largest sum there can be, a row of zeros, and one value that dwarfs its row.
    for values in [&mut weights, &mut x] {
        values[..inputs].fill(1.0);
        values[inputs..2 * inputs].fill(0.0);
        values[2 * inputs] = 300.0;
    }
    let matrix = Arc::new(
        Quantised::from_bytes(&quantise(&weights, inputs, |_| 4), [outputs, inputs]).unwrap(),
    );
    let tensor =
        |values, shape: [usize; 2]| Tensor::<2>::from_data(TensorData::new(values, shape), &device);
    let (x, dense) = (
        tensor(x, [rows, inputs]).require_grad(),
        tensor(matrix.rows(0..outputs), [outputs, inputs]),
    );
    let towards = tensor(random(rows * outputs, 4), [rows, outputs]);
    let [found, expected] = [
        Frozen::new(matrix, device.clone()).forward(x.clone(), Terms::default()),
        x.clone().matmul(dense.clone().transpose()),
    ]
    .map(|y| {
        let gradient = x.grad(&(y.clone() * towards.clone()).sum().backward()).unwrap();
        [y.try_to_vec_as::<f32>().unwrap(), gradient.try_to_vec_as::<f32>().unwrap()]
    });
    let lengths = |rows: Tensor<2>| rows.square().sum_dim(1).sqrt();
    let sizes = (lengths(x) * lengths(dense).transpose()).try_to_vec_as::<f32>().unwrap();
    for ((found, expected), size) in found[0].iter().zip(&expected[0]).zip(sizes) {
        // Equal values all round the same way, which costs the first row more.
        let tolerance = 1e-3 * size + 0.02 * expected.abs();
        assert!((found - expected).abs() <= tolerance, "{found} against {expected}");
    }
    assert_close(&found[1], &expected[1], 0.05);
}

#[test]
fn answering_products_match_plain_sums_at_any_size() {
    // Rows, inputs, outputs, the rows of what is added, and the adapter's rank.
    for (rows, inputs, outputs, added, rank) in [
        (1, 64, 16, 0, 0),
        (2, 1, 1, 1, 1),
        (3, 75, 21, 3, 5),
        (4, 300, 40, 1, 16),
        (5, 33, 7, 5, 0),
        (101, 40, 35, 101, 3),
    ] {
        let bytes = quantise(&random(outputs * inputs, 1), inputs, |row| 2 + row as u8 % 6);
        let matrix = Arc::new(Quantised::from_bytes(&bytes, [outputs, inputs]).unwrap());
        let shapes = [[rows, inputs], [added, outputs], [rank, inputs], [rank, outputs]];
        let values: [_; 4] =
            std::array::from_fn(|n| random(shapes[n][0] * shapes[n][1], n as u64 + 2));
        let ([x, plus, narrow, widen], weights) = (&values, matrix.rows(0..outputs));
        let sum = |at: usize| {
            let (row, column) = (at / outputs, at % outputs);
            let with = |lines: &[f32], line: usize| {
                let pairs = x[row * inputs..][..inputs].iter().zip(&lines[line * inputs..]);
                pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
            };
            let adapted =
                (0..rank).map(|k| with(narrow, k) * f64::from(widen[k * outputs + column]));
            let plus = if added == 0 { 0.0 } else { plus[at % plus.len()] };
            (with(&weights, column) + adapted.sum::<f64>()) as f32 + plus
        };
        let expected: Vec<_> = (0..rows * outputs).map(sum).collect();
        for (device, tolerance) in DEVICES.clone().map(Device::inner).into_iter().zip([0.05, 1e-3])
        {
            let tensor = |n: usize| {
                Tensor::from_data(TensorData::new(values[n].clone(), shapes[n]), &device)
            };
            let terms = Terms {
                plus: (added > 0).then(|| tensor(1)),
                low_rank: (rank > 0).then(|| [tensor(2), tensor(3)]),
            };
            let found = Frozen::new(matrix.clone(), device.clone()).forward(tensor(0), terms);
            assert_close(&found.try_to_vec_as::<f32>().unwrap(), &expected, tolerance);
        }
    }
}
