//! Publishing to a Hub on loopback, and pulling from it.

use std::{fs, thread};

use blocks_manifest::{MANIFEST_FILE, TOKENIZER_FILE, WEIGHTS_FILE};
use blocks_mock_hub::{Fault, MockHub, READ_TOKEN, WRITE_TOKEN};

use crate::common::{Sandbox, assert_contains};
use crate::fixture::{DECODER, LARGE, NEW_TOKENIZER, RETRAINED, TOY, Toy};
use crate::task::pair;

pub const REPO: &str = "tester/blocks";
pub const TO: &str = "--to hf:tester/blocks";

impl Sandbox {
    /// From now on its commands use `hub`, with a token that may write.
    pub fn on(mut self, hub: &MockHub) -> Self {
        self.set("HF_ENDPOINT", hub.endpoint());
        self.set("HF_TOKEN", WRITE_TOKEN);
        self
    }
}

fn weights_served(hub: &MockHub) -> usize {
    let requests = hub.requests().into_iter().filter(|it| it.to_storage);
    requests.map(|request| request.bytes_served).sum()
}

#[test]
fn what_is_pushed_and_pulled_composes_to_the_same_digests() {
    let hub = MockHub::start();
    let [author, user] = [(); 2].map(|()| Sandbox::with_task().on(&hub));
    for (language, name) in [("it", "it-encoder"), ("de", "de-decoder")] {
        let text = format!("--text data/train.it-de.{language}");
        author.ok(&format!(
            "pretrain {language} {text} --max-steps 2 --license MIT"
        ));
        author.ok(&format!("publish {name} {TO}"));
    }
    let settings = "--max-steps 2 --beam 1";
    author.ok(&format!("compose --src it --tgt de {settings}"));
    let pulled = user.json("pull hf:tester/blocks/it-encoder")["blocks"][0].take();
    user.ok(&format!(
        "compose --src tester/it-encoder --tgt hf:{REPO} {settings}"
    ));

    let digest =
        |sandbox: &Sandbox, name: &str| sandbox.json(&format!("info {name}"))["digest"].take();
    assert_eq!(digest(&author, "it-encoder"), pulled["digest"]);
    assert_eq!(
        digest(&author, "de-decoder"),
        digest(&user, "tester/de-decoder")
    );
    assert_eq!(digest(&author, "it-de"), digest(&user, "it-de"));
    let commit = &hub.tags(REPO)["it-encoder-v0.1.0"];
    let source = user.manifest("it-de").parents.remove(0).source;
    assert_eq!(source, Some(format!("hf:{REPO}/it-encoder@{commit}")));

    // The translator travels like a block, and its manifest finds the parents beside it.
    author.ok(&format!("publish it-de {TO}"));
    let third = Sandbox::with_task().on(&hub);
    let translate = |sandbox: &Sandbox, model: &str| {
        let command = format!("translate {model} data/test.it-de.it --beam 1");
        sandbox.ok(&command).stdout
    };
    assert_eq!(
        translate(&third, "hf:tester/blocks"),
        translate(&author, "it-de")
    );
    third.ok("pull hf:tester/blocks/it-de");
    assert_contains(
        &third.ok("info tester/it-de").stdout,
        "MIT (it-encoder@0.1.0)",
    );
    third.ok("compose --like tester/it-de --beam 1");
    assert_eq!(digest(&third, "it-de"), digest(&author, "it-de"));

    let root = author.path("").display().to_string();
    let secrets = [
        root.trim_end_matches('/'),
        WRITE_TOKEN,
        &pair(3)[0],
        &pair(3)[1],
    ];
    let bodies = hub.requests().into_iter().map(|request| request.body);
    for bytes in hub.files(REPO).into_values().chain(bodies) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(secrets.iter().all(|secret| !text.contains(secret)));
    }
}

#[test]
fn a_push_is_one_tagged_commit_to_a_private_repository() {
    let hub = MockHub::start();
    let sandbox = Sandbox::new().on(&hub);
    let license = Some("Apache-2.0");
    Toy { license, ..TOY }.write(&sandbox);
    sandbox.write("blocks/it-encoder/notes.txt", "not for upload");
    sandbox.ok(&format!("publish it-encoder {TO} --dry-run"));
    assert_eq!(hub.is_private(REPO), None);

    for is_new in [true, false] {
        let outcome = sandbox.json(&format!("publish it-encoder {TO}"));
        assert_eq!(outcome["hub"]["new"], is_new);
        assert_eq!(
            (hub.is_private(REPO), hub.commit_count(REPO)),
            (Some(true), 2)
        );
    }
    assert_eq!(hub.tags(REPO)["it-encoder-v0.1.0"], hub.head(REPO));
    let files = hub.files(REPO);
    let in_folder = files.keys().filter_map(|it| it.strip_prefix("it-encoder/"));
    let expected = ["README.md", MANIFEST_FILE, WEIGHTS_FILE, TOKENIZER_FILE];
    assert_eq!(Vec::from_iter(in_folder), expected);
    assert_contains(
        &String::from_utf8_lossy(&files["README.md"]),
        "language: [\"it\"]\nlicense: apache-2.0\n---",
    );

    sandbox.ok("publish it-encoder@0.1.0 --to hf:tester/open --public");
    assert_eq!(hub.is_private("tester/open"), Some(false));
}

