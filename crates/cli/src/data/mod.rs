//! Which text a run uses, and keeping its dev and test sentences out of training.

mod bitext;
mod cache;
mod dictionary;
mod files;
mod flags;
mod monolingual;
mod seen;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
pub use bitext::{Bitext, sentences_of};
use blocks_corpus::{Corpus, DataFolder, Fingerprints, Pairs, Split};
use blocks_text::{Pair, Text, fingerprint};
pub use cache::Cache;
pub use dictionary::{announce_coverage, read_dictionary};
pub use files::{corpus, fetched, read_scored_pairs, swapped};
pub use flags::{BitextArgs, MonoArgs};
pub use monolingual::Monolingual;
use rayon::prelude::*;
pub use seen::{Leak, Seen};

use crate::ui;
use crate::workspace::Workspace;

/// In bytes. Words and phrases are looked up in memory, so only so much of a text is.
pub const LOOKED_UP: usize = 128 << 20;
const TOO_MUCH: &str = "are past the 128 MiB that words are looked up in";

pub fn lines_to_look_up(text: &Text) -> Vec<String> {
    let lines = text.spread(LOOKED_UP);
    ui::left_out(text.count() - lines.len(), "lines", TOO_MUCH);
    lines.into_iter().map(str::to_owned).collect()
}

pub fn pairs_to_look_up(all: &Pairs) -> Vec<Pair> {
    let pairs = all.spread(LOOKED_UP);
    ui::left_out(all.count() - pairs.len(), "pairs", TOO_MUCH);
    pairs
}

pub fn pair_fingerprints(pairs: &[Pair]) -> Vec<[u64; 2]> {
    (pairs.par_iter())
        .map(|pair| [fingerprint(&pair.source), fingerprint(&pair.target)])
        .collect()
}

/// How many of `count` sentences go to a dev set that has to be held out.
pub fn dev_share(count: usize) -> usize {
    (count / 10).clamp(1, 500)
}

pub fn announce_sample() {
    ui::note(
        "this run uses the synthetic sample in data/sample: its scores say nothing about real text",
    );
}

fn is_in_sample(workspace: &Workspace, path: &Path) -> bool {
    match (path.canonicalize(), workspace.sample_dir().canonicalize()) {
        (Ok(path), Ok(sample)) => path.starts_with(sample),
        _ => false,
    }
}

/// Where a run finds text by name.
pub struct Sources {
    /// `--data`, or the workspace's `data/`, or the sample.
    pub dir: PathBuf,
    /// Also searched for monolingual text and for sentences to keep out of pre-training.
    also: Option<PathBuf>,
    pub is_sample: bool,
    pub cache: Cache,
}

impl Sources {
    /// `files` is all the text that was named one by one. The sample serves only when there is no
    /// other text at all, or when it is all that was named.
    pub fn choose(workspace: &Workspace, data: Option<&Path>, files: &[&Path]) -> Result<Self> {
        if let Some(dir) = data {
            ensure!(
                dir.is_dir(),
                "`--data` takes a folder, and {} is not one",
                dir.display()
            );
        }
        let in_sample = |path: &&Path| is_in_sample(workspace, path);
        let (sample, own): (Vec<_>, Vec<_>) =
            files.iter().copied().chain(data).partition(in_sample);
        let is_sample = match (sample.first(), own.first()) {
            (Some(sample), Some(own)) => bail!(
                "{} is part of the synthetic sample, and {} is not\nhint: the sample never mixes with other text; leave it out",
                sample.display(),
                own.display()
            ),
            (None, None) => !DataFolder::new(workspace.data_dir()).has_text(),
            (sample, _) => sample.is_some(),
        };
        Ok(Self {
            dir: match data {
                _ if is_sample => workspace.sample_dir(),
                Some(dir) => dir.to_owned(),
                None => workspace.data_dir(),
            },
            also: (data.is_some() && !is_sample).then(|| workspace.data_dir()),
            is_sample,
            cache: Cache::of(workspace),
        })
    }

    /// Whether `files` may join this run: the sample and other text never mix.
    pub fn admit(&self, workspace: &Workspace, files: &[PathBuf]) -> bool {
        files
            .iter()
            .all(|file| is_in_sample(workspace, file) == self.is_sample)
    }

    /// The folder and what is in it, for a message that something is not.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 6;
        let entries = std::fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
        if names.len() > SHOWN {
            names.splice(SHOWN.., ["…".to_owned()]);
        }
        format!(
            "{}\nit holds: {}",
            self.dir.display(),
            crate::resolve::listing(names)
        )
    }

    pub fn announce(&self) {
        if self.is_sample {
            announce_sample();
        }
    }

    fn folders(&self) -> impl Iterator<Item = DataFolder> {
        std::iter::once(&self.dir)
            .chain(&self.also)
            .map(DataFolder::new)
    }

    pub fn corpus(&self, split: Split, languages: [&str; 2]) -> Result<Option<Corpus>> {
        Ok(DataFolder::new(&self.dir).corpus(split, languages)?)
    }

    pub fn mono(&self, language: &str) -> Result<Vec<PathBuf>> {
        for folder in self.folders() {
            let files = folder.mono(language)?;
            if !files.is_empty() {
                return Ok(files);
            }
        }
        Ok(Vec::new())
    }

    /// The sentences of every dev and test set in this language.
    pub fn held_out(&self, language: &str) -> Result<Fingerprints> {
        let mut held_out = Fingerprints::default();
        for folder in self.folders() {
            held_out.extend(folder.held_out(language)?);
        }
        Ok(held_out)
    }
}
