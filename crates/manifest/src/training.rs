//! A manifest's `[training]` table.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::Part;

/// How the weights came to be. It holds no path and no text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    /// `denoise`, `token-drop`, `bdlm`, `mlm`, `tlm`, `translate`, or [`Self::BRIDGE`].
    pub objective: String,
    /// What `bdlm` took from the dictionary, such as `translation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub information: Option<String>,
    /// The shares of RLM, IPLM and MLM in `bdlm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mix: Option<[f64; 3]>,
    /// Samples for each sentence. Absent if each epoch drew new ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_rate: Option<f64>,
    /// Which weights a translator took from its parents, such as `enc2dec`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub random_cross_attention: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frozen: Vec<Part>,
    /// Absent if they were frozen throughout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen_steps: Option<u64>,
    /// The limit on the number of training pairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_pairs: Option<usize>,
    pub optimizer: String,
    /// At the schedule's peak.
    pub learning_rate: f64,
    /// With these, the rate then fell with the inverse square root of the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warmup_steps: Option<u64>,
    pub dropout: f64,
    pub batch_tokens: usize,
    pub seed: u64,
    pub steps: u64,
    /// Target tokens, end tokens included.
    pub tokens_seen: u64,
    /// Cross-entropy a token on the dev set, in nats, without label smoothing.
    pub dev_loss: f64,
    /// The percentage of the dev set's target tokens that it ranks first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev_accuracy: Option<f64>,
    /// The SHA-256 of what it was trained on, by its use: `text`, `source`, `target`, `dictionary`.
    pub data: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: Method,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bridge: Option<BridgeStage>,
}

impl Training {
    /// The objective of a translator that has seen no bitext.
    pub const BRIDGE: &str = "bridge";
    /// The key of a dictionary's hash in `data`.
    pub const DICTIONARY: &str = "dictionary";
}

/// A translator's training on monolingual text and a dictionary.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BridgeStage {
    pub steps: u64,
    pub learning_rate: f64,
    pub dropout: f64,
    pub batch_tokens: usize,
    pub tokens_seen: u64,
    /// The SHA-256 of the `dictionary`, and of the `source` and `target` languages' text.
    pub data: BTreeMap<String, String>,
}

/// The settings that only a preset changes. One that is absent has its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Method {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention_dropout: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation_dropout: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_smoothing: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_decay: Option<f64>,
    /// Whether the gradient is taken as it is, however long.
    #[serde(skip_serializing_if = "is_default")]
    pub unclipped: bool,
    /// Whether a translator is kept by its dev loss, and not by its chrF.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_lowest_loss: bool,
    /// Whether a translator is kept by its token accuracy. It outranks `keep_lowest_loss`.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_most_accurate: bool,
    /// Whether the learning rate stays at its peak throughout, unless there are warm-up steps.
    #[serde(skip_serializing_if = "is_default")]
    pub constant_rate: bool,
    /// The most sentences in a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_sentences: Option<NonZeroUsize>,
    /// The most tokens in a sentence that a pair's model trains on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_sentence: Option<NonZeroUsize>,
    /// Whether the intermediate layer starts at random.
    #[serde(skip_serializing_if = "is_default")]
    pub random_layer: bool,
}

impl Method {
    /// The numbers that are given, by key. Each must be at least 0 and below 1.
    pub fn fractions(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let numbers = [
            ("attention_dropout", self.attention_dropout),
            ("activation_dropout", self.activation_dropout),
            ("label_smoothing", self.label_smoothing),
            ("weight_decay", self.weight_decay),
        ];
        (numbers.into_iter()).filter_map(|(key, number)| Some((key, number?)))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
