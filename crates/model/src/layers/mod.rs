//! The parts of a layer. Each holds its tensors' numbers, and records its own backward step.

mod attention;
mod feed_forward;
mod linear;
mod norm;
mod position_bias;

pub(crate) use attention::{Attend, CrossAttention, Heads, Packed, SelfAttention};
use blocks_kernels::{Device, Dropout, Epilogue, Tensor};
use blocks_manifest::{Architecture, NormPlace};
pub(crate) use feed_forward::FeedForward;
pub(crate) use linear::{Finish, Linear, Start};
pub(crate) use norm::Norm;
pub(crate) use position_bias::{PassBias, PositionBias};

use crate::graph::{Graph, Value};
use crate::{Layout, Result};

/// What every sublayer has: a norm, before it or after, and an output added to its input.
pub(crate) struct Residual {
    norm: Norm,
    place: NormPlace,
    output: Linear,
}

impl Residual {
    pub fn new(layout: &mut Layout, name: &str, stack: &Architecture, output: Linear) -> Self {
        Self {
            norm: Norm::new(layout, &format!("{name}.norm"), stack),
            place: stack.norm_place,
            output,
        }
    }

    pub fn around<'m>(
        &self,
        graph: &mut Graph<'m>,
        x: Value,
        inner: impl FnOnce(&mut Graph<'m>, &Value) -> Result<Value>,
    ) -> Result<Value> {
        let inner = match self.place {
            NormPlace::Pre => {
                let normed = self.norm.forward(graph, &x)?;
                inner(graph, &normed)?
            }
            NormPlace::Post => inner(graph, &x)?,
        };
        let finish = Finish::Residual(graph.dropout(x.cols(), |rates| rates.residual), x);
        let sum = self.output.forward(graph, &inner, finish)?;
        match self.place {
            NormPlace::Pre => Ok(sum),
            NormPlace::Post => self.norm.forward(graph, &sum),
        }
    }
}

/// Dropout at the rate of sublayers' outputs, on a value that is added to nothing.
pub(crate) fn dropped(graph: &mut Graph, x: Value) -> Result<Value> {
    let dropout = graph.dropout(x.cols(), |rates| rates.residual);
    if !dropout.is_active() {
        return Ok(x);
    }
    let device = graph.device;
    let mut out = device.activations(x.rows(), x.cols())?;
    device.blend(out.view_mut(), 0.0, x.view(), 1.0)?;
    drop_in_place(device, &mut out, dropout)?;
    Ok(
        graph.record(out, x.needs_gradient(), move |_, _, mut upstream| {
            drop_in_place(device, &mut upstream, dropout)?;
            x.add_gradient(device, upstream)
        }),
    )
}

/// Dropout on its own. It is its own backward pass.
fn drop_in_place(device: &Device, x: &mut Tensor, dropout: Dropout) -> Result<()> {
    if dropout.is_active() {
        let epilogue = Epilogue {
            bias: None,
            relu: false,
            dropout,
            residual: None,
        };
        device.epilogue(x.view_mut(), epilogue)?;
    }
    Ok(())
}
