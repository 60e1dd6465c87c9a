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
mod intermediate;
mod joint;
mod license;
mod manifest;
mod names;
mod origin;
mod training;
mod validate;
mod vocabulary;
mod weights;
mod write;

pub use architecture::*;
pub use block::Block;
pub use card::markdown_text;
pub use digest::{is_sha256, sha256_hex};
pub use error::{Error, Result};
pub use intermediate::Intermediate;
pub use joint::{Marks, TokenType};
pub use license::{parse_license, spdx_of_hub_id};
pub use manifest::*;
pub use names::{check_name, parse_language, same_language, without_owner};
pub use origin::{Init, Origin, Part};
pub use training::{BridgeStage, Method, Training};
pub use vocabulary::*;
pub use weights::{WeightsFile, tokenizer_binding_key};
pub use write::{Staged, sync_folder};
