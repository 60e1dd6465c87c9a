//! WordNet's `data.*` files, which have a synset on each line, and its lists of irregular forms.

use super::{Concept, Contents, Key};
use crate::Information::{Definition, Entity, Pos};
use crate::Result;
use crate::information::part_of_speech;
use crate::input::Input;

struct Synset<'a> {
    offset: &'a str,
    tag: &'a str,
    words: Vec<String>,
    class: Option<&'static str>,
    definition: &'a str,
}

pub fn recognises(input: &Input) -> bool {
    input.head().any(|line| parse(line).is_some())
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let mut contents = english("WordNet");
    while let Some(line) = input.next_entry()? {
        // The licence at the top is indented.
        if line.starts_with("  ") && contents.entries == 0 {
            continue;
        }
        let example = "02084071 05 n 01 dog 0 000 | a domestic animal";
        let synset = parse(&line).ok_or_else(|| input.not_a_line_of("WordNet", example))?;
        let facts = &mut contents.facts;
        let words = facts.add_all(synset.words.iter().map(String::as_str));
        facts.equate(&words);
        for (information, label) in [(Pos, part_of_speech(synset.tag)), (Entity, synset.class)] {
            facts.note(0, information, &words, label.unwrap_or_default());
        }
        contents.concepts.push(Concept {
            key: synset_key(synset.offset, synset.tag),
            definition: facts.note(0, Definition, &words, synset.definition),
            class: synset.class,
            words,
        });
        contents.entries += 1;
    }
    Ok(contents)
}

pub fn recognises_exceptions(input: &Input) -> bool {
    input.name().ends_with(".exc")
}

pub fn read_exceptions(input: &mut Input) -> Result<Contents> {
    let format = "WordNet exceptions";
    let mut contents = english(format);
    while let Some(line) = input.next_entry()? {
        let words: Vec<String> = line.split_whitespace().map(spelling).collect();
        let words = contents.facts.add_all(words.iter().map(String::as_str));
        let [form, _, ..] = words[..] else {
            return Err(input.not_a_line_of(format, "geese goose"));
        };
        (words[1..].iter()).for_each(|&headword| contents.facts.inflect(form, headword));
        contents.entries += 1;
    }
    Ok(contents)
}

/// Satellite adjectives (`s`) share their offsets with the other adjectives.
pub fn synset_key(offset: &str, tag: &str) -> String {
    format!("{offset}-{}", if tag == "s" { "a" } else { tag })
}

pub fn is_synset(offset: &str, tag: &str) -> bool {
    offset.len() == 8
        && offset.bytes().all(|byte| byte.is_ascii_digit())
        && ["n", "v", "a", "s", "r"].contains(&tag)
}

fn english(format: &'static str) -> Contents {
    Contents {
        key: Some(Key::Offset),
        ..Contents::new(format, [Some("en"), None])
    }
}

fn parse(line: &str) -> Option<Synset<'_>> {
    let (fields, gloss) = line.split_once(" |")?;
    let mut fields = fields.split_ascii_whitespace();
    let (offset, lexicographer_file, tag) = (fields.next()?, fields.next()?, fields.next()?);
    let count = u8::from_str_radix(fields.next()?, 16).ok()?;
    let word = |_| {
        let (word, _sense) = (fields.next()?, fields.next()?);
        Some(spelling(word))
    };
    let words = (0..count).map(word).collect::<Option<_>>()?;
    let is_instance = fields.any(|pointer| pointer == "@i");
    let class = is_instance.then_some(match lexicographer_file {
        "18" => "person",
        // Locations, and natural objects such as rivers.
        "15" | "17" => "place",
        "14" => "organisation",
        _ => "name",
    });
    let examples = ["; \"", ": \"", ";\""]
        .iter()
        .filter_map(|start| gloss.find(start))
        .min();
    let definition = gloss[..examples.unwrap_or(gloss.len())].trim_end_matches([' ', ';']);
    is_synset(offset, tag).then_some(Synset {
        offset,
        tag,
        words,
        class,
        definition,
    })
}

/// An adjective may end in a mark of its position, as in `galore(ip)`.
fn spelling(word: &str) -> String {
    let bare = ["(a)", "(p)", "(ip)"]
        .iter()
        .find_map(|mark| word.strip_suffix(mark));
    bare.unwrap_or(word).replace('_', " ")
}
