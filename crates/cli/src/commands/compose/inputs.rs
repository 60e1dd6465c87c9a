//! What a `compose` would read, so that a sweep can tell whether it has been done.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use blocks_manifest::{FileRecord, Role, sha256_hex};
use blocks_text::{Corpus, score};
use serde_json::{Value, json};

use super::Args;
use super::wanted::Wanted;
use crate::data::Sources;
use crate::preset::Preset;
use crate::workspace::Workspace;

pub struct Inputs {
    pub languages: [String; 2],
    /// The labels of the blocks that it would take.
    pub blocks: Vec<String>,
    /// The languages that it would pre-train first.
    pub missing: BTreeSet<String>,
    pub sources: Sources,
    /// The hashes of the files of its training, dev and test sets.
    pub texts: Vec<Vec<String>>,
    pub scoring: score::Options,
    /// The content of its blocks, text and preset, wherever they lie.
    pub identity: Value,
}

/// Remembers what takes time to find out. It goes stale when a block is trained.
#[derive(Default)]
pub struct Survey {
    files: HashMap<PathBuf, String>,
    /// By reference, role and use of the sample.
    halves: HashMap<String, Wanted>,
}

impl Survey {
    pub fn inputs(&mut self, args: &Args, workspace: &Workspace) -> Result<Inputs> {
        let sources = args.sources(workspace)?;
        let (mut languages, mut halves) = (Vec::new(), Vec::new());
        let (mut blocks, mut missing) = (Vec::new(), BTreeSet::new());
        for half in [Role::Encoder, Role::Decoder] {
            let (init, text) = (args.init(), args.reference(half));
            let key = format!("{text} {} {}", init.block_role(half), sources.is_sample);
            let Wanted {
                language, found, ..
            } = match self.halves.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Wanted::resolve(workspace, text, half, init, &sources)?)
                }
            };
            if found.is_none() && init.parent_role(half).is_some() {
                missing.insert(language.clone());
            }
            blocks.extend(found.iter().map(|found| found.manifest().label()));
            halves.push(match found {
                // A checkpoint has no digest until it is imported, and its commit says as much.
                Some(found) => {
                    (found.source()).map_or_else(|| found.manifest().digest(), str::to_owned)
                }
                None => sha256_hex(&fs::read(workspace.recipe_path(language)).unwrap_or_default()),
            });
            languages.push(language.clone());
        }

        let languages: [String; 2] = languages.try_into().expect("there are two halves");
        let [source, target] = languages.each_ref().map(String::as_str);
        let corpora = args.bitext.corpora(&sources, [source, target])?;
        ensure!(
            corpora.test.is_some(),
            "no test pairs for {source}-{target} in {}\nhint: put test.{source}-{target}.{source} and test.{source}-{target}.{target} there, or give the pair a `test` key",
            sources.describe()
        );
        let mut texts = Vec::new();
        for set in [
            &corpora.train,
            corpora.dev.as_slice(),
            corpora.test.as_slice(),
        ] {
            let paths = set.iter().flat_map(Corpus::paths);
            texts.push(
                paths
                    .map(|path| self.hash(path))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let preset = Preset::read(Some(workspace), args.training.preset_name.as_deref())?;
        Ok(Inputs {
            identity: json!([languages, halves, texts, preset.keys]),
            scoring: args.scoring.or(&preset).options(Some(target)),
            languages,
            blocks,
            missing,
            sources,
            texts,
        })
    }

    fn hash(&mut self, path: &Path) -> Result<String> {
        if !self.files.contains_key(path) {
            self.files
                .insert(path.to_owned(), FileRecord::of_file(path)?.sha256);
        }
        Ok(self.files[path].clone())
    }
}
