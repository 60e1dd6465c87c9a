use blocks_manifest::{Role, VocabularyKind};

use crate::common::{Sandbox, assert_contains};
use crate::task::lines;

fn with_text() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("it.txt", lines(0, 0..400));
    sandbox
}

#[test]
fn each_objective_optimizer_and_tokenizer_learns() {
    for flags in [
        "--objective denoise --optimizer muon --tokenizer bpe",
        "--objective token-drop --optimizer adam --tokenizer wordpiece",
    ] {
        let sandbox = with_text();
        let run = |steps| {
            sandbox.json(&format!(
                "pretrain it --text it.txt {flags} --max-steps {steps}"
            ))
        };
        let (before, after) = (run(0), run(40));
        let loss = |run: &serde_json::Value| run["dev_loss"].as_f64().unwrap();
        // Guessing among the eight words costs ln 8 = 2.08.
        assert!(
            loss(&before) > 4.0 && loss(&after) < 2.0,
            "{before} {after}"
        );
        assert_eq!(after["steps"], 40);
        assert!(
            after["seconds"].as_f64() > Some(0.0)
                && after["target_tokens_per_s"].as_f64() > Some(0.0)
        );

        let (encoder, decoder) = (
            sandbox.manifest("it-encoder"),
            sandbox.manifest("it-decoder"),
        );
        assert_eq!(
            (encoder.role, decoder.role, encoder.sample),
            (Role::Encoder, Role::Decoder, false)
        );
        let training = encoder.training.unwrap();
        assert_contains(
            flags,
            &format!(
                "--objective {} --optimizer {}",
                training.objective, training.optimizer
            ),
        );
        assert_eq!(
            encoder.encoder.unwrap().vocabulary,
            decoder.decoder.unwrap().vocabulary
        );
        sandbox.ok("verify");
    }
}

#[test]
fn a_run_repeats_bit_for_bit_and_follows_its_seed() {
    let sandbox = with_text();
    let weights = |seed| {
        sandbox.ok(&format!(
            "pretrain it --text it.txt --max-steps 4 --seed {seed} --force --device cpu"
        ));
        sandbox.manifest("it-decoder").files["model.safetensors"]
            .sha256
            .clone()
    };
    assert_eq!(weights(1), weights(1));
    assert_ne!(weights(1), weights(2));
}

#[test]
fn the_number_of_threads_changes_only_rounding() {
    let sandbox = with_text();
    let loss = |threads| {
        let flags = "--max-steps 3 --batch-tokens 700 --dropout 0.3 --force --device cpu";
        let run = sandbox.json(&format!(
            "pretrain it --text it.txt {flags} --threads {threads}"
        ));
        run["dev_loss"].as_f64().unwrap()
    };
    let alone = loss(1);
    for threads in [3, 8] {
        assert!((loss(threads) / alone - 1.0).abs() < 1e-4);
    }
}

#[test]
fn a_recipe_is_followed_and_flags_outrank_it() {
    let sandbox = with_text();
    let recipe = "text = ['it.txt']\nobjective = 'token-drop'\nlicense = 'CC0-1.0'\n[vocabulary]\nkind = 'wordpiece'";
    sandbox.write("manifests/it.toml", recipe);
    sandbox.ok("pretrain it --max-steps 0 --objective denoise");
    let encoder = sandbox.manifest("it-encoder");
    assert_eq!(
        encoder.encoder.unwrap().vocabulary.kind,
        VocabularyKind::WordPiece
    );
    assert_eq!(encoder.training.unwrap().objective, "denoise");
    assert_eq!(
        (encoder.license.as_deref(), encoder.sample),
        (Some("CC0-1.0"), false)
    );
}

#[test]
fn bad_input_names_its_file_and_cause() {
    let sandbox = with_text();
    sandbox.write("blank.txt", "\n \n");
    sandbox.write("latin1.txt", b"ciao\nperch\xe9\n");
    sandbox.write("manifests/ro.toml", "size = 'tiny'\nobjetive = 'denoise'");
    for (args, parts) in [
        ("it --text blank.txt", ["no text in", "blank.txt"]),
        ("it --text latin1.txt", ["latin1.txt, line 2", "UTF-8"]),
        ("it --text absent.txt", ["cannot open", "absent.txt"]),
        ("fr", ["no text for `fr`", "--text FILE"]),
        ("ro", ["manifests/ro.toml", "unknown field `objetive`"]),
        ("it --size huge", ["huge", "tiny, small, base"]),
        ("it --max-time 10", ["10", "`90s`"]),
    ] {
        let error = sandbox.fail(&format!("pretrain {args}"));
        parts.iter().for_each(|part| assert_contains(&error, part));
    }
    assert!(!sandbox.has_block("it-encoder"));
}

#[test]
fn trained_blocks_are_replaced_only_when_published_or_forced() {
    let (sandbox, pretrain) = (with_text(), "pretrain it --text it.txt --max-steps 1");
    sandbox.ok(pretrain);
    let first = sandbox.manifest("it-encoder");
    assert_contains(&sandbox.fail(&format!("{pretrain} --seed 2")), "--force");
    assert_eq!(sandbox.manifest("it-encoder"), first);
    sandbox.ok("publish it-encoder");
    sandbox.ok("publish it-decoder");
    sandbox.ok(&format!("{pretrain} --seed 2"));
    assert_ne!(sandbox.manifest("it-encoder"), first);
}

#[test]
fn a_folder_that_is_not_a_block_is_never_replaced() {
    let sandbox = with_text();
    sandbox.write("blocks/it-decoder/notes.txt", "mine");
    assert_contains(
        &sandbox.fail("pretrain it --text it.txt --max-steps 1"),
        "blocks/it-decoder",
    );
    assert_eq!(sandbox.read("blocks/it-decoder/notes.txt"), "mine");
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_and_not_a_fallback() {
    let sandbox = with_text();
    for command in [
        "pretrain it",
        "compose --src it --tgt de",
        "translate it-de",
        "doctor",
    ] {
        let error = sandbox.fail(&format!("{command} --device cuda:99"));
        assert_contains(&error, "CUDA");
        assert_contains(&error, "--device cpu");
    }
}

#[test]
fn doctor_names_the_device_and_checks_its_kernels() {
    let report = Sandbox::empty().json("doctor --device cpu --threads 3");
    assert_contains(report["device"].as_str().unwrap(), "CPU (3 threads");
    assert_eq!(report["passed"], true);
    assert_eq!(report["kernels"].as_array().unwrap().len(), 15);
}
