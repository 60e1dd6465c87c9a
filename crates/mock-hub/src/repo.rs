//! A repository: one branch of commits, and tags.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::http::Reply;

const ATTRIBUTES: &str = "*.safetensors filter=lfs diff=lfs merge=lfs -text\n";

/// Whether the Hub keeps such a file outside git.
pub fn is_large(path: &str, size: usize) -> bool {
    size > 10 << 20 || (size > 0 && path.ends_with(".safetensors"))
}

#[derive(Clone)]
pub struct Blob {
    pub bytes: Arc<[u8]>,
    /// Git's hash of the file, or of the pointer that stands for a large one.
    pub oid: String,
    /// Of a large file only.
    pub sha256: Option<String>,
    pub pointer_size: usize,
    /// Of a large file that came by Xet.
    pub xet_hash: Option<String>,
}

impl Blob {
    pub fn new(bytes: Arc<[u8]>, is_large: bool) -> Self {
        let sha256 = is_large.then(|| hex::encode(Sha256::digest(&bytes)));
        let pointer = sha256.as_ref().map(|hash| {
            let size = bytes.len();
            format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize {size}\n")
        });
        let in_git = pointer.as_ref().map_or(&*bytes, String::as_bytes);
        let hasher = Sha1::new_with_prefix(format!("blob {}\0", in_git.len()));
        Self {
            oid: hex::encode(hasher.chain_update(in_git).finalize()),
            pointer_size: in_git.len(),
            sha256,
            xet_hash: None,
            bytes,
        }
    }

    pub fn etag(&self) -> &str {
        self.sha256.as_ref().unwrap_or(&self.oid)
    }
}

pub struct Commit {
    pub id: String,
    pub title: String,
    pub files: BTreeMap<String, Blob>,
}

pub struct Repo {
    pub private: bool,
    pub gated: bool,
    /// Oldest first, and never empty.
    pub commits: Vec<Commit>,
    pub tags: BTreeMap<String, String>,
}

impl Repo {
    pub fn new() -> Self {
        let mut repo = Self {
            private: false,
            gated: false,
            commits: Vec::new(),
            tags: BTreeMap::new(),
        };
        let attributes = Blob::new(ATTRIBUTES.as_bytes().into(), false);
        repo.commit(
            "initial commit",
            [(".gitattributes".into(), attributes)].into(),
        );
        repo
    }

    pub fn head(&self) -> &Commit {
        &self.commits[self.commits.len() - 1]
    }

    pub fn commit(&mut self, title: &str, files: BTreeMap<String, Blob>) -> String {
        let mut hasher = Sha1::new_with_prefix(title);
        hasher.update(self.commits.last().map_or("", |parent| &parent.id));
        for (path, blob) in &files {
            hasher.update(format!("{path}\0{}", blob.oid));
        }
        let (id, title) = (hex::encode(hasher.finalize()), title.into());
        self.commits.push(Commit { id, title, files });
        self.head().id.clone()
    }

    /// The commit that `main`, a tag, or a hash of at least five digits names.
    pub fn at(&self, revision: &str) -> Result<&Commit, Reply> {
        let hash = match revision {
            "main" => &self.head().id,
            _ => self.tags.get(revision).map_or(revision, |hash| hash),
        };
        let mut commits = self.commits.iter();
        let found = commits.find(|commit| hash.len() >= 5 && commit.id.starts_with(hash));
        found.ok_or_else(|| {
            Reply::error(404, "Invalid rev id").with("X-Error-Code", "RevisionNotFound")
        })
    }
}
