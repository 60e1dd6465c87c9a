//! Text to token ids and back, as a `tokenizer.json` that other tools open.

mod fit;
mod learn;
mod pipeline;
mod tokens;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, iter};

use blocks_manifest::{Normalization, SpecialIds, Vocabulary, VocabularyKind, sha256_hex};
use rayon::prelude::*;

use crate::{Error, Result, split_sentences};
pub use fit::Fit;

/// Bounds the memory of each thread's table of words already encoded.
const REMEMBERED_WORDS: usize = 200_000;

/// Cheap to clone.
#[derive(Clone)]
pub struct Tokenizer {
    inner: Arc<tokenizers::Tokenizer>,
    json: Arc<str>,
    kind: VocabularyKind,
    normalization: Vec<Normalization>,
    special: SpecialIds,
    /// Whether a line's tokens are those of its [`spaced_words`], which lets each be encoded once.
    word_by_word: bool,
}

impl Tokenizer {
    /// Learns at most `size` tokens. The same text always gives the same file.
    pub fn learn(
        kind: VocabularyKind,
        size: usize,
        language: &str,
        lines: &[String],
    ) -> Result<Self> {
        let normalization = pipeline::normalization(language);
        let inner = learn::learn(kind, size, language, lines)?;
        Ok(Self {
            json: inner.to_string(false).map_err(Error::Learn)?.into(),
            inner: Arc::new(inner),
            kind,
            normalization,
            special: learn::special_ids(kind),
            word_by_word: true,
        })
    }

    /// Opens a block's tokenizer, if it is the one that the block's manifest describes.
    pub fn from_json(json: String, vocabulary: &Vocabulary) -> Result<Self> {
        let file = || vocabulary.file.clone();
        let check = |property, expected: String, found: String| {
            if expected == found {
                return Ok(());
            }
            Err(Error::WrongTokenizer {
                file: file(),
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
        let inner: tokenizers::Tokenizer = json.parse().map_err(|cause| Error::BadTokenizer {
            file: file(),
            cause,
        })?;
        let size = inner.get_vocab_size(true);
        check("size", vocabulary.size.to_string(), size.to_string())?;
        Ok(Self {
            word_by_word: pipeline::is_ours(&inner, vocabulary.kind, &vocabulary.normalization),
            inner: Arc::new(inner),
            json: json.into(),
            kind: vocabulary.kind,
            normalization: vocabulary.normalization.clone(),
            special: vocabulary.special,
        })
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

    /// The ids of `text`, with no start or end token.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let encoding = self.inner.encode_fast(text, false);
        let encoding = encoding.expect("a vocabulary has every byte, or an unknown token");
        encoding.get_ids().to_vec()
    }

    /// [`encode`](Self::encode) for each line, in parallel.
    pub fn encode_all(&self, lines: &[impl AsRef<str> + Sync]) -> Vec<Vec<u32>> {
        if !self.word_by_word {
            let encode = |line: &_| self.encode(AsRef::as_ref(line));
            return lines.par_iter().map(encode).collect();
        }
        lines
            .par_chunks(lines_per_thread(lines.len()))
            .flat_map_iter(|lines| {
                let mut known = HashMap::new();
                let lines = lines.iter().map(AsRef::as_ref);
                lines.map(move |line| self.encode_words(line, &mut known))
            })
            .collect()
    }

    /// Each line as pieces of 1 to `limit` tokens, which leave none of it out. A line that is too
    /// long is split at sentences, and a sentence that still is, between words.
    pub fn encode_in_pieces(
        &self,
        lines: &[impl AsRef<str> + Sync],
        limit: usize,
    ) -> Vec<Vec<Vec<u32>>> {
        let word_starts = LazyCell::new(|| self.word_starts());
        let split = |line: &str| {
            let mut pieces = Vec::new();
            for ids in self.encode_all(&split_sentences(line)) {
                let mut rest = ids.as_slice();
                while rest.len() > limit {
                    let between_words = (1..=limit).rfind(|&at| word_starts[rest[at] as usize]);
                    let (piece, after) = rest.split_at(between_words.unwrap_or(limit.max(1)));
                    pieces.push(piece.to_vec());
                    rest = after;
                }
                pieces.extend((!rest.is_empty()).then(|| rest.to_vec()));
            }
            pieces
        };
        let pieces = |(line, ids): (&_, Vec<u32>)| match ids.len() {
            0 => Vec::new(),
            count if count <= limit => vec![ids],
            _ => split(AsRef::as_ref(line)),
        };
        lines
            .iter()
            .zip(self.encode_all(lines))
            .map(pieces)
            .collect()
    }

    fn encode_words<'a>(&self, line: &'a str, known: &mut HashMap<&'a str, Vec<u32>>) -> Vec<u32> {
        if known.len() > REMEMBERED_WORDS {
            known.clear();
        }
        let mut ids = Vec::new();
        for word in spaced_words(line) {
            ids.extend_from_slice(known.entry(word).or_insert_with(|| self.encode(word)));
        }
        ids.shrink_to_fit();
        ids
    }

    /// The text of `ids`. Of the special tokens, only the unknown one is shown.
    pub fn decode(&self, ids: &[u32]) -> String {
        let special = self.special;
        let silent = [
            special.pad,
            Some(special.start),
            Some(special.end),
            special.mask,
        ];
        let mut ids = ids.to_vec();
        ids.retain(|&id| !silent.contains(&Some(id)));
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
        let cut =
            (1..bytes.len().checked_sub(1)?).find(|&i| bytes[i] == b' ' && bytes[i + 1] != b' ');
        let (word, after) = cut.map_or((rest, ""), |i| (&rest[..i], &rest[i + 1..]));
        rest = after;
        Some(word)
    })
}
