//! Lines cut into cells, by whichever separator the file uses.

use std::cmp::Reverse;

use blocks_text::cells::{MOST_COLUMNS, OpenQuote, split_csv, unquoted};
use csv::StringRecord;

use crate::input::Input;
use crate::{Fault, Result};

pub type Row = StringRecord;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    Tab,
    Bars,
    Comma,
    Semicolon,
    Space,
}

impl Separator {
    /// The one that most of the first lines have.
    pub fn of(input: &Input) -> Self {
        let votes: Vec<Self> = input.first_entries().filter_map(Self::of_line).collect();
        let all = [
            Self::Tab,
            Self::Bars,
            Self::Comma,
            Self::Semicolon,
            Self::Space,
        ];
        let support =
            |separator: &Self| Reverse(votes.iter().filter(|vote| *vote == separator).count());
        all.into_iter().min_by_key(support).unwrap_or(Self::Tab)
    }

    fn of_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let mut unquoted = line.split('"').step_by(2).flat_map(str::chars);
        match unquoted.find(|c| [',', ';'].contains(c)) {
            _ if line.contains('\t') => Some(Self::Tab),
            _ if line.contains("|||") => Some(Self::Bars),
            Some(',') => Some(Self::Comma),
            Some(_) => Some(Self::Semicolon),
            None => line.contains(' ').then_some(Self::Space),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tab => "a tab",
            Self::Bars => "`|||`",
            Self::Comma => "a comma",
            Self::Semicolon => "a semicolon",
            Self::Space => "a space",
        }
    }

    pub fn is_csv(self) -> bool {
        matches!(self, Self::Comma | Self::Semicolon)
    }

    /// The first rows that are not empty, if no line has been read yet.
    pub fn first_rows(self, input: &Input) -> Vec<Row> {
        let (mut lines, mut rows) = (input.first_entries(), Vec::new());
        while let Some(line) = lines.next() {
            let mut row = Row::new();
            if self
                .split(line, || lines.next().map(str::to_owned), &mut row)
                .is_ok()
            {
                rows.push(row);
            }
        }
        rows.retain(|row| row.len() <= MOST_COLUMNS && filled(row) > 0);
        rows
    }

    /// Calls `each` with every row that is not empty, and puts the line number on its faults.
    pub fn for_each_row(
        self,
        input: &mut Input,
        mut each: impl FnMut(&Row) -> std::result::Result<(), Fault>,
    ) -> Result<()> {
        let (mut row, has_quoted_cells) = (Row::new(), self == Self::Tab && !is_of_titles(input));
        while let Some(mut line) = input.next_entry()? {
            let (first, mut failure) = (input.line, Ok(()));
            if has_quoted_cells {
                close_quote(&mut line, input)?;
            }
            let more = || {
                input
                    .next_entry()
                    .map_err(|error| failure = Err(error))
                    .ok()?
            };
            let split = self.split(&line, more, &mut row);
            failure?;
            split.map_err(|OpenQuote| input.error_at(first, Fault::OpenQuote))?;
            if row.len() > MOST_COLUMNS && self != Self::Space {
                return Err(input.error_at(first, Fault::TooManyColumns));
            }
            if filled(&row) > 0 {
                each(&row).map_err(|fault| input.error(fault))?;
            }
        }
        Ok(())
    }

    /// `more` gives the lines after `line`.
    fn split(
        self,
        line: &str,
        more: impl FnMut() -> Option<String>,
        row: &mut Row,
    ) -> std::result::Result<(), OpenQuote> {
        row.clear();
        match self {
            Self::Comma => split_csv(line, ',', more, |cell| row.push_field(cell))?,
            Self::Semicolon => split_csv(line, ';', more, |cell| row.push_field(cell))?,
            Self::Space => line
                .split_ascii_whitespace()
                .for_each(|cell| row.push_field(cell)),
            Self::Bars => line.split("|||").for_each(|cell| row.push_field(cell)),
            // Spreadsheets quote whole cells. Any other quotation mark is part of the text.
            Self::Tab => line.split('\t').for_each(|cell| match unquoted(cell) {
                Some(inner) => row.push_field(&inner),
                None => row.push_field(cell),
            }),
        }
        Ok(())
    }
}

pub fn is_of_titles(input: &Input) -> bool {
    let name = input.name();
    name.contains("wiki") && name.contains("title")
}

/// Adds the further lines of a tab-separated row that has a line break in a quoted cell.
fn close_quote(row: &mut String, input: &mut Input) -> Result<()> {
    const MOST_LINES: usize = 20;
    let is_open =
        |cell: &str| cell.len() > 1 && cell.starts_with('"') && cell.matches('"').count() % 2 == 1;
    let first = input.line;
    while row.rsplit('\t').next().is_some_and(is_open) {
        let next = input
            .next_entry()?
            .filter(|_| input.line - first < MOST_LINES);
        row.extend([
            "\n",
            &next.ok_or_else(|| input.error_at(first, Fault::OpenQuote))?,
        ]);
    }
    match input.line > first && row.split('\t').any(is_open) {
        true => Err(input.error_at(first, Fault::OpenQuote)),
        false => Ok(()),
    }
}

/// How many of a row's cells are not blank.
pub fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}
