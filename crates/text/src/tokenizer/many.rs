//! Encoding many lines, in parallel. Each thread encodes a word once.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::memory::Memory;
use super::runs::Runs;
use super::{LearnedKind, Tokenizer, lines_per_thread, spaced_words};
use crate::{Result, RowWriter, Rows, Sentences, Text, split_sentences};

/// The bytes of text that a thread encodes between two writes.
const SHARE: usize = 1 << 20;

/// One thread's encoder.
struct Lane<'a> {
    tokenizer: &'a Tokenizer,
    words: Memory,
    /// A new word is often a known one with other punctuation.
    pieces: Memory,
    runs: Option<Runs>,
    ids: Vec<u32>,
}

impl<'a> Lane<'a> {
    fn new(tokenizer: &'a Tokenizer) -> Self {
        let is_bpe = tokenizer.word_by_word && tokenizer.kind == LearnedKind::Bpe.into();
        Self {
            tokenizer,
            words: Memory::default(),
            pieces: Memory::default(),
            runs: is_bpe.then(Runs::new),
            ids: Vec::new(),
        }
    }

    fn encode(&mut self, line: &str) -> &[u32] {
        let Self {
            tokenizer,
            words,
            pieces,
            runs,
            ids,
        } = self;
        if !tokenizer.word_by_word {
            *ids = tokenizer.encode(line);
            return ids;
        }
        ids.clear();
        for word in spaced_words(line) {
            words.extend(ids, word, |ids| {
                let add = |piece: &str| {
                    pieces.extend(ids, piece, |ids| {
                        let encoded = (tokenizer.reserved).encode_as_text(
                            tokenizer.inner.get_model(),
                            piece,
                            ids,
                        );
                        encoded.expect("the vocabulary has every byte");
                    });
                };
                if !runs.as_mut().is_some_and(|runs| runs.cut(word, add)) {
                    ids.extend(tokenizer.encode(word));
                }
            });
        }
        ids
    }

    /// See [`Tokenizer::encode_in_pieces`].
    fn pieces(&mut self, line: &str, limit: &Limit, mut take: impl FnMut(&[u32])) {
        let (tokenizer, most) = (self.tokenizer, limit.tokens);
        match self.encode(line) {
            [] => return,
            ids if ids.len() <= most => return take(ids),
            _ => {}
        }
        let word_starts = limit.word_starts.get_or_init(|| tokenizer.word_starts());
        for sentence in split_sentences(line) {
            let mut rest = self.encode(sentence);
            while rest.len() > most {
                let between_words = (1..=most).rfind(|&at| word_starts[rest[at] as usize]);
                let (piece, after) = rest.split_at(between_words.unwrap_or(most.max(1)));
                take(piece);
                rest = after;
            }
            if !rest.is_empty() {
                take(rest);
            }
        }
    }
}

struct Limit {
    tokens: usize,
    /// Found only if a line is over the limit.
    word_starts: OnceLock<Vec<bool>>,
}

impl Limit {
    fn new(tokens: usize) -> Self {
        Self {
            tokens,
            word_starts: OnceLock::new(),
        }
    }
}

impl Tokenizer {
    fn map_lines<T: Send>(
        &self,
        lines: &[impl AsRef<str> + Sync],
        encode: impl Fn(&mut Lane, &str) -> T + Sync,
    ) -> Vec<T> {
        let shares = lines.par_chunks(lines_per_thread(lines.len()));
        let encoded = shares.flat_map_iter(|lines| {
            let (mut lane, encode) = (Lane::new(self), &encode);
            lines
                .iter()
                .map(move |line| encode(&mut lane, line.as_ref()))
        });
        encoded.collect()
    }

    /// [`encode`](Self::encode) for each line.
    pub fn encode_all(&self, lines: &[impl AsRef<str> + Sync]) -> Vec<Vec<u32>> {
        self.map_lines(lines, |lane, line| lane.encode(line).to_vec())
    }

    /// Each line as pieces of 1 to `limit` tokens, which leave none of it out. A line that is too
    /// long is split at sentences, and a sentence that still is, between words.
    pub fn encode_in_pieces(
        &self,
        lines: &[impl AsRef<str> + Sync],
        limit: usize,
    ) -> Vec<Vec<Vec<u32>>> {
        let limit = Limit::new(limit);
        self.map_lines(lines, |lane, line| {
            let mut pieces = Vec::new();
            lane.pieces(line, &limit, |piece| pieces.push(piece.to_vec()));
            pieces
        })
    }

    /// A row for each line or, with a `limit`, for each of its pieces.
    pub fn encode_text(
        &self,
        text: &Text,
        limit: Option<usize>,
        mut writer: RowWriter<u32>,
    ) -> Result<Rows<u32>> {
        let (mut shares, mut start, mut bytes) = (Vec::new(), 0, 0);
        let share = SHARE.min(text.lengths().sum::<usize>() / rayon::current_num_threads());
        for (line, length) in text.lengths().enumerate() {
            bytes += length + 1;
            if bytes > share || line + 1 == text.count() {
                shares.push(start..line + 1);
                (start, bytes) = (line + 1, 0);
            }
        }
        let limit = limit.map(Limit::new);
        let mut lanes = Vec::from_iter((0..rayon::current_num_threads()).map(|_| Lane::new(self)));
        for round in shares.chunks(lanes.len()) {
            let encoded = lanes.par_iter_mut().zip(round).map(|(lane, share)| {
                let mut rows = Sentences::default();
                for line in share.clone().map(|line| text.get(line)) {
                    match &limit {
                        Some(limit) => lane.pieces(line, limit, |piece| rows.push(piece)),
                        None => rows.push(lane.encode(line)),
                    }
                }
                rows
            });
            for row in encoded.collect::<Vec<_>>().iter().flat_map(Sentences::iter) {
                writer.push(row)?;
            }
        }
        writer.finish()
    }
}
