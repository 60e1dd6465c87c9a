//! Blocks on the Hub or in a folder: described at once, and brought into the registry on demand.

mod wish;

use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use blocks_import::{Checkpoint, Draft};
use blocks_manifest::{Block, Manifest, Side, without_owner};
use blocks_registry::{
    Error as RegistryError, HubReference, Publication, Registry, RemoteBlock, Submission,
};
use blocks_text::Tokenizer;
pub use wish::Wish;

use crate::inspect::check_contents;
use crate::resolve::listing;
use crate::translator::{open_tokenizer, read_tokenizer};
use crate::ui;

pub struct Offer {
    /// Under the name that it will have here.
    pub manifest: Manifest,
    /// Pinned to a commit. `None` for a folder.
    pub source: Option<String>,
    content: Box<Content>,
}

enum Content {
    Folder(Block),
    Hub(RemoteBlock),
    Checkpoint(Rc<Checkpoint>, Draft),
}

impl Offer {
    /// The only one, where a command takes one block.
    pub fn only(mut offers: Vec<Self>, reference: &HubReference) -> Result<Self> {
        let names = offers
            .iter()
            .map(|it| without_owner(&it.manifest.name).to_owned());
        ensure!(
            offers.len() == 1,
            "{reference} has several blocks that could be meant: {}\nhint: name one, as `hf:{}/NAME`",
            listing(names),
            reference.repo
        );
        Ok(offers.remove(0))
    }

    /// Whether its weights are yet to be converted, so that it has no digest.
    pub fn is_draft(&self) -> bool {
        matches!(*self.content, Content::Checkpoint(..))
    }

    pub fn tokenizer(&self, side: &Side) -> Result<Tokenizer> {
        match &*self.content {
            Content::Folder(block) => open_tokenizer(block, side),
            Content::Hub(block) => read_tokenizer(&block.fetch_file(&side.vocabulary.file)?, side),
            Content::Checkpoint(_, draft) => Ok(draft.tokenizer.clone()),
        }
    }

    /// The block where its files lie or were downloaded to, not yet hashed against its manifest.
    pub fn download(&self) -> Result<Block> {
        let mut block = match &*self.content {
            Content::Folder(block) => block.clone(),
            Content::Hub(block) => block.fetch()?,
            Content::Checkpoint(..) => bail!(
                "{} is part of a transformers checkpoint, which has no manifest\nhint: pull it, and give the name that `blocks list` shows",
                self.manifest.name
            ),
        };
        block.manifest.name.clone_from(&self.manifest.name);
        Ok(block)
    }

    pub fn pull(&self, registry: &Registry) -> Result<Publication> {
        let name = &self.manifest.name;
        let publication = self.publish(registry).map_err(|error| match error.downcast_ref() {
            Some(RegistryError::Taken { version, .. } | RegistryError::Understated { version, .. }) => anyhow!(
                "its version, {version}, conflicts with what the registry already has under that name\n\
                 hint: pull it under another, with `--name STEM`"
            ),
            _ => error,
        });
        let publication = publication.with_context(|| format!("cannot pull {name}"))?;
        let release = &publication.release;
        let source = self.source.iter().map(|source| format!(" from {source}"));
        ui::status(
            match (publication.is_new, publication.is_mended) {
                (true, _) => "Pulled",
                (_, true) => "Mended",
                _ => "Unchanged",
            },
            format_args!(
                "{} ({}){}",
                release.label(),
                release.languages.join(" -> "),
                source.collect::<String>()
            ),
        );
        Ok(publication)
    }

    fn publish(&self, registry: &Registry) -> Result<Publication> {
        let submission = Submission {
            source: self.source.as_deref(),
            // A checkpoint has no versions of its own, so its name means what was pulled last.
            as_newest: self.is_draft(),
            ..Submission::default()
        };
        if let Some(publication) = self.already_in(registry)? {
            return Ok(publication);
        }
        if let Content::Checkpoint(checkpoint, draft) = &*self.content {
            // Before the registry is locked, since others would wait for the download.
            checkpoint.fetch_weights()?;
            return registry.publish_new(submission, |dir| Ok(checkpoint.write(draft, dir)?));
        }
        let block = self.download()?;
        check_contents(&block)?;
        Ok(registry.publish(&block, submission)?)
    }

    /// A sound copy of just this, which spares the download.
    fn already_in(&self, registry: &Registry) -> Result<Option<Publication>> {
        let index = registry.index()?;
        let is_this = |stored: Manifest| match &*self.content {
            Content::Checkpoint(_, draft) => draft.describes(stored),
            _ => stored == self.manifest,
        };
        let newest = index.resolve(&self.manifest.name, None);
        let release = (index.versions(&self.manifest.name))
            .filter(|release| self.source.is_some() && release.source == self.source)
            .filter(|release| !self.is_draft() || newest.is_none_or(|it| it == *release))
            .filter(|release| registry.open(release).is_ok_and(|it| is_this(it.manifest)))
            .find(|release| registry.is_sound(release));
        Ok(release.map(|release| Publication {
            release: release.clone(),
            is_new: false,
            is_mended: false,
        }))
    }
}
