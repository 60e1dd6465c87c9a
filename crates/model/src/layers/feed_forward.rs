use blocks_kernels::{Activation, Dropout};
use blocks_manifest::{self as manifest, Architecture};

use super::{Finish, Linear, Residual, Start, drop_in_place};
use crate::graph::{Graph, Value};
use crate::{Layout, Result};

pub(crate) struct FeedForward {
    /// Where gated, what is activated and what multiplies it, side by side.
    input: Linear,
    activation: Activation,
    filter: usize,
    gated: bool,
    residual: Residual,
}

impl FeedForward {
    pub fn new(layout: &mut Layout, layer: &str, stack: &Architecture, output: Start) -> Self {
        let name = format!("{layer}.feed_forward");
        let parts = if stack.gated { 2 } else { 1 };
        let mut linear = |part: &str, shape, start| {
            Linear::new(
                layout,
                format!("{name}.{part}"),
                shape,
                stack.filter_bias,
                start,
            )
        };
        let input = linear(
            "input",
            (stack.hidden, parts * stack.filter),
            Start::Random(parts),
        );
        let output = linear("output", (stack.filter, stack.hidden), output);
        Self {
            input,
            activation: match stack.activation {
                manifest::Activation::Relu => Activation::Relu,
                manifest::Activation::Gelu => Activation::Gelu,
                manifest::Activation::GeluTanh => Activation::GeluTanh,
                manifest::Activation::Silu => Activation::Silu,
            },
            filter: stack.filter,
            gated: stack.gated,
            residual: Residual::new(layout, &name, stack, output),
        }
    }

    pub fn forward(&self, graph: &mut Graph, x: Value) -> Result<Value> {
        self.residual.around(graph, x, |graph, x| {
            let dropout = graph.dropout(self.filter, |rates| rates.activation);
            // A ReLU's slope can be read off its output, so it alone needs no copy of its input.
            if self.activation == Activation::Relu && !self.gated {
                return self.input.forward(graph, x, Finish::Relu(dropout));
            }
            let input = self.input.forward(graph, x, Finish::Plain)?;
            self.activate(graph, input, dropout)
        })
    }

    fn activate(&self, graph: &mut Graph, x: Value, dropout: Dropout) -> Result<Value> {
        let (device, kind) = (graph.device, self.activation);
        let mut out = device.activations(x.rows(), self.filter)?; // [tokens, filter]
        device.activate(out.view_mut(), x.view(), kind)?;
        drop_in_place(device, &mut out, dropout)?;
        Ok(
            graph.record(out, x.needs_gradient(), move |_, _, mut upstream| {
                drop_in_place(device, &mut upstream, dropout)?;
                let mut of_x = device.activations(x.rows(), x.cols())?;
                device.activate_backward(of_x.view_mut(), upstream.view(), x.view(), kind)?;
                x.add_gradient(device, of_x)
            }),
        )
    }
}
