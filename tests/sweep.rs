//! `blocks sweep`, and `blocks report` on what it and `compose` leave.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::common::{Sandbox, assert_contains};
use crate::task::lines;

const BRIEF: &str = "[pretrain]\nmax-steps = 2\n[compose]\nmax-steps = 2\nbeam = 1\n";

fn with_text() -> Sandbox {
    let sandbox = Sandbox::with_task();
    sandbox.write("data/mono.it.txt", lines(0, 0..700));
    sandbox.write("data/mono.de.txt", lines(1, 0..700));
    sandbox
}

fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[key])
        .collect()
}

#[test]
fn a_grid_runs_once_and_again_only_where_something_changed() {
    let sandbox = with_text();
    let grid = |layers| {
        format!(
            "pairs = ['it-de']\nlayers = {layers}\nsizes = [100, 'all']\nseeds = [1, 2]\n{BRIEF}"
        )
    };
    sandbox.write("s.toml", grid("['dense']"));
    assert_contains(
        &sandbox.ok("sweep s.toml --dry-run").stderr,
        "8 cells: 0 done, 8 to run",
    );
    assert!(!sandbox.has_block("it-encoder"));
    let first = sandbox.json("sweep s.toml --jobs 2");
    let table = &first["tables"][0];
    assert_eq!(
        table["columns"],
        serde_json::json!(["it-de, 100 pairs", "it-de"])
    );
    assert_eq!(
        each(&table["rows"], "label"),
        ["rnd2rnd (baseline)", "enc2dec, dense"]
    );

    let entry = &table["rows"][1]["entries"][0];
    let models = [0, 1].map(|seed| sandbox.manifest(entry["models"][seed].as_str().unwrap()));
    let [one, two] = models.clone().map(|model| model.scores.unwrap().bleu);
    assert_eq!(entry["bleu"], (one + two) / 2.0);
    let runs = models.map(|model| model.training.map(|run| (run.seed, run.max_pairs)).unwrap());
    assert_eq!(runs, [(1, Some(100)), (2, Some(100))]);

    let again = sandbox.json("sweep s.toml");
    assert_eq!(
        (&again["skipped"], &again["tables"]),
        (&8.into(), &first["tables"])
    );
    let plan = |file| sandbox.ok(&format!("sweep {file} --dry-run")).stderr;
    sandbox.write("other.toml", grid("['dense', 'attn']"));
    assert_contains(&plan("other.toml"), "12 cells: 8 done, 4 to run");
    assert_contains(&plan("s.toml --max-steps 3"), "0 done");
    sandbox.write_pairs("data/test.it-de", 630..661);
    assert_contains(&plan("s.toml"), "0 done");
    sandbox.write_pairs("data/test.it-de", 630..660);
    sandbox.ok("pretrain de --max-steps 1 --force");
    assert_contains(&plan("s.toml"), "0 done");
}

#[test]
fn a_time_budget_leaves_a_step_limit_and_the_cells_names_alone_however_many_jobs_share_it() {
    let sandbox = with_text();
    sandbox.write(
        "s.toml",
        "pairs = ['it-de']\ninits = ['rnd2rnd']\nseeds = [1, 2]",
    );
    let sweep = "sweep s.toml --max-time 1h --max-steps 2";
    let run = sandbox.json(&format!("{sweep} --jobs 2"));
    let name = run["tables"][0]["rows"][0]["entries"][0]["models"][0]
        .as_str()
        .unwrap();
    assert_eq!(sandbox.manifest(name).training.unwrap().steps, 2);
    assert_eq!(sandbox.json(sweep)["skipped"], 2);
}

