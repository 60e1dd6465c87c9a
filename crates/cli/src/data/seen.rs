//! Which sentences the blocks trained in this workspace have seen. The record is a list of
//! fingerprints under the block's digest, and stays outside the block so that it is never published.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use blocks_corpus::Fingerprints;
use blocks_manifest::Manifest;
use blocks_text::{Hashes, Pair};

use super::pair_fingerprints;
use crate::workspace::Workspace;

/// It may be larger than memory, so it is read when it is needed.
#[derive(Default)]
pub struct Seen {
    records: Vec<PathBuf>,
    added: Vec<Hashes>,
}

impl Seen {
    pub fn dir(workspace: &Workspace) -> PathBuf {
        workspace.block_dir(".seen")
    }

    /// A block that was trained elsewhere adds nothing.
    pub fn by<'a>(workspace: &Workspace, blocks: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let paths = blocks
            .into_iter()
            .map(|block| Self::dir(workspace).join(block.digest()));
        Self {
            records: paths.filter(|path| path.exists()).collect(),
            added: Vec::new(),
        }
    }

    pub fn and(mut self, fingerprints: impl IntoIterator<Item = Hashes>) -> Self {
        self.added.extend(fingerprints);
        self
    }

    fn for_each(&self, mut take: impl FnMut(u64)) -> Result<()> {
        for path in &self.records {
            let mut read = || -> io::Result<()> {
                let (mut file, mut bytes) =
                    (BufReader::new(File::open(path)?), [0; size_of::<u64>()]);
                for _ in 0..file.get_ref().metadata()?.len() / bytes.len() as u64 {
                    file.read_exact(&mut bytes)?;
                    take(u64::from_le_bytes(bytes));
                }
                Ok(())
            };
            read().with_context(|| format!("cannot read {}", path.display()))?;
        }
        self.added
            .iter()
            .flat_map(|hashes| hashes.iter().copied())
            .for_each(take);
        Ok(())
    }

    pub fn sorted(&self) -> Result<Vec<u64>> {
        let mut all = Vec::new();
        self.for_each(|fingerprint| all.push(fingerprint))?;
        all.sort_unstable();
        Ok(all)
    }

    pub fn record(&self, workspace: &Workspace, block: &Manifest) -> Result<()> {
        let dir = Self::dir(workspace);
        let write = || -> Result<()> {
            fs::create_dir_all(&dir)?;
            let (mut file, mut written) = (
                BufWriter::new(tempfile::NamedTempFile::new_in(&dir)?),
                Ok(()),
            );
            self.for_each(|fingerprint| {
                if written.is_ok() {
                    written = file.write_all(&fingerprint.to_le_bytes());
                }
            })?;
            written?;
            file.into_inner()
                .map_err(io::Error::from)?
                .persist(dir.join(block.digest()))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write in {}", workspace.display(&dir)))
    }

    /// How many of the pairs have a side that was seen.
    pub fn among(&self, pairs: &[Pair]) -> Result<Leak> {
        let sides = pair_fingerprints(pairs);
        let mut unseen: Fingerprints = sides.as_flattened().iter().copied().collect();
        self.for_each(|fingerprint| {
            unseen.remove(&fingerprint);
        })?;
        let seen = sides
            .iter()
            .filter(|sides| !sides.iter().all(|side| unseen.contains(side)));
        Ok(Leak {
            seen: seen.count(),
            pairs: pairs.len(),
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Leak {
    pub seen: usize,
    pairs: usize,
}

impl Leak {
    /// `set` is `dev` or `test`.
    pub fn warning(self, set: &str) -> Option<String> {
        let Self { seen, pairs } = self;
        (seen > 0).then(|| format!("{seen} of the {pairs} {set} pairs have a sentence that was seen in training, so results on them are too good"))
    }
}
