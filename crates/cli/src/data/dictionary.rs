//! Reading `--dict`, and saying what was found.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use blocks_dictionary::{Coverage, Dictionary};
use blocks_text::Usage;

use crate::ui;

pub fn read_dictionary(
    paths: &[PathBuf],
    languages: [&str; 2],
    usage: [&Usage; 2],
) -> Result<Dictionary> {
    let dictionary = Dictionary::read(paths, languages, usage)?;
    for source in dictionary.sources() {
        let (path, entries) = (source.path.display(), ui::count(source.entries as u64));
        let turned = if source.is_turned {
            ", turned round"
        } else {
            ""
        };
        ui::status(
            "Read",
            format_args!("{path}: {}, {entries} entries{turned}", source.format),
        );
        if source.belies_name {
            ui::warn(format_args!(
                "by the text, the columns of {path} are the other way round than its name says; check that each text is in the language that it was given for"
            ));
        }
    }
    Ok(dictionary)
}

/// Returns what `--json` gives: a percentage for each language.
pub fn announce_coverage(coverage: &[Coverage]) -> BTreeMap<String, f64> {
    if !coverage.is_empty() {
        ui::status("Covered", Coverage::describe(coverage));
    }
    coverage
        .iter()
        .map(|it| (it.language.clone(), 100.0 * it.share))
        .collect()
}
