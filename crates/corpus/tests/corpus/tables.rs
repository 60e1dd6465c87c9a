//! Line-aligned files, TSV and CSV.

use crate::{assert_refused, german, pairs, pairs_in};

#[test]
fn aligned_files_stay_aligned_whatever_lies_within_a_line() {
    let read = pairs(&[
        ("a", "u\rno\u{2028}x\n\n\ntre\u{85}<s>\n"),
        ("b", "eins\nzwei\n\ndrei\t3\n\n \n"),
    ]);
    assert_eq!(read.unwrap(), ["u no x>eins", ">zwei", "tre <s>>drei 3"]);
}

#[test]
fn unequal_line_counts_are_refused() {
    let read = pairs(&[("a.it", "uno\n\ndue\n"), ("a.de", "eins\nzwei\n")]);
    assert_refused(read, &["a.it has 3 lines", "a.de has 2"]);
    assert_refused(pairs(&[("a", ""); 3]), &["one or two files, not 3"]);
    assert_refused(
        pairs(&[("a.tsv", "a\tb"), ("b.tsv", "c\td")]),
        &["not the two sides"],
    );
}

#[test]
fn names_and_headers_say_which_side_is_which() {
    for files in [
        &[("a.de.gz", "eins"), ("a.it.gz", "uno")][..],
        &[("de.txt", "eins"), ("it.txt", "uno")],
        &[("a_deu.txt", "eins"), ("a_it_IT.txt", "uno")],
        &[
            ("train.tags.it-de.it", "<url>a</url>\nuno"),
            (
                "train.tags.it-de.de",
                "<url>a</url>\n<title>b</title>\neins",
            ),
        ],
        &[("a.de-it.tsv.gz", "eins\tuno")],
        &[("news_deu_ita_2020.tsv", "eins\tuno")],
        &[("a.it-de.tsv", "id\tDE\tIT\n7\teins\tuno")],
        &[("a.de-it.tsv", "it\tde\nuno\teins\nit\tde")],
        &[(
            "a.tsv",
            "My pairs\n\nGerman text\tSource (it-IT)\neins\tuno",
        )],
        &[("a.csv", "Deutsch,Italienisch\neins,uno")],
        &[(
            "a.csv",
            "sep=;\n;sentence_deu_Latn;source;ita\n0;eins;web;uno\n;;;",
        )],
        &[("a.csv", "target,source\neins,uno")],
        &[("a.de-it.csv", "src,tgt\neins,uno")],
        &[("a.tsv", "17\tuno\t4711\teins")],
        &[("deu_Latn.devtest", "eins"), ("ita_Latn.devtest", "uno")],
        &[("export_de-DE_it-IT.tsv", "eins\tuno")],
        &[("de2it.tsv", "eins\tuno")],
        &[("a.csv", "Source (de-DE),Target (it-IT)\neins,uno")],
        &[("a.csv", "textDe,textIt\neins,uno")],
        &[("a.csv", "source,text,target\nweb,uno,eins")],
        &[("a.csv", "instruction,input,output\nTranslate,uno,eins")],
        &[("a.csv", ",0,1\n0,uno,eins")],
        &[(
            "a.csv",
            "src_lang,src,tgt_lang,tgt\nde,eins,it,uno\nen,one,de,eins",
        )],
        &[(
            "a.jsonl",
            r#"{"source": "eins", "target": "uno", "source_lang": "de", "target_lang": "it"}"#,
        )],
    ] {
        assert_eq!(pairs(files).unwrap(), ["uno>eins"], "{files:?}");
    }
}

#[test]
fn tatoebas_tables_give_their_sentences() {
    let challenge = "deu\tita\teins\tuno\ndeu\tita\tzwei\tdue\ndeu\tita\tdrei\ttre";
    assert_eq!(
        pairs(&[("test.txt", challenge)]).unwrap(),
        ["uno>eins", "due>zwei", "tre>drei"]
    );
    let credited = [(
        "ron.txt",
        "Hi.\tBună!\tCC-BY 2.0 (France) Attribution: tatoeba.org #1",
    )];
    assert_eq!(pairs_in(["en", "ro"], &credited).unwrap(), ["Hi.>Bună!"]);
    assert_eq!(pairs_in(["ro", "en"], &credited).unwrap(), ["Bună!>Hi."]);
}

