//! A manifest together with its files, and the checks that they agree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::weights::WeightsFile;
use crate::write::surviving_folder;
use crate::{
    Error, FileRecord, MANIFEST_FILE, Manifest, Result, Role, Side, WEIGHTS_FILE,
    tokenizer_binding_key,
};

/// A manifest, and where its files lie.
#[derive(Debug, Clone)]
pub struct Block {
    pub manifest: Manifest,
    location: Location,
}

#[derive(Debug, Clone)]
enum Location {
    /// Files go by their names.
    Folder(PathBuf),
    /// Files go by their SHA-256.
    Store(PathBuf),
    /// Each file lies wherever it was downloaded to.
    Apart(BTreeMap<String, PathBuf>),
}

impl Block {
    /// Reads the manifest in `dir`, and no other file.
    pub fn open(dir: &Path) -> Result<Self> {
        let dir = surviving_folder(dir);
        Ok(Self {
            manifest: Manifest::read(&dir)?,
            location: Location::Folder(dir),
        })
    }

    /// Whether `dir` holds a block, sound or not.
    pub fn exists(dir: &Path) -> bool {
        surviving_folder(dir).join(MANIFEST_FILE).is_file()
    }

    /// A block whose files lie in the folder `store`, each under its SHA-256.
    pub fn in_store(manifest: Manifest, store: &Path) -> Self {
        Self {
            manifest,
            location: Location::Store(store.to_owned()),
        }
    }

    /// A block whose files lie wherever `find` says.
    pub fn from_files<E>(
        manifest: Manifest,
        mut find: impl FnMut(&str) -> std::result::Result<PathBuf, E>,
    ) -> std::result::Result<Self, E> {
        let mut paths = BTreeMap::new();
        for file in manifest.files.keys() {
            paths.insert(file.clone(), find(file)?);
        }
        Ok(Self {
            manifest,
            location: Location::Apart(paths),
        })
    }

    /// Where one of the files that the manifest lists lies.
    pub fn path(&self, file: &str) -> PathBuf {
        match (&self.location, self.manifest.files.get(file)) {
            (Location::Store(store), Some(record)) => store.join(&record.sha256),
            (Location::Store(dir) | Location::Folder(dir), _) => dir.join(file),
            (Location::Apart(paths), _) => paths[file].clone(),
        }
    }

    /// Fails with the first of its [`faults`](Self::faults).
    pub fn verify(&self) -> Result<()> {
        self.faults().into_iter().next().map_or(Ok(()), Err)
    }

    /// Every file that is missing or damaged; failing that, a tokenizer that is not the weights' own.
    pub fn faults(&self) -> Vec<Error> {
        let check = |file: &String| self.check_file(file, &self.path(file)).err();
        let mut faults: Vec<_> = self.manifest.files.keys().filter_map(check).collect();
        if faults.is_empty() {
            faults.extend(self.check_tokenizers().err());
        }
        faults
    }

    /// Checks the size and SHA-256 of `content`, which is the listed `file` or a copy of it.
    pub fn check_file(&self, file: &str, content: &Path) -> Result<()> {
        let (found, expected) = (&FileRecord::of_file(content)?, &self.manifest.files[file]);
        if found == expected {
            return Ok(());
        }
        let [found, expected] = [found, expected].map(|record| {
            if found.size == expected.size {
                format!("SHA-256 {}", record.sha256)
            } else {
                format!("{} bytes", record.size)
            }
        });
        Err(Error::Damaged {
            block: self.manifest.label(),
            file: file.to_owned(),
            path: self.path(file),
            found,
            expected,
        })
    }

    /// Checks that the manifest, its list of files and the weights all name the same tokenizers.
    pub fn check_tokenizers(&self) -> Result<()> {
        let weights = WeightsFile::open(&self.path(WEIGHTS_FILE))?;
        self.manifest
            .sides()
            .try_for_each(|(role, side)| self.check_tokenizer(role, side, &weights))
    }

    /// Checks that no `f32` weight is NaN or infinite.
    pub fn check_finite(&self) -> Result<()> {
        WeightsFile::open(&self.path(WEIGHTS_FILE))?.check_finite()
    }

    fn check_tokenizer(&self, role: Role, side: &Side, weights: &WeightsFile) -> Result<()> {
        let hash = &side.vocabulary.sha256;
        let detail = match weights.bound_tokenizer(role) {
            _ if !self.manifest.lists_tokenizer_of(side) => {
                format!("`{role}.vocabulary.sha256` is {hash}, which is not that file's hash")
            }
            Some(bound) if bound == hash => return Ok(()),
            Some(bound) => {
                format!("{WEIGHTS_FILE} is bound to the tokenizer {bound}, not to {hash}")
            }
            None => format!(
                "{WEIGHTS_FILE} has no `{}` in its metadata",
                tokenizer_binding_key(role)
            ),
        };
        Err(Error::Unbound {
            block: self.manifest.label(),
            role,
            file: side.vocabulary.file.clone(),
            detail,
        })
    }
}
