//! Corpora, tokenizers, noise, batches, BLEU and chrF.

mod batch;
mod corpus;
mod dataset;
mod error;
mod folder;
mod language;
mod lines;
mod noise;
mod resemblance;
pub mod score;
mod sentence;
mod tokenizer;
mod words;

pub use batch::{Batch, Batches, Position, Sentences};
pub use corpus::{Corpus, Direction, Pair};
pub use dataset::{Dataset, Random, Sample, Sampler};
pub use error::{Error, Result};
pub use folder::{DataFolder, Split};
pub use language::is_variety_of;
pub use lines::{LONGEST_LINE, Lines, decompressed, plain_name, read_lines};
pub use noise::{Noise, NoisedText, Objective};
pub use resemblance::resemblance;
pub use sentence::{fingerprint, split_sentences};
pub use tokenizer::{Fit, LearnedKind, Placement, Tokenizer, isolate, word_piece_decoder};
pub use words::{Usage, fold, is_han, tidy, words};
