//! The blocks that a sweep's cells lack, made once and before any of them, so that all share them.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use blocks_manifest::same_language;
use tempfile::NamedTempFile;

use super::flags::Flags;
use super::workers::{Job, Workers};
use crate::commands::compose::Inputs;

/// Each language that has no block, with a cell that needs it.
pub fn missing<'a>(cells: &[&'a Inputs]) -> BTreeMap<&'a str, &'a Inputs> {
    let needs = |&cell: &&'a Inputs| cell.missing.iter().map(move |it| (it.as_str(), cell));
    cells.iter().rev().flat_map(needs).collect()
}

pub fn run(cells: &[&Inputs], flags: &Flags, workers: &Workers) -> Result<()> {
    let (mut jobs, mut files) = (Vec::new(), Vec::new());
    for (language, cell) in missing(cells) {
        let held_out = held_out(cells, language)?;
        let own = Flags::default()
            .with("data", cell.data.display().to_string())
            .under(flags)
            .with("only-missing", true);
        let mut arguments = vec!["pretrain".to_owned(), language.to_owned()];
        arguments.push(format!("--keep-out={}", held_out.path().display()));
        arguments.extend(own.arguments());
        jobs.push(Job {
            label: language.to_owned(),
            arguments,
        });
        files.push(held_out);
    }
    // A language that fails is reported then, and again by the cells that are left without it.
    workers.run("Pre-training", &jobs);
    Ok(())
}

/// A file of the language's side of every cell's dev and test sets, wherever those lie.
fn held_out(cells: &[&Inputs], language: &str) -> Result<NamedTempFile> {
    let (mut text, mut read) = (String::new(), HashSet::new());
    for cell in cells {
        for corpus in cell
            .held_out
            .iter()
            .filter(|it| read.insert(format!("{it:?}")))
        {
            // A set that cannot be read fails its own cells, with the reason.
            for pair in corpus.read().unwrap_or_default() {
                let sides = cell.languages.iter().zip([pair.source, pair.target]);
                text.extend(
                    sides
                        .filter(|(of, _)| same_language(of, language))
                        .map(|(_, line)| line + "\n"),
                );
            }
        }
    }
    let mut file = NamedTempFile::new()?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}
