//! Turns checkpoints of transformers into blocks.
//!
//! A family is a table of settings and one of tensor names for the one Transformer, not a second
//! model.

mod card;
mod checkpoint;
mod draft;
mod error;
mod family;
mod names;
mod settings;
mod shards;
mod tokenizer;
mod weights;

pub use card::Card;
pub use checkpoint::{Checkpoint, Files, Folder};
pub use draft::Draft;
pub use error::{Error, Result};
pub use family::Family;
pub use tokenizer::import_tokenizer;
