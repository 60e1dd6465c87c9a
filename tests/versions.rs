//! What version numbers promise, and yanking.

use std::fs;

use crate::common::{Sandbox, assert_contains};
use crate::fixture::{DECODER, NEW_TOKENIZER, RETRAINED, TOY, Toy};

#[test]
fn a_version_that_understates_the_change_is_refused() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "--version 1.2.0");
    for (toy, change) in [
        (NEW_TOKENIZER, "its tokenizer differs"),
        (Toy { hidden: 16, ..TOY }, "its width differs"),
        (Toy { filter: 16, ..TOY }, "its architecture differs"),
    ] {
        toy.write(&sandbox);
        for version in ["1.2.1", "1.3.0", "1.0.0", "1.3.0-rc.1"] {
            let refusal = sandbox.fail(&format!("publish it-encoder --version {version}"));
            assert_contains(&refusal, change);
            assert_contains(&refusal, "to take 2.0.0");
        }
    }
    assert_eq!(NEW_TOKENIZER.publish(&sandbox, "--version 2.0.0"), "2.0.0");
    assert_eq!(RETRAINED.publish(&sandbox, "--version 1.2.1"), "1.2.1");
}

#[test]
fn a_pre_release_promises_nothing() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "--version 1.0.0-rc.1");
    assert_eq!(NEW_TOKENIZER.publish(&sandbox, "--version 1.0.0"), "1.0.0");
}

#[test]
fn a_yanked_version_serves_only_those_who_pinned_it() {
    let sandbox = Sandbox::new();
    for toy in [TOY, RETRAINED, DECODER] {
        toy.publish(&sandbox, "");
    }
    fs::remove_dir_all(sandbox.path("blocks/it-encoder")).unwrap();
    assert_eq!(sandbox.json("yank it-encoder@0.1.1")["changed"], true);
    assert_eq!(sandbox.json("yank it-encoder@0.1.1")["changed"], false);
    assert_contains(&sandbox.ok("list").stdout, "(yanked)");
    sandbox.ok("gc");

    for (reference, version) in [
        ("it", "0.1.0"),
        ("it-encoder", "0.1.0"),
        ("it-encoder@^0.1", "0.1.0"),
        ("it-encoder@0.1.1", "0.1.1"),
    ] {
        let output = sandbox.ok(&format!("compose --src {reference} --tgt de --max-steps 0"));
        assert_eq!(
            sandbox.manifest("it-de").parents[0].version.to_string(),
            version
        );
        assert_eq!(
            output.stderr.contains("has been yanked"),
            version == "0.1.1"
        );
    }

    sandbox.ok("yank it-encoder@0.1.0");
    assert_contains(
        &sandbox.fail("info it-encoder"),
        "0.1.0 (yanked), 0.1.1 (yanked)",
    );
    sandbox.ok("yank it-encoder@0.1.1 --undo");
    assert_eq!(sandbox.json("info it-encoder")["version"], "0.1.1");
}

#[test]
fn a_yanked_version_is_never_given_to_other_content() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    sandbox.ok("yank it-encoder@0.1.0");
    assert_contains(&sandbox.ok("publish it-encoder").stderr, "has been yanked");
    RETRAINED.write(&sandbox);
    assert_contains(
        &sandbox.fail("publish it-encoder --version 0.1.0"),
        "other content",
    );
    assert_eq!(RETRAINED.publish(&sandbox, ""), "0.1.1");
}

#[test]
fn yank_takes_one_published_version() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    for reference in ["it-encoder", "it-encoder@^0.1", "it-encoder@0.2.0"] {
        let refusal = sandbox.fail(&format!("yank {reference}"));
        assert_contains(&refusal, "published versions: 0.1.0\n");
    }
}

#[test]
fn an_index_stays_in_the_oldest_format_that_holds_it() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    assert_contains(&sandbox.read("registry/index.json"), r#""format": 1"#);
    sandbox.ok("yank it-encoder@0.1.0");
    assert_contains(&sandbox.read("registry/index.json"), r#""format": 2"#);
}