#[test]
fn a_push_leaves_other_peoples_writing_alone() {
    let hub = MockHub::start();
    hub.seed(
        REPO,
        &[
            ("README.md", b"Mine"),
            ("de-decoder/README.md", b"Mine too"),
        ],
    );
    let sandbox = Sandbox::new().on(&hub);
    TOY.publish(&sandbox, TO);
    DECODER.write(&sandbox);
    assert_contains(
        &sandbox.fail(&format!("publish de-decoder {TO}")),
        "would be replaced",
    );
    assert_eq!(hub.files(REPO)["README.md"], b"Mine");
}

#[test]
fn versions_on_the_hub_never_change_and_meet_requirements() {
    let hub = MockHub::start();
    let fresh = || Sandbox::new().on(&hub);
    let versions = [TOY, RETRAINED, NEW_TOKENIZER].map(|toy| toy.publish(&fresh(), TO));
    assert_eq!(versions, ["0.1.0", "0.1.1", "0.2.0"]);
    let sandbox = fresh();
    Toy { weight: 3.0, ..TOY }.write(&sandbox);
    for (version, reason) in [("0.1.1", "other content"), ("0.2.1", "understate")] {
        let command = format!("publish it-encoder {TO} --version {version}");
        assert_contains(&sandbox.fail(&command), reason);
    }
    sandbox.ok(&format!("publish it-encoder {TO} --version 0.1.2"));

    let first = &hub.tags(REPO)["it-encoder-v0.1.0"];
    for (revision, version) in [
        ("", "0.2.0"),
        ("@^0.1", "0.1.2"),
        ("@0.1.1", "0.1.1"),
        ("@it-encoder-v0.1.1", "0.1.1"),
        (&format!("@{first}"), "0.1.0"),
    ] {
        let pulled = sandbox.json(&format!("pull hf:{REPO}{revision}"));
        assert_eq!(pulled["blocks"][0]["version"], version);
    }
    assert_contains(
        &sandbox.fail("pull hf:tester/blocks@^1"),
        "it-encoder-v0.2.0",
    );
}

#[test]
fn a_push_is_the_newest_version_unless_an_older_one_is_named() {
    let hub = MockHub::start();
    let [first, second] = [(); 2].map(|()| Sandbox::new().on(&hub));
    TOY.publish(&first, &format!("{TO} --version 1.3.0"));
    assert_eq!(RETRAINED.publish(&second, ""), "0.1.0");
    for _ in 0..2 {
        assert_eq!(RETRAINED.publish(&second, TO), "1.4.0");
    }
    second.ok(&format!("publish it-encoder@0.1.0 {TO}"));
    assert_contains(
        &String::from_utf8_lossy(&hub.files(REPO)["README.md"]),
        "| 1.4.0 |",
    );
}

