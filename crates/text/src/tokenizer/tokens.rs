//! What each token stands for.

use std::sync::LazyLock;

use blocks_manifest::VocabularyKind;
use regex::bytes::Regex;

use super::Tokenizer;
use super::pipeline::CONTINUATION;

/// A space, a sign, or a letter of a script that is written without spaces.
static WORD_START: LazyLock<Regex> = LazyLock::new(|| {
    let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}";
    Regex::new(&format!(
        r"^(?:[^\p{{L}}\p{{M}}\p{{N}}]|[{unspaced}--\p{{M}}])"
    ))
    .expect("valid")
});

/// Byte-level BPE writes a visible byte as its Latin-1 character, and these from U+0100 on.
static INVISIBLE_BYTES: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..=0x20).chain(0x7f..=0xa0).chain([0xad]).collect());

impl Tokenizer {
    /// By id, whether a token begins a word. Punctuation and special tokens are words of their own.
    pub fn word_starts(&self) -> Vec<bool> {
        let starts_word = |mut token: Vec<u8>| match self.kind {
            VocabularyKind::WordPiece => !token.starts_with(CONTINUATION.as_bytes()),
            VocabularyKind::Bpe | VocabularyKind::SentencePiece => {
                // Completes a cut-off character to a neighbour, most likely of the same script.
                token.extend([0xa0; 3]);
                WORD_START.is_match(&token)
            }
        };
        self.token_bytes().map(starts_word).collect()
    }

    /// The bytes of each token, by id.
    pub(super) fn token_bytes(&self) -> impl Iterator<Item = Vec<u8>> {
        (0..self.size() as u32).map(|id| self.bytes_of(id))
    }

    /// One token for a reader. The bytes of a character that it holds only part of are spelled `<C8>`.
    pub fn spell(&self, id: u32) -> String {
        let mut text = String::new();
        for chunk in self.bytes_of(id).utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|byte| format!("<{byte:02X}>")));
        }
        text
    }

    fn bytes_of(&self, id: u32) -> Vec<u8> {
        let token = self.inner.id_to_token(id).unwrap_or_default();
        match self.kind {
            VocabularyKind::WordPiece => token.into_bytes(),
            VocabularyKind::Bpe => token.chars().filter_map(byte_of).collect(),
            VocabularyKind::SentencePiece => fallback_byte(&token)
                .map_or_else(|| token.replace('▁', " ").into_bytes(), |byte| vec![byte]),
        }
    }
}

/// SentencePiece may spell a character that it lacks in tokens such as `<0xE5>`.
fn fallback_byte(token: &str) -> Option<u8> {
    u8::from_str_radix(token.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}

fn byte_of(c: char) -> Option<u8> {
    let invisible = || INVISIBLE_BYTES.get(c as usize - 0x100).copied();
    u8::try_from(c).ok().or_else(invisible)
}
