//! Text to token ids and back, as a `tokenizer.json` that other tools open.

mod charsmap;
mod fit;
mod kind;
mod learn;
mod many;
mod memory;
mod open;
mod pieces;
mod pipeline;
mod reserved;
mod runs;
mod tokens;

use std::sync::Arc;
use std::{fmt, iter};

use blocks_manifest::{Normalization, SpecialIds, Vocabulary, VocabularyKind, sha256_hex};
use rayon::prelude::*;
use tokenizers::{OffsetReferential, OffsetType, PreTokenizer};

use crate::{Error, Result};
pub use fit::Fit;
pub use kind::LearnedKind;
pub use pieces::Placement;
pub use pipeline::{isolate, word_piece_decoder};
use reserved::Reserved;

/// Cheap to clone.
#[derive(Clone)]
pub struct Tokenizer {
    inner: Arc<tokenizers::Tokenizer>,
    json: Arc<str>,
    kind: VocabularyKind,
    normalization: Vec<Normalization>,
    special: SpecialIds,
    reserved: Arc<Reserved>,
    /// Whether a line's tokens are those of its [`spaced_words`], which lets each be encoded once.
    word_by_word: bool,
}

impl Tokenizer {
    /// Learns at most `size` tokens. The same text always gives the same file.
    pub fn learn(
        kind: LearnedKind,
        size: usize,
        language: &str,
        lines: &[impl AsRef<str>],
    ) -> Result<Self> {
        let lines = Vec::from_iter(lines.iter().map(AsRef::as_ref));
        Self::learn_with_markers(kind, size, language, &lines, &[])
    }

    /// One vocabulary for two languages, with `markers` as special tokens: each has a sign and a
    /// letter, so that no text spells it. Its Chinese tokens lie within words.
    pub fn learn_joint(
        kind: LearnedKind,
        size: usize,
        languages: [&str; 2],
        lines: &[impl AsRef<str> + Sync],
        markers: &[String],
    ) -> Result<Self> {
        let lines: Vec<String> = lines
            .par_iter()
            .map(|line| learn::with_words_apart(line.as_ref()))
            .collect();
        let lines = Vec::from_iter(lines.iter().map(String::as_str));
        Self::learn_with_markers(kind, size, pipeline::leading(languages), &lines, markers)
    }

    fn learn_with_markers(
        kind: LearnedKind,
        size: usize,
        language: &str,
        lines: &[&str],
        markers: &[String],
    ) -> Result<Self> {
        let inner = learn::learn(kind, size, language, lines, markers)?;
        let json = inner.to_string(false).map_err(Error::Learn)?;
        let (steps, special) = (
            pipeline::normalization(language),
            learn::special_ids(kind, markers.len()),
        );
        Ok(Self::new(inner, json, kind.into(), steps, special))
    }

    /// Takes a tokenizer that was made elsewhere. Messages call it `file`.
    pub fn imported(
        json: String,
        file: &str,
        kind: VocabularyKind,
        special: SpecialIds,
    ) -> Result<Self> {
        let inner = open::open(&json, file, kind)?;
        Ok(Self::new(
            inner,
            json,
            kind,
            vec![Normalization::Imported],
            special,
        ))
    }

    /// Opens a block's tokenizer, if it is the one that the block's manifest describes.
    pub fn from_json(json: String, vocabulary: &Vocabulary) -> Result<Self> {
        let check = |property, expected: String, found: String| {
            if expected == found {
                return Ok(());
            }
            Err(Error::WrongTokenizer {
                file: vocabulary.file.clone(),
                property,
                expected,
                found,
            })
        };
        check(
            "SHA-256",
            vocabulary.sha256.clone(),
            sha256_hex(json.as_bytes()),
        )?;
        let inner = open::open(&json, &vocabulary.file, vocabulary.kind)?;
        let size = inner.get_vocab_size(true);
        check("size", vocabulary.size.to_string(), size.to_string())?;
        let steps = vocabulary.normalization.clone();
        Ok(Self::new(
            inner,
            json,
            vocabulary.kind,
            steps,
            vocabulary.special,
        ))
    }

    fn new(
        mut inner: tokenizers::Tokenizer,
        json: String,
        kind: VocabularyKind,
        normalization: Vec<Normalization>,
        special: SpecialIds,
    ) -> Self {
        // Despite the name, this keeps them from being looked for in text.
        inner.set_encode_special_tokens(true);
        Self {
            word_by_word: pipeline::is_ours(&inner, &normalization),
            reserved: Arc::new(Reserved::of(&inner, special)),
            inner: Arc::new(inner),
            json: json.into(),
            kind,
            normalization,
            special,
        }
    }

    /// The exact contents of `tokenizer.json`.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// What a manifest says of this tokenizer, once it is saved as `file`.
    pub fn vocabulary(&self, file: &str) -> Vocabulary {
        Vocabulary {
            kind: self.kind,
            size: self.size(),
            normalization: self.normalization.clone(),
            file: file.to_owned(),
            sha256: sha256_hex(self.json.as_bytes()),
            special: self.special,
        }
    }

    pub fn size(&self) -> usize {
        self.inner.get_vocab_size(true)
    }

    pub fn special(&self) -> SpecialIds {
        self.special
    }

    /// The ids of `text`, with no start or end token. Text that spells a special token stays text.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let ids = self.try_encode(text);
        ids.expect("a vocabulary has every byte, or an unknown token")
    }

    fn try_encode(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let (added, normalizer) = (
            self.inner.get_added_vocabulary(),
            self.inner.get_normalizer(),
        );
        let mut words = added.extract_and_normalize(normalizer, text);
        if let Some(pre_tokenizer) = self.inner.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut words)?;
        }
        let mut ids = Vec::new();
        for (word, _, added) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            match added {
                Some(tokens) => ids.extend(tokens.iter().map(|token| token.id)),
                None => self
                    .reserved
                    .encode_as_text(self.inner.get_model(), word, &mut ids)?,
            }
        }
        Ok(ids)
    }

    /// The text of `ids`. Of the special tokens, only a learned vocabulary's unknown one is shown.
    pub fn decode(&self, ids: &[u32]) -> String {
        let mut ids = ids.to_vec();
        ids.retain(|&id| !self.reserved.contains(id));
        let text = self.inner.decode(&ids, false);
        text.expect("decoders only join and replace text")
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tokenizer({}, {} tokens)", self.kind, self.size())
    }
}

/// One long share a thread, because each share meets the common words anew.
fn lines_per_thread(lines: usize) -> usize {
    lines.div_ceil(rayon::current_num_threads()).max(1)
}

/// Cuts a line at the space before each word. Any other space stays with the word before it.
fn spaced_words(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let inner = bytes
            .get(1..bytes.len().checked_sub(1)?)
            .unwrap_or_default();
        let cut = memchr::memchr_iter(b' ', inner)
            .map(|i| i + 1)
            .find(|&i| bytes[i + 1] != b' ');
        let (word, after) = cut.map_or((rest, ""), |i| (&rest[..i], &rest[i + 1..]));
        rest = after;
        Some(word)
    })
}
