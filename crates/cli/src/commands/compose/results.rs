//! What `compose` tells the user.

use std::collections::BTreeMap;

use anyhow::Result;
use blocks_manifest::Parent;
use blocks_manifest::fit::{Report, Severity};
use blocks_text::score::{Contest, Gain, Score, paired_bootstrap};
use serde::Serialize;

use crate::commands::score::{print_leak, print_score};
use crate::comparison::describe_gain;
use crate::data::Leak;
use crate::runs::{Example, Record, Run, Scored};
use crate::training::Summary;
use crate::{Global, ui};

#[derive(Serialize)]
pub struct Results {
    pub name: String,
    pub sample: bool,
    /// Whether it has seen no bitext.
    pub rough: bool,
    pub parents: Vec<Parent>,
    #[serde(flatten)]
    pub training: Summary,
    pub dev_loss_with_wrong_sources: Option<f64>,
    pub ignores_source: bool,
    #[serde(flatten)]
    pub score: Option<Score>,
    /// How many test pairs have a sentence that its blocks were pre-trained on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen_in_training: Option<usize>,
    #[serde(skip)]
    pub test_leak: Leak,
    pub examples: Vec<Example>,
    /// By language, for the blocks that were made on the way.
    pub pretraining: BTreeMap<String, Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bridge: Option<Summary>,
    /// By language, the percentage of running words that the dictionary has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<BTreeMap<String, f64>>,
    /// The folder of its metrics.
    pub logs: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

#[derive(Serialize)]
pub struct Baseline {
    name: String,
    /// What both were scored on: `test` or `dev`.
    set: String,
    #[serde(flatten)]
    training: Summary,
    #[serde(flatten)]
    score: Score,
    gain: Gain,
}

impl Baseline {
    pub fn against(name: &str, baseline: &Run, model: &Run) -> Result<Option<Self>> {
        let (theirs, ours) = (baseline.matches()?, model.matches()?);
        let gain = paired_bootstrap(&[Contest {
            baseline: theirs.iter().collect(),
            system: ours.iter().collect(),
        }]);
        let Record {
            scored, training, ..
        } = baseline.record.clone();
        Ok(scored
            .zip(gain)
            .map(|(Scored { set, score, .. }, gain)| Self {
                name: name.to_owned(),
                set,
                training,
                score,
                gain,
            }))
    }

    fn print(&self) -> Result<()> {
        let Self {
            name,
            set,
            score,
            gain,
            ..
        } = self;
        let verdict = match (gain.is_significant(), gain.bleu > 0.0) {
            (true, true) => "The blocks helped",
            (true, false) => "The blocks hurt",
            (false, _) => "The blocks made no clear difference",
        };
        ui::print(format_args!(
            "\nFrom random weights ({name}): BLEU {:.2}, chrF {:.2} on the {set} set\n{verdict}: {}",
            score.bleu,
            score.chrf,
            describe_gain(gain)
        ))
    }
}

impl Results {
    pub const SHOWN: usize = 3;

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
            print_leak(self.test_leak)?;
            self.baseline.iter().try_for_each(Baseline::print)?;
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
        if self.rough {
            ui::note(format_args!(
                "{} is a rough translator: it has learned from a dictionary, and from no bitext; even a few hundred pairs in `--train SOURCE TARGET` help",
                self.name
            ));
        }
        ui::status(
            "Logged",
            format_args!(
                "in {}; `blocks report {}` draws the curves",
                self.logs, self.name
            ),
        );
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
