//! With the model's weights, the whole state of a run. Random numbers need none: they follow from
//! the seed, the step and the position.

use std::time::Duration;

use blocks_kernels::{Tensor, ViewMut};
use blocks_model::{TensorSpec, Transformer};
use blocks_text::Position;
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;
use crate::step::Stepper;
use crate::{Result, Settings, Validation};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Best {
    pub step: u64,
    pub validation: Validation,
}

/// All but the tensors. Checkpoints store it, so a new field needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub schedule: Schedule,
    pub most_steps: u64,
    pub position: Position,
    pub tokens_seen: u64,
    pub best: Option<Best>,
    /// The schedule at the last validation.
    pub validated: Schedule,
    pub lowest_loss: Option<f64>,
    /// Validations in a row that were neither the best nor the lowest in loss.
    pub setbacks: usize,
    /// The step to end at, once patience has run out.
    pub early_end: Option<u64>,
    /// What a step is expected to take.
    pub step_time: Duration,
    pub time: Duration,
    pub time_in_steps: Duration,
    /// Of a budget in time.
    pub time_left: Option<Duration>,
    /// Whether the model has been given the best weights, and nothing is left to do.
    pub is_finished: bool,
}

impl Counters {
    pub fn new(most_steps: u64, step_time: Duration) -> Self {
        Self {
            schedule: Schedule::new(most_steps),
            most_steps,
            position: Position::default(),
            tokens_seen: 0,
            best: None,
            validated: Schedule::new(0),
            lowest_loss: None,
            setbacks: 0,
            early_end: None,
            step_time,
            time: Duration::ZERO,
            time_in_steps: Duration::ZERO,
            time_left: None,
            is_finished: false,
        }
    }

    /// The latest step took `time`, and those before it `time_before`.
    pub fn count_step(&mut self, time_before: Duration, time: Duration) {
        self.time_in_steps = time_before + time;
        // A running mean that forgets slowly, to follow a machine whose load changes.
        let weight = (self.schedule.step as f64 + 1.0).recip().max(0.01);
        self.step_time = self.step_time.mul_f64(1.0 - weight) + time.mul_f64(weight);
    }

    pub fn target_tokens_per_s(&self) -> f64 {
        self.tokens_seen as f64 / self.time_in_steps.as_secs_f64().max(1e-9)
    }
}

pub(crate) struct State {
    pub counters: Counters,
    /// `None` once the run is finished.
    pub stepper: Option<Stepper>,
    /// `None` while the best weights are the model's own, or there are none.
    pub best_weights: Option<Tensor>,
}

impl State {
    /// With zeros for the tensors that a run has at these counters.
    pub fn new(
        counters: Counters,
        model: &Transformer,
        settings: &Settings,
        ranks: usize,
    ) -> Result<Self> {
        let stepper = (!counters.is_finished)
            .then(|| Stepper::new(model, settings, ranks, counters.schedule.step))
            .transpose()?;
        let has_best = counters.best.is_some() && !counters.is_finished;
        let best_weights =
            has_best.then(|| model.device().zeros(1, model.parameters.flat().cols()));
        Ok(Self {
            counters,
            stepper,
            best_weights: best_weights.transpose()?,
        })
    }

    /// Gives `visit` every tensor of a run, with its name in a checkpoint. Saving and loading both
    /// go by this list.
    pub fn visit_tensors(
        &mut self,
        model: &mut Transformer,
        mut visit: impl FnMut(String, &TensorSpec, ViewMut) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |kind: &str, spec: &TensorSpec, values: ViewMut| {
            visit(format!("{kind}/{}", spec.name), spec, values)
        };
        let (specs, mut outcome) = (model.parameters.layout().tensors().to_vec(), Ok(()));
        let mut visit_all = |kind, mut flat: ViewMut| {
            specs.iter().try_for_each(|spec| {
                visit(
                    kind,
                    spec,
                    flat.reborrow().matrix_at(spec.offset, 1, spec.elements()),
                )
            })
        };
        model.parameters.update(|_, flat| {
            outcome = visit_all("weights", flat);
            Ok(())
        })?;
        outcome?;
        if let Some(best) = &mut self.best_weights {
            visit_all("best", best.view_mut())?;
        }
        (self.stepper.iter_mut())
            .try_for_each(|stepper| stepper.optimizer.visit_moments(&mut visit))
    }
}
