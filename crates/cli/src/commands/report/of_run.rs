//! The page of one block or translator.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_manifest::{Block, Role};
use blocks_text::score::Precision;
use maud::html;

use super::Archive;
use super::page::{self, CURVES_NOTE, MAPS_NOTE, PRECISION_NOTE};
use super::samples::samples;
use crate::comparison::Table;
use crate::data::{corpus, read_scored_pairs};
use crate::runs::{Example, Run, mean_precisions};

const SAMPLES: usize = 6;
const BASELINE: &str = "rnd2rnd (baseline)";

pub fn page(archive: &Archive, block: &Block, test: &[PathBuf]) -> Result<String> {
    let manifest = &block.manifest;
    let (label, digest, languages) = (manifest.label(), manifest.digest(), manifest.languages());
    let (run, baseline) = (archive.runs.of(&digest), archive.runs.baseline_of(&digest));
    let is_translator = manifest.role == Role::Translator;
    ensure!(
        is_translator || test.is_empty(),
        "`--test` is for a translator, and {label} is not one"
    );

    let table = (baseline.zip(run)).map(|(baseline, run)| {
        Table::of_two(languages.join("-"), (BASELINE, baseline), (&label, run))
    });
    let table = table.transpose()?;
    let (mut curves, mut precisions) = (Vec::new(), Vec::new());
    for (label, run) in [(BASELINE, baseline), (&label, run)] {
        if let Some(run) = run {
            curves.push((label, run.metrics()?));
            precisions.push((label, mean_precisions(&[run], None)?));
        }
    }
    let groups = precisions.iter();
    let groups = Vec::from_iter(groups.map(|(label, it)| (*label, it.by_frequency.as_slice())));
    let bridge = archive.runs.bridge_of(&digest).map(Run::metrics);
    let translations = |run: Option<&Run>| {
        run.filter(|_| is_translator)
            .map_or(Ok(Vec::new()), Run::translations)
    };
    let (examples, baseline_examples) = match test {
        [] => (translations(run)?, translations(baseline)?),
        files => {
            let pairs = read_scored_pairs(&corpus(files, [&languages[0], &languages[1]])?)?;
            (
                pairs
                    .iter()
                    .map(|pair| Example::new(pair, String::new()))
                    .collect(),
                Vec::new(),
            )
        }
    };

    let body = html! {
        @if let Some(scores) = &manifest.scores {
            p {
                b { (format!("BLEU {:.2}, chrF {:.2}", scores.bleu, scores.chrf)) }
                " on " (scores.sentences) " test sentences. " code.note { (scores.signature) }
            }
        }
        @if let Some(table) = &table {
            h2 { (table.title) }
            (page::scores(table))
        } @else {
            @for caveat in run.iter().flat_map(|run| &run.record.caveats) { p.warning { "Warning: " (caveat) "." } }
        }
        h2 { "Training" }
        @if let Some((run, (_, metrics))) = run.zip(curves.last()) {
            @let training = &run.record.training;
            p.note { "The weights of step " (training.best_step) " of " (training.steps) " were kept. " @if is_translator { (CURVES_NOTE) } }
            div.grid {
                @if is_translator { (page::dev_curves(&label, &curves)) }
                (page::loss_curves(&label, metrics))
                @if let Some(metrics) = bridge.transpose()? { (page::loss_curves("The bridge stage", &metrics)) }
            }
        } @else {
            p.note { "This workspace has no log of its training." }
        }
        @if let Some((_, own)) = precisions.last().filter(|(_, it)| !it.by_frequency.is_empty()) {
            h2 { "Words" }
            @for (kind, figure) in [("rare", own.rare), ("dictionary", own.dictionary)] {
                @if let Some(Precision { precision, words }) = figure {
                    p { "Precision " b { (format!("{precision:.1}")) } " on " (words) " " (kind) " words." }
                }
            }
            div.grid { (page::precision_curves(&label, &groups)) }
            p.note { (PRECISION_NOTE) }
        }
        @if is_translator {
            h2 { "Samples" }
            @if examples.is_empty() {
                p.note { "For samples, give " code { "blocks report" } " pairs with " code { "--test" } "." }
            } @else {
                p.note { (MAPS_NOTE) }
                (samples(&archive.device, block, &examples, &baseline_examples, SAMPLES)?)
            }
        }
        h2 { "Lineage" }
        div.grid { (page::block_card(manifest)) (archive.lineage(&manifest.parents)?) }
    };
    Ok(page::page(&label, manifest.sample, body))
}
