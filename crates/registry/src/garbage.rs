//! Files that nothing refers to.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use blocks_manifest::{Error as BlockError, is_sha256};
use serde::Serialize;
use walkdir::WalkDir;

use crate::writer::INCOMING;
use crate::{Registry, Result};

/// A file or a folder that can go.
#[derive(Debug, Clone, Serialize)]
pub struct Garbage {
    pub path: PathBuf,
    pub bytes: u64,
}

impl Garbage {
    /// The entries of `dir`, if there is one, that are named by a hash not among those `in_use`.
    pub fn unused_in(dir: &Path, in_use: &HashSet<String>) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<std::io::Result<Vec<_>>>),
        };
        let entries = entries.map_err(BlockError::io("list", dir))?;
        let names = entries
            .iter()
            .map(|it| it.file_name().display().to_string());
        let unused = names.filter(|name| is_sha256(name) && !in_use.contains(name));
        Ok(unused.map(|name| dir.join(name)).collect())
    }

    /// Measures each path, and removes it unless this is a `dry_run`.
    pub fn collect(paths: Vec<PathBuf>, dry_run: bool) -> Result<Vec<Self>> {
        let mut garbage = Vec::new();
        for path in paths {
            let entries = WalkDir::new(&path).follow_root_links(false).into_iter();
            let files = entries.flatten().filter(|it| it.file_type().is_file());
            let bytes = files.flat_map(|it| it.metadata()).map(|it| it.len()).sum();
            let removed = match (dry_run, path.is_dir()) {
                (true, _) => Ok(()),
                (false, true) => fs::remove_dir_all(&path),
                (false, false) => fs::remove_file(&path),
            };
            removed.map_err(BlockError::io("remove", &path))?;
            garbage.push(Self { path, bytes });
        }
        Ok(garbage)
    }
}

impl Registry {
    /// What killed writers left. Every version's files stay, yanked or not, and if any version's
    /// manifest cannot be read, everything does.
    pub fn collect_garbage(&self, dry_run: bool) -> Result<Vec<Garbage>> {
        if !self.store().exists() {
            return Ok(Vec::new());
        }
        let _lock = self.lock()?;
        self.check_has_index()?;
        let mut in_use = HashSet::new();
        for release in self.index()?.releases() {
            let files = self.open(release)?.manifest.files.into_values();
            in_use.extend(files.map(|record| record.sha256));
            in_use.insert(release.manifest.clone());
        }
        let mut unused = Garbage::unused_in(&self.store(), &in_use)?;
        unused.extend(Some(self.store().join(INCOMING)).filter(|path| path.exists()));
        Garbage::collect(unused, dry_run)
    }
}
