//! What can go wrong with a dictionary. A message may end in a `hint:` line.

use std::path::PathBuf;

use crate::input::LARGEST_FILE;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Text(#[from] blocks_text::Error),

    #[error(
        "{0} is not a dictionary and holds none\n\
         hint: name the dictionary's own file, or the folder that it lies directly in"
    )]
    NoFiles(PathBuf),

    #[error("{0} is a spreadsheet or a zip archive\nhint: save it as CSV in UTF-8, or unpack it")]
    Zip(PathBuf),

    #[error(
        "{path} has the common words of one language here, and hardly any of `{language}`\n\
         hint: check its languages and its columns; if they are right, name them in a header or in the file's name"
    )]
    OneLanguage { path: PathBuf, language: String },

    #[error("{0} has no entries\nhint: put a word, a tab and its translation on each line")]
    NoEntries(PathBuf),

    #[error("{0} holds more than {limit} GiB\nhint: split it into several files", limit = LARGEST_FILE >> 30)]
    TooLarge(PathBuf),

    #[error("the dictionary knows almost none of the text: {shares}\n{cause}")]
    NoCoverage { shares: String, cause: String },

    #[error("{path}, line {line}: {fault}")]
    Line {
        path: PathBuf,
        line: usize,
        fault: Fault,
    },

    #[error("{path} is a damaged gettext catalogue: {cause}\nhint: compile it again with `msgfmt`")]
    Catalogue { path: PathBuf, cause: String },

    #[error(
        "{0} holds sentences, and a dictionary holds words and phrases\n\
         hint: give it as a corpus"
    )]
    Sentences(PathBuf),

    #[error(
        "{path} is a dictionary of {found}, but the languages here are {expected}\n\
         hint: give a dictionary of {expected}, in either direction"
    )]
    OtherLanguages {
        path: PathBuf,
        found: String,
        expected: String,
    },

    #[error(
        "{path} is named as a dictionary of {found}, and the text does not show it to be of {expected}\n\
         hint: give a dictionary of {expected}; if this is one, rename it"
    )]
    OtherName {
        path: PathBuf,
        found: String,
        expected: String,
    },
}

/// What is wrong with a line of a dictionary.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "`{text}` has no translation\n\
         hint: put {separator} between a word and its translation, or `#` before a comment"
    )]
    NoTranslation {
        text: String,
        separator: &'static str,
    },

    #[error(
        "{0} words, and no telling where the translation starts\n\
         hint: put a tab between a phrase and its translation; running text is not a dictionary"
    )]
    TooManyWords(usize),

    #[error(
        "{found} cells, but the header has {expected}\n\
         hint: put quotation marks around a cell that contains {separator}"
    )]
    TooManyCells {
        found: usize,
        expected: usize,
        separator: &'static str,
    },

    #[error("{}", blocks_text::cells::OpenQuote)]
    OpenQuote,

    #[error(
        "the number of columns is over the limit of {}",
        blocks_text::cells::MOST_COLUMNS
    )]
    TooManyColumns,

    #[error("not a line of {format}\nhint: its lines look like `{example}`")]
    NotOfFormat {
        format: &'static str,
        example: &'static str,
    },

    #[error("broken XML: {0}")]
    Xml(String),

    #[error(
        "the document is <{0}>, and the only XML that is read as a dictionary is FreeDict's <TEI>"
    )]
    NotTei(String),
}
