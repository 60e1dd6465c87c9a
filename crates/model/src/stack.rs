//! An encoder or a decoder: embeddings, layers and a closing norm.

use blocks_manifest::{Role, Side};

use crate::embedding::Embedding;
use crate::graph::{Graph, Value};
use crate::layers::{
    Attend, CrossAttention, FeedForward, Norm, PassBias, PositionBias, SelfAttention, Start,
};
use crate::{Layout, Result};

struct Layer {
    own: SelfAttention,
    cross: Option<CrossAttention>,
    feed_forward: FeedForward,
}

pub(crate) struct Stack {
    pub embedding: Embedding,
    position_bias: Option<PositionBias>,
    layers: Vec<Layer>,
    closing_norm: Option<Norm>,
}

impl Stack {
    /// `shared` is the encoder's embedding, for a decoder that has no tables of its own.
    pub fn new(layout: &mut Layout, role: Role, side: &Side, shared: Option<&Embedding>) -> Self {
        let stack = &side.architecture;
        let embedding = Embedding::new(layout, &role.to_string(), side, shared);
        let position_bias = PositionBias::new(layout, role, stack);
        let layer = |number| {
            let name = format!("{role}.layers.{number}");
            Layer {
                own: SelfAttention::new(layout, &name, stack, Start::Random(1)),
                cross: (stack.decoding.as_ref()).map(|decoding| {
                    CrossAttention::new(layout, &name, stack, decoding.cross_width)
                }),
                feed_forward: FeedForward::new(layout, &name, stack, Start::Random(1)),
            }
        };
        Self {
            embedding,
            position_bias,
            layers: (0..stack.layers).map(layer).collect(),
            closing_norm: (stack.closing_norm)
                .then(|| Norm::new(layout, &format!("{role}.norm"), stack)),
        }
    }

    pub fn cross_attentions(&self) -> impl Iterator<Item = &CrossAttention> {
        self.layers.iter().filter_map(|layer| layer.cross.as_ref())
    }

    pub fn position_bias(&self, graph: &Graph, attend: &dyn Attend) -> Result<Option<PassBias>> {
        let bias = self.position_bias.as_ref();
        (bias.map(|bias| bias.for_pass(graph.device, attend.longest()))).transpose()
    }

    pub fn run_layers(
        &self,
        graph: &mut Graph,
        mut x: Value,
        attend: &mut dyn Attend,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        for (number, layer) in self.layers.iter().enumerate() {
            x = layer.own.forward(graph, x, number, attend, bias)?;
            if let Some(cross) = &layer.cross {
                x = cross.forward(graph, x, number, attend)?;
            }
            x = layer.feed_forward.forward(graph, x)?;
        }
        Ok(x)
    }

    pub fn close(&self, graph: &mut Graph, x: Value) -> Result<Value> {
        Norm::forward_if(self.closing_norm, graph, x)
    }
}
