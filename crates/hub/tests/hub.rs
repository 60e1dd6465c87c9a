//! The client against the mock Hub, which `tests/python` checks against `huggingface_hub`.

use std::fmt::Debug;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use blocks_hub::{Commit, Content, Error, Hub, Progress, RepoId, Result, Settings};
use blocks_mock_hub::{Fault, MockHub, READ_TOKEN, Request, SIGNATURE, WRITE_TOKEN};
use rand::{RngCore, SeedableRng};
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

mod names {
    use super::*;

    #[test]
    fn repositories_follow_the_hubs_rules() {
        let id: RepoId = "google-t5/t5_small.v1".parse().unwrap();
        assert_eq!((id.owner(), id.name()), ("google-t5", "t5_small.v1"));
        assert_eq!(id.to_string(), "google-t5/t5_small.v1");
        let long = format!("a/{}", "b".repeat(97));
        let invalid = "gpt2 a/ /b a/b/c ../b a/.. a/-b a/b. a--b/c a/b.git a/é a/b?c a\\b/c";
        for text in invalid.split(' ').chain([&*long, ""]) {
            assert_fails(text.parse::<RepoId>(), &["not a valid repository", "hint"]);
        }
    }

    #[test]
    fn a_users_names_cannot_leave_the_cache() {
        let world = World::new();
        for name in ["../../x", "/x", "a/../../x", "a//b", ".", "", "a\nb"] {
            assert_fails(world.hub().snapshot(&repo(), Some(name)), &["revision"]);
            assert_fails(world.offline().snapshot(&repo(), Some(name)), &["revision"]);
            assert_fails(world.hub().tag(&repo(), name, &world.head), &["valid tag"]);
            let commit = world.change(vec![(name, Content::Bytes(vec![]))]);
            assert_fails(world.hub().commit(&repo(), commit), &["valid file name"]);
        }
        assert!(world.mock.requests().is_empty());
        assert_fails(read(&world.hub(), "../../refs/main"), &["has no file"]);
    }

    #[test]
    fn a_servers_names_cannot_leave_the_cache() {
        let world = World::new();
        let file = |path, oid| json!([{ "type": "file", "path": path, "oid": oid, "size": 1 }]);
        let mut large = file("x", HELLO_SHA1);
        large[0]["lfs"] = json!({ "oid": "../../../x", "size": 1 });
        for (route, body) in [
            ("/revision/", json!({ "sha": "../../../x" })),
            ("/revision/", json!("not what was asked for")),
            ("/tree/", file("../../../../x", HELLO_SHA1)),
            ("/tree/", file("/x", HELLO_SHA1)),
            ("/tree/", file("x", "../../../x")),
            ("/tree/", large),
        ] {
            world.mock.inject(route, 1, answer(200, body));
            assert_fails(world.hub().snapshot(&repo(), None), &["cannot understand"]);
        }
        assert_eq!(fs::read_dir(world.home.path()).unwrap().count(), 0);
    }

    #[test]
    fn odd_names_are_escaped() {
        let (world, file) = (World::new(), "a b/100% #1?.txt");
        let commit = world.mock.seed(REPO, &[(file, b"odd"), ("empty", b"")]);
        world.mock.tag(REPO, "old/v1+x", &commit);
        for hub in [world.hub(), world.offline()] {
            let snapshot = hub.snapshot(&repo(), Some("old/v1+x")).unwrap();
            assert_eq!(fs::read(snapshot.fetch(file).unwrap()).unwrap(), b"odd");
            assert_eq!(fs::read(snapshot.fetch("empty").unwrap()).unwrap(), b"");
            assert_eq!(hub.tags(&repo()).unwrap(), ["old/v1+x"]);
        }
    }
}

mod cache {
    use super::*;

