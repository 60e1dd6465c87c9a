//! The intermediate layer of the cross-connection paper: what helps an encoder and a decoder
//! that were pre-trained apart to work together.

use blocks_manifest::{Architecture, Intermediate, NormPlace};

use crate::graph::{Graph, Value};
use crate::layers::{
    Attend, FeedForward, Finish, Linear, Norm, PassBias, SelfAttention, Start, dropped,
};
use crate::stack::Stack;
use crate::{Error, Layout, Result};

/// The name of a `dense` layer's tensors.
pub(crate) const DENSE: &str = "intermediate.dense";

enum Sublayer {
    FeedForward(FeedForward),
    Attention(SelfAttention),
    Dense(Norm, Linear),
}

/// A new one changes nothing, so the decoder first sees what it was pre-trained on.
pub(crate) struct IntermediateLayer {
    sublayers: Vec<Sublayer>,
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
        let (first, second) = ("intermediate.layers.0", "intermediate.layers.1");
        let shape = |filter| Architecture {
            filter,
            norm_place: NormPlace::Pre,
            ..encoder.clone()
        };
        let feed_forward = |layout: &mut Layout, name, filter| {
            Sublayer::FeedForward(FeedForward::new(layout, name, &shape(filter), Start::Zero))
        };
        let attention = |layout: &mut Layout| {
            let shape = shape(encoder.filter);
            Sublayer::Attention(SelfAttention::new(layout, first, &shape, Start::Zero))
        };
        let sublayers = match kind {
            Intermediate::None => Vec::new(),
            Intermediate::Ffn(filter) => vec![feed_forward(layout, first, filter)],
            Intermediate::TwoFfn(filter) => vec![
                feed_forward(layout, first, filter),
                feed_forward(layout, second, filter),
            ],
            Intermediate::Attention => vec![attention(layout)],
            Intermediate::Encoder(filter) => {
                vec![attention(layout), feed_forward(layout, first, filter)]
            }
            Intermediate::Dense => {
                let norm = Norm::new(layout, &format!("{DENSE}.norm"), encoder);
                let square = (written, written);
                let linear = Linear::new(layout, DENSE.to_owned(), square, true, Start::Identity);
                vec![Sublayer::Dense(norm, linear)]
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
    /// after the sublayers, and they share its position bias, so other runtimes can take them for
    /// one more layer.
    pub fn forward(
        &self,
        graph: &mut Graph,
        mut x: Value,
        encoder: &Stack,
        attend: &mut dyn Attend,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        for sublayer in &self.sublayers {
            x = match sublayer {
                Sublayer::FeedForward(sublayer) => sublayer.forward(graph, x)?,
                Sublayer::Attention(sublayer) => sublayer.forward(graph, x, 0, attend, bias)?,
                Sublayer::Dense(norm, linear) => {
                    let normed = norm.forward(graph, &x)?;
                    let mapped = linear.forward(graph, &normed, Finish::Plain)?;
                    dropped(graph, mapped)?
                }
            };
        }
        let x = encoder.close(graph, x)?;
        match self.projection {
            Some(projection) => projection.forward(graph, &x, Finish::Plain),
            None => Ok(x),
        }
    }
}
