//! Making, finding and listing a workspace.

use std::io;

use crate::common::{Output, Sandbox, assert_contains};
use crate::fixture::{TOY, Toy};

#[test]
fn init_makes_a_workspace_and_never_overwrites() {
    let sandbox = Sandbox::empty();
    sandbox.write("new/manifests/it.toml", "mine");
    let output = sandbox.ok("init new");
    assert_contains(
        &output.stderr,
        "blocks compose --src it --tgt de --il ffn512",
    );
    assert_eq!(output.stdout, "");
    assert_eq!(sandbox.read("new/manifests/it.toml"), "mine");
    for path in [
        "manifests/ro.toml",
        "data/sample",
        "blocks",
        "registry",
        ".gitignore",
    ] {
        assert!(sandbox.path("new").join(path).exists(), "{path}");
    }
    assert_eq!(sandbox.json("init new")["created"], serde_json::json!([]));
}

#[test]
fn the_workspace_is_found_from_a_folder_inside_it() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    let output = Output::of(
        sandbox
            .command("info it-encoder")
            .current_dir(sandbox.path("manifests")),
    );
    assert_contains(&output.stdout, "it-encoder (from ../blocks/it-encoder)");
}

#[test]
fn without_a_workspace_the_hint_is_init() {
    let stderr = Sandbox::empty().fail("list");
    assert!(stderr.starts_with("error: no workspace in "), "{stderr}");
    assert!(
        stderr.ends_with("\nhint: run `blocks init` to make one here\n"),
        "{stderr}"
    );
}

#[test]
fn list_shows_every_place_and_passes_over_a_broken_block() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    Toy {
        name: "ro-toy",
        sample: true,
        ..TOY
    }
    .write(&sandbox);
    sandbox.write("blocks/broken/block.toml", "");
    let output = sandbox.ok("list");
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let rows: Vec<_> = output.stdout.lines().map(words).collect();
    assert_eq!(
        rows[..5],
        [
            "NAME VERSION WHERE ROLE LANGUAGES SIZE",
            "it-encoder 0.1.0 workspace encoder it 3.55 kB",
            "ro-toy - workspace encoder ro 3.55 kB (sample)",
            "it-encoder 0.1.0 published encoder it 3.55 kB",
            "hf:FacebookAI/roberta-base e2da8e2 available encoder en 498.82 MB (MIT)",
        ]
    );
    assert_contains(&output.stderr, "warning: the manifest of broken");
    assert_eq!(sandbox.json("list")["published"][0]["languages"][0], "it");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = Output::of(sandbox.command("list --json").stdout(writer));
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
}
