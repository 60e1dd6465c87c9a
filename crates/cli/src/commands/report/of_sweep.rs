//! The page of a sweep, finished or not.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use blocks_manifest::Parent;
use maud::{Markup, html};

use super::Archive;
use super::page::{self, CURVES_NOTE, MAPS_NOTE, PRECISION_NOTE};
use super::samples::samples;
use crate::comparison::{Entry, Joints, Outline, Table};
use crate::runs::Run;

const SAMPLES_A_COLUMN: usize = 2;

pub fn page(archive: &Archive, outline: &Outline) -> Result<String> {
    let tables = outline.tables(&archive.workspace, &archive.runs)?;
    let (mut parents, mut is_sample) = (BTreeMap::<_, Parent>::new(), false);
    for name in tables
        .iter()
        .flat_map(Table::entries)
        .flat_map(|it| &it.models)
    {
        let model = archive.workspace.open_block(name)?.manifest;
        is_sample |= model.sample;
        parents.extend(
            model
                .parents
                .into_iter()
                .map(|it| ((it.label(), it.digest.clone()), it)),
        );
    }
    let columns = |table| Column::all(archive, table);
    let mut sampled = HashSet::new();
    let body = html! {
        @for table in &tables {
            h2 { (table.title) }
            (page::scores(table))
            h3 { "Convergence" }
            div.grid { @for column in columns(table) { (column.curves()?) } }
            p.note { (CURVES_NOTE) " Curves are of the first seed." }
            @if table.entries().any(|it| !it.precisions.by_frequency.is_empty()) {
                h3 { "Precision by word frequency" }
                div.grid { @for column in columns(table) { (column.precisions()) } }
                p.note { (PRECISION_NOTE) }
            }
            (models(table))
        }
        @if let Some(rows) = outline.joints(&archive.workspace, &archive.runs).cells() {
            h2 { (Joints::TITLE) }
            (page::figures(&rows))
            p.note { (Joints::LEGEND) }
        }
        h2 { "Samples" }
        p.note { "From each column's winner, the first time that the column occurs. " (MAPS_NOTE) }
        @for column in tables.iter().flat_map(columns) {
            @if sampled.insert(column.label()) { (column.samples()?) }
        }
        h2 { "Lineage" }
        div.grid { (archive.lineage(parents.values())?) }
    };
    Ok(page::page(&outline.title, is_sample, body))
}

/// The names to give `blocks translate`.
fn models(table: &Table) -> Markup {
    html! {
        details {
            summary { "Models" }
            div.scroll {
                table.scores.note {
                    tr { th { "Row" } th { "Column" } th { "Dev BLEU" } th { "Test chrF" } th { "Model, for each seed" } }
                    @for row in &table.rows {
                        @for (column, entry) in table.columns.iter().zip(&row.entries) {
                            @if let Some(entry) = entry {
                                tr {
                                    td { (row.label) } td { (column) }
                                    td { (format!("{:.2}", entry.dev_bleu)) } td { (format!("{:.2}", entry.chrf)) }
                                    td { code { (entry.models.join(" ")) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

struct Column<'a> {
    archive: &'a Archive,
    table: &'a Table,
    at: usize,
}

impl<'a> Column<'a> {
    fn all(archive: &'a Archive, table: &'a Table) -> impl Iterator<Item = Self> {
        (0..table.columns.len()).map(move |at| Self { archive, table, at })
    }

    fn label(&self) -> &'a str {
        &self.table.columns[self.at]
    }

    /// Each row's label, and its entry with the run of its first seed.
    fn runs(&self) -> impl Iterator<Item = (&'a str, Option<(&'a Entry, &'a Run)>)> {
        let (
            Archive {
                workspace, runs, ..
            },
            at,
        ) = (self.archive, self.at);
        self.table.rows.iter().map(move |row| {
            let entry = row.entries[at].as_ref();
            let run = entry.and_then(|entry| runs.of_block(workspace, &entry.models[0]));
            (row.label.as_str(), entry.zip(run))
        })
    }

    fn curves(&self) -> Result<Markup> {
        // A row with no run keeps its place, and so the others keep their colours.
        let mut curves = Vec::new();
        for (label, found) in self.runs() {
            curves.push((
                label,
                found.map_or(Ok(Vec::new()), |(_, run)| run.metrics())?,
            ));
        }
        Ok(page::dev_curves(self.label(), &curves))
    }

    fn precisions(&self) -> Markup {
        let groups = self.table.rows.iter().map(|row| {
            let entry = row.entries[self.at].as_ref();
            let groups = entry.map(|it| it.precisions.by_frequency.as_slice());
            (row.label.as_str(), groups.unwrap_or_default())
        });
        page::precision_curves(self.label(), &Vec::from_iter(groups))
    }

    fn samples(&self) -> Result<Markup> {
        let is_winner = |(_, (_, found)): &(usize, (_, Option<(&Entry, _)>))| {
            found.is_some_and(|(entry, _)| entry.winner)
        };
        let Some((number, (label, Some((entry, run))))) = self.runs().enumerate().find(is_winner)
        else {
            return Ok(html! {});
        };
        let baseline = self
            .runs()
            .next()
            .and_then(|(_, found)| found)
            .filter(|_| number > 0);
        let baseline = baseline.map_or(Ok(Vec::new()), |(_, run)| run.translations())?;
        let block = self.archive.workspace.open_block(&entry.models[0])?;
        Ok(html! {
            h3 { (self.label()) ": " (label) }
            (samples(&self.archive.device, &block, &run.translations()?, &baseline, SAMPLES_A_COLUMN)?)
        })
    }
}
