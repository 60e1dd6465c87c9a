//! TSV and CSV.

mod columns;

use std::cmp::Reverse;

use blocks_text::cells::{split_csv, unquoted};

use self::columns::{Columns, Sides};
use super::Unit;
use crate::input::Input;
use crate::labels::Picker;
use crate::names::extension;
use crate::{Fault, Result};

/// The lines that a table's layout is known by.
const HEAD: usize = 200;
const HEAD_BYTES: usize = 1 << 20;

type Line = (usize, String);

struct Row {
    line: usize,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells
            .iter()
            .filter(|cell| !cell.trim().is_empty())
            .count()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dialect {
    /// A row is a line. Quotation marks are text, but for those that a spreadsheet has added.
    Tabs {
        quotes_all: bool,
    },
    Csv(char),
}

/// Whether a file of one language's text is a table all the same.
pub fn is_named_as_one(name: &str) -> bool {
    ["tsv", "csv"].contains(&extension(name).as_str())
}

impl Dialect {
    fn of(name: &str, head: &[Line]) -> Self {
        let mut cells = head.iter().flat_map(|(_, line)| line.split('\t'));
        let quotes_all = head.len() > 1
            && cells.all(|cell| !cell.contains(char::is_alphabetic) || unquoted(cell).is_some());
        let tabs = Self::Tabs { quotes_all };
        if extension(name) != "csv" {
            return tabs;
        }
        // Sentences have commas and semicolons of their own, but not the same number each.
        let fit = |dialect: Self| {
            let rows = dialect.first_rows(head);
            let (_, regular) = usual_width(&rows).filter(|(width, _)| *width > 1)?;
            let cells = rows.iter().flat_map(|row| &row.cells);
            let marks_left: usize = cells.map(|cell| cell.matches('"').count()).sum();
            Some(((regular, Reverse(marks_left)), dialect))
        };
        // Of equals, the last.
        let best = [Self::Csv(','), Self::Csv(';'), tabs]
            .into_iter()
            .filter_map(fit)
            .max_by_key(|(fit, _)| *fit);
        best.map_or(Self::Csv(','), |(_, dialect)| dialect)
    }

    fn separated(self) -> &'static str {
        match self {
            Self::Tabs { .. } => "tab-separated",
            Self::Csv(';') => "semicolon-separated",
            Self::Csv(_) => "comma-separated",
        }
    }

    /// `more` gives the lines after `text`.
    fn row(
        self,
        (line, text): &Line,
        more: impl FnMut() -> Option<String>,
    ) -> std::result::Result<Row, Fault> {
        let mut cells = Vec::new();
        match self {
            Self::Csv(delimiter) => {
                split_csv(text, delimiter, more, |cell| cells.push(cell.to_owned()))?
            }
            Self::Tabs { quotes_all } => cells.extend(text.split('\t').map(|cell| {
                let inner = (quotes_all || cell.contains("\"\"")).then(|| unquoted(cell));
                inner.flatten().unwrap_or_else(|| cell.to_owned())
            })),
        }
        Ok(Row { line: *line, cells })
    }

    /// Those that are not blank, and can be read.
    fn first_rows(self, head: &[Line]) -> Vec<Row> {
        let (mut lines, mut rows) = (head.iter(), Vec::new());
        while let Some(first) = lines.next() {
            rows.extend(self.row(first, || Some(lines.next()?.1.clone())));
        }
        rows.retain(|row| row.filled() > 0);
        rows
    }
}

/// The number of cells that most rows have, and how many do. Among equals it is the first row's.
fn usual_width(rows: &[Row]) -> Option<(usize, usize)> {
    let widths = rows.iter().map(|row| row.cells.len());
    let counted = widths.clone().map(|width| {
        (
            width,
            widths.clone().filter(|&other| other == width).count(),
        )
    });
    counted.min_by_key(|&(width, rows)| (Reverse(rows), width == 1))
}

pub enum Entry {
    /// A row's line, and its text in each of the picker's languages.
    Sides(usize, [String; 2]),
    Labelled(Unit),
}

pub fn read(
    input: Input,
    mut picker: Picker,
    take: &mut dyn FnMut(Entry) -> Result<()>,
) -> Result<()> {
    let (name, mut lines) = (input.name.clone(), input.lines());
    let (mut head, mut filled, mut bytes) = (Vec::new(), 0, 0);
    while filled < HEAD
        && bytes < HEAD_BYTES
        && let Some(line) = lines.next().transpose()?
    {
        let is_blank = line.1.trim().is_empty();
        bytes += line.1.trim().len();
        // One blank line may lie within a quoted cell, and more say nothing more.
        if !(is_blank
            && head
                .last()
                .is_none_or(|(_, last): &Line| last.trim().is_empty()))
        {
            head.push(line);
        }
        filled += usize::from(!is_blank);
    }
    let dialect = Dialect::of(&name, &head);
    let columns = Columns::of(&name, &dialect.first_rows(&head), &mut picker)?;
    let (mut lines, separated) = (head.into_iter().map(Ok).chain(lines), dialect.separated());
    while let Some(first) = lines.next().transpose()? {
        let mut failure = Ok(());
        let row = dialect.row(&first, || {
            Some(lines.next()?.map_err(|error| failure = Err(error)).ok()?.1)
        });
        failure?;
        let mut row = row.map_err(|fault| fault.at(&name, first.0))?;
        if row.line < columns.first_line || row.filled() == 0 || columns.is_header(&row) {
            continue;
        }
        let (found, needed) = (row.cells.len(), columns.sides.needed());
        if found < needed {
            return Err(Fault::TooFewCells {
                separated,
                expected: needed,
                found,
            }
            .at(&name, row.line));
        }
        // A separator within a sentence would cut it in two, and pair the halves.
        if row
            .cells
            .iter()
            .skip(columns.width)
            .any(|cell| !cell.trim().is_empty())
        {
            return Err(Fault::TooManyCells {
                separated,
                expected: columns.width,
                found,
            }
            .at(&name, row.line));
        }
        let mut cell = |column: usize| std::mem::take(&mut row.cells[column]);
        take(match &columns.sides {
            Sides::Fixed(sides) => Entry::Sides(row.line, sides.map(cell)),
            Sides::ByRow(labels) => Entry::Labelled(Unit {
                line: row.line,
                texts: labels
                    .iter()
                    .map(|(column, label)| (label.clone(), cell(*column)))
                    .collect(),
                ..Unit::default()
            }),
        })?;
    }
    Ok(())
}
