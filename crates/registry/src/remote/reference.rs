//! `hf:OWNER/REPO[/NAME][@REV]`.

use std::fmt;
use std::str::FromStr;

use blocks_hub::RepoId;
use blocks_manifest::check_name;

use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubReference {
    pub repo: RepoId,
    /// One of the repository's blocks.
    pub name: Option<String>,
    /// A branch, a tag, a commit, or a requirement on a block's version.
    pub revision: Option<String>,
}

impl HubReference {
    pub const PREFIX: &str = "hf:";

    pub fn pinned(repo: &RepoId, name: Option<&str>, commit: &str) -> Self {
        Self {
            repo: repo.clone(),
            name: name.map(str::to_owned),
            revision: Some(commit.to_owned()),
        }
    }

    pub(crate) fn fault(&self, problem: impl fmt::Display) -> Error {
        Error::Remote {
            reference: self.to_string(),
            problem: problem.to_string(),
        }
    }
}

impl FromStr for HubReference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            Error::Remote {
            reference: format!("`{text}`"),
            problem: "it is not a reference to the Hub\n\
                      hint: write `hf:OWNER/REPO`, as in `hf:google-t5/t5-small`; `/NAME` and `@REV` may follow"
                .to_owned(),
        }
        };
        let rest = text.strip_prefix(Self::PREFIX).ok_or_else(malformed)?;
        let (path, revision) = rest.split_once('@').unzip();
        let parts: Vec<_> = path
            .unwrap_or(rest)
            .trim_end_matches('/')
            .split('/')
            .collect();
        let (owner, repo, name) = match (parts.as_slice(), revision) {
            (_, Some("")) => return Err(malformed()),
            (&[owner, repo], _) => (owner, repo, None),
            (&[owner, repo, name], _) => (owner, repo, Some(name)),
            _ => return Err(malformed()),
        };
        name.map(check_name).transpose()?;
        Ok(Self {
            repo: format!("{owner}/{repo}").parse()?,
            name: name.map(str::to_owned),
            revision: revision.map(str::to_owned),
        })
    }
}

impl fmt::Display for HubReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::PREFIX, self.repo)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))?;
        self.revision.iter().try_for_each(|it| write!(f, "@{it}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_round_trip_and_malformed_ones_are_refused() {
        for text in [
            "hf:a/b",
            "hf:a/b/it-de",
            "hf:a/b@refs/pr/1",
            "hf:a/b/zh+en-encoder@^1.2",
        ] {
            assert_eq!(text.parse::<HubReference>().unwrap().to_string(), text);
        }
        for text in [
            "a/b",
            "hf:",
            "hf:gpt2",
            "hf:a/b@",
            "hf:a/..",
            "hf:a/b/..",
            "hf:a/b/c/d",
        ] {
            assert!(text.parse::<HubReference>().is_err(), "{text}");
        }
    }
}
