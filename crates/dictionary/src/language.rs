//! Languages as files name them: `de`, `deu`, `de_AT`, `German` or `Deutsch`.

use isolang::{Language, languages};

/// A tag in lower case, which starts with two letters where the language has such a code.
pub fn normal_tag(tag: &str) -> String {
    let tag = tag.trim().to_lowercase().replace(['_', '@'], "-");
    let code = primary(&tag);
    let short = match code {
        "cmn" => Some("zh"),
        "arb" => Some("ar"),
        "zsm" => Some("ms"),
        _ => Language::from_639_3(code).and_then(|language| language.to_639_1()),
    };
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
