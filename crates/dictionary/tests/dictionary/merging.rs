use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{File, read_all, read_paths, translations};

const HOUSE: File = ("a.tsv", b"casa\tHaus\n");
const DOG: File = ("b.csv", b"de,it\nHund,cane\n");
const FRENCH: File = ("c.csv", b"en,fr\ndog,chien\n");

#[test]
fn files_merge_in_their_order() {
    let dictionary = read_all("it+de", &[DOG, HOUSE]);
    assert_eq!(translations(&dictionary), "cane=Hund, casa=Haus");
    let sources = dictionary
        .sources()
        .iter()
        .map(|source| (source.format, source.is_turned));
    assert_eq!(Vec::from_iter(sources), [("CSV", true), ("TSV", false)]);
}

#[test]
fn the_hash_is_of_the_content_alone() {
    let hash = |files: &[File]| read_all("it+de", files).sha256().to_owned();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(HOUSE.1).unwrap();
    let compressed = encoder.finish().unwrap();
    assert_eq!(hash(&[HOUSE, DOG]), hash(&[DOG, ("other.gz", &compressed)]));
    assert_ne!(hash(&[HOUSE, DOG]), hash(&[HOUSE]));
    assert_ne!(hash(&[HOUSE]), hash(&[(HOUSE.0, b"casa\tHeim\n")]));
}

#[test]
fn other_languages_are_passed_over_only_in_a_folder_that_has_the_pair() {
    let read = |files: &[File], given: &[&str]| read_paths("it+de", ["", ""], files, given);
    assert_eq!(read(&[HOUSE, FRENCH], &["."]).unwrap().sources().len(), 1);
    assert!(read(&[HOUSE, FRENCH], &[HOUSE.0, FRENCH.0]).is_err());
    assert!(read(&[FRENCH], &["."]).is_err());
}

#[test]
fn paths_without_a_dictionary_are_refused() {
    let files = [("README.md", b"Words".as_slice())];
    for (given, cause) in [
        (".", "holds none"),
        ("README.md", "holds none"),
        ("gone.tsv", "cannot open"),
    ] {
        let message = read_paths("it+de", ["", ""], &files, &[given])
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}
