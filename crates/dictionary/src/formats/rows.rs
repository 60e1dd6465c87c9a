//! Lines cut into cells, by whichever separator the file uses.

use std::cmp::Reverse;
use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::input::{Feed, Input};
use crate::{Error, Fault, Result};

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
        let mut rows: Vec<Row> = if self.is_csv() {
            let text = input.first_entries().collect::<Vec<_>>().join("\n");
            self.csv(text.as_bytes()).into_records().flatten().collect()
        } else {
            let row = |line| {
                let mut row = Row::new();
                self.split(line, &mut row);
                row
            };
            input.first_entries().map(row).collect()
        };
        rows.retain(|row| filled(row) > 0);
        rows
    }

    /// Calls `each` with every row that is not empty, and puts the line number on its faults.
    pub fn for_each_row(
        self,
        input: &mut Input,
        mut each: impl FnMut(&Row) -> std::result::Result<(), Fault>,
    ) -> Result<()> {
        let mut each = |row: &Row| match row.iter().all(|cell| cell.trim().is_empty()) {
            true => Ok(()),
            false => each(row),
        };
        let mut row = Row::new();
        if !self.is_csv() {
            let has_quoted_cells = self == Self::Tab && !is_of_titles(input);
            while let Some(mut line) = input.next_entry()? {
                if has_quoted_cells {
                    close_quote(&mut line, input)?;
                }
                self.split(&line, &mut row);
                each(&row).map_err(|fault| input.error(fault))?;
            }
            return Ok(());
        }
        let mut reader = self.csv(Feed::new(input, Input::next_entry));
        // A feed gives only UTF-8 and keeps its failure, and rows may be ragged: csv has no error left.
        while reader.read_record(&mut row).unwrap_or(false) {
            let feed = reader.get_mut();
            if feed.failure.is_some() {
                break;
            }
            if let Some(error) = open_quote(&row, feed) {
                return Err(error);
            }
            each(&row).map_err(|fault| feed.input.error(fault))?;
        }
        reader.into_inner().failure.map_or(Ok(()), Err)
    }

    fn csv<R: Read>(self, text: R) -> Reader<R> {
        let delimiter = if self == Self::Comma { b',' } else { b';' };
        ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text)
    }

    fn split(self, line: &str, row: &mut Row) {
        row.clear();
        match self {
            Self::Space => line
                .split_ascii_whitespace()
                .for_each(|cell| row.push_field(cell)),
            Self::Bars => line.split("|||").for_each(|cell| row.push_field(cell)),
            // Spreadsheets quote whole cells. Any other quotation mark is part of the text.
            _ => line.split('\t').for_each(|cell| match unquoted(cell) {
                Some(inner) => row.push_field(&inner),
                None => row.push_field(cell),
            }),
        }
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

pub fn unquoted(cell: &str) -> Option<String> {
    let inner = cell.trim().strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}

/// A stray quotation mark swallows the lines up to the end, or up to the next quoted cell.
fn open_quote(row: &Row, feed: &Feed) -> Option<Error> {
    if !row.as_slice().contains('\n') {
        return None;
    }
    let has_swallowed = |cell: &str| cell.contains('\n') && cell.ends_with('"');
    let line_ends = row.as_slice().matches('\n').count() - usize::from(feed.has_ended);
    (feed.has_ended || row.iter().any(has_swallowed)).then(|| {
        feed.input
            .error_at(feed.input.line - line_ends, Fault::OpenQuote)
    })
}
