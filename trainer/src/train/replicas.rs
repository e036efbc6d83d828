//! One step on several devices, by the workers of Burn's multi-device training.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use burn::data::dataloader::{DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::optim::GradientsParams;
use burn::prelude::*;
use burn::tensor::ExecutionError;
use burn::train::train::MultiDevicesTrainStep;
use burn::train::{InferenceStep, ItemLazy, TrainOutput, TrainStep};
use model_core::Model;
use model_core::models::{Batch, Network};

use super::optimiser::{NamedGradients, gradients};

#[derive(Module, Debug)]
struct Learner {
    network: Network,
}

struct Share {
    batch: Batch,
    /// Its part of the whole batch's words.
    weight: f32,
    /// On the worker's device. Burn moves only the floats, so this has the quantised matrices.
    copy: Network,
}

struct Learnt(Tensor<1>, NamedGradients);

impl ItemLazy for Learnt {
    fn sync(self) -> std::result::Result<Self, ExecutionError> {
        Ok(self)
    }
}

impl TrainStep for Learner {
    type Input = Share;
    type Output = Learnt;

    fn step(&self, share: Share) -> TrainOutput<Learnt> {
        let mut network = self.network.clone();
        network.share_quantised(&share.copy);
        let loss = network.abilities().loss(&share.batch) * share.weight;
        let named = gradients(&network, &loss);
        // The optimiser knows weights by name, and Burn's map by id.
        TrainOutput { grads: GradientsParams::new(), item: Learnt(loss.inner(), named) }
    }
}

/// The workers ask for it, and never call it.
impl InferenceStep for Learner {
    type Input = ();
    type Output = ();

    fn step(&self, (): ()) {}
}

struct Loader(Option<Share>);

impl Iterator for Loader {
    type Item = std::result::Result<Share, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl DataLoaderIterator<Share> for Loader {
    fn progress(&self) -> Progress {
        Progress::new(1, 1, None)
    }
}

pub struct Replicas {
    workers: MultiDevicesTrainStep<Learner>,
    devices: Vec<Device>,
    copies: Vec<Network>,
}

impl Replicas {
    /// `model` is on the first of `devices`.
    pub fn new(model: &Model, devices: Vec<Device>) -> Result<Self> {
        let copy = |device| {
            Ok(Model::with_weights(model.card.clone(), model.network.weights(), device)?.network)
        };
        let copies = devices.iter().map(copy).collect::<Result<_>>()?;
        Ok(Self { workers: MultiDevicesTrainStep::new(&devices), devices, copies })
    }

    /// Deals `batch` to the devices. Returns the mean loss and gradients, on the first.
    pub fn learn(&self, network: &Network, batch: &Batch) -> Result<(f32, NamedGradients)> {
        let mut shares = batch.deal(self.devices.len()).into_iter();
        let loader = |copy: &Network| {
            let share = |own: Batch| Share {
                weight: own.words() as f32 / batch.words() as f32,
                batch: own,
                copy: copy.clone(),
            };
            Box::new(Loader(shares.next().map(share))) as Box<dyn DataLoaderIterator<Share>>
        };
        let mut loaders: Vec<_> = self.copies.iter().map(loader).collect();
        let (outputs, _) = self
            .workers
            .step(&mut loaders, &Learner { network: network.clone() })
            .map_err(|error| anyhow!("{error}"))?;
        let (main, mut loss, mut sums) =
            (self.devices[0].clone().inner(), 0.0, BTreeMap::<_, Tensor<1>>::new());
        for Learnt(own, named) in outputs.into_iter().map(|done| done.output.item) {
            loss += own.try_into_scalar::<f32>()?;
            for (name, gradient) in named {
                let sum =
                    sums.remove(&name).into_iter().fold(gradient.to_device(&main), Tensor::add);
                sums.insert(name, sum);
            }
        }
        Ok((loss, sums))
    }
}
