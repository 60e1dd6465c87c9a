//! What a block is, and whether two fit. No tensors and no network.

mod architecture;
mod manifest;
mod vocabulary;

pub use architecture::*;
pub use manifest::*;
pub use vocabulary::*;
