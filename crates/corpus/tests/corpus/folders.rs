use std::path::Path;

use blocks_corpus::{DataFolder, Split};
use blocks_text::{fingerprint, read_lines};

use crate::{assert_refused, folder, joined};

#[test]
fn a_folder_finds_text_by_name() {
    let dir = folder(&[
        ("it.txt.gz", ""),
        ("it.source.gz", ""),
        ("mono.it.txt", ""),
        ("train.pt-BR-it.it.gz", "uno"),
        ("train.pt-BR-it.pt-BR", "um"),
        ("dev.pt-BR-it.tsv", "dois\tdue"),
        ("test.it-de.it", "tre"),
        ("test.it-de.de", "drei"),
    ]);
    let data = DataFolder::new(dir.path());
    let mono = ["it.txt.gz", "mono.it.txt"].map(|name| dir.path().join(name));
    assert_eq!(data.mono("it").unwrap(), mono);
    let corpus = |split| data.corpus(split, ["it", "pt-BR"]).unwrap();
    assert_eq!(joined(corpus(Split::Train).unwrap()).unwrap(), ["uno>um"]);
    assert_eq!(joined(corpus(Split::Dev).unwrap()).unwrap(), ["due>dois"]);
    assert_eq!(corpus(Split::Test), None);
    assert_eq!(
        data.held_out("it").unwrap(),
        ["due", "tre"].map(fingerprint).into_iter().collect()
    );
    assert_eq!(
        data.held_out("pt-BR").unwrap(),
        [fingerprint("dois")].into_iter().collect()
    );
}

#[test]
fn a_folder_refuses_half_a_corpus_or_two() {
    let find = |names: &[&str]| {
        let dir = folder(&names.iter().map(|&name| (name, "")).collect::<Vec<_>>());
        DataFolder::new(dir.path()).corpus(Split::Dev, ["it", "de"])
    };
    assert_refused(find(&["dev.de-it.it.gz"]), &["put dev.de-it.de beside"]);
    for second in ["dev.it-de.tsv", "dev.it-de.it.gz", "dev.de-it.it"] {
        let found = find(&["dev.it-de.it", "dev.it-de.de", second]);
        assert_refused(found, &["both", second]);
    }
}

#[test]
fn the_sample_and_notes_are_not_the_users_text() {
    let has_text = |name| DataFolder::new(folder(&[(name, "")]).path()).has_text();
    assert_eq!(["a.csv", "news/a.it"].map(has_text), [true; 2]);
    assert_eq!([".keep", "README.md", "sample/a"].map(has_text), [false; 3]);
    let missing = DataFolder::new(folder(&[("a", "")]).path().join("missing"));
    assert!(!missing.has_text() && missing.mono("it").unwrap().is_empty());
}

#[test]
fn names_may_have_other_codes_and_formats() {
    let dir = folder(&[
        ("mono.deu.txt", ""),
        ("de-it.txt", "a dictionary"),
        ("train.ita-deu.ita", "uno"),
        ("train.ita-deu.deu", "eins"),
        ("dev.de-DE-it-IT.jsonl", r#"{"it": "due", "de": "zwei"}"#),
        ("test.it-de.csv", "tre,drei"),
    ]);
    let data = DataFolder::new(dir.path());
    assert_eq!(data.mono("de").unwrap(), [dir.path().join("mono.deu.txt")]);
    let read = |split| {
        joined(data.corpus(split, ["it", "de"]).unwrap().unwrap())
            .unwrap()
            .concat()
    };
    assert_eq!(
        [Split::Train, Split::Dev, Split::Test].map(read),
        ["uno>eins", "due>zwei", "tre>drei"]
    );
    assert_eq!(
        data.held_out("de").unwrap(),
        ["zwei", "drei"].map(fingerprint).into_iter().collect()
    );
}

#[test]
fn the_samples_dev_and_test_sentences_occur_nowhere_else() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data/sample");
    for (language, pair) in [
        ("en", "ro-en"),
        ("de", "it-de"),
        ("it", "it-de"),
        ("ro", "ro-en"),
    ] {
        let held_out = DataFolder::new(&dir).held_out(language).unwrap();
        assert_eq!(held_out.len(), 300);
        for name in [
            format!("mono.{language}.txt"),
            format!("train.{pair}.{language}"),
        ] {
            let lines = read_lines(&dir.join(name)).unwrap();
            assert!(!lines.iter().any(|l| held_out.contains(&fingerprint(l))));
        }
    }
}
