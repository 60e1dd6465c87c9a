//! Lines of text that may be larger than memory.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use crate::{Hashes, Result, Rows, fingerprint};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub source: String,
    pub target: String,
}

/// Some of the lines of a mapped file. Cheap to clone.
#[derive(Clone)]
pub struct Text {
    rows: Rows<u8>,
    chosen: Arc<Vec<u32>>,
    sha256: Arc<OnceLock<String>>,
}

impl Text {
    /// The `chosen` rows, each of which is UTF-8.
    pub fn new(rows: Rows<u8>, chosen: Vec<u32>) -> Self {
        Self {
            rows,
            chosen: Arc::new(chosen),
            sha256: Arc::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.chosen.len()
    }

    fn bytes_of(&self, line: usize) -> &[u8] {
        self.rows.get(self.chosen[line] as usize)
    }

    pub fn get(&self, line: usize) -> &str {
        str::from_utf8(self.bytes_of(line)).expect("only text is written")
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.count()).map(|line| self.get(line))
    }

    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.count()).map(|line| self.bytes_of(line).len())
    }

    pub fn select(&self, lines: impl IntoIterator<Item = usize>) -> Self {
        Self::new(
            self.rows.clone(),
            lines.into_iter().map(|line| self.chosen[line]).collect(),
        )
    }

    /// Evenly spaced lines, of about `bytes` at most.
    pub fn spread(&self, bytes: usize) -> Vec<&str> {
        spread(self.count(), self.lengths().sum(), bytes)
            .map(|line| self.get(line))
            .collect()
    }

    pub fn fingerprints(&self, dir: &Path) -> Result<Hashes> {
        Hashes::of(self.count(), dir, |line| fingerprint(self.get(line)))
    }

    /// Of the lines, each ended by a line feed.
    pub fn sha256(&self) -> &str {
        self.sha256
            .get_or_init(|| sha256_of_lines((0..self.count()).map(|line| self.bytes_of(line))))
    }
}

pub fn sha256_of_lines(lines: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for line in lines {
        hasher.update(line);
        hasher.update("\n");
    }
    hex::encode(hasher.finalize())
}

/// Evenly spaced places among `count` things of `size` in all, which come to about `most`.
pub fn spread(count: usize, size: usize, most: usize) -> impl Iterator<Item = usize> {
    let taken = (count as f64 * (most as f64 / size as f64).min(1.0)).ceil() as usize;
    (0..taken).map(move |at| at * count / taken)
}
