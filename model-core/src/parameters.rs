//! A network's weights by name, such as `encoder.forwards.layers.0.gates.weight`.

use std::collections::HashMap;

use burn::module::{ModuleMapper, Param, ParamId};
use burn::prelude::*;
use burn::tensor::DType;

use crate::layers::{Matrix, Storage};
use crate::models::Network;
use crate::models::discriminator::Discriminator;
use crate::ops::{Quantised, quantise};
use crate::{Error, Result};

/// Something done to each weight tensor in turn, except those that are quantised.
pub trait Edit {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>>;
}

struct Namer<'a, E> {
    path: Vec<String>,
    skipped: usize,
    edit: &'a mut E,
}

impl<E: Edit> ModuleMapper for Namer<'_, E> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.into());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, weights: Param<Tensor<D>>) -> Param<Tensor<D>> {
        self.edit.edit(&self.path[self.skipped..].join("."), weights)
    }
}

/// Named tensors of any rank, on the host. A quantised matrix is a tensor of bytes.
pub type Tensors = std::collections::BTreeMap<String, TensorData>;

/// Something whose weights can be edited by name.
pub trait Parameters: Module {
    /// How many parts of a weight's path are left out of its name.
    const SKIPPED: usize = 0;

    fn edit(self, edit: &mut impl Edit) -> Self {
        self.map(&mut Namer { path: Vec::new(), skipped: Self::SKIPPED, edit })
    }

    /// Copies the weights that are not quantised to the host. Blocks, so it is not for a
    /// browser's GPU.
    fn floats(&self) -> Tensors {
        struct Collect(Tensors);
        impl Edit for Collect {
            fn edit<const D: usize>(
                &mut self,
                name: &str,
                weights: Param<Tensor<D>>,
            ) -> Param<Tensor<D>> {
                self.0.insert(name.into(), weights.val().into_data());
                weights
            }
        }
        let mut collect = Collect(Tensors::new());
        self.clone().edit(&mut collect);
        collect.0
    }

    /// Replaces them. `tensors` must hold exactly those, in the right shapes.
    fn with_floats(self, tensors: Tensors) -> Result<Self> {
        struct Fill {
            tensors: Tensors,
            problem: Option<String>,
        }
        impl Edit for Fill {
            fn edit<const D: usize>(
                &mut self,
                name: &str,
                weights: Param<Tensor<D>>,
            ) -> Param<Tensor<D>> {
                let wanted = weights.lazy_shape();
                let problem = match self.tensors.remove(name) {
                    Some(data) if data.dtype() == DType::U8 => format!("tensor {name} holds bytes"),
                    Some(data) if *data.shape() == wanted => {
                        return Param::from_tensor(Tensor::from_data(data, &weights.lazy_device()));
                    }
                    Some(data) => format!("tensor {name} has shape {}, not {wanted}", data.shape()),
                    None => format!("tensor {name} is missing"),
                };
                self.problem.get_or_insert(problem);
                weights
            }
        }
        let mut fill = Fill { tensors, problem: None };
        let network = self.edit(&mut fill);
        let extra =
            fill.tensors.keys().next().map(|name| format!("tensor {name:?} is not the model's"));
        fill.problem.or(extra).map_or(Ok(network), |problem| Err(Error::Damaged(problem)))
    }
}

impl Parameters for Discriminator {}

impl Parameters for Network {
    // The variant, which the architecture already names.
    const SKIPPED: usize = 1;
}

impl Network {
    /// The floats and the quantised matrices.
    pub fn weights(&self) -> Tensors {
        let mut weights = self.floats();
        for matrix in self.clone().matrices() {
            if let Some(stored) = &matrix.quantised {
                weights.insert(stored.name.clone(), byte_tensor(stored.frozen.values.to_bytes()));
            }
        }
        weights
    }

