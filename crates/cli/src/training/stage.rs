//! One model trained on one dataset.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use blocks_kernels::Device;
use blocks_manifest::{Block, Method, Training};
use blocks_model::Transformer;
use blocks_text::Dataset;
use blocks_train::{Budget, Checkpoint, Dev, Error, Outcome, Run, Saving, Settings, step_time};
use serde::{Deserialize, Serialize};

use super::checkpoints::Resumed;
use super::defaults::{self, Task};
use super::progress::Reporter;
use super::{Checkpoints, Shape};
use crate::options::TrainArgs;
use crate::runs::{self, MetricsLog};
use crate::workspace::Workspace;
use crate::{interrupt, ranks, ui};

const GO_ON: &str = "hint: run the same command again to go on";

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
    pub(super) given_time: Option<Duration>,
    pub(super) method: Method,
    checkpoint_steps: Option<NonZeroU64>,
    /// The hashes of what its data are made of, and the choices that make samples of that.
    pub inputs: serde_json::Value,
    /// What tells the blocks that it starts from.
    pub parents: Vec<Option<String>>,
    pub(super) resumed: Option<Resumed>,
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
        (data, dev, inputs): (Dataset, Dev, serde_json::Value),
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
                _ => step_time((device, ranks::led()), &shape.blueprint, &data, &settings)?,
            },
            method: args.preset.method,
            given_time: args.max_time,
            checkpoint_steps: args.checkpoint_steps,
            inputs,
            parents: Vec::new(),
            resumed: None,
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
        (budget, checkpoints): (Budget, &Checkpoints),
    ) -> Result<(Outcome, PathBuf)> {
        let suffix = if self.is_bridge { "+bridge" } else { "" };
        let earlier_logs = self.resumed.as_ref().map(|it| it.note.logs.as_str());
        let logs = runs::Run::start(
            workspace,
            &format!("{}{suffix}", self.subject),
            earlier_logs,
        )?;
        let (step, time) = self
            .resumed
            .as_ref()
            .map_or((0, Duration::ZERO), |it| (it.step, it.time));
        if let Some(resumed) = &self.resumed {
            let (step, steps) = (ui::count(step), ui::count(resumed.planned_steps));
            ui::status(
                "Resuming",
                format_args!("{}{suffix} after step {step} of {steps}", self.subject),
            );
        }
        let mut observers = (
            Reporter::new(self.verb(), &self.subject),
            MetricsLog::open(&logs, step, time)?,
        );
        let path = checkpoints.path(self);
        let run = Run {
            data: &self.data,
            dev: &self.dev,
            settings: &self.settings,
            ranks: ranks::led(),
            budget,
            step_time: self.step_time,
            saving: Saving {
                path: &path,
                note: checkpoints.note(self, &logs)?,
                every: self.checkpoint_steps,
                is_to_stop: &|| interrupt::received().is_some(),
            },
        };
        let resumed = self
            .resumed
            .as_ref()
            .map(|_| Checkpoint::open(&path))
            .transpose()?;
        let outcome = interrupt::deferred(|| run.train(model, resumed, &mut observers));
        drop(observers);
        let outcome = outcome.map_err(|error| self.explain(error, &path, &checkpoints.shown))?;
        ensure!(
            interrupt::received().is_none(),
            "{} was stopped after its last step, which is saved in {}\n{GO_ON}",
            self.subject,
            checkpoints.shown
        );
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

    /// Adds what is left of the run, whose checkpoint is at `path`, in the folder `shown`.
    fn explain(&self, error: Error, path: &Path, shown: &str) -> anyhow::Error {
        let (subject, saved) = (
            &self.subject,
            Checkpoint::open(path).map(|it| ui::count(it.step())),
        );
        match (&error, saved) {
            (Error::Stopped { .. }, _) => {
                anyhow!("{subject} was {error}, which is saved in {shown}\n{GO_ON}")
            }
            (Error::Checkpoint { .. }, _) => anyhow!("{error}\nhint: remove {shown} to start anew"),
            (Error::Diverged { .. }, Ok(step)) => anyhow!(
                "{error}, and pass `--force` to start anew\nthe checkpoint of step {step} is intact in {shown}"
            ),
            (_, Ok(step)) => anyhow!("{error}\nthe checkpoint of step {step} is intact in {shown}"),
            (_, Err(_)) => error.into(),
        }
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
