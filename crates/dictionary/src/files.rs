//! Which files are dictionaries, among those that come with them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blocks_text::plain_name;

use crate::formats::dictd;
use crate::input::cannot_open;
use crate::{Error, Result};

/// The files that these paths stand for. A folder stands for the files directly in it; licences,
/// READMEs and indexes are passed over.
pub fn files_of(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let found = match path.is_dir() {
            true => files_in(path)?,
            false => vec![dictd::text_beside(path).unwrap_or_else(|| path.clone())],
        };
        for file in found {
            if !is_companion(&file) && !files.contains(&file) {
                files.push(file);
            }
        }
    }
    match paths.first() {
        Some(path) if files.is_empty() => Err(Error::NoFiles(path.clone())),
        _ => Ok(files),
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing: io::Result<Vec<PathBuf>> =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files = listing.map_err(|cause| cannot_open(folder, cause))?;
    files
        .retain(|file| !(file.is_dir() || plain_name(file).starts_with('.') || is_companion(file)));
    files.sort();
    match files.is_empty() {
        true => Err(Error::NoFiles(folder.to_owned())),
        false => Ok(files),
    }
}

fn is_companion(path: &Path) -> bool {
    const NOTICES: [&str; 7] = [
        "readme",
        "license",
        "licence",
        "copying",
        "authors",
        "changelog",
        "citation",
    ];
    const OF_WORDNET: [&str; 3] = ["cntlist", "lexnames", "verb.framestext"];
    let name = plain_name(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_table = ["tsv", "csv"].contains(&extension);
    let is_index = stem == "index" && ["noun", "verb", "adj", "adv", "sense"].contains(&extension);
    (NOTICES.contains(&stem) && !is_table)
        || is_index
        || OF_WORDNET.iter().any(|known| name.starts_with(known))
        || ["index", "vrb"].contains(&extension)
}
