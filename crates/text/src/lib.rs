//! Corpora, tokenizers, noise, batches, BLEU and chrF.

mod corpus;
mod error;
mod folder;
mod language;
mod lines;
pub mod score;
mod sentence;
mod tokenizer;

pub use corpus::{Corpus, Direction, Pair};
pub use error::{Error, Result};
pub use folder::{DataFolder, Split};
pub use lines::{LONGEST_LINE, Lines, read_lines};
pub use sentence::{fingerprint, split_sentences};
pub use tokenizer::{Fit, Tokenizer};
