use blocks_dictionary::Information::{Definition, Entity, Pos, Synonym, Translation};

use crate::{assert_refused, facts, read, read_all, read_with_text, translations};

#[test]
fn every_way_of_saving_a_table_reads_alike() {
    let tables = [
        "casa Haus\ncittà Stadt\n",
        "casa Haus 0.9\ncittà  Stadt 0.8",
        "casa\tHaus\ncitta\u{300}\tStadt\n",
        "\u{feff}# mine, so far\r\n\r\ncasa\tHaus\t\r\ncane\t\r\n\t\t\r\n città \t\"Stadt\"\r\n",
        "casa,Haus\rcittà,Stadt\r",
        "\"casa\";\"Haus\"\n;\ncittà; \"Stadt\"\n",
        "casa ||| Haus\ncittà ||| Stadt\n",
        "1,casa,Haus\n2,città,Stadt\n",
        "it,de\ncasa,Haus\ncittà,Stadt\n",
        "sep=;\nita;de_DE\ncasa;Haus\ncittà;Stadt\n",
        "My words\t\nGerman\tItalian\nHaus\tcasa\nStadt\tcittà\n",
        "Deutsch,Italiano\nHaus,casa\nStadt,città\n",
        "id,en,de,it\n1,house,Haus,casa\n2,city,Stadt,città\n",
        "Source,Target,Notes\ncasa,Haus,\"a, b\"\ncittà,Stadt\n",
        "translation\tword\nHaus\tcasa\nStadt\tcittà\n",
        "Source,Word,Translation\nDuden,casa,Haus\nDuden,città,Stadt\n",
        "casa;f;Haus\ncittà;f;Stadt\n",
        "basics,casa,Haus\nbasics,cane,#N/A\nbasics,città,Stadt\n",
        "casa\tHaus\t\"a note\nof two lines\"\ncittà\tStadt\n",
        "word,it\nHaus,casa\nStadt,città\n",
    ];
    for table in tables {
        let dictionary = read("it+de", "words.txt", table);
        assert_eq!(
            translations(&dictionary),
            "casa=Haus, città=Stadt",
            "{table}"
        );
        assert_eq!(facts(&dictionary, 1, Translation), "Haus=casa, Stadt=città");
        assert_eq!(dictionary.sources()[0].entries, 2, "{table}");
    }
}

#[test]
fn row_numbers_are_passed_over_under_a_header_that_is_not_understood() {
    let dictionary = read(
        "it+de",
        "words.csv",
        "Nr;Italienisch;Deutsch\n1;casa;Haus\n2;città;Stadt\n",
    );
    assert!(translations(&dictionary).ends_with("casa=Haus, città=Stadt"));
}

#[test]
fn utf16_is_read() {
    let bytes: Vec<u8> = "\u{feff}città\tStadt\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        translations(&read_all("it+de", &[("words.txt", &bytes)])),
        "città=Stadt"
    );
}

#[test]
fn a_cell_holds_several_translations_and_a_quoted_one_holds_commas() {
    let table = "casa,Haus; Heim|Bau\n\"sì, sì\",\"ja, ja\njaja\"\n";
    let expected = "casa=Haus, casa=Heim, casa=Bau, sì, sì=ja, ja, sì, sì=jaja";
    assert_eq!(translations(&read("it+de", "words.csv", table)), expected);
}

#[test]
fn further_columns_give_the_other_kinds_of_information() {
    let table = "de,it,POS,Synonyms,Definition,Entity\n\
                 Haus,casa,n.,Heim; Bau,\"ein Bau; zum Wohnen\",\n\
                 Rom,Roma,,,,LOC\n";
    let dictionary = read("it+de", "words.csv", table);
    assert_eq!(facts(&dictionary, 0, Pos), "casa=noun");
    assert_eq!(facts(&dictionary, 1, Synonym), "Haus=Heim, Haus=Bau");
    assert_eq!(
        facts(&dictionary, 1, Definition),
        "Haus=ein Bau; zum Wohnen"
    );
    assert_eq!(facts(&dictionary, 0, Definition), "");
    assert_eq!(facts(&dictionary, 1, Entity), "Rom=place");
}

