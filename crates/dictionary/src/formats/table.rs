//! A word and its translation on each row: MUSE's word lists, TSV, CSV and wiki titles.

use blocks_text::is_han;

use super::Contents;
use super::columns::Columns;
use super::rows::{Row, Separator, is_of_titles};
use crate::Information::{self, Entity, Pos};
use crate::direction::Pair;
use crate::facts::{Facts, Text};
use crate::information::{entity_class, part_of_speech};
use crate::input::Input;
use crate::{Error, Fault, Result};

/// The characters of a line that an error quotes.
const QUOTED: usize = 40;

pub fn read(input: &mut Input, pair: &Pair) -> Result<Contents> {
    let separator = Separator::of(input);
    let columns = Columns::of(&separator.first_rows(input), pair);
    let is_of_titles = is_of_titles(input);
    let format = match separator {
        _ if is_of_titles => "wiki titles",
        Separator::Tab => "TSV",
        Separator::Comma | Separator::Semicolon => "CSV",
        Separator::Space | Separator::Bars => "word list",
    };
    let mut contents = Contents::new(format, columns.languages.each_ref().map(Option::as_deref));
    let (mut rows, mut sentences) = (0, 0);
    separator.for_each_row(input, |row| {
        rows += 1;
        if rows <= columns.skipped {
            return Ok(());
        }
        check(row, &columns, separator)?;
        let words = [Some(columns.headword), columns.translation]
            .map(|column| column.map_or("", |column| cell(row, column)));
        sentences += usize::from(is_sentence(words[0]));
        let is_entry = match is_of_titles {
            true => add_titles(&mut contents.facts, words).is_some(),
            false => add_row(&mut contents.facts, words, row, &columns),
        };
        contents.entries += usize::from(is_entry);
        Ok(())
    })?;
    match 2 * sentences > contents.entries {
        true => Err(Error::Sentences(input.path.clone())),
        false => Ok(contents),
    }
}

fn cell(row: &Row, column: usize) -> &str {
    row.get(column).unwrap_or_default().trim()
}

fn check(row: &Row, columns: &Columns, separator: Separator) -> std::result::Result<(), Fault> {
    let found = row.len();
    let overflows = |width: usize| row.iter().skip(width).any(|cell| !cell.trim().is_empty());
    let is_word = |cell: &str| cell.parse::<f64>().is_err();
    match columns.width {
        _ if found == 1 => Err(Fault::NoTranslation {
            text: cell(row, 0).chars().take(QUOTED).collect(),
            separator: separator.name(),
        }),
        // A score may follow the two words.
        _ if separator == Separator::Space && row.iter().skip(2).any(is_word) => {
            Err(Fault::TooManyWords(found))
        }
        Some(expected) if separator.is_csv() && overflows(expected) => Err(Fault::TooManyCells {
            found,
            expected,
            separator: separator.name(),
        }),
        _ => Ok(()),
    }
}

fn is_sentence(text: &str) -> bool {
    // An abbreviation ends in a full stop too, but is one word.
    let ends_like_one = text.ends_with(['.', '!', '?', '。', '！', '？'])
        && text.contains(|c| c == ' ' || is_han(c));
    ends_like_one || text.bytes().filter(|&byte| byte == b' ').count() >= 7
}

fn alternatives(cell: &str) -> impl Iterator<Item = &str> {
    const SPREADSHEET_ERRORS: [&str; 4] = ["#N/A", "#NAME?", "#REF!", "#VALUE!"];
    cell.split([';', '|', '；', '\n'])
        .filter(|word| !SPREADSHEET_ERRORS.contains(word))
}

/// Returns whether the row says anything.
fn add_row(
    facts: &mut Facts,
    [headword, translation]: [&str; 2],
    row: &Row,
    columns: &Columns,
) -> bool {
    let headwords = facts.add_all(alternatives(headword));
    if headwords.is_empty() {
        return false;
    }
    let translations: Vec<Text> = alternatives(translation)
        .filter_map(|word| facts.translate(&headwords, word))
        .collect();
    let mut says_anything = !translations.is_empty();
    for &(column, information) in &columns.others {
        for value in values(cell(row, column), information) {
            says_anything |= facts.note(0, information, &headwords, value).is_some();
            if matches!(information, Pos | Entity) {
                facts.note(1, information, &translations, value);
            }
        }
    }
    says_anything
}

fn values(cell: &str, information: Information) -> Vec<&str> {
    match information {
        Pos => cell
            .split([';', '|', ',', '/'])
            .filter_map(part_of_speech)
            .collect(),
        Entity => Vec::from_iter(entity_class(cell)),
        Information::Definition => vec![cell],
        _ => alternatives(cell)
            .flat_map(|words| words.split(','))
            .collect(),
    }
}

fn add_titles(facts: &mut Facts, titles: [&str; 2]) -> Option<()> {
    let [headword, translation] = titles.map(|title| {
        // As in "Mercury (planet)".
        let qualified = title
            .strip_suffix([')', '）'])
            .and_then(|title| title.rsplit_once(['(', '（']));
        qualified.map_or(title, |(name, _)| name).replace('_', " ")
    });
    let headword = facts.add(&headword)?;
    let translation = facts.translate(&[headword], &translation)?;
    facts.note(0, Entity, &[headword], "name");
    facts.note(1, Entity, &[translation], "name").map(drop)
}
