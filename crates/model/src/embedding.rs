//! Tokens and their positions, as vectors.

use blocks_kernels::{Device, Indices, Tensor};
use blocks_manifest::{Architecture, Positions, Side};

use crate::graph::{Graph, Value};
use crate::layers::{Norm, drop_in_place};
use crate::layout::Param;
use crate::{Layout, Result};

pub(crate) struct Embedding {
    /// `[vocabulary, hidden]`
    pub tokens: Param,
    scale: f32,
    /// `None` where positions are sinusoids.
    learned_positions: Option<Param>,
    position_offset: u32,
    norm: Option<Norm>,
}

impl Embedding {
    pub fn new(layout: &mut Layout, stack_name: &str, side: &Side) -> Self {
        let (name, stack) = (format!("{stack_name}.embedding"), &side.architecture);
        let tokens = layout.add_table(format!("{name}.tokens"), side.vocabulary.size, stack.hidden);
        let positions = stack.position_offset + stack.max_tokens;
        Self {
            tokens,
            scale: stack.embedding_scale as f32,
            learned_positions: (stack.positions == Positions::Learned)
                .then(|| layout.add_table(format!("{name}.positions"), positions, stack.hidden)),
            position_offset: stack.position_offset as u32,
            norm: (stack.embedding_norm).then(|| Norm::new(layout, &format!("{name}.norm"), stack)),
        }
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        tokens: &[u32],
        positions: impl Iterator<Item = u32>,
        sinusoids: Option<&Tensor>,
    ) -> Result<Value> {
        let device = graph.device;
        let positions: Vec<u32> = positions.map(|at| at + self.position_offset).collect();
        let positions = Indices::new(device, &positions)?;
        let mut lookups = vec![(self.tokens, Indices::new(device, tokens)?, self.scale)];
        let width = graph.parameters.exact(self.tokens).cols();
        let mut sum = device.activations(tokens.len(), width)?; // [tokens, hidden]
        let mut keep = 0.0;
        if let Some(sinusoids) = sinusoids {
            device.embed(sum.view_mut(), keep, sinusoids.view(), &positions, 1.0)?;
            keep = 1.0;
        }
        lookups.extend(self.learned_positions.map(|table| (table, positions, 1.0)));
        for (table, ids, scale) in &lookups {
            device.embed(
                sum.view_mut(),
                keep,
                graph.parameters.exact(*table),
                ids,
                *scale,
            )?;
            keep = 1.0;
        }
        let sum = graph.record(sum, move |gradients, _, upstream| {
            for (table, ids, scale) in lookups {
                device.embed_backward(gradients.of(table), upstream.view(), &ids, scale)?;
            }
            Ok(())
        });
        let embedded = Norm::forward_if(self.norm, graph, sum)?;
        dropped(graph, embedded)
    }
}

fn dropped(graph: &mut Graph, x: Value) -> Result<Value> {
    let (device, dropout) = (
        graph.device,
        graph.dropout(x.cols(), |rates| rates.residual),
    );
    if !dropout.is_active() {
        return Ok(x);
    }
    let mut out = device.activations(x.rows(), x.cols())?;
    device.blend(out.view_mut(), 0.0, x.view(), 1.0)?;
    drop_in_place(device, &mut out, dropout)?;
    Ok(graph.record(out, move |_, _, mut upstream| {
        drop_in_place(device, &mut upstream, dropout)?;
        x.add_gradient(device, upstream)
    }))
}

/// The fixed position table, `[positions, hidden]`, of a stack that has one.
pub(crate) fn sinusoids(device: &Device, stack: &Architecture) -> Result<Option<Tensor>> {
    let half = stack.hidden / 2;
    let (last_frequency, spacing, to_cosine) = match stack.positions {
        Positions::SinusoidHalves => (half.saturating_sub(1).max(1), 1, half),
        Positions::SinusoidInterleaved => (half, 2, 1),
        Positions::SinusoidSplit => (half, 1, half),
        Positions::Learned | Positions::Relative => return Ok(None),
    };
    let positions = stack.position_offset + stack.max_tokens;
    let mut values = vec![0.0; positions * stack.hidden];
    for i in 0..half {
        let frequency = 10_000f64.powf(-(i as f64) / last_frequency as f64);
        for (position, row) in values.chunks_mut(stack.hidden).enumerate() {
            let (sine, cosine) = (position as f64 * frequency).sin_cos();
            (row[i * spacing], row[i * spacing + to_cosine]) = (sine as f32, cosine as f32);
        }
    }
    let mut table = device.zeros(positions, stack.hidden)?;
    device.write(table.view_mut(), &values)?;
    Ok(Some(table))
}
