use blocks_kernels::NormGradients;
use blocks_manifest::{Architecture, NormKind};

use crate::graph::{Graph, Value};
use crate::layout::Param;
use crate::{Layout, Result};

#[derive(Clone, Copy)]
pub(crate) struct Norm {
    gain: Param,
    /// An RMS norm has none.
    shift: Option<Param>,
    epsilon: f32,
}

impl Norm {
    pub fn new(layout: &mut Layout, name: &str, stack: &Architecture) -> Self {
        Self {
            gain: layout.add_vector(format!("{name}.gain"), stack.hidden, 1.0),
            shift: (stack.norm == NormKind::Layer)
                .then(|| layout.add_vector(format!("{name}.shift"), stack.hidden, 0.0)),
            epsilon: stack.norm_epsilon as f32,
        }
    }

    pub fn forward(self, graph: &mut Graph, x: &Value) -> Result<Value> {
        let (device, x) = (graph.device, x.clone());
        let norm = blocks_kernels::Norm {
            gain: graph.parameters.exact(self.gain),
            shift: self.shift.map(|shift| graph.parameters.exact(shift)),
            centered: self.shift.is_some(),
            epsilon: self.epsilon,
        };
        let mut out = device.activations(x.rows(), x.cols())?;
        device.norm(out.view_mut(), x.view(), norm)?;
        let needs_gradient = x.needs_gradient() || graph.trains_any([self.gain]);
        Ok(
            graph.record(out, needs_gradient, move |gradients, _, upstream| {
                let [gain, shift] = gradients.of_each([Some(self.gain), self.shift]);
                x.write_gradient(device, |input, keep| {
                    let outputs = NormGradients {
                        input,
                        accumulate: keep != 0.0,
                        gain,
                        shift,
                    };
                    device.norm_backward(outputs, upstream.view(), x.view(), norm)
                })
            }),
        )
    }

    /// Applies the norm, where a stack has it.
    pub fn forward_if(norm: Option<Self>, graph: &mut Graph, x: Value) -> Result<Value> {
        match norm {
            Some(norm) => norm.forward(graph, &x),
            None => Ok(x),
        }
    }
}