    #[test]
    fn files_land_in_the_standard_layout_and_are_fetched_once() {
        let world = World::new();
        let snapshot = world.hub().snapshot(&repo(), None).unwrap();
        assert_eq!(snapshot.commit(), world.head);
        assert!(
            snapshot
                .files()
                .iter()
                .eq([".gitattributes", "hello.txt", WEIGHTS])
        );
        assert_eq!(world.mock.requests().len(), 2);

        let path = snapshot.fetch("hello.txt").unwrap();
        assert_eq!(
            path,
            world.cached(&format!("snapshots/{}/hello.txt", world.head))
        );
        assert_eq!(world.blobs(), [world.cached("blobs").join(HELLO_SHA1)]);
        assert_eq!(
            fs::read(world.cached("refs/main")).unwrap(),
            world.head.as_bytes()
        );
        assert_weights_arrive(&world.hub());
        assert!(world.has_reported(WEIGHTS, 0) && world.has_reported(WEIGHTS, SIZE));

        world.mock.clear_requests();
        let pinned = world.hub().snapshot(&repo(), Some(&world.head)).unwrap();
        pinned.fetch(WEIGHTS).unwrap();
        assert!(world.mock.requests().is_empty());

        world.mock.seed(REPO, &[("hello.txt", b"newer")]);
        assert_weights_arrive(&world.hub());
        assert!(world.served().is_empty());
        assert_eq!(read(&world.hub(), "hello.txt").unwrap(), b"newer");
    }

    #[test]
    fn a_long_listing_is_read_to_its_last_page() {
        let world = World::new();
        let names: Vec<_> = (0..120).map(|index| format!("many/{index}")).collect();
        let files: Vec<_> = names.iter().map(|name| (&**name, &b"x"[..])).collect();
        world.mock.seed(REPO, &files);
        let snapshot = world.hub().snapshot(&repo(), None).unwrap();
        assert!(snapshot.files().iter().eq(world.mock.files(REPO).keys()));
        assert_eq!(world.requests_to("/tree/").len(), 3);
    }

    #[test]
    fn offline_repeats_what_was_fetched_and_sends_nothing() {
        let world = World::new();
        world.mock.tag(REPO, "v1", &world.head);
        let newest = world.mock.seed(REPO, &[("extra", b"x")]);
        let revisions = [None, Some("v1"), Some(&*world.head), Some(&newest[..8])];
        let online = revisions.map(|revision| world.hub().snapshot(&repo(), revision).unwrap());
        online
            .iter()
            .for_each(|snapshot| drop(snapshot.fetch("hello.txt").unwrap()));
        world.mock.clear_requests();

        let hub = world.offline();
        for (revision, online) in revisions.into_iter().zip(online) {
            let offline = hub.snapshot(&repo(), revision).unwrap();
            assert_eq!(
                (offline.commit(), offline.files()),
                (online.commit(), online.files())
            );
            assert_eq!(
                fs::read(offline.fetch("hello.txt").unwrap()).unwrap(),
                b"hello\n"
            );
            assert_fails(offline.fetch(WEIGHTS), &[WEIGHTS, "HF_HUB_OFFLINE"]);
        }
        assert!(hub.tags(&repo()).unwrap().contains(&"v1".into()));
        assert_fails(
            hub.snapshot(&repo(), Some("v2")),
            &["tester/model@v2", "cache"],
        );
        assert_fails(hub.is_private(&repo()), &["HF_HUB_OFFLINE"]);
        assert_fails(hub.create(&repo(), true), &["HF_HUB_OFFLINE"]);
        assert_fails(
            hub.commit(&repo(), world.small_change()),
            &["HF_HUB_OFFLINE"],
        );
        assert_fails(hub.tag(&repo(), "v2", &newest), &["HF_HUB_OFFLINE"]);
        assert!(world.mock.requests().is_empty());
    }

    #[test]
    #[cfg(unix)]
    fn offline_uses_files_that_came_without_a_listing() {
        let world = World::new();
        assert_weights_arrive(&world.hub());
        fs::remove_dir_all(world.cached("trees")).unwrap();
        let snapshot = world.offline().snapshot(&repo(), None).unwrap();
        assert!(snapshot.files().iter().eq([WEIGHTS]));
        assert_weights_arrive(&world.offline());
    }

