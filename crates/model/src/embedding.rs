//! Tokens, their types and their positions, as vectors.

use blocks_kernels::Indices;
use blocks_manifest::{Positions, Side, TokenType};

use crate::example::Rows;
use crate::graph::{Graph, Value};
use crate::layers::{Norm, dropped};
use crate::layout::Param;
use crate::sinusoids::Sinusoids;
use crate::{Layout, Result};

pub(crate) struct Embedding {
    /// `[vocabulary, hidden]`
    pub tokens: Param,
    scale: f32,
    /// A joint block's `[types, hidden]`, and the type of the side's language.
    types: Option<(Param, TokenType)>,
    sinusoids: Option<Sinusoids>,
    learned_positions: Option<Param>,
    position_offset: u32,
    norm: Option<Norm>,
}

impl Embedding {
    pub fn new(layout: &mut Layout, stack_name: &str, side: &Side, shared: Option<&Self>) -> Self {
        let (name, stack) = (format!("{stack_name}.embedding"), &side.architecture);
        let mut table = |shared: Option<Param>, part, rows| {
            shared.unwrap_or_else(|| layout.add_table(format!("{name}.{part}"), rows, stack.hidden))
        };
        let tokens = table(shared.map(|it| it.tokens), "tokens", side.vocabulary.size);
        let shared_types = shared.and_then(|it| Some(it.types?.0));
        let types =
            (side.token_type()).map(|own| (table(shared_types, "types", TokenType::COUNT), own));
        let positions = stack.position_offset + stack.max_tokens;
        Self {
            tokens,
            types,
            scale: stack.embedding_scale as f32,
            sinusoids: Sinusoids::of(stack),
            learned_positions: (stack.positions == Positions::Learned)
                .then(|| layout.add_table(format!("{name}.positions"), positions, stack.hidden)),
            position_offset: stack.position_offset as u32,
            norm: (stack.embedding_norm).then(|| Norm::new(layout, &format!("{name}.norm"), stack)),
        }
    }

    pub fn forward(&self, graph: &mut Graph, rows: &Rows) -> Result<Value> {
        let device = graph.device;
        let Rows {
            tokens, positions, ..
        } = rows;
        let count = graph.rows(tokens.len());
        let padded =
            |ids: &[u32]| Indices::new(device, &[ids, &vec![0; count - ids.len()]].concat());
        let mut lookups = vec![(self.tokens, padded(tokens)?, self.scale)];
        let width = graph.parameters.exact(self.tokens).cols();
        let mut sum = device.activations(count, width)?; // [tokens, hidden]
        let mut keep = 0.0;
        for positions in [positions, &rows.soft_positions] {
            if let (Some(sinusoids), Some(&last)) = (&self.sinusoids, positions.iter().max()) {
                let table = sinusoids.table(device, last as usize + 1)?;
                device.embed(sum.view_mut(), keep, table.view(), &padded(positions)?, 1.0)?;
                keep = 1.0;
            }
        }
        if let Some((table, own)) = self.types {
            let types = match rows.types.is_empty() {
                true => &vec![own as u32; tokens.len()],
                false => &rows.types,
            };
            lookups.push((table, padded(types)?, 1.0));
        }
        if let Some(table) = self.learned_positions {
            let rows: Vec<u32> = positions
                .iter()
                .map(|at| at + self.position_offset)
                .collect();
            lookups.push((table, padded(&rows)?, 1.0));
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
