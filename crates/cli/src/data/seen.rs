//! Which sentences the blocks pre-trained in this workspace have seen. The record is a list of
//! fingerprints, and stays outside the block so that it is never published.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use blocks_manifest::{Manifest, is_sha256};

use super::Fingerprints;
use crate::workspace::Workspace;

/// The key of a pre-trained block's text in its manifest's `training.data`.
const TEXT: &str = "text";

#[derive(Default)]
pub struct Seen(Fingerprints);

fn path(workspace: &Workspace, text_hash: &str) -> PathBuf {
    workspace.block_dir(".seen").join(text_hash)
}

impl Seen {
    /// Returns the entry for the manifest's `training.data`.
    pub fn record(
        workspace: &Workspace,
        text_hash: &str,
        fingerprints: &[u64],
    ) -> Result<(String, String)> {
        let (dir, path) = (workspace.block_dir(".seen"), path(workspace, text_hash));
        let bytes: Vec<_> = fingerprints.iter().copied().map(u64::to_le_bytes).collect();
        let write = || -> io::Result<()> {
            fs::create_dir_all(&dir)?;
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            file.write_all(bytes.as_flattened())?;
            file.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", workspace.display(&path)))?;
        Ok((TEXT.to_owned(), text_hash.to_owned()))
    }

    /// Empty for a block that was trained elsewhere.
    pub fn by(workspace: &Workspace, block: &Manifest) -> Result<Self> {
        let hash = block
            .training
            .as_ref()
            .and_then(|training| training.data.get(TEXT));
        let Some(path) = hash
            .filter(|hash| is_sha256(hash))
            .map(|hash| path(workspace, hash))
        else {
            return Ok(Self::default());
        };
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", workspace.display(&path)))?,
        };
        Ok(Self(
            bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes)
                .collect(),
        ))
    }

    pub fn contains(&self, fingerprint: u64) -> bool {
        self.0.contains(&fingerprint)
    }
}
