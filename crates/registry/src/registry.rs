//! A registry's folder, and reading blocks out of it.

use std::path::{Path, PathBuf};

use blocks_manifest::{Block, FileRecord, Manifest};

use crate::{Error, Index, Release, Result};

/// A folder of published blocks. It need not exist until the first publish.
#[derive(Debug, Clone)]
pub struct Registry {
    root: PathBuf,
}

impl Registry {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What is published at this moment.
    pub fn index(&self) -> Result<Index> {
        Ok(Index::read(&self.index_path())?.unwrap_or_else(|| self.recover_index()))
    }

    /// Reads a release's manifest and checks it against the index. It opens no other file.
    pub fn open(&self, release: &Release) -> Result<Block> {
        let path = self.store().join(&release.manifest);
        if FileRecord::of_file(&path)?.sha256 == release.manifest {
            let manifest = Manifest::read_file(&path)?;
            if manifest.label() == release.label() && manifest.digest() == release.digest {
                return Ok(Block::in_store(manifest, &self.store()));
            }
        }
        Err(Error::Manifest {
            release: release.label(),
            path,
        })
    }

    /// Hashes all its files.
    pub fn is_sound(&self, release: &Release) -> bool {
        self.open(release).is_ok_and(|block| block.verify().is_ok())
    }

    pub(crate) fn index_path(&self) -> PathBuf {
        self.root.join("index.json")
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.root.join("files")
    }
}
