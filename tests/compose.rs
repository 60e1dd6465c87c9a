use std::fs;

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines};

const COMPOSE: &str = "compose --src it --tgt de";

/// The task, with blocks that are trained for a step.
fn with_blocks(german_flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_task();
    sandbox.ok("pretrain it --text data/train.it-de.it --max-steps 1");
    sandbox.ok(&format!(
        "pretrain de --text data/train.it-de.de --max-steps 1 {german_flags}"
    ));
    sandbox
}

#[test]
fn published_blocks_learn_a_task_and_the_model_names_them() {
    let sandbox = Sandbox::with_task();
    for (side, language, name) in [(0, "it", "it-encoder"), (1, "de", "de-decoder")] {
        sandbox.write(
            &format!("data/mono.{language}.txt"),
            lines(side, 1000..1600),
        );
        sandbox.ok(&format!("pretrain {language} --max-steps 40"));
        sandbox.ok(&format!("publish {name} --version 1.2.0"));
        fs::remove_dir_all(sandbox.path("blocks").join(name)).unwrap();
    }
    let run = sandbox.ok(&format!(
        "{COMPOSE} --il ffn512 --max-steps 200 --dropout 0.05"
    ));
    assert_contains(&run.stderr, "it-encoder@1.2.0, the newest published here");
    assert_contains(&run.stderr, "tokens/s");
    assert_contains(&run.stderr, "Next blocks translate it-de");
    assert!(
        !run.stderr.contains(['\r', '\x1b']) && !run.stderr.contains("warning"),
        "{}",
        run.stderr
    );

    let model = sandbox.manifest("it-de");
    let parents: Vec<_> = model.parents.iter().map(|parent| parent.label()).collect();
    assert_eq!(parents, ["it-encoder@1.2.0", "de-decoder@1.2.0"]);
    let bleu = model.scores.unwrap().bleu;
    assert!(bleu > 90.0, "{bleu}");
    assert_contains(&run.stdout, &format!("BLEU {bleu:.2}"));

    sandbox.ok("publish it-de");
    let test = "--test data/test.it-de.it data/test.it-de.de";
    let score = sandbox.ok(&format!("evaluate it-de@0.1.0 {test}")).stdout;
    assert_contains(&run.stdout, &score);
    sandbox.write(
        "output.txt",
        sandbox.ok("translate it-de data/test.it-de.it").stdout,
    );
    assert_eq!(
        sandbox.ok("score output.txt data/test.it-de.de").stdout,
        score
    );
}

#[test]
fn one_command_serves_languages_with_no_recipe() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", lines(0, 0..100));
    sandbox.write("b.txt", lines(1, 0..100));
    sandbox.write("more.txt", lines(0, 100..300));
    let run = sandbox.json(&format!(
        "compose --src fur --tgt gsw --train a.txt b.txt --mono fur more.txt {QUICK}"
    ));
    assert_eq!(
        (&run["name"], &run["sample"]),
        (&"fur-gsw".into(), &false.into())
    );
    assert_eq!(run["pretraining"]["gsw"]["steps"], 1);
    for name in [
        "fur-encoder",
        "fur-decoder",
        "gsw-encoder",
        "gsw-decoder",
        "fur-gsw",
    ] {
        sandbox.ok(&format!("verify {name}"));
    }
}

#[test]
fn a_time_budget_is_shared_among_the_stages() {
    let plan = &Sandbox::with_task().json(&format!("{COMPOSE} --max-time 3h --dry-run"))["plan"];
    let seconds = |entry: &serde_json::Value| entry["expected_seconds"].as_f64().unwrap();
    let stages = plan["stages"].as_array().unwrap();
    assert_eq!(stages.len(), 3);
    assert!(
        (0.9..1.0).contains(&(stages.iter().map(seconds).sum::<f64>() / 10_800.0)),
        "{plan}"
    );
}

#[test]
fn random_weights_never_pretrain_and_take_the_vocabularies_of_blocks_that_exist() {
    let sandbox = Sandbox::with_task();
    sandbox.ok("pretrain it --text data/train.it-de.it --max-steps 1 --tokenizer wordpiece");
    sandbox.ok(&format!("{COMPOSE} --init rnd2rnd {QUICK}"));
    let (model, block) = (
        sandbox.manifest("it-de-rnd2rnd"),
        sandbox.manifest("it-encoder"),
    );
    assert_eq!(
        model.encoder.unwrap().vocabulary.sha256,
        block.encoder.unwrap().vocabulary.sha256
    );
    assert!(model.parents.is_empty() && !sandbox.has_block("de-decoder"));
}

#[test]
fn unequal_widths_are_fatal_from_manifests_alone_and_a_layer_bridges_them() {
    let sandbox = with_blocks("--size small");
    assert_contains(
        &sandbox
            .ok(&format!("{COMPOSE} --il ffn64 --dry-run"))
            .stdout,
        "bridged by the layer",
    );
    assert!(!sandbox.has_block("it-de"));
    sandbox.ok(&format!("{COMPOSE} --il ffn64 {QUICK}"));

    fs::remove_file(sandbox.path("blocks/de-decoder/model.safetensors")).unwrap();
    let dry_run = sandbox.run(&format!("{COMPOSE} --il none --dry-run"));
    assert_eq!(dry_run.code, 1);
    assert_contains(&dry_run.stdout, "fatal\n    width:");
    assert_contains(
        &dry_run.stderr,
        "error: it-encoder cannot feed de-decoder\n  \
         the encoder writes 128 values a token; the decoder's cross-attention reads 256\n\
         hint: add a layer that projects, such as `--il ffn512`",
    );
}

