//! When a run writes its checkpoint.

use std::num::NonZeroU64;
use std::path::Path;
use std::time::{Duration, Instant};

use blocks_model::Transformer;

use crate::state::State;
use crate::{Result, checkpoint};

/// A crash loses at most this share of the time that it has trained for, within these bounds.
const LOST_SHARE: f64 = 0.1;
const SHORTEST_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(300);
/// On a slow disk the gaps are longer, so that saving takes at most this share of the time.
const SAVING_SHARE: f64 = 0.02;
/// Until a save has been timed: how many weights one gets through in a second, with their moments.
const WEIGHTS_A_SECOND: f64 = 50e6;

pub struct Saving<'a> {
    pub path: &'a Path,
    /// Stored with the run, for whoever resumes it.
    pub note: serde_json::Value,
    /// `None` leaves it to the clock.
    pub every: Option<NonZeroU64>,
    /// Asked after each step. If it says yes, the run saves and stops.
    pub is_to_stop: &'a dyn Fn() -> bool,
}

pub(crate) struct Saver<'a> {
    saving: &'a Saving<'a>,
    began: Instant,
    next: Instant,
}

impl<'a> Saver<'a> {
    pub fn new(saving: &'a Saving<'a>, model: &Transformer) -> Self {
        let (began, weights) = (Instant::now(), model.parameters.flat().cols() as f64);
        let gap = Duration::from_secs_f64(weights / WEIGHTS_A_SECOND / SAVING_SHARE);
        Self {
            saving,
            began,
            next: began + gap.clamp(SHORTEST_GAP, LONGEST_GAP),
        }
    }

    pub fn is_due(&self, step: u64) -> bool {
        match self.saving.every {
            Some(steps) => step % steps == 0,
            None => Instant::now() >= self.next,
        }
    }

    pub fn save(&mut self, state: &mut State, model: &mut Transformer) -> Result<()> {
        let started = Instant::now();
        checkpoint::save(self.saving.path, state, model, &self.saving.note)?;
        let gap = self
            .began
            .elapsed()
            .mul_f64(LOST_SHARE)
            .clamp(SHORTEST_GAP, LONGEST_GAP);
        self.next = Instant::now() + gap.max(started.elapsed().div_f64(SAVING_SHARE));
        Ok(())
    }
}
