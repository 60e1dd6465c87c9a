//! `index.json`: every published version, with enough about each to list and choose it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use blocks_manifest::{Manifest, Role, check_name, is_sha256, sha256_hex};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The version of the registry's layout that this release writes.
pub(crate) const FORMAT: u32 = 1;

// Unknown keys are refused, or an older release would drop them when it rewrites the index.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    format: u32,
    releases: Vec<Release>,
}

/// One published version of a block.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub name: String,
    pub version: Version,
    pub role: Role,
    pub languages: Vec<String>,
    pub sample: bool,
    /// The bytes in its weights and tokenizers.
    pub size: u64,
    pub digest: String,
    /// The SHA-256 of its `block.toml`, under which that is stored.
    pub manifest: String,
}

/// The one key that every format has.
#[derive(Deserialize)]
struct Preamble {
    format: u32,
}

impl Release {
    /// The entry for `manifest`, whose stored form is `text`.
    pub(crate) fn of(manifest: &Manifest, text: &str) -> Self {
        Self {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            role: manifest.role,
            languages: manifest.languages(),
            sample: manifest.sample,
            size: manifest.size(),
            digest: manifest.digest(),
            manifest: sha256_hex(text.as_bytes()),
        }
    }

    /// `it-encoder@1.2.0`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }
}

impl Index {
    /// A registry that nothing was published to has no index file.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let json = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self {
                    format: FORMAT,
                    releases: Vec::new(),
                });
            }
            other => other.map_err(blocks_manifest::Error::io("read", path))?,
        };
        let damaged = |problem| Error::Index {
            path: path.to_owned(),
            problem,
        };
        let unreadable = |error: serde_json::Error| damaged(error.to_string());
        let Preamble { format } = serde_json::from_slice(&json).map_err(unreadable)?;
        if format > FORMAT {
            return Err(Error::NewerFormat {
                path: path.to_owned(),
                found: format,
            });
        }
        let index: Self = serde_json::from_slice(&json).map_err(unreadable)?;
        let is_unsound = |release: &&Release| {
            check_name(&release.name).is_err() || !is_sha256(&release.manifest)
        };
        match index.releases.iter().find(is_unsound) {
            Some(release) => Err(damaged(format!(
                "{} has a malformed name or hash",
                release.label()
            ))),
            None => Ok(index),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("an index's keys are strings") + "\n"
    }

    pub(crate) fn insert(&mut self, release: Release) {
        self.releases.push(release);
        self.releases
            .sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
    }

    /// Every release, by name and then from oldest to newest.
    pub fn releases(&self) -> &[Release] {
        &self.releases
    }

    /// The releases of one block, from oldest to newest.
    pub fn versions<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Release> {
        self.releases
            .iter()
            .filter(move |release| release.name == name)
    }

    /// The newest release that meets `requirement`.
    pub fn resolve(&self, name: &str, requirement: Option<&VersionReq>) -> Option<&Release> {
        let meets =
            |release: &&Release| requirement.is_none_or(|wanted| wanted.matches(&release.version));
        best(self.versions(name).filter(meets))
    }

    /// The newest release of `manifest`'s name that has its content.
    pub fn same_content(&self, manifest: &Manifest) -> Option<&Release> {
        let digest = manifest.digest();
        best(
            self.versions(&manifest.name)
                .filter(|release| release.digest == digest),
        )
    }
}

/// Stable versions outrank pre-releases, and those outrank the sample's.
fn best<'a>(releases: impl Iterator<Item = &'a Release>) -> Option<&'a Release> {
    releases.max_by_key(|release| {
        (
            !release.sample,
            release.version.pre.is_empty(),
            &release.version,
        )
    })
}
