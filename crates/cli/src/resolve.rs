//! From what a user types to the block that it means.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use blocks_manifest::{Block, Role, check_name, parse_language};
use blocks_registry::{Index, Release};
use semver::{Version, VersionReq};

use crate::Global;
use crate::workspace::Workspace;

#[derive(Debug, Clone, PartialEq)]
pub enum Reference {
    Language(String),
    Name {
        name: String,
        requirement: Option<VersionReq>,
    },
    Folder(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Resolved {
    pub block: Block,
    /// Where it was found, such as `from blocks/it-encoder`.
    pub why: String,
}

impl Reference {
    /// Reads a name or a folder, where `it-de` is a translator and not Italian as spoken in Germany.
    pub fn name_or_folder(text: &str) -> Result<Self> {
        if text.starts_with("hf:") {
            bail!(
                "Hugging Face Hub references are not supported by this release\n\
                 hint: give a language, a block's name or a folder"
            );
        }
        let (name, requirement) = text.split_once('@').unzip();
        let name = name.unwrap_or(text);
        // `a/b` is OWNER/NAME unless there is such a folder.
        let is_path = text.contains(std::path::is_separator)
            && (check_name(name).is_err() || Path::new(text).is_dir());
        if is_path || text.starts_with('.') || (!text.is_empty() && Block::exists(Path::new(text)))
        {
            return Ok(Self::Folder(text.into()));
        }
        check_name(name)?;
        Ok(Self::Name {
            name: name.to_owned(),
            requirement: requirement.map(parse_requirement).transpose()?,
        })
    }
}

/// A full version means exactly that one, so that a printed label names the block it came from.
fn parse_requirement(text: &str) -> Result<VersionReq> {
    let operator = if Version::parse(text).is_ok() {
        "="
    } else {
        ""
    };
    VersionReq::parse(&format!("{operator}{text}")).map_err(|error| {
        anyhow!("`{text}` is not a version requirement: {error}\nhint: write one such as `1.2.0`, `^1.2` or `>=1, <3`")
    })
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_language(text)
            .map(Self::Language)
            .or_else(|_| Self::name_or_folder(text))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Language(name)
            | Self::Name {
                name,
                requirement: None,
            } => f.write_str(name),
            Self::Name {
                name,
                requirement: Some(requirement),
            } => write!(f, "{name}@{requirement}"),
            Self::Folder(dir) => write!(f, "{}", dir.display()),
        }
    }
}

/// The block that a name or a folder means. A folder needs no workspace.
pub fn find(reference: &str, global: &Global) -> Result<Resolved> {
    match Reference::name_or_folder(reference)? {
        Reference::Name { name, requirement } => {
            Workspace::find(global)?.by_name(&name, requirement.as_ref())
        }
        _ => in_folder(Path::new(reference)),
    }
}

fn in_folder(dir: &Path) -> Result<Resolved> {
    Ok(Resolved {
        block: Block::open(dir)?,
        why: format!("from {}", dir.display()),
    })
}

impl Workspace {
    /// `None` only for a language that has no block yet. Whether the block fits is not judged here.
    pub fn resolve(
        &self,
        reference: &Reference,
        role: Role,
        allow_sample: bool,
    ) -> Result<Option<Resolved>> {
        match reference {
            Reference::Language(language) => self.by_language(language, role, allow_sample),
            Reference::Name { name, requirement } => {
                self.by_name(name, requirement.as_ref()).map(Some)
            }
            Reference::Folder(dir) => {
                let mut resolved = in_folder(dir)?;
                take_published_version(&mut resolved.block, &self.registry().index()?);
                Ok(Some(resolved))
            }
        }
    }

