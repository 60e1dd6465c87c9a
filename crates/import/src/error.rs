//! Everything that can keep a checkpoint from becoming a block.

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete, causes included, and may end in `hint:` lines.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Block(#[from] blocks_manifest::Error),

    #[error(transparent)]
    Model(#[from] blocks_model::Error),

    #[error(transparent)]
    Fetch(Box<dyn std::error::Error + Send + Sync>),

    #[error("cannot import {checkpoint}\n{problem}")]
    Checkpoint { checkpoint: String, problem: String },
}
