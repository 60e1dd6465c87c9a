use crate::{assert_refused, read, read_with_text, translations};

const ITALIAN: &str = "la casa e il cane in hotel a Berlino";
const GERMAN: &str = "das Haus und der Hund im Hotel in Berlin";
const STRAIGHT: &str = "hotel hotel\nin in\ncasa haus\ncane hund\n";
const TURNED: &str = "hotel hotel\nin in\nhaus casa\nhund cane\n";
const EXPECTED: &str = "hotel=hotel, in=in, casa=haus, cane=hund";

#[test]
fn the_text_of_either_language_outranks_the_name() {
    for text in [[ITALIAN, GERMAN], [ITALIAN, ""], ["", GERMAN]] {
        for name in ["words.txt", "it-de.txt", "de-it.txt"] {
            for list in [STRAIGHT, TURNED] {
                let dictionary = read_with_text("it+de", text, &[(name, list.as_bytes())]).unwrap();
                assert_eq!(translations(&dictionary), EXPECTED, "{name} {text:?}");
                assert_eq!(dictionary.sources()[0].is_turned, list == TURNED);
            }
        }
    }
}

#[test]
fn without_text_the_name_decides() {
    for name in [
        "de-it.0-5000.txt",
        "my_deu_ita.txt",
        "German to Italian.txt",
    ] {
        assert_eq!(
            translations(&read("it+de", name, TURNED)),
            EXPECTED,
            "{name}"
        );
    }
}

#[test]
fn varieties_of_one_language_are_told_apart() {
    let dictionary = read("pt-BR+pt-PT", "words.csv", "pt_PT,pt_BR\ncomboio,trem\n");
    assert_eq!(translations(&dictionary), "trem=comboio");
}

#[test]
fn other_languages_are_named() {
    let cause = "of en and fr, but the languages here are it and de";
    assert_refused("it+de", "words.csv", "en,fr\nhouse,maison\n", cause);
    assert_refused("it+de", "words.csv", "it,en\ncasa,house\n", "of it and en");
}

#[test]
fn a_name_of_other_languages_stands_unless_the_text_refutes_it() {
    let read = |list: &str| {
        read_with_text(
            "it+de",
            [ITALIAN, GERMAN],
            &[("de-en.txt", list.as_bytes())],
        )
    };
    assert_eq!(translations(&read(TURNED).unwrap()), EXPECTED);
    let message = read("haus house\nhund dog\n").unwrap_err().to_string();
    assert!(
        message.contains("named as a dictionary of de and en"),
        "{message}"
    );
}

#[test]
fn a_file_that_names_no_languages_must_have_the_common_words_of_both() {
    let words = |stem: &str| Vec::from_iter((0..100).map(|number| format!("{stem}{number}")));
    let text = ["parola", "wort"].map(|stem| words(stem).join(" "));
    let read = |name, stem| {
        let list = words("parola")
            .into_iter()
            .zip(words(stem))
            .map(|(a, b)| format!("{b} {a}\n"));
        read_with_text(
            "it+de",
            [&text[0], &text[1]],
            &[(name, String::from_iter(list).as_bytes())],
        )
    };
    assert!(read("words.txt", "wort").unwrap().sources()[0].is_turned);
    assert!(read("it-de.txt", "wort").unwrap().sources()[0].belies_name);
    assert!(
        read("words.txt", "word")
            .unwrap_err()
            .to_string()
            .contains("hardly any of `de`")
    );
    assert!(read("de-it.txt", "word").is_ok());
}
