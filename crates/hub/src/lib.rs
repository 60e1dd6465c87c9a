//! Files to and from the Hugging Face Hub.
//!
//! Writing goes through hf-hub, which sends large files by Xet. Reading uses plain requests,
//! because hf-hub neither resumes nor verifies a download, and drops the SHA-256 from listings.
//! Downloads share their cache with Python's `huggingface_hub`.
//!
//! `HF_HUB_DISABLE_XET` changes nothing: downloads never use Xet, and hf-hub has no other way to
//! stream an upload.

mod cache;
mod download;
mod error;
mod failure;
mod http;
mod hub;
mod listing;
mod names;
mod retry;
mod settings;
mod snapshot;
mod upload;

pub use error::{Error, Result};
pub use hub::{Hub, Progress};
pub use names::RepoId;
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use upload::{Commit, Content};
