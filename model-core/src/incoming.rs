//! Opening a model file as it arrives, so that the file and the model are never both in memory.

use std::collections::HashMap;

use burn::prelude::*;

use crate::file::{self, Piece, Splitter};
use crate::ops::Quantised;
use crate::parameters::{Tensors, unpack};
use crate::{Error, Model, Result};

pub struct Incoming {
    device: Device,
    splitter: Splitter,
    /// From the header on.
    blank: Option<Model>,
    shapes: HashMap<String, [usize; 2]>,
    matrices: HashMap<String, Quantised>,
    floats: Tensors,
}

impl Incoming {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            splitter: Splitter::default(),
            blank: None,
            shapes: HashMap::new(),
            matrices: HashMap::new(),
            floats: Tensors::new(),
        }
    }

    /// Takes the file's next bytes.
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.splitter.push(bytes, |piece| {
            match piece {
                Piece::Header(header) => {
                    let blank = Model::blank(file::parse(header)?, &self.device)?;
                    self.shapes = blank.network.dense_shapes();
                    self.blank = Some(blank);
                }
                Piece::Tensor(stored) => {
                    match stored.quantised().zip(self.shapes.get(&stored.name)) {
                        Some((bytes, &shape)) => {
                            let matrix = unpack(&stored.name, bytes, shape)?;
                            self.matrices.insert(stored.name, matrix);
                        }
                        None => self.floats.extend([stored.decode()?]),
                    }
                }
            }
            Ok(())
        })
    }

    pub fn finish(self) -> Result<Model> {
        self.splitter.finish()?;
        let blank = self.blank.ok_or(Error::Truncated)?;
        Ok(Model { network: blank.network.with_parts(self.matrices, self.floats)?, ..blank })
    }
}
