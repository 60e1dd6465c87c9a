//! `--preset`, against the figures of the cross-connection paper and its code base.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::{Sandbox, assert_contains};

const COMPOSE: &str = "compose --src it --tgt de";

fn formula(factor: f64, hidden: f64, warmup: f64, step: f64) -> f64 {
    factor * hidden.powf(-0.5) * (step / warmup).min(1.0) / step.max(warmup).sqrt()
}

#[track_caller]
fn assert_close(found: &serde_json::Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() / expected - 1.0).abs() < 1e-5,
        "{found} is not {expected}"
    );
}

#[test]
fn the_paper_preset_has_the_papers_size_and_peak_rates() {
    // Random words, enough of them to fill both vocabularies.
    let (sandbox, mut random) = (Sandbox::new(), ChaCha8Rng::seed_from_u64(1));
    for language in ["it", "de"] {
        let mut word = |_| String::from_iter([(); 7].map(|()| random.random_range('a'..='z')));
        let words: Vec<String> = (0..6000).map(&mut word).collect();
        let lines = (0..4000).map(|line| {
            [1, 7, 11, 13, 17]
                .map(|k| &words[(line * k + k) % 6000][..])
                .join(" ")
                + "\n"
        });
        sandbox.write(
            &format!("data/train.it-de.{language}"),
            lines.collect::<String>(),
        );
    }
    let stages = |flags| {
        sandbox.json(&format!("{COMPOSE} {flags} --max-steps 0 --dry-run"))["plan"]["stages"].take()
    };
    let millions =
        |stage: &serde_json::Value| format!("{:.1}", stage["parameters"].as_f64().unwrap() / 1e6);
    let (paper, large) = (
        stages("--preset paper"),
        stages("--preset paper-large --init rnd2rnd"),
    );
    assert_eq!([millions(&large[0]), millions(&paper[2])], ["54.3", "54.9"]);
    for (stage, factor, warmup) in [
        (&paper[0], 2.0, 16000.0),
        (&paper[2], 0.5, 1600.0),
        (&large[0], 2.0, 16000.0),
    ] {
        assert_close(&stage["warmup_steps"], warmup);
        assert_close(
            &stage["learning_rate"],
            formula(factor, 512.0, warmup, warmup),
        );
        assert_eq!(
            (&stage["optimizer"], &stage["batch_tokens"]),
            (&"adam".into(), &4096.into())
        );
        assert_close(&stage["dropout"], 0.1);
    }
}

#[test]
fn a_run_follows_the_papers_schedule_objective_and_score() {
    let sandbox = Sandbox::with_task();
    sandbox.write(
        "manifests/presets/brief.toml",
        "extends = 'paper'\nsize = 'tiny'\n[finetuning]\nwarmup_steps = 5\n",
    );
    let run = sandbox.ok(&format!(
        "{COMPOSE} --preset brief --batch-tokens 64 --max-steps 12"
    ));
    assert_contains(
        &run.stderr,
        "it will end before the learning rate peaks at step 16,000",
    );
    assert_contains(&run.stdout, "case:lc|eff:no|tok:intl");
    for (subject, factor, warmup) in [("it", 2.0, 16000.0), ("it-de", 0.5, 5.0)] {
        let metrics = sandbox.metrics(subject);
        assert_eq!(metrics.len(), 12);
        for (point, step) in metrics.iter().zip(1..) {
            assert_close(
                &point["learning_rate"],
                formula(factor, 128.0, warmup, step.into()),
            );
        }
    }
    let block = sandbox.manifest("it-encoder");
    assert_eq!(block.training.unwrap().objective, "token-drop");
    assert_eq!(
        block.encoder.unwrap().vocabulary.kind.to_string(),
        "wordpiece"
    );
    let test = "--test data/test.it-de.it data/test.it-de.de";
    assert_contains(
        &run.stdout,
        &sandbox
            .ok(&format!("evaluate it-de {test} --preset paper"))
            .stdout,
    );
}

#[test]
fn a_presets_own_rate_replaces_the_one_that_it_inherits() {
    let sandbox = Sandbox::with_task();
    sandbox.write(
        "mine.toml",
        "extends = 'paper'\n[finetuning]\nlearning_rate = 0.01",
    );
    let plan = sandbox.json(&format!(
        "{COMPOSE} --init rnd2rnd --preset mine.toml --max-steps 0 --dry-run"
    ));
    assert_close(&plan["plan"]["stages"][0]["learning_rate"], 0.01);
}

#[test]
fn a_preset_that_cannot_be_used_is_named_with_the_cause() {
    let sandbox = Sandbox::with_task();
    assert_contains(
        &sandbox.fail("pretrain it --preset papre"),
        "there are: bdlm, paper, paper-large",
    );
    for (text, cause) in [
        ("[search]\nbeem = 2", "line 2"),
        ("[finetuning]\ndropout = 1.5", "`finetuning.dropout` is 1.5"),
        ("[pretraining]\nrate_factor = 1.0", "needs `warmup_steps`"),
        ("[pretraining]\noptimizer = 'sgd'", "`muon` or `adam`"),
        ("extends = 'mine.toml'", "in a circle"),
    ] {
        sandbox.write("mine.toml", text);
        let error = sandbox.fail(&format!("{COMPOSE} --preset mine.toml"));
        assert_contains(&error, "cannot use the preset mine.toml");
        assert_contains(&error, cause);
    }
}
