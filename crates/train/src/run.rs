//! The training loop: steps, validation, early stopping, and keeping the best weights.

use std::time::{Duration, Instant};

use blocks_kernels::Tensor;
use blocks_model::{Loss, Transformer};
use blocks_text::{Dataset, Position};

use crate::schedule::{Schedule, inverse_square_root};
use crate::step::Stepper;
use crate::{Budget, Dev, Error, Result, Settings, Validation};

const VALIDATIONS: f64 = 20.0;
/// The most time that validations take, as a share of the time in steps.
const VALIDATION_SHARE: f64 = 0.04;

/// Hears of a run's progress; the library prints nothing.
pub trait Observer {
    fn stepped(&mut self, progress: &Progress);
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn stepped(&mut self, progress: &Progress) {
        self.0.stepped(progress);
        self.1.stepped(progress);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub step: u64,
    pub planned_steps: u64,
    pub learning_rate: f32,
    /// Of this step's batch.
    pub loss: Loss,
    /// Given after the steps that are validated.
    pub validation: Option<Validation>,
    pub target_tokens_per_s: f64,
    pub time_left: Duration,
}

#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub steps: u64,
    /// Target tokens, opening and end tokens included.
    pub tokens_seen: u64,
    pub time: Duration,
    /// Over the time in steps, so without validation.
    pub target_tokens_per_s: f64,
    /// Of the weights that the model is left with.
    pub best: Validation,
    pub best_step: u64,
    pub stopped_early: bool,
}

struct Best {
    step: u64,
    validation: Validation,
    /// `None` while they are still the model's own.
    weights: Option<Tensor>,
}

/// With the model's weights, the whole state of a run. Random numbers need none: they follow from
/// the seed, the step and the position.
struct State {
    schedule: Schedule,
    position: Position,
    stepper: Stepper,
    tokens_seen: u64,
    best: Option<Best>,
    /// The schedule at the last validation.
    validated: Schedule,
    lowest_loss: f64,
    /// Validations in a row that were neither the best nor the lowest in loss.
    setbacks: usize,
    /// The step to end at, once patience has run out.
    early_end: Option<u64>,
}

pub struct Run<'a> {
    pub data: &'a Dataset,
    pub dev: &'a Dev,
    pub settings: &'a Settings,
    pub budget: Budget,
    /// What a step is expected to take, until the run has timed its own.
    pub step_time: Duration,
}

