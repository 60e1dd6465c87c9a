//! Which version a block is published as.

use blocks_manifest::{Manifest, Side, UNPUBLISHED};
use semver::{Prerelease, Version};

use crate::requirement::rank;
use crate::{Error, Index, Registry, Release, Result, best};

const FIRST: Version = Version::new(0, 1, 0);
const SAMPLE: &str = "sample";

/// A block's versions in a registry, and in a repository that it is about to be pushed to.
pub(crate) struct History<'a> {
    registry: &'a Registry,
    releases: Vec<Release>,
    elsewhere: &'a [Manifest],
    manifest: &'a Manifest,
    digest: String,
}

impl<'a> History<'a> {
    pub fn new(
        registry: &'a Registry,
        index: &Index,
        elsewhere: &'a [Manifest],
        manifest: &'a Manifest,
    ) -> Self {
        let others = elsewhere.iter().map(|other| Release::of(other, ""));
        Self {
            registry,
            releases: index
                .versions(&manifest.name)
                .cloned()
                .chain(others)
                .collect(),
            elsewhere,
            manifest,
            digest: manifest.digest(),
        }
    }

    /// The version to publish as, which may be one that already holds the same content.
    pub fn choose(&self, requested: Option<&Version>, as_newest: bool) -> Result<Version> {
        let twins = (self.releases.iter())
            .filter(|release| release.digest == self.digest && !self.is_taken(&release.version));
        let is_superseded = |twin: &Release| {
            self.elsewhere.iter().all(|it| it.version != twin.version)
                && (self.peers()).any(|it| !it.yanked && rank(&it.version) > rank(&twin.version))
        };
        let twins = twins.filter(|twin| !(as_newest && is_superseded(twin)));
        let version = match (requested, best(twins)) {
            (Some(version), _) => self.marked(check_request(self.manifest, version)?),
            (None, Some(twin)) => twin.version.clone(),
            (None, None) => self.marked(self.next()?),
        };
        let name = self.manifest.name.clone();
        if self.is_taken(&version) {
            return Err(Error::Taken { name, version });
        }
        let exists = self.releases.iter().any(|it| it.version == version);
        if !exists && let Some((other, change)) = self.change_from(&self.neighbours(&version))? {
            return Err(Error::Understated {
                name,
                version,
                change,
                other: other.into(),
                next: self.choose(None, as_newest)?.into(),
            });
        }
        Ok(version)
    }

    fn is_taken(&self, version: &Version) -> bool {
        (self.releases.iter()).any(|it| it.version == *version && it.digest != self.digest)
    }

    /// Real blocks and the sample's are numbered apart, so that neither shifts the other.
    fn peers(&self) -> impl Iterator<Item = &Release> {
        (self.releases.iter()).filter(|release| release.sample == self.manifest.sample)
    }

    /// `base`, or for a block trained on the sample, its pre-release of `base`.
    fn marked(&self, base: Version) -> Version {
        if !self.manifest.sample || is_sample(&base) {
            return base;
        }
        let same_base = || self.peers().filter(|it| stable(&it.version) == base);
        let is_twin = |it: &&Release| it.digest == self.digest && !self.is_taken(&it.version);
        if let Some(twin) = same_base().find(is_twin) {
            return twin.version.clone();
        }
        let last = same_base()
            .filter_map(|it| sample_number(&it.version))
            .max();
        let pre = format!("{SAMPLE}.{}", last.unwrap_or(0).saturating_add(1));
        Version {
            pre: Prerelease::new(&pre).expect("a word and a number"),
            ..base
        }
    }

    fn next(&self) -> Result<Version> {
        let Some(newest) = self.peers().map(|release| &release.version).max() else {
            return Ok(FIRST);
        };
        let compatible = bump(newest, false);
        let mut earlier = self.neighbours(&compatible);
        earlier.push(newest);
        Ok(bump(newest, self.change_from(&earlier)?.is_some()))
    }

    /// The nearest versions, below and above, that a caret requirement takes as equal to
    /// `version`. A real block's pre-releases promise nothing.
    fn neighbours(&self, version: &Version) -> Vec<&Version> {
        let alike = || {
            (self.peers().map(|release| &release.version))
                .filter(|other| other.pre.is_empty() || is_sample(other))
                .filter(|other| caret_range(other) == caret_range(version))
        };
        let below = alike().filter(|other| *other < version).max();
        let above = alike().filter(|other| *other > version).min();
        below.into_iter().chain(above).collect()
    }

