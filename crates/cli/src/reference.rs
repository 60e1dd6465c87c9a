//! What a user types to name a block.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use blocks_manifest::{Block, check_name, parse_language};
use blocks_registry::{HubReference, parse_requirement};
use semver::VersionReq;

#[derive(Debug, Clone, PartialEq)]
pub enum Reference {
    Language(String),
    Name {
        name: String,
        requirement: Option<VersionReq>,
    },
    Folder(PathBuf),
    Hub(HubReference),
}

impl Reference {
    /// Reads anything but a language, so that `it-de` is a translator and not Italian as spoken in Germany.
    pub fn of_block(text: &str) -> Result<Self> {
        if text.starts_with(HubReference::PREFIX) {
            return Ok(Self::Hub(text.parse()?));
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

/// The one language of `it`, or the two of `zh+en`.
pub fn languages_of(text: &str) -> Result<Vec<String>> {
    let languages: Vec<String> = text
        .splitn(2, '+')
        .map(parse_language)
        .collect::<Result<_, _>>()?;
    ensure!(
        languages.first() != languages.get(1),
        "`{text}` names one language twice"
    );
    Ok(languages)
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_language(text)
            .map(Self::Language)
            .or_else(|_| Self::of_block(text))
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
            Self::Hub(reference) => reference.fmt(f),
        }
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
