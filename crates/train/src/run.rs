//! The training loop: steps, validation, early stopping, and keeping the best weights.

use std::thread;
use std::time::{Duration, Instant};

use blocks_model::{Loss, Transformer};
use blocks_text::Dataset;

use crate::feed::Feed;
use crate::saving::Saver;
use crate::schedule::{Schedule, inverse_square_root};
use crate::state::{Best, Counters, State};
use crate::step::Queued;
use crate::{Budget, Checkpoint, Dev, Error, Ranks, Result, Saving, Settings, Validation};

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

pub struct Run<'a> {
    pub data: &'a Dataset,
    pub dev: &'a Dev,
    pub settings: &'a Settings,
    pub ranks: &'a Ranks,
    /// A run that is resumed keeps what was left of its own.
    pub budget: Budget,
    /// What a step is expected to take, until the run has timed its own.
    pub step_time: Duration,
    pub saving: Saving<'a>,
}

/// A step that has not been reported.
struct Taken {
    step: u64,
    learning_rate: f32,
    queued: Queued,
}

impl Taken {
    /// Waits for it, and counts it.
    fn settle(self, ranks: &Ranks, counters: &mut Counters) -> Result<Progress> {
        let (started, step) = (Instant::now(), self.step);
        let (loss, planned_steps) = (ranks.loss(self.queued)?, counters.schedule.planned_steps);
        if !loss.smoothed.is_finite() {
            return Err(Error::Diverged { step });
        }
        counters.tokens_seen += loss.tokens as u64;
        counters.time_in_steps += started.elapsed();
        let steps_left = (planned_steps.saturating_sub(step) as f64).min(1e12);
        Ok(Progress {
            step,
            planned_steps,
            learning_rate: self.learning_rate,
            loss,
            validation: None,
            target_tokens_per_s: counters.target_tokens_per_s(),
            time_left: counters.step_time.mul_f64(steps_left),
        })
    }
}

