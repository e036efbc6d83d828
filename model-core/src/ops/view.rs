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
    /// From the start of one row to the next.
    pub stride: usize,
    first: usize,
}

impl View {
    /// With no gap between the rows.
    pub fn new(tensor: FlexTensor) -> Self {
        let shape = tensor.shape();
        let (rows, width) = (shape[0], shape.num_elements() / shape[0]);
        Self { tensor: tensor.to_contiguous(), rows, width, stride: width, first: 0 }
    }

    /// Some columns of a wider matrix are read where they lie.
    pub fn with_gaps(tensor: FlexTensor) -> Self {
        let (layout, shape) = (tensor.layout(), tensor.shape());
        match layout.strides()[..] {
            [stride, 1] if stride > 0 => {
                let (first, stride) = (layout.start_offset(), stride as usize);
                Self { tensor, rows: shape[0], width: shape[1], stride, first }
            }
            _ => Self::new(tensor),
        }
    }

    /// From the first row to the last, with any gaps.
    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &self.tensor.storage()[self.first..][..(self.rows - 1) * self.stride + self.width]
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.tensor.storage()[self.first + index * self.stride..][..self.width]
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
