//! A matrix that a model file may hold quantised.

use std::sync::Arc;

use burn::module::{Initializer, Param};
use burn::prelude::*;

use super::select_rows;
use crate::ops::{Frozen, Quantised, Terms, linear};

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
    pub frozen: Frozen,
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
        self.quantised =
            Some(Arc::new(Stored { name, frozen: Frozen::new(values.into(), device) }));
    }

    /// Burn moves only the floats.
    pub(crate) fn move_quantised(&mut self, device: &Device) {
        if let Some(stored) = &mut self.quantised {
            let frozen = Frozen::new(stored.frozen.values.clone(), device.clone());
            *stored = Arc::new(Stored { name: stored.name.clone(), frozen });
        }
    }

    fn dense(&self) -> Tensor<2> {
        self.weight.as_ref().expect("dense unless quantised").val()
    }

    /// `[rows, inputs]` → `[rows, outputs]`.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.forward_with(x, Terms { plus: self.bias.as_ref().map(Param::val), low_rank: None })
    }

    /// With `terms` in place of its bias.
    pub fn forward_with(&self, x: Tensor<2>, terms: Terms) -> Tensor<2> {
        match &self.quantised {
            Some(stored) => stored.frozen.forward(x, terms),
            None => terms.around(x, |x, bias| linear(x, self.dense(), bias)),
        }
    }

    pub fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
        match &self.quantised {
            Some(stored) => stored.frozen.rows(rows),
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
