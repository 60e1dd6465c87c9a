//! The kinds of vocabulary that can be learned.

use blocks_manifest::VocabularyKind;
use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LearnedKind {
    Bpe,
    WordPiece,
}

impl From<LearnedKind> for VocabularyKind {
    fn from(kind: LearnedKind) -> Self {
        match kind {
            LearnedKind::Bpe => Self::Bpe,
            LearnedKind::WordPiece => Self::WordPiece,
        }
    }
}
