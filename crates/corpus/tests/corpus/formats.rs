//! The formats that label their texts, and archives.

use crate::{assert_refused, german, pairs, pairs_in, zip};

#[test]
fn json_lines_are_read_nested_or_flat() {
    let text = r#"{"id": "1", "translation": {"de": "gr\u00fcn", "it": "verde"}}

{"it-IT": "due", "deu": "zwei", "score": 0.5}
{"translation": {"it": "tre", "de": null}}"#;
    assert_eq!(
        pairs(&[("a.jsonl", text)]).unwrap(),
        ["verde>grün", "due>zwei"]
    );
    assert_eq!(
        pairs(&[("a", r#"{"src": "uno", "tgt": "eins"}"#)]).unwrap(),
        ["uno>eins"]
    );
    assert_eq!(
        german("a.jsonl", r#"{"text": "eins", "url": "x"}"#).unwrap(),
        ["eins"]
    );
    assert_refused(
        pairs(&[("a.jsonl", "{}\n{\"it\": ")]),
        &["line 2", "not a JSON object"],
    );
    assert_refused(
        pairs_in(["it", "ro"], &[("a.jsonl", text)]),
        &["has no `ro` text", "`deu`"],
    );
}

#[test]
fn tmx_leaves_out_codes_notes_and_other_languages() {
    let text = r#"<?xml version="1.0"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header/><body>
<tu><note>no</note><tuv xml:lang="DE-DE"><prop>no</prop><seg>ein <bpt>&lt;b&gt;<sub>no</sub></bpt><hi>Haus</hi><ept>x</ept> &amp; <ph/>&#252;</seg></tuv>
<tuv xml:lang="en"><seg>no</seg></tuv><tuv lang="it"><seg><![CDATA[una <casa>]]></seg></tuv></tu>
<tu><tuv xml:lang="it"><seg>sola</seg></tuv></tu></body></tmx>"#;
    assert_eq!(
        pairs(&[("memory", text)]).unwrap(),
        ["una <casa>>ein Haus & ü"]
    );
    assert_eq!(german("a.tmx", text).unwrap(), ["ein Haus & ü"]);
    assert_refused(
        pairs(&[("a.tmx", &text[..text.len() - 6])]),
        &["line 4", "ends inside"],
    );
    assert_refused(
        pairs(&[("a.tmx", b"<tmx>\n<tu><tuv><seg>pi\xf9</seg>")]),
        &["line 2", "not UTF-8"],
    );
    assert_refused(
        pairs(&[("a.tmx", "<tmx>\n<tu></tuv>")]),
        &["line 2", "</tuv>"],
    );
    assert_refused(pairs(&[("a.xml", "<html/>")]), &["<html>", "not TMX"]);
}

fn xliff(language: &str, units: &str) -> String {
    format!(
        r#"<xliff version="1.2"><file source-language="en" target-language="{language}"><body>{units}</body></file></xliff>"#
    )
}

#[test]
fn xliff_gives_finished_translations_and_no_suggestions() {
    let units = r#"<trans-unit><source>a <g id="1">house</g></source><target><mrk>ein</mrk> Haus<x/></target>
<alt-trans><source>hut</source><target>Hütte</target></alt-trans></trans-unit>
<trans-unit><source>new</source><target state="needs-translation">new</target></trans-unit>"#;
    let file = [("a.xlf", xliff("de", units))];
    assert_eq!(pairs_in(["de", "en"], &file).unwrap(), ["ein Haus>a house"]);
    assert_refused(pairs(&file), &["has no `it` text"]);
    let second = r#"<xliff version="2.0" srcLang="it" trgLang="de"><file><unit><matches><match><source>no</source></match></matches>
<segment><source><pc>uno</pc></source><target>eins</target></segment><ignorable><source> </source></ignorable></unit></file></xliff>"#;
    assert_eq!(pairs(&[("a.xliff", second)]).unwrap(), ["uno>eins"]);
}

#[test]
fn a_paragraph_in_xliff_gives_the_sentences_that_are_translated() {
    let unit = r#"<trans-unit><source>One. Two. Three.</source>
<seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk> <mrk mtype="seg" mid="3">Three.</mrk></seg-source>
<target><mrk mtype="seg" mid="1">Nummer<x/>eins.</mrk> <mrk mtype="seg" mid="2"/> <mrk mtype="seg" mid="3">Drei<x/>.</mrk></target></trans-unit>"#;
    assert_eq!(
        pairs_in(["en", "de"], &[("a.sdlxliff", xliff("de", unit))]).unwrap(),
        ["One.>Nummer eins.", "Three.>Drei."]
    );
}

const CATALOGUE: &str = r#"# A comment
msgid ""
msgstr ""
"Language: de_DE\n"

#, c-format
msgid "Say "
"\"green\"\n"
msgstr "Sag \"gr\303\274n\"\n"

#, fuzzy
msgid "Guess"
msgstr "Falsch"

#, fuzzy
#~ msgid "Old"
#~ msgstr "Alt"

msgctxt "month"
msgid "May"
msgstr "Mai"

msgid "Not yet"
msgstr ""

msgid "a file"
msgid_plural "files"
msgstr[0] "eine Datei"
msgstr[1] "Dateien"
"#;

#[test]
fn a_catalogue_gives_its_finished_messages() {
    let expected = [
        "Say \"green\">Sag \"grün\"",
        "May>Mai",
        "a file>eine Datei",
        "files>Dateien",
    ];
    assert_eq!(
        pairs_in(["en", "de"], &[("a.po", CATALOGUE)]).unwrap(),
        expected
    );
    assert_refused(
        pairs(&[("a.po", CATALOGUE)]),
        &["has no `it` text", "X-Source-Language"],
    );
    assert_refused(
        pairs(&[("a.po", "msgid \"a\"\nmsgstr \"b")]),
        &["line 2", "not closed"],
    );
    assert_refused(
        pairs(&[("a.po", "\nmsgid \"a\"\n")]),
        &["line 2", "`msgstr`"],
    );
}

#[test]
fn two_translations_of_one_program_are_paired_by_their_original() {
    let italian = "msgid \"May\"\nmsgstr \"Può\"\nmsgctxt \"month\"\nmsgid \"May\"\nmsgstr \"Maggio\"\nmsgid \"Guess\"\nmsgstr \"Indovina\"";
    assert_eq!(
        pairs(&[("a.po", CATALOGUE), ("it/LC_MESSAGES/b.po", italian)]).unwrap(),
        ["Maggio>Mai"]
    );
    let unit =
        |text| format!("<trans-unit><source>one</source><target>{text}</target></trans-unit>");
    let files = [
        ("a.xlf", xliff("de", &unit("eins"))),
        ("b.xlf", xliff("it", &unit("uno"))),
    ];
    assert_eq!(pairs(&files).unwrap(), ["uno>eins"]);
}

#[test]
fn iwslts_two_files_are_paired_by_segment() {
    let set = |tag: &str, segments: &str| {
        let name = &tag[..6];
        format!(
            "<mteval><{tag}><doc docid=\"5\"><title>A & B</title>\n{segments}</doc></{name}></mteval>"
        )
    };
    let italian = set(
        r#"srcset srclang="italian""#,
        r#"<seg id="1"> uno  & mezzo </seg><seg id="2">due</seg>"#,
    );
    let reference = |segments| set(r#"refset srclang="italian" trglang="german""#, segments);
    let both = |german| pairs(&[("b.xml", reference(german)), ("a.xml", italian.clone())]);
    assert_eq!(
        both(r#"<seg id="2">zwei</seg><seg id="1">eins</seg>"#).unwrap(),
        ["uno & mezzo>eins", "due>zwei"]
    );
    assert_refused(
        both(r#"<seg id="1">eins</seg>"#),
        &["a.xml has 2 segments", "b.xml has 1"],
    );
    assert_refused(
        both(r#"<seg id="1">eins</seg><seg id="3">drei</seg>"#),
        &["a.xml, line 2", "not in"],
    );
    assert_refused(
        pairs(&[("a.xml", &italian)]),
        &["has no `de` text", "give both"],
    );
    let old = |tag, text| set(tag, &format!("<seg id=1>{text}</seg>"));
    let files = [
        ("ref.it.sgm", old(r#"refset trglang="it""#, "uno")),
        ("src.de.sgm", old(r#"srcset srclang="any""#, "eins")),
    ];
    assert_eq!(pairs(&files).unwrap(), ["uno>eins"]);
}

#[test]
fn wmts_dataset_gives_the_first_reference() {
    let text = r#"<dataset><doc id="a"><src lang="it"><p><seg id="1">uno</seg><seg id="2">due</seg></p></src>
<hyp lang="de"><p><seg id="1">no</seg></p></hyp><ref lang="de"><p><seg id="2">zwei</seg></p></ref>
<ref lang="de"><p><seg id="2">no</seg></p></ref></doc>
<doc id="b"><src lang="de"><seg id="1">drei</seg></src><ref lang="it"><seg id="1">tre</seg></ref></doc></dataset>"#;
    assert_eq!(pairs(&[("a.xml", text)]).unwrap(), ["due>zwei", "tre>drei"]);
}

#[test]
fn an_archive_gives_its_file_for_each_language_or_its_only_one() {
    let opus = zip(&[
        ("README", "no"),
        ("T.de-it.de", "eins"),
        ("T.de-it.it", "uno"),
        ("T.de-it.xml", "<cesAlign/>"),
    ]);
    assert_eq!(pairs(&[("de-it.txt.zip", &opus)]).unwrap(), ["uno>eins"]);
    assert_eq!(german("a.zip", &opus).unwrap(), ["eins"]);
    assert_refused(
        pairs_in(["it", "ro"], &[("a.zip", &opus)]),
        &["it and ro", "`T.de-it.de`"],
    );
    assert_refused(
        pairs(&[("a.zip", &opus[..60])]),
        &["a.zip cannot be read as a zip"],
    );
    let table = zip(&[
        ("_about.txt", "no"),
        ("__MACOSX/._a.csv", "no"),
        ("a.csv", "uno,eins"),
    ]);
    assert_eq!(pairs(&[("a.zip", table)]).unwrap(), ["uno>eins"]);
    let broken = zip(&[("a.it", &b"uno\npi\xf9"[..]), ("a.de", b"eins\nmehr")]);
    assert_refused(
        pairs(&[("a.zip", broken)]),
        &["a.zip/a.it, line 2", "UTF-8"],
    );
    assert_refused(
        pairs(&[("a.xlsx", zip(&[("[Content_Types].xml", "")]))]),
        &["spreadsheet"],
    );
}
