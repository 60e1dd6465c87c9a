//! `--like`: a translator's manifest, as the arguments that compose it again.

use anyhow::{Context, Result, anyhow, ensure};
use blocks_manifest::{Manifest, Parent, Role};
use clap::ValueEnum;

use super::{Args, Init};
use crate::options::MOST_BATCH_TOKENS;

impl Args {
    /// Fills in each setting that the user left out.
    pub(super) fn take_settings(&mut self, model: &Manifest) -> Result<()> {
        self.il = self.il.or(model.intermediate);
        let flags = &mut self.training;
        if flags.max_time.is_none() {
            let steps = model.training.as_ref().map_or(0, |run| run.steps);
            flags.max_steps.get_or_insert(steps);
        }
        flags.license = flags.license.take().or(model.license.clone());
        let Some(run) = &model.training else {
            return Ok(());
        };
        let unusable = |key| anyhow!("cannot use `training.{key}` of {}", model.label());
        if let (None, Some(init)) = (self.init, &run.init) {
            self.init = Some(Init::from_str(init, false).map_err(|_| unusable("init"))?);
        }
        ensure!(
            (1..=MOST_BATCH_TOKENS).contains(&(run.batch_tokens as u64)),
            unusable("batch_tokens")
        );
        ensure!((0.0..1.0).contains(&run.dropout), unusable("dropout"));
        ensure!(
            (0.0..1.0).contains(&run.learning_rate),
            unusable("learning_rate")
        );
        let optimizer = run.optimizer.parse().map_err(|_| unusable("optimizer"))?;
        // A rate belongs to its optimiser.
        if *flags.optimizer.get_or_insert(optimizer) == optimizer {
            flags.learning_rate.get_or_insert(run.learning_rate as f32);
        }
        flags.dropout.get_or_insert(run.dropout as f32);
        flags.batch_tokens.get_or_insert(run.batch_tokens);
        flags.seed.get_or_insert(run.seed);
        Ok(())
    }
}

pub fn parent(model: &Manifest, role: Role) -> Result<&Parent> {
    let parent = model.parents.iter().find(|parent| parent.role == role);
    parent.with_context(|| {
        format!(
            "{} was not composed from blocks\nhint: `--like` takes a translator whose `blocks info` shows parents",
            model.label()
        )
    })
}
