//! Runs set against a baseline, in tables like the cross-connection paper's.

mod wording;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use blocks_text::score::{Contest, Gain, Matches, mean, paired_bootstrap};
use serde::{Deserialize, Serialize};
pub use wording::describe_gain;

use crate::runs::{Run, Runs, read_json_lines, write_json_lines};
use crate::workspace::Workspace;

/// Which models a sweep's tables are made of. It is kept, for `report`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    pub title: String,
    /// Two files can have one name.
    pub file: String,
    pub tables: Vec<TableOutline>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TableOutline {
    pub title: String,
    pub columns: Vec<String>,
    /// The first is the baseline.
    pub rows: Vec<RowOutline>,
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

#[derive(Serialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// What the scores are on: `test` or `dev`.
    pub set: Option<String>,
    pub signatures: Vec<String>,
    /// What casts doubt on a score, with the entries that it concerns.
    pub caveats: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
pub struct Row {
    pub label: String,
    /// `None` where no run has finished.
    pub entries: Vec<Option<Entry>>,
    /// These two are over the columns, if the row has them all.
    pub mean: Option<f64>,
    pub gain: Option<Gain>,
}

/// Figures are means over the seeds that have finished.
#[derive(Serialize)]
pub struct Entry {
    pub choice: Option<String>,
    pub models: Vec<String>,
    pub planned_seeds: usize,
    pub bleu: f64,
    /// The sample standard deviation of the seeds' BLEU.
    pub deviation: Option<f64>,
    pub chrf: f64,
    pub dev_bleu: f64,
    /// Whether no other row does better on the dev set.
    pub winner: bool,
    pub gain: Option<Gain>,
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
}

impl Table {
    /// Two runs, as the models `baseline` and `model`.
    pub fn of_two(column: String, baseline: (&str, &Run), model: (&str, &Run)) -> Result<Self> {
        let row = |(name, _): (&str, &Run)| RowOutline {
            label: name.to_owned(),
            candidates: vec![vec![Candidate {
                label: None,
                models: vec![Some(name.to_owned())],
            }]],
        };
        let outline = TableOutline {
            title: "Against random weights".to_owned(),
            columns: vec![column],
            rows: vec![row(baseline), row(model)],
        };
        Self::new(&outline, |name| {
            Some(if name == model.0 { model.1 } else { baseline.1 })
        })
    }

    fn new<'a>(outline: &TableOutline, find: impl Fn(&str) -> Option<&'a Run>) -> Result<Self> {
        let row = |row: &RowOutline| Row {
            label: row.label.clone(),
            entries: (row.candidates.iter())
                .map(|among| Entry::best(among, &find))
                .collect(),
            mean: None,
            gain: None,
        };
        let mut table = Self {
            title: outline.title.clone(),
            columns: outline.columns.clone(),
            rows: outline.rows.iter().map(row).collect(),
            set: None,
            signatures: Vec::new(),
            caveats: BTreeMap::new(),
        };
        let mut matches = HashMap::new();
        let entries = table.rows.iter().flat_map(|row| {
            let entries = table.columns.iter().zip(&row.entries);
            entries.filter_map(|(column, entry)| {
                Some((format!("{column}: {}", row.label), entry.as_ref()?))
            })
        });
        for (place, name) in entries
            .flat_map(|(place, entry)| entry.models.iter().map(move |it| (place.clone(), it)))
        {
            let Some(run) = find(name) else { continue };
            matches.extend(run.matches()?.map(|found| (name.clone(), found)));
            for caveat in &run.record.caveats {
                let places = table.caveats.entry(caveat.clone()).or_default();
                places.push(place.clone());
                places.dedup();
            }
            if let Some(scored) = &run.record.scored {
                table.set = Some(scored.set.clone());
                table.signatures.push(scored.score.signature.clone());
            }
        }
        table.signatures.sort();
        table.signatures.dedup();
        table.mark_winners();
        table.compare(&matches);
        Ok(table)
    }

    fn mark_winners(&mut self) {
        for column in 0..self.columns.len() {
            let entries = self
                .rows
                .iter_mut()
                .filter_map(|row| row.entries[column].as_mut());
            if let Some(best) = first_best(entries, |entry| entry.dev_bleu) {
                best.winner = true;
            }
        }
    }

    fn compare(&mut self, matches: &HashMap<String, Matches>) {
        let runs = |entry: &Option<Entry>| -> Vec<&Matches> {
            let models = entry.iter().flat_map(|entry| &entry.models);
            models.filter_map(|name| matches.get(name)).collect()
        };
        let baselines: Vec<_> = self.rows[0].entries.iter().map(runs).collect();
        for (number, row) in self.rows.iter_mut().enumerate() {
            let scores = row.entries.iter().map(|entry| Some(entry.as_ref()?.bleu));
            row.mean = (scores.collect::<Option<Vec<_>>>()).map(|all| mean(all.into_iter()));
            if number == 0 {
                continue;
            }
            let contests = baselines
                .iter()
                .zip(&row.entries)
                .map(|(baseline, entry)| Contest {
                    baseline: baseline.clone(),
                    system: runs(entry),
                });
            let contests: Vec<_> = contests.collect();
            row.gain = paired_bootstrap(&contests);
            for (entry, contest) in row.entries.iter_mut().zip(contests) {
                if let Some(entry) = entry {
                    entry.gain = paired_bootstrap(&[contest]);
                }
            }
        }
    }
}

/// Of equals the first, so that a baseline is beaten and not just matched.
fn first_best<T>(items: impl Iterator<Item = T>, merit: impl Fn(&T) -> f64) -> Option<T> {
    items.min_by(|a, b| merit(b).total_cmp(&merit(a)))
}

impl Entry {
    /// The test set has no say in it.
    fn best<'a>(among: &[Candidate], find: impl Fn(&str) -> Option<&'a Run>) -> Option<Self> {
        let entries = among
            .iter()
            .filter_map(|candidate| Self::new(candidate, &find));
        first_best(entries, |entry| entry.dev_bleu)
    }

    fn new<'a>(candidate: &Candidate, find: impl Fn(&str) -> Option<&'a Run>) -> Option<Self> {
        let finished = candidate.models.iter().flatten().filter_map(|name| {
            let record = &find(name)?.record;
            let score = &record.scored.as_ref()?.score;
            Some((
                name.clone(),
                [score.bleu, score.chrf, record.training.dev_bleu?],
            ))
        });
        let (models, figures): (Vec<_>, Vec<_>) = finished.unzip();
        models.first()?;
        let [bleu, chrf, dev_bleu] = [0, 1, 2].map(|at| mean(figures.iter().map(|it| it[at])));
        let squares: f64 = figures.iter().map(|it| (it[0] - bleu).powi(2)).sum();
        Some(Self {
            choice: candidate.label.clone(),
            planned_seeds: candidate.models.len(),
            deviation: (models.len() > 1).then(|| (squares / (models.len() - 1) as f64).sqrt()),
            models,
            bleu,
            chrf,
            dev_bleu,
            winner: false,
            gain: None,
        })
    }
}
