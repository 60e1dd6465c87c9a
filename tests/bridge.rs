//! `blocks compose --dict`.

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines, pair};

const COMPOSE: &str = "compose --src it --tgt de --dict words.txt";

/// The two languages' texts share no sentence. There are no training pairs.
fn with_text() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_dictionary("words.txt", 8);
    sandbox.write("data/mono.it.txt", lines(0, 1000..1600));
    sandbox.write("data/mono.de.txt", lines(1, 2000..2600));
    sandbox
}

#[test]
fn with_no_bitext_it_makes_a_rough_translator_and_says_so() {
    let sandbox = with_text();
    // Neighbouring sentences share most of their words, which a model would learn by heart.
    let scattered = |numbers: std::ops::Range<usize>| numbers.map(|it| it * it * 61 + it * 1598);
    sandbox.write("data/mono.de.txt", lines(1, scattered(0..600)));
    let said = sandbox
        .ok(&format!(
            "{COMPOSE} --max-steps 1 --bridge-steps 300 --batch-tokens 256"
        ))
        .stderr;
    assert_contains(&said, "it-de is a rough translator");
    assert_contains(&sandbox.ok("info it-de").stdout, "no bitext");
    let translated = sandbox.run_with_input("translate it-de", lines(0, scattered(600..640)));
    // Only a bitext could teach it that the task reverses the words.
    let sorted = |line: &str| {
        let mut words = Vec::from_iter(line.split(' ').map(str::to_owned));
        words.sort();
        words
    };
    let found = translated.stdout.lines().zip(scattered(600..640));
    let right = found.filter(|&(line, number)| sorted(line) == sorted(&pair(number)[1]));
    assert!(right.count() >= 30, "{}", translated.stdout);
    assert_contains(&translated.stderr, "rough translator");
    sandbox.ok("report it-de");
    assert_contains(
        &sandbox.fail(&format!("{COMPOSE} --baseline --name other")),
        "there are none",
    );
}

#[test]
fn it_teaches_the_words_that_the_bitext_lacks() {
    let sandbox = with_text();
    let has_eight = |number: &usize| pair(*number)[0].contains("otto");
    for (side, language) in ["it", "de"].into_iter().enumerate() {
        sandbox.write(
            &format!("data/train.it-de.{language}"),
            lines(side, (0..600).filter(|it| !has_eight(it))),
        );
        sandbox.write(
            &format!("data/test.it-de.{language}"),
            lines(side, (600..700).filter(has_eight)),
        );
    }
    let run = sandbox.json(&format!(
        "{COMPOSE} --init rnd2rnd --name it-de --max-steps 200"
    ));
    assert_eq!(
        (&run["rough"], &run["bridge"]["steps"]),
        (&false.into(), &200.into())
    );
    let translated = sandbox.ok("translate it-de data/test.it-de.it").stdout;
    let with_eight = translated
        .lines()
        .filter(|line| line.contains("acht"))
        .count();
    assert!(
        with_eight * 10 >= translated.lines().count() * 9,
        "{translated}"
    );
    assert_eq!(
        sandbox.json("evaluate it-de --test data/test.it-de.it data/test.it-de.de")["dictionary_words"],
        8
    );
}

#[test]
fn a_dictionary_in_the_other_direction_gives_the_same_weights_and_like_repeats_them() {
    let sandbox = with_text();
    sandbox.write_pairs("data/train.it-de", 0..200);
    let flags = "--max-steps 2 --bridge-steps 3 --beam 1";
    sandbox.ok(&format!("{COMPOSE} {flags}"));
    let turned = sandbox.read("words.txt");
    let turned = turned
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(it, de)| format!("{de}\t{it}\r\n"));
    sandbox.write("turned.tsv", String::from_iter(turned));
    let said = sandbox
        .ok(&format!(
            "compose --src it --tgt de --dict turned.tsv {flags} --name turned"
        ))
        .stderr;
    assert_contains(&said, "turned round");
    assert_eq!(
        sandbox.manifest("turned").files,
        sandbox.manifest("it-de").files
    );

    assert_contains(
        &sandbox.fail("compose --like it-de --name again"),
        "--dict FILE",
    );
    sandbox.ok("compose --like it-de --name again --dict words.txt");
    assert_eq!(
        sandbox.manifest("again").digest(),
        sandbox.manifest("it-de").digest()
    );
}

#[test]
fn dev_and_test_sentences_stay_out_of_it() {
    let sandbox = with_text();
    sandbox.write_pairs("data/train.it-de", 0..200);
    sandbox.write_pairs("dev", 2000..2020);
    sandbox.write_pairs("test", 2020..2050);
    let sets = "--dev dev.it dev.de --test test.it test.de --init rnd2rnd --name it-de";
    sandbox.ok(&format!("{COMPOSE} {sets} {QUICK}"));
    let is_leaked = |set: &str| {
        sandbox
            .ok(&format!("evaluate it-de --beam 1 --test {set}.it {set}.de"))
            .stderr
            .contains("seen in training")
    };
    sandbox.write_pairs("seen", 2050..2060);
    assert_eq!(["dev", "test", "seen"].map(is_leaked), [false, false, true]);
}

#[test]
fn it_shares_the_translators_time_and_leaves_the_baselines_whole() {
    let sandbox = with_text();
    sandbox.write_pairs("data/train.it-de", 0..200);
    let run = sandbox.json(&format!(
        "{COMPOSE} --baseline --bridge-share 0.25 --max-time 400m --dry-run"
    ));
    let stages = run["plan"]["stages"].as_array().unwrap().iter();
    let minutes =
        stages.map(|stage| (stage["expected_seconds"].as_f64().unwrap() / 300.0).round() * 5.0);
    assert_eq!(Vec::from_iter(minutes), [100.0, 100.0, 25.0, 75.0, 100.0]);
}

#[test]
fn a_dictionary_that_misses_the_text_stops_the_run_before_anything_is_trained() {
    let sandbox = with_text();
    sandbox.write("words.txt", "cane Hund\ngatto Katze\n");
    assert_contains(&sandbox.fail(COMPOSE), "knows almost none of the text");
    assert!(!sandbox.has_block("it-encoder"));
    std::fs::remove_file(sandbox.path("data/mono.de.txt")).unwrap();
    assert_contains(&sandbox.fail(COMPOSE), "--mono de FILE");
}
