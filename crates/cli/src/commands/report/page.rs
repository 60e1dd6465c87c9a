//! What the pages of a run and of a sweep share. Every piece of text passes through maud's escaping.

use blocks_manifest::{Manifest, Parent};
use blocks_text::score::FrequencyGroup;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{Line, by_frequency, by_step};
use crate::comparison::{Cell, Table};
use crate::runs::Point;

pub const CURVES_NOTE: &str =
    "BLEU here is on the dev set, with greedy search. Loss is in nats a token.";
pub const PRECISION_NOTE: &str = "A word's precision is the percentage of its occurrences in the references that the \
     translations have too. Each point is the mean over a group of words, and the rarest are on the left.";
pub const MAPS_NOTE: &str = "Each row of a map is a token of the translation, and has more colour where its cross-attention \
     looked: the mean of all heads and layers.";

/// The page loads nothing and runs nothing, and its policy holds the browser to that.
pub fn page(title: &str, is_sample: bool, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                @if is_sample {
                    p.warning { "This is on the synthetic sample, so its scores say nothing about real text." }
                }
                (body)
                footer { "blocks " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// The first of the `rows` is the headings.
pub fn figures(rows: &[Vec<Cell>]) -> Markup {
    html! {
        div.scroll {
            table.scores {
                tr { @for heading in &rows[0] { th { (heading.text) } } }
                @for row in &rows[1..] {
                    tr {
                        @for cell in row {
                            td { @if cell.is_bold { b { (cell.text) } } @else { (cell.text) } small { (cell.after) } }
                        }
                    }
                }
            }
        }
    }
}

pub fn scores(table: &Table) -> Markup {
    html! {
        (figures(&table.cells()))
        @for warning in table.warnings() { p.warning { (warning) } }
        p.note { (table.legend()) @for signature in &table.signatures { " " code { (signature) } } }
    }
}

/// Dev BLEU and dev loss, with a line for each run.
pub fn dev_curves(subject: &str, runs: &[(&str, Vec<Point>)]) -> Markup {
    let lines = |figure: fn(&Point) -> Option<f32>| {
        Vec::from_iter(
            runs.iter()
                .map(|(label, metrics)| Line::of(label, metrics, figure)),
        )
    };
    html! {
        (by_step(&format!("{subject}: dev BLEU"), &lines(|point| point.dev_bleu)))
        (by_step(&format!("{subject}: dev loss"), &lines(|point| point.dev_loss)))
    }
}

pub fn loss_curves(subject: &str, metrics: &[Point]) -> Markup {
    let lines = [
        Line::of("training", metrics, |point| Some(point.loss)),
        Line::of("dev", metrics, |point| point.dev_loss),
    ];
    by_step(&format!("{subject}: training and dev loss"), &lines)
}

/// With a line for each run.
pub fn precision_curves(subject: &str, runs: &[(&str, &[FrequencyGroup])]) -> Markup {
    let lines = runs
        .iter()
        .map(|(label, groups)| Line::of_groups(label, groups));
    by_frequency(
        &format!("{subject}: word precision"),
        &Vec::from_iter(lines),
    )
}

fn card(title: String, facts: Vec<(String, String)>) -> Markup {
    html! {
        section.block {
            h3 { (title) }
            dl { @for (heading, text) in facts { dt { (heading) } dd { (text) } } }
        }
    }
}

pub fn block_card(block: &Manifest) -> Markup {
    card(block.label(), block.facts())
}

/// For a parent that is no longer at hand.
pub fn parent_card(parent: &Parent) -> Markup {
    let facts = [
        ("digest", Some(&parent.digest)),
        ("source", parent.source.as_ref()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(key, text)| Some((key.to_owned(), text?.clone())));
    card(parent.label(), facts.collect())
}