#[test]
fn a_wrong_role_language_or_tokenizer_is_fatal() {
    let sandbox = with_blocks("");
    assert_contains(
        &sandbox.fail("compose --src it-decoder --tgt de"),
        "`--src` takes the role `encoder`",
    );
    fs::rename(
        sandbox.path("blocks/de-encoder"),
        sandbox.path("blocks/ro-encoder"),
    )
    .unwrap();
    assert_contains(
        &sandbox.fail("compose --src ro --tgt de"),
        "is for `de`, not `ro`",
    );
    sandbox.write(
        "blocks/it-encoder/tokenizer.json",
        sandbox.read("blocks/de-decoder/tokenizer.json"),
    );
    assert_contains(&sandbox.fail(COMPOSE), "it-encoder/tokenizer.json");
}

#[test]
fn a_vocabulary_that_fits_badly_is_unwise() {
    let sandbox = with_blocks("");
    sandbox.write(
        "greek.txt",
        (0..600)
            .map(|n| format!("καλημέρα κόσμε {n}\n"))
            .collect::<String>(),
    );
    let report = &sandbox.json(&format!(
        "{COMPOSE} --train greek.txt data/train.it-de.de --dry-run"
    ))["report"];
    let [finding] = report["findings"].as_array().unwrap().as_slice() else {
        panic!("{report}");
    };
    assert_eq!(
        (&finding["severity"], &finding["subject"]),
        (&"unwise".into(), &"vocabulary".into())
    );
    assert_contains(finding["fix"].as_str().unwrap(), "blocks pretrain it");
}

#[test]
fn a_model_that_ignores_its_source_says_so() {
    let sandbox = Sandbox::with_task();
    // Misaligned, so that a source says nothing of its target.
    sandbox.write(
        "data/train.it-de.de",
        lines(1, (0..600).map(|n| 1000 + n * n % 2999)),
    );
    let run = sandbox.ok(&format!("{COMPOSE} --init rnd2rnd --max-steps 40"));
    assert_contains(&run.stderr, "warning: it-de-rnd2rnd ignores its source");
}

#[test]
fn corpora_are_filtered_as_pairs_and_unequal_ones_are_refused() {
    let sandbox = Sandbox::with_task();
    let source_hash = |train: &str| {
        sandbox.ok(&format!(
            "{COMPOSE} --init rnd2rnd --force --train {train} {QUICK}"
        ));
        sandbox.manifest("it-de-rnd2rnd").training.unwrap().data
    };
    sandbox.write_pairs("clean", 0..40);
    sandbox.write(
        "a.txt",
        format!("\u{feff}\nuno\n{}", lines(0, 0..20)).replace('\n', "\r\n"),
    );
    sandbox.write("b.txt", format!("eins\n \n{}", lines(1, 0..20)));
    sandbox.write(
        "c.tsv",
        (20..40)
            .map(|n| crate::task::pair(n).join("\t") + "\n")
            .collect::<String>(),
    );
    assert_eq!(
        source_hash("a.txt b.txt --train c.tsv"),
        source_hash("clean.de clean.it")
    );

    let error = sandbox.fail(&format!("{COMPOSE} --train clean.it b.txt"));
    for part in ["clean.it", "40", "b.txt", "22"] {
        assert_contains(&error, part);
    }
}

#[test]
fn a_trained_model_is_kept_unless_forced() {
    let sandbox = with_blocks("");
    sandbox.ok(&format!("{COMPOSE} {QUICK}"));
    assert_contains(&sandbox.fail(&format!("{COMPOSE} {QUICK}")), "--name");
    assert_contains(
        &sandbox.fail(&format!("{COMPOSE} --name it-encoder --force")),
        "cannot be named",
    );
    sandbox.ok(&format!("{COMPOSE} {QUICK} --name second"));
    sandbox.ok(&format!("{COMPOSE} {QUICK} --force"));
    assert_contains(
        &sandbox.ok(&format!("{COMPOSE} --dry-run")).stderr,
        "already holds work",
    );

    sandbox.ok("publish it-de");
    sandbox.write("blocks/it-de/output.txt", "mine");
    assert_contains(
        &sandbox.fail(&format!("{COMPOSE} {QUICK}")),
        "and with it output.txt",
    );
}

#[test]
fn files_that_are_not_a_source_and_a_target_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", lines(0, 0..100));
    sandbox.write("b.txt", lines(1, 0..100));
    sandbox.write("more.txt", lines(0, 100..200));
    sandbox.write("a.tsv", "uno\teins");
    for (train, cause) in [
        (
            "b.txt a.txt --mono it more.txt --keep-all-pairs",
            "`it` looks like the target side",
        ),
        ("a.tsv a.tsv", "not the two sides"),
        ("data", "`--data`"),
    ] {
        assert_contains(
            &sandbox.fail(&format!("{COMPOSE} {QUICK} --train {train}")),
            cause,
        );
    }
}
