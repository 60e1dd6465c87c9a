//! Corpora, read from real files. One test binary, so that it links once.

mod folders;
mod formats;
mod limits;
mod properties;
mod rules;
mod tables;

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use blocks_corpus::{Corpus, Result, read_monolingual};
use tempfile::TempDir;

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

fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, bytes) in files {
        let (path, bytes) = (dir.path().join(name), bytes.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let compressed = name.ends_with(".gz").then(|| gzip(bytes));
        fs::write(path, compressed.as_deref().unwrap_or(bytes)).unwrap();
    }
    dir
}

/// Each pair as `source>target`.
fn joined(corpus: Corpus) -> Result<Vec<String>> {
    let mut pairs = Vec::new();
    corpus.for_each(|_, sides| {
        pairs.push(sides.join(">"));
        Ok(())
    })?;
    Ok(pairs)
}

fn pairs_in(languages: [&str; 2], files: &[(&str, impl AsRef<[u8]>)]) -> Result<Vec<String>> {
    let dir = folder(files);
    let paths: Vec<PathBuf> = files.iter().map(|f| dir.path().join(f.0)).collect();
    joined(Corpus::new(&paths, languages)?)
}

/// The files as an Italian-German corpus.
fn pairs(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Vec<String>> {
    pairs_in(["it", "de"], files)
}

/// The file's German text.
fn german(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let (dir, mut lines) = (folder(&[(name, bytes)]), Vec::new());
    read_monolingual(&dir.path().join(name), "de", |line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    Ok(lines)
}
