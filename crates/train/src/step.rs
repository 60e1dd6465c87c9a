//! One training step. A batch is taken in parts whose gradients add up, so memory does not
//! depend on the batch size.
//!
//! On the CPU, parts run side by side in lanes, each with its own gradients. That keeps a
//! sentence on one core, and is a fifth faster than splitting every operation among the cores.

use blocks_kernels::{Device, derive_key};
use blocks_model::{Example, Gradients, Loss, LossSettings, Noise, Transformer};
use blocks_text::Batch;

use crate::optimizer::Optimizer;
use crate::{Result, Settings};

/// The most tokens in a part, on its longer side.
const CPU_PART: usize = 1024;
const GPU_PART: usize = 16_384;
/// Matrix products with fewer rows than this spend too long reading their weights.
const SMALLEST_LANE: usize = 192;
const LANE_MEMORY: usize = 1 << 30;

/// Cuts a batch into parts of about equal size, as many for each of `lanes`.
pub(crate) fn parts<'a>(device: &Device, batch: &'a Batch, lanes: usize) -> Vec<Vec<Example<'a>>> {
    let largest = if device.is_gpu() { GPU_PART } else { CPU_PART };
    let count = batch.size().div_ceil(largest).next_multiple_of(lanes);
    let total = batch.sources.token_count() + batch.targets.token_count();
    let (mut parts, mut before) = (vec![Vec::new(); count], 0);
    for (source, target) in batch.pairs() {
        let tokens = source.len() + target.len() + 2;
        parts[(before + tokens / 2) * count / total].push((source, target));
        before += tokens;
    }
    parts.retain(|part| !part.is_empty());
    parts
}

pub(crate) struct Stepper {
    /// One for each lane, and zero between steps.
    gradients: Vec<Gradients>,
    optimizer: Optimizer,
}

impl Stepper {
    pub fn new(model: &Transformer, settings: &Settings) -> Result<Self> {
        let gradient_bytes = model.parameters.flat().cols() * size_of::<f32>();
        let lanes = (model.device().concurrent_jobs())
            .min(settings.batch_tokens / SMALLEST_LANE)
            .min(LANE_MEMORY / gradient_bytes)
            .max(1);
        Ok(Self {
            gradients: (0..lanes)
                .map(|_| Gradients::zeros(&model.parameters))
                .collect::<Result<_, _>>()?,
            optimizer: Optimizer::new(&model.parameters, settings)?,
        })
    }

    /// `step` counts from one.
    pub fn step(
        &mut self,
        model: &mut Transformer,
        batch: &Batch,
        settings: &Settings,
        rate: f32,
        step: u64,
    ) -> Result<Loss> {
        let loss_settings = LossSettings {
            label_smoothing: settings.label_smoothing,
            token_weight: (model.blueprint().predicted_tokens(&batch.pairs()) as f32).recip(),
        };
        let (device, lanes) = (model.device().clone(), self.gradients.len());
        let mut next_noise = Noise {
            rates: settings.dropout,
            key: derive_key(settings.seed, step),
            first_rows: [0, 0],
        };
        let mut noised = Vec::new();
        for part in parts(&device, batch, lanes) {
            let noise = next_noise;
            next_noise = noise.after(&part, model.blueprint());
            noised.push((part, noise));
        }
        let shared = &*model;
        let run_lane = |(lane, gradients): (usize, &mut Gradients)| -> Result<Loss> {
            let mut loss = Loss::default();
            for (part, noise) in noised.iter().skip(lane).step_by(lanes) {
                loss += shared.add_gradients(part, *noise, loss_settings, gradients)?;
            }
            Ok(loss)
        };
        let mut loss = Loss::default();
        for lane in device.run_jobs(self.gradients.iter_mut().enumerate().collect(), run_lane) {
            loss += lane?;
        }
        let (total, others) = self.gradients.split_first_mut().expect("there is a lane");
        for other in others {
            device.blend(total.flat_mut(), 1.0, other.flat(), 1.0)?;
            device.zero(other.flat_mut())?;
        }
        self.optimizer
            .update(&mut model.parameters, total, rate, step)?;
        Ok(loss)
    }
}
