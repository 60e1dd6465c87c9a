//! Dev and test sentences stay out of training and pre-training.

use blocks_manifest::sha256_hex;

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines};

fn trained_on(sandbox: &Sandbox, name: &str, key: &str) -> String {
    sandbox.manifest(name).training.unwrap().data[key].clone()
}

#[test]
fn pretraining_leaves_out_the_workspaces_dev_and_test_sentences() {
    let sandbox = Sandbox::with_task();
    let disguised = lines(0, 600..660).to_uppercase().replace('\n', "!\n");
    sandbox.write("data/mono.it.txt", disguised + &lines(0, 660..700));
    assert_contains(
        &sandbox.ok("pretrain it --max-steps 0").stderr,
        "dev or test set: 60",
    );
    assert_eq!(
        trained_on(&sandbox, "it-encoder", "text"),
        sha256_hex(lines(0, 660..700).as_bytes())
    );
}

#[test]
fn one_command_leaves_its_dev_and_test_sentences_out_of_every_stage() {
    let sandbox = Sandbox::new();
    for (stem, numbers) in [
        ("train", 0..60),
        ("dev", 40..50),
        ("test", 50..60),
        ("mono", 30..70),
    ] {
        sandbox.write_pairs(stem, numbers);
    }
    let data =
        "--train train.it train.de --dev dev.it dev.de --test test.it test.de --mono de mono.de";
    sandbox.ok(&format!("compose --src it --tgt de {data} {QUICK}"));
    assert_eq!(
        trained_on(&sandbox, "it-de", "source"),
        sha256_hex(lines(0, 0..40).as_bytes())
    );
    let german = lines(1, (30..40).chain(60..70).chain(0..30));
    assert_eq!(
        trained_on(&sandbox, "de-decoder", "text"),
        sha256_hex(german.as_bytes())
    );
}

#[test]
fn a_dev_set_is_held_out_of_sentences_that_the_blocks_have_not_seen() {
    let sandbox = Sandbox::new();
    sandbox.write_pairs("train", 0..100);
    sandbox.write("it.txt", lines(0, 0..50));
    sandbox.write("de.txt", lines(1, 40..90));
    sandbox.ok("pretrain it --text it.txt --max-steps 1");
    sandbox.ok("pretrain de --text de.txt --max-steps 1");
    let compose = format!("compose --src it --tgt de --train train.it train.de {QUICK} --force");
    assert_contains(
        &sandbox.ok(&compose).stderr,
        "10 training pairs are held out",
    );
    assert_eq!(
        trained_on(&sandbox, "it-de", "source"),
        sha256_hex(lines(0, 0..90).as_bytes())
    );

    sandbox.write_pairs("test", 85..95);
    let run = sandbox.ok(&format!("{compose} --test test.it test.de"));
    assert_contains(&run.stderr, "5 of the 10 test pairs");
    sandbox.write_pairs("other", 0..10);
    let evaluated = sandbox.ok("evaluate it-de --test other.it other.de --beam 1");
    assert_contains(
        &evaluated.stderr,
        "10 of the 10 test pairs have a sentence that was seen",
    );
}
