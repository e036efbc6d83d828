//! A matrix that a model file may hold quantised.

use std::sync::{Arc, OnceLock};

use burn::module::{Initializer, Param};
use burn::prelude::*;

use super::{floats, select_rows};
use crate::ops::{Quantised, linear, quantised_linear};

/// Tokenisers number their pieces from the commonest down; this many count as common.
const COMMON_ROWS: usize = 16_384;

/// How a matrix is stored.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// Bits a weight in the common rows, and in the rest.
    pub bits: [u8; 2],
    /// Quantised before training, and never changed.
    pub frozen: bool,
}

impl Storage {
    pub fn trained(bits: u8) -> Self {
        Self { bits: [bits; 2], frozen: false }
    }

    pub fn frozen(bits: [u8; 2]) -> Self {
        Self { bits, frozen: true }
    }

    pub fn bits_of(&self, row: usize) -> u8 {
        self.bits[usize::from(row >= COMMON_ROWS)]
    }
}

/// `[outputs, inputs]`, or a table with a row for each token.
#[derive(Module, Debug)]
pub struct Matrix {
    /// None once it is quantised.
    pub(crate) weight: Option<Param<Tensor<2>>>,
    bias: Option<Param<Tensor<2>>>,
    #[module(skip)]
    pub(crate) storage: Storage,
    #[module(skip)]
    pub(crate) quantised: Option<Arc<Stored>>,
}

#[derive(Debug)]
pub(crate) struct Stored {
    pub name: String,
    pub values: Arc<Quantised>,
    device: Device,
    /// A GPU computes with floats.
    expanded: OnceLock<Tensor<2>>,
}

impl Stored {
    fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        floats(self.values.rows(rows), self.values.shape()[1], &self.device)
    }
}

impl Matrix {
    /// With no bias, and all zeros until a checkpoint fills it.
    pub fn blank(outputs: usize, inputs: usize, storage: Storage, device: &Device) -> Self {
        Self { weight: Some(zeros(outputs, inputs, device)), bias: None, storage, quantised: None }
    }

    /// With a bias.
    pub fn random(outputs: usize, inputs: usize, storage: Storage, device: &Device) -> Self {
        let (weight, bias) =
            (Some(random(outputs, inputs, device)), Some(zeros(1, outputs, device)));
        Self { weight, bias, storage, quantised: None }
    }

    pub(crate) fn set_quantised(&mut self, name: String, values: Quantised) {
        let device = self.weight.take().expect("quantised once").lazy_device();
        let stored = Stored { name, values: Arc::new(values), device, expanded: OnceLock::new() };
        self.quantised = Some(Arc::new(stored));
    }

    fn dense(&self) -> Tensor<2> {
        match &self.quantised {
            Some(stored) => {
                stored.expanded.get_or_init(|| stored.rows(0..stored.values.shape()[0])).clone()
            }
            None => self.weight.as_ref().expect("dense unless quantised").val(),
        }
    }

    fn for_cpu(&self) -> Option<&Stored> {
        self.quantised.as_deref().filter(|stored| stored.device.clone().inner() == Device::flex())
    }

    /// `[rows, inputs]` → `[rows, outputs]`.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let bias = self.bias.as_ref().map(Param::val);
        match self.for_cpu() {
            Some(stored) => quantised_linear(x, &stored.values, bias),
            None => linear(x, self.dense(), bias),
        }
    }

    pub fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        match self.for_cpu() {
            Some(stored) => stored.rows(rows),
            None => select_rows(self.dense(), rows),
        }
    }
}

pub fn zeros(rows: usize, width: usize, device: &Device) -> Param<Tensor<2>> {
    Initializer::Zeros.init([rows, width], device)
}

pub fn random(outputs: usize, inputs: usize, device: &Device) -> Param<Tensor<2>> {
    let bound = (inputs as f64).sqrt().recip();
    Initializer::Uniform { min: -bound, max: bound }.init([outputs, inputs], device)
}