    fn by_language(
        &self,
        language: &str,
        role: Role,
        allow_sample: bool,
    ) -> Result<Option<Resolved>> {
        let name = format!("{language}-{role}");
        let index = self.registry().index()?;
        let local = self.local(&name, &index)?;
        let published = index
            .resolve(&name, None)
            .filter(|release| allow_sample || !release.sample);
        let outranked = !allow_sample || published.is_some_and(|release| !release.sample);
        match local {
            Some(local) if !(local.block.manifest.sample && outranked) => Ok(Some(local)),
            _ => published
                .map(|release| self.published(release, None))
                .transpose(),
        }
    }

    fn by_name(&self, name: &str, requirement: Option<&VersionReq>) -> Result<Resolved> {
        let index = self.registry().index()?;
        if requirement.is_none()
            && let Some(local) = self.local(name, &index)?
            && !(local.block.manifest.sample && index.versions(name).any(|release| !release.sample))
        {
            return Ok(local);
        }
        match (index.resolve(name, requirement), requirement) {
            (Some(release), _) => self.published(release, requirement),
            (None, Some(requirement)) if self.knows(name, &index) => {
                Err(no_such_version(name, requirement, &index))
            }
            (None, _) => Err(self.no_such_block(name, &index)?),
        }
    }

    fn local(&self, name: &str, index: &Index) -> Result<Option<Resolved>> {
        let dir = self.block_dir(name);
        if !Block::exists(&dir) {
            return Ok(None);
        }
        let mut block = self.open_block(name)?;
        take_published_version(&mut block, index);
        Ok(Some(Resolved {
            block,
            why: format!("from {}", self.display(&dir)),
        }))
    }

    fn published(&self, release: &Release, requirement: Option<&VersionReq>) -> Result<Resolved> {
        let why = match requirement {
            Some(requirement) => format!("the newest published here that meets {requirement}"),
            None => "the newest published here".to_owned(),
        };
        Ok(Resolved {
            block: self.registry().open(release)?,
            why,
        })
    }

    fn knows(&self, name: &str, index: &Index) -> bool {
        Block::exists(&self.block_dir(name)) || index.versions(name).next().is_some()
    }

    fn no_such_block(&self, name: &str, index: &Index) -> Result<Error> {
        let mut names = self.block_names()?;
        names.extend(index.releases().iter().map(|release| release.name.clone()));
        Ok(anyhow!(
            "no block named `{name}` in the workspace or the registry\n\
             blocks at hand: {}\n\
             hint: `blocks pretrain` makes blocks for a language tag such as `it` or `pt-BR`, and `blocks compose` a translator such as `it-de`",
            listing(names)
        ))
    }
}

/// Gives a block the version that it is published as, so that lineage records it.
pub fn take_published_version(block: &mut Block, index: &Index) {
    if let Some(release) = index.same_content(&block.manifest) {
        block.manifest.version = release.version.clone();
    }
}

fn no_such_version(name: &str, requirement: &VersionReq, index: &Index) -> Error {
    anyhow!(
        "no published version of {name} meets {requirement}\n\
         published versions: {}\n\
         hint: leave out `@{requirement}`, or give a version in full; a pre-release meets no other requirement",
        listing(
            index
                .versions(name)
                .map(|release| release.version.to_string())
        )
    )
}

/// The choices for an error message.
pub fn listing(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Reference {
        text.parse().unwrap()
    }

    #[test]
    fn each_kind_of_reference_is_told_apart() {
        assert_eq!(parse("pt-br"), Reference::Language("pt-BR".into()));
        for name in [
            "it-encoder",
            "it-encoder@^1.2",
            "owner/bert",
            "zh+en-encoder",
        ] {
            assert!(matches!(parse(name), Reference::Name { .. }), "{name}");
            assert_eq!(parse(name).to_string(), name);
        }
        for folder in [".", "./it", "../x", "/x@1", "x/", "a/b/c"] {
            assert_eq!(parse(folder), Reference::Folder(folder.into()));
        }
    }

    #[test]
    fn a_full_version_is_exact() {
        assert_eq!(parse("it-encoder@1.2.0").to_string(), "it-encoder@=1.2.0");
        assert_eq!(parse("it-encoder@1.2").to_string(), "it-encoder@^1.2");
    }
}
