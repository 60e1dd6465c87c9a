//! The intermediate layer of the cross-connection paper: what helps an encoder and a decoder
//! that were pre-trained apart to work together.

use blocks_manifest::{Architecture, Intermediate, NormPlace};

use crate::graph::{Graph, Value};
use crate::layers::{FeedForward, Finish, Linear, Start};
use crate::stack::Stack;
use crate::{Error, Layout, Result};

pub(crate) struct IntermediateLayer {
    sublayers: Vec<FeedForward>,
    /// To the width that the decoder reads, where the encoder writes another.
    projection: Option<Linear>,
}

impl IntermediateLayer {
    pub fn new(
        layout: &mut Layout,
        kind: Intermediate,
        encoder: &Architecture,
        read: usize,
    ) -> Result<Self> {
        let written = encoder.hidden;
        if written != read && !kind.projects() {
            return Err(Error::Widths { written, read });
        }
        let sublayers = match kind {
            Intermediate::None => Vec::new(),
            Intermediate::Ffn(filter) => {
                let shape = Architecture {
                    filter,
                    norm_place: NormPlace::Pre,
                    ..encoder.clone()
                };
                // It starts by adding nothing, so the decoder first sees what it was pre-trained on.
                vec![FeedForward::new(
                    layout,
                    "intermediate.layers.0",
                    &shape,
                    Start::Zero,
                )]
            }
        };
        let name = "intermediate.projection".to_owned();
        Ok(Self {
            sublayers,
            projection: (written != read)
                .then(|| Linear::new(layout, name, (written, read), true, Start::Random(1))),
        })
    }

    /// From the encoder's last layer to what the decoder reads. The encoder's closing norm comes
    /// after the sublayers, so other runtimes can take them for one more layer.
    pub fn forward(&self, graph: &mut Graph, mut x: Value, encoder: &Stack) -> Result<Value> {
        for sublayer in &self.sublayers {
            x = sublayer.forward(graph, x)?;
        }
        let x = encoder.close(graph, x)?;
        match self.projection {
            Some(projection) => projection.forward(graph, &x, Finish::Plain),
            None => Ok(x),
        }
    }
}
