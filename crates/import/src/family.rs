//! The kinds of model that can be imported.

use strum::{Display, EnumString, VariantNames};

/// Named as `model_type` in `config.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Family {
    Bert,
    Roberta,
    XlmRoberta,
    Camembert,
    Gpt2,
    Bart,
    Mbart,
    Marian,
    T5,
}
