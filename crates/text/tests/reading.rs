//! Lines, from streams as people save them.

use std::io::{self, Cursor, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use blocks_text::{LONGEST_LINE, Lines, Result};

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
fn broken_utf16_is_refused_with_its_line() {
    let half_a_pair = [0xfeff, 0x61, 0x0a, 0x62, 0xd800, 0x0a].map(u16::to_le_bytes);
    assert_refused(lines(half_a_pair.as_flattened()), &["line 2", "not UTF-16"]);
    assert_refused(lines(b"\xff\xfea\0b"), &["line 1", "not UTF-16"]);
}

#[test]
fn a_file_that_expands_as_no_text_does_is_refused_early() {
    let mebibyte = format!("{}\n", "a".repeat(1023)).repeat(1024);
    for compress in [gzip, zstd] {
        let member = compress(mebibyte.as_bytes());
        assert_eq!(lines(member.repeat(3)).unwrap().len(), 3 * 1024);
        let read = Vec::from_iter(Lines::new(Cursor::new(member.repeat(4096)), "input"));
        assert!(read.len() < 100 * 1024, "{}", read.len());
        assert_refused(
            read.into_iter().next_back().unwrap(),
            &["over 200 times its size"],
        );
    }
}

#[test]
fn a_window_over_the_limit_is_named() {
    // Each header asks for 1 GiB.
    let zstd = b"\x28\xb5\x2f\xfd\0\xa0\x11\0\0a\n".to_vec();
    let (mut xz, mut checksum) = (xz(b"a\n"), flate2::Crc::new());
    xz[16] = 36;
    checksum.update(&xz[12..20]);
    xz[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    for bytes in [zstd, xz] {
        assert_refused(lines(bytes), &["window is over the limit of 128 MiB"]);
    }
}
