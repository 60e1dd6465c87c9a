//! Everything that can go wrong on the way to or from the Hub.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::RepoId;

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete, causes included, and may end in a `hint:` line.
/// None holds the token or a signed URL. A `reason` is the server's status and its own words.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{text:?} is not a valid {what}\nhint: {rule}")]
    Name {
        what: &'static str,
        text: String,
        rule: &'static str,
    },

    #[error("cannot use {variable}\nhint: {rule}")]
    Setting {
        variable: &'static str,
        rule: &'static str,
    },

    #[error(
        "cannot start a connection to the Hub\n{cause}\nhint: check the proxy settings, and that CA certificates are installed"
    )]
    Start { cause: String },

    #[error("cannot write to {repo}: HF_HUB_OFFLINE is set\nhint: unset it to reach the Hub")]
    Offline { repo: RepoId },

    #[error(
        "{what} is not in the cache, or is damaged there, and HF_HUB_OFFLINE is set\nhint: run this once without HF_HUB_OFFLINE, or set HF_HOME to a cache that has it"
    )]
    NotCached { what: String },

    #[error(
        "writing to {repo} needs a token\nhint: make one with write access at https://huggingface.co/settings/tokens, and set HF_TOKEN or run `hf auth login`"
    )]
    NoToken { repo: RepoId },

    #[error(
        "the Hub does not accept the token\n{reason}\nhint: it may be mistyped, expired or revoked; make another at https://huggingface.co/settings/tokens, and set HF_TOKEN or run `hf auth login`"
    )]
    BadToken { reason: String },

    #[error(
        "{repo} is not on the Hub, or is private\n{reason}\nhint: check the spelling; for a private repository, set HF_TOKEN to a token that can read it"
    )]
    NoRepo { repo: RepoId, reason: String },

    #[error(
        "{repo} has no branch, tag or commit `{revision}`\nhint: check the spelling, or leave the revision out to take the newest"
    )]
    NoRevision { repo: RepoId, revision: String },

    #[error(
        "{repo} has no file {file} at commit {commit}\nhint: check that this is the repository and revision that you mean"
    )]
    NoFile {
        repo: RepoId,
        commit: String,
        file: String,
    },

    #[error(
        "{repo} is gated\n{reason}\nhint: ask for access on its page on the Hub, and set HF_TOKEN to a token of that account"
    )]
    Gated { repo: RepoId, reason: String },

    #[error(
        "not allowed to read {repo}\n{reason}\nhint: check that the token in HF_TOKEN may read it, and that no proxy or mirror blocks it"
    )]
    ReadForbidden { repo: RepoId, reason: String },

    #[error(
        "not allowed to write to {repo}\n{reason}\nhint: set HF_TOKEN to a token with write access to {}", repo.owner()
    )]
    WriteForbidden { repo: RepoId, reason: String },

    #[error(
        "the Hub's rate limit is reached\n{reason}\nhint: try again in {seconds} seconds; requests with a token in HF_TOKEN have a higher limit"
    )]
    RateLimited { reason: String, seconds: u64 },

    #[error(
        "cannot {action}: the server keeps failing\n{reason}\nhint: try again later, and see https://status.huggingface.co"
    )]
    Server { action: String, reason: String },

    #[error("cannot {action}\n{reason}")]
    Refused { action: String, reason: String },

    #[error(
        "cannot reach {origin}\n{cause}\nhint: check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to use what is cached"
    )]
    Unreachable { origin: String, cause: String },

    #[error(
        "cannot {action}: the connection keeps breaking\n{cause}\nhint: check the network and run the command again; what was downloaded is kept"
    )]
    Interrupted { action: String, cause: String },

    #[error(
        "cannot understand the server's answer about {repo}\n{problem}\nhint: check that HF_ENDPOINT names the Hub or a mirror of it"
    )]
    Malformed { repo: RepoId, problem: String },

    #[error(
        "{file} of {repo} arrived damaged, and was not kept\n{problem}\nhint: try again; if it recurs, a proxy or mirror serves wrong bytes"
    )]
    Corrupt {
        repo: RepoId,
        file: String,
        problem: String,
    },

    /// `main` has moved past the commit's parent, or the tag names another commit.
    #[error("{repo} was changed by someone else\n{problem}\nhint: run the command again")]
    Conflict { repo: RepoId, problem: String },

    #[error(
        "cannot write {path}: the disk is full\nhint: free some space, or set HF_HOME to a folder on a larger disk"
    )]
    DiskFull { path: PathBuf },

    #[error("cannot {verb} {path}: {cause}")]
    Io {
        verb: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            let path = path.to_owned();
            match cause.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull { path },
                _ => Self::Io { verb, path, cause },
            }
        }
    }

    pub(crate) fn malformed(repo: &RepoId, problem: impl Into<String>) -> Self {
        Self::Malformed {
            repo: repo.clone(),
            problem: problem.into(),
        }
    }
}
