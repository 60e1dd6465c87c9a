//! The table of settings that drives the one Transformer.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The shape of one stack of layers: an encoder or a decoder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    /// Values a token between layers.
    pub hidden: usize,
    pub layers: usize,
    pub heads: usize,
    pub head_width: usize,
    /// Width of the feed-forward sublayers.
    pub filter: usize,
    pub activation: Activation,
    /// Whether the activation is multiplied by a second projection of the input.
    pub gated: bool,
    pub norm: NormKind,
    pub norm_place: NormPlace,
    pub norm_epsilon: f64,
    /// Whether a norm follows the embeddings.
    pub embedding_norm: bool,
    /// Whether a norm follows the last layer.
    pub closing_norm: bool,
    pub positions: Positions,
    /// The position of a sentence's first token.
    pub position_offset: usize,
    pub attention_bias: bool,
    pub filter_bias: bool,
    /// Whether attention scores are divided by the square root of `head_width`.
    pub scaled_attention: bool,
    /// What token embeddings are multiplied by.
    pub embedding_scale: f64,
    /// The longest sentence in tokens, its end token included.
    pub max_tokens: usize,
    /// Only where positions are relative.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distances: Option<Distances>,
    /// What only a decoder has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoding: Option<Decoding>,
}

/// A decoder's cross-attention and output layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoding {
    /// Values a source token that cross-attention reads.
    pub cross_width: usize,
    /// Whether the output layer is the embedding table.
    pub tied_output: bool,
    pub output_bias: bool,
    /// What the output layer's input is multiplied by, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_scale: Option<f64>,
    /// Whether the embeddings of tokens and types are the encoder's. A decoder block holds a copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_embeddings: bool,
}

impl Decoding {
    /// With the embeddings as the whole output layer.
    pub(crate) fn tied(cross_width: usize) -> Self {
        Self {
            cross_width,
            tied_output: true,
            output_bias: false,
            output_scale: None,
            shared_embeddings: false,
        }
    }
}

/// How T5 sorts the distance between two tokens into buckets, each with a learned bias a head.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Distances {
    /// An encoder gives half of them to each direction.
    pub buckets: usize,
    /// From this distance on, all fall into the last bucket.
    pub farthest: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Activation {
    Relu,
    /// The exact form, with the error function.
    Gelu,
    GeluTanh,
    Silu,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NormKind {
    /// Centres, scales and shifts.
    Layer,
    /// Only scales.
    Rms,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NormPlace {
    /// On each sublayer's input.
    Pre,
    /// On each residual sum.
    Post,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Positions {
    /// All sines, then all cosines; frequency `i` is `10000^(-i / (hidden/2 - 1))`.
    SinusoidHalves,
    /// Sine and cosine in turn; frequency `i` is `10000^(-2i / hidden)`.
    SinusoidInterleaved,
    /// All sines, then all cosines; frequency `i` is `10000^(-2i / hidden)`.
    SinusoidSplit,
    Learned,
    /// Nothing is added to the embeddings; self-attention has a bias by [`Distances`].
    Relative,
}

/// The named shapes: the cross-connection paper's model at three sizes, and one other.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Size {
    Tiny,
    Small,
    Base,
    /// The dictionary paper's.
    Bdlm,
}

impl Size {
    /// The number of tokens that a language's vocabulary aims at. A pair's aims at twice as many.
    pub fn vocabulary(self) -> usize {
        match self {
            Self::Tiny => 4_000,
            Self::Small => 8_000,
            Self::Base => 10_000,
            Self::Bdlm => 25_000,
        }
    }

    pub fn encoder(self) -> Architecture {
        let (layers, hidden, heads, filter) = match self {
            Self::Tiny => (3, 128, 4, 512),
            Self::Small => (3, 256, 4, 1024),
            Self::Base => (6, 512, 8, 2048),
            Self::Bdlm => (6, 128, 8, 128),
        };
        let (norm_place, positions) = match self {
            Self::Bdlm => (NormPlace::Post, Positions::SinusoidInterleaved),
            _ => (NormPlace::Pre, Positions::SinusoidHalves),
        };
        Architecture {
            hidden,
            layers,
            heads,
            head_width: hidden / heads,
            filter,
            activation: Activation::Relu,
            gated: false,
            norm: NormKind::Layer,
            norm_place,
            norm_epsilon: 1e-6,
            embedding_norm: false,
            closing_norm: norm_place == NormPlace::Pre,
            positions,
            position_offset: 0,
            attention_bias: self == Self::Bdlm,
            filter_bias: true,
            scaled_attention: true,
            embedding_scale: (hidden as f64).sqrt(),
            max_tokens: 256,
            distances: None,
            decoding: None,
        }
    }

    pub fn decoder(self) -> Architecture {
        let stack = self.encoder();
        Architecture {
            decoding: Some(Decoding {
                tied_output: self != Self::Bdlm,
                output_bias: self == Self::Bdlm,
                ..Decoding::tied(stack.hidden)
            }),
            ..stack
        }
    }
}
