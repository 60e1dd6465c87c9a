//! A block's folder: how it is written, described and verified.

use std::{fs, io};

use blocks_manifest::{Block, MANIFEST_FILE, TOKENIZER_FILE, WEIGHTS_FILE};

use crate::common::{Sandbox, assert_contains};
use crate::fixture::{TOY, Toy, flip_byte};

#[test]
fn weights_get_ordinary_permissions() {
    let sandbox = Sandbox::new();
    let block = TOY.write(&sandbox);
    let permissions = |path| fs::metadata(path).unwrap().permissions();
    assert_eq!(
        permissions(block.path(WEIGHTS_FILE)),
        permissions(sandbox.path(".gitignore"))
    );
    assert_eq!(
        permissions(sandbox.path("blocks/it-encoder")),
        permissions(sandbox.path("blocks"))
    );
}

#[test]
fn a_failed_write_keeps_the_old_block_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    let full_disk = |_: &_| Err(io::ErrorKind::StorageFull.into());
    assert!(
        Block::write(
            &sandbox.path("blocks/it-encoder"),
            TOY.manifest(),
            full_disk
        )
        .is_err()
    );
    sandbox.ok("verify it-encoder");
    assert_eq!(fs::read_dir(sandbox.path("blocks")).unwrap().count(), 2);
}

#[test]
fn a_crash_in_the_middle_of_a_swap_keeps_the_old_block() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    let aside = sandbox.path("blocks/.it-encoder.replaced");
    fs::rename(sandbox.path("blocks/it-encoder"), &aside).unwrap();
    assert_contains(&sandbox.ok("verify").stderr, "Verified blocks/it-encoder");
    TOY.write(&sandbox);
    assert!(!aside.exists());
}

#[test]
fn info_describes_a_folder_with_no_workspace_and_no_weights() {
    let sandbox = Sandbox::empty();
    let block = Toy {
        sample: true,
        ..TOY
    }
    .write(&sandbox);
    fs::remove_file(block.path(WEIGHTS_FILE)).unwrap();
    let text = sandbox.ok("info blocks/it-encoder").stdout;
    assert_contains(&text, "it: 1 layer, hidden 8");
    assert_contains(&text, "synthetic sample");
    assert_eq!(
        sandbox.json("info ./blocks/it-encoder")["digest"],
        block.manifest.digest()
    );
}

#[test]
fn verify_names_every_damaged_file() {
    let sandbox = Sandbox::new();
    let block = TOY.write(&sandbox);
    flip_byte(&block.path(WEIGHTS_FILE));
    fs::write(block.path(TOKENIZER_FILE), "a").unwrap();
    Toy {
        name: "it-sound",
        ..TOY
    }
    .write(&sandbox);
    sandbox.write("blocks/broken/block.toml", "format = ");

    let stderr = sandbox.fail("verify");
    assert_contains(&stderr, "model.safetensors has SHA-256");
    assert_contains(&stderr, "tokenizer.json has 1 bytes; it should have");
    assert_contains(&stderr, "broken/block.toml");
    assert_contains(&stderr, "Verified blocks/it-sound");
    assert_contains(&stderr, "2 of 3 failed");
    assert_contains(&sandbox.run("verify --json").stdout, r#""ok":false"#);
}

#[test]
fn weights_are_bound_to_their_tokenizer() {
    let sandbox = Sandbox::new();
    Toy {
        trained_with: Some(["b", "a"]),
        ..TOY
    }
    .write(&sandbox);
    for command in ["verify", "publish it-encoder"] {
        assert_contains(
            &sandbox.fail(command),
            "model.safetensors is bound to the tokenizer",
        );
    }
}

#[test]
fn a_manifest_must_list_its_own_tokenizer() {
    let sandbox = Sandbox::new();
    let mut block = TOY.write(&sandbox);
    block.manifest.encoder.as_mut().unwrap().vocabulary.sha256 = "0".repeat(64);
    fs::write(block.path(MANIFEST_FILE), block.manifest.to_toml().unwrap()).unwrap();
    assert_contains(&sandbox.fail("verify"), "`encoder.vocabulary.sha256`");
}

#[test]
fn weights_must_be_safetensors() {
    let sandbox = Sandbox::new();
    let write = |dir: &std::path::Path| {
        fs::write(dir.join(WEIGHTS_FILE), "a pickle, perhaps")?;
        fs::write(dir.join(TOKENIZER_FILE), TOY.tokenizer())
    };
    Block::write(&sandbox.path("blocks/it-encoder"), TOY.manifest(), write).unwrap();
    assert_contains(&sandbox.fail("verify"), "is not a safetensors file");
}