    #[test]
    fn damage_in_the_cache_is_mended() {
        let world = World::new();
        assert_weights_arrive(&world.hub());
        let blob = world.blobs().remove(0);
        fs::write(&blob, noise(9)).unwrap();
        assert_fails(read(&world.offline(), WEIGHTS), &[WEIGHTS, "damaged"]);
        fs::write(blob.with_extension("incomplete"), &noise(9)[..1000]).unwrap();
        fs::write(world.cached(&format!("trees/{}.json", world.head)), "{").unwrap();
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served(), [SIZE, SIZE - 1000, SIZE]);
        assert_eq!(world.blobs(), [blob]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_named() {
        let world = World::new();
        fs::create_dir_all(world.cached("blobs")).unwrap();
        let partial = world.cached(&format!("blobs/{HELLO_SHA1}.incomplete"));
        std::os::unix::fs::symlink("/dev/full", partial).unwrap();
        assert_fails(
            read(&world.hub(), "hello.txt"),
            &["disk is full", "HF_HOME"],
        );
    }

    #[test]
    fn racing_processes_download_a_file_once() {
        if is_child() {
            return assert_weights_arrive(&hub_from_env());
        }
        let world = World::new();
        // The winner's wait before its retry holds the lock while the others arrive.
        world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
        thread::scope(|scope| {
            for mut child in [(); 4].map(|()| world.child()) {
                scope.spawn(move || assert_passes(&mut child));
            }
        });
        assert_eq!(world.served().iter().sum::<usize>(), SIZE);
    }

    #[test]
    fn the_environment_is_honoured() {
        if is_child() {
            return assert_weights_arrive(&hub_from_env());
        }
        let world = World::new();
        world.mock.make_private(REPO);
        let (token_file, other) = (world.home.path().join("token"), world.home.path().join("o"));
        fs::write(&token_file, format!("{READ_TOKEN}\n")).unwrap();
        assert_passes(world.child().env("HF_TOKEN", ""));
        assert_eq!(world.blobs().len(), 1);

        fs::write(&token_file, "hf_revoked").unwrap();
        assert_passes(
            world
                .child()
                .env("HF_TOKEN", READ_TOKEN)
                .env("HF_HUB_CACHE", &other),
        );
        assert!(other.join("models--tester--model/blobs").is_dir());

        world.mock.clear_requests();
        assert_passes(world.child().env("HF_HUB_OFFLINE", "true"));
        assert!(world.mock.requests().is_empty());
    }
}

mod downloads {
    use super::*;

    #[test]
    fn wrong_bytes_are_refused_and_not_kept() {
        let world = World::new();
        for file in ["hello.txt", WEIGHTS] {
            world.mock.inject(file, 1, Fault::Corrupt);
            assert_fails(read(&world.hub(), file), &[file, "damaged", "its hash is"]);
            world
                .mock
                .inject(file, 1, answer(200, "<html>Sign in to the Wi-Fi</html>"));
            assert_fails(
                read(&world.hub(), file),
                &[file, "bytes that the Hub lists"],
            );
        }
        assert!(world.blobs().is_empty());
        assert_weights_arrive(&world.hub());
    }

    #[test]
    fn a_download_resumes_as_long_as_it_gains_ground() {
        let world = World::new();
        world.mock.inject(WEIGHTS, 99, Fault::DropAfter(SIZE / 10));
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served(), [SIZE / 10; 10]);
        assert_eq!(
            world.requests_to("/lfs/")[1].range.as_deref(),
            Some("bytes=30000-")
        );
    }

    #[test]
    fn a_stalled_download_resumes() {
        let world = World::new();
        world.mock.inject("/tree/", 1, Fault::Silence);
        world.mock.inject(WEIGHTS, 1, Fault::StallAfter(1000));
        assert_weights_arrive(&world.impatient());
        assert_eq!(world.served()[..2], [1000, SIZE - 1000]);
    }

