//! The cells of a table's row, as spreadsheets quote them.
//!
//! CSV libraries drop the marks of `"Yes" he said`, and let a stray one swallow the rows after it.

use crate::LONGEST_LINE;

/// The most lines that one row goes over.
pub const MOST_LINES_A_ROW: usize = 100;
/// Each cell of a header is looked up among all languages' names.
pub const MOST_COLUMNS: usize = 1000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a quotation mark opens a cell and is not closed within {MOST_LINES_A_ROW} lines\n\
     hint: write a cell such as \"a as \"\"\"a\""
)]
pub struct OpenQuote;

/// What stands between the marks of a cell that is quoted as a whole.
pub fn unquoted(cell: &str) -> Option<String> {
    let inner = cell.trim().strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}

/// Gives `take` each cell of the row that starts with `line`. While a quoted cell is open, `more`
/// is asked for the next line. A cell that goes on after its closing mark is plain text.
pub fn split_csv(
    line: &str,
    delimiter: char,
    mut more: impl FnMut() -> Option<String>,
    mut take: impl FnMut(&str),
) -> Result<(), OpenQuote> {
    let (mut row, mut start, mut lines) = (std::borrow::Cow::from(line), 0, 1);
    let after_spaces = |row: &str, at: usize| row.len() - row[at..].trim_start_matches(' ').len();
    loop {
        let (opening, mut quoted_end) = (after_spaces(&row, start), None);
        if row[opening..].starts_with('"') {
            let (mut searched, lines_before) = (opening + 1, lines);
            let closing = loop {
                match row[searched..].find('"').map(|at| searched + at) {
                    Some(at) if row[at + 1..].starts_with('"') => searched = at + 2,
                    Some(at) => break at,
                    None if lines == MOST_LINES_A_ROW || row.len() > LONGEST_LINE => {
                        return Err(OpenQuote);
                    }
                    None => {
                        (searched, lines) = (row.len(), lines + 1);
                        row.to_mut().extend(["\n", &more().ok_or(OpenQuote)?]);
                    }
                }
            };
            let end = after_spaces(&row, closing + 1);
            if end == row.len() || row[end..].starts_with(delimiter) {
                take(&row[opening + 1..closing].replace("\"\"", "\""));
                quoted_end = Some(end);
            } else if lines > lines_before {
                return Err(OpenQuote);
            }
        }
        let end = quoted_end.unwrap_or_else(|| {
            let end = row[start..]
                .find(delimiter)
                .map_or(row.len(), |at| start + at);
            take(&row[start..end]);
            end
        });
        if end == row.len() {
            return Ok(());
        }
        start = end + delimiter.len_utf8();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_row(text: &str) -> Result<Vec<String>, OpenQuote> {
        let (mut lines, mut cells) = (text.lines().map(str::to_owned), Vec::new());
        let first = lines.next().unwrap();
        split_csv(
            &first,
            ',',
            || lines.next(),
            |cell| cells.push(cell.to_owned()),
        )?;
        Ok(cells)
    }

    #[test]
    fn only_a_whole_cell_is_quoted() {
        assert_eq!(
            first_row("a, \"b,\"\"c\"\"\" ,\nd").unwrap(),
            ["a", "b,\"c\"", ""]
        );
        assert_eq!(first_row("\"a\nb\",c\nd").unwrap(), ["a\nb", "c"]);
        assert_eq!(
            first_row("\"Yes\" he said,5\" nails").unwrap(),
            ["\"Yes\" he said", "5\" nails"]
        );
    }

    #[test]
    fn a_stray_mark_swallows_no_row() {
        assert_eq!(first_row("\"a,b\nc,d"), Err(OpenQuote));
        assert_eq!(first_row("\"a,b\n\"c\",d"), Err(OpenQuote));
    }
}
