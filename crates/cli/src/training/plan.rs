//! Sharing a command's budget among its stages.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use blocks_kernels::Device;
use blocks_train::Budget;
use serde::Serialize;

use super::{Checkpoints, Stage, defaults};
use crate::options::TrainArgs;
use crate::{ranks, ui};

/// What a stage may take when the user gave no budget.
const LONGEST_UNASKED: Duration = Duration::from_secs(20 * 60);
/// Validation, and a step's usual time over its best.
const OVERHEAD: f64 = 1.08;
const SAVING: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize)]
struct Entry {
    stage: String,
    sentences: usize,
    parameters: usize,
    frozen_parameters: usize,
    frozen_steps: Option<u64>,
    optimizer: String,
    batch_tokens: usize,
    learning_rate: f32,
    warmup_steps: Option<u64>,
    dropout: f32,
    steps: u64,
    /// By an earlier run of this command.
    steps_done: u64,
    expected_seconds: f64,
    #[serde(skip)]
    most_steps: u64,
    #[serde(skip)]
    most_time: Option<Duration>,
    #[serde(skip)]
    weight: f64,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    device: String,
    expected_seconds: f64,
    /// Those that have not started.
    stages: VecDeque<Entry>,
    /// When the last stage must be done.
    #[serde(skip)]
    deadline: Option<Instant>,
}

impl Plan {
    /// Sets each stage's dropout, and what it goes on from. `afterwards` is how long the work after the last stage takes.
    pub fn new(
        mut stages: Vec<&mut Stage>,
        args: &TrainArgs,
        device: &Device,
        (started, checkpoints): (Instant, &mut Checkpoints),
        afterwards: Duration,
    ) -> Result<Self> {
        checkpoints.resume(&mut stages)?;
        if device.is_gpu() && ranks::led().count() > 1 && args.batch_tokens.is_none() {
            ui::note("the GPUs share one batch; `--batch-tokens` of 4096 for each keeps them busy");
        }
        let deadline = (args.max_time)
            .map(|time| checkpoints.started + time.saturating_sub(afterwards + SAVING));
        // A stage that is resumed keeps the time that it had left.
        let kept: Duration = stages.iter().filter_map(|stage| time_left(stage)).sum();
        let weights: f64 = stages.iter().map(|stage| weight(stage)).sum();
        let entries = stages.into_iter().map(|stage| {
            let share = share_of(
                deadline.map(|it| it.checked_sub(kept).unwrap_or(started)),
                weight(stage),
                weights,
            );
            Entry::new(stage, share)
        });
        let stages: VecDeque<Entry> = entries.collect::<Result<_>>()?;
        let training: f64 = stages.iter().map(|stage| stage.expected_seconds).sum();
        Ok(Self {
            device: ranks::describe(device),
            expected_seconds: training + (started.elapsed() + afterwards + SAVING).as_secs_f64(),
            stages,
            deadline,
        })
    }

    /// Gives back time that was set aside for after the last stage, and has been spent before it.
    pub fn release(&mut self, time: Duration) {
        self.deadline = self.deadline.map(|deadline| deadline + time);
    }

    /// The budget of the next stage, which also gets its share of what earlier ones left over.
    pub fn next_budget(&mut self) -> Budget {
        let weights: f64 = self.stages.iter().map(|stage| stage.weight).sum();
        let stage = self.stages.pop_front().expect("each stage is planned");
        let share = share_of(self.deadline, stage.weight, weights);
        Budget {
            steps: stage.most_steps,
            deadline: share.or(stage.most_time).map(|time| Instant::now() + time),
        }
    }
}

fn weight(stage: &Stage) -> f64 {
    if stage.resumed.is_some() {
        0.0
    } else {
        stage.weight
    }
}

/// Of a stage that is resumed.
fn time_left(stage: &Stage) -> Option<Duration> {
    let steps = stage
        .resumed
        .as_ref()
        .map(|it| it.planned_steps.saturating_sub(it.step))?;
    Some(stage.step_time.mul_f64((steps as f64 * OVERHEAD).min(1e9)))
}

