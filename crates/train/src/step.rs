//! One training step. A batch is taken in parts whose gradients add up, so memory does not
//! depend on the batch size.
//!
//! On the CPU, parts run side by side in lanes, each with its own gradients. That keeps a
//! sentence on one core, and is a fifth faster than splitting every operation among the cores.

use std::collections::BTreeSet;

use blocks_kernels::{Device, Moment, derive_key};
use blocks_model::{
    Blueprint, Example, Gradients, Loss, LossSettings, Losses, Noise, TensorSpec, Transformer,
};
use blocks_text::Batch;
use serde::{Deserialize, Serialize};

use crate::optimizer::Optimizer;
use crate::ranks::Adder;
use crate::{Error, Result, Settings};

/// The most tokens in a part, on its longer side.
const CPU_PART: usize = 1024;
const GPU_PART: usize = 16_384;
/// Parts are halved down to this while there is no room for them.
const SMALLEST_PART: usize = 64;
/// Matrix products with fewer rows than this spend too long reading their weights.
const SMALLEST_LANE: usize = 192;
const LANE_MEMORY: usize = 1 << 30;

fn examples(batch: &Batch) -> Vec<Example<'_>> {
    let example = |(at, (source, target))| Example {
        source,
        target,
        marks: batch.marks.get::<usize>(at),
    };
    batch.pairs().into_iter().enumerate().map(example).collect()
}

pub(crate) fn largest_part(device: &Device) -> usize {
    if device.is_gpu() { GPU_PART } else { CPU_PART }
}

/// Cuts a batch into parts of about equal size, as many for each of `lanes`.
pub(crate) fn parts(batch: &Batch, largest: usize, lanes: usize) -> Vec<Vec<Example<'_>>> {
    let mut parts = cut(
        batch,
        batch.size().div_ceil(largest).next_multiple_of(lanes),
    );
    parts.retain(|part| !part.is_empty());
    parts
}

/// Some may be empty.
fn cut(batch: &Batch, count: usize) -> Vec<Vec<Example<'_>>> {
    let total = batch.sources.token_count() + batch.targets.token_count();
    let (mut parts, mut before) = (vec![Vec::new(); count], 0);
    for example in examples(batch) {
        let tokens = example.source.len() + example.target.len() + 2;
        parts[(before + tokens / 2) * count / total].push(example);
        before += tokens;
    }
    parts
}

/// One rank's sentences of a batch, and what it must know of the rest.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    pub batch: Batch,
    /// As [`Noise`] has them.
    first_rows: [usize; 2],
    /// Of the whole batch.
    predicted_tokens: usize,
}

impl Share {
    /// One for each rank, in order.
    pub fn all_of(batch: &Batch, ranks: usize, blueprint: &Blueprint) -> Vec<Self> {
        let (parts, mut noise) = (cut(batch, ranks), Noise::default());
        let predicted_tokens = (parts.iter())
            .map(|part| blueprint.predicted_tokens(part))
            .sum();
        let share = |part: &Vec<Example>| {
            let first_rows = noise.first_rows;
            noise = noise.after(part, blueprint);
            let batch = Batch {
                sources: part.iter().map(|it| it.source).collect(),
                targets: part.iter().map(|it| it.target).collect(),
                marks: part.iter().filter_map(|it| it.marks.cloned()).collect(),
            };
            Self {
                batch,
                first_rows,
                predicted_tokens,
            }
        };
        parts.iter().map(share).collect()
    }
}

/// Zero gradients for each lane, of at most `most`.
fn lanes(model: &Transformer, most: usize, frozen: &BTreeSet<String>) -> Result<Vec<Gradients>> {
    let mut lanes = vec![Gradients::zeros(&model.parameters, frozen)?];
    let bytes = lanes[0].flat().cols() * size_of::<f32>();
    while lanes.len() < most.min(LANE_MEMORY / bytes.max(1)) {
        lanes.push(Gradients::zeros(&model.parameters, frozen)?);
    }
    Ok(lanes)
}

/// A step that a GPU may still be taking.
pub(crate) struct Queued {
    parts: Vec<Losses>,
    end: Moment,
}

impl Queued {
    /// Waits for this step, and for none after it.
    pub fn loss(self) -> Result<Loss> {
        let mut loss = Loss::default();
        for part in self.parts {
            loss += part.sum_at(self.end)?;
        }
        Ok(loss)
    }
}

pub(crate) struct Stepper {
    /// One for each lane, and zero between steps.
    gradients: Vec<Gradients>,
    pub optimizer: Optimizer,
    most_lanes: usize,
    largest_part: usize,
}

