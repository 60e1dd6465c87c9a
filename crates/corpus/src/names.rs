//! What a file's name says of its format and its languages.

use std::path::Path;

use blocks_text::language::{naming, recognise};
use blocks_text::plain_name;

/// Of the files that hold both languages, in the order that messages list them.
pub const BILINGUAL: [&str; 11] = [
    "tsv", "csv", "jsonl", "ndjson", "json", "tmx", "xlf", "xliff", "po", "xml", "zip",
];

/// In lower case, and not that of the compression.
pub fn extension(name: &str) -> String {
    let last = plain_name(Path::new(name)).rsplit_once('.');
    last.map_or("", |(_, last)| last).to_lowercase()
}

/// Without the extensions of its compression and of its format, nor a split's, as in `deu_Latn.devtest`.
pub fn stem(name: &str) -> &str {
    let mut stem = plain_name(Path::new(name));
    while let Some((before, last)) = stem.rsplit_once('.')
        && BILINGUAL
            .iter()
            .chain(&["txt", "sgm", "train", "dev", "devtest", "test"])
            .any(|known| last.eq_ignore_ascii_case(known))
    {
        stem = before;
    }
    stem
}

/// [`naming`], except that `it-de` is two languages, where `it-DE` and `pt-br` are one.
pub fn names(word: &str, language: &str) -> u8 {
    let is_pair = word.split_once(['-', '_']).is_some_and(|(first, second)| {
        first != second && second.starts_with(char::is_lowercase) && recognise(second).is_some()
    });
    match naming(word, language) {
        1 if is_pair => 0,
        fit => fit,
    }
}

/// The ways to read the end of a name as a language: `de` of `a.de`, `a_de.txt` and `a.de.xml`.
fn endings(name: &str) -> impl Iterator<Item = &str> {
    let last = stem(name).rsplit('.').next().unwrap_or_default();
    [last]
        .into_iter()
        .chain(last.match_indices('_').map(|(at, _)| &last[at + 1..]))
}

/// How well the end of a name names a language.
pub fn ends_in(name: &str, language: &str) -> u8 {
    endings(name)
        .map(|word| names(word, language))
        .max()
        .unwrap_or(0)
}

/// The language that a name ends in, or that of `de/LC_MESSAGES/`.
pub fn language_of(name: &str) -> Option<String> {
    let mut folders = name
        .rsplit(['/', '\\'])
        .skip_while(|folder| *folder != "LC_MESSAGES");
    folders
        .nth(1)
        .into_iter()
        .chain(endings(name))
        .find_map(recognise)
}

/// Each way to cut a pair such as `pt-BR-en` in two.
pub fn cuts(pair: &str) -> impl Iterator<Item = [&str; 2]> + Clone {
    pair.match_indices(['-', '_'])
        .map(|(at, _)| [&pair[..at], &pair[at + 1..]])
}

/// How well a pair such as `it-de` names these languages, in this order.
pub fn names_pair(pair: &str, [source, target]: [&str; 2]) -> u8 {
    let fit = |[first, second]: [&str; 2]| naming(first, source) * naming(second, target);
    cuts(pair).map(fit).max().unwrap_or(0)
}

/// The two languages that a table's name gives its columns, as in `news.de-it.tsv`. Those that
/// are `wanted` are also known where they have no two-letter code.
pub fn pair_in<'a>(name: &'a str, wanted: &[String]) -> Option<[&'a str; 2]> {
    let fit = |word: &str| {
        wanted
            .iter()
            .map(|language| naming(word, language))
            .max()
            .unwrap_or(0)
    };
    let is_code = |word: &str| {
        word.len() <= 3 && !word.contains(char::is_uppercase) && recognise(word).is_some()
    };
    let parts = stem(name).split('.');
    // `news-de-it` and `de_it_2020` have their pair in the middle of a part.
    let inner = parts.clone().flat_map(|part| {
        let words = Vec::from_iter(part.split(['-', '_', ' ', '2']));
        Vec::from_iter(words.windows(2).map(|two| [two[0], two[1]]))
    });
    let is_of_wanted = |[first, second]: &[&str; 2]| match wanted {
        [one, other] => [[one, other], [other, one]]
            .iter()
            .any(|[a, b]| naming(first, a) * naming(second, b) > 0),
        _ => false,
    };
    let of_wanted = parts
        .clone()
        .flat_map(cuts)
        .chain(inner)
        .filter(is_of_wanted);
    let best = of_wanted.max_by_key(|words| words.map(fit).iter().sum::<u8>());
    // `pt-br` is one language.
    let mut others = parts
        .filter(|part| fit(part) < 2 && *part != "pt-br")
        .flat_map(cuts);
    best.or_else(|| {
        others.find(|[first, second]| first != second && is_code(first) && is_code(second))
    })
}