#[test]
fn parts_of_speech_are_found_without_a_header() {
    let dictionary = read("it+de", "words.tsv", "casa\tn\tHaus\nandare\tv\tgehen\n");
    assert_eq!(translations(&dictionary), "casa=Haus, andare=gehen");
    assert_eq!(facts(&dictionary, 0, Pos), "casa=noun, andare=verb");
}

#[test]
fn a_table_of_one_language_falls_on_the_side_that_has_its_words() {
    let table = "id,word,definition\n1,Haus,ein Bau\n";
    let dictionary = read_with_text(
        "it+de",
        ["la casa", "das Haus"],
        &[("words.csv", table.as_bytes())],
    )
    .unwrap();
    assert_eq!(facts(&dictionary, 1, Definition), "Haus=ein Bau");
    assert_eq!(translations(&dictionary), "");
}

#[test]
fn a_first_entry_that_looks_like_language_tags_is_kept() {
    let dictionary = read_with_text(
        "ro+en",
        ["la casa", "to go"],
        &[("words.txt", b"la to\ncasa house\n")],
    )
    .unwrap();
    assert_eq!(translations(&dictionary), "la=to, casa=house");
}

#[test]
fn wiki_titles_are_names_without_their_qualifiers() {
    let titles = "水星 (行星)\tMercury_(planet)\n怪人奥尔\t\"Weird Al\" Yankovic\n";
    let dictionary = read("zh+en", "wikititles-v3.zh-en.tsv", titles);
    assert_eq!(
        translations(&dictionary),
        "水星=Mercury, 怪人奥尔=\"Weird Al\" Yankovic"
    );
    assert_eq!(facts(&dictionary, 0, Entity), "水星=name, 怪人奥尔=name");
}

#[test]
fn bad_tables_are_refused_with_their_line_and_cause() {
    let tables: [(&[u8], &str); 14] = [
        (b"PK\x03\x04\x14\0", "save it as CSV"),
        (
            b"casa\t\"Haus\ncane\t\"Hund\"\n",
            "line 1: a quotation mark",
        ),
        (b"", "has no entries"),
        (b"it,de\n", "has no entries"),
        (b"casa\ncane\n", "line 1: `casa` has no translation"),
        (
            b"casa\tHaus\n\ncane\ngatto\tKatze\n",
            "line 3: `cane` has no translation",
        ),
        (
            b"casa,Haus\n# more\ncane\ngatto,Katze\n",
            "line 3: `cane` has no translation",
        ),
        (b"casa Haus\nper favore bitte\n", "line 2: 3 words"),
        (
            b"it,de\nsi, si,ja\n",
            "line 2: 3 cells, but the header has 2",
        ),
        (
            b"casa,Haus\ncane,\"Hund\ngatto,Katze\n",
            "line 2: a quotation mark",
        ),
        (
            b"casa,\"Haus\ncane,\"Hund\"\ngatto,Katze\n",
            "line 1: a quotation mark",
        ),
        (b"Vado a casa.\tIch gehe heim.\n", "holds sentences"),
        (
            b"casa,Haus\ncitt\xe0,Stadt\n",
            "line 2: byte 5 is not UTF-8",
        ),
        (b"\x7fELF\0\0", "not text"),
    ];
    for (table, cause) in tables {
        assert_refused("it+de", "words.txt", table, cause);
    }
}

#[test]
fn a_bad_byte_far_into_a_csv_is_not_taken_for_its_end() {
    let table = ["casa,Haus\n".repeat(500).as_bytes(), b"citt\xe0,Stadt\n"].concat();
    assert_refused("it+de", "words.csv", table, "line 501: byte 5 is not UTF-8");
}

#[test]
fn a_row_of_too_many_columns_is_refused() {
    let table = format!("casa,Haus\n{}", "città,".repeat(1001));
    assert_refused(
        "it+de",
        "words.csv",
        table,
        "line 2: the number of columns is over the limit of 1000",
    );
}
