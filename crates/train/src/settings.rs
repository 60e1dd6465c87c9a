use std::collections::BTreeSet;

use blocks_model::DropoutRates;
use blocks_text::{Batches, Dataset};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum OptimizerKind {
    /// Muon on the layers' matrices, and Adam on the rest.
    Muon,
    /// The cross-connection paper's, on everything.
    Adam,
}

/// Tensors that keep their values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frozen {
    pub tensors: BTreeSet<String>,
    /// After so many steps they train too. `None` for the whole run.
    pub steps: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DropoutRates")]
struct StoredRates {
    residual: f32,
    attention: f32,
    activation: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub optimizer: OptimizerKind,
    /// At the schedule's peak.
    pub learning_rate: f32,
    /// With these the schedule is the paper's; without, it falls to zero with the budget.
    pub warmup_steps: Option<u64>,
    /// Whether a rate with no warm-up stays at its peak instead.
    pub constant_rate: bool,
    pub clips_gradient: bool,
    pub frozen: Frozen,
    /// On matrices and tables, not on biases or norms.
    pub weight_decay: f32,
    #[serde(with = "StoredRates")]
    pub dropout: DropoutRates,
    pub label_smoothing: f32,
    /// The most tokens that either side of a batch has, over all ranks.
    pub batch_tokens: usize,
    pub batch_sentences: Option<usize>,
    pub seed: u64,
    /// How many validations in a row may fail to improve before the run winds down.
    pub patience: usize,
}

impl Settings {
    pub(crate) fn batches<'a>(&self, data: &'a Dataset) -> Batches<'a> {
        Batches::new(data, self.seed, self.batch_tokens)
            .of_at_most(self.batch_sentences.unwrap_or(usize::MAX))
    }

    pub fn steps_an_epoch(&self, data: &Dataset) -> f64 {
        let by_sentences =
            (self.batch_sentences).map_or(0.0, |most| data.count() as f64 / most as f64);
        (data.size() as f64 / self.batch_tokens as f64).max(by_sentences)
    }

    /// What a batch really holds, on its longer side.
    pub fn tokens_a_step(&self, data: &Dataset) -> f64 {
        data.size() as f64 / self.steps_an_epoch(data)
    }
}
