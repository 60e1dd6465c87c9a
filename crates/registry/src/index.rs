//! `index.json`: every published version, with enough about each to list and choose it.

use std::fs;
use std::io::ErrorKind;
use std::ops::Not;
use std::path::Path;

use blocks_manifest::{Manifest, Role, check_name, is_sha256, sha256_hex};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::requirement::{exact_version, rank};
use crate::{Error, Result};

/// The newest layout that this release reads. Format 2 adds `yanked` and `source` to format 1.
pub(crate) const FORMAT: u32 = 2;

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
    /// Whether only its exact version finds it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub yanked: bool,
    /// Where it was pulled from, pinned to a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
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
            yanked: false,
            source: None,
        }
    }

    /// `it-encoder@1.2.0`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }
}

impl Index {
    pub(crate) fn empty() -> Self {
        Self {
            format: 1,
            releases: Vec::new(),
        }
    }

    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let json = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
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
            None => Ok(Some(index)),
        }
    }

    /// In the oldest format that can hold it, so that older releases can go on sharing it.
    pub(crate) fn into_json(mut self) -> String {
        let is_newer = |release: &Release| release.yanked || release.source.is_some();
        self.format = if self.releases.iter().any(is_newer) {
            2
        } else {
            1
        };
        serde_json::to_string_pretty(&self).expect("an index's keys are strings") + "\n"
    }

    pub(crate) fn insert(&mut self, release: Release) {
        self.releases.push(release);
        self.releases
            .sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
    }

    pub(crate) fn get_mut(&mut self, name: &str, version: &Version) -> Option<&mut Release> {
        (self.releases.iter_mut()).find(|it| it.name == name && it.version == *version)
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

    /// The releases that have this content, under any name.
    pub fn with_digest<'a>(&'a self, digest: &str) -> impl Iterator<Item = &'a Release> {
        (self.releases.iter()).filter(move |release| release.digest == digest)
    }

    /// The newest release that meets `requirement`. A yanked one meets only its exact version.
    pub fn resolve(&self, name: &str, requirement: Option<&VersionReq>) -> Option<&Release> {
        let is_pinned = requirement.and_then(exact_version).is_some();
        let meets = |release: &&Release| {
            (is_pinned || !release.yanked)
                && requirement.is_none_or(|wanted| wanted.matches(&release.version))
        };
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

/// The one to take: the highest in rank, and yanked only if all are.
pub fn best<'a>(releases: impl Iterator<Item = &'a Release>) -> Option<&'a Release> {
    releases.max_by_key(|release| (!release.yanked, rank(&release.version)))
}
