//! What a manifest says of a tokenizer.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub kind: VocabularyKind,
    pub size: usize,
    /// What the tokenizer does to text before it splits it, in order.
    pub normalization: Vec<Normalization>,
    /// The tokenizer's file in the block's folder.
    pub file: String,
    /// The hash of that file. The weights carry it too, which binds them to these ids.
    pub sha256: String,
    pub special: SpecialIds,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VocabularyKind {
    /// Byte-level BPE: round-trips any text, with no unknown token.
    Bpe,
    /// The cross-connection paper's.
    WordPiece,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Normalization {
    Nfc,
    /// Cedilla `ş ţ` become comma-below `ș ț`.
    RomanianComma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialIds {
    /// The decoder's first input, in training and in search alike.
    pub start: u32,
    pub end: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<u32>,
    /// Never used here, where batches are packed; other runtimes need one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pad: Option<u32>,
}

impl SpecialIds {
    /// The ids that never belong in a translation.
    pub fn never_written(&self) -> impl Iterator<Item = u32> {
        let end = self.end;
        [Some(self.start), self.mask, self.unknown, self.pad]
            .into_iter()
            .flatten()
            .filter(move |&id| id != end)
    }
}
