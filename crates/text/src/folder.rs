//! A folder of text whose files are found by name.

use std::path::{Path, PathBuf};
use std::{fs, io};

use strum::Display;
use walkdir::{DirEntry, WalkDir};

use crate::lines::plain_name;
use crate::{Corpus, Error, Result, read_lines};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Split {
    Train,
    Dev,
    Test,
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
    pub fn mono(&self, lang: &str) -> Result<Vec<PathBuf>> {
        self.named(&[format!("mono.{lang}.txt"), format!("{lang}.txt")])
    }

    /// The files `SPLIT.PAIR.SRC` and `SPLIT.PAIR.TGT`, or `SPLIT.PAIR.tsv`, with the pair in either order.
    pub fn corpus(&self, split: Split, src: &str, tgt: &str) -> Result<Option<Corpus>> {
        let find = |extension: &str| {
            let names = [
                format!("{split}.{src}-{tgt}.{extension}"),
                format!("{split}.{tgt}-{src}.{extension}"),
            ];
            at_most_one(self.named(&names)?)
        };
        let paths = match (find(src)?, find(tgt)?, find("tsv")?) {
            (None, None, None) => return Ok(None),
            (None, None, Some(table)) => vec![table],
            (Some(first), _, Some(second)) | (_, Some(first), Some(second)) => {
                return Err(Error::TwoCandidates { first, second });
            }
            (Some(source), Some(target), None) => vec![source, target],
            (Some(source), None, None) => return Err(missing_side(source, tgt)),
            (None, Some(target), None) => return Err(missing_side(target, src)),
        };
        Corpus::from_paths(&paths, src, tgt).map(Some)
    }

    /// This language's side of every dev and test corpus, whatever the other language.
    pub fn held_out_lines(&self, lang: &str) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for path in self.files()? {
            let parts: Vec<&str> = plain_name(&path).split('.').collect();
            let ["dev" | "test", pair, extension] = parts[..] else {
                continue;
            };
            let Some(other) = other_language(pair, lang) else {
                continue;
            };
            if extension == lang {
                lines.extend(read_lines(&path)?);
            } else if extension == "tsv" {
                let table = Corpus::from_paths(std::slice::from_ref(&path), lang, other)?;
                lines.extend(table.read()?.into_iter().map(|pair| pair.source));
            }
        }
        Ok(lines)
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

    /// The files with one of these names, compressed or not.
    fn named(&self, names: &[String]) -> Result<Vec<PathBuf>> {
        let mut files = self.files()?;
        files.retain(|path| names.iter().any(|name| name == plain_name(path)));
        Ok(files)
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
            Err(cause) => Err(Error::Open {
                path: self.dir.clone(),
                cause,
            }),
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
    let missing = Path::new(plain_name(&found)).with_extension(language);
    let missing = missing.display().to_string();
    Error::MissingSide { found, missing }
}

/// The rest of a pair such as `pt-BR-en`, which cannot simply be split at a hyphen.
fn other_language<'a>(pair: &'a str, language: &str) -> Option<&'a str> {
    let after = || pair.strip_prefix(language)?.strip_prefix('-');
    let before = || pair.strip_suffix(language)?.strip_suffix('-');
    after().or_else(before)
}
