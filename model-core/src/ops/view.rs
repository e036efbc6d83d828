//! A CPU tensor's values as rows.

use burn::backend::TensorMetadata;
use burn::tensor::TensorData;
use burn_flex::FlexTensor;

use super::simd::{for_blocks, vectorised};

/// A vector is a column.
pub struct View {
    tensor: FlexTensor,
    pub rows: usize,
    pub width: usize,
}

impl View {
    pub fn new(tensor: FlexTensor) -> Self {
        let shape = tensor.shape();
        let rows = shape[0];
        Self { tensor: tensor.to_contiguous(), rows, width: shape.num_elements() / rows }
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &self.tensor.storage()[..self.rows * self.width]
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.tensor.storage()[index * self.width..][..self.width]
    }
}

pub fn matrix(values: Vec<f32>, width: usize) -> FlexTensor {
    let rows = values.len() / width;
    FlexTensor::from_data(TensorData::new(values, [rows, width]))
}

/// A matrix whose rows start as zeros and are written by `fill(index, row)`. Mark `fill`
/// `#[inline(always)]`, so that it is compiled with SIMD.
pub fn by_rows(rows: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    const BLOCK: usize = 64;
    let mut values = vec![0.0; rows * width];
    for_blocks(&mut values, BLOCK * width, |block, values| {
        vectorised!({
            for (at, row) in values.chunks_exact_mut(width).enumerate() {
                fill(block * BLOCK + at, row);
            }
        });
    });
    values
}
