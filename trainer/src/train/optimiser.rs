//! AdamW, with its state kept by weight name so that it fits in a checkpoint, and with
//! gradients clipped by their joint norm.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use burn::module::Param;
use burn::optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer};
use burn::prelude::*;
use burn::tensor::{DType, Gradients};
use model_core::parameters::{Edit, Parameters, Tensors};
use model_core::pretrained::BASE_PREFIX;

use crate::recipe::Training;

const MAX_GRADIENT_NORM: f32 = 1.0;
const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const MOMENT_PREFIXES: [&str; 2] = ["adam.1.", "adam.2."];

/// Flattened, by the name of each weight tensor.
pub type NamedGradients = BTreeMap<String, Tensor<1>>;

pub struct Optimiser {
    adam: AdamW,
    weight_decay: f32,
    /// For new weights, and for those from a checkpoint.
    learning_rates: [f64; 2],
    /// Flattened, like the gradients, so that one map holds every rank.
    states: BTreeMap<String, AdamWState<1>>,
}

struct TakeGradients {
    tape: Gradients,
    named: NamedGradients,
}

impl Edit for TakeGradients {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let gradient = weights.val().grad_remove(&mut self.tape);
        self.named.extend(gradient.map(|gradient| (name.into(), gradient.reshape([-1]))));
        weights
    }
}

/// The gradient of `loss` for each of the network's weights.
pub fn gradients(network: &impl Parameters, loss: &Tensor<1>) -> NamedGradients {
    let mut take = TakeGradients { tape: loss.backward(), named: BTreeMap::new() };
    network.clone().edit(&mut take);
    take.named
}

struct Update<'a> {
    optimiser: &'a mut Optimiser,
    /// Whether to follow the gradient as it is, and leave Adam's state alone.
    plain: bool,
    gradients: NamedGradients,
    scale: f32,
    pace: f64,
}

impl Edit for Update<'_> {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let Some(gradient) = self.gradients.remove(name) else { return weights };
        let optimiser = &mut *self.optimiser;
        let rate = self.pace * optimiser.learning_rates[usize::from(name.starts_with(BASE_PREFIX))];
        weights.map(|weights| {
            let (shape, flat) = (weights.shape(), weights.inner().reshape([-1]));
            let state = optimiser.states.remove(name);
            let (flat, state) = if self.plain {
                (flat - gradient * (self.scale * rate as f32), state)
            } else if flat.device() == Device::flex() {
                optimiser.in_one_pass(rate, flat, gradient, self.scale, state)
            } else {
                optimiser.adam.step(rate, flat, gradient * self.scale, state)
            };
            optimiser.states.extend(state.map(|state| (name.into(), state)));
            Tensor::from_inner(flat.reshape(shape)).require_grad()
        })
    }
}

type State = Option<AdamWState<1>>;

fn state(time: usize, [moment_1, moment_2]: [Tensor<1>; 2]) -> AdamWState<1> {
    AdamWState { momentum: AdaptiveMomentumState { time, moment_1, moment_2, max_moment_2: None } }
}

impl Optimiser {
    pub fn new(training: &Training) -> Self {
        let Training { weight_decay, learning_rate, base_learning_rate, .. } = *training;
        Self::with_rates([learning_rate, base_learning_rate.unwrap_or(learning_rate)], weight_decay)
    }

    pub fn with_rates(learning_rates: [f64; 2], weight_decay: f32) -> Self {
        let adam = AdamWConfig::new().with_beta_1(BETAS[0]).with_beta_2(BETAS[1]);
        Self {
            adam: adam.with_epsilon(EPSILON).with_weight_decay(weight_decay).build(),
            weight_decay,
            learning_rates,
            states: BTreeMap::new(),
        }
    }

    /// Burn's step on `gradient * scale`, which on the CPU would make some fourteen passes.
    fn in_one_pass(
        &self,
        rate: f64,
        weights: Tensor<1>,
        gradient: Tensor<1>,
        scale: f32,
        before: State,
    ) -> (Tensor<1>, State) {
        let (time, moments) = match before {
            Some(AdamWState { momentum }) => {
                (momentum.time + 1, [momentum.moment_1, momentum.moment_2])
            }
            None => (1, [weights.zeros_like(), weights.zeros_like()]),
        };
        let (mut weights, mut moments, gradient) =
            (weights.into_data(), moments.map(Tensor::into_data), gradient.into_data());
        let [first, second] =
            moments.each_mut().map(|data| data.as_mut_slice::<f32>().expect("floats"));
        let [mean_share, square_share] = BETAS.map(|beta| 1.0 - beta.powf(time as f32));
        let (kept, step) =
            (1.0 - rate as f32 * self.weight_decay, rate as f32 / mean_share * square_share.sqrt());
        let epsilon = EPSILON * square_share.sqrt();
        let values = weights
            .as_mut_slice::<f32>()
            .expect("floats")
            .iter_mut()
            .zip(gradient.as_slice::<f32>().expect("floats"));
        for ((weight, gradient), (first, second)) in values.zip(first.iter_mut().zip(second)) {
            let gradient = gradient * scale;
            *first = BETAS[0] * *first + (1.0 - BETAS[0]) * gradient;
            *second = BETAS[1] * *second + (1.0 - BETAS[1]) * gradient * gradient;
            *weight = *weight * kept - step * *first / (second.sqrt() + epsilon);
        }
        let tensor = |data| Tensor::from_data(data, &Device::flex());
        (tensor(weights), Some(state(time, moments.map(tensor))))
    }