#[test]
fn a_killed_sweep_goes_on_where_it_was() {
    let sandbox = with_text();
    sandbox.write(
        "s.toml",
        format!("pairs = ['it-de']\ninits = ['rnd2rnd']\nseeds = [1, 2, 3]\n{BRIEF}"),
    );
    let mut sweep = sandbox
        .command("sweep s.toml")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(sweep.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(said.any(|line| line.contains("Finished")));
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    // The cell that it had started outlives it, and holds its folder until it ends.
    let resumed = std::iter::repeat_with(|| sandbox.run("sweep s.toml --json"))
        .take(200)
        .find(|run| run.code == 0);
    let resumed: Value = serde_json::from_str(&resumed.unwrap().stdout).unwrap();
    assert!(resumed["skipped"].as_u64() >= Some(1));
    assert_eq!(
        resumed["tables"][0]["rows"][0]["entries"][0]["models"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn winners_are_picked_on_the_dev_set_and_failures_stop_nothing_else() {
    let sandbox = with_text();
    // The test set rewards a model for not having learned: its references are in the source's order.
    let wrong = lines(1, 630..660)
        .lines()
        .map(|line| line.rsplit(' ').collect::<Vec<_>>().join(" ") + "\n")
        .collect::<String>();
    sandbox.write("data/test.it-de.de", wrong);
    let rows = "rows = [
        { init = 'rnd2rnd' },
        { label = 'fails', freeze = ['encoder', 'decoder'], il = 'none' },
        { label = 'a | <b>', init = 'rnd2rnd', dropout = 0, best-of = { max-steps = [3, 150, 2] } },
    ]";
    sandbox.write(
        "s.toml",
        format!("pairs = ['it-de', 'ro-en']\n{rows}\n{BRIEF}"),
    );
    let run = sandbox.run("sweep s.toml --json");
    assert_eq!(run.code, 1);
    for part in [
        "cells that failed: 6",
        "no training pairs for ro-en",
        "leaves nothing to train",
    ] {
        assert_contains(&run.stderr, part);
    }
    let rows = serde_json::from_str::<Value>(&run.stdout).unwrap()["tables"][0]["rows"].take();
    let entries = Vec::from_iter(
        each(&rows, "entries")
            .into_iter()
            .map(|entries| &entries[0]),
    );
    assert!(
        entries[1].is_null() && entries[2]["dev_bleu"].as_f64() > Some(80.0),
        "{rows}"
    );
    assert_eq!(
        [&entries[2]["choice"], &entries[2]["winner"]],
        [&"max-steps 150".into(), &Value::Bool(true)]
    );
    assert_contains(&sandbox.run("sweep s.toml").stdout, r"| a \| \<b\> | **");

    sandbox.ok("report s");
    let page = sandbox.read("s.report.html");
    assert!(
        page.contains("a | &lt;b&gt;")
            && page.contains("<table class=\"map\"")
            && page.contains("<polyline")
    );
}

#[test]
fn no_cells_test_set_reaches_pretraining_wherever_it_lies() {
    let sandbox = with_text();
    sandbox.write_pairs("elsewhere/test", 660..700);
    let pair = "{ src = 'it', tgt = 'de', label = 'other', test = ['elsewhere/test.it', 'elsewhere/test.de'] }";
    sandbox.write("s.toml", format!("pairs = ['it-de', {pair}]\n{BRIEF}"));
    let said = sandbox.ok("sweep s.toml").stderr;
    assert!(!said.contains("seen in training"), "{said}");
    sandbox.write_pairs("seen", 0..5);
    let control = "compose --src it --tgt de --test seen.it seen.de --max-steps 0";
    assert_contains(&sandbox.ok(control).stderr, "seen in training");
}

#[test]
fn a_column_that_cannot_train_yet_has_its_test_set_kept_out_of_pretraining() {
    let sandbox = with_text();
    sandbox.write_pairs("elsewhere/a", 660..680);
    sandbox.write_pairs("elsewhere/b", 680..700);
    sandbox.write_pairs("uneven", 0..100);
    sandbox.write("uneven.de", lines(1, 0..99));
    let pair = |train, test| {
        format!(
            "{{ src = 'it', tgt = 'de', train = ['{train}.it', '{train}.de'], test = ['elsewhere/{test}.it', 'elsewhere/{test}.de'] }}"
        )
    };
    let (uneven, absent) = (pair("uneven", "a"), pair("absent", "b"));
    sandbox.write(
        "s.toml",
        format!("pairs = ['it-de', {uneven}, {absent}]\n{BRIEF}"),
    );
    assert_contains(&sandbox.fail("sweep s.toml"), "cells that failed: 4");
    sandbox.write_pairs("uneven", 0..100);
    sandbox.write_pairs("absent", 0..100);
    let said = sandbox.ok("sweep s.toml").stderr;
    assert!(!said.contains("seen in training"), "{said}");
}

#[test]
fn a_joint_pretraining_runs_once_for_both_directions_and_each_size() {
    let sandbox = Sandbox::with_task();
    sandbox.write_dictionary("it-de.txt", 8);
    let file = |rate| {
        format!(
            "pairs = ['it-de', 'de-it']
            sizes = [100, 'all']
            rows = [
                {{ init = 'rnd2rnd', joint = {{ objective = 'mlm' }} }},
                {{ il = 'none', joint = {{ objective = 'mlm' }} }},
                {{ il = 'none', joint = {{ sample-rate = {rate} }} }},
            ]
            joint = {{ objective = 'bdlm', max-steps = 3 }}
            compose = {{ max-steps = 1, beam = 1, dict = 'it-de.txt' }}"
        )
    };
    let plan = || sandbox.ok("sweep s.toml --dry-run").stderr;
    sandbox.write("s.toml", file(2));
    assert_contains(&plan(), "4 joint pre-trainings: 0 done, 4 to run");
    let run = sandbox.json("sweep s.toml --jobs 2");
    assert!(!sandbox.has_block("it-encoder"));
    let (joints, table) = (&run["joint"], &run["tables"][0]);
    let labels = ["mlm", "mlm", "sample-rate 2", "sample-rate 2"];
    assert_eq!(each(joints, "label"), labels);
    assert_eq!(each(joints, "steps"), [3; 4]);
    assert_eq!(joints[3]["columns"], serde_json::json!(["it-de", "de-it"]));
    assert!(joints[3]["accuracy"].is_f64() && joints[3]["perplexity"].as_f64() > Some(1.0));
    assert!(!table["caveats"].to_string().contains("seen in training"));

    let encoder = |joint: usize| format!("{}-encoder", joints[joint]["name"].as_str().unwrap());
    let trained_on = |joint| sandbox.manifest(&encoder(joint)).training.unwrap().data;
    assert_ne!(trained_on(0), trained_on(1));
    for (column, languages) in [(1, ["it", "de"]), (3, ["de", "it"])] {
        let entry = &table["rows"][2]["entries"][column];
        let model = sandbox.manifest(entry["models"][0].as_str().unwrap());
        assert_eq!(model.languages(), languages);
        assert_eq!(model.parents[0].name, encoder(3));
        assert_eq!(entry["dictionary_words"], 8);
    }
    sandbox.ok("report s");
    assert_contains(&sandbox.read("s.report.html"), "<td>sample-rate 2");

    assert_contains(&plan(), "12 cells: 12 done");
    sandbox.write("s.toml", file(3));
    assert_contains(&plan(), "4 joint pre-trainings: 2 done, 2 to run");
    assert_contains(&plan(), "12 cells: 8 done, 4 to run");
    sandbox.write("s.toml", file(2));
    sandbox.write_dictionary("it-de.txt", 7);
    assert_contains(&plan(), "4 joint pre-trainings: 0 done");
}

#[test]
fn a_dictionary_scores_every_row_and_trains_only_those_with_the_bridge() {
    let sandbox = with_text();
    sandbox.write_dictionary("it-de.txt", 6);
    sandbox.write(
        "s.toml",
        format!("pairs = ['it-de']\nrows = [{{}}]\n{BRIEF}"),
    );
    assert!(!sandbox.ok("sweep s").stdout.contains("Dict"));
    let pair = "{ src = 'it', tgt = 'de', dict = ['it-de.txt'] }";
    let rows = "rows = [{}, { bridge = true }]";
    sandbox.write("s.toml", format!("pairs = [{pair}]\n{rows}\n{BRIEF}"));
    let run = sandbox.json("sweep s");
    assert_eq!(run["skipped"], 1);
    let entries = each(&run["tables"][0]["rows"], "entries");
    assert!(entries.iter().all(|it| it[0]["dictionary_words"] == 6));
    assert_contains(&sandbox.ok("sweep s").stdout, "| Dict |");

    sandbox.ok("gc");
    for (entry, has_bridge) in entries.iter().zip([false, true]) {
        let model = entry[0]["models"][0].as_str().unwrap();
        sandbox.ok(&format!("report {model} --out page.html"));
        let page = sandbox.read("page.html");
        assert_eq!(page.contains("The bridge stage"), has_bridge);
    }
    sandbox.write_dictionary("it-de.txt", 7);
    assert_contains(&sandbox.ok("sweep s --dry-run").stderr, "1 done, 1 to run");
    fs::remove_file(sandbox.path("it-de.txt")).unwrap();
    assert_contains(&sandbox.fail("sweep s"), "cannot use the `dict` of it-de");
}

#[test]
fn pairs_alone_are_enough_and_doubts_stay_beside_the_scores() {
    let sandbox = Sandbox::new();
    sandbox.write_pairs("data/train.it-de", 0..200);
    sandbox.write_pairs("data/test.it-de", 200..210);
    sandbox.write(
        "s.toml",
        format!("pairs = ['it-de']\nsizes = [1000]\n{BRIEF}"),
    );
    let first = sandbox.ok("sweep s");
    assert!(
        !first.stderr.contains("seen in training"),
        "{}",
        first.stderr
    );
    let again = sandbox.ok("sweep s");
    assert_contains(
        &again.stderr,
        "whatever `[pretrain]` says: de-decoder, it-encoder",
    );
    assert_contains(
        &again.stdout,
        "Warning: there are only 180 training pairs, not 1,000",
    );
    sandbox.ok("report s.toml");
    assert_contains(&sandbox.read("s.report.html"), "only 180 training pairs");

    sandbox.write("other/s.toml", sandbox.read("s.toml"));
    assert_contains(&sandbox.fail("report other/s.toml"), "another of its name");
    assert_contains(
        &sandbox.fail("report s --out data/test.it-de.de"),
        "is no web page",
    );
    let rows = "rows = [{ init = 'rnd2rnd' }, { preset = 'paper' }]";
    sandbox.write("s.toml", format!("pairs = ['it-de']\n{rows}"));
    assert_contains(&sandbox.fail("sweep s"), "are scored differently at it-de");
}

#[test]
fn a_faulty_file_is_refused_before_anything_is_trained() {
    let sandbox = with_text();
    for (text, cause) in [
        ("pears = ['it-de']", "line 1"),
        (
            "pairs = ['it-de']\ninits = ['rnd2dec']\ncompose.freeze = 'encoder'",
            "nothing to freeze",
        ),
        ("seeds = [1]", "there are no `pairs`"),
        ("pairs = ['italian']", "does not split into two languages"),
        ("pairs = ['it-de']\nsizes = [0]", "`sizes` has `0`"),
        (
            "pairs = ['it-de']\nlayers = ['fnn8']",
            "`fnn8` is not an intermediate layer",
        ),
        (
            "pairs = ['it-de']\n[compose]\nmax-stpes = 1",
            "'--max-steps'",
        ),
        (
            "pairs = ['it-de']\n[pretrain]\nil = 'none'",
            "in `pretrain`",
        ),
        (
            "pairs = ['it-de']\nrows = [{ name = 'x' }]",
            "cannot have `name`",
        ),
        (
            "pairs = ['it-de']\njoint.max-steps = 1",
            "no cell starts from",
        ),
        (
            "pairs = ['it-de']\nrows = [{ joint = 'mlm' }]",
            "`joint` is `mlm`",
        ),
        (
            "pairs = ['it-de']\nrows = [{ joint.il = 'none' }]",
            "in `joint`",
        ),
        (
            "pairs = ['it-de']\nrows = [{ joint.test = 'x' }]",
            "`joint` cannot have `test`",
        ),
        (
            "pairs = ['it-de']\nrows = [{ bridge = true }]",
            "needs a dictionary",
        ),
        (
            "pairs = ['it-de']\nrows = [{ dict = 'x' }]",
            "is used for nothing",
        ),
        (
            "pairs = ['it-de']\nmetrics = ['dictionary']",
            "no pair has one",
        ),
        (
            "pairs = ['it-de']\nmetrics = ['ter']",
            "`bleu`, `rare`, `dictionary`",
        ),
    ] {
        sandbox.write("s.toml", text);
        let error = sandbox.fail("sweep s.toml");
        assert_contains(&error, "cannot use the sweep s.toml");
        assert_contains(&error, cause);
    }
    assert!(!sandbox.has_block("it-encoder"));
}

#[test]
fn the_shipped_sweeps_have_the_shapes_of_the_papers_tables() {
    let sandbox = Sandbox::new();
    for (number, rows, columns) in [(2, 4, 12), (3, 10, 12), (4, 4, 12), (5, 4, 12)] {
        let table = sandbox.json(&format!("sweep table-{number} --dry-run"))["tables"][0].take();
        let shape = ["rows", "columns"].map(|key| table[key].as_array().unwrap().len());
        assert_eq!(shape, [rows, columns], "Table {number}");
    }
    assert_contains(&sandbox.fail("sweep table-6 --dry-run"), "12 cells");
    assert_contains(&sandbox.ok("sweep study --dry-run").stderr, "70 cells");
}

#[test]
fn a_runs_page_shows_its_text_as_text_and_its_logs_last_as_long_as_its_block() {
    let sandbox = Sandbox::with_blocks(1);
    let hostile = "<script>alert(1)</script> & \"uno\" </td><img src=x>\n";
    for side in ["it", "de"] {
        sandbox.write(&format!("data/test.it-de.{side}"), hostile);
    }
    let compose = "compose --src it --tgt de --beam 1 --force";
    sandbox.ok(&format!("{compose} --max-steps 2"));
    let run = sandbox.json(&format!("{compose} --max-steps 3 --baseline"));
    sandbox.ok("publish it-de");
    sandbox.ok("gc");
    assert_eq!(
        fs::read_dir(sandbox.path("blocks/.runs")).unwrap().count(),
        4
    );
    assert_eq!(
        sandbox.metrics("it-de").last().unwrap()["step"],
        run["steps"]
    );

    fs::remove_dir_all(sandbox.path("blocks/it-de")).unwrap();
    sandbox.ok("report it-de@0.1.0 --out page.html");
    let page = sandbox.read("page.html");
    for part in [
        "&lt;script&gt;alert(1)",
        "Against random weights",
        "dev BLEU",
        "de-decoder: training and dev loss",
    ] {
        assert_contains(&page, part);
    }
    for part in ["<script", "<img", "href=", "url("] {
        assert!(!page.contains(part), "{part}");
    }
    sandbox.ok("report it-encoder");
    assert_contains(&sandbox.fail("report none.toml"), "has not been run here");
}
