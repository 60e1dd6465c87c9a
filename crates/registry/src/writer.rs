//! The right to change a registry, and the steps by which it changes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use blocks_manifest::{Error as BlockError, sync_folder};
use tempfile::TempDir;

use crate::{Index, Registry, Result};

/// In the store, and hidden, so that no folder of the user's can be taken for it.
pub(crate) const INCOMING: &str = ".incoming";

pub(crate) struct Writer<'a> {
    registry: &'a Registry,
    /// Where files are written before they are renamed into place. It goes before the lock does.
    incoming: TempDir,
    _lock: File,
}

impl Registry {
    /// Waits for other writers. The lock ends with the file, or with the process.
    pub(crate) fn lock(&self) -> Result<File> {
        let (store, path) = (self.store(), self.root().join("lock"));
        fs::create_dir_all(&store).map_err(BlockError::io("create", &store))?;
        let lock = (File::options().append(true).create(true).open(&path))
            .and_then(|file| file.lock().map(|()| file));
        Ok(lock.map_err(BlockError::io("lock", &path))?)
    }

    pub(crate) fn writer(&self) -> Result<Writer<'_>> {
        let lock = self.lock()?;
        // The name is fixed, so that each writer clears what a killed one left.
        let path = self.store().join(INCOMING);
        if path.exists() {
            fs::remove_dir_all(&path).map_err(BlockError::io("clear", &path))?;
        }
        let incoming = tempfile::Builder::new()
            .prefix(INCOMING)
            .rand_bytes(0)
            .tempdir_in(self.store());
        Ok(Writer {
            registry: self,
            incoming: incoming.map_err(BlockError::io("create", &path))?,
            _lock: lock,
        })
    }
}

impl Writer<'_> {
    pub fn incoming(&self) -> &Path {
        self.incoming.path()
    }

    /// Copies `content` in, and runs `check` on the copy while that goes to disk.
    pub fn stage(
        &self,
        name: &str,
        mut content: impl Read,
        check: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.incoming().join(name);
        let file = File::create(&path)
            .and_then(|mut file| io::copy(&mut content, &mut file).map(|_| file))
            .map_err(BlockError::io("write", &path))?;
        let (synced, checked) = std::thread::scope(|scope| {
            let syncing = scope.spawn(|| file.sync_all());
            let checked = check(&path);
            (syncing.join().expect("syncing does not panic"), checked)
        });
        synced.map_err(BlockError::io("write", &path))?;
        checked.map(|()| path)
    }

    /// Writes the index if there is none.
    pub fn restore_index(&self) -> Result<()> {
        match self.registry.index_path().exists() {
            true => Ok(()),
            false => self.replace_index(self.registry.index()?),
        }
    }

    /// Moves files into the store, each under its hash.
    pub fn store(&self, staged: Vec<(PathBuf, String)>) -> Result<()> {
        // First, so that files with no index always mean that it was lost.
        self.restore_index()?;
        let store = self.registry.store();
        for (path, hash) in staged {
            fs::rename(path, store.join(hash)).map_err(BlockError::io("write in", &store))?;
        }
        Ok(sync_folder(&store).map_err(BlockError::io("write in", &store))?)
    }

    pub fn replace_index(&self, index: Index) -> Result<()> {
        let staged = self.stage(".index", index.into_json().as_bytes(), |_| Ok(()))?;
        let path = self.registry.index_path();
        fs::rename(staged, &path)
            .and_then(|()| sync_folder(self.registry.root()))
            .map_err(BlockError::io("write", &path))?;
        Ok(())
    }
}
