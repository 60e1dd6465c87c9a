//! Runs set against a baseline, in tables like the cross-connection paper's.

mod joints;
mod outline;
mod wording;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use blocks_text::score::{Contest, Gain, Matches, mean, paired_bootstrap};
pub use joints::{JointOutline, Joints};
pub use outline::{Candidate, Metric, Outline, RowOutline, TableOutline};
use serde::Serialize;
pub use wording::{Cell, describe_gain};

use crate::runs::{Precisions, Run, mean_precisions};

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
    #[serde(skip)]
    metrics: Vec<Metric>,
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
    #[serde(flatten)]
    pub precisions: Precisions,
    /// Whether no other row does better on the dev set.
    pub winner: bool,
    pub gain: Option<Gain>,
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
            metrics: vec![Metric::Rare, Metric::Dictionary],
            dictionary_words: Vec::new(),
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
            metrics: outline.metrics.clone(),
        };
        for row in &mut table.rows {
            for (column, entry) in row.entries.iter_mut().enumerate() {
                let Some(entry) = entry else { continue };
                let runs = Vec::from_iter(entry.models.iter().filter_map(|name| find(name)));
                let words = outline.dictionary_words.get(column);
                entry.precisions = mean_precisions(&runs, words.and_then(Option::as_ref))?;
            }
        }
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

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (self.rows.iter()).flat_map(|row| row.entries.iter().flatten())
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
            precisions: Precisions::default(),
            winner: false,
            gain: None,
        })
    }
}
