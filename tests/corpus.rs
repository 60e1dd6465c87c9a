//! `blocks corpus`, and training by the same rules.

use std::fs;

use blocks_manifest::sha256_hex;

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines, pair};

const LANGUAGES: &str = "--src it --tgt de";

#[test]
fn check_counts_what_training_leaves_out() {
    let sandbox = Sandbox::new();
    sandbox.write_pairs("dev.it-de", 200..210);
    let rows = String::from_iter((0..200).map(|number| pair(number).join("\t") + "\n"));
    let ([italian, german], [repeated, held_out]) =
        (pair(300), [0, 200].map(|it| pair(it).join("\t")));
    let flawed = format!(
        "uno\t\n{held_out}\nuno due\tUno due!\nuno\t{}\n{german}\t{italian}\n{repeated}\n",
        german.repeat(4)
    );
    sandbox.write("train.it-de.tsv", format!("{rows}\n{flawed}"));
    let report = sandbox.json(&format!("corpus check train.it-de.tsv {LANGUAGES}"));
    assert_eq!(
        (&report["pairs"], &report["kept"]),
        (&206.into(), &200.into())
    );
    for (line, flaw) in (202..).zip([
        "empty",
        "overlap",
        "untranslated",
        "wild_ratios",
        "swapped",
        "duplicates",
    ]) {
        assert_eq!(
            (&report[flaw], &report["lines"][flaw][0]),
            (&1.into(), &line.into()),
            "{flaw}"
        );
    }
    assert_contains(
        &sandbox.ok(&format!("corpus check . {LANGUAGES}")).stdout,
        "line 207",
    );

    let compose =
        format!("compose {LANGUAGES} --data . --init rnd2rnd --name plain --force {QUICK}");
    assert_eq!(
        sandbox
            .ok(&compose)
            .stderr
            .matches("training pairs left out because")
            .count(),
        6
    );
    assert_eq!(
        sandbox.manifest("plain").training.unwrap().data["source"],
        sha256_hex(lines(0, 0..200).as_bytes())
    );
    let plan = &sandbox.json(&format!("{compose} --keep-all-pairs --dry-run"))["plan"];
    assert_eq!(plan["stages"][0]["sentences"], 204);
}

#[test]
fn cat_prints_clean_pairs_and_needs_no_workspace() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "a.csv",
        "\u{feff}de,it\r\n\"mehr,\r\n\x1b[2J\",piu\u{300}\r\n",
    );
    assert_eq!(
        sandbox.ok(&format!("corpus cat a.csv {LANGUAGES}")).stdout,
        "più\tmehr, [2J\n"
    );
    assert_eq!(
        sandbox.json(&format!("corpus cat a.csv {LANGUAGES}"))["pairs"][0]["source"],
        "più"
    );
}

#[test]
fn swapped_files_and_copies_do_not_train() {
    let sandbox = Sandbox::new();
    for (name, side) in [("first", "de"), ("second", "it")] {
        sandbox.write(
            name,
            sandbox.read(&format!("data/sample/train.it-de.{side}")),
        );
    }
    assert_eq!(
        sandbox.json(&format!("corpus check first second {LANGUAGES}"))["sides_swapped"],
        true
    );
    assert_contains(
        &sandbox.fail(&format!("compose {LANGUAGES} --train first second")),
        "are swapped",
    );
    assert_contains(
        &sandbox.fail(&format!(
            "compose {LANGUAGES} --train second first --test first second"
        )),
        "are swapped",
    );
    assert_contains(
        &sandbox.fail(&format!("compose {LANGUAGES} --train second second")),
        "same text on both sides",
    );
}

#[test]
fn large_text_is_tokenised_once_and_a_damaged_cache_is_made_again() {
    let sandbox = Sandbox::new();
    let text =
        (0..30_000).map(|number| format!("{} {number} {}\n", pair(number)[0], pair(number / 8)[0]));
    sandbox.write("it.txt", String::from_iter(text));
    let pretrain = || {
        let said = sandbox
            .ok("pretrain it --text it.txt --max-steps 1 --vocab-size 300 --force")
            .stderr;
        (
            said.contains("Tokenised"),
            sandbox.manifest("it-encoder").digest(),
        )
    };
    let (was_tokenised, digest) = pretrain();
    assert!(was_tokenised);
    assert_eq!(pretrain(), (false, digest.clone()));
    let cached = fs::read_dir(sandbox.path("blocks/.cache"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(&cached, vec![0xff; 4096]).unwrap();
    assert_eq!(pretrain(), (true, digest));
    sandbox.ok("gc");
    assert!(!cached.exists());
}

#[test]
fn a_misspelt_key_gets_the_right_one_suggested() {
    let sandbox = Sandbox::new();
    for (recipe, meant) in [
        ("objectve = \"denoise\"", "objective"),
        ("[vocabulary]\nszie = 300", "size"),
        ("size = \"smal\"", "small"),
    ] {
        sandbox.write("manifests/it.toml", recipe);
        assert_contains(
            &sandbox.fail("pretrain it"),
            &format!("hint: did you mean `{meant}`?"),
        );
    }
    sandbox.write("manifests/it.toml", "#\n".repeat(1 << 20));
    assert_contains(&sandbox.fail("pretrain it"), "limit of 1 MiB");
}
