//! One language's text to learn from.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::{Fingerprints, read_monolingual};
use blocks_text::{Hashes, RowWriter, Text};

use super::{Cache, fetched};
use crate::ui;

/// Lines, each once, and none of them a dev or test sentence. Cheap to clone.
#[derive(Clone)]
pub struct Monolingual {
    pub text: Text,
    pub fingerprints: Hashes,
    /// How many of the first lines are from the files.
    pub from_files: usize,
}

impl Monolingual {
    /// The sentences of `files`, and then those of `more`.
    pub fn read(
        files: &[PathBuf],
        language: &str,
        more: Option<&Text>,
        held_out: &Fingerprints,
        cache: &Cache,
    ) -> Result<Self> {
        let (mut writer, mut count) = (RowWriter::new(&cache.scratch), 0);
        for file in fetched(files, &[language])? {
            let before = count;
            read_monolingual(&file, language, |line| {
                count = writer.push(line.as_bytes())? as usize + 1;
                Ok(())
            })?;
            ensure!(count > before, "there is no text in {}", file.display());
        }
        for line in more.into_iter().flat_map(Text::iter) {
            writer.push(line.as_bytes())?;
        }
        let rows = writer.finish()?;
        let all = Text::new(rows.clone(), (0..rows.count() as u32).collect())
            .fingerprints(&cache.scratch)?;
        let (repeats, mut kept, mut leaks) = (all.repeats(), Vec::new(), 0);
        for (line, fingerprint) in all.iter().enumerate() {
            match held_out.contains(fingerprint) {
                true => leaks += 1,
                false => kept.extend((!repeats[line]).then_some(line as u32)),
            }
        }
        ui::left_out(
            leaks,
            "lines of pre-training text",
            "are in a dev or test set",
        );
        Ok(Self {
            fingerprints: Hashes::of(kept.len(), &cache.scratch, |at| all[kept[at] as usize])?,
            from_files: kept.partition_point(|&line| (line as usize) < count),
            text: Text::new(rows, kept),
        })
    }
}
