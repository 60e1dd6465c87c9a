//! Creates repositories, commits and tags, through hf-hub.
//!
//! A request whose answer was lost is sent again. The Hub then refuses it as a conflict, so each
//! operation looks whether what it wanted is already there.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hf_hub::progress::{ProgressEvent, ProgressHandler, UploadEvent};
use hf_hub::repository::CommitOperation;
use hf_hub::{HFClient, HFResult, RepoTypeModel};
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::{runtime, time};

use crate::failure::{Failure, Subject};
use crate::http::Connection;
use crate::listing::Entry;
use crate::names::{self, MAIN};
use crate::snapshot::commit_from_server;
use crate::{Error, Hub, Progress, RepoId, Result};

/// How many times longer than a download an upload may be silent. Nothing is heard while large
/// files are hashed, while small ones are sent, or while the Hub checks a commit.
const UPLOAD_PATIENCE: u32 = 6;

#[derive(Clone, Debug)]
pub struct Commit {
    pub message: String,
    /// The commit that `main` must still be at.
    pub parent: String,
    /// Paths in the repository, and what to put there.
    pub add: Vec<(String, Content)>,
    pub delete: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// Only the file's bytes are sent, not its name.
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl Content {
    fn size(&self) -> Result<u64> {
        match self {
            Self::File(path) => File::open(path)
                .and_then(|file| Ok(file.metadata()?.len()))
                .map_err(Error::io("read", path)),
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
        }
    }

    fn is(&self, entry: &Entry) -> bool {
        match self {
            Self::File(path) => entry.describes_file(path),
            Self::Bytes(bytes) => entry.describes(&bytes[..]),
        }
    }
}

impl Commit {
    fn operations(&self) -> Vec<CommitOperation> {
        let additions = self.add.iter().map(|(file, content)| match content {
            Content::File(path) => CommitOperation::add_file(file, path),
            Content::Bytes(bytes) => CommitOperation::add_bytes(file, bytes.clone()),
        });
        let deletions = self.delete.iter().map(CommitOperation::delete);
        deletions.chain(additions).collect()
    }
}

impl Hub {
    /// Creates a repository. One that exists is left as it is, private or not.
    pub fn create(&self, repo: &RepoId, private: bool) -> Result<()> {
        let id = repo.to_string();
        self.persist(Subject::Write(repo), || {
            let created = self.write(repo, async |client, _| {
                let request = client.create_repository().repo_type(RepoTypeModel);
                request.repo_id(&id).private(private).send().await
            });
            match created {
                Err(failure) if failure.has_status(StatusCode::CONFLICT) => {
                    self.is_private(repo)?.map(drop).ok_or_else(busy)
                }
                created => created.map(drop),
            }
        })
    }

    /// Makes one commit on `main`, and returns its hash.
    pub fn commit(&self, repo: &RepoId, commit: Commit) -> Result<String> {
        let mut sizes = Vec::new();
        for (file, content) in &commit.add {
            names::check("file name", file)?;
            sizes.push((file, content.size()?));
        }
        for file in &commit.delete {
            names::check("file name", file)?;
        }
        let mut attempts = 0;
        let made = self.persist(Subject::Write(repo), || {
            attempts += 1;
            let made = self.write(repo, async |client, watcher| {
                let model = client.model(repo.owner(), repo.name());
                let request = model.create_commit().operations(commit.operations());
                let request = request.commit_message(&commit.message).progress(watcher);
                request.parent_commit(&commit.parent).send().await
            });
            match made {
                Err(failure) if failure.has_status(StatusCode::CONFLICT) => Err(busy()),
                made => Ok(commit_from_server(repo, made?.commit_oid)?),
            }
        });
        let hash = match made {
            Err(error) if attempts > 1 => match self.find(repo, &commit) {
                Ok(found) => found.ok_or(error)?,
                Err(_) => return Err(error),
            },
            made => made?,
        };
        for (file, size) in sizes {
            self.progress.update(file, size, size);
        }
        Ok(hash)
    }

