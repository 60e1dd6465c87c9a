//! Publishing, versions, and finding a block again.

use std::fs;

use blocks_manifest::{Block, WEIGHTS_FILE};

use crate::common::{Sandbox, assert_contains};
use crate::fixture::{NEW_TOKENIZER, RETRAINED, TOY, Toy, flip_byte};

const SAMPLE: Toy = Toy {
    sample: true,
    ..TOY
};

fn version_of(sandbox: &Sandbox, reference: &str) -> serde_json::Value {
    sandbox.json(&format!("info {reference}"))["version"].take()
}

fn stored(sandbox: &Sandbox, hash: &str) -> std::path::PathBuf {
    sandbox.path("registry/files").join(hash)
}

#[test]
fn new_weights_are_compatible_and_a_new_interface_is_not() {
    let sandbox = Sandbox::new();
    let versions = [TOY, RETRAINED, NEW_TOKENIZER].map(|toy| toy.publish(&sandbox, ""));
    assert_eq!(versions, ["0.1.0", "0.1.1", "0.2.0"]);
    assert_eq!(version_of(&sandbox, "it-encoder@^0.1"), "0.1.1");
    assert_eq!(version_of(&sandbox, "it-encoder@0.1.0"), "0.1.0");
    assert_contains(
        &sandbox.fail("info it-encoder@^1"),
        "published versions: 0.1.0, 0.1.1, 0.2.0",
    );
    sandbox.ok("verify");
}

#[test]
fn a_published_version_never_changes() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "--version 1.0.0");
    let index = sandbox.read("registry/index.json");
    for command in [
        "publish it-encoder",
        "publish blocks/it-encoder --version 1.0.0",
    ] {
        assert_contains(&sandbox.ok(command).stderr, "Unchanged it-encoder@1.0.0");
    }
    RETRAINED.write(&sandbox);
    assert_contains(
        &sandbox.fail("publish it-encoder --version 1.0.0"),
        "already published, with other content",
    );
    assert_eq!(sandbox.read("registry/index.json"), index);
}

#[test]
fn ambiguous_and_reserved_versions_are_refused() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    for (version, reason) in [
        ("1.0.0+a", "`+build`"),
        ("0.0.0", "not published"),
        ("1.0.0-sample.1", "trained on the sample"),
    ] {
        assert_contains(
            &sandbox.fail(&format!("publish it-encoder --version {version}")),
            reason,
        );
    }
}

#[test]
fn sample_blocks_never_block_shift_or_outrank_real_ones() {
    let sandbox = Sandbox::new();
    assert_eq!(SAMPLE.publish(&sandbox, ""), "0.1.0-sample.1");
    assert_eq!(
        Toy {
            weight: 2.0,
            ..SAMPLE
        }
        .publish(&sandbox, ""),
        "0.1.0-sample.2"
    );
    for _ in 0..2 {
        assert_eq!(
            SAMPLE.publish(&sandbox, "--version 3.0.0"),
            "3.0.0-sample.1"
        );
    }
    assert_contains(
        &sandbox.fail("publish it-encoder --version 3.0.0-rc.1"),
        "only be the pre-release `sample`",
    );
    assert_eq!(TOY.publish(&sandbox, ""), "0.1.0");
    fs::remove_dir_all(sandbox.path("blocks/it-encoder")).unwrap();
    assert_eq!(version_of(&sandbox, "it-encoder"), "0.1.0");
    assert_eq!(
        version_of(&sandbox, "it-encoder@0.1.0-sample.2"),
        "0.1.0-sample.2"
    );
}

#[test]
fn a_name_means_the_workspace_block_with_its_published_version() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    assert_contains(
        &sandbox.ok("info it-encoder").stdout,
        "it-encoder@0.1.0 (from blocks/it-encoder)",
    );
    RETRAINED.write(&sandbox);
    assert_eq!(version_of(&sandbox, "it-encoder"), "0.0.0");
}

#[test]
fn a_renamed_folder_publishes_under_its_new_name() {
    let sandbox = Sandbox::new();
    let digest = TOY.write(&sandbox).manifest.digest();
    fs::rename(
        sandbox.path("blocks/it-encoder"),
        sandbox.path("blocks/it-de"),
    )
    .unwrap();
    sandbox.ok("publish it-de");
    assert_eq!(sandbox.json("info it-de@^0.1")["digest"], digest);
}

#[test]
fn a_bad_reference_says_what_would_work() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    for (command, part) in [
        ("info it-encodr", "blocks at hand: it-encoder"),
        ("publish it-encodr", "blocks to publish: it-encoder"),
        ("publish it-encoder@1.0.0", "--version"),
        ("info it-encoder@x.y", "not a version requirement"),
        ("info ./nowhere", "has no block.toml"),
        ("info hf:gpt2", "write `hf:OWNER/REPO`"),
        ("info owner/repo", "written `hf:owner/repo`"),
    ] {
        assert_contains(&sandbox.fail(command), part);
    }
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(TOY.publish(&sandbox, "--dry-run"), "0.1.0");
    assert_eq!(fs::read_dir(sandbox.path("registry")).unwrap().count(), 1);
}

