//! Translators and their parents: licences, composing again, directions, and what `gc` keeps.

use std::fs;

use blocks_manifest::WEIGHTS_FILE;
use serde_json::json;

use crate::common::{Sandbox, assert_contains};
use crate::fixture::{DECODER, RETRAINED, TOY, Toy, flip_byte};
use crate::task::QUICK;

const JOIN: &str = "compose --src it --tgt de --max-steps 0";

#[test]
fn a_translator_shows_the_licences_of_its_parents() {
    let sandbox = Sandbox::new();
    let license = Some("CC-BY-NC-4.0");
    Toy { license, ..TOY }.publish(&sandbox, "");
    DECODER.write(&sandbox);
    sandbox.ok(&format!("{JOIN} --license mit"));
    assert_contains(
        &sandbox.ok("publish it-de").stderr,
        "de-decoder is not published",
    );
    let info = sandbox.ok("info it-de@0.1.0").stdout;
    for part in [
        "MIT",
        "CC-BY-NC-4.0 (it-encoder@0.1.0)",
        "not stated (de-decoder)",
    ] {
        assert_contains(&info, part);
    }
}

#[test]
fn a_licence_must_be_spdx() {
    let sandbox = Sandbox::new();
    let license = Some("free");
    Toy { license, ..TOY }.write(&sandbox);
    for command in ["publish it-encoder", "pretrain it --license free"] {
        assert_contains(&sandbox.fail(command), "not an SPDX licence expression");
    }
}

#[test]
fn a_manifest_composes_its_model_again_after_the_parents_have_moved_on() {
    let sandbox = Sandbox::with_task();
    let settings = "--il ffn64 --max-steps 3 --seed 7 --optimizer adam --batch-tokens 100 --beam 1";
    sandbox.ok(&format!("compose --src it --tgt de {settings}"));
    sandbox.ok("publish de-decoder");
    sandbox.ok("yank de-decoder@0.1.0");
    for language in ["it", "de"] {
        let text = format!("--text data/train.it-de.{language}");
        sandbox.ok(&format!("pretrain {language} {text} --max-steps 1 --force"));
    }
    sandbox.ok("gc");

    sandbox.ok("compose --like it-de --name again --beam 1");
    let [first, again] = ["it-de", "again"].map(|name| sandbox.manifest(name));
    assert_eq!((first.files, first.training), (again.files, again.training));

    sandbox.write_pairs("other", 0..50);
    let other = format!("compose --like it-de --name other --train other.it other.de {QUICK}");
    assert_contains(
        &sandbox.ok(&other).stderr,
        "not the pairs that the original",
    );

    for name in ["it-de", "again", "other"] {
        assert_eq!(
            fs::read_dir(sandbox.path("blocks/.parents"))
                .unwrap()
                .count(),
            1
        );
        fs::remove_dir_all(sandbox.path("blocks").join(name)).unwrap();
        sandbox.ok("gc");
    }
    assert_eq!(
        fs::read_dir(sandbox.path("blocks/.parents"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn a_lost_parent_is_never_replaced_by_its_namesake() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    DECODER.write(&sandbox);
    sandbox.ok(JOIN);
    RETRAINED.write(&sandbox);
    assert_contains(
        &sandbox.fail("compose --like it-de"),
        "the parent it-encoder (digest",
    );
}

#[test]
fn a_flipped_byte_in_the_store_is_found_before_it_is_built_on() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    DECODER.write(&sandbox);
    let hash = &sandbox.manifest("it-encoder").files[WEIGHTS_FILE].sha256;
    flip_byte(&sandbox.path("registry/files").join(hash));
    let refusal = sandbox.fail("compose --src it-encoder@0.1.0 --tgt de --max-steps 0");
    assert_contains(&refusal, "model.safetensors of it-encoder@0.1.0 is damaged");
    assert_contains(&refusal, hash);
}

#[test]
fn a_check_reads_only_manifests() {
    let sandbox = Sandbox::new();
    for toy in [Toy { hidden: 16, ..TOY }, DECODER] {
        fs::remove_file(toy.write(&sandbox).path(WEIGHTS_FILE)).unwrap();
    }
    let check = "compose --src it --tgt de --check";
    assert_contains(&sandbox.ok(check).stdout, "bridged by the layer");
    assert_contains(
        &sandbox.fail(&format!("{check} --il none")),
        "writes 16 values",
    );
}

#[test]
fn pairs_lists_every_direction_and_which_are_trained() {
    let sandbox = Sandbox::with_task();
    for name in [
        "it-encoder",
        "it-decoder",
        "de-encoder",
        "de-decoder",
        "ro-encoder",
    ] {
        Toy { name, ..TOY }.write(&sandbox);
    }
    let name = "ro-decoder";
    Toy { name, ..TOY }.publish(&sandbox, "");
    fs::remove_dir_all(sandbox.path("blocks/ro-decoder")).unwrap();
    sandbox.ok(&format!("compose --src it --tgt de {QUICK}"));
    sandbox.ok("compose --src de --tgt ro --max-steps 0");

    let summary = || -> Vec<_> {
        let pairs = sandbox.json("pairs")["pairs"].take();
        let row = |it: &serde_json::Value| json!([it["source"], it["target"], it["trained"]]);
        pairs.as_array().unwrap().iter().map(row).collect()
    };
    assert_eq!(summary().len(), 3 * 2);
    let trained: Vec<_> = summary().into_iter().filter(|it| it[2] == true).collect();
    assert_eq!(trained, [json!(["it", "de", true])]);
    assert_contains(&sandbox.ok("pairs").stdout, "de-ro (not fine-tuned)");
    sandbox.ok("yank ro-decoder@0.1.0");
    assert!(!summary().contains(&json!(["it", "ro", false])));
}

#[test]
fn gc_removes_leftovers_and_nothing_else() {
    let sandbox = Sandbox::new();
    TOY.publish(&sandbox, "");
    RETRAINED.publish(&sandbox, "");
    let hash = "0".repeat(64);
    let leftovers = [
        format!("registry/files/{hash}"),
        "registry/files/.incoming/model.safetensors".to_owned(),
        "blocks/.writing-abc/model.safetensors".to_owned(),
        format!("blocks/.seen/{hash}"),
    ];
    leftovers.iter().for_each(|it| sandbox.write(it, "12345"));
    sandbox.write("registry/files/notes.txt", "mine");
    let left = || {
        leftovers
            .iter()
            .filter(|it| sandbox.path(it).exists())
            .count()
    };

    assert_eq!(
        (sandbox.json("gc --dry-run")["bytes"].take(), left()),
        (json!(20), 4)
    );
    assert_eq!((sandbox.json("gc")["bytes"].take(), left()), (json!(20), 0));
    assert_eq!(sandbox.read("registry/files/notes.txt"), "mine");
    sandbox.ok("verify");
}

#[test]
fn gc_removes_nothing_when_it_cannot_tell_what_is_in_use() {
    let sandbox = Sandbox::new();
    TOY.write(&sandbox);
    let release = sandbox.json("publish it-encoder");
    let store = sandbox.path("registry/files");
    flip_byte(&store.join(release["manifest"].as_str().unwrap()));
    assert_contains(
        &sandbox.fail("gc"),
        "block.toml of it-encoder@0.1.0 is damaged",
    );
    fs::remove_file(sandbox.path("registry/index.json")).unwrap();
    assert_contains(&sandbox.fail("gc"), "has files and no index");
    assert_eq!(fs::read_dir(store).unwrap().count(), 3);
}
