//! Putting a block into a folder, so that a crash leaves the old block or the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::{Block, CARD_FILE, Error, FileRecord, MANIFEST_FILE, Manifest, Result, check_name};

/// `NAME` waits as `.NAME.replaced` while its successor moves in.
const REPLACED: &str = ".replaced";
/// A block is written to a folder with this prefix, beside its own.
const WRITING: &str = ".writing-";

/// A block that is written, and not yet in its folder. Dropping it removes it.
pub struct Staged {
    pub manifest: Manifest,
    staging: tempfile::TempDir,
    dir: PathBuf,
}

impl Staged {
    pub fn commit(self) -> Result<Block> {
        swap(self.staging.path(), &self.dir)
            .and_then(|()| sync_folder(parent_of(&self.dir)))
            .map_err(Error::io("write", &self.dir))?;
        Block::open(&self.dir)
    }
}

fn parent_of(dir: &Path) -> &Path {
    let parent = dir.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

impl Block {
    /// Makes `dir` the block of `manifest`, replacing what was there.
    ///
    /// `write_files` puts the weights and tokenizers into the empty folder that it is given.
    /// `manifest.files` is filled in from what it wrote.
    pub fn write(
        dir: &Path,
        manifest: Manifest,
        write_files: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<Self> {
        Self::stage(dir, manifest, write_files)?.commit()
    }

    /// All of [`Self::write`] but the last move, so that what goes by the digest can be stored first.
    pub fn stage(
        dir: &Path,
        mut manifest: Manifest,
        write_files: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<Staged> {
        let parent = parent_of(dir);
        let staging = fs::create_dir_all(parent)
            .and_then(|()| tempfile::Builder::new().prefix(WRITING).tempdir_in(parent))
            .map_err(Error::io("write in", parent))?;

        write_files(staging.path()).map_err(Error::io("write", dir))?;
        manifest.files = record_files(staging.path())?;
        manifest.validate()?;
        let text = manifest.to_toml()?;
        fs::write(staging.path().join(MANIFEST_FILE), text)
            .and_then(|()| {
                fs::write(
                    staging.path().join(CARD_FILE),
                    manifest.card(&manifest.name),
                )
            })
            .and_then(|()| settle(staging.path()))
            .map_err(Error::io("write", dir))?;
        Ok(Staged {
            manifest,
            staging,
            dir: dir.to_owned(),
        })
    }

    /// What killed writers left in `parent`, and what running ones are writing.
    pub fn unfinished_in(parent: &Path) -> Result<Vec<PathBuf>> {
        let entries = file_names(parent).map_err(Error::io("list", parent))?;
        let unfinished = entries.iter().filter(|entry| entry.starts_with(WRITING));
        Ok(unfinished.map(|entry| parent.join(entry)).collect())
    }

    /// The names of the blocks directly inside `parent`.
    pub fn names_in(parent: &Path) -> Result<BTreeSet<String>> {
        let entries = file_names(parent).map_err(Error::io("list", parent))?;
        Ok(entries
            .iter()
            .map(|entry| {
                entry
                    .strip_prefix('.')
                    .and_then(|rest| rest.strip_suffix(REPLACED))
                    .unwrap_or(entry)
            })
            .filter(|name| check_name(name).is_ok() && Self::exists(&parent.join(name)))
            .map(str::to_owned)
            .collect())
    }
}

/// Makes a folder's renames durable.
pub fn sync_folder(dir: &Path) -> io::Result<()> {
    // Only Unix opens a folder as a file.
    if cfg!(unix) {
        File::open(dir)?.sync_all()
    } else {
        Ok(())
    }
}

/// `dir`, or the old block if a crash came between the two renames of a swap.
pub(crate) fn surviving_folder(dir: &Path) -> PathBuf {
    let replaced = replaced_folder(dir);
    if !dir.exists() && replaced.exists() {
        replaced
    } else {
        dir.to_owned()
    }
}

fn replaced_folder(dir: &Path) -> PathBuf {
    dir.with_file_name(format!(
        ".{}{REPLACED}",
        dir.file_name().unwrap_or_default().display()
    ))
}

fn file_names(dir: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.file_name().display().to_string()))
        .collect()
}

fn record_files(dir: &Path) -> Result<BTreeMap<String, FileRecord>> {
    let names = file_names(dir).map_err(Error::io("list", dir))?;
    names
        .into_iter()
        .map(|name| FileRecord::of_file(&dir.join(&name)).map(|record| (name, record)))
        .collect()
}

/// Syncs every file, with the manifest's permissions: some writers leave their files private.
fn settle(dir: &Path) -> io::Result<()> {
    let ordinary = fs::metadata(dir.join(MANIFEST_FILE))?.permissions();
    for name in file_names(dir)? {
        let path = dir.join(name);
        fs::set_permissions(&path, ordinary.clone())?;
        File::options().write(true).open(path)?.sync_all()?;
    }
    sync_folder(dir)
}

/// Two renames, because network file systems cannot exchange two folders in one.
fn swap(new: &Path, dir: &Path) -> io::Result<()> {
    let replaced = replaced_folder(dir);
    let discard_replaced = || {
        if replaced.exists() {
            fs::remove_dir_all(&replaced)
        } else {
            Ok(())
        }
    };
    if dir.is_dir() {
        discard_replaced()?;
        fs::rename(dir, &replaced)?;
    }
    fs::rename(new, dir)?;
    discard_replaced()
}
