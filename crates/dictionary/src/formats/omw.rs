//! Open Multilingual Wordnet: `02084071-n`, `ita:lemma` and `cane`, with tabs between them.

use std::collections::BTreeMap;

use blocks_text::is_han;
use blocks_text::language::normal_tag;

use super::wordnet::{is_synset, synset_key};
use super::{Concept, Contents, Key};
use crate::Information::{Definition, Pos};
use crate::Result;
use crate::information::part_of_speech;
use crate::input::Input;

const FORMAT: &str = "Open Multilingual Wordnet";

struct Row<'a> {
    key: String,
    language: Option<&'a str>,
    kind: &'a str,
    value: &'a str,
}

#[derive(Default)]
struct Synset {
    lemmas: Vec<String>,
    definitions: Vec<String>,
}

pub fn recognises(input: &Input) -> bool {
    input
        .first_entries()
        .take(3)
        .any(|line| parse(line).is_some())
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let of_rows = input.first_entries().find_map(|line| parse(line)?.language);
    let of_header = input
        .head()
        .find(|line| line.starts_with('#'))
        .and_then(|line| line.split('\t').nth(1));
    let language = of_rows.or(of_header).map(normal_tag);
    let mut contents = Contents::new(FORMAT, [language.as_deref(), None]);
    contents.key = Some(Key::Synset);

    // A synset's rows need not be next to each other.
    let mut synsets = BTreeMap::<String, Synset>::new();
    while let Some(line) = input.next_entry()? {
        let example = "02084071-n<tab>ita:lemma<tab>cane";
        let row = parse(&line).ok_or_else(|| input.not_a_line_of(FORMAT, example))?;
        let synset = synsets.entry(row.key).or_default();
        match row.kind {
            // MultiWordNet marks the meanings that Italian has no word for.
            "lemma" if row.value.ends_with("GAP!") => {}
            "lemma" => synset.lemmas.push(spelling(row.value)),
            "def" => synset.definitions.push(row.value.to_owned()),
            _ => {}
        }
    }
    for (key, synset) in synsets {
        let facts = &mut contents.facts;
        let words = facts.add_all(synset.lemmas.iter().map(String::as_str));
        facts.equate(&words);
        let tag = key.rsplit('-').next().and_then(part_of_speech);
        facts.note(0, Pos, &words, tag.unwrap_or_default());
        for definition in &synset.definitions {
            facts.note(0, Definition, &words, definition);
        }
        contents.entries += words.len();
        contents.concepts.push(Concept {
            key,
            words,
            ..Concept::default()
        });
    }
    Ok(contents)
}

fn parse(line: &str) -> Option<Row<'_>> {
    let mut cells = line.split('\t').map(str::trim);
    let (offset, tag) = cells.next()?.split_once('-')?;
    let kind = cells.next()?;
    let (language, kind) = kind
        .split_once(':')
        .map_or((None, kind), |(language, kind)| (Some(language), kind));
    // A definition comes after its number.
    let value = cells.nth(usize::from(kind == "def"))?;
    is_synset(offset, tag).then(|| Row {
        key: synset_key(offset, tag),
        language,
        kind,
        value,
    })
}

/// The Chinese wordnet sets off particles with a plus, as in `美丽+的`.
fn spelling(lemma: &str) -> String {
    match lemma.contains(is_han) {
        true => lemma
            .trim_end_matches("+的")
            .trim_end_matches("+地")
            .replace('+', ""),
        false => lemma.replace('_', " "),
    }
}
