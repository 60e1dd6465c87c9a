//! Putting a block into the registry, and yanking it.

use std::fs::File;
use std::path::{Path, PathBuf};

use blocks_manifest::{
    Block, Error as BlockError, MANIFEST_FILE, Manifest, UNPUBLISHED, sha256_hex,
};
use semver::Version;

use crate::versions::History;
use crate::writer::Writer;
use crate::{Error, Index, Registry, Release, Result};

/// How a block is to be published.
#[derive(Debug, Clone, Copy, Default)]
pub struct Submission<'a> {
    /// Failing that the manifest's own, and failing that the next one.
    pub version: Option<&'a Version>,
    /// For [`Release::source`].
    pub source: Option<&'a str>,
    /// The block's versions in a repository that it will be pushed to, which it must suit too.
    pub elsewhere: &'a [Manifest],
    /// Whether content that a later version has superseded is published again, as the newest.
    pub as_newest: bool,
}

/// What a publish did, or would do.
#[derive(Debug, Clone)]
pub struct Publication {
    pub release: Release,
    /// False when that version already held this content.
    pub is_new: bool,
    /// Whether that version's stored files were damaged, and have been replaced.
    pub is_mended: bool,
}

struct Plan {
    index: Index,
    publication: Publication,
    manifest_text: String,
}

impl Registry {
    /// Makes every check that [`publish`](Self::publish) makes, and writes nothing.
    pub fn rehearse(&self, block: &Block, submission: Submission) -> Result<Publication> {
        let plan = self.plan(&block.manifest, submission)?;
        block.verify()?;
        block.check_finite()?;
        Ok(plan.publication)
    }

    /// If the version exists and its stored files are damaged, they are stored afresh.
    pub fn publish(&self, block: &Block, submission: Submission) -> Result<Publication> {
        let writer = self.writer()?;
        let plan = self.plan(&block.manifest, submission)?;
        if !(plan.publication.is_new || plan.publication.is_mended) {
            block.verify()?;
            writer.restore_index()?;
            return Ok(plan.publication);
        }
        let mut staged = Vec::new();
        for (file, record) in &block.manifest.files {
            let source = block.path(file);
            let content = File::open(&source).map_err(BlockError::io("read", &source))?;
            // The copy is what is hashed, since the original can change meanwhile.
            let copy = writer.stage(file, content, |copy| Ok(block.check_file(file, copy)?))?;
            staged.push((copy, record.sha256.clone()));
        }
        block.check_tokenizers()?;
        block.check_finite()?;
        plan.carry_out(&writer, staged)
    }

    /// Publishes a block of finite weights that `write` makes in the folder that it is given.
    /// Its files are moved, not copied.
    pub fn publish_new<E: From<Error>>(
        &self,
        submission: Submission,
        write: impl FnOnce(&Path) -> std::result::Result<Block, E>,
    ) -> std::result::Result<Publication, E> {
        let writer = self.writer()?;
        let block = write(&writer.incoming().join("block"))?;
        let files = block.manifest.files.iter();
        let staged = files.map(|(file, record)| (block.path(file), record.sha256.clone()));
        let plan = self.plan(&block.manifest, submission)?;
        Ok(plan.carry_out(&writer, staged.collect())?)
    }

    /// Returns whether that changed anything.
    pub fn set_yanked(&self, name: &str, version: &Version, yanked: bool) -> Result<bool> {
        let writer = self.writer()?;
        let mut index = self.index()?;
        let release = (index.get_mut(name, version))
            .ok_or_else(|| Error::NotPublished(format!("{name}@{version}")))?;
        let changed = std::mem::replace(&mut release.yanked, yanked) != yanked;
        if changed {
            writer.replace_index(index)?;
        }
        Ok(changed)
    }

    fn plan(&self, manifest: &Manifest, submission: Submission) -> Result<Plan> {
        let index = self.index()?;
        let own = Some(&manifest.version).filter(|own| **own != UNPUBLISHED);
        let history = History::new(self, &index, submission.elsewhere, manifest);
        let manifest = Manifest {
            version: history.choose(submission.version.or(own), submission.as_newest)?,
            ..manifest.clone()
        };
        manifest.validate()?;
        let manifest_text = manifest.to_toml()?;
        let existing = (index.versions(&manifest.name)).find(|old| old.version == manifest.version);
        let publication = Publication {
            is_new: existing.is_none(),
            is_mended: existing.is_some_and(|release| !self.is_sound(release)),
            release: existing.cloned().unwrap_or_else(|| Release {
                source: submission.source.map(str::to_owned),
                ..Release::of(&manifest, &manifest_text)
            }),
        };
        Ok(Plan {
            index,
            publication,
            manifest_text,
        })
    }
}

impl Plan {
    fn carry_out(
        mut self,
        writer: &Writer,
        mut staged: Vec<(PathBuf, String)>,
    ) -> Result<Publication> {
        let text = self.manifest_text.as_bytes();
        staged.push((
            writer.stage(MANIFEST_FILE, text, |_| Ok(()))?,
            sha256_hex(text),
        ));
        writer.store(staged)?;
        if self.publication.is_new {
            self.index.insert(self.publication.release.clone());
            writer.replace_index(self.index)?;
        }
        Ok(self.publication)
    }
}
