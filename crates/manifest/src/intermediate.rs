//! The intermediate layers of the cross-connection paper's Table 3, by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What stands between the encoder's last layer and the decoder. A number is a filter's width.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Intermediate {
    None,
    /// A residual feed-forward sublayer.
    Ffn(usize),
    TwoFfn(usize),
    /// A residual self-attention sublayer.
    Attention,
    /// Self-attention, then feed-forward.
    Encoder(usize),
    /// A norm, a linear layer and dropout, with no residual.
    Dense,
}

impl Intermediate {
    const WIDEST: usize = 65_536;

    /// Whether it can join an encoder and a decoder of unequal widths.
    pub fn projects(self) -> bool {
        self != Self::None
    }
}

impl FromStr for Intermediate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let filter = |prefix| {
            let filter = text.strip_prefix(prefix)?.parse().ok();
            filter.filter(|filter| (1..=Self::WIDEST).contains(filter))
        };
        let layer = match text {
            "none" => Some(Self::None),
            "attn" => Some(Self::Attention),
            "dense" => Some(Self::Dense),
            _ => (filter("ffn").map(Self::Ffn))
                .or(filter("2ffn").map(Self::TwoFfn))
                .or(filter("encoder").map(Self::Encoder)),
        };
        layer.ok_or_else(|| {
            format!(
                "`{text}` is not an intermediate layer; choose `none`, `ffnN`, `2ffnN`, `attn`, `encoderN` or `dense`, with N from 1 to {}, such as `ffn512`",
                Self::WIDEST
            )
        })
    }
}

impl fmt::Display for Intermediate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Ffn(filter) => write!(f, "ffn{filter}"),
            Self::TwoFfn(filter) => write!(f, "2ffn{filter}"),
            Self::Attention => f.write_str("attn"),
            Self::Encoder(filter) => write!(f, "encoder{filter}"),
            Self::Dense => f.write_str("dense"),
        }
    }
}

impl TryFrom<String> for Intermediate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Intermediate> for String {
    fn from(layer: Intermediate) -> Self {
        layer.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_reads_back_as_it_is_written() {
        for name in ["none", "ffn512", "2ffn1024", "attn", "encoder2048", "dense"] {
            assert_eq!(name.parse::<Intermediate>().unwrap().to_string(), name);
        }
        for name in ["ffn", "ffn0", "3ffn8", "encoder65537", "dense512", "FFN8"] {
            assert!(name.parse::<Intermediate>().is_err(), "{name}");
        }
    }
}
