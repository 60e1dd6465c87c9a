//! Several files, merged into one dictionary of a pair of languages.

use std::collections::BTreeSet;
use std::path::PathBuf;

use blocks_text::Usage;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::direction::{Pair, Placement};
use crate::facts::Facts;
use crate::formats::{self, Contents, Key};
use crate::input::Hash;
use crate::join::joined;
use crate::{Information, Result, files_of};

#[derive(Debug)]
pub struct Dictionary {
    parts: Vec<(Facts, Placement)>,
    sources: Vec<Source>,
    sha256: String,
}

/// A file that a dictionary was read from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    /// For people, as in "CC-CEDICT".
    pub format: &'static str,
    /// As the format counts them: rows, headwords or synsets.
    pub entries: usize,
    /// Whether it translates from the pair's second language into the first.
    pub is_turned: bool,
    /// Whether the text shows it to be the other way round than its name says.
    pub belies_name: bool,
}

pub(crate) struct File {
    path: PathBuf,
    hash: Hash,
    pub contents: Contents,
    pub placement: Placement,
}

impl Dictionary {
    /// Merges the files, for the pair `languages` (BCP 47 tags). `usage[side]` is the user's text in
    /// that language (either may be empty), which shows which way round a file is.
    ///
    /// A file of other languages is an error, unless it lies in a folder beside one that fits.
    pub fn read(paths: &[PathBuf], languages: [&str; 2], usage: [&Usage; 2]) -> Result<Self> {
        let pair = Pair::new(languages, usage);
        let read = |path: PathBuf| {
            let (mut contents, hash) = formats::read(&path, &pair)?;
            let placement = pair.place(&path, &mut contents);
            Ok(File {
                path,
                hash,
                contents,
                placement,
            })
        };
        // Collected in two steps, so that the error is always the first file's.
        let files: Vec<Result<File>> = files_of(paths)?.into_par_iter().map(read).collect();
        let files = files.into_iter().collect::<Result<Vec<File>>>()?;
        Ok(Self::merge(of_the_pair(files, paths, &pair)?))
    }

    fn merge(files: Vec<File>) -> Self {
        let hashes: BTreeSet<Hash> = files.iter().map(|file| file.hash).collect();
        let hasher = hashes.iter().fold(Sha256::new(), Sha256::chain_update);
        let joins: Vec<Facts> = files.par_iter().map(|file| joined(file, &files)).collect();
        let (mut parts, mut sources) = (Vec::new(), Vec::new());
        for (file, join) in files.into_iter().zip(joins) {
            let Contents {
                format,
                entries,
                facts,
                belies_name,
                ..
            } = file.contents;
            let translates =
                file.placement.fits == [true; 2] && facts.of(0, Information::Translation).len() > 0;
            let is_turned = translates && file.placement.is_turned;
            sources.push(Source {
                path: file.path,
                format,
                entries,
                is_turned,
                belies_name,
            });
            parts.extend([(facts, file.placement), (join, Placement::STRAIGHT)]);
        }
        Self {
            parts,
            sources,
            sha256: hex::encode(hasher.finalize()),
        }
    }

    /// (headword, value) for the headwords of `languages[side]`, in the files' order. Both are tidied
    /// and keep the file's case; a pair may repeat. A translation serves both sides.
    pub fn facts(
        &self,
        side: usize,
        information: Information,
    ) -> impl Iterator<Item = (&str, &str)> {
        let parts = self.parts.iter().filter(move |(_, placement)| {
            information != Information::Translation || placement.fits == [true; 2]
        });
        parts
            .filter_map(move |(facts, placement)| {
                Some(facts.of(placement.column(side)?, information))
            })
            .flatten()
    }

    /// (inflected form, headword) in `languages[side]`.
    pub fn inflections(&self, side: usize) -> impl Iterator<Item = (&str, &str)> {
        (self.parts.iter())
            .filter(move |(_, placement)| placement.column(side) == Some(0))
            .flat_map(|(facts, _)| facts.inflections())
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// In hex. It depends on the files' decompressed content, not on their names, places or order.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }
}

/// The files that contribute. Each of the user's paths must.
fn of_the_pair(files: Vec<File>, paths: &[PathBuf], pair: &Pair) -> Result<Vec<File>> {
    let has_synsets =
        (files.iter()).any(|file| file.contents.key == Some(Key::Synset) && file.placement.fits[0]);
    let (kept, others): (Vec<File>, Vec<File>) = files.into_iter().partition(|file| {
        let [headwords_fit, translations_fit] = file.placement.fits;
        match file.contents.key {
            Some(Key::Offset) => headwords_fit || has_synsets,
            Some(Key::English) => translations_fit,
            _ => headwords_fit && (translations_fit || file.contents.facts.describes_headwords()),
        }
    });
    let is_spare = |other: &File| {
        let folder = other.path.parent();
        !paths.contains(&other.path) && kept.iter().any(|file| file.path.parent() == folder)
    };
    match others.iter().find(|other| !is_spare(other)) {
        Some(other) => Err(pair.other_languages(&other.path, &other.contents)),
        None => Ok(kept),
    }
}
