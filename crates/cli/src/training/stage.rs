//! One model trained on one dataset.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Block, Method, Training};
use blocks_model::Transformer;
use blocks_text::Dataset;
use blocks_train::{Budget, Dev, Outcome, Run, Settings, step_time};
use serde::{Deserialize, Serialize};

use super::Shape;
use super::defaults::{self, Task};
use super::progress::Reporter;
use crate::options::TrainArgs;
use crate::runs::{self, MetricsLog};
use crate::ui;
use crate::workspace::Workspace;

pub struct Stage {
    pub task: Task,
    /// A language, or a translator's name.
    pub subject: String,
    pub shape: Shape,
    pub data: Dataset,
    pub dev: Dev,
    pub settings: Settings,
    pub step_time: Duration,
    /// Whether its data are the bridge's samples.
    pub is_bridge: bool,
    /// Its claim on a command's time, against the other stages'.
    pub weight: f64,
    /// What flags and the preset leave no choice of.
    pub given_steps: Option<u64>,
    pub given_dropout: Option<f32>,
    method: Method,
}

/// What `--json` gives for a stage.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub steps: u64,
    pub seconds: f64,
    pub target_tokens_per_s: f64,
    pub dev_loss: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_chrf: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_bleu: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_accuracy: Option<f64>,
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
            dev_bleu: outcome.best.bleu,
            dev_accuracy: outcome.best.accuracy,
            best_step: outcome.best_step,
            stopped_early: outcome.stopped_early,
        }
    }
}

impl Stage {
    /// Chooses the settings, and times a step. A [`Plan`](super::Plan) then sets the dropout.
    pub fn new(
        task: Task,
        subject: &str,
        shape: Shape,
        (data, dev): (Dataset, Dev),
        args: &TrainArgs,
        device: &Device,
    ) -> Result<Self> {
        let settings = defaults::settings(task, args, device, &shape, &data)?;
        let in_epochs = (args.max_epochs)
            .map(|epochs| (f64::from(epochs) * settings.steps_an_epoch(&data)).ceil() as u64);
        Ok(Self {
            task,
            is_bridge: false,
            weight: 1.0,
            given_steps: args.max_steps.into_iter().chain(in_epochs).min(),
            given_dropout: task.given_dropout(args),
            subject: subject.to_owned(),
            step_time: match args.max_steps {
                Some(0) => Duration::ZERO,
                _ => step_time(device, &shape.blueprint, &data, &settings)?,
            },
            method: args.preset.method,
            shape,
            data,
            dev,
            settings,
        })
    }

    pub fn steps_an_epoch(&self) -> f64 {
        self.settings.steps_an_epoch(&self.data)
    }

    pub fn verb(&self) -> &'static str {
        match self.task {
            _ if self.is_bridge => "Bridging",
            Task::Pretraining => "Pre-training",
            Task::FineTuning | Task::Adapting => "Fine-tuning",
            Task::FromScratch => "Training",
        }
    }

    /// What no parent holds is random.
    pub fn model(&self, device: &Device, parents: &[&Block]) -> Result<Transformer> {
        let (blueprint, seed) = (self.shape.blueprint.clone(), self.settings.seed);
        Ok(Transformer::composed(
            device,
            blueprint,
            self.shape.origin,
            seed,
            parents,
        )?)
    }

    /// Says if a run of so many steps would end before what its settings count on.
    pub fn warn_if_too_short(&self, steps: u64) {
        let milestones = [
            (
                self.settings.warmup_steps,
                "the learning rate peaks",
                "--warmup-steps",
            ),
            (
                self.settings.frozen.steps,
                "the frozen parts thaw",
                "--freeze-steps",
            ),
        ];
        for (step, event, flag) in milestones {
            if let Some(step) = step.filter(|&step| steps > 0 && step > steps) {
                let (subject, step) = (&self.subject, ui::count(step));
                ui::warn(format_args!(
                    "{subject} will end before {event} at step {step}; give it a larger budget, or lower `{flag}`"
                ));
            }
        }
    }

    /// Also returns the folder of the run's logs.
    pub fn train(
        &self,
        workspace: &Workspace,
        model: &mut Transformer,
        budget: Budget,
    ) -> Result<(Outcome, PathBuf)> {
        let suffix = if self.is_bridge { "+bridge" } else { "" };
        let logs = runs::Run::start(workspace, &format!("{}{suffix}", self.subject))?;
        let mut observers = (
            Reporter::new(self.verb(), &self.subject),
            MetricsLog::create(&logs)?,
        );
        let run = Run {
            data: &self.data,
            dev: &self.dev,
            settings: &self.settings,
            budget,
            step_time: self.step_time,
        };
        let outcome = run.train(model, &mut observers)?;
        drop(observers);
        model.device().trim();
        let ending = match outcome.stopped_early {
            true => ", early because it stopped improving",
            false => "",
        };
        let chrf = outcome.best.chrf.map(|chrf| format!(" and chrF {chrf:.1}"));
        let accuracy = outcome.best.accuracy.map(|accuracy| {
            format!(
                ", perplexity {:.2} and accuracy {accuracy:.1}%",
                outcome.best.loss.exp()
            )
        });
        ui::status(
            if self.is_bridge { "Bridged" } else { "Trained" },
            format_args!(
                "{} in {} steps and {}{ending}; kept step {}, with dev loss {:.3}{}",
                self.subject,
                ui::count(outcome.steps),
                ui::duration(outcome.time),
                ui::count(outcome.best_step),
                outcome.best.loss,
                accuracy.or(chrf).unwrap_or_default()
            ),
        );
        Ok((outcome, logs))
    }

    /// What the manifest says of this stage. `known` has the objective, and what it was trained on.
    pub fn record(&self, outcome: &Outcome, known: Training) -> Training {
        // Through text, so that 0.003 is not stored as 0.003000000026077032.
        let as_typed = |value: f32| value.to_string().parse().unwrap_or(value.into());
        Training {
            random_cross_attention: self.shape.origin.random_cross_attention,
            frozen: self.shape.frozen_parts.clone(),
            frozen_steps: self.shape.frozen_steps,
            warmup_steps: self.settings.warmup_steps,
            method: self.method,
            optimizer: self.settings.optimizer.to_string(),
            learning_rate: as_typed(self.settings.learning_rate),
            dropout: as_typed(self.settings.dropout.residual),
            batch_tokens: self.settings.batch_tokens,
            seed: self.settings.seed,
            steps: outcome.steps,
            tokens_seen: outcome.tokens_seen,
            dev_loss: outcome.best.loss,
            dev_accuracy: outcome.best.accuracy,
            ..known
        }
    }
}
