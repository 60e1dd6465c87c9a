//! What `compose` tells the user.

use std::collections::BTreeMap;

use anyhow::Result;
use blocks_manifest::Parent;
use blocks_manifest::fit::{Report, Severity};
use blocks_text::Pair;
use blocks_text::score::Score;
use serde::Serialize;

use crate::commands::score::print_score;
use crate::training::Summary;
use crate::{Global, ui};

#[derive(Serialize)]
pub struct Results {
    pub name: String,
    pub sample: bool,
    pub parents: Vec<Parent>,
    #[serde(flatten)]
    pub training: Summary,
    pub dev_loss_with_wrong_sources: Option<f64>,
    pub ignores_source: bool,
    #[serde(flatten)]
    pub score: Option<Score>,
    pub examples: Vec<Example>,
    /// By language, for the blocks that were made on the way.
    pub pretraining: BTreeMap<String, Summary>,
}

#[derive(Serialize)]
pub struct Example {
    source: String,
    translation: String,
    reference: String,
}

impl Results {
    pub const SHOWN: usize = 3;

    /// Evenly spaced, and so not picked for being good.
    pub fn pick_examples(pairs: &[Pair], translations: Vec<String>) -> Vec<Example> {
        let picked = pairs
            .iter()
            .zip(translations)
            .step_by(pairs.len().div_ceil(Self::SHOWN));
        let example = |(pair, translation): (&Pair, String)| Example {
            source: pair.source.clone(),
            translation,
            reference: pair.target.clone(),
        };
        picked.map(example).collect()
    }

    pub fn print(&self, global: &Global) -> Result<()> {
        if self.ignores_source {
            ui::warn(format_args!(
                "{} ignores its source: its dev loss is {:.2}, and {:.2} given other sentences' sources\n  \
                 train it for longer, and check that the two sides of the corpus are aligned line for line",
                self.name,
                self.training.dev_loss,
                self.dev_loss_with_wrong_sources.unwrap_or(f64::NAN)
            ));
        }
        if global.json {
            ui::print_json(self)?;
        } else {
            for Example {
                source,
                translation,
                reference,
            } in &self.examples
            {
                ui::print(format_args!(
                    "      source {source}\n translation {translation}\n   reference {reference}\n"
                ))?;
            }
            self.score
                .as_ref()
                .map(|score| print_score(score, global))
                .transpose()?;
        }
        match (&self.score, self.sample) {
            (None, _) => ui::note(
                "there is no test set to score; pass `--test SOURCE TARGET`, or run `blocks evaluate`",
            ),
            (_, true) => ui::note(
                "that score is on the synthetic sample; pass `--train SOURCE TARGET` for a real translator",
            ),
            _ => {}
        }
        suggest_translating(&self.name);
        Ok(())
    }
}

pub fn suggest_translating(name: &str) {
    ui::status("Next", format_args!("blocks translate {name} < input.txt"));
}

/// The findings that do not stop a run.
pub fn print_findings(report: &Report) {
    for finding in &report.findings {
        match finding.severity {
            Severity::Bridged => ui::note(format_args!(
                "{}; a projection bridges them",
                finding.detail
            )),
            _ => ui::warn(format_args!("{}\n  fix: {}", finding.detail, finding.fix)),
        }
    }
}
