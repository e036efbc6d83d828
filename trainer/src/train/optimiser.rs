//! Burn's AdamW, with its state kept by weight name so that it fits in a checkpoint, and with
//! gradients clipped by their joint norm.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use burn::module::Param;
use burn::optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer};
use burn::prelude::*;
use burn::tensor::Gradients;
use model_core::models::Network;
use model_core::parameters::{Edit, Tensors};

const MAX_GRADIENT_NORM: f32 = 1.0;
const MOMENT_PREFIXES: [&str; 2] = ["adam.1.", "adam.2."];

pub struct Optimiser {
    adam: AdamW,
    /// Flattened, like the gradients, so that one map holds every rank.
    states: BTreeMap<String, AdamWState<1>>,
}

struct TakeGradients {
    tape: Gradients,
    named: BTreeMap<String, Tensor<1>>,
}

impl Edit for TakeGradients {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let gradient = weights.val().grad_remove(&mut self.tape);
        self.named.extend(gradient.map(|gradient| (name.into(), gradient.reshape([-1]))));
        weights
    }
}

/// The gradient of `loss` for each of the network's weights, flattened.
pub fn gradients(network: &Network, loss: &Tensor<1>) -> BTreeMap<String, Tensor<1>> {
    let mut take = TakeGradients { tape: loss.backward(), named: BTreeMap::new() };
    network.clone().edit(&mut take);
    take.named
}

struct Update<'a> {
    optimiser: &'a mut Optimiser,
    gradients: BTreeMap<String, Tensor<1>>,
    scale: f32,
    learning_rate: f64,
}

impl Edit for Update<'_> {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let Some(gradient) = self.gradients.remove(name) else { return weights };
        let Optimiser { adam, states } = self.optimiser;
        weights.map(|weights| {
            let (shape, flat) = (weights.shape(), weights.inner().reshape([-1]));
            let (flat, state) =
                adam.step(self.learning_rate, flat, gradient * self.scale, states.remove(name));
            states.extend(state.map(|state| (name.into(), state)));
            Tensor::from_inner(flat.reshape(shape)).require_grad()
        })
    }
}

impl Optimiser {
    pub fn new(weight_decay: f32) -> Self {
        let adam = AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(weight_decay).build();
        Self { adam, states: BTreeMap::new() }
    }

    pub fn step(
        &mut self,
        network: Network,
        loss: &Tensor<1>,
        learning_rate: f64,
    ) -> Result<Network> {
        let gradients = gradients(&network, loss);
        let squares = gradients.values().map(|gradient| gradient.clone().square().sum()).collect();
        let norm = Tensor::cat(squares, 0).sum().try_into_scalar::<f32>()?.sqrt();
        ensure!(norm.is_finite(), "the gradient is not finite; try a lower learning_rate");
        let scale = (MAX_GRADIENT_NORM / norm).min(1.0);
        Ok(network.edit(&mut Update { optimiser: self, gradients, scale, learning_rate }))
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
        let weights =
            tensors.iter().filter(|(name, _)| !MOMENT_PREFIXES.iter().any(|p| name.starts_with(p)));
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
            let momentum = AdaptiveMomentumState {
                time: steps,
                moment_1: first?,
                moment_2: second?,
                max_moment_2: None,
            };
            self.states.insert(name, AdamWState { momentum });
        }
        Ok(())
    }
}
