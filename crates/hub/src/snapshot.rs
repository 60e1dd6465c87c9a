//! One commit of one repository, and its files.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use crate::download::Download;
use crate::failure::Subject;
use crate::listing::Listing;
use crate::names::{self, MAIN, is_commit};
use crate::{Error, Hub, RepoId, Result};

#[derive(Clone)]
pub struct Snapshot {
    hub: Hub,
    repo: RepoId,
    commit: String,
    files: Arc<BTreeSet<String>>,
    listing: Arc<Listing>,
}

impl Hub {
    /// The commit that a branch, tag or commit hash names; by default the head of `main`.
    /// A full hash that was seen before needs no request.
    pub fn snapshot(&self, repo: &RepoId, revision: Option<&str>) -> Result<Snapshot> {
        let revision = revision.unwrap_or(MAIN);
        names::check("revision", revision)?;
        let cache = self.cache(repo);
        let not_cached = || Error::NotCached {
            what: format!("{repo}@{revision}"),
        };
        let commit = if is_commit(revision) {
            revision.to_owned()
        } else if self.is_offline() {
            cache.read_ref(revision).ok_or_else(not_cached)?
        } else {
            self.resolve(repo, revision)?
        };
        let listing = match cache.read_listing(&commit) {
            Some(listing) => listing,
            None if self.is_offline() => cache.linked_files(&commit).ok_or_else(not_cached)?,
            None => {
                let listing = self.list(repo, &commit)?;
                cache.write_listing(&commit, &listing)?;
                listing
            }
        };
        if revision != commit {
            cache.write_ref(revision, &commit)?;
        }
        Ok(Snapshot {
            hub: self.clone(),
            repo: repo.clone(),
            commit,
            files: Arc::new(listing.keys().cloned().collect()),
            listing: Arc::new(listing),
        })
    }

    /// Asks the Hub which commit `revision` names.
    pub(crate) fn resolve(&self, repo: &RepoId, revision: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Info {
            sha: String,
        }

        let url = self.api(repo, &["revision", revision]);
        let info: Info = self.get_json(Subject::Revision(repo, revision), &url)?;
        commit_from_server(repo, Some(info.sha))
    }
}

pub(crate) fn commit_from_server(repo: &RepoId, hash: Option<String>) -> Result<String> {
    hash.filter(|hash| is_commit(hash))
        .ok_or_else(|| Error::malformed(repo, "its commit hash is not 40 hexadecimal digits"))
}

impl Snapshot {
    pub fn repo(&self) -> &RepoId {
        &self.repo
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// Every file of the commit, cached or not, with `/` between folders. Offline, of a commit
    /// that only Python has fetched, and file by file, it is just those files.
    pub fn files(&self) -> &BTreeSet<String> {
        &self.files
    }

    /// The path of `file` in the cache, under its own name and beside the commit's other fetched
    /// files. It is hashed at every call, and downloaded if it is missing or damaged.
    pub fn fetch(&self, file: &str) -> Result<PathBuf> {
        let (hub, repo, commit) = (&self.hub, &self.repo, &*self.commit);
        let entry = self.listing.get(file).ok_or_else(|| Error::NoFile {
            repo: repo.clone(),
            commit: commit.into(),
            file: file.into(),
        })?;
        let cache = hub.cache(repo);
        let path = cache.snapshot(commit).join(file);
        if entry.describes_file(&path) {
            return Ok(path);
        }
        if !hub.is_offline() {
            let download = Download {
                hub,
                repo,
                commit,
                file,
                entry,
            };
            download.into_cache(&cache)?;
        } else if !entry.describes_file(&cache.blob(entry)) {
            return Err(Error::NotCached {
                what: format!("{file} of {repo}"),
            });
        }
        cache.link(commit, file, entry)?;
        Ok(path)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}@{}", self.repo, self.commit)
    }
}
