//! From a batch's gradients to new weights.

use blocks_model::{Gradients, Parameters, TensorKind};

use crate::adam::Adam;
use crate::muon::Muon;
use crate::{OptimizerKind, Result, Settings};

const LARGEST_GRADIENT_NORM: f32 = 1.0;

pub(crate) struct Optimizer {
    muon: Option<Muon>,
    adams: Vec<Adam>,
}

impl Optimizer {
    pub fn new(parameters: &Parameters, settings: &Settings) -> Result<Self> {
        let (device, layout, decay) = (
            parameters.device(),
            parameters.layout(),
            settings.weight_decay,
        );
        let adam = |kind, decay| Adam::new(device, layout.range_of(kind), decay);
        let mut adams = vec![
            adam(TensorKind::Table, decay)?,
            adam(TensorKind::Vector, 0.0)?,
        ];
        let muon = match settings.optimizer {
            OptimizerKind::Muon => Some(Muon::new(device, layout, decay)?),
            OptimizerKind::Adam => {
                adams.push(adam(TensorKind::Matrix, decay)?);
                None
            }
        };
        Ok(Self { muon, adams })
    }

    /// Leaves the gradients zero. `step` counts from one.
    pub fn update(
        &mut self,
        parameters: &mut Parameters,
        gradients: &mut Gradients,
        rate: f32,
        step: u64,
    ) -> Result<()> {
        let device = parameters.device().clone();
        device.rescale_norm(
            gradients.flat_mut(),
            LARGEST_GRADIENT_NORM,
            LARGEST_GRADIENT_NORM,
        )?;
        parameters.update(|layout, mut weights| {
            for adam in &mut self.adams {
                adam.update(&device, weights.reborrow(), gradients.flat(), rate, step)?;
            }
            if let Some(muon) = &mut self.muon {
                muon.update(&device, layout, weights, gradients.flat_mut(), rate)?;
            }
            Ok(())
        })?;
        Ok(device.zero(gradients.flat_mut())?)
    }
}