impl Run<'_> {
    /// Leaves `model` with the weights that did best on the dev set. `resumed` is of a run with
    /// the same data and settings.
    pub fn train(
        &self,
        model: &mut Transformer,
        resumed: Option<Checkpoint>,
        observer: &mut dyn Observer,
    ) -> Result<Outcome> {
        let began = Instant::now();
        let (mut state, deadline) = match resumed {
            Some(checkpoint) => {
                let state = checkpoint.load(model, self.settings, self.ranks.count())?;
                let deadline = state.counters.time_left.map(|left| began + left);
                (state, deadline)
            }
            None => (
                State::new(
                    Counters::new(self.budget.steps, self.step_time),
                    model,
                    self.settings,
                    self.ranks.count(),
                )?,
                self.budget.deadline,
            ),
        };
        let (time_before, mut saver) = (state.counters.time, Saver::new(&self.saving, model));
        let read_clock = |counters: &mut Counters| {
            counters.time = time_before + began.elapsed();
            counters.time_left = deadline.map(|end| end.saturating_duration_since(Instant::now()));
        };
        if let Some(stepper) = &mut state.stepper {
            let steps_taken = state.counters.schedule.step;
            (self.ranks).begin(model, stepper, self.settings, steps_taken)?;
            thread::scope(|scope| {
                let feed = Feed::start(
                    scope,
                    self.settings.batches(self.data),
                    state.counters.position,
                );
                self.take_steps(
                    model,
                    &mut state,
                    (&feed, &mut saver),
                    &read_clock,
                    observer,
                )
            })?;
            self.finish(model, &mut state)?;
            read_clock(&mut state.counters);
            // Scoring, or a later stage, may take hours more.
            if state.counters.schedule.step > 0 {
                saver.save(&mut state, model)?;
            }
        }
        let counters = &state.counters;
        let best = counters.best.expect("the run has been validated");
        Ok(Outcome {
            steps: counters.schedule.step,
            tokens_seen: counters.tokens_seen,
            time: counters.time,
            target_tokens_per_s: counters.target_tokens_per_s(),
            best: best.validation,
            best_step: best.step,
            stopped_early: counters.early_end.is_some(),
        })
    }

    fn take_steps(
        &self,
        model: &mut Transformer,
        state: &mut State,
        (feed, saver): (&Feed, &mut Saver),
        read_clock: &dyn Fn(&mut Counters),
        observer: &mut dyn Observer,
    ) -> Result<()> {
        // A GPU's step is reported once the next is queued, so that it never waits for the host.
        let mut running: Option<Taken> = None;
        // Its searches take far longer than their tokens suggest, so the clock also spaces them.
        let mut next_validation = Instant::now();
        read_clock(&mut state.counters);
        self.plan(&mut state.counters);
        while !state.counters.schedule.is_over() {
            let (started, time_before) = (Instant::now(), state.counters.time_in_steps);
            let taken = self.step(model, state, feed)?;
            if let Some(earlier) = running.take() {
                observer.stepped(&earlier.settle(self.ranks, &mut state.counters)?);
            }
            state.counters.count_step(time_before, started.elapsed());
            read_clock(&mut state.counters);
            self.plan(&mut state.counters);
            let is_validation_due = self.is_validation_due(&state.counters)
                && (state.counters.schedule.is_over() || Instant::now() >= next_validation);
            if model.device().is_gpu() && !is_validation_due {
                running = Some(taken);
            } else {
                let mut progress = taken.settle(self.ranks, &mut state.counters)?;
                if is_validation_due {
                    let began = Instant::now();
                    progress.validation = Some(self.validate(model, state)?);
                    if model.device().is_gpu() {
                        next_validation = began + began.elapsed().div_f64(VALIDATION_SHARE);
                    }
                    progress.planned_steps = state.counters.schedule.planned_steps;
                }
                observer.stepped(&progress);
            }
            let Schedule {
                step,
                planned_steps,
                ..
            } = state.counters.schedule;
            let is_to_stop = (self.saving.is_to_stop)() || self.ranks.is_to_stop();
            if step < planned_steps && (is_to_stop || saver.is_due(step)) {
                if let Some(last) = running.take() {
                    observer.stepped(&last.settle(self.ranks, &mut state.counters)?);
                }
                read_clock(&mut state.counters);
                saver.save(state, model)?;
                if is_to_stop {
                    return Err(Error::Stopped {
                        step,
                        planned_steps,
                    });
                }
            }
        }
        Ok(())
    }

    fn step(&self, model: &mut Transformer, state: &mut State, feed: &Feed) -> Result<Taken> {
        let (settings, counters) = (self.settings, &mut state.counters);
        let stepper = state.stepper.as_mut().expect("the run is not finished");
        let linear = counters.schedule.advance();
        let (step, (batch, position)) = (counters.schedule.step, feed.take());
        counters.position = position;
        let share = (settings.warmup_steps).map(|warmup| inverse_square_root(step, warmup));
        let learning_rate = settings.learning_rate
            * share.unwrap_or(if settings.constant_rate { 1.0 } else { linear });
        let queued = (self.ranks).step((model, stepper), &batch, settings, learning_rate, step)?;
        Ok(Taken {
            step,
            learning_rate,
            queued,
        })
    }

    fn finish(&self, model: &mut Transformer, state: &mut State) -> Result<()> {
        if state.counters.best.is_none()
            || state.counters.validated.step < state.counters.schedule.step
        {
            self.validate(model, state)?;
        }
        self.ranks.end();
        if let Some(weights) = state.best_weights.take() {
            let device = model.device().clone();
            (model.parameters)
                .update(|_, flat| Ok(device.blend(flat, 0.0, weights.view(), 1.0)?))?;
        }
        (state.stepper, state.counters.is_finished) = (None, true);
        Ok(())
    }

    /// Turns the time that is left into steps.
    fn plan(&self, counters: &mut Counters) {
        let mut planned = counters.early_end.unwrap_or(counters.most_steps);
        if let Some(left) = counters.time_left {
            let steps = left.div_duration_f64(counters.step_time) - self.validation_steps();
            planned = planned.min(counters.schedule.step.saturating_add(steps as u64));
        }
        counters.schedule.planned_steps = planned;
    }

    /// How many steps take as long as a validation.
    fn validation_steps(&self) -> f64 {
        self.dev.cost() / self.settings.tokens_a_step(self.data)
    }

    fn is_validation_due(&self, counters: &Counters) -> bool {
        let (now, last) = (&counters.schedule, &counters.validated);
        let is_cheap = self.validation_steps() <= (now.step - last.step) as f64 * VALIDATION_SHARE;
        now.is_over() || (is_cheap && (now.done - last.done) * VALIDATIONS >= 1.0 - 1e-9)
    }

    fn validate(&self, model: &Transformer, state: &mut State) -> Result<Validation> {
        let counters = &mut state.counters;
        let (validation, step) = (
            self.dev.validate(model, self.ranks)?,
            counters.schedule.step,
        );
        if !validation.loss.is_finite() {
            return Err(Error::Diverged { step });
        }
        let is_best = (counters.best.as_ref())
            .is_none_or(|best| self.dev.prefers(&validation, &best.validation));
        let has_improved = is_best
            || counters
                .lowest_loss
                .is_none_or(|lowest| validation.loss < lowest);
        counters.validated = counters.schedule;
        counters.lowest_loss = Some(
            validation
                .loss
                .min(counters.lowest_loss.unwrap_or(f64::INFINITY)),
        );
        counters.setbacks = if has_improved {
            0
        } else {
            counters.setbacks + 1
        };
        let end = match self.settings.warmup_steps {
            // Much of a run's gain comes as the rate falls, so it winds down instead of stopping dead.
            None if !self.settings.constant_rate => step + step.div_ceil(2),
            _ => step,
        };
        let is_to_thaw = self.settings.frozen.steps.is_some_and(|last| step <= last);
        if is_to_thaw {
            counters.setbacks = 0;
        } else if counters.setbacks >= self.settings.patience
            && end < counters.schedule.planned_steps
        {
            counters.schedule.planned_steps = *counters.early_end.get_or_insert(end);
        }
        if is_best {
            counters.best = Some(Best { step, validation });
            // Dropped first, so that the new copy takes the old one's memory.
            state.best_weights = None;
            if !counters.schedule.is_over() {
                let (device, flat) = (model.device(), model.parameters.flat());
                let copy = state.best_weights.insert(device.zeros(1, flat.cols())?);
                device.blend(copy.view_mut(), 0.0, flat, 1.0)?;
            }
        }
        Ok(validation)
    }
}