    /// `pace` is the share of the learning rates to use.
    pub fn step<P: Parameters>(
        &mut self,
        network: &mut P,
        loss: &Tensor<1>,
        pace: f64,
    ) -> Result<()> {
        let gradients = gradients(network, loss);
        self.follow(network, gradients, pace, false)
    }

    /// A step of stochastic gradient descent.
    pub fn plain_step<P: Parameters>(
        &mut self,
        network: &mut P,
        loss: &Tensor<1>,
        pace: f64,
    ) -> Result<()> {
        let gradients = gradients(network, loss);
        self.follow(network, gradients, pace, true)
    }

    /// Either kind of step, from gradients that are worked out already.
    pub fn follow<P: Parameters>(
        &mut self,
        network: &mut P,
        gradients: NamedGradients,
        pace: f64,
        plain: bool,
    ) -> Result<()> {
        let squares = gradients.values().map(|gradient| gradient.clone().square().sum()).collect();
        let norm = Tensor::cat(squares, 0).sum().try_into_scalar::<f32>()?.sqrt();
        ensure!(norm.is_finite(), "the gradient is not finite; try a lower learning_rate");
        let scale = (MAX_GRADIENT_NORM / norm).min(1.0);
        *network =
            network.clone().edit(&mut Update { optimiser: self, plain, gradients, scale, pace });
        Ok(())
    }

    pub fn moments(&self) -> Tensors {
        let mut tensors = Tensors::new();
        for (name, AdamWState { momentum }) in &self.states {
            for (prefix, moment) in
                MOMENT_PREFIXES.iter().zip([&momentum.moment_1, &momentum.moment_2])
            {
                tensors.insert(format!("{prefix}{name}"), moment.to_data());
            }
        }
        tensors
    }

    /// Takes the moments after `steps` steps out of `tensors`, leaving the weights.
    pub fn restore(&mut self, tensors: &mut Tensors, steps: usize, device: &Device) -> Result<()> {
        if steps == 0 {
            return Ok(());
        }
        let weights = tensors.iter().filter(|(name, data)| {
            data.dtype() != DType::U8 && !MOMENT_PREFIXES.iter().any(|p| name.starts_with(p))
        });
        let sizes: Vec<_> =
            weights.map(|(name, data)| (name.clone(), data.num_elements())).collect();
        for (name, size) in sizes {
            let [first, second] = MOMENT_PREFIXES.map(|prefix| {
                let data = tensors
                    .remove(&format!("{prefix}{name}"))
                    .filter(|data| **data.shape() == [size]);
                let data =
                    data.with_context(|| format!("the optimiser's state for {name} is damaged"));
                data.map(|data| Tensor::from_data(data, device))
            });
            self.states.insert(name, state(steps, [first?, second?]));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::Recipe;

    #[test]
    fn one_pass_matches_burn() {
        let optimiser = Optimiser::new(&Recipe::load("ncm".as_ref(), &[]).unwrap().training);
        let tensor = |values: [f32; 4]| Tensor::<1>::from_data(values, &Device::flex());
        let start = (tensor([1.0, -2.0, 0.5, 0.0]), None);
        let (mut ours, mut burns) = (start.clone(), start);
        for gradient in
            [[0.3, -1.0, 0.0, 1e-8], [-0.2, -3.0, 0.0, 2e-8], [0.1, 0.5, 4.0, 0.0]].map(tensor)
        {
            ours = optimiser.in_one_pass(0.1, ours.0, gradient.clone(), 0.5, ours.1);
            burns = optimiser.adam.step(0.1, burns.0, gradient * 0.5, burns.1);
            assert!((ours.0.clone() - burns.0.clone()).abs().max().into_scalar::<f32>() < 1e-5);
        }
    }
}
