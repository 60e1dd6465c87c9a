//! Everything that can be wrong with a block.

use std::io;
use std::path::{Path, PathBuf};

use crate::{FORMAT, MANIFEST_FILE, Role};

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete, causes included, and may end in `hint:` lines.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {cause}{}", hint_for(cause))]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },

    #[error(
        "{0} is not a block's folder: it has no {MANIFEST_FILE}\nhint: `blocks list` shows the blocks at hand"
    )]
    NotABlock(PathBuf),

    #[error("cannot use {path}\n{cause}")]
    InFile { path: PathBuf, cause: Box<Error> },

    #[error("the manifest is longer than the limit of {limit} bytes")]
    TooLarge { limit: usize },

    #[error("{0}")]
    Syntax(#[from] Box<toml::de::Error>),

    #[error("cannot put the manifest into TOML: {0}")]
    Unwritable(#[from] toml::ser::Error),

    #[error(
        "the block is in format {0}, and this release reads up to format {FORMAT}\nhint: install a newer release of `blocks`"
    )]
    NewerFormat(u32),

    #[error("`{key}`: {problem}")]
    Invalid { key: String, problem: String },

    #[error("`{name}` cannot name a block: {problem}")]
    Name { name: String, problem: &'static str },

    #[error(
        "`{0}` is not a language tag\nhint: use a BCP 47 tag, such as `it`, `yue`, `pt-BR` or `zh-Hant`"
    )]
    Language(String),

    #[error(
        "`{text}` is not an SPDX licence expression: {problem}\nhint: write one such as `MIT`, `CC-BY-4.0` or `Apache-2.0 OR MIT`, or `LicenseRef-NAME` for terms of your own"
    )]
    License { text: String, problem: String },

    #[error(
        "{file} of {block} is damaged\n{path} has {found}; it should have {expected}\nhint: publish or pull the block again from a good copy, or train it again"
    )]
    Damaged {
        block: String,
        file: String,
        path: PathBuf,
        found: String,
        expected: String,
    },

    #[error(
        "the {role} of {block} was not trained with its {file}\n{detail}\nhint: restore the tokenizer that the weights were trained with, or train the block again"
    )]
    Unbound {
        block: String,
        role: Role,
        file: String,
        detail: String,
    },

    #[error("{path} is not a safetensors file: {problem}")]
    Weights { path: PathBuf, problem: String },

    #[error(
        "tensor `{tensor}` in {path} holds NaN or infinity\nhint: its training diverged; train the block again"
    )]
    NotFinite { path: PathBuf, tensor: String },

    #[error("{encoder} cannot feed {decoder}\n  {}\nhint: {}", details.join("\n  "), fixes.join("\nhint: "))]
    Misfit {
        encoder: String,
        decoder: String,
        details: Vec<String>,
        fixes: Vec<String>,
    },
}

fn hint_for(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "\nhint: free some space, and run the command again; what was there before is intact"
        }
        _ => "",
    }
}

impl Error {
    /// For `map_err`: says what was being done, and to which file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }
}
