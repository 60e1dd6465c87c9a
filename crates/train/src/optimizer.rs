//! From a batch's gradients to new weights.

use blocks_kernels::{Scaled, Tensor, ViewMut};
use blocks_model::{Gradients, Parameters, Stretch, TensorKind, TensorSpec};

use crate::adam::Adam;
use crate::muon::Muon;
use crate::{OptimizerKind, Result, Settings};

const LARGEST_GRADIENT_NORM: f32 = 1.0;
/// Thawed weights have no moments yet, and a first step at the full rate would jolt them.
const THAWING_STEPS: f32 = 50.0;

enum Rule {
    Adam(Adam),
    Muon(Muon),
}

/// Neighbouring tensors that are updated together.
struct Group {
    stretch: Stretch,
    rule: Rule,
    /// The steps that were taken before these tensors began to train.
    frozen_steps: u64,
}

/// It has state only for the tensors that it was given.
#[derive(Default)]
pub(crate) struct Optimizer {
    groups: Vec<Group>,
}

impl Optimizer {
    /// Takes on the `chosen` tensors, after `steps_taken` steps.
    pub fn admit(
        &mut self,
        parameters: &Parameters,
        settings: &Settings,
        chosen: impl Fn(&TensorSpec) -> bool,
        steps_taken: u64,
    ) -> Result<()> {
        let (device, decay) = (parameters.device(), settings.weight_decay);
        for stretch in parameters.layout().stretches(chosen) {
            let len = stretch.range.len();
            let rule = match (stretch.tensors[0].kind, settings.optimizer) {
                (TensorKind::Matrix, OptimizerKind::Muon) => {
                    Rule::Muon(Muon::new(device, len, decay)?)
                }
                (TensorKind::Vector, _) => Rule::Adam(Adam::new(device, len, 0.0)?),
                _ => Rule::Adam(Adam::new(device, len, decay)?),
            };
            self.groups.push(Group {
                stretch,
                rule,
                frozen_steps: steps_taken,
            });
        }
        Ok(())
    }

    /// Gives `visit` each tensor's moments, with their names.
    pub fn visit_moments(
        &mut self,
        mut visit: impl FnMut(&str, &TensorSpec, ViewMut) -> Result<()>,
    ) -> Result<()> {
        for Group { stretch, rule, .. } in &mut self.groups {
            let moments: Vec<(&str, &mut Tensor)> = match rule {
                Rule::Adam(Adam {
                    moments: [first, second],
                    ..
                }) => vec![("first_moment", first), ("second_moment", second)],
                Rule::Muon(muon) => vec![("momentum", &mut muon.momentum)],
            };
            for (name, flat) in moments {
                for spec in &stretch.tensors {
                    let offset = spec.offset - stretch.range.start;
                    visit(
                        name,
                        spec,
                        flat.view_mut().matrix_at(offset, 1, spec.elements()),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Leaves the gradients zero. `step` counts from one.
    pub fn update(
        &mut self,
        parameters: &mut Parameters,
        gradients: &mut Gradients,
        settings: &Settings,
        rate: f32,
        step: u64,
    ) -> Result<()> {
        let device = parameters.device().clone();
        let largest = LARGEST_GRADIENT_NORM;
        let clip = (settings.clips_gradient)
            .then(|| device.norm_factor(gradients.flat(), largest, largest));
        let (clip, (mut flat, mut flat_rounded)) = (clip.transpose()?, parameters.both_mut());
        for group in &mut self.groups {
            let (stretch, own_step) = (&group.stretch, step - group.frozen_steps);
            let rate = match group.frozen_steps {
                0 => rate,
                _ => rate * (own_step as f32 / THAWING_STEPS).min(1.0),
            };
            let (start, len) = (stretch.range.start, stretch.range.len());
            let weights = (
                flat.reborrow().matrix_at(start, 1, len),
                (flat_rounded.as_mut()).map(|flat| flat.reborrow().matrix_at(start, 1, len)),
            );
            let gradient = Scaled {
                values: gradients.along(stretch),
                factor: clip.as_ref().map(Tensor::view),
            };
            match &mut group.rule {
                Rule::Adam(adam) => adam.update(&device, weights, gradient, rate, own_step),
                Rule::Muon(muon) => muon.update(&device, stretch, weights, gradient, rate),
            }?;
        }
        Ok(())
    }
}
