//! The kinds of thing that a dictionary says about a word.

use serde::Deserialize;
use strum::{Display, EnumCount, EnumString, VariantNames};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Default,
    Deserialize,
    Display,
    EnumCount,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Information {
    #[default]
    Translation,
    Pos,
    Synonym,
    Definition,
    Entity,
}

pub const PARTS_OF_SPEECH: [&str; 11] = [
    "noun",
    "verb",
    "adjective",
    "adverb",
    "pronoun",
    "preposition",
    "conjunction",
    "determiner",
    "numeral",
    "interjection",
    "particle",
];

/// `name` is a name of unknown class.
pub const ENTITY_CLASSES: [&str; 4] = ["person", "place", "organisation", "name"];

/// The part of speech that a name or an abbreviation stands for.
pub(crate) fn part_of_speech(label: &str) -> Option<&'static str> {
    let label = label.trim().trim_end_matches('.').to_ascii_lowercase();
    Some(match label.as_str() {
        "n" | "pn" | "propn" | "proper noun" => "noun",
        "v" | "vb" | "vi" | "vt" | "vti" | "aux" => "verb",
        // `s` and `r` are WordNet's.
        "a" | "adj" | "s" => "adjective",
        "ad" | "adv" | "r" => "adverb",
        "pron" => "pronoun",
        "prep" | "adp" => "preposition",
        "conj" | "cconj" | "sconj" => "conjunction",
        "det" | "art" | "article" => "determiner",
        "num" => "numeral",
        "int" | "intj" | "interj" => "interjection",
        "part" | "ptcl" => "particle",
        name => return PARTS_OF_SPEECH.into_iter().find(|known| *known == name),
    })
}

/// The class that a label stands for. `None` if it says that the word is no name.
pub(crate) fn entity_class(label: &str) -> Option<&'static str> {
    Some(match label.trim().to_ascii_lowercase().as_str() {
        "" | "-" | "0" | "o" | "no" | "none" | "false" => return None,
        "person" | "per" => "person",
        "place" | "location" | "loc" | "gpe" | "city" | "country" => "place",
        "organisation" | "organization" | "org" | "company" => "organisation",
        _ => "name",
    })
}
