//! A Hugging Face Hub on the loopback address, for tests. It keeps everything in memory.
//!
//! Like the real one it has two origins: the Hub itself, and a storage server for large files,
//! which speaks Xet and plain LFS and must never see a user's token.
//! Its methods panic when a test asks about something that does not exist.

mod api;
pub mod http;
mod repo;
mod server;
mod storage;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use repo::{Blob, Repo};
use server::{Injection, Listener, State};

pub use server::{Fault, Request};

/// The user to whom both tokens belong. Only this user's repositories can be written to.
pub const OWNER: &str = "tester";
pub const WRITE_TOKEN: &str = "hf_mock_write";
pub const READ_TOKEN: &str = "hf_mock_read";
/// In the query of every URL of the storage server.
pub const SIGNATURE: &str = "mock-signature";

/// Stops listening when dropped.
pub struct MockHub {
    state: Arc<Mutex<State>>,
    hub: Listener,
    storage: Listener,
}

impl MockHub {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (hub, storage) = (
            Listener::start(&state, false),
            Listener::start(&state, true),
        );
        let mock = Self {
            state,
            hub,
            storage,
        };
        mock.state().storage = storage::Storage::new(&mock.storage.url);
        mock
    }

    /// The value for `HF_ENDPOINT`.
    pub fn endpoint(&self) -> &str {
        &self.hub.url
    }

    /// Commits `files` to `OWNER/REPO`, of any owner, which is made public if it is new.
    /// Returns the commit's hash.
    pub fn seed(&self, repo: &str, files: &[(&str, &[u8])]) -> String {
        let mut state = self.state();
        let repo = state.repos.entry(repo.into()).or_insert_with(Repo::new);
        let mut tree = repo.head().files.clone();
        for &(path, bytes) in files {
            let is_large = repo::is_large(path, bytes.len());
            tree.insert(path.into(), Blob::new(bytes.into(), is_large));
        }
        repo.commit("Seed", tree)
    }

    pub fn tag(&self, repo: &str, tag: &str, commit: &str) {
        self.with_repo(repo, |repo| repo.tags.insert(tag.into(), commit.into()));
    }

    pub fn make_private(&self, repo: &str) {
        self.with_repo(repo, |repo| repo.private = true);
    }

    /// Anyone may then list the repository's files, and nobody may download them.
    pub fn gate(&self, repo: &str) {
        self.with_repo(repo, |repo| repo.gated = true);
    }

    /// The files on `main`, among them the `.gitattributes` that every repository starts with.
    pub fn files(&self, repo: &str) -> BTreeMap<String, Vec<u8>> {
        self.with_repo(repo, |repo| {
            let files = repo.head().files.iter();
            let copies = files.map(|(path, blob)| (path.clone(), blob.bytes.to_vec()));
            copies.collect()
        })
    }

    /// The hash of the newest commit.
    pub fn head(&self, repo: &str) -> String {
        self.with_repo(repo, |repo| repo.head().id.clone())
    }

    /// Each tag, and the commit that it names.
    pub fn tags(&self, repo: &str) -> BTreeMap<String, String> {
        self.with_repo(repo, |repo| repo.tags.clone())
    }

    /// Counts the initial commit too, so a new repository has one.
    pub fn commit_count(&self, repo: &str) -> usize {
        self.with_repo(repo, |repo| repo.commits.len())
    }

    /// `None` if there is no such repository.
    pub fn is_private(&self, repo: &str) -> Option<bool> {
        self.state().repos.get(repo).map(|repo| repo.private)
    }

    /// The requests so far, to either origin, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state().log.clone()
    }

    pub fn clear_requests(&self) {
        self.state().log.clear();
    }

    /// Applies `fault` to the next `times` requests whose path contains `path`.
    /// A request meets at most one fault, the oldest that applies.
    pub fn inject(&self, path: &str, times: usize, fault: Fault) {
        let path = path.into();
        self.state().faults.push(Injection { path, times, fault });
    }

    pub fn clear_faults(&self) {
        self.state().faults.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        server::lock(&self.state)
    }

    fn with_repo<T>(&self, name: &str, action: impl FnOnce(&mut Repo) -> T) -> T {
        let found = self.state().repos.get_mut(name).map(action);
        found.unwrap_or_else(|| panic!("the mock Hub has no repository {name}"))
    }
}
