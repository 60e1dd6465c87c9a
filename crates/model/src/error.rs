use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] blocks_kernels::Error),
    #[error(transparent)]
    Block(#[from] blocks_manifest::Error),
    #[error("{} does not match its manifest: {fault}", path.display())]
    Tensors { path: PathBuf, fault: String },
    #[error("{block} is not a translator: it has no {missing}\nhint: `blocks compose` makes one")]
    NotATranslator {
        block: String,
        missing: &'static str,
    },
    #[error("the manifest lacks the table `[{0}]`, which its role calls for")]
    Incomplete(&'static str),
    #[error("{block} has another {role} than the model that is to take it")]
    OtherSide {
        block: String,
        role: blocks_manifest::Role,
    },
    #[error(
        "the encoder writes {written} values a token; the decoder's cross-attention reads {read}"
    )]
    Widths { written: usize, read: usize },
    #[error("a sentence of {tokens} tokens is over this model's limit of {limit}")]
    TooLong { tokens: usize, limit: usize },
    #[error("the model gives no token a finite score\nhint: `blocks verify` checks its weights")]
    NoCandidates,
}
