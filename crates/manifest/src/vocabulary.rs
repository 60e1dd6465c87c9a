//! What a manifest says of a tokenizer.

use serde::{Deserialize, Serialize};
use strum::Display;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VocabularyKind {
    /// Byte-level BPE: round-trips any text, with no unknown token.
    Bpe,
    /// The cross-connection paper's.
    WordPiece,
    /// Only imported blocks have it. A word's first token starts with `▁`.
    SentencePiece,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Normalization {
    Nfc,
    /// Cedilla `ş ţ` become comma-below `ș ț`.
    RomanianComma,
    /// An imported tokenizer's own steps, which its file lists.
    Imported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialIds {
    /// The decoder's first input, in training and in search alike.
    pub start: u32,
    pub end: u32,
    /// Stands before a sentence's ids. A decoder is given it after `start`, and never chooses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opening: Option<u32>,
    /// An encoder reads it after `end`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<u32>,
    /// Never used here, where batches are packed; other runtimes need one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pad: Option<u32>,
    /// The first and the last of the tokens that only joint pre-training uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub markers: Option<[u32; 2]>,
}

impl SpecialIds {
    pub fn marker_ids(&self) -> impl Iterator<Item = u32> + use<> {
        (self.markers.into_iter()).flat_map(|[first, last]| first..=last)
    }

    /// How many tokens a stack reads besides a sentence's own.
    pub fn added(&self) -> usize {
        1 + self.opening.iter().chain(&self.closing).count()
    }
}

impl Vocabulary {
    /// The ids that never belong in a translation.
    ///
    /// A SentencePiece model has learned to write the unknown token for a character that it
    /// lacks. Forbidding that would derail the rest of the sentence.
    pub fn never_written(&self) -> impl Iterator<Item = u32> {
        let special = self.special;
        let unknown = (special.unknown).filter(|_| self.kind != VocabularyKind::SentencePiece);
        [
            Some(special.start),
            special.opening,
            special.mask,
            unknown,
            special.pad,
        ]
        .into_iter()
        .flatten()
        .chain(special.marker_ids())
        .filter(move |&id| id != special.end)
    }
}
