//! The folder in `blocks/` that a run will write, claimed before any time is spent on it.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use blocks_manifest::{Block, FORMAT, Manifest, Role, UNPUBLISHED, WEIGHTS_FILE};
use blocks_model::{Blueprint, Transformer};
use blocks_text::Tokenizer;

use crate::ui;
use crate::workspace::Workspace;

pub struct Destination {
    dir: PathBuf,
    shown: String,
    /// Held until the block is written, so that two runs never train for one folder.
    _lock: File,
}

impl Destination {
    /// Whether writing `blocks/NAME` loses nothing: it is absent, untrained, made from the
    /// sample, or published.
    pub fn is_free(workspace: &Workspace, name: &str) -> Result<bool> {
        let dir = workspace.block_dir(name);
        if !Block::exists(&dir) {
            return Ok(
                !dir.exists() || fs::read_dir(&dir).is_ok_and(|mut files| files.next().is_none())
            );
        }
        let Ok(Block { manifest, .. }) = workspace.open_block(name) else {
            return Ok(false);
        };
        Ok(manifest.sample
            || manifest.training.as_ref().is_some_and(|run| run.steps == 0)
            || workspace
                .registry()
                .index()?
                .same_content(&manifest)
                .is_some())
    }

    pub fn claim(workspace: &Workspace, name: &str, force: bool, other_way: &str) -> Result<Self> {
        let dir = workspace.block_dir(name);
        let shown = workspace.display(&dir);
        let locks = workspace.block_dir(".locks");
        let lock = (fs::create_dir_all(&locks).and_then(|()| File::create(locks.join(name))))
            .with_context(|| format!("cannot write in {}", workspace.display(&locks)))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another run is training {shown}\nhint: wait for it to end")
            }
            locked => locked.with_context(|| format!("cannot lock {shown}"))?,
        }
        if !force && !Self::is_free(workspace, name)? {
            bail!(
                "{shown} already holds work that this run would replace\n\
                 hint: {other_way}keep it with `blocks publish {name}`, or replace it with `--force`"
            );
        }
        Ok(Self {
            dir,
            shown,
            _lock: lock,
        })
    }

    /// `tokenizers` are those of the manifest's sides, in order.
    pub fn write(
        self,
        manifest: Manifest,
        model: &Transformer,
        tokenizers: &[&Tokenizer],
    ) -> Result<Block> {
        let block = Block::write(&self.dir, manifest.clone(), |dir| {
            for ((_, side), tokenizer) in manifest.sides().zip(tokenizers) {
                fs::write(dir.join(&side.vocabulary.file), tokenizer.json())?;
            }
            model.write_weights(manifest.role, &dir.join(WEIGHTS_FILE))
        })?;
        ui::status("Saved", &self.shown);
        Ok(block)
    }
}

/// The manifest of a block of `role` cut from a model, before it is trained.
pub fn new_manifest(name: &str, role: Role, blueprint: &Blueprint, sample: bool) -> Manifest {
    Manifest {
        format: FORMAT,
        name: name.to_owned(),
        version: UNPUBLISHED,
        role,
        license: None,
        sample,
        intermediate: (role == Role::Translator).then_some(blueprint.intermediate),
        encoder: (role != Role::Decoder).then(|| blueprint.encoder.clone()),
        decoder: (role != Role::Encoder).then(|| blueprint.decoder.clone()),
        training: None,
        parents: Vec::new(),
        scores: None,
        files: BTreeMap::new(),
    }
}
