//! What a release stored opens in every later one. The files in `tests/stored/` never change.

use std::path::{Path, PathBuf};

use crate::common::{Sandbox, assert_contains};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/stored")
        .join(name)
}

/// Checks the stored registry's translator `it-de`.
fn open(registry: &str, digest: &str, translation: String) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("BLOCKS_REGISTRY", stored(registry));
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

#[test]
fn a_checkpoint_of_format_1_still_resumes() {
    let mut sandbox = Sandbox::new();
    sandbox.set("BLOCKS_REGISTRY", stored("registry-2"));
    sandbox.write("train.tsv", "uno\teins\ndue\tzwei\ntre\tdrei\n");
    sandbox.write("dev.tsv", "sei\tsechs\n");
    let place = "blocks/.checkpoints/compose.it-de/translator.it-de.safetensors";
    sandbox.write(place, std::fs::read(stored("checkpoint-1")).unwrap());
    // At this rate the weights stay random, and only the optimiser's state grows.
    let resumed = sandbox.ok(
        "compose --like it-de --train train.tsv --dev dev.tsv --max-steps 200 --learning-rate 0 \
         --optimizer muon --batch-tokens 16 --patience 99 --beam 1 --device cpu",
    );
    assert_contains(&resumed.stderr, "Resuming it-de after step 51 of 200");
    assert_eq!(sandbox.manifest("it-de").training.unwrap().steps, 200);
}
