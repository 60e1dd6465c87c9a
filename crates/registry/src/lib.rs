//! Stores, resolves and verifies published blocks, in a folder and on the Hub.
//!
//! Files are stored before the index names them, and the index is replaced by one rename.
//! So readers need no lock, and a writer that dies at any point leaves a valid registry.

mod error;
mod garbage;
mod index;
mod publish;
mod recovery;
mod registry;
mod remote;
mod requirement;
mod versions;
mod writer;

pub use error::{Error, Result};
pub use garbage::Garbage;
pub use index::{Index, Release, best};
pub use publish::{Publication, Submission};
pub use registry::Registry;
pub use remote::{Holdings, HubReference, Pushed, Remote, RemoteBlock};
pub use requirement::{exact_version, parse_requirement};
