//! Putting a block into the registry.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use blocks_manifest::{
    Block, Error as BlockError, MANIFEST_FILE, Manifest, UNPUBLISHED, sha256_hex, sync_folder,
};
use semver::Version;
use tempfile::TempDir;

use crate::{Error, Index, Registry, Release, Result};

/// What a publish did, or would do.
#[derive(Debug, Clone)]
pub struct Publication {
    pub release: Release,
    /// False when that version already held this content.
    pub is_new: bool,
}

impl Registry {
    /// Makes every check that [`publish`](Self::publish) makes, and writes nothing.
    pub fn rehearse(&self, block: &Block, version: Option<&Version>) -> Result<Publication> {
        let (publication, _) = self.plan(&self.index()?, block, version)?;
        block.verify()?;
        block.check_finite()?;
        Ok(publication)
    }

    /// Publishes as `version`; failing that as the manifest's own; failing that as the next one.
    ///
    /// Files are stored afresh even when the version exists, which mends a damaged store.
    pub fn publish(&self, block: &Block, version: Option<&Version>) -> Result<Publication> {
        let _lock = self.lock()?;
        let mut index = self.index()?;
        let (publication, manifest_text) = self.plan(&index, block, version)?;
        let incoming = Incoming::new(self.root())?;

        // The copies are what is hashed, since the originals can change meanwhile.
        let mut staged = Vec::new();
        for (file, record) in &block.manifest.files {
            let source = block.path(file);
            let content = File::open(&source).map_err(BlockError::io("read", &source))?;
            let copy = incoming.write(file, content)?;
            block.check_file(file, &copy)?;
            staged.push((copy, record.sha256.clone()));
        }
        block.check_tokenizers()?;
        block.check_finite()?;
        let manifest = manifest_text.as_bytes();
        staged.push((
            incoming.write(MANIFEST_FILE, manifest)?,
            sha256_hex(manifest),
        ));

        let store = self.store();
        for (copy, hash) in staged {
            fs::rename(copy, store.join(hash)).map_err(BlockError::io("write in", &store))?;
        }
        sync_folder(&store).map_err(BlockError::io("write in", &store))?;

        if publication.is_new {
            index.insert(publication.release.clone());
            let (copy, path) = (
                incoming.write("index.json", index.to_json().as_bytes())?,
                self.index_path(),
            );
            fs::rename(copy, &path)
                .and_then(|()| sync_folder(self.root()))
                .map_err(BlockError::io("write", &path))?;
        }
        Ok(publication)
    }

    /// Also returns the text of the manifest to store.
    fn plan(
        &self,
        index: &Index,
        block: &Block,
        version: Option<&Version>,
    ) -> Result<(Publication, String)> {
        let own = Some(&block.manifest.version).filter(|own| **own != UNPUBLISHED);
        let version = self.choose_version(index, &block.manifest, version.or(own))?;
        let manifest = Manifest {
            version,
            ..block.manifest.clone()
        };
        manifest.validate()?;
        let text = manifest.to_toml()?;
        let release = Release::of(&manifest, &text);

        let existing = index
            .versions(&release.name)
            .find(|old| old.version == release.version);
        let publication = match existing {
            None => Publication {
                release,
                is_new: true,
            },
            Some(old) if old.digest == release.digest => Publication {
                release: old.clone(),
                is_new: false,
            },
            Some(_) => {
                return Err(Error::Taken {
                    name: release.name,
                    version: release.version,
                });
            }
        };
        Ok((publication, text))
    }

    /// Waits for other publishers. The lock ends with the file, or with the process.
    fn lock(&self) -> Result<File> {
        let (store, path) = (self.store(), self.root().join("lock"));
        fs::create_dir_all(&store).map_err(BlockError::io("create", &store))?;
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(lock.map_err(BlockError::io("lock", &path))?)
    }
}

/// Where the lock's holder writes files before it renames them into place.
struct Incoming(TempDir);

impl Incoming {
    const NAME: &str = "incoming";

    /// The name is fixed, so that each publish clears what a killed one left.
    fn new(root: &Path) -> Result<Self> {
        let path = root.join(Self::NAME);
        if path.exists() {
            fs::remove_dir_all(&path).map_err(BlockError::io("clear", &path))?;
        }
        let dir = tempfile::Builder::new()
            .prefix(Self::NAME)
            .rand_bytes(0)
            .tempdir_in(root);
        Ok(Self(dir.map_err(BlockError::io("create", &path))?))
    }

    fn write(&self, name: &str, mut content: impl Read) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        File::create(&path)
            .and_then(|mut file| io::copy(&mut content, &mut file).and_then(|_| file.sync_all()))
            .map_err(BlockError::io("write", &path))?;
        Ok(path)
    }
}
