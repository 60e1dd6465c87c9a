//! One repository's part of the cache, laid out as `huggingface_hub` does it.
//!
//! ```text
//! .locks/models--OWNER--REPO/HASH.lock
//! models--OWNER--REPO/blobs/HASH               a file's bytes; HASH.incomplete while they arrive
//!                     refs/REVISION            the commit that a branch or tag last named
//!                     trees/COMMIT.json        all the files of a commit
//!                     snapshots/COMMIT/FILE    a link to the blob
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::listing::{Entry, Listing};
use crate::names::is_commit;
use crate::{Error, RepoId, Result};

const TREE_FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Tree {
    format_version: u32,
    files: Listing,
}

/// Its callers pass only names and hashes that have been checked.
pub(crate) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, repo: &RepoId) -> Self {
        let name = format!("models--{}--{}", repo.owner(), repo.name());
        Self {
            folder: root.join(&name),
            locks: root.join(".locks").join(name),
        }
    }

    pub fn blob(&self, entry: &Entry) -> PathBuf {
        self.folder.join("blobs").join(entry.hash())
    }

    pub fn partial_blob(&self, entry: &Entry) -> PathBuf {
        self.blob(entry).with_extension("incomplete")
    }

    pub fn lock(&self, entry: &Entry) -> PathBuf {
        self.locks.join(entry.hash()).with_extension("lock")
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    fn tree(&self, commit: &str) -> PathBuf {
        self.folder.join(format!("trees/{commit}.json"))
    }

    pub fn refs(&self) -> Vec<String> {
        names_under(&self.folder.join("refs"))
    }

    pub fn read_ref(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs").join(revision));
        commit.ok().filter(|commit| is_commit(commit))
    }

    pub fn write_ref(&self, revision: &str, commit: &str) -> Result<()> {
        if self.read_ref(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        self.add_snapshot(commit)?;
        self.write(&self.folder.join("refs").join(revision), commit.as_bytes())
    }

    /// `None` also for a damaged listing, so that it is fetched again.
    pub fn read_listing(&self, commit: &str) -> Option<Listing> {
        let tree: Tree = serde_json::from_slice(&fs::read(self.tree(commit)).ok()?).ok()?;
        let is_sound = tree.files.iter().all(|(file, entry)| entry.is_sound(file));
        (tree.format_version == TREE_FORMAT && is_sound).then_some(tree.files)
    }

    pub fn write_listing(&self, commit: &str, files: &Listing) -> Result<()> {
        let tree = Tree {
            format_version: TREE_FORMAT,
            files: files.clone(),
        };
        let json = serde_json::to_vec_pretty(&tree).expect("a listing has only string keys");
        self.add_snapshot(commit)?;
        self.write(&self.tree(commit), &json)
    }

    /// The files at hand of a commit. Python stores no listing when it downloads them one by one.
    pub fn linked_files(&self, commit: &str) -> Option<Listing> {
        let snapshot = self.snapshot(commit);
        let linked = |file: String| {
            let link = snapshot.join(&file);
            let (blob, size) = (link.read_link().ok()?, link.metadata().ok()?.len());
            let entry = Entry::of_blob(blob.file_name()?.to_str()?, size);
            entry.is_sound(&file).then_some((file, entry))
        };
        let files: Listing = names_under(&snapshot)
            .into_iter()
            .filter_map(linked)
            .collect();
        (!files.is_empty()).then_some(files)
    }

    /// Makes `file` of `commit` lead to its blob.
    pub fn link(&self, commit: &str, file: &str, entry: &Entry) -> Result<()> {
        self.replace(&self.snapshot(commit).join(file), |staged| {
            #[cfg(unix)]
            {
                let up = "../".repeat(file.split('/').count() + 1);
                std::os::unix::fs::symlink(format!("{up}blobs/{}", entry.hash()), staged)
            }
            // Symbolic links need a privilege on Windows.
            #[cfg(not(unix))]
            fs::hard_link(self.blob(entry), staged)
        })
    }

    /// Python's `scan_cache_dir` calls a repository corrupt if a commit has no such folder.
    fn add_snapshot(&self, commit: &str) -> Result<()> {
        let snapshot = self.snapshot(commit);
        fs::create_dir_all(&snapshot).map_err(Error::io("create", &snapshot))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.replace(path, |staged| File::create_new(staged)?.write_all(bytes))
    }

    /// Lets `make` build a file aside, then moves it to `path`, so that no reader sees half of it.
    fn replace(&self, path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> Result<()> {
        let replace = || {
            create_parent(path)?;
            let staged = tempfile::Builder::new().make_in(&self.folder, make)?;
            Ok(staged.persist(path)?)
        };
        replace().map_err(Error::io("write", path))
    }
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Opens `path` to read it and to add to its end. It and its folder are made if need be.
pub(crate) fn open_to_append(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(true);
    create_parent(path)
        .and_then(|()| options.open(path))
        .map_err(Error::io("write", path))
}

/// Whatever is not a folder under `folder`, named from there with `/` between the parts.
fn names_under(folder: &Path) -> Vec<String> {
    let name = |path: &Path| {
        let relative = path.strip_prefix(folder).ok()?.to_str()?;
        Some(relative.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    walk.flatten()
        .filter(|found| !found.file_type().is_dir())
        .filter_map(|found| name(found.path()))
        .collect()
}
