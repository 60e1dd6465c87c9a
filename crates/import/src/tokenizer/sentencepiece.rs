//! SentencePiece's own file, and the ids that each class of tokenizer gives its pieces.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use blocks_text::isolate;
use prost::{Enumeration, Message};
use serde_json::{Value, json};

use super::class::Class;
use super::model::Model;
use super::options::Options;
use super::steps;
use crate::{Checkpoint, Result};

/// The score of a token that text is never cut into while there is any other way.
const LAST_RESORT: f64 = -10_000.0;

/// The fields of `sentencepiece_model.proto` that encoding depends on.
#[derive(Message)]
pub(super) struct SentencePiece {
    #[prost(message, repeated, tag = 1)]
    pieces: Vec<Piece>,
    #[prost(message, required, tag = 2)]
    pub trainer: Trainer,
    #[prost(message, required, tag = 3)]
    pub normalizer: Normalizer,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = 1)]
    text: String,
    #[prost(float, tag = 2)]
    score: f32,
    #[prost(enumeration = "Use", optional, tag = 3)]
    usage: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
enum Use {
    Normal = 1,
    Unknown = 2,
    Control = 3,
    UserDefined = 4,
    Unused = 5,
    Byte = 6,
}

#[derive(Message)]
pub(super) struct Trainer {
    #[prost(enumeration = "Algorithm", optional, tag = 3)]
    algorithm: Option<i32>,
    #[prost(bool, tag = 24)]
    treat_whitespace_as_suffix: bool,
    #[prost(bool, tag = 35)]
    pub byte_fallback: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
enum Algorithm {
    Unigram = 1,
    Bpe = 2,
    Word = 3,
    Char = 4,
}

#[derive(Message)]
pub(super) struct Normalizer {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes = "vec", tag = 2)]
    precompiled_charsmap: Vec<u8>,
    #[prost(bool, optional, tag = 3, default = "true")]
    add_dummy_prefix: Option<bool>,
    #[prost(bool, optional, tag = 4, default = "true")]
    remove_extra_whitespaces: Option<bool>,
}

impl SentencePiece {
    pub fn read(checkpoint: &Checkpoint, file: &str) -> Result<Self> {
        let model = Self::decode(checkpoint.bytes(file)?.as_slice());
        let sound = |model: &Self| {
            !model.pieces.is_empty() && model.pieces.iter().all(|piece| piece.score.is_finite())
        };
        let model = model.ok().filter(sound).ok_or_else(|| {
            let problem = "it is not a SentencePiece model\n\
                           hint: download it again; in a clone of a repository, run `git lfs pull`";
            checkpoint.fault(file, problem)
        })?;
        let cuts_words = matches!(
            model.trainer.algorithm(),
            Algorithm::Unigram | Algorithm::Bpe
        );
        if !cuts_words || model.trainer.treat_whitespace_as_suffix {
            let problem = "only unigram and BPE models that put `▁` before a word can be reproduced\n\
                           hint: choose another model";
            return Err(checkpoint.fault(file, problem));
        }
        Ok(model)
    }

    /// The step that applies its table of characters.
    pub fn charsmap(&self) -> Option<Value> {
        let table = BASE64_STANDARD.encode(&self.normalizer.precompiled_charsmap);
        (!table.is_empty()).then(|| json!({"type": "Precompiled", "precompiled_charsmap": table}))
    }

