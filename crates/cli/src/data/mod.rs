//! Which text a run uses, and keeping its dev and test sentences out of training.

mod bitext;
mod dictionary;
mod flags;
mod seen;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
pub use bitext::{Bitext, read_scored_pairs};
use blocks_text::{DataFolder, Pair, Split, fingerprint};
pub use dictionary::{announce_coverage, read_dictionary};
pub use flags::{BitextArgs, MonoArgs};
use rayon::prelude::*;
pub use seen::Seen;

use crate::workspace::Workspace;

/// The fingerprints of sentences: equal for lines that differ only in case, spacing or punctuation.
pub type Fingerprints = HashSet<u64>;

pub fn fingerprints<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<u64> {
    let lines: Vec<&str> = lines.into_iter().collect();
    lines.into_par_iter().map(fingerprint).collect()
}

pub fn pair_fingerprints(pairs: &[Pair]) -> Vec<[u64; 2]> {
    let sides = pairs
        .iter()
        .flat_map(|pair| [pair.source.as_str(), pair.target.as_str()]);
    fingerprints(sides).as_chunks().0.to_vec()
}

/// How many of `count` sentences go to a dev set that has to be held out.
pub fn dev_share(count: usize) -> usize {
    (count / 10).clamp(1, 500)
}

pub fn announce_sample() {
    crate::ui::note(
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

    pub fn corpus(
        &self,
        split: Split,
        languages: [&str; 2],
    ) -> Result<Option<blocks_text::Corpus>> {
        Ok(DataFolder::new(&self.dir).corpus(split, languages[0], languages[1])?)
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
        let mut held_out = Fingerprints::new();
        for folder in self.folders() {
            held_out.extend(fingerprints(
                folder.held_out_lines(language)?.iter().map(String::as_str),
            ));
        }
        Ok(held_out)
    }
}

/// The SHA-256 of lines as they were trained on, each ended by a line feed.
pub fn text_hash<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for line in lines {
        hasher.update(line);
        hasher.update("\n");
    }
    hex::encode(hasher.finalize())
}