    #[test]
    fn retries_are_bounded_and_the_next_run_goes_on() {
        let world = World::new();
        world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
        world.mock.inject(WEIGHTS, 99, Fault::DropAfter(0));
        assert_fails(read(&world.hub(), WEIGHTS), &[WEIGHTS, "keeps breaking"]);
        assert_eq!(world.waits(), [1, 2, 4, 8, 16].map(Duration::from_millis));
        world.mock.clear_faults();
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served().last(), Some(&(SIZE - 1000)));
    }

    #[test]
    fn a_killed_download_resumes() {
        if is_child() {
            return assert_weights_arrive(&hub_from_env());
        }
        let world = World::new();
        world.mock.inject(WEIGHTS, 1, Fault::StallAfter(1000));
        let mut child = world.child().stdout(Stdio::null()).spawn().unwrap();
        let has_begun = |blob: &PathBuf| blob.metadata().is_ok_and(|blob| blob.len() == 1000);
        while !world.blobs().iter().any(has_begun) && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(5));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served(), [1000, SIZE - 1000]);
    }

    #[test]
    fn a_server_may_ignore_the_range() {
        let world = World::new();
        world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
        world.mock.inject(WEIGHTS, 1, Fault::IgnoreRange);
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served(), [1000, SIZE]);
    }

    #[test]
    fn the_token_follows_redirects_only_within_the_hub() {
        let world = World::new();
        world.mock.make_private(REPO);
        let absolute = Fault::Redirect(301, world.mock.endpoint().into());
        world.mock.inject("/revision/", 1, absolute);
        assert_eq!(read(&world.hub(), "hello.txt").unwrap(), b"hello\n");
        assert_weights_arrive(&world.hub());
        assert_eq!(world.served(), [SIZE]);
        for request in world.mock.requests() {
            assert_eq!(request.has_token, !request.to_storage, "{request:?}");
        }
    }

    #[test]
    fn a_mirror_may_send_everything_elsewhere_but_not_the_token() {
        let (world, mirror) = (World::new(), MockHub::start());
        mirror.inject("/", 99, Fault::Redirect(308, world.mock.endpoint().into()));
        let names: Vec<_> = (0..60).map(|index| index.to_string()).collect();
        let second_page: Vec<_> = names.iter().map(|name| (&**name, &b"x"[..])).collect();
        world.mock.seed(REPO, &second_page);
        world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
        let hub = world.hub_with(|settings| settings.endpoint = format!("{}/", mirror.endpoint()));
        assert_eq!(read(&hub, "hello.txt").unwrap(), b"hello\n");
        assert_weights_arrive(&hub);
        assert_eq!(world.served(), [1000, SIZE - 1000]);
        assert!(mirror.requests().iter().all(|request| request.has_token));
        assert!(
            world
                .mock
                .requests()
                .iter()
                .all(|request| !request.has_token)
        );
    }
}

mod explanations {
    use super::*;

    #[test]
    fn what_is_missing_is_named() {
        let world = World::new();
        let absent = "tester/absent".parse().unwrap();
        for hub in [world.hub(), world.hub_as(None)] {
            assert_fails(
                hub.snapshot(&absent, None),
                &["tester/absent is not on the Hub"],
            );
            assert_fails(hub.tags(&absent), &["or is private", "HF_TOKEN"]);
            for revision in ["v9", HELLO_SHA1] {
                let error = assert_fails(hub.snapshot(&repo(), Some(revision)), &[revision]);
                assert!(matches!(error, Error::NoRevision { .. }));
            }
            assert_fails(read(&hub, "absent.txt"), &["has no file absent.txt"]);
        }
        world.mock.inject("/resolve/", 1, answer(404, ""));
        assert_fails(read(&world.hub(), "hello.txt"), &["has no file hello.txt"]);
        world.mock.inject("/revision/", 1, answer(404, ""));
        assert_fails(read(&world.hub(), "hello.txt"), &["is not on the Hub"]);
    }

    #[test]
    fn bad_and_missing_tokens() {
        let world = World::new();
        world.mock.make_private(REPO);
        assert_fails(
            read(&world.hub_as(None), WEIGHTS),
            &["private", "401", "HF_TOKEN"],
        );
        assert_fails(world.hub_as(None).is_private(&repo()), &["needs a token"]);
        assert_fails(world.hub_as(None).create(&repo(), true), &["needs a token"]);
        let hub = world.hub_as(Some("hf_revoked"));
        let refused = ["does not accept the token", "Invalid credentials"];
        assert_fails(read(&hub, WEIGHTS), &refused);
        assert_fails(hub.is_private(&repo()), &refused);
        assert_fails(hub.commit(&repo(), world.small_change()), &refused);
    }

    #[test]
    fn refusals_carry_the_servers_reason() {
        let world = World::new();
        let reader = world.hub_as(Some(READ_TOKEN));
        let read_only = ["write access", "403", "You must use a write token"];
        assert_fails(reader.commit(&repo(), world.small_change()), &read_only);
        assert_fails(reader.tag(&repo(), "v1", &world.head), &read_only);
        let foreign = "other/model".parse().unwrap();
        assert_fails(
            world.hub().create(&foreign, true),
            &["write access to other"],
        );

        world
            .mock
            .inject("/refs", 1, answer(403, "Blocked by the proxy\n"));
        assert_fails(
            reader.tags(&repo()),
            &["not allowed to read", "Blocked by the proxy"],
        );
        let masked = json!({ "oid": "*".repeat(64), "size": 1 });
        let masked = json!([{ "type": "file", "path": WEIGHTS, "oid": HELLO_SHA1, "lfs": masked }]);
        world.mock.inject("/tree/", 1, answer(200, masked));
        assert_fails(reader.snapshot(&repo(), None), &["is gated"]);
        world.mock.gate(REPO);
        for hub in [reader, world.hub_as(None)] {
            assert_fails(
                read(&hub, WEIGHTS),
                &["is gated", "restricted", "ask for access"],
            );
        }
    }

