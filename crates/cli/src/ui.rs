//! Everything printed: data on standard output, the rest on standard error.
//!
//! Messages pass through [`printable`], so they cannot carry colours of their own.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use blocks_registry::Release;
use console::{Color, measure_text_width, style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::settings_file;

/// The longest that a log of long work goes without a line.
pub const QUIET: Duration = Duration::from_secs(30);

/// `   Published it-encoder@0.1.0`, as cargo reports its steps.
pub fn status(verb: &str, message: impl Display) {
    report(&format!("{verb:>12}"), Color::Green, message);
}

pub fn warn(message: impl Display) {
    report("warning:", Color::Yellow, message);
}

pub fn note(message: impl Display) {
    report("note:", Color::Cyan, message);
}

/// Hidden unless standard error is a terminal, and cleared when it is dropped.
pub fn bar(verb: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>12.cyan.bold} [{bar:9}] {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    (ProgressBar::new(1).with_style(style).with_prefix(verb)).with_finish(ProgressFinish::AndClear)
}

pub fn warn_if_yanked(release: &Release) {
    if release.yanked {
        warn(format_args!("{} has been yanked", release.label()));
    }
}

pub fn warn_of_unusable(name: &str) {
    warn(format_args!(
        "the manifest of {name} cannot be used; `blocks info {name}` says why"
    ));
}

/// Says how many `things` a run does without, if any, and why.
pub fn left_out(number: usize, things: &str, reason: &str) {
    if number > 0 {
        note(format_args!(
            "{things} left out because they {reason}: {}",
            count(number as u64)
        ));
    }
}

/// The error, its causes indented, and last every `hint:` line found in any of them.
pub fn error(error: &anyhow::Error) {
    let (message, hints) = split_hints(error);
    report("error:", Color::Red, message);
    for hint in hints {
        report("hint:", Color::Cyan, hint);
    }
}

/// A parser may quote a whole file that is on one line.
const WIDEST_ERROR: usize = 2000;

fn split_hints(error: &anyhow::Error) -> (String, Vec<String>) {
    let (mut lines, mut hints) = (Vec::new(), Vec::new());
    for cause in error.chain() {
        for line in cause.to_string().lines() {
            if let Some(hint) = line.strip_prefix("hint: ") {
                if !hints.iter().any(|known| known == hint) {
                    hints.push(hint.to_owned());
                }
            } else if !line.is_empty() {
                hints.extend(settings_file::suggestion(line));
                // A quoted TOML line and the marks under it must move together.
                let is_quote = line.trim_start().starts_with('|');
                let unindented = line.strip_prefix("  ").filter(|_| !is_quote);
                lines.push(
                    console::truncate_str(unindented.unwrap_or(line), WIDEST_ERROR, "…")
                        .into_owned(),
                );
            }
        }
    }
    (lines.join("\n  "), hints)
}

fn report(label: &str, color: Color, message: impl Display) {
    let label = style(label).for_stderr().fg(color).bold();
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{label} {}", printable(&message.to_string()));
}

/// One line on standard output: exact for a file or a pipe, [`printable`] for a terminal.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        writeln!(stdout, "{}", printable(&text.to_string()))
    } else {
        writeln!(stdout, "{text}")
    }
    .context("cannot write to standard output")
}

pub fn print_json(object: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(object)?)
}

/// Rows on standard output, in aligned columns.
pub fn print_table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Result<()> {
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    });
    print(lines.collect::<Vec<_>>().join("\n"))
}

/// Whether the reader of standard output has left, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Spells out the control characters that a terminal would obey. Line feeds and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `17,021`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `2.4s`, `42s`, `4m 10s` or `1h 5m`.
pub fn duration(time: Duration) -> String {
    let seconds = time.as_secs_f64().round() as u64;
    match seconds {
        ..10 => format!("{:.1}s", time.as_secs_f64()),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn causes_are_indented_once_and_hints_come_last() {
        let error = anyhow!("inner\n  detail\nhint: b").context("outer\nhint: a");
        let (message, hints) = split_hints(&error);
        assert_eq!(message, "outer\n  inner\n  detail");
        assert_eq!(hints, ["a", "b"]);
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("\x1b[2Jș\r\n"), "\\u{1b}[2Jș\\r\n");
    }

    #[test]
    fn numbers_and_times_read_well() {
        assert_eq!(
            [0, 17_021, 1_000_005].map(count),
            ["0", "17,021", "1,000,005"]
        );
        let times = [2_400, 42_000, 59_700, 250_000, 3_900_000].map(Duration::from_millis);
        assert_eq!(
            times.map(duration),
            ["2.4s", "42s", "1m 0s", "4m 10s", "1h 5m"]
        );
    }
}
