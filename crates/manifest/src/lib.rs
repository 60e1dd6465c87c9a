//! What a block is, and whether two fit. No tensors and no network.

mod architecture;
mod block;
mod card;
mod digest;
mod document;
mod error;
pub mod fit;
#[cfg(test)]
mod fixture;
mod manifest;
mod names;
mod validate;
mod vocabulary;
mod weights;
mod write;

pub use architecture::*;
pub use block::Block;
pub use digest::{is_sha256, sha256_hex};
pub use error::{Error, Result};
pub use manifest::*;
pub use names::{check_name, parse_language, same_language};
pub use vocabulary::*;
pub use weights::{WeightsFile, tokenizer_binding_key};
pub use write::sync_folder;
