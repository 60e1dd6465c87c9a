//! What can go wrong with text. A message may end in a `hint:` line.

use std::io;
use std::path::PathBuf;

use crate::LONGEST_LINE;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is a folder, and a corpus is one file or two\n\
         hint: name the files; `compose` also takes a folder, as `--data`"
    )]
    FolderAsCorpus(PathBuf),

    #[error(
        "{0} and {1} are both tables, but two files are read as one corpus's source and target\n\
         hint: give each table a flag of its own, as in `--train a.tsv --train b.tsv`"
    )]
    TwoTables(PathBuf, PathBuf),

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
        "a corpus is one or two files, not {0}\n\
         hint: give a tab-separated file, or a source file and then a target file"
    )]
    PathCount(usize),

    #[error(
        "{source_path} has {source_lines} lines, but {target_path} has {target_lines}\n\
         hint: each line of one file must translate the same line of the other"
    )]
    UnequalLines {
        source_path: PathBuf,
        source_lines: usize,
        target_path: PathBuf,
        target_lines: usize,
    },

    #[error(
        "{path}, line {line}: expected {expected} tab-separated columns, found {found}\n\
         hint: one file must hold both languages, with a tab between them; otherwise give two files"
    )]
    MissingColumn {
        path: PathBuf,
        line: usize,
        expected: usize,
        found: usize,
    },

    #[error("{found} has no other side\nhint: put {missing} beside it")]
    MissingSide { found: PathBuf, missing: String },

    #[error(
        "both {first} and {second} could be the corpus\nhint: move one of them out of the folder"
    )]
    TwoCandidates { first: PathBuf, second: PathBuf },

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
