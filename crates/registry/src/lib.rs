//! Stores, resolves and verifies published blocks.
//!
//! Files are stored before the index names them, and the index is replaced by one rename.
//! So readers need no lock, and a publish that dies at any point leaves a valid registry.

mod error;
mod index;
mod publish;
mod registry;
mod versions;

pub use error::{Error, Result};
pub use index::{Index, Release};
pub use publish::Publication;
pub use registry::Registry;
