use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::common::{Sandbox, assert_contains};
use crate::task::{lines, pair};

/// One test, since training the model is most of its cost.
#[test]
fn a_model_trained_from_scratch_translates_line_for_line() {
    let sandbox = Sandbox::with_task();
    let run = sandbox.json(
        "compose --src it --tgt de --init rnd2rnd --name numbers --max-steps 300 --dropout 0.05",
    );
    assert!(run["bleu"].as_f64() > Some(95.0), "{run}");
    assert_eq!(run["ignores_source"], false);
    let translate = |input: &str| {
        sandbox
            .run_with_input("translate blocks/numbers", input)
            .stdout
    };
    let [[first, erste], [second, zweite]] = [pair(1), pair(2)];

    assert_eq!(translate(""), "");
    assert_eq!(
        translate(&format!("\n{first}\n \n{second}")),
        format!("\n{erste}\n\n{zweite}\n")
    );
    assert_eq!(
        translate(&format!("\u{feff}{first} \r\n{second}\r\n")),
        format!("{erste}\n{zweite}\n")
    );
    assert_eq!(
        translate("uno\rdue\u{2028}tre\n<s> 😀\n").lines().count(),
        2
    );

    // Far over the model's limit: every sentence is translated, on one line.
    let paragraph = translate(&lines(0, 0..100).replace('\n', "\u{2029}"));
    assert_eq!(paragraph.lines().count(), 1);
    assert!(
        (380..=420).contains(&paragraph.split(' ').count()),
        "{paragraph}"
    );

    let broken = sandbox.run_with_input(
        "translate numbers",
        [first.as_bytes(), b"\nperch\xe9\n"].concat(),
    );
    assert_eq!((broken.code, broken.stdout), (1, format!("{erste}\n")));
    assert_contains(&broken.stderr, "standard input, line 2");

    // It answers while its input is still open, and ends quietly when its reader leaves.
    let mut command = sandbox.command("translate numbers");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    writeln!(input, "{first}").unwrap();
    let answer = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(answer.unwrap().unwrap(), erste);
    writeln!(input, "{second}").unwrap();
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn half_a_model_does_not_translate() {
    let sandbox = Sandbox::new();
    sandbox.ok("pretrain it --max-steps 0");
    assert_contains(
        &sandbox.fail("translate it-encoder"),
        "it-encoder is not a translator",
    );
}

#[test]
fn scores_carry_a_signature_and_unequal_files_are_refused() {
    let sandbox = Sandbox::empty();
    sandbox.write("output.txt", "Știu că e târziu acum.\n");
    sandbox.write("lower.txt", "știu că e târziu acum.\n");
    sandbox.write("plain.txt", "Stiu ca e tarziu acum.\n");
    sandbox.write("two.txt", "a\nb\n");
    let uncased = sandbox
        .ok("score output.txt lower.txt --lowercase --tokenize intl")
        .stdout;
    assert_contains(
        &uncased,
        "BLEU 100.00  nrefs:1|case:lc|eff:no|tok:intl|smooth:exp|",
    );
    assert!(sandbox.json("score output.txt plain.txt --lowercase")["bleu"].as_f64() < Some(30.0));
    assert_contains(&sandbox.fail("score output.txt two.txt"), "two.txt");
}
