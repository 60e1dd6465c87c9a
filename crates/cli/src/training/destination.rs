//! The folder in `blocks/` that a run will write, claimed before any time is spent on it.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};

use anyhow::{Context, Result, bail};
use blocks_manifest::{
    Block, CARD_FILE, FORMAT, MANIFEST_FILE, Manifest, Role, UNPUBLISHED, WEIGHTS_FILE,
};
use blocks_model::{Blueprint, Transformer};
use blocks_text::Tokenizer;

use crate::options::TrainArgs;
use crate::ui;
use crate::workspace::Workspace;

/// No block can have this name.
const AT_WORK: &str = ".any";

pub struct Destination {
    name: String,
    shown: String,
    /// Held until the block is written, so that two runs never train for one folder.
    _lock: File,
    /// Shared by all runs, and held alone by `gc`.
    _at_work: File,
}

/// What a run may replace in `blocks/`.
#[derive(Debug, Clone)]
pub struct Overwrite {
    leave: Leave,
    /// The digests of the blocks that the run itself saved, before it was stopped.
    pub own: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Leave {
    /// Only the sample's own blocks: a run on it is a toy, and often a forgotten flag.
    Sample,
    /// Whatever is the sample's, untrained, or published.
    Expendable,
    Anything,
}

impl Overwrite {
    pub fn new(args: &TrainArgs, is_sample: bool, own: Vec<String>) -> Self {
        let leave = match (is_sample, args.force) {
            (true, _) => Leave::Sample,
            (false, false) => Leave::Expendable,
            (false, true) => Leave::Anything,
        };
        Self { leave, own }
    }

    /// Fails if writing `blocks/NAME` would replace more than this.
    pub fn check(&self, workspace: &Workspace, name: &str) -> Result<()> {
        let dir = workspace.block_dir(name);
        if self.leave == Leave::Anything || !(dir.exists() || Block::exists(&dir)) {
            return Ok(());
        }
        let (shown, block) = (workspace.display(&dir), workspace.open_block(name).ok());
        let is_blocks_own = |file: &String| {
            let listed = |block: &Block| block.manifest.files.contains_key(file);
            let is_generated = [MANIFEST_FILE, CARD_FILE].contains(&file.as_str());
            file == ".DS_Store"
                || block
                    .as_ref()
                    .is_some_and(|block| is_generated || listed(block))
        };
        let mut files = (fs::read_dir(&dir).into_iter().flatten().flatten())
            .map(|entry| entry.file_name().display().to_string());
        if let Some(file) = files.find(|file| !is_blocks_own(file)) {
            bail!(
                "this run would replace {shown}, and with it {file}\nhint: move that out of the folder"
            );
        }
        let Some(Block { manifest, .. }) = block.filter(|block| !block.manifest.sample) else {
            return Ok(());
        };
        let (is_translator, is_untrained) =
            (manifest.role == Role::Translator, manifest.is_untrained());
        if self.leave == Leave::Sample {
            let flag = if is_translator {
                "--train SOURCE TARGET"
            } else {
                "--text FILE"
            };
            bail!(
                "{shown} was made from real text, and this run has only the sample\nhint: give it text with `{flag}`"
            );
        }
        if is_untrained
            || self.own.contains(&manifest.digest())
            || workspace
                .registry()
                .index()?
                .same_content(&manifest)
                .is_some()
        {
            return Ok(());
        }
        let other_way = if is_translator {
            "choose another `--name`, "
        } else {
            ""
        };
        bail!(
            "{shown} already holds work that this run would replace\n\
             hint: {other_way}keep it with `blocks publish {name}`, or replace it with `--force`"
        )
    }
}

impl Destination {
    pub fn claim(workspace: &Workspace, name: &str, overwrite: &Overwrite) -> Result<Self> {
        let shown = workspace.display(&workspace.block_dir(name));
        let at_work = lock_file(workspace, AT_WORK)?;
        (at_work.lock_shared()).with_context(|| format!("cannot lock {shown}"))?;
        let lock = lock(workspace, name, &shown)?;
        overwrite.check(workspace, name)?;
        Ok(Self {
            name: name.to_owned(),
            shown,
            _lock: lock,
            _at_work: at_work,
        })
    }

    /// Keeps runs from starting for as long as the file is held. `None` if one is going on.
    pub fn pause_all(workspace: &Workspace) -> Result<Option<File>> {
        let file = lock_file(workspace, AT_WORK)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => Ok(locked.map(|()| Some(file))?),
        }
    }

    /// `tokenizers` are those of the manifest's sides, in order. `before` stores whatever goes by the
    /// block's digest, so that no crash leaves a block without it.
    pub fn write(
        &self,
        workspace: &Workspace,
        manifest: Manifest,
        model: &Transformer,
        tokenizers: &[&Tokenizer],
        before: impl FnOnce(&Manifest) -> Result<()>,
    ) -> Result<Block> {
        workspace
            .keep_if_parent(&self.name)
            .unwrap_or_else(|error| {
                ui::warn(format_args!(
                    "cannot keep the old {} for its translators: {error}",
                    self.name
                ));
            });
        let staged = Block::stage(&workspace.block_dir(&self.name), manifest.clone(), |dir| {
            for ((_, side), tokenizer) in manifest.sides().zip(tokenizers) {
                fs::write(dir.join(&side.vocabulary.file), tokenizer.json())?;
            }
            model.write_weights(manifest.role, &dir.join(WEIGHTS_FILE))
        })?;
        before(&staged.manifest)?;
        let block = staged.commit()?;
        ui::status("Saved", &self.shown);
        Ok(block)
    }
}

/// Held until the file is dropped. `shown` is what the lock guards.
pub(super) fn lock(workspace: &Workspace, name: &str, shown: &str) -> Result<File> {
    let file = lock_file(workspace, name)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another run is training {shown}\nhint: wait for it to end")
        }
        locked => locked
            .map(|()| file)
            .with_context(|| format!("cannot lock {shown}")),
    }
}

fn lock_file(workspace: &Workspace, name: &str) -> Result<File> {
    let locks = workspace.block_dir(".locks");
    (fs::create_dir_all(&locks).and_then(|()| File::create(locks.join(name))))
        .with_context(|| format!("cannot write in {}", workspace.display(&locks)))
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
        imported: None,
        training: None,
        parents: Vec::new(),
        scores: None,
        files: BTreeMap::new(),
    }
}
