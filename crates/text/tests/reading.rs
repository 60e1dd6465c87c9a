//! Lines, corpora and data folders, read from real files.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use blocks_text::{Corpus, DataFolder, LONGEST_LINE, Lines, Result, Split};
use tempfile::TempDir;

fn lines(bytes: impl Into<Vec<u8>>) -> Result<Vec<String>> {
    Lines::new(Cursor::new(bytes.into()), "input").collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut writer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut writer = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 0).unwrap()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let bytes = text.as_bytes();
        let compressed = name.ends_with(".gz").then(|| gzip(bytes));
        fs::write(path, compressed.as_deref().unwrap_or(bytes)).unwrap();
    }
    dir
}

fn joined(corpus: Corpus) -> Result<Vec<String>> {
    let pairs = corpus.read()?.into_iter();
    Ok(pairs
        .map(|p| format!("{}>{}", p.source, p.target))
        .collect())
}

/// The files as an Italian-German corpus.
fn pairs(files: &[(&str, &str)]) -> Result<Vec<String>> {
    let dir = folder(files);
    let paths: Vec<PathBuf> = files.iter().map(|f| dir.path().join(f.0)).collect();
    joined(Corpus::from_paths(&paths, "it", "de")?)
}

#[test]
fn every_ordinary_variant_reads_like_the_clean_file() {
    let windows = "\u{feff}più\r\n\r\n好\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    let mut variants: Vec<Vec<u8>> = vec![utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    variants.extend(["più\n\n好\n", "più\n\n好", "più\r\r好\r", windows].map(Vec::from));
    for bytes in variants {
        let (first, second) = bytes.split_at(3);
        for compress in [<[u8]>::to_vec, gzip, xz, zstd] {
            let two_members = [compress(first), compress(second)].concat();
            assert_eq!(lines(two_members).unwrap(), ["più", "", "好"], "{bytes:?}");
        }
    }
    assert!(lines("").unwrap().is_empty());
}

#[test]
fn only_a_line_feed_ends_a_line_in_a_file_that_has_them() {
    let read = lines("a\rb\nc\u{2028}d\u{85}e\nf\rg").unwrap();
    assert_eq!(read, ["a\rb", "c\u{2028}d\u{85}e", "f\rg"]);
}