    #[test]
    fn secrets_that_a_server_echoes_are_removed() {
        let world = World::new();
        let echo = format!("{WRITE_TOKEN} may not get http://cdn/x?Signature={SIGNATURE}");
        world.mock.inject("/refs", 99, answer(500, echo));
        assert_fails(
            world.hub().tags(&repo()),
            &["[token] may not get http://cdn/x\n"],
        );
        world
            .mock
            .inject("/lfs/", 1, answer(403, format!("{SIGNATURE} expired")));
        assert_fails(read(&world.hub(), WEIGHTS), &["403"]);
    }

    #[test]
    fn a_rate_limit_is_waited_out_unless_it_is_long() {
        let world = World::new();
        let limit = |name, value| Fault::Answer(429, vec![(name, value)], String::new());
        world
            .mock
            .inject("/revision/", 1, limit("Retry-After", "0"));
        world
            .mock
            .inject("/tree/", 1, limit("RateLimit", "\"api\";r=0;t=1"));
        assert_weights_arrive(&world.hub());
        assert_eq!(world.waits(), [0, 1].map(Duration::from_secs));

        world.mock.inject("/api/", 2, limit("Retry-After", "3600"));
        assert_fails(
            world.hub().tags(&repo()),
            &["rate limit", "in 3600 seconds"],
        );
        assert_fails(world.hub().create(&repo(), true), &["in 3600 seconds"]);
        assert_eq!(world.waits().len(), 2);
        world.mock.inject("/refs", 99, Fault::Status(429));
        assert_fails(world.hub().tags(&repo()), &["rate limit", "HF_TOKEN"]);
    }

    #[test]
    fn server_errors_are_retried_a_few_times() {
        let world = World::new();
        world.mock.inject(WEIGHTS, 5, Fault::Status(503));
        assert_weights_arrive(&world.hub());
        world.mock.inject("hello.txt", 6, Fault::Status(502));
        assert_fails(
            read(&world.hub(), "hello.txt"),
            &["keeps failing", "502 Bad Gateway"],
        );
    }

    #[test]
    fn an_unreachable_endpoint_is_given_up_at_once() {
        let world = World::new();
        let closed = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let hub = world.hub_with(|settings| settings.endpoint = format!("http://{closed}"));
        let unreachable = format!("cannot reach http://{closed}");
        assert_fails(
            hub.snapshot(&repo(), None),
            &[&unreachable, "HF_HUB_OFFLINE=1"],
        );
        assert_fails(hub.create(&repo(), true), &[&unreachable]);
        assert_eq!(world.waits().len(), 2);
    }

    #[test]
    fn unusable_settings() {
        let progress = Arc::new(Recorder::default());
        for endpoint in ["huggingface.co", "localhost:80", "ftp://mirror"] {
            let settings = Settings::new(endpoint, "cache");
            assert_fails(Hub::new(settings, progress.clone()), &["HF_ENDPOINT"]);
        }
        let mut settings = Settings::new("https://mirror", "cache");
        settings.token = Some(format!("{WRITE_TOKEN}\nmore"));
        assert_fails(Hub::new(settings, progress), &["HF_TOKEN", "one word"]);
    }
}

mod uploads {
    use super::*;

    #[test]
    fn a_repository_is_created_once() {
        let world = World::new();
        let hub = world.hub();
        for (name, private) in [("tester/secret", true), ("tester/open", false)] {
            let repo = name.parse().unwrap();
            assert_eq!(hub.is_private(&repo).unwrap(), None);
            let busy = answer(409, "another conflicting operation is in progress");
            world.mock.inject("/create", 1, busy);
            world.mock.inject("/create", 1, Fault::LoseAnswer);
            hub.create(&repo, private).unwrap();
            hub.create(&repo, !private).unwrap();
            assert_eq!(world.mock.is_private(name), Some(private));
            assert_eq!(hub.is_private(&repo).unwrap(), Some(private));
        }
    }

