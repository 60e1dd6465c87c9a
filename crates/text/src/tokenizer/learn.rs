//! Learning a vocabulary from text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::Hash;

use blocks_manifest::SpecialIds;
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use tokenizers::models::bpe::{BPE, BpeTrainer, BpeTrainerBuilder};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{
    AddedToken, ModelWrapper, NormalizedString, Normalizer, NormalizerWrapper, OffsetReferential,
    OffsetType, PreTokenizedString, PreTokenizer, PreTokenizerWrapper,
};
use xxhash_rust::xxh3::xxh3_64;

use super::pipeline::{self, CONTINUATION};
use super::runs::Runs;
use super::{LearnedKind, lines_per_thread, spaced_words};
use crate::{Error, Result, is_han, words};

/// In the order of their ids. They are not "added tokens", which any text could spell.
const SPECIAL_TOKENS: [&str; 4] = ["<pad>", "<s>", "</s>", "<mask>"];
const UNKNOWN_TOKEN: &str = "<unk>";
const SMALLEST_SIZE: usize = SPECIAL_TOKENS.len() + 256;

/// Longer runs, in bytes, are not words, and merging within them takes quadratic time.
const LONGEST_PIECE: usize = 1_000;

/// The most characters in the distinct pieces that are merged. The trainer needs 60 bytes for each.
const MOST_SYMBOLS: usize = 6_000_000;

type Counts = HashMap<String, u64>;

pub(super) fn special_ids(kind: LearnedKind, markers: usize) -> SpecialIds {
    let unknown = (kind == LearnedKind::WordPiece).then_some(4);
    let first_marker = unknown.map_or(4, |id| id + 1);
    SpecialIds {
        pad: Some(0),
        start: 1,
        end: 2,
        mask: Some(3),
        opening: None,
        closing: None,
        unknown,
        markers: (markers > 0).then(|| [first_marker, first_marker + markers as u32 - 1]),
    }
}

/// With a sign between each two Chinese words, which no token that has a letter crosses.
pub(super) fn with_words_apart(line: &str) -> String {
    let (mut parted, mut start) = (String::new(), 0);
    if line.contains(is_han) {
        for pair in words(line)
            .windows(2)
            .filter(|pair| pair[0].end == pair[1].start)
        {
            parted.extend([&line[start..pair[0].end], "\x01"]);
            start = pair[0].end;
        }
    }
    parted + &line[start..]
}

pub(super) fn learn(
    kind: LearnedKind,
    size: usize,
    language: &str,
    lines: &[&str],
    markers: &[String],
) -> Result<tokenizers::Tokenizer> {
    let least = SMALLEST_SIZE + markers.len();
    if size < least {
        return Err(Error::VocabularyTooSmall { size, least });
    }
    if lines.iter().all(|line| line.trim().is_empty()) {
        let language = language.to_owned();
        return Err(Error::NoText { language });
    }
    assemble(kind, size, language, lines, markers).map_err(Error::Learn)
}

fn assemble(
    kind: LearnedKind,
    size: usize,
    language: &str,
    lines: &[&str],
    markers: &[String],
) -> tokenizers::Result<tokenizers::Tokenizer> {
    let normalizer = pipeline::normalizer(kind, &pipeline::normalization(language));
    let pre_tokenizer = pipeline::pre_tokenizer(kind);
    let pieces = most_frequent(count_pieces(kind, lines, &normalizer, &pre_tokenizer)?);
    let model: ModelWrapper = match kind {
        LearnedKind::Bpe => learn_bpe(pieces, size, markers)?.into(),
        LearnedKind::WordPiece => learn_word_piece(pieces, size, markers)?.into(),
    };
    let mut tokenizer = tokenizers::Tokenizer::new(model);
    tokenizer
        .with_normalizer(Some(normalizer))?
        .with_pre_tokenizer(Some(pre_tokenizer))
        .with_decoder(Some(pipeline::decoder(kind, language)));
    Ok(tokenizer)
}

/// Counts what the pipeline cuts the text into. It is slow, so it sees each distinct word once.
fn count_pieces(
    kind: LearnedKind,
    lines: &[&str],
    normalizer: &NormalizerWrapper,
    pre_tokenizer: &PreTokenizerWrapper,
) -> tokenizers::Result<Counts> {
    let words = lines
        .par_chunks(lines_per_thread(lines.len()))
        .map(|lines| {
            let words = lines.iter().flat_map(|line| spaced_words(line));
            add_counts(HashMap::new(), words.map(|word| (word, 1)))
        })
        .reduce(HashMap::new, add_counts);
    let words = Vec::from_iter(words);
    let count_share = |words: &[(&str, u64)]| {
        let (mut counts, mut runs) = (Counts::new(), Runs::new());
        for &(word, count) in words {
            let mut add = |piece: &str| match counts.get_mut(piece) {
                Some(total) => *total += count,
                None if piece.len() > LONGEST_PIECE => {}
                None => counts.extend([(piece.to_owned(), count)]),
            };
            if kind == LearnedKind::Bpe && runs.cut(word, &mut add) {
                continue;
            }
            let mut word = NormalizedString::from(word);
            normalizer.normalize(&mut word)?;
            let mut word = PreTokenizedString::from(word);
            pre_tokenizer.pre_tokenize(&mut word)?;
            let pieces = word.get_splits(OffsetReferential::Normalized, OffsetType::None);
            pieces.iter().for_each(|(piece, ..)| add(piece));
        }
        Ok(counts)
    };
    let shares = words
        .par_chunks(lines_per_thread(words.len()))
        .map(count_share);
    shares.try_reduce(Counts::new, |left, right| Ok(add_counts(left, right)))
}

