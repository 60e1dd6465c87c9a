//! Which versions a user asks for, and which of them is taken.

use semver::{Op, Version, VersionReq};

use crate::versions::is_sample;
use crate::{Error, Result};

/// A full version means exactly that one, so that a printed label names the block it came from.
pub fn parse_requirement(text: &str) -> Result<VersionReq> {
    let operator = Version::parse(text).map_or("", |_| "=");
    VersionReq::parse(&format!("{operator}{text}")).map_err(|cause| Error::Requirement {
        text: text.to_owned(),
        cause,
    })
}

/// The one version that `requirement` pins, if it does.
pub fn exact_version(requirement: &VersionReq) -> Option<Version> {
    let [only] = requirement.comparators.as_slice() else {
        return None;
    };
    let version = Version {
        pre: only.pre.clone(),
        ..Version::new(only.major, only.minor?, only.patch?)
    };
    (only.op == Op::Exact).then_some(version)
}

/// Stable versions outrank pre-releases, and those outrank the sample's.
pub(crate) fn rank(version: &Version) -> (bool, bool, Version) {
    (!is_sample(version), version.pre.is_empty(), version.clone())
}
