//! An index that was lost, made again from the manifests in the store.

use std::fs;
use std::path::Path;

use blocks_manifest::{FileRecord, Manifest, UNPUBLISHED};

use crate::{Error, Index, Registry, Release, Result};

impl Registry {
    /// Fails if there are stored files, and no index to say what they are.
    pub fn check_has_index(&self) -> Result<()> {
        // Asked in this order, because a writer makes the index before it stores a first file.
        let mut entries = fs::read_dir(self.store()).into_iter().flatten().flatten();
        let has_files = entries.any(|entry| entry.path().is_file());
        match has_files && !self.index_path().exists() {
            true => Err(Error::NoIndex(self.root().to_owned())),
            false => Ok(()),
        }
    }

    /// Every version whose files are all there. What was yanked, and where versions were pulled
    /// from, only the index knew.
    pub(crate) fn recover_index(&self) -> Index {
        let entries = fs::read_dir(self.store()).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.collect();
        // Of two claims to one version, the earlier is from a publish that never finished.
        entries.sort_by_cached_key(|entry| entry.metadata().and_then(|it| it.modified()).ok());
        let mut index = Index::empty();
        for release in entries
            .iter()
            .rev()
            .filter_map(|it| self.release_in(&it.path()))
        {
            if index.get_mut(&release.name, &release.version).is_none() {
                index.insert(release);
            }
        }
        index
    }

    fn release_in(&self, path: &Path) -> Option<Release> {
        let manifest = Manifest::read_file(path).ok()?;
        let release = Release::of(&manifest, &fs::read_to_string(path).ok()?);
        let is_stored = |file: &FileRecord| self.store().join(&file.sha256).is_file();
        let is_whole = path.ends_with(&release.manifest) && manifest.files.values().all(is_stored);
        (is_whole && manifest.version != UNPUBLISHED).then_some(release)
    }
}
