//! A network's weights by name, such as `encoder.forwards.layers.0.gates.weight`.

use burn::module::{ModuleMapper, Param};
use burn::prelude::*;

use crate::models::Network;

/// Something done to each weight tensor in turn.
pub trait Edit {
    fn edit<const D: usize>(&mut self, name: &str, weights: Param<Tensor<D>>) -> Param<Tensor<D>>;
}

struct Namer<'a, E> {
    path: Vec<String>,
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
        // The path opens with the variant of `Network`, which the architecture already names.
        self.edit.edit(&self.path[1..].join("."), weights)
    }
}

/// Named tensors of any rank, on the host.
pub type Tensors = std::collections::BTreeMap<String, TensorData>;

impl Network {
    pub fn edit(self, edit: &mut impl Edit) -> Self {
        self.map(&mut Namer { path: Vec::new(), edit })
    }

    /// Copies the weights to the host. Blocks, so it is not for a browser's GPU.
    pub fn weights(&self) -> Tensors {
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

    /// Replaces every weight. `tensors` must hold exactly the network's, in the right shapes.
    pub fn with_weights(self, tensors: Tensors) -> crate::Result<Self> {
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
        fill.problem.or(extra).map_or(Ok(network), |problem| Err(crate::Error::Damaged(problem)))
    }
}
