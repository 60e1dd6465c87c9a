//! From what a user types for text, which may be `opus:CORPUS`, to files.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::Corpus;
use blocks_opus::Reference;
use blocks_text::Pair;

use crate::hub::Transfers;

/// Downloads what is on OPUS and not yet in the cache.
pub fn fetched(paths: &[PathBuf], languages: &[&str]) -> Result<Vec<PathBuf>> {
    let fetch = |path: &PathBuf| match Reference::parse(path)? {
        Some(reference) => Ok(blocks_opus::fetch(
            &reference,
            languages,
            &Transfers::new("Downloading"),
        )?),
        None => Ok(path.clone()),
    };
    paths.iter().map(fetch).collect()
}

pub fn corpus(paths: &[PathBuf], languages: [&str; 2]) -> Result<Corpus> {
    ensure!(
        paths.len() == 1 || !paths.iter().any(|path| Reference::is_one(path)),
        "a corpus of OPUS has both sides, and comes alone\nhint: give each a flag of its own, as in `--train opus:Tatoeba --train opus:TED2020`"
    );
    Ok(Corpus::new(&fetched(paths, &languages)?, languages)?)
}

pub fn has_blank_side(pair: &Pair) -> bool {
    pair.source.is_empty() || pair.target.is_empty()
}

/// A dev or test set, which must have something in it.
pub fn read_scored_pairs(corpus: &Corpus) -> Result<Vec<Pair>> {
    let pairs = corpus.read_scored()?;
    ensure!(
        !pairs.iter().all(has_blank_side),
        "there is no pair of sentences in {corpus}"
    );
    Ok(pairs)
}
