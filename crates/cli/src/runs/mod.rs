//! `blocks/.runs/`: a folder for each stage of training, with its metrics and its results. They
//! stay outside the block, since they hold text and times that are never published.

mod metrics;
mod tensorboard;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use blocks_text::Pair;
use blocks_text::score::{self, Matches, Score, WordMatches};
use blocks_train::Outcome;
pub use metrics::{MetricsLog, Point};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use words::{Precisions, TargetWords};

use crate::training::Summary;
use crate::workspace::Workspace;

const RECORD_FILE: &str = "run.json";
const TRANSLATIONS_FILE: &str = "translations.jsonl";

/// What a finished run made. It is written last.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// Of the blocks that it saved.
    pub digests: Vec<String>,
    #[serde(flatten)]
    pub training: Summary,
    pub scored: Option<Scored>,
    /// What casts doubt on the score.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// The digest of the translator that this run is the baseline of.
    pub baseline_of: Option<String>,
    /// The digest of the translator that this run is the bridge stage of.
    #[serde(default)]
    pub bridge_of: Option<String>,
}

impl Record {
    /// Of a stage that saved and scored nothing.
    pub fn of(outcome: &Outcome) -> Self {
        Self {
            digests: Vec::new(),
            training: outcome.into(),
            scored: None,
            caveats: Vec::new(),
            baseline_of: None,
            bridge_of: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scored {
    /// `test` or `dev`.
    pub set: String,
    pub options: score::Options,
    pub score: Score,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Example {
    pub source: String,
    pub translation: String,
    pub reference: String,
}

impl Example {
    pub fn new(pair: &Pair, translation: String) -> Self {
        Self {
            source: pair.source.clone(),
            translation,
            reference: pair.target.clone(),
        }
    }

    /// The translation and its reference.
    pub fn to_score(&self) -> [&str; 2] {
        [&self.translation, &self.reference]
    }

    /// At most `count`, evenly spaced and so not picked for being good.
    pub fn spread<T>(all: Vec<T>, count: usize) -> Vec<T> {
        let gap = all.len().div_ceil(count).max(1);
        all.into_iter().step_by(gap).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Run {
    pub dir: PathBuf,
    pub record: Record,
}

impl Run {
    /// Makes the folder of a run that starts now, unless it goes on in an `earlier` one. The caller
    /// holds the lock on `subject`.
    pub fn start(workspace: &Workspace, subject: &str, earlier: Option<&str>) -> Result<PathBuf> {
        let is_earlier = |dir: &PathBuf| earlier.is_some_and(|name| dir.ends_with(name));
        if earlier.is_some()
            && let Some(dir) = folders(workspace)?.into_iter().find(is_earlier)
        {
            return Ok(dir);
        }
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let dir = Runs::dir(workspace).join(format!("{subject}.{}", now.replace(['-', ':'], "")));
        fs::create_dir_all(&dir)
            .with_context(|| format!("cannot make {}", workspace.display(&dir)))?;
        Ok(dir)
    }

    pub fn finish(dir: PathBuf, record: Record, translations: &[Example]) -> Result<Self> {
        if !translations.is_empty() {
            write_json_lines(&dir.join(TRANSLATIONS_FILE), translations)?;
        }
        write_json_lines(&dir.join(RECORD_FILE), &[&record])?;
        Ok(Self { dir, record })
    }

    pub fn metrics(&self) -> Result<Vec<Point>> {
        read_json_lines(&self.dir.join(metrics::FILE))
    }

    /// None, if it had no dev or test pairs.
    pub fn translations(&self) -> Result<Vec<Example>> {
        let path = self.dir.join(TRANSLATIONS_FILE);
        match self.record.scored.is_some() || path.exists() {
            true => read_json_lines(&path),
            false => Ok(Vec::new()),
        }
    }

    /// `None` if it scored nothing.
    pub fn matches(&self) -> Result<Option<Matches>> {
        let Some(scored) = &self.record.scored else {
            return Ok(None);
        };
        let examples = self.translations()?;
        let pairs = examples.iter().map(Example::to_score);
        Ok(Some(Matches::new(pairs, scored.options)))
    }
}

/// The mean over runs that differ only in their seed. `dictionary` replaces the one they recorded.
pub fn mean_precisions(runs: &[&Run], dictionary: Option<&BTreeSet<String>>) -> Result<Precisions> {
    let (mut examples, mut words) = (Vec::new(), TargetWords::default());
    for run in runs.iter().filter(|run| run.record.scored.is_some()) {
        examples.extend(run.translations()?);
        if words.counts.is_none() {
            words = TargetWords::read(&run.dir)?;
        }
    }
    words.dictionary = dictionary.cloned().or(words.dictionary);
    Ok(words.precisions(&WordMatches::new(examples.iter().map(Example::to_score))))
}

/// The finished runs of a workspace, the newest first.
pub struct Runs(Vec<Run>);

impl Runs {
    pub fn dir(workspace: &Workspace) -> PathBuf {
        workspace.block_dir(".runs")
    }

    pub fn read(workspace: &Workspace) -> Result<Self> {
        let mut runs = Vec::new();
        for dir in folders(workspace)? {
            let path = dir.join(RECORD_FILE);
            if let Ok(finished) = path.metadata().and_then(|file| file.modified()) {
                let hint = || {
                    format!(
                        "a run's record is damaged\nhint: remove {}",
                        workspace.display(&dir)
                    )
                };
                let record = read_json_lines(&path).with_context(hint)?.pop();
                runs.extend(record.map(|record| (finished, Run { dir, record })));
            }
        }
        runs.sort_by_key(|(finished, _)| std::cmp::Reverse(*finished));
        Ok(Self(runs.into_iter().map(|(_, run)| run).collect()))
    }

    /// The run that made the block with this digest.
    pub fn of(&self, digest: &str) -> Option<&Run> {
        (self.0.iter()).find(|run| run.record.digests.iter().any(|made| made == digest))
    }

    /// The run that made `blocks/NAME` as it is now.
    pub fn of_block(&self, workspace: &Workspace, name: &str) -> Option<&Run> {
        self.of(&workspace.open_block(name).ok()?.manifest.digest())
    }

    pub fn baseline_of(&self, digest: &str) -> Option<&Run> {
        (self.0.iter()).find(|run| run.record.baseline_of.as_deref() == Some(digest))
    }

    pub fn bridge_of(&self, digest: &str) -> Option<&Run> {
        (self.0.iter()).find(|run| run.record.bridge_of.as_deref() == Some(digest))
    }

    /// The folders of runs that did not finish, or whose blocks are all gone.
    pub fn unused(workspace: &Workspace, in_use: &HashSet<String>) -> Result<Vec<PathBuf>> {
        let mut runs = Self::read(workspace)?.0;
        runs.retain(|Run { record, .. }| {
            let served = record.baseline_of.iter().chain(&record.bridge_of);
            (record.digests.iter().chain(served)).any(|it| in_use.contains(it))
        });
        let mut unused = folders(workspace)?;
        unused.retain(|dir| runs.iter().all(|run| run.dir != *dir));
        Ok(unused)
    }
}

/// Whatever else a user has put there is no run.
fn folders(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let dir = Runs::dir(workspace);
    let entries = match fs::read_dir(&dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", workspace.display(&dir)))?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    Ok(paths
        .filter(|dir| dir.join(metrics::FILE).is_file())
        .collect())
}

/// All or nothing.
pub fn write_json_lines(path: &Path, values: &[impl Serialize]) -> Result<()> {
    let write = || -> io::Result<()> {
        let draft = path.with_extension("part");
        let mut file = BufWriter::new(File::create(&draft)?);
        for value in values {
            serde_json::to_writer(&mut file, value)?;
            writeln!(file)?;
        }
        file.into_inner()?.sync_all()?;
        fs::rename(draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let read = || -> Result<_> {
        let values = serde_json::Deserializer::from_reader(BufReader::new(File::open(path)?));
        Ok(values.into_iter().collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
