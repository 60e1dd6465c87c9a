use blocks_dictionary::Information::{Definition, Pos, Synonym};

use crate::{assert_refused, facts, read, read_paths, translations};

const TEI: &str = r#"<?xml version="1.0"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader><title>German-Italian FreeDict Dictionary</title></teiHeader>
<text><body>
<entry>
  <form><orth>T&#252;r</orth><form type="infl"><orth>Türen</orth></form></form>
  <gramGrp><pos>n</pos><gen>f</gen></gramGrp>
  <sense>
    <cit type="trans"><quote>porta (d&apos;ingresso)</quote><gramGrp><pos>v</pos></gramGrp></cit>
    <cit type="trans"><quote>uscio</quote></cit>
    <cit type="example"><quote>Tür zu!</quote><cit type="trans"><quote>Chiudi!</quote></cit></cit>
    <def>Ein- &amp; <hi>Ausgang</hi></def>
    <xr type="syn"><ref>Pforte</ref></xr><xr type="ant"><ref>Wand</ref></xr>
  </sense>
</entry>
</body></text></TEI>
"#;

#[test]
fn tei_is_read_without_its_examples() {
    let dictionary = read("it+de", "words.tei", TEI);
    assert_eq!(translations(&dictionary), "porta=Tür, uscio=Tür");
    assert_eq!(facts(&dictionary, 1, Pos), "Tür=noun");
    assert_eq!(facts(&dictionary, 1, Definition), "Tür=Ein- & Ausgang");
    assert_eq!(facts(&dictionary, 1, Synonym), "Tür=Pforte");
}

#[test]
fn broken_and_foreign_xml_is_refused() {
    assert_refused(
        "it+de",
        "words.tei",
        TEI.replace("</gen>", "</pos>"),
        "line 7: broken XML",
    );
    assert_refused(
        "it+de",
        "words.tei",
        TEI.replace("</TEI>", ""),
        "ends inside an element",
    );
    assert_refused(
        "it+de",
        "words.tmx",
        "<?xml version=\"1.0\"?>\n<tmx></tmx>",
        "the document is <tmx>",
    );
    assert_refused("it+en", "words.tei", TEI, "of de and it");
}

#[test]
fn dictd_is_read_with_its_index_or_by_its_pronunciations() {
    let text = "German-Italian FreeDict Dictionary\n\
                Tor /to:r/ <n, neut>\n1. porta <f>, cancello\n   Note: alt\n2. rete\n\
                Aal\n1. anguilla\n";
    let index = "00databaseshort\tA\tj\ntor\tj\tBB\naal\tBk\tQ\n";
    let files = [
        ("words.dict.dz", text.as_bytes()),
        ("words.index", index.as_bytes()),
    ];
    let alone = read("it+de", "words.dict.dz", text);
    assert_eq!(translations(&alone), "porta=Tor, cancello=Tor, rete=Tor");
    assert_eq!(facts(&alone, 1, Pos), "Tor=noun");
    for given in ["words.dict.dz", "words.index", "."] {
        let indexed = read_paths("it+de", ["", ""], &files, &[given]).unwrap();
        assert_eq!(
            translations(&indexed),
            "porta=Tor, cancello=Tor, rete=Tor, anguilla=Aal"
        );
    }
}