#[test]
fn a_table_of_other_languages_is_refused() {
    assert_refused(
        pairs(&[("a.tsv", "en\tde\none\teins")]),
        &["a.tsv has no", "`de`, `en`"],
    );
    assert_refused(pairs(&[("a.en-de.tsv", "one\teins")]), &["by its name"]);
    assert_refused(pairs(&[("a.tsv", "id\tde\n1\teins")]), &["`de`, `id`"]);
    assert_refused(
        pairs(&[("a.tsv", "eng\tdeu\ta\tb\neng\tdeu\tc\td\neng\tdeu\te\tf")]),
        &["`deu`, `eng`"],
    );
    assert_refused(
        pairs(&[("a.csv", "id,translation\n0,{'it': 'uno'}")]),
        &["`translation`"],
    );
    let varieties = [("a.tsv", "en\tpt-BR\tpt-PT\nbus\tônibus\tautocarro")];
    assert_refused(
        pairs_in(["en", "pt"], &varieties),
        &["line 1", "`pt-br` and `pt-pt`"],
    );
    assert_eq!(
        pairs_in(["pt-PT", "pt"], &varieties).unwrap(),
        ["autocarro>ônibus"]
    );
}

#[test]
fn a_quotation_mark_in_a_tsv_is_text_unless_a_spreadsheet_added_it() {
    let text = "\"uno\teins\n\ndue\"\tzwei\n\"tre\"\t\"drei\"\n\"a \"\"b\"\"\"\tc";
    assert_eq!(
        pairs(&[("a.tsv", text)]).unwrap(),
        ["\"uno>eins", "due\">zwei", "\"tre\">\"drei\"", "a \"b\">c"]
    );
    assert_eq!(
        pairs(&[("a.tsv", "\"it\"\t\"de\"\n\"uno\"\t\"eins\"")]).unwrap(),
        ["uno>eins"]
    );
}

#[test]
fn a_row_that_would_be_misread_is_refused_with_its_line() {
    assert_refused(
        pairs(&[("a.tsv", "uno\teins\ndue zwei\n")]),
        &["a.tsv, line 2", "found 1"],
    );
    assert_refused(
        pairs(&[("a.tsv", "uno\teins\ndu\te\tzwei\n")]),
        &["line 2", "found 3"],
    );
    assert_refused(
        pairs(&[("a.csv", "it,de\nuno,eins\nsì, due,zwei\n")]),
        &["line 3", "found 3"],
    );
    assert_refused(
        pairs(&[("a.csv", "it,de\nuno,eins\n\"due,zwei\ntre,drei")]),
        &["line 3", "not closed"],
    );
}

#[test]
fn accents_are_composed_and_only_romanian_loses_its_cedillas() {
    let files = [("a.tsv", "s\u{327}i ţara\tşu s\u{327}ey")];
    assert_eq!(pairs_in(["ron", "tr"], &files).unwrap(), ["și țara>şu şey"]);
}

#[test]
fn one_language_is_taken_from_a_table() {
    assert_eq!(
        german("a.txt", "1\teins\n\nzwei").unwrap(),
        ["1 eins", "zwei"]
    );
    assert_eq!(
        german("a.txt", "1\teins\n2\tzwei").unwrap(),
        ["eins", "zwei"]
    );
    assert_refused(
        german("a.txt", "uno\teins\ndue\tzwei"),
        &["several columns"],
    );
    for (name, text) in [
        ("a.tsv", "it\tde\nuno\teins"),
        ("a.it-de.tsv", "uno\teins"),
        ("a.csv", "id,text\n1,eins"),
        ("a.tsv", "1\teins"),
        (
            "sentences.csv",
            "1\tita\tCiao!\n2\tdeu\teins\n3\tnds\tMoin!",
        ),
    ] {
        assert_eq!(german(name, text).unwrap(), ["eins"], "{text}");
    }
    assert_refused(german("a.tsv", "uno\teins"), &["several columns"]);
}