    /// The first of `versions` that has another interface, and what differs.
    fn change_from(&self, versions: &[&Version]) -> Result<Option<(Version, &'static str)>> {
        for release in self.peers().filter(|it| versions.contains(&&it.version)) {
            let other = match (self.elsewhere.iter()).find(|it| it.digest() == release.digest) {
                Some(other) => other.clone(),
                None => self.registry.open(release)?.manifest,
            };
            if let Some(change) = interface_change(&other, self.manifest) {
                return Ok(Some((release.version.clone(), change)));
            }
        }
        Ok(None)
    }
}

fn check_request(manifest: &Manifest, version: &Version) -> Result<Version> {
    let problem = if !version.build.is_empty() {
        "requirements cannot tell apart versions that differ only in `+build`"
    } else if *version == UNPUBLISHED {
        "that version marks a block that is not published"
    } else if is_sample(version) && !manifest.sample {
        "the pre-release `sample` is kept for blocks trained on the sample"
    } else if manifest.sample && !version.pre.is_empty() && !is_sample(version) {
        "a block trained on the sample can only be the pre-release `sample`"
    } else {
        return Ok(version.clone());
    };
    Err(Error::Version {
        name: manifest.name.clone(),
        version: version.clone(),
        problem,
    })
}

/// What a user of a block relies on is all but its weights and their history.
fn interface_change(old: &Manifest, new: &Manifest) -> Option<&'static str> {
    let differ = |test: fn(&Side, &Side) -> bool| {
        (old.sides().zip(new.sides())).any(|((_, old), (_, new))| test(old, new))
    };
    let changes = [
        ("role", old.role != new.role),
        ("language", differ(|a, b| a.language != b.language)),
        (
            "width",
            differ(|a, b| a.architecture.hidden != b.architecture.hidden),
        ),
        (
            "architecture",
            differ(|a, b| a.architecture != b.architecture),
        ),
        ("tokenizer", differ(|a, b| a.vocabulary != b.vocabulary)),
        ("intermediate layer", old.intermediate != new.intermediate),
    ];
    changes
        .into_iter()
        .find(|(_, changed)| *changed)
        .map(|(what, _)| what)
}

/// The numbers up to the first that is not zero.
fn caret_range(version: &Version) -> [u64; 3] {
    match (version.major, version.minor) {
        (0, 0) => [0, 0, version.patch],
        (0, minor) => [0, minor, 0],
        (major, _) => [major, 0, 0],
    }
}

/// Follows cargo's reading of semver, where the first non-zero number marks a break.
fn bump(previous: &Version, breaking: bool) -> Version {
    let Version {
        major,
        minor,
        patch,
        ..
    } = *previous;
    let next = |number: u64| number.saturating_add(1);
    match (major, breaking) {
        (0, true) => Version::new(0, next(minor), 0),
        (_, true) => Version::new(next(major), 0, 0),
        (_, false) if !previous.pre.is_empty() => stable(previous),
        (0, false) => Version::new(0, minor, next(patch)),
        (_, false) => Version::new(major, next(minor), 0),
    }
}

fn stable(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

pub(crate) fn is_sample(version: &Version) -> bool {
    version.pre.split('.').next() == Some(SAMPLE)
}

fn sample_number(version: &Version) -> Option<u64> {
    version
        .pre
        .strip_prefix(SAMPLE)?
        .strip_prefix('.')?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use semver::VersionReq;

    use super::*;

    #[test]
    fn only_a_breaking_bump_leaves_the_caret_requirement() {
        for (previous, compatible, breaking) in [
            ("0.1.0", "0.1.1", "0.2.0"),
            ("1.2.3", "1.3.0", "2.0.0"),
            ("1.0.0-rc.1", "1.0.0", "2.0.0"),
        ] {
            let caret = VersionReq::parse(previous).unwrap();
            let previous = previous.parse().unwrap();
            assert_eq!(bump(&previous, false).to_string(), compatible);
            assert_eq!(bump(&previous, true).to_string(), breaking);
            assert!(
                caret.matches(&bump(&previous, false)) && !caret.matches(&bump(&previous, true))
            );
        }
    }
}
