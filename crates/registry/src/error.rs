//! Everything that can go wrong in a registry.

use std::path::PathBuf;

use semver::Version;

use crate::index::FORMAT;

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete, causes included, and may end in a `hint:` line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Block(#[from] blocks_manifest::Error),

    #[error(transparent)]
    Hub(#[from] blocks_hub::Error),

    #[error(
        "the registry's index {path} is damaged\n{problem}\nhint: restore it from a backup, or move it away: it is then made again from the stored manifests, with nothing yanked"
    )]
    Index { path: PathBuf, problem: String },

    #[error(
        "{path} is in format {found}, and this release reads up to format {FORMAT}\nhint: install a newer release of `blocks`"
    )]
    NewerFormat { path: PathBuf, found: u32 },

    #[error(
        "block.toml of {release} is damaged\n{path} is not the manifest that the index describes\nhint: publish or pull the same block again to restore it"
    )]
    Manifest { release: String, path: PathBuf },

    #[error(
        "{name}@{version} is already published, with other content\na published version never changes\nhint: leave out `--version` to take the next free one"
    )]
    Taken { name: String, version: Version },

    #[error(
        "cannot publish {name} as {version}\n{problem}\nhint: give a version such as `1.2.0`, or leave out `--version`"
    )]
    Version {
        name: String,
        version: Version,
        problem: &'static str,
    },

    #[error(
        "{name}@{version} would understate the change\nits {change} differs from that of {other}, and one requirement would accept both\nhint: leave out `--version` to take {next}"
    )]
    Understated {
        name: String,
        version: Version,
        change: &'static str,
        other: Box<Version>,
        next: Box<Version>,
    },

    #[error(
        "`{text}` is not a version requirement: {cause}\nhint: write one such as `1.2.0`, `^1.2` or `>=1, <3`"
    )]
    Requirement { text: String, cause: semver::Error },

    #[error("{0} is not published\nhint: `blocks list` shows what is")]
    NotPublished(String),

    #[error(
        "{0} has files and no index\nits versions are read from the stored manifests, which do not say what was yanked\nhint: restore index.json from a backup; failing that, the next `publish` writes a new one"
    )]
    NoIndex(PathBuf),

    #[error("cannot use {reference}\n{problem}")]
    Remote { reference: String, problem: String },
}
