//! Checks on every name that becomes part of a URL or of a path in the cache.

use std::fmt;
use std::path::{Component, Path};
use std::str::FromStr;

use crate::{Error, Result};

pub(crate) const MAIN: &str = "main";

/// A model repository: `OWNER/REPO`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoId {
    owner: String,
    name: String,
}

impl RepoId {
    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for RepoId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |rule| Error::Name {
            what: "repository",
            text: text.into(),
            rule,
        };
        let (owner, name) = text
            .split_once('/')
            .ok_or_else(|| invalid("write OWNER/REPO, such as `google-t5/t5-small`"))?;
        let is_valid = |part: &str| {
            (1..=96).contains(&part.len())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                && part.trim_matches(['-', '.']) == part
        };
        if !is_valid(owner) || !is_valid(name) {
            return Err(invalid(
                "OWNER and REPO each have 1 to 96 letters, digits, `-`, `_` or `.`, with no `-` or `.` at either end",
            ));
        }
        if text.contains("--") || text.contains("..") || text.ends_with(".git") {
            return Err(invalid("the Hub allows no `--`, `..` or final `.git`"));
        }
        Ok(Self {
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for RepoId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

pub(crate) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
}

pub(crate) fn is_commit(text: &str) -> bool {
    is_hex(text, 40)
}

/// Whether `name`, joined to a folder, stays inside it.
pub(crate) fn stays_inside(name: &str) -> bool {
    let is_plain =
        |part: &str| Path::new(part).components().next() == Some(Component::Normal(part.as_ref()));
    !name.contains(char::is_control) && name.split('/').all(is_plain)
}

/// Refuses a caller's file name or revision that could leave its folder.
pub(crate) fn check(what: &'static str, text: &str) -> Result<()> {
    stays_inside(text).then_some(()).ok_or_else(|| Error::Name {
        what,
        text: text.into(),
        rule: "no part between slashes may be empty, `.` or `..`, or hold a control character",
    })
}
