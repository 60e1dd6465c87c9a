//! The files of a commit, with the size and hash that each must have.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::digest::DynDigest;
use sha2::{Digest, Sha256};

use crate::failure::Subject;
use crate::names::{is_hex, stays_inside};
use crate::{Error, Hub, RepoId, Result};

pub(crate) type Listing = BTreeMap<String, Entry>;

/// One file, with the fields that `huggingface_hub` caches.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub size: u64,
    blob_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lfs_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lfs_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    xet_hash: Option<String>,
}

impl Entry {
    pub fn of_blob(hash: &str, size: u64) -> Self {
        Self {
            size,
            blob_id: hash.into(),
            lfs_sha256: is_hex(hash, 64).then(|| hash.into()),
            ..Self::default()
        }
    }

    /// The SHA-256 of a large file, or git's SHA-1 of another. It names the file's blob.
    pub fn hash(&self) -> &str {
        self.lfs_sha256.as_ref().unwrap_or(&self.blob_id)
    }

    /// Whether this entry and its `file` name are safe to make paths of.
    pub fn is_sound(&self, file: &str) -> bool {
        let digits = if self.lfs_sha256.is_some() { 64 } else { 40 };
        stays_inside(file) && is_hex(self.hash(), digits)
    }

    pub fn hasher(&self) -> Hasher {
        Hasher(match self.lfs_sha256 {
            Some(_) => Box::new(Sha256::new()),
            None => Box::new(Sha1::new_with_prefix(format!("blob {}\0", self.size))),
        })
    }

    pub fn describes(&self, content: impl Read) -> bool {
        let mut hasher = self.hasher();
        hasher.read(content).is_ok() && hasher.hex() == self.hash()
    }

    pub fn describes_file(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() == self.size)
            && File::open(path).is_ok_and(|file| self.describes(file))
    }
}

pub(crate) struct Hasher(Box<dyn DynDigest>);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn read(&mut self, content: impl Read) -> io::Result<()> {
        let mut content = BufReader::with_capacity(1 << 18, content);
        while !content.fill_buf()?.is_empty() {
            self.update(content.buffer());
            content.consume(content.buffer().len());
        }
        Ok(())
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0.box_clone().finalize())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TreeItem {
    r#type: String,
    path: String,
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<LargeFile>,
    xet_hash: Option<String>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
    size: u64,
}

impl Hub {
    /// Asks the Hub for the files of `commit`.
    pub(crate) fn list(&self, repo: &RepoId, commit: &str) -> Result<Listing> {
        let mut url = self.api(repo, &["tree", commit]);
        url.set_query(Some("recursive=true&expand=false"));
        let (mut listing, mut pages) = (Listing::new(), BTreeSet::new());
        while pages.insert(url.clone()) {
            let (items, next): (Vec<TreeItem>, _) =
                self.get_page(Subject::Revision(repo, commit), &url)?;
            for item in items.into_iter().filter(|item| item.r#type == "file") {
                let entry = Entry {
                    size: item.size,
                    blob_id: item.oid,
                    lfs_size: item.lfs.as_ref().map(|lfs| lfs.size),
                    lfs_sha256: item.lfs.map(|lfs| lfs.oid),
                    xet_hash: item.xet_hash,
                };
                if entry.hash().starts_with('*') {
                    return Err(Error::Gated {
                        repo: repo.clone(),
                        reason: "the Hub hides the hashes of its files".into(),
                    });
                }
                if !entry.is_sound(&item.path) {
                    let problem = format!("it lists {:?} with an invalid name or hash", item.path);
                    return Err(Error::malformed(repo, self.redact(&problem)));
                }
                listing.insert(item.path, entry);
            }
            match next {
                Some(next) => url = next,
                None => return Ok(listing),
            }
        }
        Err(Error::malformed(repo, "its pages of files form a loop"))
    }
}
