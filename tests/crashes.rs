//! Writers that are killed, run out of disk, or race.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fs, thread};

use blocks_mock_hub::MockHub;
use blocks_registry::Registry;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::{Output, Sandbox, assert_contains};
use crate::fixture::{LARGE, TOY, Toy};
use crate::hub::TO;

/// Kills `command` at random moments of its run until `kills` have landed. `prepare` gives each
/// run new work. Whatever was published before a kill must be there, and sound, after it.
fn kill_repeatedly(sandbox: &Sandbox, kills: usize, mut prepare: impl FnMut(usize) -> String) {
    let registry = Registry::new(sandbox.path("registry"));
    let (command, started) = (prepare(0), Instant::now());
    sandbox.ok(&command);
    let (mut span, mut random) = (started.elapsed(), ChaCha8Rng::seed_from_u64(1));
    let (mut killed, mut known) = (0, Vec::new());
    for round in 1.. {
        let command = prepare(round);
        let mut child = (sandbox.command(&command).stderr(Stdio::null()).spawn()).unwrap();
        thread::sleep(span.mul_f64(random.random()));
        child.kill().unwrap();
        // The span follows the machine's speed, so that about one run in five gets through.
        match child.wait().unwrap().code() {
            None => (killed, span) = (killed + 1, span.mul_f64(1.02)),
            Some(0) => span = span.mul_f64(0.92),
            Some(code) => panic!("`blocks {command}` exited with {code}"),
        }
        let releases = registry.index().unwrap().releases().to_vec();
        assert!(known.iter().all(|release| releases.contains(release)));
        for release in releases.iter().filter(|it| !known.contains(*it)) {
            registry.open(release).unwrap().verify().unwrap();
        }
        known = releases;
        if killed == kills {
            sandbox.ok(&command);
            break;
        }
    }
    sandbox.ok("gc");
    sandbox.ok("verify");
    let mut in_use = BTreeSet::new();
    for release in registry.index().unwrap().releases() {
        let files = registry.open(release).unwrap().manifest.files.into_values();
        in_use.extend(files.map(|it| it.sha256).chain([release.manifest.clone()]));
    }
    assert_eq!(
        fs::read_dir(sandbox.path("registry/files"))
            .unwrap()
            .count(),
        in_use.len()
    );
}

#[test]
fn killed_publishes_lose_and_corrupt_nothing() {
    let sandbox = Sandbox::new();
    kill_repeatedly(&sandbox, 200, |round| {
        let weight = round as f32;
        Toy { weight, ..LARGE }.write(&sandbox);
        "publish it-encoder".to_owned()
    });
}

#[test]
fn killed_pulls_lose_and_corrupt_nothing() {
    let hub = MockHub::start();
    let [author, user] = [(); 2].map(|()| Sandbox::new().on(&hub));
    LARGE.publish(&author, TO);
    kill_repeatedly(&user, 200, |round| {
        // Every other run starts from the cache that the one before left.
        if round % 2 == 0 {
            fs::remove_dir_all(user.path(Sandbox::HF_HOME)).ok();
        }
        format!("pull hf:tester/blocks --name copy{round}")
    });
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_leaves_the_registry_as_it_was() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    LARGE.write(&sandbox);
    let index = sandbox.read("registry/index.json");
    // A limit on file size makes a write fail halfway, as a full disk does.
    let script = r#"trap "" XFSZ; ulimit -f 1000; exec "$0" publish it-encoder"#;
    let output = Output::of(
        Command::new("sh")
            .args(["-c", script, env!("CARGO_BIN_EXE_blocks")])
            .current_dir(sandbox.path(""))
            .env_remove("BLOCKS_REGISTRY"),
    );
    assert_contains(&output.stderr, "cannot write");
    assert_eq!(sandbox.read("registry/index.json"), index);
    assert_eq!(sandbox.json("gc")["bytes"], 0);
    sandbox.ok("verify");
}

#[test]
fn racing_publishers_each_get_their_own_version_while_gc_runs() {
    const EACH: usize = 4;
    let shared = Sandbox::new();
    let publisher = |number: usize| {
        let mut own = Sandbox::new();
        own.set("BLOCKS_REGISTRY", shared.path("registry"));
        let publish = |round| {
            let weight = (number * EACH + round) as f32;
            let version = Toy { weight, ..LARGE }.publish(&own, "");
            (version, own.manifest("it-encoder").digest())
        };
        (0..EACH).map(publish).collect::<Vec<_>>()
    };
    let published: Vec<_> = thread::scope(|scope| {
        let racers = Vec::from_iter((0..8).map(|number| scope.spawn(move || publisher(number))));
        while !racers.iter().all(|racer| racer.is_finished()) {
            shared.ok("gc");
        }
        racers
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    for (version, digest) in published {
        assert_eq!(
            shared.json(&format!("info it-encoder@{version}"))["digest"],
            digest
        );
    }
    assert_eq!(
        shared.json("verify")["blocks"].as_array().unwrap().len(),
        8 * EACH
    );
}
