//! Layer and root-mean-square normalisation.

use burn::module::{Initializer, Param};
use burn::prelude::*;

use super::zeros;
use crate::ops::{layer_norm, rms_norm};

#[derive(Module, Debug)]
pub struct Norm {
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<2>>>,
    epsilon: f64,
}

impl Norm {
    pub fn rms(width: usize, epsilon: f64, device: &Device) -> Self {
        Self { weight: Initializer::Ones.init([1, width], device), bias: None, epsilon }
    }

    pub fn layer(width: usize, epsilon: f64, device: &Device) -> Self {
        Self { bias: Some(zeros(1, width, device)), ..Self::rms(width, epsilon, device) }
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        match &self.bias {
            Some(bias) => layer_norm(x, self.weight.val(), bias.val(), self.epsilon as f32),
            None => rms_norm(x, self.weight.val(), self.epsilon as f32),
        }
    }
}
