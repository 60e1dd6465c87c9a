//! One Transformer, driven by the manifest's architecture table, for training and for search.

mod attention_maps;
mod beam;
mod cache;
mod composing;
mod embedding;
mod error;
mod example;
mod gradients;
mod graph;
mod intermediate;
mod layers;
mod layout;
mod loudness;
mod output;
mod parameters;
mod sinusoids;
mod stack;
mod tensor_writer;
mod transformer;
mod transpose;
mod weights;

pub use attention_maps::AttentionMaps;
pub use beam::{Search, SearchSettings, Translation};
pub use error::{Error, Result};
pub use example::Example;
pub use gradients::Gradients;
pub use graph::{DropoutRates, Noise};
pub use layout::{Layout, Stretch, TensorKind, TensorSpec};
pub use loudness::{last_gain, loudness};
pub use output::{Loss, LossSettings, Losses};
pub use parameters::Parameters;
pub use tensor_writer::TensorWriter;
pub use transformer::{Blueprint, Transformer};
pub use transpose::transpose;
pub use weights::{check_tensors, tensors_of, write_weights};
