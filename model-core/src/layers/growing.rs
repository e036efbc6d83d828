//! A matrix that takes more rows without being copied.

use burn::prelude::*;

/// A clone shares the rows until either of the two takes more.
#[derive(Clone, Default)]
pub struct Growing {
    buffer: Option<Tensor<2>>,
    count: usize,
}

impl Growing {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn truncate(&mut self, count: usize) {
        self.count = self.count.min(count);
    }

    pub fn push(&mut self, rows: Tensor<2>) {
        let (first, [added, width]) = (self.count, rows.dims());
        self.count += added;
        // A pass that reads everything at once, as in training, needs no room to grow.
        let Some(mut buffer) = self.buffer.take().filter(|_| first > 0) else {
            self.buffer = Some(rows);
            return;
        };
        let room = buffer.dims()[0];
        if room < self.count {
            let larger = Tensor::empty([self.count + self.count / 4 + 64, width], &rows.device());
            buffer = larger.slice_assign(s![..room, ..], buffer);
        }
        self.buffer = Some(buffer.slice_assign(s![first..self.count, ..], rows));
    }

    /// The rows, of which there is one at least, and then spare ones that hold anything.
    pub fn buffer(&self) -> Tensor<2> {
        self.buffer.clone().expect("rows were pushed")
    }
}
