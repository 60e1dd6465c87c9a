//! A folder of text whose files are found by name.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blocks_text::language::naming;
use blocks_text::{fingerprint, plain_name};
use walkdir::{DirEntry, WalkDir};

use crate::names::{BILINGUAL, cuts, names, names_pair};
use crate::{Corpus, Error, Fingerprints, Result, read_monolingual};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Train,
    Dev,
    Test,
}

impl Split {
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Test => "test",
        }
    }
}

/// A folder that does not exist is an empty one.
#[derive(Debug, Clone)]
pub struct DataFolder {
    dir: PathBuf,
}

impl DataFolder {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The files `mono.LANG.txt` and `LANG.txt`.
    pub fn mono(&self, language: &str) -> Result<Vec<PathBuf>> {
        let fit = |path: &Path| match Vec::from_iter(plain_name(path).split('.'))[..] {
            ["mono", word, "txt"] | [word, "txt"] => names(word, language),
            _ => 0,
        };
        Ok(best(self.files()?, fit))
    }

    /// A file for each language, or one with both, named `SPLIT.PAIR.…` with the pair in either order.
    pub fn corpus(
        &self,
        split: Split,
        languages @ [source, target]: [&str; 2],
    ) -> Result<Option<Corpus>> {
        let pair_fit = |path: &Path| {
            let name = Name::of(path).filter(|name| name.split == split.name());
            name.map_or(0, |name| {
                names_pair(name.pair, languages).max(names_pair(name.pair, [target, source]))
            })
        };
        let files = best(self.files()?, pair_fit);
        let find = |fit: &dyn Fn(Option<&str>) -> u8| {
            at_most_one(best(files.clone(), |path| {
                Name::of(path).map_or(0, |name| fit(name.language))
            }))
        };
        let side = |language| find(&|word| word.map_or(0, |word| naming(word, language)));
        let paths = match (
            side(source)?,
            side(target)?,
            find(&|word| word.is_none().into())?,
        ) {
            (None, None, None) => return Ok(None),
            (None, None, Some(both)) => vec![both],
            (Some(first), _, Some(second)) | (_, Some(first), Some(second)) => {
                return Err(Error::TwoCandidates { first, second });
            }
            (Some(source), Some(target), None) => vec![source, target],
            (Some(source), None, None) => return Err(missing_side(source, target)),
            (None, Some(target), None) => return Err(missing_side(target, source)),
        };
        Corpus::new(&paths, languages).map(Some)
    }

    /// This language's side of every dev and test corpus, whatever the other language.
    pub fn held_out(&self, language: &str) -> Result<Fingerprints> {
        let mut held_out = Fingerprints::default();
        let mut add = |sentence: &str| {
            held_out.insert(fingerprint(sentence));
            Ok(())
        };
        for path in self.files()? {
            let Some(name) = Name::of(&path).filter(|name| name.split != Split::Train.name())
            else {
                continue;
            };
            let mut pairs =
                cuts(name.pair).flat_map(|[first, second]| [[first, second], [second, first]]);
            // Of `pt-BR-en`, `BR-en` is no language.
            let pair = pairs.find(|[own, other]| {
                names(own, language) > 0 && other.starts_with(char::is_lowercase)
            });
            match (name.language, pair) {
                (Some(word), _) if naming(word, language) > 0 => {
                    read_monolingual(&path, word, &mut add)?
                }
                (None, Some(pair)) => {
                    Corpus::new(std::slice::from_ref(&path), pair)?
                        .for_each(|_, [own, _]| add(own))?;
                }
                _ => {}
            }
        }
        Ok(held_out)
    }

    /// Whether the user has put any file here, under whatever name.
    pub fn has_text(&self) -> bool {
        let is_users = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_sample = entry.depth() == 1 && name == "sample";
            !(is_sample || name.starts_with('.') || name.starts_with("README"))
        };
        let entries = WalkDir::new(&self.dir).min_depth(1).into_iter();
        let mut entries = entries.filter_entry(is_users).flatten();
        entries.any(|entry| !entry.file_type().is_dir())
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let listing: io::Result<Vec<PathBuf>> = fs::read_dir(&self.dir)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        match listing {
            Ok(mut files) => {
                files.sort();
                Ok(files)
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(blocks_text::Error::Open {
                path: self.dir.clone(),
                cause,
            }
            .into()),
        }
    }
}

fn at_most_one(paths: Vec<PathBuf>) -> Result<Option<PathBuf>> {
    let mut paths = paths.into_iter();
    match (paths.next(), paths.next()) {
        (Some(first), Some(second)) => Err(Error::TwoCandidates { first, second }),
        (only, _) => Ok(only),
    }
}

fn missing_side(found: PathBuf, language: &str) -> Error {
    let mut parts = Vec::from_iter(plain_name(&found).split('.'));
    parts[2] = language;
    Error::MissingSide {
        missing: parts.join("."),
        found,
    }
}

/// Those that fit best, if any fits at all.
fn best(mut files: Vec<PathBuf>, fit: impl Fn(&Path) -> u8) -> Vec<PathBuf> {
    let best = files
        .iter()
        .map(|path| fit(path))
        .max()
        .filter(|&fit| fit > 0);
    files.retain(|path| Some(fit(path)) == best);
    files
}

/// The name of a corpus's file.
struct Name<'a> {
    split: &'a str,
    pair: &'a str,
    /// `None` if it holds both.
    language: Option<&'a str>,
}

impl<'a> Name<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let (split, pair, language) = match Vec::from_iter(plain_name(path).split('.'))[..] {
            [split, pair, format] | [split, pair, "txt", format @ "zip"]
                if BILINGUAL.contains(&format) =>
            {
                (split, pair, None)
            }
            [split, pair, language]
            | [split, pair, language, "txt" | "xml" | "sgm" | "po" | "xlf"] => {
                (split, pair, Some(language))
            }
            _ => return None,
        };
        let splits = [Split::Train, Split::Dev, Split::Test].map(Split::name);
        splits.contains(&split).then_some(Self {
            split,
            pair,
            language,
        })
    }
}
