//! All that decides what a stage's next step does. A checkpoint is resumed only if it has the same.

use std::collections::{BTreeMap, BTreeSet};

use blocks_manifest::sha256_hex;
use blocks_train::Criterion;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Stage;

/// Each key is what a message calls the thing. Checkpoints store them, so none may change, and a
/// new one must be null where it has no effect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity(BTreeMap<String, Value>);

fn hash(value: Value) -> Value {
    json!({"sha256": sha256_hex(value.to_string().as_bytes())})
}

impl Identity {
    pub fn of(stage: &Stage) -> Self {
        let (settings, shape, dev) = (&stage.settings, &stage.shape, &stage.dev);
        let criterion = match dev.criterion {
            Criterion::Chrf => "chrf",
            Criterion::Loss => "loss",
            Criterion::Accuracy => "accuracy",
        };
        // As typed, and not with the digits that an f64 would add.
        let rate = |rate: f32| rate.to_string();
        let all = json!({
            "`--batch-tokens`": settings.batch_tokens,
            "`--dropout`": stage.given_dropout.map(rate),
            "`--freeze`": shape.frozen_parts,
            "`--freeze-steps`": shape.frozen_steps,
            "`--il`": shape.blueprint.intermediate,
            "`--init`": shape.origin.init.to_string(),
            "`--learning-rate`": rate(settings.learning_rate),
            "`--max-steps`": stage.given_steps,
            "`--max-time`": stage.given_time.map(|time| humantime::format_duration(time).to_string()),
            "`--optimizer`": settings.optimizer.to_string(),
            "`--patience`": settings.patience,
            "`--random-cross-attention`": shape.origin.random_cross_attention,
            "`--seed`": settings.seed,
            "`--warmup-steps`": settings.warmup_steps,
            "the blocks that it starts from": hash(json!(stage.parents)),
            "the dev set": hash(json!([dev.pairs.pairs(), criterion, dev.scored_with.as_ref().map(|(_, options)| options)])),
            "the preset": hash(json!(stage.method)),
            "the shape or the vocabulary": hash(json!([shape.blueprint.encoder, shape.blueprint.decoder])),
            "the share of the time": rate(stage.weight as f32),
            "the training data": hash(json!([stage.inputs, stage.data.count()])),
        });
        Self(serde_json::from_value(all).expect("it is an object"))
    }

    /// What is not as it was `before`, a line for each.
    pub fn changes(&self, before: &Self) -> Vec<String> {
        let shown = |value: &Value| match value {
            Value::Null => "not given".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let change =
            |key: &String| match [before, self].map(|it| it.0.get(key).unwrap_or(&Value::Null)) {
                [was, is] if was == is => None,
                [Value::Object(_), _] => Some(format!("{key} changed")),
                [was, is] => Some(format!("{key} was {}, and is {}", shown(was), shown(is))),
            };
        BTreeSet::from_iter(self.0.keys().chain(before.0.keys()))
            .into_iter()
            .filter_map(change)
            .collect()
    }
}
