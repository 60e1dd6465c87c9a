//! One model trained on one dataset.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Block, Training};
use blocks_model::{Blueprint, Transformer};
use blocks_text::Dataset;
use blocks_train::{Budget, Dev, Outcome, Run, Settings, step_time};
use serde::Serialize;

use super::defaults::{self, Task};
use super::progress::Reporter;
use crate::options::TrainArgs;
use crate::ui;

pub struct Stage {
    pub task: Task,
    /// A language, or a translator's name.
    pub subject: String,
    pub blueprint: Blueprint,
    pub data: Dataset,
    pub dev: Dev,
    pub settings: Settings,
    pub step_time: Duration,
}

/// What `--json` gives for a stage.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub steps: u64,
    pub seconds: f64,
    pub target_tokens_per_s: f64,
    pub dev_loss: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_chrf: Option<f64>,
    pub best_step: u64,
    pub stopped_early: bool,
}

impl From<&Outcome> for Summary {
    fn from(outcome: &Outcome) -> Self {
        Self {
            steps: outcome.steps,
            seconds: outcome.time.as_secs_f64(),
            target_tokens_per_s: outcome.target_tokens_per_s.round(),
            dev_loss: outcome.best.loss,
            dev_chrf: outcome.best.chrf,
            best_step: outcome.best_step,
            stopped_early: outcome.stopped_early,
        }
    }
}

impl Task {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Pretraining => "Pre-training",
            Self::FineTuning | Self::Adapting => "Fine-tuning",
            Self::FromScratch => "Training",
        }
    }
}

impl Stage {
    /// Chooses the settings, and times a step. A [`Plan`](super::Plan) then sets the dropout.
    pub fn new(
        task: Task,
        subject: &str,
        blueprint: Blueprint,
        (data, dev): (Dataset, Dev),
        args: &TrainArgs,
        device: &Device,
    ) -> Result<Self> {
        let settings = defaults::settings(task, args, device, &blueprint, &data);
        Ok(Self {
            task,
            subject: subject.to_owned(),
            step_time: match args.max_steps {
                Some(0) => Duration::ZERO,
                _ => step_time(device, &blueprint, &data, &settings)?,
            },
            blueprint,
            data,
            dev,
            settings,
        })
    }

    pub fn steps_an_epoch(&self) -> f64 {
        self.data.size() as f64 / self.settings.batch_tokens as f64
    }

    /// What no parent holds is random.
    pub fn model(&self, device: &Device, parents: &[&Block]) -> Result<Transformer> {
        let (blueprint, seed) = (self.blueprint.clone(), self.settings.seed);
        Ok(Transformer::composed(device, blueprint, seed, parents)?)
    }

    pub fn train(&self, model: &mut Transformer, budget: Budget) -> Result<Outcome> {
        let run = Run {
            data: &self.data,
            dev: &self.dev,
            settings: self.settings,
            budget,
            step_time: self.step_time,
        };
        let outcome = run.train(model, &mut Reporter::new(self.task.verb(), &self.subject))?;
        model.device().trim();
        let ending = match outcome.stopped_early {
            true => ", early because it stopped improving",
            false => "",
        };
        ui::status(
            "Trained",
            format_args!(
                "{} in {} steps and {}{ending}; kept step {}, with dev loss {:.3}{}",
                self.subject,
                ui::count(outcome.steps),
                ui::duration(outcome.time),
                ui::count(outcome.best_step),
                outcome.best.loss,
                outcome
                    .best
                    .chrf
                    .map(|chrf| format!(" and chrF {chrf:.1}"))
                    .unwrap_or_default()
            ),
        );
        Ok(outcome)
    }

    /// What the manifest says of this stage.
    pub fn record(
        &self,
        outcome: &Outcome,
        objective: String,
        data: BTreeMap<String, String>,
    ) -> Training {
        // Through text, so that 0.003 is not stored as 0.003000000026077032.
        let as_typed = |value: f32| value.to_string().parse().unwrap_or(value.into());
        Training {
            objective,
            init: None,
            optimizer: self.settings.optimizer.to_string(),
            learning_rate: as_typed(self.settings.learning_rate),
            dropout: as_typed(self.settings.dropout.residual),
            batch_tokens: self.settings.batch_tokens,
            seed: self.settings.seed,
            steps: outcome.steps,
            tokens_seen: outcome.tokens_seen,
            dev_loss: outcome.best.loss,
            data,
        }
    }
}
