use std::path::Path;

use blocks_corpus::{Corpus, Fingerprints, Flaw, Sifted};
use blocks_text::{fingerprint, read_lines};

use crate::folder;

/// The sample's first pairs, as the rows of a table.
fn sample() -> Vec<[String; 2]> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data/sample");
    let [italian, german] =
        ["it", "de"].map(|side| read_lines(&dir.join(format!("train.it-de.{side}"))).unwrap());
    italian
        .into_iter()
        .zip(german)
        .map(<[String; 2]>::from)
        .take(300)
        .collect()
}

fn sift(rows: &[[String; 2]], languages: [&str; 2], held_out: &Fingerprints) -> Sifted {
    let dir = folder(&[(
        "a.tsv",
        String::from_iter(rows.iter().map(|row| row.join("\t") + "\n")),
    )]);
    Sifted::read(
        &[Corpus::new(&[dir.path().join("a.tsv")], languages).unwrap()],
        held_out,
        dir.path(),
    )
    .unwrap()
}

#[test]
fn each_flaw_is_found_where_it_is_and_nowhere_else() {
    let mut rows = sample();
    rows[10][1].clear();
    rows[30][1] = rows[30][0].to_uppercase();
    rows[40][1] = rows[40][1].repeat(6);
    rows[50].reverse();
    rows[60] = rows[0].clone();
    let sifted = sift(
        &rows,
        ["it", "de"],
        &[fingerprint(&rows[20][1])].into_iter().collect(),
    );
    let lines = |flaw| Vec::from_iter(sifted.with(Some(flaw)).map(|at| sifted.lines[at]));
    assert_eq!(Flaw::ALL.map(lines), [[11], [21], [31], [41], [51], [61]]);
    assert!(sifted.swapped.is_empty());
}

#[test]
fn a_corpus_that_is_swapped_as_a_whole_is_noticed_if_one_language_is_known() {
    let is_swapped = |languages| {
        !sift(&sample(), languages, &Fingerprints::default())
            .swapped
            .is_empty()
    };
    assert_eq!(
        [["de", "it"], ["de", "fur"], ["gsw", "it-CH"]].map(is_swapped),
        [true; 3]
    );
    assert_eq!(
        [["fur", "de"], ["it", "gsw"], ["fur", "gsw"]].map(is_swapped),
        [false; 3]
    );
}

#[test]
fn within_one_language_a_copy_is_a_translation() {
    let copies = Vec::from_iter(
        sample()
            .into_iter()
            .map(|[italian, _]| [italian.clone(), italian]),
    );
    let kept = |languages| {
        sift(&copies, languages, &Fingerprints::default())
            .with(None)
            .count()
    };
    assert_eq!(
        [["it", "it"], ["it-IT", "it-CH"], ["it", "de"]].map(kept),
        [300, 300, 0]
    );
}