    #[test]
    fn weights_go_by_xet_in_one_commit() {
        with_xet(|world| {
            let mut commit = world.large_change();
            commit.add.extend(world.small_change().add);
            let hash = world.hub().commit(&repo(), commit).unwrap();
            assert_eq!(
                (hash, world.mock.commit_count(REPO)),
                (world.mock.head(REPO), 3)
            );
            assert!(
                world
                    .mock
                    .files(REPO)
                    .keys()
                    .eq([".gitattributes", "README.md", WEIGHTS])
            );
            assert!(world.has_reported(WEIGHTS, SIZE));
            assert!(read(&world.hub(), WEIGHTS).unwrap() == noise(2));

            assert_eq!(world.requests_to("/v1/xorbs/").len(), 1);
            assert!(world.requests_to("/commit/")[0].body.len() < 1000);
            for request in world.mock.requests() {
                assert!(
                    !(request.to_storage && request.has_token),
                    "{}",
                    request.path
                );
                let sent = request.path + &String::from_utf8_lossy(&request.body);
                assert!(!sent.contains("abcdef-local"));
                assert_no_secret(&sent);
            }
        });
    }

    #[test]
    fn an_upload_survives_a_break_at_every_step() {
        with_xet(|world| {
            let steps = [
                "/preupload/",
                "/batch",
                "/xet-write-token/",
                "/v1/xorbs/",
                "/v1/shards",
            ];
            for step in steps {
                world.mock.inject(step, 1, Fault::HangUp);
            }
            world.mock.inject("/commit/", 1, Fault::LoseAnswer);
            let hash = world.hub().commit(&repo(), world.large_change()).unwrap();
            assert_eq!(
                (hash, world.mock.commit_count(REPO)),
                (world.mock.head(REPO), 3)
            );
            assert!(world.mock.files(REPO)[WEIGHTS] == noise(2));
            assert!(steps.iter().all(|step| world.requests_to(step).len() > 1));
        });
    }

    #[test]
    fn a_stalled_upload_is_started_again() {
        with_xet(|world| {
            world.mock.inject("/v1/xorbs/", 1, Fault::Silence);
            world
                .impatient()
                .commit(&repo(), world.large_change())
                .unwrap();
            assert!(world.mock.files(REPO)[WEIGHTS] == noise(2));
            assert_eq!(
                world.recorder.retries.lock().unwrap()[0].0,
                "the upload stalled"
            );
        });
    }

    #[test]
    fn a_lost_commit_is_found_under_a_later_one() {
        let world = World::new();
        let ours = world.hub().commit(&repo(), world.small_change()).unwrap();
        world.mock.seed(REPO, &[("README.md", b"theirs")]);
        // To the client, this is a first attempt that may have been applied.
        world.mock.inject("/commit/", 1, Fault::HangUp);
        assert_eq!(
            world.hub().commit(&repo(), world.small_change()).unwrap(),
            ours
        );
        assert_eq!(world.mock.commit_count(REPO), 4);
    }

    #[test]
    fn a_moved_branch_is_a_conflict() {
        let world = World::new();
        world.mock.seed(REPO, &[("README.md", b"theirs")]);
        assert_conflict(world.hub().commit(&repo(), world.small_change()));
        world.mock.inject("/commit/", 1, Fault::HangUp);
        assert_conflict(world.hub().commit(&repo(), world.small_change()));
        assert_eq!(world.mock.files(REPO)["README.md"], b"theirs");
    }

    #[test]
    fn a_tag_never_moves() {
        let world = World::new();
        world.mock.inject("/tag/", 1, Fault::LoseAnswer);
        world.hub().tag(&repo(), "v1", &world.head).unwrap();
        let newer = world.mock.seed(REPO, &[("extra", b"x")]);
        assert_conflict(world.hub().tag(&repo(), "v1", &newer));
        assert_eq!(world.mock.tags(REPO)["v1"], world.head);
        assert_eq!(world.hub().tags(&repo()).unwrap(), ["v1"]);
    }

    #[test]
    fn a_missing_local_file_is_named_before_anything_is_sent() {
        let world = World::new();
        let commit = world.change(vec![(WEIGHTS, Content::File(world.cached("gone")))]);
        assert_fails(
            world.hub().commit(&repo(), commit),
            &["cannot read", "gone"],
        );
        assert!(world.mock.requests().is_empty());
    }
}
