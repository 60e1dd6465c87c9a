use blocks_dictionary::Information::{Definition, Entity, Pos, Synonym};

use crate::{File, assert_refused, facts, listed, read_all, read_paths, translations};

const NOUNS: File = (
    "data.noun",
    b"  1 The licence  \n\
      00000010 05 n 02 dog 0 domestic_dog 0 001 @ 00000099 n 0000 | a pet; it barks; \"good dog\"  \n\
      00000020 15 n 01 Rome 0 001 @i 00000098 n 0000 | a capital  \n",
);
const ADJECTIVES: File = (
    "data.adj",
    b"00000010 00 s 01 galore(ip) 0 000 | plentiful  \n",
);
const VERBS: File = (
    "princeton.data.verb",
    b"00000010 38 v 01 go 0 000 | move\n\
      00000020 34 v 01 eat 0 000 | feed\n\
      00000030 29 v 01 sleep 0 000 | rest\n",
);
/// Another build, in which one offset happens to be that of another synset.
const SHIFTED_VERBS: File = (
    "data.verb",
    b"00000020 38 v 01 go 0 000 | move\n\
      00000035 34 v 01 eat 0 000 | feed\n\
      00000045 29 v 01 sleep 0 000 | rest\n",
);
const ITALIAN: File = (
    "ita.tab",
    b"# Italian\tita\n\
      00000010-n\tita:lemma\tcane\n\
      00000020-n\tita:lemma\tRoma\n\
      00000010-n\tita:lemma\tfido\n\
      00000010-n\tita:def\t0\tun animale\n\
      00000010-n\tita:exe\t0\til cane abbaia\n\
      00000010-a\tita:lemma\tGAP!\n\
      00000010-v\tita:lemma\tandare\n\
      00000020-v\tita:lemma\tmangiare\n\
      00000030-v\tita:lemma\tdormire\n",
);
const GERMAN: File = ("deu.tab", b"# German\tdeu\n00000020-v\tlemma\tessen\n");

#[test]
fn a_wordnet_folder_describes_english() {
    let files = [
        NOUNS,
        ADJECTIVES,
        ("noun.exc", b"geese goose\n"),
        ("index.noun", b"dog n 1 0 1 0 00000010\n"),
        ("LICENSE", b"Use it.\n"),
    ];
    let dictionary = read_paths("ro+en", ["", ""], &files, &["."]).unwrap();
    assert_eq!(dictionary.sources().len(), 3);
    assert_eq!(
        facts(&dictionary, 1, Pos),
        "galore=adjective, dog=noun, domestic dog=noun, Rome=noun"
    );
    assert_eq!(
        facts(&dictionary, 1, Synonym),
        "dog=domestic dog, domestic dog=dog"
    );
    assert!(facts(&dictionary, 1, Definition).contains(", dog=a pet; it barks, domestic"));
    assert_eq!(facts(&dictionary, 1, Entity), "Rome=place");
    assert_eq!(listed(dictionary.inflections(1)), "geese=goose");
    assert_eq!(facts(&dictionary, 0, Pos), "");
}

#[test]
fn one_multilingual_wordnet_describes_its_language() {
    let dictionary = read_all("de+it", &[ITALIAN]);
    assert_eq!(facts(&dictionary, 1, Synonym), "cane=fido, fido=cane");
    assert_eq!(
        facts(&dictionary, 1, Definition),
        "cane=un animale, fido=un animale"
    );
    assert!(facts(&dictionary, 1, Pos).starts_with("cane=noun, fido=noun, andare=verb"));
    assert_eq!(translations(&dictionary), "");
}

#[test]
fn chinese_lemmas_lose_their_particles() {
    let chinese = ("cmn.tab", "00000010-a\tcmn:lemma\t丰富+的\n".as_bytes());
    assert_eq!(
        translations(&read_all("en+zh", &[chinese, ADJECTIVES])),
        "galore=丰富"
    );
}

#[test]
fn synsets_join_in_any_order_of_the_files() {
    for files in [[ITALIAN, GERMAN, NOUNS], [NOUNS, GERMAN, ITALIAN]] {
        let dictionary = read_all("it+de", &files);
        assert_eq!(translations(&dictionary), "mangiare=essen");
        assert_eq!(facts(&dictionary, 0, Entity), "Roma=place");
        assert!(facts(&dictionary, 0, Definition).ends_with("Roma=a capital"));
    }
}

#[test]
fn offsets_of_another_build_are_not_joined() {
    let nouns = "cane=dog, fido=dog, cane=domestic dog, fido=domestic dog, Roma=Rome";
    assert_eq!(
        translations(&read_all("it+en", &[ITALIAN, NOUNS, SHIFTED_VERBS])),
        nouns
    );
    for files in [
        [ITALIAN, SHIFTED_VERBS, VERBS],
        [VERBS, SHIFTED_VERBS, ITALIAN],
    ] {
        assert_eq!(
            translations(&read_all("it+en", &files)),
            "andare=go, mangiare=eat, dormire=sleep"
        );
    }
}

#[test]
fn damaged_and_foreign_wordnets_are_refused() {
    assert_refused("it+de", NOUNS.0, NOUNS.1, "a dictionary of en,");
    assert_refused("ro+en", ITALIAN.0, ITALIAN.1, "a dictionary of it,");
    assert_refused(
        "it+en",
        NOUNS.0,
        [NOUNS.1, b"00000030 05 n 02 cat"].concat(),
        "line 4: not a line of WordNet",
    );
    assert_refused(
        "it+de",
        GERMAN.0,
        [GERMAN.1, b"00000030-v"].concat(),
        "line 3: not a line of Open",
    );
}