#[test]
fn a_large_file_of_carriage_returns_is_split_unless_a_line_feed_follows() {
    let text = "a short line\r".repeat(100_000);
    assert_eq!(lines(text.as_str()).unwrap().len(), 100_000);
    assert_refused(lines(text + "\n"), &["line 1: longer than 1 MiB"]);
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_line() {
    assert_refused(lines(b"ok\npi\xf9\n"), &["input, line 2: byte 3", "UTF-8"]);
    assert_refused(lines(b"\xef\xbb\xbfok\n\xff\n"), &["line 2", "UTF-8"]);
    assert_refused(lines(b"o\0k\0\n\0"), &["line 1", "zero byte"]);
    for compress in [gzip, xz, zstd] {
        let whole = compress(b"one\ntwo\n");
        assert_refused(lines(&whole[..whole.len() - 6]), &["cannot read"]);
    }
}

#[test]
fn an_endless_line_is_refused_and_the_longest_is_read() {
    let mut endless = Lines::new(io::repeat(b'a'), "input");
    assert_refused(endless.next().unwrap(), &["line 1: longer than 1 MiB"]);
    assert!(endless.next().is_none());
    assert_eq!(lines("a".repeat(LONGEST_LINE) + "\r\n").unwrap().len(), 1);
}

#[test]
fn a_line_is_yielded_before_any_more_arrives() {
    let (reader, mut writer) = io::pipe().unwrap();
    let (sender, received) = mpsc::channel();
    thread::spawn(move || Lines::new(reader, "pipe").try_for_each(|l| sender.send(l.unwrap())));
    for line in ["", "(", "ciao"] {
        writeln!(writer, "{line}").unwrap();
        assert_eq!(
            received.recv_timeout(Duration::from_secs(20)).unwrap(),
            line
        );
    }
}

#[test]
fn aligned_files_keep_blank_lines_and_stray_carriage_returns_in_place() {
    let read = pairs(&[("a", "u\rno\n\ntre\n"), ("b", "eins\nzwei\ndrei\n\n \n")]);
    assert_eq!(read.unwrap(), ["u\rno>eins", ">zwei", "tre>drei"]);
}

#[test]
fn unequal_line_counts_are_refused() {
    let read = pairs(&[("a.it", "uno\n\ndue\n"), ("a.de", "eins\nzwei\n")]);
    assert_refused(read, &["a.it has 3 lines", "a.de has 2"]);
    assert_refused(pairs(&[]), &["one or two files, not 0"]);
}

#[test]
fn names_and_headers_turn_a_corpus_round() {
    for files in [
        &[("a.de.gz", "eins"), ("a.it.gz", "uno")][..],
        &[("de.txt", "eins"), ("it.txt", "uno")],
        &[("a.de-it.tsv.gz", "eins\tuno")],
        &[("a.it-de.tsv", "id\tDE\tIT\n7\teins\tuno")],
        &[("a.de-it.tsv", "it\tde\nuno\teins")],
    ] {
        assert_eq!(pairs(files).unwrap(), ["uno>eins"], "{files:?}");
    }
}

#[test]
fn a_table_has_no_quoting_and_needs_its_tabs() {
    let read = pairs(&[("a.tsv", "\"uno\teins\tcredit\n\ndue\"\tzwei\n")]);
    assert_eq!(read.unwrap(), ["\"uno>eins", ">", "due\">zwei"]);
    let read = pairs(&[("a.tsv", "uno\teins\ndue zwei\n")]);
    assert_refused(read, &["a.tsv, line 2", "found 1"]);
}

#[test]
fn a_folder_finds_text_by_name() {
    let dir = folder(&[
        ("it.txt.gz", ""),
        ("it.source.gz", ""),
        ("mono.it.txt", ""),
        ("train.pt-BR-it.it.gz", "uno"),
        ("train.pt-BR-it.pt-BR", "um"),
        ("dev.pt-BR-it.tsv", "dois\tdue"),
        ("test.it-de.it", "tre"),
        ("test.it-de.de", "drei"),
    ]);
    let data = DataFolder::new(dir.path());
    let mono = ["it.txt.gz", "mono.it.txt"].map(|name| dir.path().join(name));
    assert_eq!(data.mono("it").unwrap(), mono);
    let corpus = |split| data.corpus(split, "it", "pt-BR").unwrap();
    assert_eq!(joined(corpus(Split::Train).unwrap()).unwrap(), ["uno>um"]);
    assert_eq!(joined(corpus(Split::Dev).unwrap()).unwrap(), ["due>dois"]);
    assert_eq!(corpus(Split::Test), None);
    assert_eq!(data.held_out_lines("it").unwrap(), ["due", "tre"]);
    assert_eq!(data.held_out_lines("pt-BR").unwrap(), ["dois"]);
}

#[test]
fn a_folder_refuses_half_a_corpus_or_two() {
    let find = |names: &[&str]| {
        let dir = folder(&names.iter().map(|&name| (name, "")).collect::<Vec<_>>());
        DataFolder::new(dir.path()).corpus(Split::Dev, "it", "de")
    };
    assert_refused(find(&["dev.de-it.it.gz"]), &["put dev.de-it.de beside"]);
    for second in ["dev.it-de.tsv", "dev.it-de.it.gz", "dev.de-it.it"] {
        let found = find(&["dev.it-de.it", "dev.it-de.de", second]);
        assert_refused(found, &["both", second]);
    }
}

#[test]
fn the_sample_and_notes_are_not_the_users_text() {
    let has_text = |name| DataFolder::new(folder(&[(name, "")]).path()).has_text();
    assert_eq!(["a.csv", "news/a.it"].map(has_text), [true; 2]);
    assert_eq!([".keep", "README.md", "sample/a"].map(has_text), [false; 3]);
    let missing = DataFolder::new(folder(&[]).path().join("missing"));
    assert!(!missing.has_text() && missing.mono("it").unwrap().is_empty());
}
