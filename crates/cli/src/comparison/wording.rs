//! What a table says, for a terminal and for a page alike.

use blocks_manifest::markdown_text;
use blocks_text::score::{Gain, Precision};
use console::{Alignment, measure_text_width, pad_str};

use super::{Entry, Metric, Row, Table};

/// A figure or a label, and what qualifies it.
#[derive(Default)]
pub struct Cell {
    pub text: String,
    pub is_bold: bool,
    pub after: String,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl Cell {
    fn missing() -> Self {
        "–".to_owned().into()
    }

    pub fn percentage(figure: Option<f64>) -> Self {
        figure.map_or_else(Self::missing, |it| format!("{it:.1}").into())
    }
}

/// A precision that stands beside BLEU.
struct Beside {
    metric: Metric,
    heading: &'static str,
    meaning: &'static str,
    figure: fn(&Entry) -> Option<Precision>,
}

const BESIDE: [Beside; 2] = [
    Beside {
        metric: Metric::Rare,
        heading: "Rare",
        meaning: "precision on words that training has under 10 times",
        figure: |entry| entry.precisions.rare,
    },
    Beside {
        metric: Metric::Dictionary,
        heading: "Dict",
        meaning: "precision on the dictionary's words",
        figure: |entry| entry.precisions.dictionary,
    },
];

fn mark(gain: Option<Gain>) -> &'static str {
    match gain.filter(Gain::is_significant) {
        Some(gain) if gain.bleu > 0.0 => "↑",
        Some(_) => "↓",
        None => "",
    }
}

/// `+3.12 BLEU (95% interval +1.90 to +4.31, p = 0.001)`
pub fn describe_gain(gain: &Gain) -> String {
    let [low, high] = gain.interval;
    format!(
        "{:+.2} BLEU (95% interval {low:+.2} to {high:+.2}, p = {:.3})",
        gain.bleu, gain.p_value
    )
}

impl Entry {
    fn cell(&self) -> Cell {
        let (done, planned) = (self.models.len(), self.planned_seeds);
        let notes = [
            self.deviation.map(|deviation| format!(" ±{deviation:.2}")),
            Some(format!(" {}", mark(self.gain))).filter(|mark| mark.len() > 1),
            self.choice.as_ref().map(|choice| format!(" ({choice})")),
            (done < planned).then(|| format!(" ({done} of {planned} seeds)")),
        ];
        Cell {
            text: format!("{:.2}", self.bleu),
            is_bold: self.winner,
            after: notes.into_iter().flatten().collect(),
        }
    }
}

impl Table {
    /// Those that are asked for, and that some row has in this column.
    fn beside(&self, column: usize) -> impl Iterator<Item = &Beside> {
        BESIDE.iter().filter(move |beside| {
            let mut entries = self.rows.iter().flat_map(|row| &row.entries[column]);
            self.metrics.contains(&beside.metric) && entries.any(|it| (beside.figure)(it).is_some())
        })
    }

    /// The headings, then each row.
    pub fn cells(&self) -> Vec<Vec<Cell>> {
        let has_mean = self.columns.len() > 1;
        let columns = self.columns.iter().enumerate().flat_map(|(at, label)| {
            let beside = self.beside(at).map(|it| it.heading);
            [label.as_str()].into_iter().chain(beside)
        });
        let headings = (["Model"].into_iter().chain(columns))
            .chain(has_mean.then_some("Mean"))
            .chain(["Gain", "95% interval", "p"]);
        let row = |row: &Row| {
            let mut cells = vec![row.label.clone().into()];
            for (column, entry) in row.entries.iter().map(Option::as_ref).enumerate() {
                cells.push(entry.map_or_else(Cell::missing, Entry::cell));
                cells.extend(self.beside(column).map(|beside| {
                    Cell::percentage(entry.and_then(beside.figure).map(|it| it.precision))
                }));
            }
            cells.extend(has_mean.then(|| {
                row.mean
                    .map_or_else(Cell::missing, |it| format!("{it:.2}").into())
            }));
            let gain = row.gain.map(
                |Gain {
                     bleu,
                     interval: [low, high],
                     p_value,
                 }| {
                    [
                        format!("{bleu:+.2}"),
                        format!("{low:+.2} to {high:+.2}"),
                        format!("{p_value:.3}"),
                    ]
                },
            );
            cells.extend(gain.unwrap_or_default().map(Cell::from));
            cells
        };
        let headings = headings.map(|heading| heading.to_owned().into()).collect();
        [headings]
            .into_iter()
            .chain(self.rows.iter().map(row))
            .collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        (self.caveats.iter())
            .map(|(caveat, places)| format!("Warning: {caveat} ({}).", places.join("; ")))
    }

    pub fn legend(&self) -> String {
        let Some(set) = &self.set else {
            return "No run of this table has finished.".to_owned();
        };
        let seeds = match self.entries().any(|entry| entry.deviation.is_some()) {
            true => ", as the seeds' mean ± standard deviation",
            false => "",
        };
        let shown = (0..self.columns.len()).flat_map(|column| self.beside(column));
        let shown = Vec::from_iter(shown.map(|it| it.metric));
        let beside = BESIDE.iter().filter(|it| shown.contains(&it.metric));
        let beside =
            String::from_iter(beside.map(|it| format!(" {}: {}.", it.heading, it.meaning)));
        format!(
            "BLEU on the {set} set{seeds}. Bold: best on the dev set. ↑ ↓: differs from the first row, p < 0.05 by paired bootstrap.{beside}"
        )
    }

    pub fn markdown(&self) -> String {
        let mut text = markdown_table(&self.title, self.cells(), &self.legend());
        text.extend(self.signatures.iter().map(|it| format!("\n`{it}`")));
        text.extend((self.warnings()).map(|it| format!("\n\n{}", markdown_text(&it))));
        text
    }
}

/// Aligned, so that it reads in a terminal too. The first row of `cells` is the headings.
pub fn markdown_table(title: &str, cells: Vec<Vec<Cell>>, legend: &str) -> String {
    let text = |cell: Cell| {
        let stars = if cell.is_bold { "**" } else { "" };
        format!(
            "{stars}{}{stars}{}",
            markdown_text(&cell.text),
            markdown_text(&cell.after)
        )
    };
    let rows = cells
        .into_iter()
        .map(|row| row.into_iter().map(text).collect());
    let mut rows: Vec<Vec<String>> = rows.collect();
    let width = |at: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[at]))
            .fold(3, usize::max)
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None));
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    format!(
        "### {}\n\n{}\n{legend}",
        markdown_text(title),
        rows.iter().map(line).collect::<String>(),
    )
}