    /// The commit that follows `commit.parent` on `main`, if it has made the changes of `commit`.
    fn find(&self, repo: &RepoId, commit: &Commit) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Logged {
            id: String,
        }

        let url = self.api(repo, &["commits", MAIN]);
        let newest_first: Vec<Logged> = self.get_json(Subject::Repo(repo), &url)?;
        let newer = newest_first
            .windows(2)
            .find(|pair| pair[1].id == commit.parent);
        let Some([child, _]) = newer else {
            return Ok(None);
        };
        let child = commit_from_server(repo, Some(child.id.clone()))?;
        let mut files = self.list(repo, &child)?;
        let added = (commit.add.iter())
            .all(|(file, content)| files.remove(file).is_some_and(|entry| content.is(&entry)));
        let deleted = commit.delete.iter().all(|file| !files.contains_key(file));
        Ok((added && deleted).then_some(child))
    }

    /// Tags `commit`, a full hash. A tag that is already on that commit is no conflict.
    pub fn tag(&self, repo: &RepoId, tag: &str, commit: &str) -> Result<()> {
        names::check("tag", tag)?;
        names::check("revision", commit)?;
        let tagged = self.persist(Subject::Write(repo), || {
            self.write(repo, async |client, _| {
                let model = client.model(repo.owner(), repo.name());
                model.create_tag().tag(tag).revision(commit).send().await
            })
        });
        match tagged {
            Err(Error::Conflict { repo, .. }) => match self.resolve(&repo, tag)? {
                target if target == commit => Ok(()),
                target => Err(Error::Conflict {
                    repo,
                    problem: format!("the tag {tag} already names commit {target}"),
                }),
            },
            tagged => tagged,
        }
    }

    /// One attempt at `request`, abandoned if it falls silent.
    ///
    /// Each has a runtime of its own, since a failed Xet upload leaves tasks running.
    fn write<T>(
        &self,
        repo: &RepoId,
        request: impl AsyncFnOnce(HFClient, Arc<Watcher>) -> HFResult<T>,
    ) -> std::result::Result<T, Failure> {
        let token = self.write_token(repo)?;
        let Connection { client, runtime } =
            Connection::open(Client::builder(), &mut runtime::Builder::new_multi_thread())?;
        let client = HFClient::builder()
            .client(client)
            .endpoint(self.endpoint.as_str())
            .token(token)
            .retry_max_attempts(0);
        let watcher = Arc::new(Watcher {
            progress: self.progress.clone(),
            bytes: AtomicU64::new(0),
            moved: Notify::new(),
        });
        let patience = self.settings.stall_timeout * UPLOAD_PATIENCE;
        let outcome = runtime.block_on(async {
            tokio::select! {
                outcome = async { request(client.build()?, watcher.clone()).await } => {
                    outcome.map_err(|error| Failure::from_hf_hub(error, self, repo))
                }
                () = watcher.silence(patience) => {
                    Err(Failure::Interrupted("the upload stalled".into()))
                }
            }
        });
        runtime.shutdown_background();
        outcome
    }
}

/// The Hub answers 409 while another operation holds the repository.
fn busy() -> Failure {
    Failure::Interrupted("the repository is busy with another change".into())
}

/// Passes on an upload's progress, and notices when there is none.
struct Watcher {
    progress: Arc<dyn Progress>,
    bytes: AtomicU64,
    moved: Notify,
}

impl Watcher {
    async fn silence(&self, length: Duration) {
        while time::timeout(length, self.moved.notified()).await.is_ok() {}
    }
}

impl ProgressHandler for Watcher {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Upload(UploadEvent::Progress {
            bytes_completed,
            transfer_bytes_completed,
            files,
            ..
        }) = event
        else {
            return;
        };
        let bytes = bytes_completed + transfer_bytes_completed;
        if self.bytes.swap(bytes, Ordering::Relaxed) != bytes {
            self.moved.notify_one();
        }
        for file in files.iter().filter(|file| file.total_bytes > 0) {
            let (done, total) = (file.bytes_completed, file.total_bytes);
            self.progress.update(&file.filename, done, total);
        }
    }
}
