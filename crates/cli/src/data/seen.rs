//! Which sentences the blocks trained in this workspace have seen. The record is a list of
//! fingerprints under the block's digest, and stays outside the block so that it is never published.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use blocks_manifest::{Block, Manifest};
use blocks_text::Pair;

use super::{Fingerprints, pair_fingerprints};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Seen(pub Fingerprints);

impl Seen {
    pub fn dir(workspace: &Workspace) -> PathBuf {
        workspace.block_dir(".seen")
    }

    /// A block that was trained elsewhere adds nothing.
    pub fn by<'a>(
        workspace: &Workspace,
        blocks: impl IntoIterator<Item = &'a Manifest>,
    ) -> Result<Self> {
        let mut seen = Self::default();
        for block in blocks {
            let path = Self::dir(workspace).join(block.digest());
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => {
                    read.with_context(|| format!("cannot read {}", workspace.display(&path)))?
                }
            };
            seen.0
                .extend(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        }
        Ok(seen)
    }

    pub fn record(&self, workspace: &Workspace, block: &Block) -> Result<()> {
        let dir = Self::dir(workspace);
        let bytes: Vec<_> = self.0.iter().copied().map(u64::to_le_bytes).collect();
        let write = || -> io::Result<()> {
            fs::create_dir_all(&dir)?;
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            file.write_all(bytes.as_flattened())?;
            file.persist(dir.join(block.manifest.digest()))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write in {}", workspace.display(&dir)))
    }

    pub fn has_either(&self, sides: &[u64; 2]) -> bool {
        sides.iter().any(|side| self.0.contains(side))
    }

    /// `set` is `dev` or `test`.
    pub fn warning(&self, pairs: &[Pair], set: &str) -> Option<String> {
        let count = pair_fingerprints(pairs)
            .iter()
            .filter(|sides| self.has_either(sides))
            .count();
        (count > 0).then(|| format!(
                "{count} of the {} {set} pairs have a sentence that was seen in training, so results on them are too good",
                pairs.len()
            ))
    }
}