impl Run<'_> {
    /// Leaves `model` with the weights that did best on the dev set.
    pub fn train(&self, model: &mut Transformer, observer: &mut dyn Observer) -> Result<Outcome> {
        let (began, settings) = (Instant::now(), self.settings);
        let mut batches = settings.batches(self.data);
        let mut state = State {
            schedule: Schedule::new(self.budget.steps),
            position: Position::default(),
            stepper: Stepper::new(model, settings)?,
            tokens_seen: 0,
            best: None,
            validated: Schedule::new(0),
            lowest_loss: f64::INFINITY,
            setbacks: 0,
            early_end: None,
        };
        let (mut in_steps, mut step_time) = (Duration::ZERO, self.step_time);
        let speed = |tokens: u64, time: Duration| tokens as f64 / time.as_secs_f64().max(1e-9);
        self.plan(&mut state, step_time);
        while !state.schedule.is_over() {
            let started = Instant::now();
            if settings.frozen.steps == Some(state.schedule.step) {
                state.stepper.thaw(model, settings, state.schedule.step)?;
            }
            let linear = state.schedule.advance();
            let (step, batch) = (state.schedule.step, batches.take(&mut state.position));
            let share = (settings.warmup_steps).map(|warmup| inverse_square_root(step, warmup));
            let rate = settings.learning_rate
                * share.unwrap_or(if settings.constant_rate { 1.0 } else { linear });
            let loss = state.stepper.step(model, &batch, settings, rate, step)?;
            if !loss.smoothed.is_finite() {
                return Err(Error::Diverged { step });
            }
            state.tokens_seen += loss.tokens as u64;
            in_steps += started.elapsed();
            // A running mean that forgets slowly, to follow a machine whose load changes.
            let weight = (step as f64 + 1.0).recip().max(0.01);
            step_time = step_time.mul_f64(1.0 - weight) + started.elapsed().mul_f64(weight);

            self.plan(&mut state, step_time);
            let validation = self
                .is_validation_due(&state)
                .then(|| self.validate(model, &mut state));
            let planned_steps = state.schedule.planned_steps;
            observer.stepped(&Progress {
                step,
                planned_steps,
                learning_rate: rate,
                loss,
                validation: validation.transpose()?,
                target_tokens_per_s: speed(state.tokens_seen, in_steps),
                time_left: step_time.mul_f64(((planned_steps - step) as f64).min(1e12)),
            });
        }
        if state.best.is_none() {
            self.validate(model, &mut state)?;
        }

        let best = state.best.expect("the run has been validated");
        if let Some(weights) = &best.weights {
            let device = model.device().clone();
            (model.parameters)
                .update(|_, flat| Ok(device.blend(flat, 0.0, weights.view(), 1.0)?))?;
        }
        Ok(Outcome {
            steps: state.schedule.step,
            tokens_seen: state.tokens_seen,
            time: began.elapsed(),
            target_tokens_per_s: speed(state.tokens_seen, in_steps),
            best: best.validation,
            best_step: best.step,
            stopped_early: state.early_end.is_some(),
        })
    }

    /// Turns the time that is left into steps.
    fn plan(&self, state: &mut State, step_time: Duration) {
        let schedule = &mut state.schedule;
        let mut planned = state.early_end.unwrap_or(self.budget.steps);
        if let Some(deadline) = self.budget.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            let steps = left.div_duration_f64(step_time) - self.validation_steps();
            planned = planned.min(schedule.step.saturating_add(steps as u64));
        }
        schedule.planned_steps = planned;
    }

    /// How many steps take as long as a validation.
    fn validation_steps(&self) -> f64 {
        self.dev.cost() / self.settings.tokens_a_step(self.data)
    }

    fn is_validation_due(&self, state: &State) -> bool {
        let (now, last) = (&state.schedule, &state.validated);
        let is_cheap = self.validation_steps() <= (now.step - last.step) as f64 * VALIDATION_SHARE;
        now.is_over() || (is_cheap && (now.done - last.done) * VALIDATIONS >= 1.0 - 1e-9)
    }

    fn validate(&self, model: &Transformer, state: &mut State) -> Result<Validation> {
        let (validation, step) = (self.dev.validate(model)?, state.schedule.step);
        if !validation.loss.is_finite() {
            return Err(Error::Diverged { step });
        }
        let is_best = (state.best.as_ref())
            .is_none_or(|best| self.dev.prefers(&validation, &best.validation));
        let has_improved = is_best || validation.loss < state.lowest_loss;
        state.validated = state.schedule;
        state.lowest_loss = state.lowest_loss.min(validation.loss);
        state.setbacks = if has_improved { 0 } else { state.setbacks + 1 };
        let end = match self.settings.warmup_steps {
            // Much of a run's gain comes as the rate falls, so it winds down instead of stopping dead.
            None if !self.settings.constant_rate => step + step.div_ceil(2),
            _ => step,
        };
        let is_to_thaw = self.settings.frozen.steps.is_some_and(|last| step <= last);
        if is_to_thaw {
            state.setbacks = 0;
        } else if state.setbacks >= self.settings.patience && end < state.schedule.planned_steps {
            state.schedule.planned_steps = *state.early_end.get_or_insert(end);
        }
        if is_best {
            // Dropped first, so that the new copy takes the old one's memory.
            state.best = None;
            let mut weights = None;
            if !state.schedule.is_over() {
                let (device, flat) = (model.device(), model.parameters.flat());
                let copy = weights.insert(device.zeros(1, flat.cols())?);
                device.blend(copy.view_mut(), 0.0, flat, 1.0)?;
            }
            state.best = Some(Best {
                step,
                validation,
                weights,
            });
        }
        Ok(validation)
    }
}
