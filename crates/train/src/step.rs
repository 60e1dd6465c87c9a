//! One training step. A batch is taken in parts whose gradients add up, so memory does not
//! depend on the batch size.

use blocks_kernels::{Device, derive_key};
use blocks_model::{Example, Gradients, Loss, LossSettings, Noise, Transformer};
use blocks_text::Batch;

use crate::optimizer::Optimizer;
use crate::{Result, Settings};

fn knob(name: &str, default: usize) -> usize {
    std::env::var(name)
        .ok()
        .and_then(|v| v.parse().ok())
        .unwrap_or(default)
}

/// Cuts a batch into parts of about equal size, none much over what suits the device.
pub(crate) fn parts<'a>(device: &Device, batch: &'a Batch) -> Vec<Vec<Example<'a>>> {
    let suitable = if device.is_gpu() {
        16_384
    } else {
        knob("PART", 1024)
    };
    let count = batch
        .size()
        .div_ceil(suitable)
        .next_multiple_of(knob("LANES", 1));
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
    /// Zero between steps.
    gradients: Vec<Gradients>,
    optimizer: Optimizer,
}

impl Stepper {
    pub fn new(model: &Transformer, settings: &Settings) -> Result<Self> {
        Ok(Self {
            gradients: (0..knob("LANES", 1))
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
            token_weight: (batch.targets.token_count() as f32).recip(),
        };
        let (device, lanes) = (model.device().clone(), self.gradients.len());
        let parts = parts(&device, batch);
        let shared = &*model;
        let run_lane = |(lane, gradients): (usize, &mut Gradients)| -> Result<Loss> {
            let mut loss = Loss::default();
            for (number, part) in parts.iter().enumerate().skip(lane).step_by(lanes) {
                let noise = Noise {
                    rates: settings.dropout,
                    key: derive_key(derive_key(settings.seed, step), number as u64),
                };
                loss += shared.add_gradients(part, noise, loss_settings, gradients)?;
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
