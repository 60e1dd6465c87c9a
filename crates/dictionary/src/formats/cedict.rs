//! CC-CEDICT: `傳統 传统 [chuan2 tong3] /tradition/convention/`.

use blocks_text::is_han;

use super::Contents;
use super::gloss::without_brackets;
use crate::Information::{Definition, Entity, Pos};
use crate::Result;
use crate::facts::{Facts, Text};
use crate::input::Input;

const FORMAT: &str = "CC-CEDICT";
/// In words. A longer gloss is a definition.
const LONGEST_TRANSLATION: usize = 4;

/// What stands before the Chinese of a gloss that only points to another entry.
const POINTERS: [&str; 12] = [
    "CL:",
    "variant of",
    "see",
    "see also",
    "abbr. for",
    "abbr. of",
    "abbr. to",
    "written",
    "used in",
    "same as",
    "equivalent of",
    "equivalent to",
];
/// Words of a gloss that describes a word instead of translating it.
const DESCRIBING: [&str; 6] = ["sb", "sb's", "sth", "classifier", "particle", "radical"];
const PLACES: [&str; 16] = [
    "capital",
    "city",
    "country",
    "county",
    "district",
    "island",
    "islands",
    "lake",
    "mountain",
    "mountains",
    "prefecture",
    "province",
    "region",
    "river",
    "town",
    "township",
];
const ORGANISATIONS: [&str; 10] = [
    "agency",
    "association",
    "bank",
    "company",
    "corporation",
    "institute",
    "ministry",
    "organization",
    "party",
    "university",
];

struct Entry<'a> {
    traditional: &'a str,
    simplified: &'a str,
    pinyin: &'a str,
    glosses: &'a str,
}

pub fn recognises(input: &Input) -> bool {
    input
        .first_entries()
        .take(3)
        .any(|line| parse(line).is_some())
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let mut contents = Contents::new(FORMAT, [Some("zh"), Some("en")]);
    while let Some(line) = input.next_entry()? {
        let example = "傳統 传统 [chuan2 tong3] /tradition/";
        let entry = parse(&line).ok_or_else(|| input.not_a_line_of(FORMAT, example))?;
        add(&mut contents.facts, &entry);
        contents.entries += 1;
    }
    Ok(contents)
}

fn parse(line: &str) -> Option<Entry<'_>> {
    let (headwords, rest) = line.trim().split_once(" [")?;
    let (traditional, simplified) = headwords.split_once(' ')?;
    let (pinyin, glosses) = rest.split_once("] /")?;
    Some(Entry {
        traditional,
        simplified,
        pinyin: pinyin.trim_start_matches('['),
        glosses: glosses.strip_suffix('/')?,
    })
}

fn add(facts: &mut Facts, entry: &Entry) {
    let traditional = Some(entry.traditional).filter(|&form| form != entry.simplified);
    let headwords = facts.add_all([entry.simplified].into_iter().chain(traditional));
    let class = is_name(entry.pinyin).then(|| class_of(entry.glosses));
    if let Some(class) = class {
        facts.note(0, Entity, &headwords, class);
    }
    let mut is_verb = false;
    for gloss in entry.glosses.split('/') {
        for sense in without_brackets(gloss).split(';').filter_map(english_of) {
            is_verb |= add_sense(facts, &headwords, &sense, class);
        }
    }
    if is_verb {
        facts.note(0, Pos, &headwords, "verb");
    }
}

/// Returns whether the sense is a verb's.
fn add_sense(facts: &mut Facts, headwords: &[Text], sense: &str, class: Option<&str>) -> bool {
    let sense = ["lit. ", "fig. "]
        .iter()
        .fold(sense, |sense, label| sense.trim_start_matches(label));
    let verb = sense.strip_prefix("to ");
    let phrase = match class {
        // As in "Paris, capital of France".
        Some(_) => sense
            .trim_start_matches("surname ")
            .split(',')
            .next()
            .unwrap_or(sense),
        None => verb.unwrap_or(sense),
    };
    let is_translation = !phrase.contains(',')
        && phrase.split(' ').count() <= LONGEST_TRANSLATION
        && !phrase.split(' ').any(|word| DESCRIBING.contains(&word));
    if !is_translation || sense.contains(',') {
        facts.note(0, Definition, headwords, sense);
    }
    if is_translation && let Some(translation) = facts.translate(headwords, phrase) {
        match class {
            Some(class) if phrase.starts_with(char::is_uppercase) => {
                facts.note(1, Entity, &[translation], class)
            }
            _ => verb.and_then(|_| facts.note(1, Pos, &[translation], "verb")),
        };
    }
    verb.is_some()
}

/// The sense without its Chinese. `None` if it only points to another entry or pronunciation.
fn english_of(sense: &str) -> Option<String> {
    let before_chinese = sense.split(is_han).next()?.trim();
    let points = |pointer: &&str| {
        let rest = before_chinese.strip_suffix(pointer);
        rest.is_some_and(|rest| rest.is_empty() || (rest.ends_with(' ') && !rest.contains(',')))
    };
    let is_pointer = sense.contains(is_han) && POINTERS.iter().any(points);
    if is_pointer || sense.contains("variant of ") || sense.split(' ').any(|word| word == "pr.") {
        return None;
    }
    let words = sense
        .split_whitespace()
        .map(|word| match word.contains(is_han) {
            true if word.ends_with(',') => ",",
            true => "",
            false => word,
        });
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    Some(words.join(" ").replace(" ,", ","))
}

/// A capital without a tone is a Latin letter, as in `T xu4`.
fn is_name(pinyin: &str) -> bool {
    let first = pinyin.split(' ').next().unwrap_or_default();
    first.starts_with(char::is_uppercase) && first.contains(|c: char| c.is_ascii_digit())
}

fn class_of(glosses: &str) -> &'static str {
    let lower = glosses.split('/').next().unwrap_or_default().to_lowercase();
    let mentions = |known: &[&str]| {
        lower
            .split(|c: char| !c.is_alphabetic())
            .any(|word| known.contains(&word))
    };
    // As in "Lu Xun (1881-1936), writer".
    let has_years = lower.split('(').skip(1).any(|remark| {
        let years = remark.split_once("),").map_or("", |(years, _)| years);
        years.contains('-') && years.contains(|c: char| c.is_ascii_digit())
    });
    match () {
        () if mentions(&["surname"]) => "person",
        () if has_years && !mentions(&["war", "period", "rebellion", "revolution"]) => "person",
        () if mentions(&ORGANISATIONS) => "organisation",
        () if mentions(&PLACES) => "place",
        () => "name",
    }
}
