//! What a `compose` would read, so that a sweep can tell whether it has been done.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use blocks_corpus::Corpus;
use blocks_dictionary::files_of;
use blocks_manifest::{FileRecord, Role, sha256_hex};
use blocks_text::score;
use serde_json::{Value, json};

use super::Args;
use super::wanted::Wanted;
use crate::data::{Sources, fetched};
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
    /// The content of its blocks, text, dictionaries and preset, wherever they lie.
    pub identity: Value,
}

impl Inputs {
    pub fn languages(&self) -> [&str; 2] {
        self.languages.each_ref().map(String::as_str)
    }
}

/// Remembers what takes time to find out. It goes stale when a block is trained.
#[derive(Default)]
pub struct Survey {
    files: HashMap<PathBuf, String>,
    /// By reference, role, direction and use of the sample.
    halves: HashMap<String, Wanted>,
    presets: HashMap<Option<String>, Preset>,
}

impl Survey {
    pub fn inputs(&mut self, args: &Args, workspace: &Workspace) -> Result<Inputs> {
        let sources = args.sources(workspace)?;
        let (mut languages, mut halves) = (Vec::new(), Vec::new());
        let (mut blocks, mut missing) = (Vec::new(), BTreeSet::new());
        for half in [Role::Encoder, Role::Decoder] {
            let wanted @ Wanted {
                language, found, ..
            } = self.wanted(args, half, &sources, workspace)?;
            if found.is_none() && args.init().parent_role(half).is_some() {
                missing.insert(language.clone());
            }
            blocks.extend(found.iter().map(|found| found.manifest().label()));
            let recipe =
                || sha256_hex(&fs::read(workspace.recipe_path(language)).unwrap_or_default());
            halves.push(wanted.identity().unwrap_or_else(recipe));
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
            texts.push(self.hashes(set.iter().flat_map(Corpus::paths))?);
        }
        let mut all_texts = texts.clone();
        if args.bridge.is_wanted() {
            all_texts.push(self.hashes(files_of(&args.bridge.dict)?)?);
            for half in [Role::Encoder, Role::Decoder] {
                let wanted = self.wanted(args, half, &sources, workspace)?;
                let files = fetched(
                    &wanted.monolingual_files(workspace, args, &sources)?,
                    &[&wanted.language],
                )?;
                all_texts.push(self.hashes(files)?);
            }
        }
        let preset = self.preset(args.training.preset_name.clone(), workspace)?;
        Ok(Inputs {
            identity: json!([languages, halves, all_texts, preset.keys]),
            scoring: args.scoring.or(preset).options(Some(target)),
            languages,
            blocks,
            missing,
            sources,
            texts,
        })
    }

    /// Its languages, and those of its dev and test sets that can be found, even if it cannot run.
    pub fn held_out(
        &mut self,
        args: &Args,
        workspace: &Workspace,
    ) -> Result<([String; 2], Vec<Corpus>)> {
        let sources = args.sources(workspace)?;
        let [source, target] = [Role::Encoder, Role::Decoder].map(|half| {
            let wanted = self.wanted(args, half, &sources, workspace);
            wanted.map(|it| it.language.clone())
        });
        let (source, target) = (source?, target?);
        let sets = args.bitext.held_out(&sources, [&source, &target]);
        let found = sets.into_iter().flatten().flatten().collect();
        Ok(([source, target], found))
    }

    fn wanted(
        &mut self,
        args: &Args,
        half: Role,
        sources: &Sources,
        workspace: &Workspace,
    ) -> Result<&Wanted> {
        let (init, text) = (args.init(), args.reference(half));
        let key = format!(
            "{text} {half} {} {} {}",
            init.block_role(half),
            args.reverse,
            sources.is_sample
        );
        remembered(&mut self.halves, key, |_| {
            Wanted::resolve(workspace, args, half, sources)
        })
    }

    pub fn preset(&mut self, name: Option<String>, workspace: &Workspace) -> Result<&Preset> {
        remembered(&mut self.presets, name, |name| {
            Preset::read(Some(workspace), name.as_deref())
        })
    }

    pub fn hashes(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Vec<String>> {
        let read = |path: &PathBuf| Ok(FileRecord::of_file(path)?.sha256);
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
        paths
            .map(|path| remembered(&mut self.files, path, read).cloned())
            .collect()
    }
}

fn remembered<K: Eq + Hash, V>(
    known: &mut HashMap<K, V>,
    key: K,
    find: impl FnOnce(&K) -> Result<V>,
) -> Result<&V> {
    Ok(match known.entry(key) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let value = find(new.key())?;
            new.insert(value)
        }
    })
}
