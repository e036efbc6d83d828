//! Rotary position embedding, pairing each half of a head with the other as Llama does.

use std::sync::{Arc, OnceLock};

use burn::prelude::*;

use super::kernel::{Kernel, on_cpu, run};
use super::view::{View, by_rows};

#[derive(Clone, Debug)]
pub struct Rotation {
    /// For each row, the cosines of half a head and then the sines.
    table: Arc<[f32]>,
    uploaded: OnceLock<Tensor<2>>,
    head_size: usize,
    /// The leading heads of a row that are turned; the rest pass through.
    heads: usize,
}

impl Rotation {
    pub fn new(
        positions: impl Iterator<Item = usize>,
        theta: f64,
        head_size: usize,
        heads: usize,
    ) -> Self {
        let rates: Vec<_> =
            (0..head_size / 2).map(|i| theta.powf(-2.0 * i as f64 / head_size as f64)).collect();
        let row = |position: usize| {
            let angles = || rates.iter().map(move |rate| rate * position as f64);
            angles().map(f64::cos).chain(angles().map(f64::sin)).map(|value| value as f32)
        };
        Self {
            table: positions.flat_map(row).collect(),
            uploaded: OnceLock::new(),
            head_size,
            heads,
        }
    }

    /// `x` has a row for each position, and more heads than are turned.
    pub fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        if on_cpu(&x) {
            return run(self.clone(), [x]);
        }
        let ([rows, width], half, turned) =
            (x.dims(), self.head_size / 2, self.heads * self.head_size);
        let halves = |heads: Tensor<3>| [0, half].map(|first| heads.clone().narrow(2, first, half));
        let data = || TensorData::new(self.table.to_vec(), [rows, self.head_size]);
        let table = self.uploaded.get_or_init(|| Tensor::from_data(data(), &x.device())).clone();
        #[cfg(feature = "wgpu")]
        if super::kernel::is_plain(&x) {
            return super::gpu::transformer::rotate(x, table, turned);
        }
        let [cos, sin] = halves(table.reshape([rows, 1, self.head_size]));
        let [a, b] =
            halves(x.clone().narrow(1, 0, turned).reshape([rows, self.heads, self.head_size]));
        let pair = vec![a.clone() * cos.clone() - b.clone() * sin.clone(), b * cos + a * sin];
        Tensor::cat(
            vec![Tensor::cat(pair, 2).reshape([rows, turned]), x.narrow(1, turned, width - turned)],
            1,
        )
    }

    fn turn(&self, x: &View, direction: f32) -> Vec<f32> {
        let (size, half) = (self.head_size, self.head_size / 2);
        by_rows(
            x.rows,
            x.width,
            #[inline(always)]
            |row, y| {
                y.copy_from_slice(x.row(row));
                let (cos, sin) = self.table[row * size..][..size].split_at(half);
                for head in y.chunks_exact_mut(size).take(self.heads) {
                    let (a, b) = head.split_at_mut(half);
                    for ((a, b), (cos, sin)) in a.iter_mut().zip(b).zip(cos.iter().zip(sin)) {
                        let sin = direction * sin;
                        (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                    }
                }
            },
        )
    }
}

impl Kernel for Rotation {
    fn forward(&self, inputs: &[View]) -> Vec<f32> {
        self.turn(&inputs[0], 1.0)
    }

    #[cfg(feature = "train")]
    fn backward(&self, _: &[View], grad: &View, _: [bool; 3]) -> Vec<Vec<f32>> {
        vec![self.turn(grad, -1.0)]
    }
}
