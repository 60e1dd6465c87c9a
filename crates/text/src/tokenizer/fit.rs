//! How well a vocabulary suits a text.

use rayon::prelude::*;
use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use super::Tokenizer;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Fit {
    pub bytes_per_token: f64,
    /// Words are Unicode's, so each Chinese character is one.
    pub tokens_per_word: f64,
    pub unknown_share: f64,
    /// The share of tokens that hold part of a character.
    pub broken_character_share: f64,
}

impl Fit {
    /// Vocabularies of 4,000 tokens reach 2.6 to 4.1 on their own language, and 1.0 to 2.4 on others.
    const FEWEST_BYTES_PER_TOKEN: f64 = 2.5;
    const MOST_UNKNOWN: f64 = 0.02;

    /// Whether the text would be better served by a vocabulary of its own.
    pub fn is_poor(&self) -> bool {
        let has_text = self.bytes_per_token > 0.0;
        let fragmented = self.bytes_per_token < Self::FEWEST_BYTES_PER_TOKEN;
        has_text && (fragmented || self.unknown_share > Self::MOST_UNKNOWN)
    }
}

impl Tokenizer {
    /// All zeros where there is no text.
    pub fn fit(&self, lines: &[impl AsRef<str> + Sync]) -> Fit {
        let encoded = self.encode_all(lines);
        let ids = || encoded.iter().flatten().copied();
        let texts = || lines.par_iter().map(AsRef::as_ref);
        let is_broken = |token: Vec<u8>| str::from_utf8(&token).is_err();
        let broken_ids: Vec<bool> = self.token_bytes().map(is_broken).collect();

        let tokens = ids().count();
        let bytes = texts().map(str::len).sum();
        let words = texts().map(|line| line.unicode_words().count()).sum();
        let unknown = ids().filter(|&id| Some(id) == self.special.unknown).count();
        let broken = ids().filter(|&id| broken_ids[id as usize]).count();
        let ratio = |count: usize, total: usize| count as f64 / total.max(1) as f64;
        Fit {
            bytes_per_token: ratio(bytes, tokens),
            tokens_per_word: ratio(tokens, words),
            unknown_share: ratio(unknown, tokens),
            broken_character_share: ratio(broken, tokens),
        }
    }
}
