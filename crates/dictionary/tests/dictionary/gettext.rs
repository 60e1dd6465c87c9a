use blocks_dictionary::Information::Entity;

use crate::{assert_refused, facts, read_all, read_with_text, translations};

fn catalogue(header: &str, messages: &[(&str, &[u8])], to_bytes: fn(u32) -> [u8; 4]) -> Vec<u8> {
    let messages = [&[("", header.as_bytes())], messages].concat();
    let originals = messages.iter().map(|(original, _)| original.as_bytes());
    let strings: Vec<&[u8]> = originals
        .chain(messages.iter().map(|message| message.1))
        .collect();
    let count = messages.len();
    let mut numbers = vec![0x9504_12de, 0, count, 28, 28 + 8 * count, 0, 0];
    let mut start = 28 + 16 * count;
    for string in &strings {
        numbers.extend([string.len(), start]);
        start += string.len() + 1;
    }
    let table = numbers
        .into_iter()
        .flat_map(|number| to_bytes(number as u32));
    table.chain(strings.join(&0)).chain([0]).collect()
}

fn german() -> Vec<u8> {
    let header = "Language: de_DE\nContent-Type: text/plain; charset=ISO-8859-1\n";
    catalogue(
        header,
        &[("Austria", b"\xd6sterreich"), ("Peru", b"")],
        u32::to_be_bytes,
    )
}

fn italian() -> Vec<u8> {
    let header = "Project-Id-Version: iso_3166-1\nLanguage: it\n";
    catalogue(
        header,
        &[("Austria", b"Austria"), ("isle\u{4}Crete", b"Creta")],
        u32::to_le_bytes,
    )
}

#[test]
fn a_catalogue_translates_names_from_english() {
    let dictionary = read_all("de+en", &[("names.mo", &german())]);
    assert_eq!(translations(&dictionary), "Österreich=Austria");
    assert_eq!(facts(&dictionary, 0, Entity), "Österreich=name");
    let dictionary = read_all("en+it", &[("names.mo", &italian())]);
    assert_eq!(facts(&dictionary, 0, Entity), "Austria=place, Crete=place");
}

#[test]
fn two_catalogues_join_through_english() {
    let dictionary = read_all("it+de", &[("de.mo", &german()), ("it.mo", &italian())]);
    assert_eq!(translations(&dictionary), "Austria=Österreich");
    assert_eq!(facts(&dictionary, 0, Entity), "Austria=place, Creta=place");
}

#[test]
fn damaged_and_foreign_catalogues_are_refused() {
    let whole = german();
    for length in 4..whole.len() - 1 {
        assert_refused("de+en", "names.mo", &whole[..length], "cut off");
    }
    assert_refused("ro+en", "names.mo", &whole, "of en and de");
    let not_utf8 = catalogue("Language: de\n", &[("Austria", b"\xd6")], u32::to_le_bytes);
    assert_refused("de+en", "names.mo", not_utf8, "message 2 is not UTF-8");
}

#[test]
fn no_changed_byte_causes_a_panic() {
    for place in 0..german().len() {
        let mut bytes = german();
        bytes[place] = 0xff;
        drop(read_with_text("de+en", ["", ""], &[("names.mo", &bytes)]));
    }
}
