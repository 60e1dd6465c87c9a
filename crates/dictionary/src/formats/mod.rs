//! One reader a format, and the choice between them.

mod cedict;
mod columns;
pub mod dictd;
mod ecdict;
mod gettext;
mod gloss;
mod lemmas;
mod omw;
mod rows;
mod table;
mod tei;
mod wordnet;

use std::path::Path;

use crate::direction::Pair;
use crate::facts::{Facts, Text};
use crate::input::{Hash, Input, Opened};
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Contents {
    pub format: &'static str,
    /// Of the two columns, as normal tags, where the file states them.
    pub languages: [Option<String>; 2],
    /// Whether only the file's name gives the languages.
    pub is_named_only: bool,
    /// The language of the text that one column does not look like.
    pub misses: Option<String>,
    /// Whether the text shows it to be the other way round than its name says.
    pub belies_name: bool,
    pub entries: usize,
    pub facts: Facts,
    /// What joins its concepts to those of other files.
    pub key: Option<Key>,
    pub concepts: Vec<Concept>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    /// A synset of Princeton's WordNet 3.0, as in `02084071-n`.
    Synset,
    /// The same in form, but a place in this build of WordNet, which may differ from Princeton's.
    Offset,
    /// An English name, whose concept has the translations.
    English,
}

/// Words of one meaning.
#[derive(Debug, Default)]
pub struct Concept {
    pub key: String,
    pub words: Vec<Text>,
    pub definition: Option<Text>,
    pub class: Option<&'static str>,
}

impl Contents {
    fn new(format: &'static str, languages: [Option<&str>; 2]) -> Self {
        let languages = languages.map(|tag| tag.map(str::to_owned));
        Self {
            format,
            languages,
            ..Self::default()
        }
    }
}

pub fn read(path: &Path, pair: &Pair) -> Result<(Contents, Hash)> {
    let opened = Opened::new(path)?;
    if opened.signature == b"PK\x03\x04" {
        return Err(Error::Zip(path.to_owned()));
    }
    let (contents, hash) = if gettext::recognises(&opened.signature) {
        let (bytes, hash) = opened.into_bytes()?;
        (gettext::read(path, &bytes)?, hash)
    } else {
        let mut input = opened.into_text()?;
        (read_text(&mut input, pair)?, input.hash())
    };
    match contents.entries {
        0 => Err(Error::NoEntries(path.to_owned())),
        _ => Ok((contents, hash)),
    }
}

fn read_text(input: &mut Input, pair: &Pair) -> Result<Contents> {
    match () {
        () if tei::recognises(input) => tei::read(input),
        () if dictd::recognises(input) => dictd::read(input),
        () if cedict::recognises(input) => cedict::read(input),
        () if omw::recognises(input) => omw::read(input),
        () if wordnet::recognises(input) => wordnet::read(input),
        () if wordnet::recognises_exceptions(input) => wordnet::read_exceptions(input),
        () if lemmas::recognises(input) => lemmas::read(input),
        () if ecdict::recognises(input) => ecdict::read(input),
        () => table::read(input, pair),
    }
}
