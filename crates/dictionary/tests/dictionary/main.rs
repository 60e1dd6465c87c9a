//! Dictionary files, read through the crate's interface.

mod bridge;
mod chinese;
mod direction;
mod freedict;
mod gettext;
mod joint;
mod merging;
mod tables;
mod wordnets;

use std::fs;
use std::path::PathBuf;

use blocks_dictionary::{Dictionary, Information, Result};
use blocks_text::{Random, Sample, Sampler, Usage};
use rand::SeedableRng;

/// A name and its content.
type File<'a> = (&'a str, &'a [u8]);

/// Writes the files into one folder, and reads those of `given` (`.` for the folder) for a pair.
fn read_paths(pair: &str, text: [&str; 2], files: &[File], given: &[&str]) -> Result<Dictionary> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let paths: Vec<PathBuf> = given.iter().map(|name| folder.path().join(name)).collect();
    let (first, second) = pair.split_once('+').unwrap();
    let usage = text.map(|text| Usage::of(&[text]));
    Dictionary::read(&paths, [first, second], usage.each_ref())
}

fn read_with_text(pair: &str, text: [&str; 2], files: &[File]) -> Result<Dictionary> {
    let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
    read_paths(pair, text, files, &names)
}

fn read_all(pair: &str, files: &[File]) -> Dictionary {
    read_with_text(pair, ["", ""], files).unwrap()
}

fn read(pair: &str, name: &str, content: &str) -> Dictionary {
    read_all(pair, &[(name, content.as_bytes())])
}

#[track_caller]
fn assert_refused(pair: &str, name: &str, content: impl AsRef<[u8]>, cause: &str) {
    let error = read_with_text(pair, ["", ""], &[(name, content.as_ref())]).unwrap_err();
    let message = error.to_string();
    assert!(
        message.contains(name) && message.contains(cause),
        "{message}"
    );
}

/// One sentence's samples, with 400 seeds.
fn draws(sampler: &impl Sampler, at: usize) -> impl Iterator<Item = Sample> {
    (0..400).map(move |seed| sampler.sample(at, &mut Random::seed_from_u64(seed)))
}

/// As in `casa=Haus, cane=Hund`.
fn listed<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    pairs
        .map(|(left, right)| format!("{left}={right}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn facts(dictionary: &Dictionary, side: usize, information: Information) -> String {
    listed(dictionary.facts(side, information))
}

fn translations(dictionary: &Dictionary) -> String {
    facts(dictionary, 0, Information::Translation)
}
