//! The transformers' operations, checked as `operations.rs` checks the rest.

use std::ops::Range;

use burn::prelude::*;
use model_core::ops::{Rotation, attention, dropout, gelu, layer_norm, linear, rms_norm, swiglu};

use crate::operations::check_within;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn linear_and_its_gradient() {
    // Odd sizes, past one block of rows. Outputs are of the order of 10, and gradients of 30.
    let (rows, inputs, outputs) = (99, 7, 19);
    check_within(
        0.01,
        &[[rows, inputs], [outputs, inputs], [1, outputs]],
        |x, _| linear(x[0].clone(), x[1].clone(), Some(x[2].clone())).reshape([-1]),
        |x| {
            let row = |row| {
                x[1].chunks(inputs).zip(&x[2]).map(move |(weights, bias)| dot(row, weights) + bias)
            };
            x[0].chunks(inputs).flat_map(row).collect()
        },
    );
}

#[test]
fn norms_and_their_gradients() {
    let naive = |x: &[Vec<f64>]| {
        let mut outputs = Vec::new();
        for row in x[0].chunks(19) {
            let mean = if x.len() == 3 { row.iter().sum::<f64>() / 19.0 } else { 0.0 };
            let spread = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 19.0 + 0.1).sqrt();
            outputs.extend((0..19).map(|i| {
                (row[i] - mean) / spread * x[1][i] + x.get(2).map_or(0.0, |bias| bias[i])
            }));
        }
        outputs
    };
    let shapes = [[5, 19], [1, 19], [1, 19]];
    check_within(
        1e-5,
        &shapes,
        |x, _| layer_norm(x[0].clone(), x[1].clone(), x[2].clone(), 0.1).reshape([-1]),
        naive,
    );
    check_within(
        1e-5,
        &shapes[..2],
        |x, _| rms_norm(x[0].clone(), x[1].clone(), 0.1).reshape([-1]),
        naive,
    );
}

#[test]
fn activations_and_their_gradients() {
    // The normal distribution function, by its series.
    let below = |x: f64| {
        let terms = (0..60)
            .scan(x, |term, n| Some(std::mem::replace(term, *term * x * x / f64::from(2 * n + 3))));
        0.5 + terms.sum::<f64>() * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
    };
    check_within(
        1e-5,
        &[[3, 19]],
        |x, _| gelu(x[0].clone()).reshape([-1]),
        |x| x[0].iter().map(|&x| x * below(x)).collect(),
    );
    check_within(
        1e-5,
        &[[3, 38]],
        |x, _| swiglu(x[0].clone()).reshape([-1]),
        |x| {
            x[0].chunks(38)
                .flat_map(|row| (0..19).map(|i| row[i] / (1.0 + (-row[i]).exp()) * row[19 + i]))
                .collect()
        },
    );
}

#[test]
fn rotation_and_its_gradient() {
    let positions = [0, 7, 300];
    let rotation = Rotation::new(positions.into_iter(), 100.0, 4, 2);
    check_within(
        1e-5,
        &[[3, 12]],
        |x, _| rotation.apply(x[0].clone()).reshape([-1]),
        |x| {
            let mut y = x[0].clone();
            for (row, position) in y.chunks_mut(12).zip(positions) {
                for (first, rate) in [(0, 1.0), (1, 0.1), (4, 1.0), (5, 0.1)] {
                    let ((sin, cos), a, b) =
                        ((rate * position as f64).sin_cos(), row[first], row[first + 2]);
                    (row[first], row[first + 2]) = (a * cos - b * sin, b * cos + a * sin);
                }
            }
            y
        },
    );
}

#[test]
fn attention_and_its_gradient() {
    let seen: [&[Range<usize>]; 3] = [&[0..1, 1..2], &[0..2, 5..13], &[3..4, 12..13]];
    // Four heads in two groups, at a size with a kernel of its own and at one without.
    for size in [32, 10] {
        check_within(
            5e-5,
            &[[3, 4 * size], [13, 4 * size]],
            |x, _| {
                attention(
                    x[0].clone(),
                    x[1].clone(),
                    &seen.iter().map(|keys| keys.to_vec()).collect(),
                    size,
                )
                .reshape([-1])
            },
            |x| {
                let part = |key: usize, part: usize| &x[1][(4 * key + part) * size..][..size];
                let mut outputs = Vec::new();
                for (n, query) in x[0].chunks(size).enumerate() {
                    let (keys, group) = (|| seen[n / 4].iter().cloned().flatten(), n % 4 / 2);
                    let weights: Vec<_> = keys()
                        .map(|key| (dot(query, part(key, group)) / (size as f64).sqrt()).exp())
                        .collect();
                    let mixed = |i: usize| {
                        keys()
                            .zip(&weights)
                            .map(|(key, weight)| weight * part(key, 2 + group)[i])
                            .sum::<f64>()
                    };
                    outputs.extend((0..size).map(|i| mixed(i) / weights.iter().sum::<f64>()));
                }
                outputs
            },
        );
    }
}

#[test]
fn dropout_drops_its_share_and_passes_the_gradient_through_the_rest() {
    let x = Tensor::<2>::ones([100, 100], &Device::flex().autodiff()).require_grad();
    let y = dropout(x.clone(), 0.2);
    let values = y.try_to_vec_as::<f32>().unwrap();
    assert!(values.iter().all(|value| [0.0, 1.25].contains(value)));
    assert!((1700..2300).contains(&values.iter().filter(|&&value| value == 0.0).count()));
    assert_eq!(x.grad(&y.sum().backward()).unwrap().try_to_vec_as::<f32>().unwrap(), values);
    assert_ne!(dropout(x.clone(), 0.2).try_to_vec_as::<f32>().unwrap(), values);
    assert_eq!(dropout(x.inner(), 0.2).sum().into_scalar::<f32>(), 10_000.0);
}
