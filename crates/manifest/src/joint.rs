//! What a joint block, which serves a pair of languages, reads besides tokens.

use serde::{Deserialize, Serialize};

use crate::{Manifest, Side, same_language};

/// The rows of a joint block's type embeddings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TokenType {
    FirstLanguage,
    SecondLanguage,
    Pos,
    Synonym,
    Definition,
    Entity,
}

impl TokenType {
    pub const COUNT: usize = Self::Entity as usize + 1;
    pub const LANGUAGES: [Self; 2] = [Self::FirstLanguage, Self::SecondLanguage];
}

/// What joint pre-training adds to a source and its target. A translation has none of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// The objective's start and end tokens, which stand around the source and the target.
    pub frame: [u32; 2],
    /// Of what the encoder reads: the start token, the source and the end token.
    pub source_types: Vec<TokenType>,
    /// Of what the decoder reads: the start token and the target.
    pub target_types: Vec<TokenType>,
    /// Likewise: where the span that a token belongs to begins in what the encoder reads.
    pub soft_positions: Vec<u32>,
}

impl Side {
    /// The type of a sentence's tokens. `None` unless it is a joint block's.
    pub fn token_type(&self) -> Option<TokenType> {
        let mut pair = self.pair.as_ref()?.iter();
        Some(TokenType::LANGUAGES[pair.position(|it| *it == self.language)?])
    }

    pub fn serves(&self, language: &str) -> bool {
        let mut languages = self.pair.iter().flatten().chain([&self.language]);
        languages.any(|it| same_language(it, language))
    }

    /// Whether this decoder can read the encoder's tables of tokens and types as its own.
    pub fn can_share_embeddings(&self, encoder: &Self) -> bool {
        self.vocabulary.sha256 == encoder.vocabulary.sha256
            && self.vocabulary.size == encoder.vocabulary.size
            && self.architecture.hidden == encoder.architecture.hidden
            && self.pair == encoder.pair
    }

    pub fn shares_embeddings(&self) -> bool {
        (self.architecture.decoding.as_ref()).is_some_and(|it| it.shared_embeddings)
    }

    /// Has no effect on an encoder.
    pub fn share_embeddings(&mut self, shares: bool) {
        (self.architecture.decoding.iter_mut()).for_each(|it| it.shared_embeddings = shares);
    }
}

impl Manifest {
    /// Whether two blocks are the halves of one run.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.training.is_some() && self.training == other.training
    }
}
