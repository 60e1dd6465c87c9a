//! Corpora in the formats that people have, and the rules that clean them.
//!
//! A reader in `formats` turns a file into units: the texts of one sentence, each under the label
//! that the file gives it. `labels` then picks the languages that are wanted.

mod corpus;
mod error;
mod folder;
mod formats;
mod input;
mod join;
mod labels;
mod monolingual;
mod names;
mod pairs;
mod places;
mod rules;
mod swap;

pub use corpus::{Corpus, Read, aligned_lines};
pub use error::{Error, Fault, Result};
pub use folder::{DataFolder, Split};
pub use monolingual::read_monolingual;
pub use pairs::Pairs;
pub use rules::{Fingerprints, Flaw, Sifted};
pub use swap::are_swapped;
