//! What a sweep's tables are made of, before any figure is known.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{JointOutline, Joints, Table};
use crate::runs::{Runs, read_json_lines, write_json_lines};
use crate::workspace::Workspace;

/// Which models a sweep's tables are made of. It is kept, for `report`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    pub title: String,
    /// Two files can have one name.
    pub file: String,
    pub tables: Vec<TableOutline>,
    #[serde(default)]
    pub joints: Vec<JointOutline>,
}

/// A figure that a table can show. BLEU is always there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Bleu,
    Rare,
    Dictionary,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TableOutline {
    pub title: String,
    pub columns: Vec<String>,
    /// The first is the baseline.
    pub rows: Vec<RowOutline>,
    #[serde(default)]
    pub metrics: Vec<Metric>,
    /// For each column, the words of its test set that its dictionaries have.
    #[serde(default)]
    pub dictionary_words: Vec<Option<BTreeSet<String>>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RowOutline {
    pub label: String,
    /// For each column, those of which the dev set picks one.
    pub candidates: Vec<Vec<Candidate>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// `None` if it is the only one.
    pub label: Option<String>,
    /// A name for each seed; `None` where the cell cannot be run.
    pub models: Vec<Option<String>>,
}

impl Outline {
    fn path(workspace: &Workspace, sweep: &str) -> PathBuf {
        workspace.block_dir(".sweeps").join(format!("{sweep}.json"))
    }

    pub fn save(&self, workspace: &Workspace, sweep: &str) -> Result<()> {
        let path = Self::path(workspace, sweep);
        let dir = path.parent().expect("it is in a folder");
        fs::create_dir_all(dir)
            .with_context(|| format!("cannot make {}", workspace.display(dir)))?;
        write_json_lines(&path, &[self])
    }

    /// `None` if the sweep has not been run here.
    pub fn read(workspace: &Workspace, sweep: &str) -> Result<Option<Self>> {
        let path = Self::path(workspace, sweep);
        Ok(if path.is_file() {
            read_json_lines(&path)?.pop()
        } else {
            None
        })
    }

    /// From the runs that have finished so far.
    pub fn tables(&self, workspace: &Workspace, runs: &Runs) -> Result<Vec<Table>> {
        let fill = |table| Table::new(table, |name| runs.of_block(workspace, name));
        self.tables.iter().map(fill).collect()
    }

    pub fn joints(&self, workspace: &Workspace, runs: &Runs) -> Joints {
        Joints::new(&self.joints, workspace, runs)
    }
}
