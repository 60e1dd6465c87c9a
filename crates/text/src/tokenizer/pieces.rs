//! Encoding a part of a line on its own, for samples that are put together from parts.

use super::Tokenizer;

/// What stands before a part of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Nothing.
    First,
    Spaced,
    /// Other text, with no space between.
    Joined,
}

impl Tokenizer {
    /// The ids that `text` has at such a place in a line.
    pub fn encode_placed(&self, text: &str, placement: Placement) -> Vec<u32> {
        // Tokenizers differ in how they mark a space, so this one is shown one. A letter and a
        // sign seldom share a token.
        let (before, gap) = match placement {
            Placement::First => return self.encode(text),
            Placement::Spaced if self.word_by_word => return self.encode(text),
            Placement::Spaced => (".", " "),
            Placement::Joined if text.starts_with(char::is_alphanumeric) => (".", ""),
            Placement::Joined => ("a", ""),
        };
        let together = self.encode(&[before, gap, text].concat());
        let own = together.strip_prefix(self.encode(before).as_slice());
        own.map_or_else(|| self.encode(text), <[u32]>::to_vec)
    }
}
