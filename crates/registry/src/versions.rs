//! Which version a block is published as.

use blocks_manifest::{Architecture, Intermediate, Manifest, Role, UNPUBLISHED, Vocabulary};
use semver::{Prerelease, Version};

use crate::{Error, Index, Registry, Result};

const FIRST: Version = Version::new(0, 1, 0);
const SAMPLE: &str = "sample";

impl Registry {
    /// The version for `manifest`, which may be one that already holds the same content.
    pub(crate) fn choose_version(
        &self,
        index: &Index,
        manifest: &Manifest,
        requested: Option<&Version>,
    ) -> Result<Version> {
        let twin = index.same_content(manifest).map(|release| &release.version);
        let base = match (requested, twin) {
            (Some(version), _) => check_request(manifest, version)?,
            (None, Some(twin)) => return Ok(twin.clone()),
            (None, None) => self.next_version(index, manifest)?,
        };
        if !manifest.sample || is_sample(&base) {
            return Ok(base);
        }
        let digest = manifest.digest();
        let same_base = || {
            index
                .versions(&manifest.name)
                .filter(|release| stable(&release.version) == base)
        };
        if let Some(twin) = same_base().find(|release| release.digest == digest) {
            return Ok(twin.version.clone());
        }
        let last = same_base()
            .filter_map(|release| sample_number(&release.version))
            .max();
        let pre = format!("{SAMPLE}.{}", last.unwrap_or(0).saturating_add(1));
        Ok(Version {
            pre: Prerelease::new(&pre).expect("a word and a number"),
            ..base
        })
    }

    /// Real blocks and the sample's are numbered apart, so that neither shifts the other.
    fn next_version(&self, index: &Index, manifest: &Manifest) -> Result<Version> {
        let peers = index
            .versions(&manifest.name)
            .filter(|release| release.sample == manifest.sample);
        let Some(newest) = peers.max_by_key(|release| &release.version) else {
            return Ok(FIRST);
        };
        let previous = self.open(newest)?.manifest;
        Ok(bump(
            &newest.version,
            interface(&previous) != interface(manifest),
        ))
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

/// What a user of a block relies on: all but its weights and their history.
#[derive(PartialEq)]
struct Interface<'a> {
    sides: Vec<(Role, &'a str, &'a Vocabulary, &'a Architecture)>,
    intermediate: Option<Intermediate>,
}

fn interface(manifest: &Manifest) -> Interface<'_> {
    let sides = manifest.sides().map(|(role, side)| {
        (
            role,
            side.language.as_str(),
            &side.vocabulary,
            &side.architecture,
        )
    });
    Interface {
        sides: sides.collect(),
        intermediate: manifest.intermediate,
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

fn is_sample(version: &Version) -> bool {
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
