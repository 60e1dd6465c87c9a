//! Keeping the blocks that translators were composed from, and finding them again.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use blocks_manifest::{Block, Manifest, Parent, Role, UNPUBLISHED, without_owner};
use blocks_registry::{HubReference, Index, best};

use crate::offer::{Offer, Wish};
use crate::resolve::{Found, Resolved};
use crate::ui;
use crate::workspace::Workspace;

impl Workspace {
    /// Unpublished parents that were replaced in `blocks/`, each in a folder named by its digest.
    pub fn kept_parents_dir(&self) -> PathBuf {
        self.block_dir(".parents")
    }

    /// The digests that translators here and in the registry name as parents.
    pub fn parent_digests(&self, local: &[Manifest], index: &Index) -> Result<HashSet<String>> {
        let mut parents: Vec<Parent> = local.iter().flat_map(|it| it.parents.clone()).collect();
        for release in (index.releases().iter()).filter(|it| it.role == Role::Translator) {
            parents.extend(self.registry().open(release)?.manifest.parents);
        }
        Ok(parents.into_iter().map(|parent| parent.digest).collect())
    }

    /// Call it before `blocks/NAME` is replaced.
    pub fn keep_if_parent(&self, name: &str) -> Result<()> {
        let is_half = |block: &Block| block.manifest.role != Role::Translator;
        let Some(block) = self.open_block(name).ok().filter(is_half) else {
            return Ok(());
        };
        let (digest, index) = (block.manifest.digest(), self.registry().index()?);
        let local: Vec<_> = self.readable_blocks()?.map(|it| it.manifest).collect();
        if index.with_digest(&digest).next().is_some()
            || !self.parent_digests(&local, &index)?.contains(&digest)
            || block.verify().is_err()
        {
            return Ok(());
        }
        let dir = self.kept_parents_dir().join(&digest);
        Block::write(&dir, block.manifest.clone(), |dir| {
            let mut files = block.manifest.files.keys();
            files.try_for_each(|file| fs::copy(block.path(file), dir.join(file)).map(drop))
        })?;
        ui::status(
            "Kept",
            format_args!("the old {name}, since a translator was composed from it"),
        );
        Ok(())
    }

    fn readable_blocks(&self) -> Result<impl Iterator<Item = Block>> {
        let names = self.block_names()?.into_iter();
        Ok(names.filter_map(|name| self.open_block(&name).ok()))
    }

    /// The block with exactly the parent's content, if it is in the workspace or the registry.
    pub fn parent_at_hand(&self, parent: &Parent, index: &Index) -> Result<Option<Resolved>> {
        let twins = || index.with_digest(&parent.digest);
        let recorded = twins().find(|it| it.label() == parent.label());
        if let Some(release) = recorded.or(best(twins())) {
            return self.published(release, "by its digest").map(Some);
        }
        let kept = Block::open(&self.kept_parents_dir().join(&parent.digest));
        let mut blocks = self.readable_blocks()?.chain(kept);
        let block = blocks.find(|block| block.manifest.digest() == parent.digest);
        let why = "from this workspace, by its digest".to_owned();
        Ok(block.map(|block| Resolved::unpublished(block, why)))
    }

    /// The same, or its like on the Hub.
    pub fn find_parent(&self, parent: &Parent, child: &Found) -> Result<Found> {
        if let Some(resolved) = self.parent_at_hand(parent, &self.registry().index()?)? {
            return Ok(Found::Here(resolved));
        }
        let missing = format!("{} (digest {:.12})", parent.label(), parent.digest);
        let Some(reference) = place_on_hub(parent, child)? else {
            bail!(
                "the parent {missing} is neither in the workspace nor in the registry\n\
                 hint: have its author publish it, and pull it"
            );
        };
        let child = child.manifest();
        let side = child.sides().find(|(role, _)| *role == parent.role);
        let languages = Vec::from_iter(side.map(|(_, side)| side.language.clone()));
        let wish = Wish {
            role: Some(child.role_of(parent)),
            languages: &languages,
            stem: None,
        };
        let offer = (wish.on_hub(&reference))
            .and_then(|offers| Offer::only(offers, &reference))
            .with_context(|| format!("the parent {missing} is not here, and cannot be pulled"))?;
        Ok(Found::Offered(offer))
    }
}

/// Where a parent was pulled from; failing that, beside the translator that was.
fn place_on_hub(parent: &Parent, child: &Found) -> Result<Option<HubReference>> {
    if let Some(source) = &parent.source {
        return Ok(Some(source.parse()?));
    }
    let Some(source) = child.source().filter(|_| parent.version != UNPUBLISHED) else {
        return Ok(None);
    };
    Ok(Some(HubReference {
        name: Some(without_owner(&parent.name).to_owned()),
        revision: Some(parent.version.to_string()),
        ..source.parse()?
    }))
}
