//! Lines and their languages, tokenizers, noise, batches, BLEU and chrF.

mod batch;
pub mod cells;
mod clean;
mod dataset;
mod error;
mod hashes;
pub mod language;
mod lines;
mod noise;
mod resemblance;
mod rows;
pub mod score;
mod sentence;
mod stream;
mod text;
mod tokenizer;
mod words;

pub use batch::{Batch, Batches, Position, Sentences};
pub use clean::{clean, with_commas_below};
pub use dataset::{Dataset, Random, Sample, Sampler, TokenPairs};
pub use error::{Error, Result};
pub use hashes::Hashes;
pub use language::is_variety_of;
pub use lines::{LONGEST_LINE, Lines, plain_name, read_lines};
pub use noise::{Noise, NoisedText, Objective};
pub use resemblance::{Contrast, resemblance};
pub use rows::{RowWriter, Rows, SMALLEST_ON_DISK};
pub use sentence::{fingerprint, split_sentences};
pub use stream::{Stream, buffered, check_expansion, decoded, decompressed, put_back};
pub use text::{Pair, Text, sha256_of_lines, spread};
pub use tokenizer::{Fit, LearnedKind, Placement, Tokenizer, isolate, word_piece_decoder};
pub use words::{Usage, fold, is_han, tidy, words};
