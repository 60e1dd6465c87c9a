//! From a reference to the block that it means.

use std::path::Path;

use anyhow::{Error, Result, anyhow};
use blocks_manifest::{Block, Manifest, Role, without_owner};
use blocks_registry::{Holdings, HubReference, Index, Release, best, exact_version};
use semver::VersionReq;

use crate::offer::{Offer, Wish};
use crate::reference::Reference;
use crate::workspace::Workspace;
use crate::{Global, hub, ui};

#[derive(Debug, Clone)]
pub struct Resolved {
    pub block: Block,
    /// Where it was found, such as `from blocks/it-encoder`.
    pub why: String,
    /// Its entry in the registry, if it is published.
    pub release: Option<Release>,
}

impl Resolved {
    pub fn unpublished(block: Block, why: String) -> Self {
        Self {
            block,
            why,
            release: None,
        }
    }

    fn in_folder(dir: &Path) -> Result<Self> {
        Ok(Self::unpublished(
            Block::open(dir)?,
            format!("from {}", dir.display()),
        ))
    }

    /// Gives a block the version that it is published as, so that lineage records it.
    fn with_published_version(mut self, index: &Index) -> Self {
        if let Some(release) = index.same_content(&self.block.manifest) {
            self.block.manifest.version = release.version.clone();
            self.release = Some(release.clone());
        }
        self
    }
}

pub enum Found {
    Here(Resolved),
    /// On the Hub, with its weights not yet fetched.
    Offered(Offer),
}

impl Found {
    pub fn manifest(&self) -> &Manifest {
        match self {
            Self::Here(resolved) => &resolved.block.manifest,
            Self::Offered(offer) => &offer.manifest,
        }
    }

    /// Where it is pulled from.
    pub fn source(&self) -> Option<&str> {
        match self {
            Self::Here(resolved) => resolved.release.as_ref()?.source.as_deref(),
            Self::Offered(offer) => offer.source.as_deref(),
        }
    }

    pub fn why(&self) -> String {
        match self {
            Self::Here(resolved) => resolved.why.clone(),
            Self::Offered(_) => format!("from {}", self.source().unwrap_or("a folder")),
        }
    }
}

/// What anything but a language means. Only a name needs a workspace or a registry.
///
/// Of a repository's several blocks, it takes the one that has the `role`.
pub fn find(reference: &str, role: Option<Role>, global: &Global) -> Result<Found> {
    match Reference::of_block(reference)? {
        Reference::Name { name, requirement } => {
            let workspace = Workspace::or_registry(global)?;
            let index = workspace.registry().index()?;
            let resolved = workspace.by_name(&name, requirement.as_ref(), &index)?;
            resolved.release.iter().for_each(ui::warn_if_yanked);
            Ok(Found::Here(resolved))
        }
        Reference::Hub(reference) => {
            let wish = Wish {
                role,
                ..Wish::default()
            };
            Offer::only(wish.on_hub(&reference)?, &reference).map(Found::Offered)
        }
        _ => Resolved::in_folder(Path::new(reference)).map(Found::Here),
    }
}

/// One from the Hub is used where it was downloaded to, and enters no registry.
pub fn find_translator(reference: &str, global: &Global) -> Result<Block> {
    match find(reference, Some(Role::Translator), global)? {
        Found::Here(resolved) => Ok(resolved.block),
        Found::Offered(offer) => {
            let block = offer.download()?;
            block.verify()?;
            Ok(block)
        }
    }
}

impl Workspace {
    /// `None` only for a language that has no block yet. Whether the block fits is not judged here.
    pub fn resolve(
        &self,
        reference: &Reference,
        role: Role,
        allow_sample: bool,
    ) -> Result<Option<Found>> {
        let index = self.registry().index()?;
        let resolved = match reference {
            Reference::Language(language) => {
                self.by_language(language, role, allow_sample, &index)?
            }
            Reference::Name { name, requirement } => {
                Some(self.by_name(name, requirement.as_ref(), &index)?)
            }
            Reference::Folder(dir) => {
                Some(Resolved::in_folder(dir)?.with_published_version(&index))
            }
            Reference::Hub(reference) => return self.on_hub(reference, role, &index).map(Some),
        };
        Ok(resolved.map(Found::Here))
    }

    fn by_language(
        &self,
        language: &str,
        role: Role,
        allow_sample: bool,
        index: &Index,
    ) -> Result<Option<Resolved>> {
        let name = format!("{language}-{role}");
        let local = self.local(&name, index)?;
        let published = index
            .resolve(&name, None)
            .filter(|release| allow_sample || !release.sample);
        let outranked = !allow_sample || published.is_some_and(|release| !release.sample);
        match local {
            Some(local) if !(local.block.manifest.sample && outranked) => Ok(Some(local)),
            _ => published
                .map(|release| self.published(release, "the newest published here"))
                .transpose(),
        }
    }