#[test]
fn damaged_and_diverged_weights_stay_out() {
    let sandbox = Sandbox::new();
    for command in ["publish it-encoder", "publish it-encoder --dry-run"] {
        flip_byte(&TOY.write(&sandbox).path(WEIGHTS_FILE));
        assert_contains(
            &sandbox.fail(command),
            "model.safetensors of it-encoder is damaged",
        );
        for weight in [f32::NAN, f32::INFINITY] {
            Toy { weight, ..TOY }.write(&sandbox);
            assert_contains(&sandbox.fail(command), "holds NaN or infinity");
        }
    }
    assert_eq!(
        fs::read_dir(sandbox.path("registry/files"))
            .unwrap()
            .count(),
        0
    );
    assert!(!sandbox.path("registry/files/.incoming").exists());
}

#[test]
fn verify_finds_damage_in_the_store_and_publishing_again_mends_it() {
    let sandbox = Sandbox::new();
    let Block { manifest, .. } = TOY.write(&sandbox);
    let published = sandbox.json("publish it-encoder");
    for (file, hash) in [
        (WEIGHTS_FILE, manifest.files[WEIGHTS_FILE].sha256.as_str()),
        ("block.toml", published["manifest"].as_str().unwrap()),
    ] {
        flip_byte(&stored(&sandbox, hash));
        assert_contains(
            &sandbox.fail("verify"),
            &format!("{file} of it-encoder@0.1.0 is damaged"),
        );
        assert_contains(&sandbox.ok("publish it-encoder").stderr, "Mended");
        sandbox.ok("verify");
    }
}

#[test]
fn what_a_killed_publish_left_is_cleared() {
    let sandbox = Sandbox::new();
    sandbox.write("registry/files/.incoming/model.safetensors", "half");
    assert_eq!(TOY.publish(&sandbox, ""), "0.1.0");
    assert!(!sandbox.path("registry/files/.incoming").exists());
}

#[test]
fn tensors_must_be_those_that_the_manifest_describes() {
    let sandbox = Sandbox::new();
    let other = Toy { filter: 9, ..TOY };
    let dir = sandbox.path("blocks/it-encoder");
    Block::write(&dir, TOY.manifest(), |dir| other.write_files(dir)).unwrap();
    for command in ["publish it-encoder", "verify"] {
        assert_contains(&sandbox.fail(command), "is F32 [8, 9], not F32 [8, 8]");
    }
}

#[test]
fn a_folder_taken_for_a_registry_keeps_what_it_holds() {
    let sandbox = Sandbox::new();
    let files = ["mail/incoming/a.txt", "mail/files/b.txt", "mail/lock"];
    files.iter().for_each(|file| sandbox.write(file, "mine"));
    TOY.publish(&sandbox, "--registry mail");
    sandbox.ok("gc --registry mail");
    assert_eq!(files.map(|file| sandbox.read(file)), ["mine"; 3]);
}

#[test]
fn a_lost_index_loses_no_version() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    RETRAINED.publish(&sandbox, "");
    let before = sandbox.json("list")["published"].take();
    fs::remove_file(sandbox.path("registry/index.json")).unwrap();
    assert_eq!(sandbox.json("list")["published"], before);
    assert_contains(&sandbox.fail("verify"), "has files and no index");
    assert_eq!(NEW_TOKENIZER.publish(&sandbox, ""), "0.2.0");
    assert_eq!(sandbox.json("gc")["bytes"], 0);
    assert_eq!(
        sandbox.json("verify")["blocks"].as_array().unwrap().len(),
        4
    );
}

#[test]
fn a_named_registry_needs_no_workspace() {
    let (author, mut user) = (Sandbox::new(), Sandbox::empty());
    TOY.publish(&author, "");
    user.set("BLOCKS_REGISTRY", author.path("registry"));
    for command in [
        "compose --src it --tgt de --check",
        "list",
        "info it-encoder",
        "pairs",
        "verify",
        "gc",
        "yank it-encoder@0.1.0",
    ] {
        user.ok(command);
    }
    assert_eq!(fs::read_dir(user.path("")).unwrap().count(), 0);
    assert_contains(
        &user.ok("list --registry typo").stderr,
        "typo does not exist",
    );
}

#[test]
fn an_index_that_cannot_be_read_is_never_overwritten() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    for (index, reason) in [
        ("{", "is damaged"),
        (r#"{"format": 3, "shards": []}"#, "newer release"),
    ] {
        sandbox.write("other/index.json", index);
        assert_contains(&sandbox.fail("publish it-encoder --registry other"), reason);
        assert_eq!(sandbox.read("other/index.json"), index);
    }
}
