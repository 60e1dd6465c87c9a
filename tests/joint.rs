//! `blocks pretrain A+B`, and composing its blocks.

use blocks_manifest::{Block, WEIGHTS_FILE, WeightsFile};
use blocks_mock_hub::MockHub;

use crate::common::{Sandbox, assert_contains};
use crate::hub::{REPO, TO};
use crate::task::{QUICK, lines, pair};

const PRETRAIN: &str = "pretrain it+de --dict words.txt";
const COMPOSE: &str = "compose --src it+de --tgt it+de --il none";

fn with_dictionary() -> Sandbox {
    let sandbox = Sandbox::with_task();
    sandbox.write_dictionary("words.txt", 8);
    sandbox
}

fn has_own_embeddings(sandbox: &Sandbox, name: &str) -> bool {
    let block = Block::open(&sandbox.path("blocks").join(name)).unwrap();
    let weights = WeightsFile::open(&block.path(WEIGHTS_FILE)).unwrap();
    weights.tensors().contains_key("decoder.embedding.types")
}

#[test]
fn a_pair_learns_the_dictionary_and_then_translates_both_ways() {
    let sandbox = with_dictionary();
    let run = sandbox.json(&format!("{PRETRAIN} --mix 1,0,0 --max-steps 120"));
    assert!(
        run["accuracy"].as_f64() > Some(95.0) && run["perplexity"].as_f64() < Some(1.4),
        "{run}"
    );
    assert_eq!(
        run["coverage"],
        serde_json::json!({"it": 100.0, "de": 100.0})
    );
    for (flag, name, from) in [("", "it-de", 0), ("--reverse", "de-it", 1)] {
        let run = sandbox.json(&format!("{COMPOSE} {flag} --max-steps 200"));
        assert!(run["bleu"].as_f64() > Some(90.0), "{run}");
        let translated = sandbox.run_with_input(&format!("translate {name}"), &pair(5)[from]);
        assert_eq!(translated.stdout.trim(), pair(5)[1 - from]);
    }
    let digest = sandbox.manifest("de-it").digest();
    sandbox.ok("compose --like de-it --name again");
    assert_eq!(sandbox.manifest("again").digest(), digest);
}

#[test]
fn manifests_name_the_pair_and_the_dictionary_and_the_blocks_travel() {
    let hub = MockHub::start();
    let [author, user] = [(); 2].map(|()| with_dictionary().on(&hub));
    author.ok(&format!(
        "{PRETRAIN} --sample-rate 2 --max-steps 2 --license MIT"
    ));
    let manifest = author.manifest("it+de-decoder");
    let (side, run) = (manifest.decoder.unwrap(), manifest.training.unwrap());
    assert_eq!(side.pair.unwrap(), ["it", "de"]);
    assert_eq!(
        (
            run.objective.as_str(),
            run.information.as_deref(),
            run.sample_rate
        ),
        ("bdlm", Some("translation"), Some(2.0))
    );
    assert_contains(
        &author.ok("info it+de-encoder").stdout,
        &run.data["dictionary"][..12],
    );
    user.write_dictionary("words.txt", 7);
    user.ok(&format!("{PRETRAIN} --max-steps 0 --name smaller"));
    assert_ne!(
        user.manifest("smaller-encoder").training.unwrap().data["dictionary"],
        run.data["dictionary"]
    );

    for role in ["encoder", "decoder"] {
        author.ok(&format!("publish it+de-{role} {TO}"));
    }
    author.ok(&format!("{COMPOSE} {QUICK}"));
    user.ok(&format!(
        "compose --src hf:{REPO} --tgt hf:{REPO}/it+de-decoder --il none {QUICK}"
    ));
    assert_eq!(
        user.manifest("it-de").digest(),
        author.manifest("it-de").digest()
    );
    // A language never means a pair's block.
    assert_contains(
        &author.ok("compose --src it --tgt de --dry-run").stderr,
        "it-encoder: it will be pre-trained",
    );
}

#[test]
fn embeddings_stay_shared_only_between_halves_that_start_and_train_alike() {
    let sandbox = with_dictionary();
    sandbox.ok(&format!("{PRETRAIN} --max-steps 1"));
    sandbox.ok("pretrain it+de --objective tlm --max-steps 1 --name other");
    assert!(has_own_embeddings(&sandbox, "it+de-decoder"));
    for (flags, has_own) in [
        ("--tgt it+de", false),
        ("--tgt it+de --init rnd2rnd", false),
        ("--tgt it+de --freeze encoder", true),
        ("--tgt it+de --init enc2enc", true),
        ("--tgt it+de --init rnd2dec", true),
        ("--tgt other-decoder", true),
    ] {
        sandbox.ok(&format!(
            "compose --src it+de {flags} {QUICK} --name m --force"
        ));
        assert_eq!(has_own_embeddings(&sandbox, "m"), has_own, "{flags}");
        assert_eq!(sandbox.manifest("m").languages(), ["it", "de"]);
    }
    sandbox.ok(&format!("compose --src it+de --tgt de {QUICK}"));
}