fn most_frequent(pieces: Counts) -> Counts {
    let mut pieces = Vec::from_iter(pieces);
    // By hash among equals, since the alphabet would favour some letters.
    pieces.sort_by_cached_key(|(piece, count)| (Reverse(*count), xxh3_64(piece.as_bytes())));
    let mut symbols = 0;
    let affordable = pieces.into_iter().take_while(|(piece, _)| {
        symbols += piece.chars().count();
        symbols <= MOST_SYMBOLS
    });
    affordable.collect()
}

fn add_counts<K: Hash + Eq>(
    mut counts: HashMap<K, u64>,
    more: impl IntoIterator<Item = (K, u64)>,
) -> HashMap<K, u64> {
    for (key, count) in more {
        *counts.entry(key).or_default() += count;
    }
    counts
}

fn learn_bpe(pieces: Counts, size: usize, markers: &[String]) -> tokenizers::Result<BPE> {
    let bytes = ByteLevel::alphabet().into_iter().collect();
    let trainer = BpeTrainer::builder().initial_alphabet(bytes);
    merge(trainer, markers.to_vec(), pieces, size)
}

fn learn_word_piece(
    mut pieces: Counts,
    size: usize,
    markers: &[String],
) -> tokenizers::Result<WordPiece> {
    let alphabet = common_characters(&pieces, (size - markers.len()) * 9 / 10);
    pieces.retain(|piece, _| piece.chars().all(|c| alphabet.contains(&c)));
    // Left to itself the trainer numbers these in hash order, and then breaks ties by number.
    let continuations = inner_characters(&pieces).into_iter();
    let continuations = continuations.map(|c| format!("{CONTINUATION}{c}"));
    let first_tokens = [UNKNOWN_TOKEN.to_owned()]
        .into_iter()
        .chain(markers.to_vec())
        .chain(continuations);
    let trainer = BpeTrainer::builder()
        .initial_alphabet(alphabet)
        .continuing_subword_prefix(CONTINUATION.to_owned());
    let merged = merge(trainer, first_tokens, pieces, size)?;
    let mut model = WordPiece::from_bpe(&merged);
    model.unk_token = UNKNOWN_TOKEN.to_owned();
    Ok(model)
}

/// The characters that occur after a piece's first, and so need a continuing token too.
fn inner_characters(pieces: &Counts) -> BTreeSet<char> {
    pieces.keys().flat_map(|p| p.chars().skip(1)).collect()
}

/// The most frequent characters whose tokens number at most `budget`.
fn common_characters(pieces: &Counts, budget: usize) -> HashSet<char> {
    let mut counts = BTreeMap::<char, u64>::new();
    for (piece, count) in pieces {
        for c in piece.chars() {
            *counts.entry(c).or_default() += count;
        }
    }
    let mut characters: Vec<char> = counts.keys().copied().collect();
    characters.sort_by_key(|c| Reverse(counts[c]));
    let inner = inner_characters(pieces);
    let mut tokens = 0;
    let affordable = characters.into_iter().take_while(|c| {
        tokens += 1 + usize::from(inner.contains(c));
        tokens <= budget
    });
    affordable.collect()
}

/// Merges the most frequent pairs. `first_tokens` take the ids after the special tokens.
fn merge(
    trainer: BpeTrainerBuilder,
    first_tokens: impl IntoIterator<Item = String>,
    pieces: Counts,
    size: usize,
) -> tokenizers::Result<BPE> {
    let reserved = SPECIAL_TOKENS.map(String::from).into_iter();
    let reserved = reserved.chain(first_tokens);
    let trainer = trainer
        .vocab_size(size)
        .min_frequency(2)
        .show_progress(false)
        .special_tokens(reserved.map(|t| AddedToken::from(t, true)).collect())
        .build();
    let pieces = pieces.into_iter().map(|(piece, n)| (piece.into(), n));
    let mut model = BPE::default();
    trainer.do_train(&pieces.collect(), &mut model)?;
    Ok(model)
}
