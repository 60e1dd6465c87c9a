//! The sample serves when there is no other text, and never touches a run on other text.

use crate::common::{Sandbox, assert_contains};
use crate::task::QUICK;

#[test]
fn publishing_a_missing_block_builds_it_and_marks_it_as_the_samples() {
    let sandbox = Sandbox::new();
    assert_contains(
        &sandbox.ok("publish ro-encoder --dry-run").stderr,
        "would pre-train",
    );
    assert!(!sandbox.has_block("ro-encoder"));
    let published = sandbox.json("publish ro-encoder");
    assert_eq!(published["version"], "0.1.0-sample.1");
    assert!(sandbox.manifest("ro-encoder").training.unwrap().dev_loss < 1.5);
}

#[test]
fn sample_blocks_neither_enter_a_real_run_nor_stand_in_its_way() {
    let (sandbox, compose) = (Sandbox::new(), format!("compose --src it --tgt de {QUICK}"));
    assert_contains(&sandbox.ok(&compose).stderr, "synthetic sample");
    sandbox.ok("publish it-encoder");
    assert!(sandbox.manifest("it-de").sample);

    sandbox.write_pairs("mine", 0..50);
    let named = sandbox.fail("compose --src it-encoder --tgt de --train mine.it mine.de");
    assert_contains(&named, "trained on the synthetic sample");
    let run = sandbox.ok(&format!("{compose} --train mine.it mine.de"));
    assert!(!run.stderr.contains("sample"), "{}", run.stderr);
    for name in [
        "it-encoder",
        "it-decoder",
        "de-encoder",
        "de-decoder",
        "it-de",
    ] {
        assert!(!sandbox.manifest(name).sample, "{name}");
    }
    assert_eq!(sandbox.manifest("it-de").scores, None);

    sandbox.ok("publish it-de");
    assert_contains(
        &sandbox.fail(&format!("{compose} --force")),
        "blocks/it-de was made from real text",
    );
    assert_contains(&sandbox.fail("pretrain it --force"), "--text FILE");
    std::fs::remove_dir_all(sandbox.path("blocks/it-de")).unwrap();
    sandbox.ok(&compose);
    assert_contains(&sandbox.ok("info it-de").stdout, "it-de@0.1.0");
}

#[test]
fn any_text_of_the_users_turns_the_sample_off() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.txt", "uno\ndue\n");
    assert_contains(
        &sandbox.fail("compose --src it --tgt de --mono it mine.txt"),
        "no training pairs for it-de",
    );
    let mixed = sandbox.fail("pretrain it --text mine.txt --text data/sample/mono.it.txt");
    assert_contains(&mixed, "never mixes");
    sandbox.write("data/misnamed.txt", "uno\n");
    assert_contains(&sandbox.fail("compose --src it --tgt de"), "train.it-de.it");
    assert_contains(&sandbox.fail("pretrain it"), "mono.it.txt");
}

#[test]
fn the_sample_is_still_the_sample_when_it_is_named() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json("pretrain en --data data/sample --max-steps 0")["sample"],
        true
    );
}
