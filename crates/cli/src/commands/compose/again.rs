//! `--like`: a translator's manifest, as the arguments that compose it again.

use anyhow::{Result, anyhow, ensure};
use blocks_manifest::{Init, Manifest, Role, Training};

use super::Args;
use crate::options::{MOST_BATCH_TOKENS, TrainArgs};

impl Args {
    /// Fills in each setting that the user left out.
    pub(super) fn take_settings(&mut self, model: &Manifest) -> Result<()> {
        ensure!(
            model.role == Role::Translator,
            "{} is not a translator\nhint: `--like` takes what `blocks compose` made",
            model.label()
        );
        self.il = self.il.or(model.intermediate);
        let (typed, flags) = (self.training.clone(), &mut self.training);
        if flags.max_time.is_none() && flags.max_epochs.is_none() {
            let steps = model.training.as_ref().map_or(0, |run| run.steps);
            flags.max_steps.get_or_insert(steps);
        }
        flags.license = flags.license.take().or(model.license.clone());
        let Some(run) = &model.training else {
            return Ok(());
        };
        let unusable = |key: &str| anyhow!("cannot use `training.{key}` of {}", model.label());
        let init = run.init.as_deref().map(str::parse::<Init>).transpose();
        let init = init.map_err(|_| unusable("init"))?.unwrap_or_default();
        let optimizer = run.optimizer.parse().map_err(|_| unusable("optimizer"))?;
        if let Some(key) = out_of_range(run) {
            return Err(unusable(key));
        }
        // A rate belongs to its optimiser.
        if *flags.optimizer.get_or_insert(optimizer) == optimizer {
            flags.learning_rate.get_or_insert(run.learning_rate as f32);
        }
        flags.warmup_steps = flags.warmup_steps.or(run.warmup_steps);
        flags.dropout.get_or_insert(run.dropout as f32);
        flags.batch_tokens.get_or_insert(run.batch_tokens);
        flags.seed.get_or_insert(run.seed);
        flags.preset.method = run.method;
        self.bitext.max_pairs = self.bitext.max_pairs.or(run.max_pairs);
        // What is frozen or left out belongs to the initialisation.
        if *self.init.get_or_insert(init) == init {
            self.random_cross_attention |= run.random_cross_attention;
            if self.freeze.is_empty() {
                (self.freeze, self.freeze_steps) = (run.frozen.clone(), run.frozen_steps);
            }
        }
        if let Some(bridge) = &run.bridge {
            ensure!(
                self.bridge.is_wanted() || self.check,
                "{} was trained with a dictionary, which a manifest does not hold\nhint: give it with `--dict FILE`",
                model.label()
            );
            let has_budget = typed.max_time.is_some() || typed.max_epochs.is_some();
            self.bridge.like = Some(TrainArgs {
                max_steps: typed.max_steps.or((!has_budget).then_some(bridge.steps)),
                learning_rate: typed.learning_rate.or(self
                    .training
                    .learning_rate
                    .and(Some(bridge.learning_rate as f32))),
                dropout: typed.dropout.or(Some(bridge.dropout as f32)),
                batch_tokens: typed.batch_tokens.or(Some(bridge.batch_tokens)),
                ..self.training.clone()
            });
        }
        Ok(())
    }
}

/// A key whose value no flag or preset could have given.
fn out_of_range(run: &Training) -> Option<&'static str> {
    let fractions = [
        ("dropout", run.dropout),
        ("learning_rate", run.learning_rate),
    ];
    let bridge = (run.bridge.iter()).flat_map(|it| {
        [
            ("bridge.dropout", it.dropout),
            ("bridge.learning_rate", it.learning_rate),
        ]
    });
    let fractions = fractions
        .into_iter()
        .chain(run.method.fractions())
        .chain(bridge);
    let is_batch = |tokens: usize| (1..=MOST_BATCH_TOKENS).contains(&(tokens as u64));
    let counts = [
        ("batch_tokens", is_batch(run.batch_tokens)),
        (
            "bridge.batch_tokens",
            run.bridge.iter().all(|it| is_batch(it.batch_tokens)),
        ),
        ("warmup_steps", run.warmup_steps != Some(0)),
        ("max_pairs", run.max_pairs != Some(0)),
    ];
    let mut checks =
        (fractions.map(|(key, value)| (key, (0.0..1.0).contains(&value)))).chain(counts);
    checks.find(|(_, is_sound)| !is_sound).map(|(key, _)| key)
}
