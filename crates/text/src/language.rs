//! Languages as files name them: `de`, `deu`, `de_AT`, `German` or `Deutsch`.

use blocks_manifest::same_language;
use isolang::{Language, languages};

/// Library codes (ISO 639-2/B) that are still in use, and the usual members of macrolanguages.
const OTHER_CODES: [(&str, &str); 12] = [
    ("arb", "ar"),
    ("chi", "zh"),
    ("cmn", "zh"),
    ("cze", "cs"),
    ("dut", "nl"),
    ("fre", "fr"),
    ("ger", "de"),
    ("gre", "el"),
    ("rum", "ro"),
    ("slo", "sk"),
    ("wel", "cy"),
    ("zsm", "ms"),
];

/// Whether `tag` is `language` or a variety of it, as `ro-MD` is of `ro`.
pub fn is_variety_of(tag: &str, language: &str) -> bool {
    primary(tag).eq_ignore_ascii_case(language)
}

/// A tag in lower case, which starts with two letters where the language has such a code.
pub fn normal_tag(tag: &str) -> String {
    let tag = tag.trim().to_lowercase().replace(['_', '@'], "-");
    let code = primary(&tag);
    let other = OTHER_CODES.iter().find(|(other, _)| *other == code);
    let short = other.map_or_else(
        || Language::from_639_3(code)?.to_639_1(),
        |(_, short)| Some(*short),
    );
    format!("{}{}", short.unwrap_or(code), &tag[code.len()..])
}

fn primary(tag: &str) -> &str {
    tag.split_once('-').map_or(tag, |(primary, _)| primary)
}

/// The tag for a word that is a tag or a name. Only languages with a two-letter code
/// count, since almost any three letters are some language's.
pub fn recognise(word: &str) -> Option<String> {
    let tag = normal_tag(word);
    let is_subtag = |part: &str| (2..=4).contains(&part.len());
    if Language::from_639_1(primary(&tag)).is_some() && tag.split('-').all(is_subtag) {
        return Some(tag);
    }
    let name = match tag.as_str() {
        "greek" => "modern greek",
        "mandarin" => "chinese",
        name => name,
    };
    let is_named = |language: &Language| {
        let names = [Some(language.to_name()), language.to_autonym()];
        names
            .into_iter()
            .flatten()
            .any(|known| known.to_lowercase() == name)
    };
    let mut short = languages().filter(|language| language.to_639_1().is_some());
    short.find(is_named)?.to_639_1().map(str::to_owned)
}

/// 2 for the same normal tag, 1 for varieties of one language, and otherwise 0.
pub fn likeness(a: &str, b: &str) -> u8 {
    u8::from(primary(a) == primary(b)) + u8::from(a == b)
}

/// How well a file's word for a language suits the user's `tag`: 2 if it is the same, 1 if one of
/// them only says more, as `de-DE` does, and 0 for another language or variety.
pub fn naming(word: &str, tag: &str) -> u8 {
    let (mut named, wanted) = (normal_tag(word), normal_tag(tag));
    if primary(&named) != primary(&wanted) {
        named = recognise(word).unwrap_or(named);
    }
    match named == wanted {
        true => 2,
        false => same_language(&named, &wanted).into(),
    }
}

/// Each two languages that stand side by side, as in `wikititles.zh-en.tsv` or `Italian-German`.
pub fn pairs_in(text: &str) -> Vec<[String; 2]> {
    let words = text
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    let words = words.filter(|word| *word != "to");
    let tags: Vec<_> = words.map(recognise).collect();
    let pair = |tags: &[Option<String>]| Some([tags[0].clone()?, tags[1].clone()?]);
    tags.windows(2).filter_map(pair).collect()
}
