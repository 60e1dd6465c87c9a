//! Dictionaries, and training samples made with them.

mod coverage;
mod dictionary;
mod direction;
mod error;
mod facts;
mod files;
mod formats;
mod information;
mod input;
mod join;
mod lexicon;
mod phrases;
mod samples;
mod spelling;
mod stems;

pub use coverage::Coverage;
pub use dictionary::{Dictionary, Source};
pub use error::{Error, Fault, Result};
pub use files::files_of;
pub use information::{ENTITY_CLASSES, Information, PARTS_OF_SPEECH};
pub use samples::{Bridge, Joint, JointObjective, JointText, Mix, Replay, markers};
