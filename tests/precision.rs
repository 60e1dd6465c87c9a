//! Word precision, in `evaluate` and on a run's page.

use std::fs;

use serde_json::json;

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines, pair};

const COMPOSE: &str = "compose --src it --tgt de --name model";

#[test]
fn evaluate_gives_the_precision_of_a_worked_example() {
    let sandbox = Sandbox::with_task();
    sandbox.ok(&format!(
        "{COMPOSE} --init rnd2rnd --max-steps 150 --dropout 0 --beam 1"
    ));
    sandbox.write("t.it", "quattro tre due uno\nsei cinque due uno\n");
    let written = sandbox.run_with_input("translate model", sandbox.read("t.it"));
    assert_eq!(
        written.stdout,
        "eins zwei drei vier\neins zwei fünf sechs\n"
    );
    // eins: 1 of 2. zwei: 2 of 2. sechs: 0 of 1, since it is in the other sentence. neun: 0 of 1.
    sandbox.write("t.de", "Eins, zwei, eins, sechs.\nzwei neun\n");
    let evaluate = |flags: &str| sandbox.json(&format!("evaluate model --test t.it t.de {flags}"));

    let recorded = evaluate("");
    assert_eq!(
        [&recorded["rare_word_precision"], &recorded["rare_words"]],
        [0.0, 1.0]
    );
    assert!(recorded["bleu"].is_f64() && recorded.get("dictionary_precision").is_none());

    sandbox.write(
        "other.tsv",
        format!("x\t{}{}", "zwei ".repeat(9), "Sechs ".repeat(10)),
    );
    sandbox.write_dictionary("it-de.txt", 3);
    let flags = "--train other.tsv --dict it-de.txt";
    let given = evaluate(flags);
    assert_eq!(
        [&given["rare_word_precision"], &given["rare_words"]],
        [50.0, 3.0]
    );
    assert_eq!(
        [&given["dictionary_precision"], &given["dictionary_words"]],
        [75.0, 2.0]
    );
    assert_eq!(
        given["precision_by_frequency"],
        json!([
            {"least_occurrences": 0, "precision": 25.0, "words": 2},
            {"least_occurrences": 3, "precision": 100.0, "words": 1},
            {"least_occurrences": 10, "precision": 0.0, "words": 1},
        ])
    );
    assert_contains(
        &sandbox
            .ok(&format!("evaluate model --test t.it t.de {flags}"))
            .stdout,
        "Precision on rare words 50.00  words:3\nPrecision on dictionary words 75.00  words:2\n",
    );
}

#[test]
fn a_run_that_recorded_no_words_says_which_flags_give_them() {
    let sandbox = Sandbox::with_blocks(1);
    sandbox.write("data/test.it-de.it", lines(0, 630..632));
    sandbox.write("data/test.it-de.de", format!("{}\nneun\n", pair(630)[1]));
    let run = sandbox.json(&format!("{COMPOSE} {QUICK} --baseline"));
    let page = || {
        sandbox.ok("report model");
        sandbox.read("model.report.html")
    };
    for part in ["model: word precision", "on 1 rare words", "<th>Rare</th>"] {
        assert_contains(&page(), part);
    }

    let logs = sandbox.path(run["logs"].as_str().unwrap());
    fs::remove_file(logs.join("words.json")).unwrap();
    assert!(!page().contains("word precision"));
    let said = sandbox.ok("evaluate model --test data/test.it-de.it data/test.it-de.de --beam 1");
    assert!(!said.stdout.contains("Precision"), "{}", said.stdout);
    for flag in ["`--train SOURCE TARGET` adds", "`--dict FILE` adds"] {
        assert_contains(&said.stderr, flag);
    }
}
