//! What can go wrong with text. A message may end in a `hint:` line.

use std::io;
use std::path::PathBuf;

use crate::LONGEST_LINE;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {path}: {cause}")]
    Open { path: PathBuf, cause: io::Error },

    #[error("{name}, line {line}: cannot read it: {cause}")]
    Read {
        name: String,
        line: usize,
        cause: io::Error,
    },

    #[error(
        "{name}, line {line}: byte {byte} is not UTF-8 text\n\
         hint: convert the file from its encoding, as in `iconv -f WINDOWS-1252 -t UTF-8`"
    )]
    NotUtf8 {
        name: String,
        line: usize,
        byte: usize,
    },

    #[error(
        "{name}, line {line}: a zero byte, so this is not text\n\
         hint: UTF-16 needs a byte-order mark; without one, convert it with `iconv -f UTF-16LE -t UTF-8`"
    )]
    ZeroByte { name: String, line: usize },

    #[error(
        "{name}, line {line}: longer than {} MiB\nhint: put one sentence on each line",
        LONGEST_LINE >> 20
    )]
    LineTooLong { name: String, line: usize },

    #[error(
        "cannot keep the text in {dir}: {cause}\nhint: preparing text takes about three times its size on that disk"
    )]
    Scratch { dir: PathBuf, cause: io::Error },

    #[error("there is no {language} text to learn a vocabulary from")]
    NoText { language: String },

    #[error("a vocabulary of {size} tokens is too small\nhint: ask for at least {least}")]
    VocabularyTooSmall { size: usize, least: usize },

    #[error("cannot learn a vocabulary: {0}")]
    Learn(tokenizers::Error),

    #[error("{file} is not a tokenizer: {cause}")]
    BadTokenizer {
        file: String,
        cause: tokenizers::Error,
    },

    #[error(
        "{file} is not the tokenizer that the weights were trained with\n  \
         its {property} is {found}; the manifest says {expected}\n\
         hint: restore the block's own {file}"
    )]
    WrongTokenizer {
        file: String,
        property: &'static str,
        expected: String,
        found: String,
    },
}