fn share_of(deadline: Option<Instant>, weight: f64, weights: f64) -> Option<Duration> {
    let share = if weight > 0.0 { weight / weights } else { 0.0 };
    Some(
        deadline?
            .saturating_duration_since(Instant::now())
            .mul_f64(share),
    )
}

impl Entry {
    fn new(stage: &mut Stage, share: Option<Duration>) -> Result<Self> {
        let step_seconds = stage.step_time.as_secs_f64() * OVERHEAD;
        let steps_in = |time: Duration| (time.as_secs_f64() / step_seconds) as u64;
        let (most_steps, most_time) = match (stage.given_steps, share) {
            (None, None) => {
                let steps = defaults::steps(stage);
                (
                    steps,
                    (steps > steps_in(LONGEST_UNASKED)).then_some(LONGEST_UNASKED),
                )
            }
            (steps, time) => (steps.unwrap_or(u64::MAX), time),
        };
        let resumed = stage.resumed.as_ref();
        let steps = most_time.map_or(most_steps, |time| steps_in(time).min(most_steps));
        let (steps, steps_done) = resumed.map_or((steps, 0), |it| (it.planned_steps, it.step));
        let epochs = steps as f64 / stage.steps_an_epoch();
        stage.settings.dropout.residual =
            (resumed.map(|it| it.note.dropout).or(stage.given_dropout))
                .unwrap_or(defaults::dropout(stage, epochs));
        stage.warn_if_too_short(steps);
        let (layout, frozen) = (stage.shape.blueprint.layout()?, &stage.settings.frozen);
        let frozen_tensors = layout
            .tensors()
            .iter()
            .filter(|spec| frozen.tensors.contains(&spec.name));
        Ok(Self {
            stage: format!("{} {}", stage.verb().to_lowercase(), stage.subject),
            sentences: stage.data.count(),
            parameters: layout.parameter_count(),
            frozen_parameters: frozen_tensors.map(|spec| spec.elements()).sum(),
            frozen_steps: frozen.steps,
            warmup_steps: stage.settings.warmup_steps,
            optimizer: stage.settings.optimizer.to_string(),
            batch_tokens: stage.settings.tokens_a_step(&stage.data).round() as usize,
            learning_rate: stage.settings.learning_rate,
            dropout: stage.settings.dropout.residual,
            steps,
            steps_done,
            expected_seconds: steps.saturating_sub(steps_done) as f64 * step_seconds,
            most_steps,
            most_time,
            weight: weight(stage),
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time =
            |seconds| ui::duration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        write!(
            f,
            "about {} on {}",
            time(self.expected_seconds),
            self.device
        )?;
        for (number, stage) in (1..).zip(&self.stages) {
            write!(
                f,
                "\n  {number}. {}: {} sentences, {:.1}M parameters, about {}\n     \
                 {} steps of {} tokens; {}, learning rate {}, dropout {}",
                stage.stage,
                ui::count(stage.sentences as u64),
                stage.parameters as f64 / 1e6,
                time(stage.expected_seconds),
                ui::count(stage.steps),
                ui::count(stage.batch_tokens as u64),
                stage.optimizer,
                format!("{:.2e}", stage.learning_rate)
                    .parse()
                    .unwrap_or(stage.learning_rate),
                stage.dropout,
            )?;
            if let Some(steps) = stage.warmup_steps {
                write!(f, "; the rate peaks at step {}", ui::count(steps))?;
            }
            if stage.steps_done > 0 {
                write!(
                    f,
                    "\n     {} of the steps are done",
                    ui::count(stage.steps_done)
                )?;
            }
            if stage.frozen_parameters > 0 {
                write!(
                    f,
                    "\n     {:.1}M parameters are frozen",
                    stage.frozen_parameters as f64 / 1e6
                )?;
                if let Some(steps) = stage.frozen_steps {
                    write!(f, " until step {}", ui::count(steps))?;
                }
            }
        }
        Ok(())
    }
}
