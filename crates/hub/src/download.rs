//! Brings one file into the cache, resuming where it can and keeping only what has the right hash.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::CONTENT_RANGE;

use crate::cache::{Cache, open_to_append};
use crate::failure::{Failure, Subject};
use crate::listing::{Entry, Hasher};
use crate::retry::Retries;
use crate::{Error, Hub, RepoId, Result};

pub(crate) struct Download<'a> {
    pub hub: &'a Hub,
    pub repo: &'a RepoId,
    pub commit: &'a str,
    pub file: &'a str,
    pub entry: &'a Entry,
}

impl Download<'_> {
    pub fn into_cache(self, cache: &Cache) -> Result<()> {
        let (blob, partial) = (cache.blob(self.entry), cache.partial_blob(self.entry));
        let _lock = self.lock(&cache.lock(self.entry), &partial)?;
        if self.entry.describes_file(&blob) {
            return Ok(());
        }
        loop {
            let mut part = Part::open(&partial, self.entry)?;
            let inherited = part.length > 0;
            match self.complete(&mut part) {
                Ok(()) => return fs::rename(&partial, &blob).map_err(Error::io("write", &blob)),
                Err(error @ Error::Corrupt { .. }) => {
                    fs::remove_file(&partial).map_err(Error::io("remove", &partial))?;
                    // The damage may lie in what an earlier run left, so that earns a fresh start.
                    if !inherited {
                        return Err(error);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits for any other process that is fetching this file, and shows its progress.
    fn lock(&self, path: &Path, partial: &Path) -> Result<File> {
        let lock = open_to_append(path)?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", path)(cause)),
                Err(TryLockError::WouldBlock) => {
                    if let Ok(theirs) = partial.metadata() {
                        self.report(theirs.len());
                    }
                    thread::sleep(Duration::from_millis(50));
                }
            }
        }
    }

    fn complete(&self, part: &mut Part) -> Result<()> {
        let subject = Subject::File {
            repo: self.repo,
            commit: self.commit,
            file: self.file,
        };
        let (mut retries, mut furthest) = (Retries::default(), part.length);
        while part.length < self.entry.size {
            if let Err(failure) = self.receive(part) {
                // A long download over a poor line may break often, as long as it gains ground.
                if part.length > furthest {
                    (retries, furthest) = (Retries::default(), part.length);
                }
                retries.wait(self.hub, subject, failure)?;
            }
        }
        let (found, expected) = (part.hasher.hex(), self.entry.hash());
        if found != expected {
            return Err(self.corrupt(format!("its hash is {found}; the Hub lists {expected}")));
        }
        Ok(())
    }

    /// One request for the rest of the file.
    fn receive(&self, part: &mut Part) -> std::result::Result<(), Failure> {
        let route = [self.repo.owner(), self.repo.name(), "resolve", self.commit];
        let url = self.hub.url(route.into_iter().chain(self.file.split('/')));
        self.report(part.length);
        let mut answer = self.hub.get(self.repo, &url, part.length)?;
        let response = &answer.response;
        if response.status() == StatusCode::PARTIAL_CONTENT {
            let start = format!("bytes {}-", part.length);
            let range = response.headers().get(CONTENT_RANGE);
            if !range.is_some_and(|range| range.as_bytes().starts_with(start.as_bytes())) {
                return Err(self
                    .corrupt("the server sent the wrong part of it".into())
                    .into());
            }
        } else if part.length > 0 {
            part.restart(self.entry)?;
        }
        let size = self.entry.size;
        let wrong_size = || self.corrupt(format!("it is not the {size} bytes that the Hub lists"));
        let length = response.content_length();
        if response.status() == StatusCode::OK && length.is_some_and(|length| length != size) {
            return Err(wrong_size().into());
        }
        answer.stream(|piece| {
            if piece.len() as u64 > size - part.length {
                return Err(wrong_size());
            }
            part.append(piece)?;
            self.report(part.length);
            Ok(())
        })?;
        if part.length < size {
            return Err(Failure::Interrupted("the answer ended early".into()));
        }
        Ok(())
    }

    fn report(&self, done: u64) {
        self.hub.progress.update(self.file, done, self.entry.size);
    }

    fn corrupt(&self, problem: String) -> Error {
        Error::Corrupt {
            repo: self.repo.clone(),
            file: self.file.into(),
            problem,
        }
    }
}

/// The bytes that have arrived so far, and their running hash.
struct Part {
    path: PathBuf,
    file: File,
    length: u64,
    hasher: Hasher,
}

impl Part {
    fn open(path: &Path, entry: &Entry) -> Result<Self> {
        let file = open_to_append(path)?;
        let length = file.metadata().map_err(Error::io("read", path))?.len();
        let mut hasher = entry.hasher();
        let earlier = (&file).take(length);
        hasher.read(earlier).map_err(Error::io("read", path))?;
        Ok(Self {
            path: path.into(),
            file,
            length,
            hasher,
        })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all(bytes);
        written.map_err(Error::io("write", &self.path))?;
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// For a server that ignores `Range` and sends the whole file.
    fn restart(&mut self, entry: &Entry) -> Result<()> {
        File::create(&self.path).map_err(Error::io("write", &self.path))?;
        (self.length, self.hasher) = (0, entry.hasher());
        Ok(())
    }
}
