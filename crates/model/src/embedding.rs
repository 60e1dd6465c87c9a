//! Tokens and their positions, as vectors.

use blocks_kernels::Indices;
use blocks_manifest::{Positions, Side};

use crate::graph::{Graph, Value};
use crate::layers::{Norm, dropped};
use crate::layout::Param;
use crate::sinusoids::Sinusoids;
use crate::{Layout, Result};

pub(crate) struct Embedding {
    /// `[vocabulary, hidden]`
    pub tokens: Param,
    scale: f32,
    sinusoids: Option<Sinusoids>,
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
            sinusoids: Sinusoids::of(stack),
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
    ) -> Result<Value> {
        let device = graph.device;
        let positions: Vec<u32> = positions.collect();
        let mut lookups = vec![(self.tokens, Indices::new(device, tokens)?, self.scale)];
        let width = graph.parameters.exact(self.tokens).cols();
        let mut sum = device.activations(tokens.len(), width)?; // [tokens, hidden]
        let mut keep = 0.0;
        if let Some(sinusoids) = &self.sinusoids {
            let last = positions.iter().max().map_or(0, |&last| last as usize);
            let (table, rows) = (
                sinusoids.table(device, last + 1)?,
                Indices::new(device, &positions)?,
            );
            device.embed(sum.view_mut(), keep, table.view(), &rows, 1.0)?;
            keep = 1.0;
        }
        if let Some(table) = self.learned_positions {
            let rows: Vec<u32> = positions
                .iter()
                .map(|at| at + self.position_offset)
                .collect();
            lookups.push((table, Indices::new(device, &rows)?, 1.0));
        }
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
        let is_trained = graph.trains_any(lookups.iter().map(|lookup| lookup.0));
        let sum = graph.record(sum, is_trained, move |gradients, _, upstream| {
            for (table, ids, scale) in lookups {
                if let Some(of_table) = gradients.of(table) {
                    device.embed_backward(of_table, upstream.view(), &ids, scale)?;
                }
            }
            Ok(())
        });
        let embedded = Norm::forward_if(self.norm, graph, sum)?;
        dropped(graph, embedded)
    }
}
