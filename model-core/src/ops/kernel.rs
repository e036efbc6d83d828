//! Runs a CPU kernel as one operation on Burn's gradient tape.

use std::fmt::Debug;
use std::sync::Arc;

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, Flex, backend_extension};
use burn::prelude::*;
use burn_flex::FlexTensor;

use super::view::{View, matrix};

/// Makes a matrix with as many rows as its first input.
pub trait Kernel: Debug + Send + Sync + 'static {
    fn forward(&self, inputs: &[View]) -> Vec<f32>;

    fn view(&self, input: FlexTensor) -> View {
        View::new(input)
    }

    /// The gradient of each input, given the output's. One that is not `wanted` may be left empty.
    #[cfg(feature = "train")]
    fn backward(&self, inputs: &[View], grad: &View, wanted: [bool; 3]) -> Vec<Vec<f32>>;
}

pub fn on_cpu<const D: usize>(tensor: &Tensor<D>) -> bool {
    tensor.device().inner() == Device::flex()
}

/// Whether no gradient can be asked of it.
pub fn is_plain<const D: usize>(tensor: &Tensor<D>) -> bool {
    !tensor.device().is_autodiff()
}

/// `inputs` are one to three tensors on the CPU.
pub fn run<const N: usize>(kernel: impl Kernel, inputs: [Tensor<2>; N]) -> Tensor<2> {
    // An extension takes a fixed number of tensors, so the first fills the spare places.
    let [a, b, c] =
        [0, 1, 2].map(|at| inputs.get(at).unwrap_or(&inputs[0]).clone().into_dispatch());
    Tensor::from_dispatch(Dispatch::run_kernel(
        a,
        b,
        c,
        Call { kernel: Arc::new(kernel), inputs: N },
    ))
}

#[derive(Clone, Debug)]
struct Call {
    kernel: Arc<dyn Kernel>,
    inputs: usize,
}

impl Call {
    fn views(&self, tensors: [FlexTensor; 3]) -> Vec<View> {
        tensors.into_iter().take(self.inputs).map(|input| self.kernel.view(input)).collect()
    }
}

#[backend_extension(Flex, Autodiff: cfg(feature = "train"))]
trait RunsKernels: Backend {
    fn run_kernel(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        call: Call,
    ) -> FloatTensor<Self>;
}

impl RunsKernels for Flex {
    fn run_kernel(a: FlexTensor, b: FlexTensor, c: FlexTensor, call: Call) -> FlexTensor {
        let inputs = call.views([a, b, c]);
        let values = call.kernel.forward(&inputs);
        let width = values.len() / inputs[0].rows;
        matrix(values, width)
    }
}

#[cfg(feature = "train")]
mod gradients {
    use burn::backend::Autodiff;
    use burn::backend::autodiff::checkpoint::base::Checkpointer;
    use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
    use burn::backend::autodiff::grads::Gradients;
    use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};

    use super::*;

    #[derive(Debug)]
    struct Step;

    impl Backward<Flex, 3> for Step {
        type State = (Call, [FlexTensor; 3]);

        fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, _: &mut Checkpointer) {
            let (call, inputs) = ops.state;
            let (inputs, grad) = (call.views(inputs), View::new(grads.consume::<Flex>(&ops.node)));
            let wanted = ops.parents.each_ref().map(Option::is_some);
            let found = call.kernel.backward(&inputs, &grad, wanted);
            for ((parent, input), values) in ops.parents.into_iter().zip(inputs).zip(found) {
                if let Some(parent) = parent {
                    grads.register::<Flex>(parent.id, matrix(values, input.width));
                }
            }
        }
    }

    impl<C: CheckpointStrategy> RunsKernels for Autodiff<Flex, C> {
        fn run_kernel(
            a: FloatTensor<Self>,
            b: FloatTensor<Self>,
            c: FloatTensor<Self>,
            call: Call,
        ) -> FloatTensor<Self> {
            let parents = [a.node(), b.node(), c.node()];
            let inputs = [a, b, c].map(|tensor| tensor.into_primitive());
            let [a, b, c] = inputs.clone();
            let output = Flex::run_kernel(a, b, c, call.clone());
            match Step.prepare::<C>(parents).compute_bound().stateful() {
                OpsKind::Tracked(op) => op.finish((call, inputs), output),
                OpsKind::UnTracked(op) => op.finish(output),
            }
        }
    }
}