#[test]
fn the_wrong_direction_is_refused() {
    let sandbox = with_dictionary();
    sandbox.ok(&format!("{PRETRAIN} --max-steps 0"));
    sandbox.write("a.txt", lines(0, 0..600));
    sandbox.write("b.txt", lines(1, 0..600));
    for flags in ["--train b.txt a.txt", "--train a.txt b.txt --reverse"] {
        assert_contains(
            &sandbox.fail(&format!("{COMPOSE} {flags} --keep-all-pairs")),
            "learned as its other language",
        );
    }
    sandbox.ok(&format!(
        "{COMPOSE} --train b.txt a.txt --reverse --dry-run"
    ));
    assert_contains(
        &sandbox.fail("compose --src it+de --tgt de --reverse"),
        "`de` into itself",
    );
}

#[test]
fn monolingual_text_is_enough_and_dev_and_test_sentences_stay_out() {
    let sandbox = Sandbox::new();
    sandbox.write_dictionary("words.txt", 8);
    sandbox.write_pairs("data/test.it-de", 0..30);
    sandbox.write("data/mono.it.txt", lines(0, 0..200));
    sandbox.write("german.txt", lines(1, 20..300));
    let said = sandbox
        .ok(&format!("{PRETRAIN} --mono de german.txt --max-steps 1"))
        .stderr;
    // A tenth of what is left of each is the dev set.
    assert_contains(&said, "396 sentences");
    sandbox.write_pairs("data/train.it-de", 400..500);
    let said = sandbox.ok(&format!("{COMPOSE} {QUICK}")).stderr;
    assert!(!said.contains("seen in training"), "{said}");
}

#[test]
fn the_preset_has_the_papers_shape_and_settings() {
    let sandbox = with_dictionary();
    sandbox.ok(&format!("{PRETRAIN} --preset bdlm --max-steps 3"));
    assert!(
        !sandbox
            .ok(&format!("{COMPOSE} --preset bdlm --dry-run"))
            .stderr
            .contains("warning")
    );
    let run = sandbox.json(&format!(
        "{COMPOSE} --preset bdlm --max-epochs 1 --max-pairs 64"
    ));
    assert_eq!(run["steps"], 4);
    assert!(run["dev_accuracy"].is_f64());
    assert_contains(run["signature"].as_str().unwrap(), "case:lc");
    for subject in ["it+de", "it-de"] {
        assert!(
            sandbox
                .metrics(subject)
                .iter()
                .all(|point| point["learning_rate"] == 1e-4)
        );
    }
    let stack = sandbox.manifest("it-de").decoder.unwrap().architecture;
    assert_eq!(
        [stack.layers, stack.hidden, stack.heads, stack.filter],
        [6, 128, 8, 128]
    );
    let decoding = stack.decoding.unwrap();
    assert!(decoding.shared_embeddings && !decoding.tied_output);
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    let sandbox = with_dictionary();
    for (command, cause) in [
        ("pretrain it+de", "needs a dictionary"),
        ("pretrain it+it --objective mlm", "one language twice"),
        ("pretrain it+de --objective denoise", "is for one language"),
        (
            "pretrain it+de --objective mlm --mix 1,1,1",
            "are for the objective `bdlm`",
        ),
        (
            "pretrain it+de --objective mlm --text words.txt",
            "--mono it FILE",
        ),
        (
            "pretrain it+de --objective mlm --name de",
            "cannot be named `de`",
        ),
        ("pretrain it+ro --objective tlm", "needs training pairs"),
        (
            "pretrain it+de --dict words.txt --mix 0,0,0",
            "not all zero",
        ),
        (
            "pretrain it+de --dict words.txt --information pos",
            "has no `pos` entries",
        ),
        ("pretrain it --dict words.txt", "blocks pretrain it+LANG"),
        (
            "compose --src it --tgt de --preset bdlm",
            "is for a pair of languages",
        ),
        ("compose --src it --tgt de --reverse", "neither half is one"),
    ] {
        assert_contains(&sandbox.fail(command), cause);
    }
    assert!(!sandbox.has_block("it+de-encoder"));
}