    /// The matrices that can be quantised, by name.
    fn named_matrices(&mut self) -> Vec<(String, &mut Matrix)> {
        struct Names(HashMap<ParamId, String>);
        impl Edit for Names {
            fn edit<const D: usize>(
                &mut self,
                name: &str,
                weights: Param<Tensor<D>>,
            ) -> Param<Tensor<D>> {
                self.0.insert(weights.id, name.into());
                weights
            }
        }
        let mut names = Names(HashMap::new());
        self.clone().edit(&mut names);
        let name = |matrix: &Matrix| match (&matrix.weight, &matrix.quantised) {
            (Some(weight), _) => names.0[&weight.id].clone(),
            (None, stored) => stored.as_ref().expect("dense unless quantised").name.clone(),
        };
        self.matrices().into_iter().map(|matrix| (name(matrix), matrix)).collect()
    }

    fn storage(&self) -> Vec<(String, Storage)> {
        self.clone()
            .named_matrices()
            .into_iter()
            .map(|(name, matrix)| (name, matrix.storage))
            .collect()
    }

    /// The matrices that training leaves as the base checkpoint has them.
    pub fn frozen(&self) -> Vec<String> {
        self.storage()
            .into_iter()
            .filter(|(_, storage)| storage.frozen)
            .map(|(name, _)| name)
            .collect()
    }

    /// Takes the quantised matrices of a copy on the device that this one has been moved to.
    pub fn share_quantised(&mut self, copy: &Self) {
        for (own, other) in self.matrices().into_iter().zip(copy.clone().matrices()) {
            own.quantised.clone_from(&other.quantised);
        }
    }

    /// Whether only the frozen matrices are quantised.
    pub fn is_trainable(&self) -> bool {
        self.clone()
            .matrices()
            .iter()
            .all(|matrix| matrix.storage.frozen || matrix.weight.is_some())
    }

    /// Quantises this network's matrices in `tensors`: the frozen ones, and the rest too if `all`.
    pub fn quantise(&self, tensors: &mut Tensors, all: bool) {
        for (name, storage) in
            self.storage().into_iter().filter(|(_, storage)| all || storage.frozen)
        {
            // Anything else is quantised already, or will be refused by `with_weights`.
            if let Some(data) = tensors.get_mut(&name)
                && let (&[_, width @ (1..)], Ok(values)) = (&**data.shape(), data.as_slice::<f32>())
            {
                *data = byte_tensor(quantise(values, width, |row| storage.bits_of(row)));
            }
        }
    }

    /// The shape of each matrix that can be quantised, and is not yet.
    pub(crate) fn dense_shapes(&self) -> HashMap<String, [usize; 2]> {
        let shape = |(name, matrix): (String, &mut Matrix)| {
            Some((name, matrix.weight.as_ref()?.lazy_shape().dims()))
        };
        self.clone().named_matrices().into_iter().filter_map(shape).collect()
    }

    /// Replaces every weight. `tensors` must hold exactly the network's, in the right shapes.
    pub fn with_weights(self, mut tensors: Tensors) -> Result<Self> {
        let (shapes, mut matrices) = (self.dense_shapes(), HashMap::new());
        let is_matrix = |name: &String, data: &mut TensorData| {
            data.dtype() == DType::U8 && shapes.contains_key(name)
        };
        for (name, data) in tensors.extract_if(.., is_matrix) {
            matrices.insert(name.clone(), unpack(&name, data.as_bytes(), shapes[&name])?);
        }
        self.with_parts(matrices, tensors)
    }

    pub(crate) fn with_parts(
        mut self,
        mut matrices: HashMap<String, Quantised>,
        floats: Tensors,
    ) -> Result<Self> {
        for (name, matrix) in self.named_matrices() {
            if let Some(values) = matrices.remove(&name) {
                matrix.set_quantised(name, values);
            }
        }
        self.with_floats(floats)
    }
}

pub(crate) fn unpack(name: &str, bytes: &[u8], shape: [usize; 2]) -> Result<Quantised> {
    Quantised::from_bytes(bytes, shape).ok_or_else(|| {
        Error::Damaged(format!("tensor {name} is no quantised matrix of shape {shape:?}"))
    })
}

fn byte_tensor(bytes: Vec<u8>) -> TensorData {
    let shape = [bytes.len()];
    TensorData::new(bytes, shape)
}