impl Stepper {
    /// For one of `ranks`, with zeros for the moments that a run has after `steps_taken`.
    pub fn new(
        model: &Transformer,
        settings: &Settings,
        ranks: usize,
        steps_taken: u64,
    ) -> Result<Self> {
        let (frozen, mut optimizer) = (&settings.frozen.tensors, Optimizer::default());
        let is_trained = |spec: &TensorSpec| !frozen.contains(&spec.name);
        optimizer.admit(&model.parameters, settings, is_trained, 0)?;
        let most_lanes =
            (model.device().concurrent_jobs()).min(settings.batch_tokens / ranks / SMALLEST_LANE);
        let mut stepper = Self {
            gradients: lanes(model, most_lanes, frozen)?,
            optimizer,
            most_lanes,
            largest_part: largest_part(model.device()),
        };
        if let Some(last) = settings.frozen.steps.filter(|&last| steps_taken > last) {
            stepper.thaw(model, settings, last)?;
        }
        Ok(stepper)
    }

    /// Lets the frozen tensors train from the next step on. The others keep their moments.
    fn thaw(&mut self, model: &Transformer, settings: &Settings, steps_taken: u64) -> Result<()> {
        self.gradients.clear();
        self.gradients = lanes(model, self.most_lanes, &BTreeSet::new())?;
        let was_frozen = |spec: &TensorSpec| settings.frozen.tensors.contains(&spec.name);
        (self.optimizer).admit(&model.parameters, settings, was_frozen, steps_taken)
    }

    /// `step` counts from one. With an adder, every rank takes it.
    pub fn step(
        &mut self,
        model: &mut Transformer,
        (share, adder): (&Share, Option<&Adder>),
        settings: &Settings,
        rate: f32,
        step: u64,
    ) -> Result<Queued> {
        if settings.frozen.steps == Some(step - 1) {
            self.thaw(model, settings, step - 1)?;
        }
        let device = model.device().clone();
        let parts = device.as_graph(|| {
            let parts = self.sum_gradients(model, share, settings, step)?;
            let (parameters, total) = (&mut model.parameters, &mut self.gradients[0]);
            if let Some(adder) = adder {
                adder.sum(&device, total.flat_mut())?;
            }
            (self.optimizer).update(parameters, total, settings, rate, step)?;
            Ok::<_, Error>(parts)
        })?;
        Ok(Queued {
            parts,
            end: device.now()?,
        })
    }

    /// Leaves the share's gradients in the first lane.
    fn sum_gradients(
        &mut self,
        model: &Transformer,
        share: &Share,
        settings: &Settings,
        step: u64,
    ) -> Result<Vec<Losses>> {
        let device = model.device();
        let losses = loop {
            match self.add_gradients(model, share, settings, step) {
                Err(error) if is_out_of_memory(&error) && self.largest_part > SMALLEST_PART => {
                    self.largest_part /= 2;
                    device.trim();
                    (self.gradients.iter_mut())
                        .try_for_each(|lane| device.zero(lane.flat_mut()))?;
                }
                losses => break losses?,
            }
        };
        let (total, others) = self.gradients.split_first_mut().expect("there is a lane");
        for other in others {
            device.blend(total.flat_mut(), 1.0, other.flat(), 1.0)?;
            device.zero(other.flat_mut())?;
        }
        Ok(losses)
    }

    fn add_gradients(
        &mut self,
        model: &Transformer,
        share: &Share,
        settings: &Settings,
        step: u64,
    ) -> Result<Vec<Losses>> {
        let loss_settings = LossSettings {
            label_smoothing: settings.label_smoothing,
            token_weight: (share.predicted_tokens as f32).recip(),
        };
        let (device, lanes) = (model.device(), self.gradients.len());
        let mut next_noise = Noise {
            rates: settings.dropout,
            key: derive_key(settings.seed, step),
            first_rows: share.first_rows,
        };
        let mut noised = Vec::new();
        for part in parts(&share.batch, self.largest_part, lanes) {
            let noise = next_noise;
            next_noise = noise.after(&part, model.blueprint());
            noised.push((part, noise));
        }
        let run_lane = |(lane, gradients): (usize, &mut Gradients)| -> Result<Vec<Losses>> {
            (noised.iter().skip(lane).step_by(lanes))
                .map(|(part, noise)| {
                    Ok(model.add_gradients(part, *noise, loss_settings, gradients)?)
                })
                .collect()
        };
        let mut losses = Vec::new();
        for lane in device.run_jobs(self.gradients.iter_mut().enumerate().collect(), run_lane) {
            losses.extend(lane?);
        }
        Ok(losses)
    }
}

fn is_out_of_memory(error: &Error) -> bool {
    use blocks_kernels::Error::OutOfMemory;
    matches!(
        error,
        Error::Kernel(OutOfMemory { .. })
            | Error::Model(blocks_model::Error::Kernel(OutOfMemory { .. }))
    )
}