    pub fn by_name(
        &self,
        name: &str,
        requirement: Option<&VersionReq>,
        index: &Index,
    ) -> Result<Resolved> {
        let release = index.resolve(name, requirement);
        if requirement.is_none()
            && let Some(local) = self.local(name, index)?
            && !(local.block.manifest.sample && release.is_some_and(|release| !release.sample))
        {
            return Ok(local);
        }
        match (release, requirement) {
            (Some(release), None) => self.published(release, "the newest published here"),
            (Some(release), Some(wanted)) if exact_version(wanted).is_some() => {
                self.published(release, "from the registry")
            }
            (Some(release), Some(wanted)) => self.published(
                release,
                &format!("the newest published here that meets {wanted}"),
            ),
            _ if self.knows(name, index) => Err(no_such_version(name, requirement, index)),
            _ => Err(self.no_such_block(name, index)?),
        }
    }

    /// What was pulled from that commit before is taken as it is, with the language it was given.
    fn on_hub(&self, reference: &HubReference, role: Role, index: &Index) -> Result<Found> {
        let pulled = |source: String| {
            let is_it = |it: &&Release| it.role == role && it.source.as_ref() == Some(&source);
            let release = best(index.releases().iter().filter(is_it))?;
            let resolved = self.published(release, &format!("pulled from {source}"));
            Some(resolved.map(Found::Here))
        };
        if let Some(found) = pulled(reference.to_string()) {
            return found;
        }
        let holdings = reference.open(&hub::connect("Downloading")?)?;
        if let Holdings::Other(snapshot) = &holdings
            && let source = HubReference::pinned(&reference.repo, None, snapshot.commit())
            && let Some(found) = pulled(source.to_string())
        {
            return found;
        }
        let wish = Wish {
            role: Some(role),
            ..Wish::default()
        };
        let offer = Offer::only(wish.among(reference, holdings)?, reference)?;
        (offer.source.clone().and_then(pulled)).unwrap_or(Ok(Found::Offered(offer)))
    }

    /// The block in `blocks/NAME`, if there is one.
    pub fn local(&self, name: &str, index: &Index) -> Result<Option<Resolved>> {
        let dir = self.block_dir(name);
        if !(self.exists() && Block::exists(&dir)) {
            return Ok(None);
        }
        let resolved = Resolved::unpublished(
            self.open_block(name)?,
            format!("from {}", self.display(&dir)),
        );
        Ok(Some(resolved.with_published_version(index)))
    }

    pub fn published(&self, release: &Release, why: &str) -> Result<Resolved> {
        Ok(Resolved {
            block: self.registry().open(release)?,
            why: why.to_owned(),
            release: Some(release.clone()),
        })
    }

    fn knows(&self, name: &str, index: &Index) -> bool {
        Block::exists(&self.block_dir(name)) || index.versions(name).next().is_some()
    }

    pub fn no_such_block(&self, name: &str, index: &Index) -> Result<Error> {
        self.check_registry_exists().unwrap_or_else(ui::warn);
        let mut names = self.block_names()?;
        names.extend(index.releases().iter().map(|release| release.name.clone()));
        let pulled = names.iter().find(|other| without_owner(other) == name);
        let hint = match pulled {
            Some(pulled) => format!("a pulled block goes by its owner's name too: `{pulled}`"),
            None if name.contains('/') => format!("a repository on the Hub is written `hf:{name}`"),
            None => "`blocks pretrain` makes blocks for a language tag such as `it` or `pt-BR`, and `blocks compose` a translator such as `it-de`".to_owned(),
        };
        Ok(anyhow!(
            "no block named `{name}` in the workspace or the registry\nblocks at hand: {}\nhint: {hint}",
            listing(names)
        ))
    }
}

pub fn no_such_version(name: &str, requirement: Option<&VersionReq>, index: &Index) -> Error {
    let problem = match requirement {
        Some(requirement) => format!("no published version of {name} meets {requirement}"),
        None => format!("every version of {name} has been yanked"),
    };
    let hint = match requirement.and_then(exact_version) {
        Some(_) => String::new(),
        None => format!(
            "\nhint: a pre-release or a yanked version must be given in full, as `{name}@X.Y.Z`"
        ),
    };
    anyhow!(
        "{problem}\npublished versions: {}{hint}",
        versions(name, index)
    )
}

pub fn versions(name: &str, index: &Index) -> String {
    listing(index.versions(name).map(|release| match release.yanked {
        true => format!("{} (yanked)", release.version),
        false => release.version.to_string(),
    }))
}

/// The choices for an error message. Of very many, it gives the first and the last.
pub fn listing(items: impl IntoIterator<Item = String>) -> String {
    const AT_EACH_END: usize = 60;
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > 2 * AT_EACH_END {
        items.splice(AT_EACH_END..items.len() - AT_EACH_END, ["…".to_owned()]);
    }
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}
