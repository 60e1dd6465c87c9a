//! The blocks whose weights a translator starts from, and what its manifest says of them.

use anyhow::{Result, ensure};
use blocks_manifest::{Block, Manifest, Origin, Parent};
use blocks_model::Transformer;

use super::wanted::Wanted;
use crate::resolve::Found;
use crate::ui;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Parents {
    blocks: Vec<Block>,
    pub records: Vec<Parent>,
}

impl Parents {
    /// Pulls those that are still on the Hub.
    pub fn fetch(wanted: &[Wanted; 2], workspace: &Workspace) -> Result<Self> {
        let (mut parents, registry) = (Self::default(), workspace.registry());
        for half in wanted.iter().filter(|half| half.takes_weights()) {
            let Some(found) = &half.found else { continue };
            let block = match found {
                Found::Here(resolved) => resolved.block.clone(),
                Found::Offered(offer) => registry.open(&offer.pull(registry)?.release)?,
            };
            let manifest = &block.manifest;
            let digest = manifest.digest();
            if let Some(recorded) = &half.digest {
                ensure!(
                    *recorded == digest,
                    "{} is not the parent that the manifest records\nits digest is {digest:.12}, not {recorded:.12}",
                    manifest.label()
                );
            }
            parents.records.push(Parent {
                role: half.role,
                name: manifest.name.clone(),
                version: manifest.version.clone(),
                digest,
                license: manifest.license.clone(),
                source: found.source().map(str::to_owned),
            });
            parents.blocks.push(block);
        }
        Ok(parents)
    }

    /// Where a parent is imported, makes the encoder about as loud as the decoder expects.
    pub fn match_loudness(&self, model: &mut Transformer, origin: Origin) -> Result<()> {
        let imported = || {
            self.manifests()
                .filter_map(|parent| parent.imported.as_ref())
        };
        if imported().next().is_none() {
            return Ok(());
        }
        let wanted = imported().find_map(|it| it.encoder_loudness);
        let wanted = wanted.filter(|_| !origin.has_new_cross_attention());
        let factor = model.set_loudness(wanted.unwrap_or(1.0))?;
        if factor != 1.0 {
            ui::status(
                "Scaled",
                format_args!(
                    "the encoder's output by {factor:.2}, to the size that the decoder expects"
                ),
            );
        }
        Ok(())
    }

    pub fn blocks(&self) -> Vec<&Block> {
        self.blocks.iter().collect()
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.blocks.iter().map(|block| &block.manifest)
    }
}
