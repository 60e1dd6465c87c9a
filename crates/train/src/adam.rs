//! Adam, with the cross-connection paper's constants.

use blocks_kernels::{AdamStep, AdamTensors, Device, Result, Scaled, Tensor, ViewMut};

const BETA1: f32 = 0.9;
const BETA2: f32 = 0.997;
const EPSILON: f32 = 1e-9;

/// The optimiser of one stretch of the flat weights.
pub(crate) struct Adam {
    weight_decay: f32,
    pub moments: [Tensor; 2],
}

impl Adam {
    pub fn new(device: &Device, len: usize, weight_decay: f32) -> Result<Self> {
        Ok(Self {
            moments: [device.zeros(1, len)?, device.zeros(1, len)?],
            weight_decay,
        })
    }

    /// Leaves the gradient zero. `step` counts from one.
    pub fn update(
        &mut self,
        device: &Device,
        (weights, rounded): (ViewMut, Option<ViewMut>),
        gradient: Scaled,
        rate: f32,
        step: u64,
    ) -> Result<()> {
        let bias = |beta: f32| (1.0 - f64::from(beta).powf(step as f64)) as f32;
        let settings = AdamStep {
            rate: rate / bias(BETA1),
            beta1: BETA1,
            beta2: BETA2,
            second_correction: bias(BETA2).recip(),
            epsilon: EPSILON,
            keep: 1.0 - rate * self.weight_decay,
        };
        let moments = self.moments.each_mut().map(Tensor::view_mut);
        device.adam(
            AdamTensors {
                weights,
                rounded,
                moments,
            },
            gradient,
            settings,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected values are from `torch.optim.AdamW` with the same constants.
    #[test]
    fn two_steps_equal_pytorch() {
        let device = Device::cpu();
        let (mut weights, mut gradients) =
            (device.zeros(1, 3).unwrap(), device.zeros(1, 3).unwrap());
        device.write(weights.view_mut(), &[1.0, -2.0, 0.5]).unwrap();
        let mut adam = Adam::new(&device, 3, 0.1).unwrap();
        for (step, values) in [(1, [0.3, -0.1, 0.0]), (2, [-0.2, -0.4, 0.05])] {
            device.write(gradients.view_mut(), &values).unwrap();
            let gradient = Scaled {
                values: gradients.view_mut(),
                factor: None,
            };
            adam.update(&device, (weights.view_mut(), None), gradient, 0.1, step)
                .unwrap();
        }
        let expected = [0.866645, -1.772801, 0.415674];
        for (found, expected) in device.read(weights.view()).unwrap().iter().zip(expected) {
            assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
        }
    }
}
