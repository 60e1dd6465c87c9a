//! What a decoder's cross-attention looks at. The kernels store no weights, so these are worked
//! out on the host, from the queries and keys of a forward pass.

use crate::graph::{Graph, Value};
use crate::layers::{Attend, CrossAttention, Heads, Packed, PassBias};
use crate::{Example, Result, Transformer};

#[derive(Debug, Clone)]
pub struct AttentionMaps {
    /// What the encoder read, special tokens included.
    pub sources: Vec<u32>,
    /// What the decoder predicted, likewise.
    pub targets: Vec<u32>,
    /// For each layer, `[targets, sources]`: the mean of its heads' weights.
    pub layers: Vec<Vec<f32>>,
}

impl Transformer {
    pub fn attention_maps(&self, example: Example) -> Result<AttentionMaps> {
        let mut graph = Graph::inference(&self.parameters);
        let mut watcher = Watcher {
            packed: self.read_sources(&mut graph, &[example])?,
            layers: Vec::new(),
        };
        let (_, targets) = self.predict(&mut graph, &[example], &mut watcher)?;
        Ok(AttentionMaps {
            sources: self.source_rows(&[example]).tokens,
            targets,
            layers: watcher.layers,
        })
    }
}

struct Watcher {
    packed: Packed,
    layers: Vec<Vec<f32>>,
}

impl Attend for Watcher {
    fn longest(&self) -> usize {
        self.packed.longest()
    }

    fn own_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        qkv: Value,
        heads: Heads,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        self.packed.own_tokens(graph, layer, qkv, heads, bias)
    }

    fn source_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        queries: Value,
        attention: &CrossAttention,
    ) -> Result<Value> {
        let (memory, _) = self.packed.source.as_ref().expect("a decoder has a source");
        let keys_and_values = attention.keys_and_values(graph, memory)?;
        self.layers.push(mean_weights(
            &graph.device.read(queries.view())?,
            &graph.device.read(keys_and_values.view())?,
            attention.heads,
        ));
        self.packed.source_tokens(graph, layer, queries, attention)
    }
}

/// `queries` is `[targets, width]`, and `keys_and_values` is `[sources, 2 * width]`.
fn mean_weights(queries: &[f32], keys_and_values: &[f32], heads: Heads) -> Vec<f32> {
    let (sources, head_width) = (
        keys_and_values.chunks(2 * heads.width),
        heads.width / heads.count,
    );
    let row = |query: &[f32]| {
        let mut mean = vec![0.0; sources.len()];
        for (head, query) in query.chunks(head_width).enumerate() {
            let score = |source: &[f32]| {
                let products = query.iter().zip(&source[head * head_width..]);
                heads.scale * products.map(|(q, k)| q * k).sum::<f32>()
            };
            let scores: Vec<f32> = sources.clone().map(score).collect();
            let largest = scores.iter().copied().fold(f32::MIN, f32::max);
            let weights = scores.iter().map(|score| (score - largest).exp());
            let total = weights.clone().sum::<f32>() * heads.count as f32;
            for (mean, weight) in mean.iter_mut().zip(weights) {
                *mean += weight / total;
            }
        }
        mean
    };
    queries.chunks(heads.width).flat_map(row).collect()
}
