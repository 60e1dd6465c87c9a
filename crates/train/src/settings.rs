use blocks_model::DropoutRates;
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum OptimizerKind {
    /// Muon on the layers' matrices, and Adam on the rest.
    Muon,
    /// The cross-connection paper's, on everything.
    Adam,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    pub optimizer: OptimizerKind,
    /// At the schedule's peak.
    pub learning_rate: f32,
    /// On matrices and tables, not on biases or norms.
    pub weight_decay: f32,
    pub dropout: DropoutRates,
    pub label_smoothing: f32,
    /// The most tokens that either side of a batch has.
    pub batch_tokens: usize,
    pub seed: u64,
    /// How many validations in a row may fail to improve before the run winds down.
    pub patience: usize,
}
