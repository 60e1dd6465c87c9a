//! ECDICT: a CSV of English words whose cells hold several lines, such as `n. 大门；门道\nvt. 装门`.

use super::Contents;
use super::gloss::without_brackets;
use super::rows::{Row, Separator};
use crate::Information::{Definition, Entity, Pos};
use crate::facts::{Facts, Text};
use crate::information::part_of_speech;
use crate::input::Input;
use crate::{Fault, Result};

const FORMAT: &str = "ECDICT";
const HEADINGS: [&str; 4] = ["word", "translation", "definition", "exchange"];
/// In characters. A longer gloss is a definition.
const LONGEST_TRANSLATION: usize = 12;
/// What follows the lemma in a gloss such as `go的过去式`.
const FORM_NAMES: [&str; 6] = [
    "的过去",
    "的现在分词",
    "的复数",
    "的第三人称",
    "的比较级",
    "的最高级",
];

pub fn recognises(input: &Input) -> bool {
    let rows = Separator::of(input).first_rows(input);
    rows.iter().take(5).any(|row| columns_of(row).is_some())
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let mut contents = Contents::new(FORMAT, [Some("en"), Some("zh")]);
    let mut header = None;
    Separator::of(input).for_each_row(input, |row| {
        let Some(columns) = header else {
            header = columns_of(row);
            return Ok(());
        };
        let [Some(word), Some(translation), definition, exchange] =
            columns.map(|column| row.get(column))
        else {
            return Err(Fault::NotOfFormat {
                format: FORMAT,
                example: "gate,geɪt,,n. 大门,,,,,0,0,s:gates,,",
            });
        };
        let facts = &mut contents.facts;
        if let Some(headword) = facts.add(word) {
            add_translations(facts, headword, translation);
            add_definitions(facts, headword, definition.unwrap_or_default());
            add_forms(facts, headword, exchange.unwrap_or_default());
            contents.entries += 1;
        }
        Ok(())
    })?;
    Ok(contents)
}

fn columns_of(header: &Row) -> Option<[usize; 4]> {
    let column = |name: &str| {
        header
            .iter()
            .position(|cell| cell.trim().eq_ignore_ascii_case(name))
    };
    let [word, translation, definition, exchange] = HEADINGS.map(column);
    Some([word?, translation?, definition?, exchange?])
}

/// Line ends are written as a backslash and a letter.
fn lines(cell: &str) -> impl Iterator<Item = &str> {
    let mut parts = cell.split('\\');
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.strip_prefix(['n', 'r']).unwrap_or(part)))
}

/// Takes off leading abbreviations, as in `vt.& vi. 走`, and returns the first that is a part of speech.
fn without_prefixes(line: &str) -> (Option<&'static str>, &str) {
    let (mut first, mut rest) = (None, line.trim_start());
    loop {
        let letters = rest.bytes().take_while(u8::is_ascii_lowercase).count();
        let (prefix, Some(after)) = (&rest[..letters], rest[letters..].strip_prefix('.')) else {
            return (first, rest);
        };
        let tag = part_of_speech(prefix);
        if tag.is_none()
            && ![
                "abbr", "pl", "na", "un", "pref", "suf", "suff", "phr", "vbl",
            ]
            .contains(&prefix)
        {
            return (first, rest);
        }
        (first, rest) = (first.or(tag), after.trim_start_matches([' ', '&', '/']));
    }
}

fn add_translations(facts: &mut Facts, headword: Text, cell: &str) {
    let mut last_tag = None;
    for line in lines(cell) {
        let bare = without_brackets(line);
        let (tag, mut glosses) = without_prefixes(&bare);
        // Many common words are also listed as surnames: `n. (Gate)人名；(英)盖特`.
        if let Some(names) = glosses
            .strip_prefix("人名")
            .filter(|_| line.contains(")人名"))
        {
            if !facts.text(headword).starts_with(char::is_uppercase) {
                continue;
            }
            facts.note(0, Entity, &[headword], "person");
            glosses = names;
        }
        if let Some(tag) = tag
            && last_tag.replace(tag) != Some(tag)
        {
            facts.note(0, Pos, &[headword], tag);
        }
        for gloss in glosses.split(['；', ';', '，', ',']).map(str::trim) {
            if gloss.starts_with(|c: char| c.is_ascii())
                && FORM_NAMES.iter().any(|name| gloss.contains(name))
            {
                continue;
            }
            match gloss.chars().count() > LONGEST_TRANSLATION || gloss.contains('：') {
                true => facts.note(0, Definition, &[headword], gloss),
                false => facts.translate(&[headword], gloss),
            };
        }
    }
}

fn add_definitions(facts: &mut Facts, headword: Text, cell: &str) {
    for line in lines(cell).filter(|line| !line.starts_with('>')) {
        facts.note(0, Definition, &[headword], without_prefixes(line).1);
    }
}

/// As in `p:went/d:gone`. Kind 0 gives the word's own lemma, and kind 1 which form of it this is.
fn add_forms(facts: &mut Facts, headword: Text, cell: &str) {
    let forms = cell.split('/').filter_map(|item| item.split_once(':'));
    for (kind, word) in forms.filter(|(kind, _)| *kind != "1") {
        match facts.add(word) {
            Some(lemma) if kind == "0" => facts.inflect(headword, lemma),
            Some(form) => facts.inflect(form, headword),
            None => {}
        }
    }
}
