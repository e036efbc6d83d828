//! Shortlists, on the CPU and on wgpu, against sorting and summing in 64 bits.

use burn::prelude::*;
use model_core::ops::shortlist::{Ask, Mask, Pick, shortlist};
use pollster::block_on;
use rand::RngExt;

use crate::operations::DEVICES;
use crate::{assert_close, rng};

#[test]
fn the_best_and_the_drawn_tokens_are_those_of_a_naive_search() {
    let mut rng = rng(3);
    // How many tokens there are, and how many of them the mask covers.
    for (size, covered) in [(700, 690), (9, 9), (5, 1)] {
        // Coarse values, so that there are ties.
        let logits: Vec<_> =
            (0..8 * size).map(|_| rng.random_range(-12..12) as f32 / 4.0).collect();
        let allowed = |token: usize| token < covered && !token.is_multiple_of(3);
        let asks = [0, 2, 6].map(|row| Ask {
            row,
            excluded: (0..row).map(|_| rng.random_range(0..size as u32)).collect(),
            point: rng.random(),
        });
        let logit = |row: usize, token: usize| f64::from(logits[row * size + token]);
        let naive = |ask: &Ask, pick| {
            let is_open =
                |&token: &usize| allowed(token) && !ask.excluded.contains(&(token as u32));
            let mut open: Vec<_> = (0..size).filter(is_open).collect();
            match pick {
                Pick::Best(count) => {
                    open.sort_by(|&a, &b| logit(ask.row, b).total_cmp(&logit(ask.row, a)));
                    open.truncate(count);
                    open
                }
                Pick::Draw { temperature } => {
                    let weight =
                        |&token: &usize| (logit(ask.row, token) / f64::from(temperature)).exp();
                    let mut left = ask.point * open.iter().map(weight).sum::<f64>();
                    Vec::from_iter(open.into_iter().find(|token| {
                        left -= weight(token);
                        left < 0.0
                    }))
                }
            }
        };
        for device in DEVICES.clone().map(Device::inner) {
            let tensor = Tensor::from_data(TensorData::new(logits.clone(), [8, size]), &device);
            let mask: Mask = (0..covered).map(allowed).collect();
            for pick in [Pick::Best(20), Pick::Draw { temperature: 0.7 }] {
                let offers = block_on(shortlist(tensor.clone(), &mask, &asks, pick, 2)).unwrap();
                for (ask, offers) in asks.iter().zip(offers) {
                    let tokens: Vec<_> = offers.iter().map(|offer| offer.token as usize).collect();
                    assert_eq!(tokens, naive(ask, pick));
                    for (offer, token) in offers.iter().zip(tokens) {
                        let expected = [ask.row, ask.row + 1].map(|row| {
                            let sum: f64 = (0..size).map(|other| logit(row, other).exp()).sum();
                            (logit(row, token) - sum.ln()) as f32
                        });
                        assert_close(&offer.log_probabilities, &expected, 1e-4);
                    }
                }
            }
        }
    }
}

#[test]
fn logits_that_are_not_finite_are_refused() {
    let asks = [Ask { row: 0, excluded: Vec::new(), point: 0.5 }];
    for device in DEVICES.clone().map(Device::inner) {
        let (logits, mask) =
            (Tensor::from_data([[1.0, f32::NAN, 2.0]], &device), Mask::from_iter([true; 3]));
        assert!(block_on(shortlist(logits, &mask, &asks, Pick::Best(2), 1)).is_err());
    }
}
