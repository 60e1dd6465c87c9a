//! How well a sweep's joint pre-trainings learned their own tasks: the BDLM paper's Table 3.

use blocks_manifest::Role;
use serde::{Deserialize, Serialize};

use super::wording::{Cell, markdown_table};
use crate::runs::Runs;
use crate::ui;
use crate::workspace::Workspace;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JointOutline {
    /// What its blocks' names start with.
    pub name: String,
    pub label: String,
    /// The labels of the columns that start from it.
    pub columns: Vec<String>,
}

impl JointOutline {
    pub fn pairs(&self) -> String {
        self.columns.join(" and ")
    }
}

#[derive(Serialize)]
struct Finished {
    #[serde(flatten)]
    outline: JointOutline,
    steps: u64,
    accuracy: Option<f64>,
    perplexity: f64,
}

/// Those that have finished.
#[derive(Serialize)]
pub struct Joints(Vec<Finished>);

impl Joints {
    pub const TITLE: &str = "Joint pre-training";
    pub const LEGEND: &str = "Token accuracy and perplexity on the dev set, each on its own objective: \
         they do not rank objectives.";

    pub fn new(outlines: &[JointOutline], workspace: &Workspace, runs: &Runs) -> Self {
        let finished = |outline: &JointOutline| {
            let encoder = format!("{}-{}", outline.name, Role::Encoder);
            let training = &runs.of_block(workspace, &encoder)?.record.training;
            Some(Finished {
                outline: outline.clone(),
                steps: training.steps,
                accuracy: training.dev_accuracy,
                perplexity: training.dev_loss.exp(),
            })
        };
        Self(outlines.iter().filter_map(finished).collect())
    }

    /// The headings, then each row; `None` if there is no row.
    pub fn cells(&self) -> Option<Vec<Vec<Cell>>> {
        let headings = ["Pair", "Flags", "Steps", "Accuracy", "Perplexity", "Name"];
        let row = |joint: &Finished| {
            vec![
                joint.outline.pairs().into(),
                joint.outline.label.clone().into(),
                ui::count(joint.steps).into(),
                Cell::percentage(joint.accuracy),
                format!("{:.2}", joint.perplexity).into(),
                joint.outline.name.clone().into(),
            ]
        };
        let mut cells = vec![headings.map(|it| it.to_owned().into()).into()];
        cells.extend(self.0.iter().map(row));
        (!self.0.is_empty()).then_some(cells)
    }

    pub fn markdown(&self) -> Option<String> {
        Some(markdown_table(Self::TITLE, self.cells()?, Self::LEGEND))
    }
}
