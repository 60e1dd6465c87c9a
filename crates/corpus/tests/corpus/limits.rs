use crate::{assert_refused, pairs, zip};

const UNIT: &str =
    r#"<tu><tuv lang="it"><seg>uno</seg></tuv><tuv lang="de"><seg>eins</seg></tuv></tu>"#;

#[test]
fn xml_on_one_long_line_is_read() {
    let text = format!("<tmx>{}</tmx>", UNIT.repeat(20_000));
    assert_eq!(pairs(&[("a.tmx", text)]).unwrap().len(), 20_000);
}

#[test]
fn input_past_a_limit_is_refused() {
    let long = "a".repeat((1 << 20) + 10);
    let entities =
        r#"<!DOCTYPE tmx [<!ENTITY big "aaaa">]><tmx><tu><tuv><seg>&big;</seg></tuv></tu></tmx>"#;
    for (name, text, cause) in [
        (
            "a.tmx",
            format!("<tmx>{}", "<a>".repeat(100)),
            "nesting of elements is over the limit of 64",
        ),
        (
            "a.tmx",
            format!("<tmx>{long}</tmx>"),
            "over the limit of 1 MiB",
        ),
        (
            "a.tmx",
            format!("<tmx><!--{long}"),
            "over the limit of 1 MiB",
        ),
        (
            "a.tmx",
            format!(
                "<tmx><tu>{}",
                format!("<a>{}</a>", &long[..1 << 19]).repeat(40)
            ),
            "a unit is over the limit of 16 MiB",
        ),
        ("a.tmx", entities.to_owned(), "entities are not expanded"),
        (
            "a.jsonl",
            format!("{{\"a\": {}", "[".repeat(200)),
            "recursion limit",
        ),
        (
            "a.po",
            format!("msgid {}", format!("\"{}\"\n", &long[..1000]).repeat(2000)),
            "an entry is over the limit",
        ),
        (
            "a.csv",
            format!("a,b\n\"{}", "c,d\n".repeat(1000)),
            "line 2: a quotation mark",
        ),
        ("a.tsv", "a\t".repeat(2000), "number of columns"),
        ("a.tsv", long.clone(), "longer than 1 MiB"),
    ] {
        assert_refused(pairs(&[(name, text)]), &[name, cause]);
    }
    let bomb = zip(&[("a.tsv", "a\tb\n".repeat(4 << 20))]);
    assert_refused(pairs(&[("a.zip", bomb)]), &["200 times"]);
    let units = format!("<tmx>{}", UNIT.repeat(300_000));
    assert_refused(pairs(&[("a.tmx.gz", units)]), &["200 times"]);
}
