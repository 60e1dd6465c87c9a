//! Where a translator's first weights come from, and which of them can be frozen.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Decoding, Intermediate, Role, Side};

const CROSS_ATTENTION: &str = ".cross_attention.";

/// The initialisations of the cross-connection paper: what the encoder starts from, then the decoder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Init {
    #[default]
    Enc2dec,
    Enc2enc,
    Enc2rnd,
    Rnd2dec,
    Rnd2enc,
    Rnd2rnd,
}

impl Init {
    /// The role of the block whose weights this half takes. `None` if it starts at random.
    pub fn parent_role(self, half: Role) -> Option<Role> {
        match (half, self) {
            (Role::Encoder, Self::Enc2dec | Self::Enc2enc | Self::Enc2rnd)
            | (Role::Decoder, Self::Enc2enc | Self::Rnd2enc) => Some(Role::Encoder),
            (Role::Decoder, Self::Enc2dec | Self::Rnd2dec) => Some(Role::Decoder),
            _ => None,
        }
    }

    /// The role of the block that gives this half its shape and vocabulary.
    pub fn block_role(self, half: Role) -> Role {
        self.parent_role(half).unwrap_or(half)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin {
    pub init: Init,
    /// Whether a decoder block's cross-attention is left out.
    pub random_cross_attention: bool,
    /// Whether the intermediate layer starts at random, and not by changing nothing.
    pub random_layer: bool,
}

impl From<Init> for Origin {
    fn from(init: Init) -> Self {
        Self {
            init,
            ..Self::default()
        }
    }
}

impl Origin {
    pub fn has_new_cross_attention(self) -> bool {
        self.random_cross_attention || self.init.parent_role(Role::Decoder) != Some(Role::Decoder)
    }

    /// The half that a tensor is in, and its name in that half's parent. `None` if it is new.
    pub fn source_of(self, tensor: &str) -> Option<(Role, String)> {
        let (half, rest) = match tensor.split_once('.')? {
            ("encoder", rest) => (Role::Encoder, rest),
            ("decoder", rest) => (Role::Decoder, rest),
            _ => return None,
        };
        let parent = self.init.parent_role(half)?;
        let is_new = tensor.contains(CROSS_ATTENTION) && self.has_new_cross_attention();
        (!is_new).then(|| (half, format!("{parent}.{rest}")))
    }

    /// The decoder that a block's side becomes, behind this encoder and layer.
    pub fn decoder(self, side: &Side, encoder: &Side, layer: Intermediate) -> Side {
        let mut side = side.clone();
        let stack = &mut side.architecture;
        if stack.decoding.is_none() {
            // An encoder's start token is its opening, so each word keeps its position.
            let special = &mut side.vocabulary.special;
            (special.opening, special.closing) = (None, None);
            // The first half of an encoder's buckets are those for earlier tokens.
            if let Some(distances) = &mut stack.distances {
                distances.buckets /= 2;
            }
        }
        let decoding = stack.decoding.get_or_insert(Decoding::tied(stack.hidden));
        if self.has_new_cross_attention() && !layer.projects() {
            decoding.cross_width = encoder.architecture.hidden;
        }
        side
    }

    /// New weights are never frozen, since they would stay random.
    pub fn freezes(self, parts: &[Part], tensor: &str) -> bool {
        self.source_of(tensor).is_some() && parts.iter().any(|part| part.holds(tensor))
    }
}

/// What can be frozen.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Part {
    /// Of both halves, and the output layer.
    Embeddings,
    Encoder,
    Decoder,
    /// All but cross-attention and the intermediate layer.
    AllButCross,
}

impl Part {
    fn holds(self, tensor: &str) -> bool {
        match self {
            Self::Embeddings => {
                tensor.contains(".embedding.") || tensor.starts_with("decoder.output.")
            }
            Self::Encoder => tensor.starts_with("encoder."),
            Self::Decoder => tensor.starts_with("decoder."),
            Self::AllButCross => !tensor.contains(CROSS_ATTENTION),
        }
    }
}
