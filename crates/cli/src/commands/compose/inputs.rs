//! What a `compose` would read, so that a sweep can tell whether it has been done.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use blocks_manifest::{FileRecord, Role, sha256_hex};
use blocks_text::Corpus;
use serde_json::{Value, json};

use super::Args;
use super::wanted::Wanted;
use crate::preset::Preset;
use crate::workspace::Workspace;

pub struct Inputs {
    pub languages: [String; 2],
    /// Those that it would pre-train first.
    pub missing: BTreeSet<String>,
    /// Where it finds text by name.
    pub data: PathBuf,
    pub is_sample: bool,
    /// Its dev and test sets.
    pub held_out: Vec<Corpus>,
    /// The content of its blocks, text and preset, wherever they lie.
    pub identity: Value,
}

/// Remembers what takes time to find out. It goes stale when a block is trained.
#[derive(Default)]
pub struct Survey {
    files: HashMap<PathBuf, String>,
    /// By reference, role and use of the sample: a language, and what identifies its block.
    blocks: HashMap<String, (String, Option<String>)>,
}

impl Survey {
    pub fn inputs(&mut self, args: &Args, workspace: &Workspace) -> Result<Inputs> {
        let sources = args.sources(workspace)?;
        let (mut languages, mut halves, mut missing) = (Vec::new(), Vec::new(), BTreeSet::new());
        for half in [Role::Encoder, Role::Decoder] {
            let (init, text) = (args.init(), args.reference(half));
            let key = format!("{text} {} {}", init.block_role(half), sources.is_sample);
            if !self.blocks.contains_key(&key) {
                let wanted = Wanted::resolve(workspace, text, half, init, &sources)?;
                // A checkpoint has no digest until it is imported, and its commit says as much.
                let identity = (wanted.found.as_ref()).map(|found| {
                    found
                        .source()
                        .map_or_else(|| found.manifest().digest(), str::to_owned)
                });
                self.blocks.insert(key.clone(), (wanted.language, identity));
            }
            let (language, identity) = self.blocks[&key].clone();
            if identity.is_none() && init.parent_role(half).is_some() {
                missing.insert(language.clone());
            }
            let recipe = || std::fs::read(workspace.recipe_path(&language)).unwrap_or_default();
            halves.push(identity.unwrap_or_else(|| sha256_hex(&recipe())));
            languages.push(language);
        }

        let languages: [String; 2] = languages.try_into().expect("there are two halves");
        let corpora = args
            .bitext
            .corpora(&sources, languages.each_ref().map(String::as_str))?;
        let [source, target] = &languages;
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
            held_out: corpora.dev.into_iter().chain(corpora.test).collect(),
            languages,
            missing,
            data: sources.dir,
            is_sample: sources.is_sample,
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
