//! How fast a device trains a model, so that a time can be planned as a number of steps.

use std::time::{Duration, Instant};

use blocks_kernels::Device;
use blocks_model::{Blueprint, Transformer};
use blocks_text::{Dataset, Position};

use crate::step::Stepper;
use crate::{Frozen, Ranks, Result, Settings};

/// Times real steps on a model that is then thrown away.
pub fn step_time(
    (device, ranks): (&Device, &Ranks),
    blueprint: &Blueprint,
    data: &Dataset,
    settings: &Settings,
) -> Result<Duration> {
    const ENOUGH: Duration = Duration::from_millis(250);
    const TOO_SLOW_TO_REPEAT: Duration = Duration::from_secs(6);
    const MOST_STEPS: u64 = 4;
    let mut model = Transformer::zeros(device, blueprint.clone())?;
    let mut settings = settings.clone();
    if settings.frozen.steps.is_some() {
        settings.frozen = Frozen::default();
    }
    let mut stepper = Stepper::new(&model, &settings, ranks.count(), 0)?;
    ranks.begin(&mut model, &mut stepper, &settings, 0)?;
    let batch = settings.batches(data).take(&mut Position::default());
    let (began, mut fastest) = (Instant::now(), Duration::MAX);
    let is_worth_timing = |step: &u64| match step {
        1 => true,
        // Its first steps load libraries and build the graph.
        _ if device.is_gpu() => true,
        // The first step also maps its memory, which can double its time.
        2 => began.elapsed() < TOO_SLOW_TO_REPEAT,
        _ => began.elapsed() < ENOUGH,
    };
    for step in (1..=MOST_STEPS).take_while(is_worth_timing) {
        let started = Instant::now();
        ranks.loss(ranks.step((&mut model, &mut stepper), &batch, &settings, 0.0, step)?)?;
        fastest = fastest.min(started.elapsed());
    }
    ranks.end();
    Ok(fastest)
}