    /// The pieces that text is cut into.
    pub fn text_pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces_for(&[Use::Normal, Use::UserDefined])
            .map(|piece| piece.text.as_str())
    }

    /// The tokens of a class by id. fairseq put its own special tokens in place of the first pieces.
    pub fn layout(&self, options: &Options) -> Model {
        let named = |key| options.token(key).unwrap_or_default();
        let [bos, pad, eos, unk] = ["bos_token", "pad_token", "eos_token", "unk_token"].map(named);
        let (first, replaced) = match options.class {
            Class::XlmRoberta | Class::Mbart | Class::Mbart50 => (vec![bos, pad, eos, unk], 3),
            Class::Camembert => (
                vec!["<s>NOTUSED", pad, "</s>NOTUSED", unk, "<unk>NOTUSED"],
                1,
            ),
            _ => (Vec::new(), 0),
        };
        let mut last = options.class.language_codes().to_vec();
        last.extend(options.token("mask_token").filter(|_| replaced > 0));
        let pieces = self
            .pieces
            .iter()
            .skip(replaced)
            .map(|piece| piece.text.as_str());
        let tokens = first
            .into_iter()
            .chain(pieces)
            .chain(last)
            .map(str::to_owned);
        let tokens = tokens.chain(options.sentinels().rev()).collect();
        self.cutting(
            Model {
                tokens,
                ..Model::default()
            },
            unk,
            0.0,
        )
    }

    /// [`cutting`](Self::cutting) for a vocabulary that also holds another model's pieces.
    pub fn cutting_shared(&self, model: Model, unknown: &str) -> Model {
        self.cutting(model, unknown, LAST_RESORT)
    }

    /// Makes `model` cut words as SentencePiece does. Tokens that are no piece score `outsider`.
    fn cutting(&self, mut model: Model, unknown: &str, outsider: f64) -> Model {
        let held: HashSet<&str> = model.tokens.iter().map(String::as_str).collect();
        let silent = self
            .pieces_for(&[Use::Control, Use::Unknown])
            .map(|piece| &piece.text);
        model
            .special
            .extend(silent.filter(|text| held.contains(text.as_str())).cloned());
        let byte_fallback = self.trainer.byte_fallback;
        if self.trainer.algorithm() == Algorithm::Bpe {
            model.settings = json!({
                "type": "BPE",
                "merges": self.merges(&held),
                "unk_token": unknown,
                "fuse_unk": true,
                "byte_fallback": byte_fallback,
                "ignore_merges": self.isolating_symbols().is_some(),
            });
            return model;
        }
        let score = |piece: &Piece| match piece.usage() {
            Use::Byte | Use::Unused => LAST_RESORT,
            _ => f64::from(piece.score),
        };
        let scores = self.pieces.iter().map(|piece| (&piece.text, score(piece)));
        let scores: HashMap<_, _> = scores.collect();
        let scores = model
            .tokens
            .iter()
            .map(|token| *scores.get(token).unwrap_or(&outsider));
        model.scores = scores.collect();
        let unknown = model.position(unknown);
        model.settings =
            json!({"type": "Unigram", "unk_id": unknown, "byte_fallback": byte_fallback});
        model
    }

    /// The step that keeps a BPE model's user-defined symbols whole, as no merge makes them.
    pub fn isolating_symbols(&self) -> Option<Value> {
        let symbols = self
            .pieces_for(&[Use::UserDefined])
            .map(|piece| piece.text.as_str());
        let symbols: Vec<&str> = symbols.collect();
        let needed = self.trainer.algorithm() == Algorithm::Bpe && !symbols.is_empty();
        needed.then(|| isolate(&steps::any_of(symbols)))
    }

    /// SentencePiece joins whichever neighbours make the piece with the best score.
    fn merges(&self, held: &HashSet<&str>) -> Vec<(&str, &str)> {
        let pieces = self.pieces_for(&[Use::Normal]);
        let mut pieces: Vec<_> = pieces
            .filter(|piece| held.contains(piece.text.as_str()))
            .collect();
        pieces.sort_by(|a, b| b.score.total_cmp(&a.score));
        let texts = || pieces.iter().map(|&piece| piece.text.as_str());
        let parts: HashSet<&str> = texts().collect();
        let splits =
            texts().flat_map(|text| text.char_indices().skip(1).map(|(at, _)| text.split_at(at)));
        splits
            .filter(|(left, right)| parts.contains(left) && parts.contains(right))
            .collect()
    }

    fn pieces_for(&self, uses: &[Use]) -> impl Iterator<Item = &Piece> {
        self.pieces
            .iter()
            .filter(|piece| uses.contains(&piece.usage()))
    }
}
