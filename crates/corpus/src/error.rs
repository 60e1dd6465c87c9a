//! What can go wrong with a corpus. A message may end in a `hint:` line.

use std::path::PathBuf;

use blocks_text::cells::OpenQuote;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Text(#[from] blocks_text::Error),

    #[error("{name}, line {line}: {fault}")]
    Line {
        name: String,
        line: usize,
        fault: Fault,
    },

    #[error(
        "{0} is a folder, and a corpus is one file or two\n\
         hint: name the files; `compose` also takes a folder, as `--data`"
    )]
    Folder(PathBuf),

    #[error(
        "a corpus is one or two files, not {0}\n\
         hint: give a file with both languages, or a source file and then a target file"
    )]
    PathCount(usize),

    #[error(
        "{0} and {1} are not the two sides of one corpus\n\
         hint: give each file that has both languages a flag of its own, as in `--train a.tsv --train b.tsv`"
    )]
    NotTwoSides(String, String),

    #[error(
        "{} has {} {units}, but {} has {}\n\
         hint: each of one file's {units} must translate the same of the other's",
        names[0], counts[0], names[1], counts[1]
    )]
    Unequal {
        names: [String; 2],
        counts: [usize; 2],
        units: &'static str,
    },

    #[error("{name} has no {wanted} text; it has {found}\nhint: {hint}")]
    OtherLanguages {
        name: String,
        wanted: String,
        found: String,
        hint: &'static str,
    },

    #[error("{name} cannot be read as a zip archive: {cause}")]
    Zip { name: String, cause: String },

    #[error(
        "{0} is in a format that is not read\nhint: unpack it, or save it as text, CSV or JSON Lines"
    )]
    Unread(String),

    #[error("{0} is a spreadsheet or a document\nhint: save it as CSV or as text, in UTF-8")]
    Office(String),

    #[error(
        "{name} does not say which of its files to read for {wanted}\n  it holds: {found}\nhint: unpack it, and name the files"
    )]
    Members {
        name: String,
        wanted: String,
        found: String,
    },

    #[error("cannot write the pairs")]
    Write(#[source] std::io::Error),

    #[error("{found} has no other side\nhint: put {missing} beside it")]
    MissingSide { found: PathBuf, missing: String },

    #[error(
        "both {first} and {second} could be the corpus\nhint: move one of them out of the folder"
    )]
    TwoCandidates { first: PathBuf, second: PathBuf },
}

/// What is wrong at a line of a corpus.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "expected {expected} {separated} columns, found {found}\n\
         hint: every row needs both sides, and in a TSV is one line; only a file named .csv has commas, and one language alone needs the other's file too"
    )]
    TooFewCells {
        separated: &'static str,
        expected: usize,
        found: usize,
    },

    #[error(
        "expected {expected} {separated} columns, found {found}\n\
         hint: a cell that holds the separator needs quotation marks in CSV, and a TSV cannot have one"
    )]
    TooManyCells {
        separated: &'static str,
        expected: usize,
        found: usize,
    },

    #[error(
        "several columns hold text, and nothing says which is in `{0}`\n\
         hint: name each column's language in a first row"
    )]
    UnnamedColumns(String),

    #[error(transparent)]
    Quote(#[from] OpenQuote),

    #[error(
        "both `{0}` and `{1}` could be `{2}`\nhint: give the whole tag of the one that you want"
    )]
    TwoVarieties(String, String, String),

    #[error(
        "not a JSON object: {0}\nhint: JSON Lines has one object on each line; `jq -c '.[]'` makes that of a list"
    )]
    Json(String),

    #[error("not gettext's PO: {0}")]
    Po(&'static str),

    #[error("cannot read it: {0}")]
    Unreadable(String),

    #[error("broken XML: {0}")]
    Xml(String),

    #[error("the document is <{0}>, which is not TMX, XLIFF, or IWSLT's or WMT's XML")]
    UnknownRoot(String),

    #[error("{what} is over the limit of {limit}")]
    OverLimit { what: &'static str, limit: String },

    #[error(
        "this segment is not in {0}\nhint: the two files must have the same documents and segments"
    )]
    Unmatched(String),
}

impl Fault {
    pub(crate) fn at(self, name: &str, line: usize) -> Error {
        Error::Line {
            name: name.to_owned(),
            line,
            fault: self,
        }
    }

    pub(crate) fn too_large(what: &'static str, bytes: usize) -> Self {
        Self::OverLimit {
            what,
            limit: format!("{} MiB", bytes >> 20),
        }
    }
}
