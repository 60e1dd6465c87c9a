//! What a release stored opens in every later one. The files in `tests/stored/` never change.

use std::path::Path;

use crate::common::{Output, Sandbox, assert_contains};

#[test]
fn a_registry_and_a_translator_of_format_1_still_open() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "Il principe.\n");
    let registry = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored/registry-1");
    let run = |args| {
        let output = Output::of(sandbox.command(args).env("BLOCKS_REGISTRY", &registry));
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout
    };
    run("verify");
    assert_contains(
        &run("info it-de"),
        "5d373f945c6b48892402d94d760061dcb08c22a8e1a98e7dc193e882eedf78ec",
    );
    // PyTorch's greedy output on these random weights.
    let expected = format!("{}{}\n", ["Königin"; 25].join(" "), "den".repeat(37));
    assert_eq!(
        run("translate it-de input.txt --beam 1 --device cpu"),
        expected
    );
}
