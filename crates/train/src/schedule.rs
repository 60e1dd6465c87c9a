//! How many steps a run takes, and the learning rate of each.

use std::time::Instant;

use serde::{Deserialize, Serialize};

/// A run ends at whichever comes first.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub steps: u64,
    pub deadline: Option<Instant>,
}

/// The share of a run over which the rate rises. It then falls to zero, in a straight line.
const WARM_UP: f64 = 0.1;

/// The rate follows the share of the run that is done. When the plan changes, what is left of the
/// curve is stretched over the steps that are left, so it has no jump and always reaches its end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub step: u64,
    pub planned_steps: u64,
    /// From 0 to 1.
    pub done: f64,
}

impl Schedule {
    pub fn new(planned_steps: u64) -> Self {
        Self {
            step: 0,
            planned_steps,
            done: 0.0,
        }
    }

    pub fn is_over(&self) -> bool {
        self.step >= self.planned_steps
    }

    /// Moves on one step, and returns its share of the peak rate.
    pub fn advance(&mut self) -> f32 {
        let stride = (1.0 - self.done) / (self.planned_steps - self.step) as f64;
        let middle = self.done + stride / 2.0;
        (self.step, self.done) = (self.step + 1, self.done + stride);
        (middle / WARM_UP).min((1.0 - middle) / (1.0 - WARM_UP)) as f32
    }
}

/// The share of the peak rate at a step, in the cross-connection paper's schedule: a straight rise,
/// then a fall with the inverse square root of the step.
pub(crate) fn inverse_square_root(step: u64, warmup_steps: u64) -> f32 {
    let ratio = step as f64 / warmup_steps as f64;
    ratio.min(ratio.sqrt().recip()) as f32
}

/// The peak of that schedule, from what the paper calls its initial learning rate.
pub fn peak_rate(factor: f64, hidden: usize, warmup_steps: u64) -> f32 {
    (factor / (hidden as f64 * warmup_steps as f64).sqrt()) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(schedule: &mut Schedule, most: usize) -> Vec<f32> {
        std::iter::from_fn(|| (!schedule.is_over()).then(|| schedule.advance()))
            .take(most)
            .collect()
    }

    #[test]
    fn the_rate_rises_for_a_tenth_and_falls_to_nothing() {
        let rates = rates(&mut Schedule::new(1000), usize::MAX);
        assert_eq!(rates.len(), 1000);
        for (step, expected) in [(0, 0.0), (50, 0.5), (100, 1.0), (550, 0.5), (999, 0.0)] {
            assert!((rates[step] - expected).abs() < 0.01, "step {step}");
        }
    }

    /// Expected values are the paper's formula in Python, for its pre-training and its fine-tuning.
    #[test]
    fn the_papers_rate_rises_to_its_warmup_and_falls_as_the_root() {
        for (factor, warmup, step, expected) in [
            (2.0, 16_000, 1, 4.36732e-08),
            (2.0, 16_000, 8_000, 3.49386e-04),
            (2.0, 16_000, 16_000, 6.98771e-04),
            (2.0, 16_000, 100_000, 2.79508e-04),
            (0.5, 1_600, 400, 1.38107e-04),
            (0.5, 1_600, 1_600, 5.52427e-04),
            (0.5, 1_600, 30_000, 1.27578e-04),
        ] {
            let rate = peak_rate(factor, 512, warmup) * inverse_square_root(step, warmup);
            assert!((rate / expected - 1.0).abs() < 1e-5, "step {step}: {rate}");
        }
    }

    #[test]
    fn a_shortened_plan_goes_on_from_the_same_rate_and_still_ends_low() {
        let mut schedule = Schedule::new(1000);
        let before = rates(&mut schedule, 400);
        schedule.planned_steps = 500;
        let after = rates(&mut schedule, usize::MAX);
        assert_eq!(after.len(), 100);
        assert!((before[399] - after[0]).abs() < 0.01 && after[99] < 0.01);
    }
}
