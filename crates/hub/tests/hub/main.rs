//! The client against the mock Hub, which `tests/python` checks against `huggingface_hub`.
//! This file holds what the tests share.

mod cache;
mod downloads;
mod explanations;
mod names;
mod uploads;

use std::fmt::Debug;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use blocks_hub::{Commit, Content, Error, Hub, Progress, RepoId, Result, Settings};
use blocks_mock_hub::{Fault, MockHub, READ_TOKEN, Request, SIGNATURE, WRITE_TOKEN};
use rand::{Rng, SeedableRng};
use serde_json::json;
use tempfile::TempDir;

const REPO: &str = "tester/model";
const WEIGHTS: &str = "it-encoder/model.safetensors";
const SIZE: usize = 300_000;
/// From `echo hello | git hash-object --stdin`.
const HELLO_SHA1: &str = "ce013625030ba8dba906f756967f9e9ca394464a";

fn repo() -> RepoId {
    REPO.parse().unwrap()
}

fn noise(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; SIZE];
    rand_chacha::ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

#[derive(Default)]
struct Recorder {
    updates: Mutex<Vec<(String, u64, u64)>>,
    retries: Mutex<Vec<(String, Duration)>>,
}

impl Progress for Recorder {
    fn update(&self, file: &str, done: u64, total: u64) {
        self.updates
            .lock()
            .unwrap()
            .push((file.into(), done, total));
    }

    fn retrying(&self, reason: &str, wait: Duration) {
        assert_no_secret(reason);
        self.retries.lock().unwrap().push((reason.into(), wait));
    }
}

/// A mock Hub with one public repository, and an empty cache.
struct World {
    mock: MockHub,
    home: TempDir,
    recorder: Arc<Recorder>,
    head: String,
}

impl World {
    fn new() -> Self {
        let mock = MockHub::start();
        let head = mock.seed(REPO, &[("hello.txt", b"hello\n"), (WEIGHTS, &noise(1))]);
        Self {
            mock,
            home: TempDir::new().unwrap(),
            recorder: Arc::default(),
            head,
        }
    }

    fn hub_with(&self, change: impl FnOnce(&mut Settings)) -> Hub {
        let mut settings = Settings::new(self.mock.endpoint(), self.home.path().join("hub"));
        settings.token = Some(WRITE_TOKEN.into());
        settings.backoff = Duration::from_millis(1);
        change(&mut settings);
        Hub::new(settings, self.recorder.clone()).unwrap()
    }

    fn hub(&self) -> Hub {
        self.hub_with(|_| ())
    }

    fn hub_as(&self, token: Option<&str>) -> Hub {
        self.hub_with(|settings| settings.token = token.map(Into::into))
    }

    fn offline(&self) -> Hub {
        self.hub_with(|settings| settings.offline = true)
    }

    fn impatient(&self) -> Hub {
        self.hub_with(|settings| settings.stall_timeout = Duration::from_millis(400))
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.home
            .path()
            .join("hub/models--tester--model")
            .join(path)
    }

    fn blobs(&self) -> Vec<PathBuf> {
        let blobs = fs::read_dir(self.cached("blobs")).into_iter().flatten();
        blobs.map(|blob| blob.unwrap().path()).collect()
    }

    fn requests_to(&self, path: &str) -> Vec<Request> {
        let mut requests = self.mock.requests();
        requests.retain(|request| request.path.contains(path));
        requests
    }

    /// How many bytes each download from the storage server carried.
    fn served(&self) -> Vec<usize> {
        let downloads = self.requests_to("/lfs/");
        downloads.iter().map(|get| get.bytes_served).collect()
    }

    fn waits(&self) -> Vec<Duration> {
        let retries = self.recorder.retries.lock().unwrap();
        retries.iter().map(|(_, wait)| *wait).collect()
    }

    fn has_reported(&self, file: &str, done: usize) -> bool {
        let update = (file.into(), done as u64, SIZE as u64);
        self.recorder.updates.lock().unwrap().contains(&update)
    }

    fn change(&self, add: Vec<(&str, Content)>) -> Commit {
        Commit {
            message: "Publish".into(),
            parent: self.head.clone(),
            add: (add
                .into_iter()
                .map(|(file, content)| (file.into(), content)))
            .collect(),
            delete: vec!["hello.txt".into()],
        }
    }

    fn small_change(&self) -> Commit {
        self.change(vec![("README.md", Content::Bytes(b"# Card\n".into()))])
    }

    /// Replaces the weights with a local file named as a registry names it.
    fn large_change(&self) -> Commit {
        let path = self.home.path().join("0123456789abcdef-local");
        fs::write(&path, noise(2)).unwrap();
        self.change(vec![(WEIGHTS, Content::File(path))])
    }

    /// The running test again, in a process whose environment leads to this world.
    fn child(&self) -> Command {
        let mut child = this_test(self.home.path());
        child.env("HF_ENDPOINT", self.mock.endpoint());
        child
    }
}

const CHILD: &str = "BLOCKS_HUB_TEST_CHILD";

fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

fn this_test(home: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]);
    command.env_clear().env(CHILD, "1").env("HF_HOME", home);
    command
}

#[track_caller]
fn assert_passes(child: &mut Command) {
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Xet keeps a cache that only the environment can move, so `test` runs in a process of its own.
fn with_xet(test: impl FnOnce(World)) {
    if is_child() {
        return test(World::new());
    }
    let home = TempDir::new().unwrap();
    assert_passes(this_test(home.path()).env("HF_XET_CLIENT_RETRY_BASE_DELAY", "2ms"));
}

fn hub_from_env() -> Hub {
    Hub::from_env(Arc::new(Recorder::default())).unwrap()
}

fn read(hub: &Hub, file: &str) -> Result<Vec<u8>> {
    Ok(fs::read(hub.snapshot(&repo(), None)?.fetch(file)?).unwrap())
}

#[track_caller]
fn assert_weights_arrive(hub: &Hub) {
    assert!(read(hub, WEIGHTS).unwrap() == noise(1));
}

#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in [WRITE_TOKEN, READ_TOKEN, SIGNATURE] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, parts: &[&str]) -> Error {
    let error = result.err().expect("an error");
    let message = error.to_string();
    assert_no_secret(&format!("{message} {error:?}"));
    for part in parts {
        assert!(message.contains(part), "no {part:?} in:\n{message}");
    }
    error
}

fn answer(status: u16, body: impl ToString) -> Fault {
    Fault::Answer(status, Vec::new(), body.to_string())
}

#[track_caller]
fn assert_conflict<T: Debug>(result: Result<T>) {
    assert!(matches!(result, Err(Error::Conflict { .. })), "{result:?}");
}
