//! What a release stored opens in every later one. The files in `tests/stored/` never change.

use std::path::Path;

use crate::common::{Sandbox, assert_contains};

/// Checks the stored registry's translator `it-de`.
fn open(registry: &str, digest: &str, translation: String) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored");
    sandbox.set("BLOCKS_REGISTRY", stored.join(registry));
    sandbox.write("input.txt", "Il principe.\n");
    sandbox.ok("verify");
    assert_contains(&sandbox.ok("info it-de").stdout, digest);
    let output = sandbox.ok("translate it-de input.txt --beam 1 --device cpu");
    assert_eq!(output.stdout, translation + "\n");
    sandbox
}

#[test]
fn a_registry_and_a_translator_of_format_1_still_open() {
    let digest = "5d373f945c6b48892402d94d760061dcb08c22a8e1a98e7dc193e882eedf78ec";
    // PyTorch's greedy output on these random weights.
    let translation = ["Königin"; 25].join(" ") + &"den".repeat(37);
    open("registry-1", digest, translation);
}

#[test]
fn a_registry_of_format_2_with_imported_and_yanked_blocks_still_opens() {
    let digest = "090c6d88637bb302192566c584babf3ebed10e46b37f95196f1733606e97aabe";
    // transformers' greedy output on these random weights.
    let sandbox = open("registry-2", digest, "ot".repeat(59));
    let encoder = sandbox.json("info tester/t5-encoder@0.1.0");
    assert_eq!(encoder["yanked"], true);
    assert_eq!(encoder["source"], encoder["imported"]["source"]);
    sandbox.ok("compose --like it-de");
    assert_eq!(sandbox.manifest("it-de").digest(), digest);
}
