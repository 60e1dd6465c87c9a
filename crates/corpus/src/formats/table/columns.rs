//! Which columns of a table hold the languages: as its header says, or its name and its first rows.

use blocks_text::cells::MOST_COLUMNS;
use blocks_text::language::naming;

use super::{Row, usual_width};
use crate::labels::{Meaning, Picker, listing};
use crate::names::{ends_in, pair_in};
use crate::places::{SOURCE, TARGET, tells_language_of};
use crate::{Error, Fault, Result};

/// The most rows above a header, such as a title.
const MOST_TITLES: usize = 5;
pub(super) enum Sides {
    /// The column of each wanted language. With one language, both are its.
    Fixed([usize; 2]),
    /// Each row names its own languages. These are the columns to read, with their labels.
    ByRow(Vec<(usize, String)>),
}

impl Sides {
    /// The cells that a row must have.
    pub fn needed(&self) -> usize {
        match self {
            Self::Fixed([first, second]) => first.max(second) + 1,
            Self::ByRow(columns) => columns
                .iter()
                .map(|(column, _)| column + 1)
                .max()
                .unwrap_or(0),
        }
    }
}

pub(super) struct Columns {
    pub sides: Sides,
    /// The cells that a row may fill.
    pub width: usize,
    /// The first that is neither the header nor above it.
    pub first_line: usize,
    header: Option<Vec<String>>,
}

fn other_languages(name: &str, picker: &Picker, found: String) -> Error {
    Error::OtherLanguages {
        name: name.to_owned(),
        wanted: format!("`{}`", picker.languages.join("` and `")),
        found,
        hint: "check the languages; a table's first row names them, or else the file's name does",
    }
}

impl Columns {
    /// `rows` are the first that are not blank.
    pub fn of(name: &str, rows: &[Row], picker: &mut Picker) -> Result<Self> {
        if let Some(row) = rows.iter().find(|row| row.cells.len() > MOST_COLUMNS) {
            let limit = MOST_COLUMNS.to_string();
            return Err(Fault::OverLimit {
                what: "the number of columns",
                limit,
            }
            .at(name, row.line));
        }
        let by_name = pair_in(name, &picker.languages);
        let fit = |word: usize, side: usize| {
            by_name
                .zip(picker.languages.get(side))
                .map_or(0, |(words, it)| naming(words[word], it))
        };
        picker.is_turned = fit(1, 0) + fit(0, 1) > fit(0, 0) + fit(1, 1);
        let suits_name = (0..picker.languages.len()).all(|side| fit(0, side) + fit(1, side) > 0);

        if let Some(columns) = with_language_codes(rows, picker) {
            return Ok(Self {
                sides: Sides::ByRow(columns),
                width: usize::MAX,
                first_line: 0,
                header: None,
            });
        }
        let titles = rows
            .iter()
            .take(MOST_TITLES)
            .take_while(|row| row.filled() < picker.languages.len())
            .count();
        if let Some((header, body)) = rows[titles..].split_first()
            && let Some(sides) = in_header(name, header, body, picker)?
        {
            return Ok(Self {
                sides,
                width: header.cells.len(),
                first_line: header.line + 1,
                header: Some(header.cells.clone()),
            });
        }
        if let Some(words) = by_name.filter(|_| !suits_name) {
            return Err(other_languages(
                name,
                picker,
                listing(words) + ", by its name",
            ));
        }
        Self::without_header(name, rows, by_name.is_some(), picker)
    }

    fn without_header(name: &str, rows: &[Row], is_named: bool, picker: &Picker) -> Result<Self> {
        // pandas numbers the columns that have no name.
        let is_numbered = |row: &&Row| {
            row.filled() > 1
                && row
                    .cells
                    .iter()
                    .filter(|it| !it.is_empty())
                    .zip(0..)
                    .all(|(cell, at)| cell.parse() == Ok(at))
        };
        let numbers = rows.first().filter(is_numbered);
        let (rows, first_line) = numbers.map_or((rows, 0), |header| (&rows[1..], header.line + 1));
        let width = usual_width(rows)
            .map_or(0, |(width, _)| width)
            .max(picker.languages.len());
        let mut texts = Vec::from_iter(
            (0..width)
                .filter(|&column| width == picker.languages.len() || holds_text(rows, column)),
        );
        let is_credit =
            |column: usize| width > 2 && cells(rows, column).all(|cell| cell.starts_with("CC-BY"));
        let has_credits = texts.extract_if(.., |column| is_credit(*column)).count() > 0;
        // Ids and file names come before the sentences, and have no spaces.
        let has_spaces = |&column: &usize| {
            cells(rows, column).any(|cell| cell.contains(' ') || !cell.is_ascii())
        };
        if texts.iter().filter(|column| has_spaces(column)).count() >= 2 {
            texts.retain(has_spaces);
        }

        let is_turned = match &picker.languages[..] {
            // manythings.org has English first.
            [source, target] if has_credits && !is_named => {
                naming("en", target) > 0 && ends_in(name, source) > 0
            }
            _ => picker.is_turned,
        };
        let sides = match (&texts[..], picker.languages.len()) {
            (&[only], 1) => [only; 2],
            (&[first, second, ..], 1) if is_named => [if is_turned { second } else { first }; 2],
            ([_, _, ..], 1) => {
                return Err(Fault::UnnamedColumns(picker.wanted()).at(name, rows[0].line));
            }
            (_, 1) => [0; 2],
            (&[first, second, ..], _) if is_turned => [second, first],
            (&[first, second, ..], _) => [first, second],
            _ => [usize::from(is_turned), usize::from(!is_turned)],
        };
        // Notes may follow the sentences, if many rows have them.
        let needed = Sides::Fixed(sides).needed();
        let has_notes = (needed..width).any(|column| 2 * cells(rows, column).count() >= rows.len());
        Ok(Self {
            sides: Sides::Fixed(sides),
            width: if has_notes { usize::MAX } else { needed },
            first_line,
            header: None,
        })
    }