#[test]
fn racing_pushes_all_arrive() {
    let hub = MockHub::start();
    let names = ["it", "de", "en", "ro"].map(|language| &*format!("{language}-encoder").leak());
    thread::scope(|scope| {
        for name in names {
            let sandbox = Sandbox::new().on(&hub);
            scope.spawn(move || Toy { name, ..TOY }.publish(&sandbox, TO));
        }
    });
    let user = Sandbox::new().on(&hub);
    assert_eq!(
        user.json("pull hf:tester/blocks")["blocks"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    assert_eq!(hub.tags(REPO).len(), 4);
    assert_contains(
        &user.fail("compose --src hf:tester/blocks --tgt de"),
        "hf:tester/blocks/NAME",
    );
}

#[test]
fn a_push_that_stopped_before_its_tag_is_finished_by_the_next() {
    let hub = MockHub::start();
    let sandbox = Sandbox::new().on(&hub);
    TOY.write(&sandbox);
    hub.inject("/tag/", 100, Fault::Status(403));
    assert_contains(
        &sandbox.fail(&format!("publish it-encoder {TO}")),
        "is published here",
    );
    hub.clear_faults();
    sandbox.ok(&format!("publish it-encoder {TO}"));
    assert_eq!((hub.commit_count(REPO), hub.tags(REPO).len()), (2, 1));
}

#[test]
fn fit_is_judged_before_any_weights_are_downloaded() {
    let hub = MockHub::start();
    let [author, user] = [(); 2].map(|()| Sandbox::with_task().on(&hub));
    Toy { hidden: 16, ..TOY }.publish(&author, TO);
    DECODER.publish(&author, TO);
    hub.clear_requests();
    let compose = format!("compose --src hf:{REPO} --tgt hf:{REPO}");
    assert_contains(
        &user.fail(&format!("{compose} --il none")),
        "writes 16 values",
    );
    assert_contains(&user.ok(&format!("{compose} --dry-run")).stdout, "Plan:");
    user.ok("info hf:tester/blocks/it-encoder");
    assert!(
        hub.requests()
            .iter()
            .all(|it| !it.path.contains(WEIGHTS_FILE))
    );
    assert!(!user.path("registry/index.json").exists());
}

#[test]
fn a_dropped_download_resumes_and_then_works_offline() {
    let hub = MockHub::start();
    let [author, mut user] = [(); 2].map(|()| Sandbox::new().on(&hub));
    LARGE.publish(&author, TO);
    let weights = &author.manifest("it-encoder").files[WEIGHTS_FILE];
    hub.clear_requests();
    hub.inject(&weights.sha256, 2, Fault::DropAfter(1_000_000));
    let stderr = user.ok("pull hf:tester/blocks").stderr;
    assert_contains(&stderr, "Downloading it-encoder/model.safetensors");
    assert_contains(&stderr, "trying again");
    assert!((weights.size..weights.size * 5 / 4).contains(&(weights_served(&hub) as u64)));

    hub.clear_requests();
    user.set("HF_HUB_OFFLINE", "1");
    user.ok("pull hf:tester/blocks --registry second");
    user.ok("verify --registry second");
    assert_contains(&user.fail("pull hf:tester/other"), "HF_HUB_OFFLINE");
    assert!(hub.requests().is_empty());
}

#[test]
fn a_strangers_block_cannot_enter_damaged_or_reach_outside() {
    let hub = MockHub::start();
    let sandbox = Sandbox::new().on(&hub);
    TOY.write(&sandbox);
    let read = |file| fs::read(sandbox.path("blocks/it-encoder").join(file)).unwrap();
    let (manifest, weights) = (
        sandbox.read("blocks/it-encoder/block.toml"),
        read(WEIGHTS_FILE),
    );
    let mut flipped = weights.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let changed = |old, new| manifest.replace(old, new);
    for (manifest, weights, reason) in [
        (
            manifest.clone(),
            &flipped,
            "model.safetensors of tester/it-encoder is damaged",
        ),
        (
            changed(TOKENIZER_FILE, "../../x.json"),
            &weights,
            "plain file name",
        ),
        (
            changed("\"it-encoder", "\"../it-encoder"),
            &weights,
            "cannot name a block",
        ),
        (
            changed("filter = 8", "filter = 9"),
            &weights,
            "does not match its manifest",
        ),
    ] {
        let files = [
            ("it-encoder/block.toml", manifest.as_bytes()),
            ("it-encoder/model.safetensors", weights),
            ("it-encoder/tokenizer.json", &read(TOKENIZER_FILE)),
        ];
        hub.seed(REPO, &files);
        assert_contains(&sandbox.fail("pull hf:tester/blocks"), reason);
    }
    assert!(!sandbox.path("registry/index.json").exists());
}

#[test]
fn a_pulled_block_is_never_taken_for_a_language_or_for_its_namesake() {
    let hub = MockHub::start();
    TOY.publish(&Sandbox::new().on(&hub), TO);
    RETRAINED.publish(&Sandbox::new().on(&hub), "--to hf:tester/other");
    let user = Sandbox::new().on(&hub);
    user.ok("pull hf:tester/blocks");
    assert_contains(
        &user.ok("compose --src it --tgt de --check").stdout,
        "a new encoder",
    );
    assert_contains(&user.fail("pull hf:tester/other"), "--name STEM");
    assert_eq!(
        user.json("pull hf:tester/other --name b")["blocks"][0]["name"],
        "b-encoder"
    );
}

#[test]
fn refusals_are_explained_and_publish_nothing() {
    let hub = MockHub::start();
    TOY.publish(&Sandbox::new().on(&hub), TO);
    let mut sandbox = Sandbox::new().on(&hub);
    assert_contains(&sandbox.fail("pull hf:tester/nothing"), "404");
    assert_contains(&sandbox.fail("pull hf:tester/blocks/x"), "only it-encoder");
    hub.inject("/api/", 100, Fault::Status(429));
    assert_contains(&sandbox.fail("pull hf:tester/blocks"), "429");
    hub.clear_faults();

    DECODER.write(&sandbox);
    let push = format!("publish de-decoder {TO}");
    for token in ["", "hf_wrong"] {
        sandbox.set("HF_TOKEN", token);
        for command in ["pull hf:tester/blocks", &push] {
            assert_contains(&sandbox.fail(command), "HF_TOKEN");
        }
    }
    assert!(!sandbox.path("registry/index.json").exists());
    sandbox.set("HF_TOKEN", READ_TOKEN);
    sandbox.ok("pull hf:tester/blocks");
    assert_contains(
        &sandbox.fail(&format!("{push} --dry-run")),
        "the token is read-only",
    );
    sandbox.set("HF_TOKEN", WRITE_TOKEN);
    assert_contains(
        &sandbox.fail("publish de-decoder --to hf:other/x"),
        "is not other",
    );
}
