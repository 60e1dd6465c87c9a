//! Labels that tell a text's place in a pair, and not its language.

use crate::formats::Unit;

/// The labels of texts whose place is known, and whose language is not.
pub const SOURCE: &str = "source";
pub const TARGET: &str = "target";

const SOURCE_WORDS: [&str; 6] = [SOURCE, "src", "original", "input", "sentence1", "text1"];
const TARGET_WORDS: [&str; 9] = [
    TARGET,
    "tgt",
    "trg",
    "translation",
    "translated",
    "reference",
    "output",
    "sentence2",
    "text2",
];
const TEXT_WORDS: [&str; 5] = ["text", "sentence", "sentences", "segment", "string"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Source,
    Target,
    /// As `text` is: the source beside a target, and otherwise the only one.
    Text,
}

/// A label's words in lower case. `textDe` has two.
pub fn words_of(label: &str) -> Vec<String> {
    let (mut parted, mut follows_lower_case) = (String::new(), false);
    for c in label.chars() {
        parted.extend((follows_lower_case && c.is_uppercase()).then_some(' '));
        parted.extend(c.to_lowercase());
        follows_lower_case = c.is_lowercase();
    }
    let words = parted
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

pub fn place_of(word: &str) -> Option<Place> {
    let lists = [
        (Place::Source, &SOURCE_WORDS[..]),
        (Place::Target, &TARGET_WORDS),
        (Place::Text, &TEXT_WORDS),
    ];
    lists
        .into_iter()
        .find_map(|(place, words)| words.contains(&word).then_some(place))
}

/// Of a label that has no other words, such as `source_text`.
pub fn place_of_all(words: &[String]) -> Option<Place> {
    let places: Vec<_> = words
        .iter()
        .map(|word| place_of(word))
        .collect::<Option<_>>()?;
    places.into_iter().min_by_key(|&place| place == Place::Text)
}

/// For a label such as `src_lang`, whose value is the language of another text: that text's place.
pub fn tells_language_of(label: &str) -> Option<Place> {
    // Every label of every unit comes here.
    (label.contains("ang") || label.contains("ANG")).then_some(())?;
    match Vec::from_iter(words_of(label).iter().map(String::as_str))[..] {
        ["lang" | "language"] => Some(Place::Text),
        [word, "lang" | "language"] => place_of(word),
        _ => None,
    }
}

/// Gives the texts whose language stands in a field of its own that language as their label.
pub fn relabel(unit: &mut Unit) {
    let is_field = |(label, _): &mut (String, String)| tells_language_of(label).is_some();
    for (field, language) in Vec::from_iter(unit.texts.extract_if(.., is_field)) {
        let places = match tells_language_of(&field) {
            Some(Place::Target) => [Place::Target; 2],
            _ => [Place::Text, Place::Source],
        };
        let find = |place| {
            unit.texts
                .iter()
                .position(|(label, _)| place_of_all(&words_of(label)) == Some(place))
        };
        if let Some(at) = places
            .into_iter()
            .find_map(find)
            .filter(|_| !language.trim().is_empty())
        {
            unit.texts[at].0 = language;
        }
    }
}