    /// Tables that were joined each bring their own.
    pub fn is_header(&self, row: &Row) -> bool {
        self.header.as_ref() == Some(&row.cells)
    }
}

/// Those that are not blank.
fn cells(rows: &[Row], column: usize) -> impl Iterator<Item = &str> {
    let cells = rows.iter().filter_map(move |row| row.cells.get(column));
    cells
        .map(|cell| cell.trim())
        .filter(|cell| !cell.is_empty())
}

/// As opposed to numbers, dates, or nothing.
fn holds_text(rows: &[Row], column: usize) -> bool {
    2 * cells(rows, column)
        .filter(|cell| cell.contains(char::is_alphabetic))
        .count()
        > cells(rows, column).count()
}

/// The columns of a table with no header whose rows name their languages, as Tatoeba's exports do.
fn with_language_codes(rows: &[Row], picker: &Picker) -> Option<Vec<(usize, String)>> {
    let (width, _) =
        usual_width(rows).filter(|(width, _)| (picker.languages.len() + 1..16).contains(width))?;
    let looks_like_one = |cell: &str| {
        cell.len() < 16
            && cell
                .split(['-', '_'])
                .next()
                .is_some_and(|it| it.len() <= 3)
    };
    let is_of_codes = |&column: &usize| {
        let known = cells(rows, column).filter(|cell| picker.meaning(cell).language.is_some());
        let is_headed = rows[0]
            .cells
            .get(column)
            .is_some_and(|it| tells_language_of(it).is_some());
        !is_headed && cells(rows, column).all(looks_like_one) && 2 * known.count() > rows.len()
    };
    let (codes, texts): (Vec<_>, Vec<_>) = (0..width)
        .filter(|&column| holds_text(rows, column))
        .partition(is_of_codes);
    let places = [SOURCE, TARGET].into_iter().zip(codes.iter().zip(&texts));
    let columns = places.flat_map(|(place, (&code, &text))| {
        [(code, format!("{place}_lang")), (text, place.to_owned())]
    });
    Some(Vec::from_iter(columns)).filter(|columns| columns.len() >= 2 * picker.languages.len())
}

/// `None` if the row is not a header.
fn in_header(name: &str, header: &Row, body: &[Row], picker: &Picker) -> Result<Option<Sides>> {
    if header
        .cells
        .iter()
        .any(|cell| tells_language_of(cell).is_some())
    {
        let columns = header.cells.iter().cloned().enumerate();
        let is_read = |(_, label): &(usize, String)| {
            tells_language_of(label)
                .or(picker.meaning(label).place)
                .is_some()
        };
        let columns = Vec::from_iter(columns.filter(is_read));
        if columns.len() > picker.languages.len() {
            return Ok(Some(Sides::ByRow(columns)));
        }
    }
    let is_numbering = |column: usize| {
        header.cells.len() > 2 && cells(body, column).next().is_some() && !holds_text(body, column)
    };
    let columns = Vec::from_iter((0..header.cells.len()).filter(|&column| !is_numbering(column)));
    let meanings = Vec::from_iter(
        columns
            .iter()
            .map(|&column| picker.meaning(header.cells[column].trim())),
    );
    let chosen = picker
        .choose(&Vec::from_iter(&meanings))
        .map_err(|fault| fault.at(name, header.line))?;
    let may_be_a_side = |at: &usize| {
        !header.cells[columns[*at]].trim().is_empty()
            && (body.is_empty() || holds_text(body, columns[*at]))
    };
    let is_unknown = |it: &Meaning| it.language.is_none();
    let unknown = Vec::from_iter(
        (0..meanings.len()).filter(|at| is_unknown(&meanings[*at]) && may_be_a_side(at)),
    );
    let mut languages = Vec::from_iter(meanings.iter().filter_map(|it| it.language.as_ref()));
    let named = languages.len();
    languages.dedup();
    let sides = match (chosen, &unknown[..]) {
        ([Some(only), _], _) if picker.languages.len() == 1 => [only; 2],
        ([Some(source), Some(target)], _) => [source, target],
        // As in `Italienisch, Deutsch`.
        ([Some(source), None], &[other]) if named == 1 && other != source => [source, other],
        ([None, Some(target)], &[other]) if named == 1 && other != target => [other, target],
        _ if languages.len() > 1
            || (chosen != [None; 2]
                && named < 2
                && unknown.iter().all(|&at| chosen.contains(&Some(at)))) =>
        {
            let labels = header.cells.iter().filter(|cell| !cell.is_empty());
            return Err(other_languages(name, picker, listing(labels)));
        }
        _ => return Ok(None),
    };
    Ok(Some(Sides::Fixed(sides.map(|at| columns[at]))))
}
