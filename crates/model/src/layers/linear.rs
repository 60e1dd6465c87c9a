use blocks_kernels::{Dropout, Epilogue, EpilogueBackward, ViewMut};

use crate::graph::{Graph, Value};
use crate::layout::{Init, Param};
use crate::{Layout, Result, TensorKind};

/// What a new layer's weights are.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Start {
    /// Glorot's uniform, for each of this many matrices side by side.
    Random(usize),
    Zero,
    Identity,
}

/// What is fused onto the product and its bias.
#[derive(Clone)]
pub(crate) enum Finish {
    Plain,
    Relu(Dropout),
    Residual(Dropout, Value),
}

#[derive(Clone, Copy)]
pub(crate) struct Linear {
    /// `[inputs, outputs]`: this way round, a product with few rows needs no transposed copy.
    weight: Param,
    bias: Option<Param>,
}

impl Linear {
    pub fn new(
        layout: &mut Layout,
        name: String,
        (inputs, outputs): (usize, usize),
        biased: bool,
        start: Start,
    ) -> Self {
        let bound = |parts: usize| (6.0 / (inputs + outputs / parts) as f32).sqrt();
        let neutral = |diagonal| Init::Neutral {
            diagonal,
            bound: bound(1),
        };
        let init = match start {
            Start::Random(parts) => Init::Uniform {
                bound: bound(parts),
            },
            Start::Zero => neutral(0.0),
            Start::Identity => neutral(1.0),
        };
        Self {
            weight: layout.add(
                format!("{name}.weight"),
                TensorKind::Matrix,
                (inputs, outputs),
                init,
            ),
            bias: biased.then(|| layout.add_vector(format!("{name}.bias"), outputs, 0.0)),
        }
    }

    pub fn forward(self, graph: &mut Graph, x: &Value, finish: Finish) -> Result<Value> {
        let (device, weight) = (graph.device, graph.parameters.operand(self.weight));
        let (relu, dropout, residual) = match finish {
            Finish::Plain => (false, Dropout::NONE, None),
            Finish::Relu(dropout) => (true, dropout, None),
            Finish::Residual(dropout, residual) => (false, dropout, Some(residual)),
        };
        let changes_gradient = relu || dropout.is_active();
        let mut out = device.activations(x.rows(), weight.cols())?;
        let epilogue = Epilogue {
            bias: self.bias.map(|bias| graph.parameters.exact(bias)),
            relu,
            dropout,
            residual: residual.as_ref().map(Value::view),
        };
        let bias = self.bias.map(|bias| graph.parameters.operand(bias));
        device.linear(out.view_mut(), x.view(), (weight, bias), epilogue)?;

        let x = x.clone();
        let needs_gradient = graph.trains_any([self.weight])
            || x.needs_gradient()
            || residual.as_ref().is_some_and(Value::needs_gradient);
        Ok(
            graph.record(out, needs_gradient, move |gradients, out, mut upstream| {
                // The residual needs the gradient as it came, so dropout works on a copy.
                let copy = (residual.is_some() && changes_gradient)
                    .then(|| device.activations(out.rows(), out.cols()));
                let mut copy = copy.transpose()?;
                let (mut of_product, source): (ViewMut, _) = match &mut copy {
                    Some(copy) => (copy.view_mut(), Some(upstream.view())),
                    None => (upstream.view_mut(), None),
                };
                let bias_gradient = self.bias.and_then(|bias| gradients.of(bias));
                if changes_gradient || bias_gradient.is_some() {
                    let backward = EpilogueBackward {
                        upstream: source,
                        relu_output: relu.then_some(out),
                        dropout,
                        bias_gradient,
                    };
                    device.epilogue_backward(of_product.reborrow(), backward)?;
                }
                let of_product = of_product.view();
                if x.needs_gradient() {
                    x.write_gradient(device, |of_x, keep| {
                        device.matmul(of_x, keep, of_product, weight.transposed(), 1.0)
                    })?;
                }
                if let Some(of_weight) = gradients.of(self.weight) {
                    device.matmul(of_weight, 1.0, x.view().transposed(), of_product, 1.0)?;
                }
                residual.map_or(Ok(()), |residual| residual.add_gradient(device, upstream))
            }),
        )
    }
}
