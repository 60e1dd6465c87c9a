//! From what a user types for text, which may be `opus:CORPUS`, to files.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::{Corpus, are_swapped};
use blocks_opus::Reference;
use blocks_text::Pair;

use crate::hub::Transfers;
use crate::ui;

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
    let corpus = Corpus::new(&fetched(paths, &languages)?, languages)?;
    if let Some((path, language)) = corpus.misnamed() {
        ui::warn(format_args!(
            "by its name, {} is in `{language}`; the languages here are {}",
            path.display(),
            languages.join(" and ")
        ));
    }
    Ok(corpus)
}

pub fn swapped(corpus: &Corpus) -> String {
    let [source, target] = corpus.languages();
    format!(
        "the sides of {corpus} are swapped: the text given as `{source}` is in `{target}`, or the other way round\n\
         hint: give the source file or column first, or name the columns in a first row"
    )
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
    let (sources, targets) = pairs
        .iter()
        .map(|pair| (&*pair.source, &*pair.target))
        .unzip();
    ensure!(
        !are_swapped([sources, targets], corpus.languages()),
        swapped(corpus)
    );
    Ok(pairs)
}
