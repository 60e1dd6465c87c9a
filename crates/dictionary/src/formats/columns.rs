//! What each column of a table holds: as its header says, or as its first rows suggest.

use std::cmp::Reverse;
use std::collections::HashSet;

use blocks_text::language::{normal_tag, recognise};

use super::gloss::without_brackets;
use super::rows::{Row, filled};
use crate::Information;
use crate::direction::Pair;
use crate::information::part_of_speech;

#[derive(Debug, Default)]
pub struct Columns {
    /// The rows before the entries: the header, and any titles above it.
    pub skipped: usize,
    /// The cells of the header.
    pub width: Option<usize>,
    pub headword: usize,
    pub translation: Option<usize>,
    pub languages: [Option<String>; 2],
    pub others: Vec<(usize, Information)>,
}

#[derive(Debug, Clone, PartialEq)]
enum Heading {
    Headword,
    Translation,
    Language(String),
    Other(Information),
}

impl Columns {
    pub fn of(first_rows: &[Row], pair: &Pair) -> Self {
        let titles = first_rows.iter().take_while(|row| filled(row) < 2).count();
        let header = first_rows
            .get(titles)
            .and_then(|row| Self::of_header(row, pair));
        match header {
            Some(columns) => Self {
                skipped: titles + 1,
                ..columns
            },
            None => Self::of_entries(first_rows),
        }
    }

    fn of_header(row: &Row, pair: &Pair) -> Option<Self> {
        let (mut words, mut others) = (Vec::new(), Vec::new());
        for (column, cell) in row.iter().enumerate() {
            match heading(cell, pair) {
                Some(Heading::Other(information)) => others.push((column, information)),
                Some(heading) => words.push((column, heading)),
                None => {}
            }
        }
        // Beside `word`, `source` says where an entry was found.
        if words
            .iter()
            .filter(|(_, heading)| *heading == Heading::Headword)
            .count()
            > 1
        {
            words.retain(|(column, _)| !row[*column].trim().eq_ignore_ascii_case("source"));
        }
        let language = |heading: &Heading| match heading {
            Heading::Language(tag) => Some(tag.clone()),
            _ => None,
        };
        let likeness = |heading: &Heading| language(heading).map(|tag| pair.likeness(&tag));
        // `la,to` may be Latin and Tongan, but is more likely the first entry.
        let is_entry = others.is_empty()
            && words
                .iter()
                .all(|(_, heading)| likeness(heading) == Some(0))
            && row.iter().any(|cell| pair.is_common(cell.trim()));

        // The pair's languages come first, then headings such as `word`, then other languages.
        words.sort_by_key(|(_, heading)| {
            Reverse(likeness(heading).map_or(1, |likeness| 2 * likeness))
        });
        words.dedup_by(|a, b| a.1 == b.1);
        words.truncate(2);
        words.sort_by_key(|(column, heading)| {
            (
                *heading == Heading::Translation,
                *heading != Heading::Headword,
                *column,
            )
        });
        (!is_entry && words.len() + others.len() >= 2).then_some(())?;
        Some(Self {
            skipped: 1,
            width: Some(row.len()),
            headword: words.first()?.0,
            translation: words.get(1).map(|(column, _)| *column),
            languages: [0, 1]
                .map(|column| words.get(column).and_then(|(_, heading)| language(heading))),
            others,
        })
    }

    /// The first two columns of words. Columns of numbers are passed over, and so are those that
    /// repeat a few values, such as articles or categories.
    fn of_entries(rows: &[Row]) -> Self {
        let cells = |column: usize| {
            rows.iter()
                .filter_map(move |row| row.get(column))
                .filter(|cell| !cell.trim().is_empty())
        };
        let width = rows.iter().map(Row::len).max().unwrap_or(0);
        let mut words: Vec<usize> = (0..width)
            .filter(|&column| {
                2 * cells(column)
                    .filter(|cell| cell.contains(char::is_alphabetic))
                    .count()
                    > cells(column).count()
            })
            .collect();
        let is_pos = |&column: &usize| {
            2 * cells(column).filter_map(part_of_speech).count() > cells(column).count()
        };
        let pos = words
            .iter()
            .copied()
            .skip(1)
            .find(is_pos)
            .filter(|_| words.len() > 2);
        words.retain(|&column| Some(column) != pos);
        let variety = |column: usize| HashSet::<&str>::from_iter(cells(column)).len();
        let most = words
            .iter()
            .map(|&column| variety(column))
            .max()
            .unwrap_or(0);
        let varied = Vec::from_iter(
            words
                .iter()
                .copied()
                .filter(|&column| 2 * variety(column) > most),
        );
        if varied.len() >= 2 {
            words = varied;
        }
        let (headword, translation) = match words[..] {
            [headword, translation, ..] => (headword, translation),
            _ => (0, 1),
        };
        Self {
            headword,
            translation: Some(translation),
            others: Vec::from_iter(pos.map(|column| (column, Information::Pos))),
            ..Self::default()
        }
    }
}

fn heading(cell: &str, pair: &Pair) -> Option<Heading> {
    let cell = without_brackets(cell).trim().to_lowercase();
    Some(match cell.replace(['_', '-'], " ").as_str() {
        "word" | "words" | "headword" | "term" | "lemma" | "source" | "src" | "source word"
        | "source term" => Heading::Headword,
        "translation" | "translations" | "meaning" | "target" | "tgt" | "trg" | "target word"
        | "target term" => Heading::Translation,
        "pos" | "part of speech" | "word class" => Heading::Other(Information::Pos),
        "synonym" | "synonyms" => Heading::Other(Information::Synonym),
        "definition" | "definitions" => Heading::Other(Information::Definition),
        "entity" | "named entity" | "ner" => Heading::Other(Information::Entity),
        // Row numbers, far more often than Indonesian, Norwegian or Ndebele.
        "id" | "no" | "nr" if pair.likeness(&cell) == 0 => return None,
        _ => {
            let of_the_pair = || Some(normal_tag(&cell)).filter(|tag| pair.likeness(tag) == 2);
            Heading::Language(recognise(&cell).or_else(of_the_pair)?)
        }
    })
}
