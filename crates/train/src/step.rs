//! One training step. A batch is taken in parts whose gradients add up, so memory does not
//! depend on the batch size.
//!
//! On the CPU, parts run side by side in lanes, each with its own gradients. That keeps a
//! sentence on one core, and is a fifth faster than splitting every operation among the cores.

use std::collections::BTreeSet;

use blocks_kernels::{Device, Moment, derive_key};
use blocks_model::{
    Example, Gradients, Loss, LossSettings, Losses, Noise, TensorSpec, Transformer,
};
use blocks_text::Batch;

use crate::optimizer::Optimizer;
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
    let count = batch.size().div_ceil(largest).next_multiple_of(lanes);
    let total = batch.sources.token_count() + batch.targets.token_count();
    let (mut parts, mut before) = (vec![Vec::new(); count], 0);
    for example in examples(batch) {
        let tokens = example.source.len() + example.target.len() + 2;
        parts[(before + tokens / 2) * count / total].push(example);
        before += tokens;
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// Zero gradients for each lane.
fn lanes(
    model: &Transformer,
    settings: &Settings,
    frozen: &BTreeSet<String>,
) -> Result<Vec<Gradients>> {
    let mut lanes = vec![Gradients::zeros(&model.parameters, frozen)?];
    let bytes = lanes[0].flat().cols() * size_of::<f32>();
    let count = (model.device().concurrent_jobs())
        .min(settings.batch_tokens / SMALLEST_LANE)
        .min(LANE_MEMORY / bytes.max(1));
    while lanes.len() < count {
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
    largest_part: usize,
}

impl Stepper {
    pub fn new(model: &Transformer, settings: &Settings) -> Result<Self> {
        let (frozen, mut optimizer) = (&settings.frozen.tensors, Optimizer::default());
        let is_trained = |spec: &TensorSpec| !frozen.contains(&spec.name);
        optimizer.admit(&model.parameters, settings, is_trained, 0)?;
        Ok(Self {
            gradients: lanes(model, settings, frozen)?,
            optimizer,
            largest_part: largest_part(model.device()),
        })
    }

    /// Lets the frozen tensors train from the next step on. The others keep their moments.
    pub fn thaw(
        &mut self,
        model: &Transformer,
        settings: &Settings,
        steps_taken: u64,
    ) -> Result<()> {
        self.gradients.clear();
        self.gradients = lanes(model, settings, &BTreeSet::new())?;
        let was_frozen = |spec: &TensorSpec| settings.frozen.tensors.contains(&spec.name);
        (self.optimizer).admit(&model.parameters, settings, was_frozen, steps_taken)
    }

    /// `step` counts from one.
    pub fn step(
        &mut self,
        model: &mut Transformer,
        batch: &Batch,
        settings: &Settings,
        rate: f32,
        step: u64,
    ) -> Result<Queued> {
        let device = model.device().clone();
        let parts = device.as_graph(|| {
            let parts = self.sum_gradients(model, batch, settings, step)?;
            let (parameters, total) = (&mut model.parameters, &mut self.gradients[0]);
            (self.optimizer).update(parameters, total, settings, rate, step)?;
            Ok::<_, Error>(parts)
        })?;
        Ok(Queued {
            parts,
            end: device.now()?,
        })
    }

    /// Leaves the batch's gradients in the first lane.
    fn sum_gradients(
        &mut self,
        model: &Transformer,
        batch: &Batch,
        settings: &Settings,
        step: u64,
    ) -> Result<Vec<Losses>> {
        let device = model.device();
        let losses = loop {
            match self.add_gradients(model, batch, settings, step) {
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
        batch: &Batch,
        settings: &Settings,
        step: u64,
    ) -> Result<Vec<Losses>> {
        let loss_settings = LossSettings {
            label_smoothing: settings.label_smoothing,
            token_weight: (model.blueprint().predicted_tokens(&examples(batch)) as f32).recip(),
        };
        let (device, lanes) = (model.device(), self.gradients.len());
        let mut next_noise = Noise {
            rates: settings.dropout,
            key: derive_key(settings.seed, step),
            first_rows: [0, 0],
        };
        let mut noised = Vec::new();
        for part in parts(batch, self.largest_part, lanes) {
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
