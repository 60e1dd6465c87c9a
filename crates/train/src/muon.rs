//! Muon: momentum, with each matrix's update made nearly orthogonal.

use blocks_kernels::{Device, Operand, Result, Tensor, ViewMut};
use blocks_model::Stretch;

const MOMENTUM: f32 = 0.95;
const NEWTON_SCHULZ_STEPS: usize = 5;
/// Each step maps a singular value `s` to `a s + b s³ + c s⁵`, which pulls it towards one.
const QUINTIC: [f32; 3] = [3.4445, -4.775, 2.0315];
/// The size of an element's update, which matches Adam's so that the two share a learning rate.
const UPDATE_SIZE: f32 = 0.2;

/// The optimiser of one stretch of the layers' matrices.
pub(crate) struct Muon {
    weight_decay: f32,
    pub momentum: Tensor,
}

impl Muon {
    pub fn new(device: &Device, len: usize, weight_decay: f32) -> Result<Self> {
        Ok(Self {
            weight_decay,
            momentum: device.zeros(1, len)?,
        })
    }

    /// `directions` comes as the gradients, and is used up.
    pub fn update(
        &mut self,
        device: &Device,
        stretch: &Stretch,
        mut weights: ViewMut,
        mut directions: ViewMut,
        rate: f32,
    ) -> Result<()> {
        device.blend(self.momentum.view_mut(), MOMENTUM, directions.view(), 1.0)?;
        // Nesterov's form: look one step ahead.
        device.blend(directions.reborrow(), 1.0, self.momentum.view(), MOMENTUM)?;

        let mut jobs = Vec::new();
        let mut taken = stretch.range.start;
        for spec in &stretch.tensors {
            let gap = spec.offset - taken;
            taken = spec.offset + spec.elements();
            let [weights, direction] = [
                weights.take_cols(gap + spec.elements()),
                directions.take_cols(gap + spec.elements()),
            ]
            .map(|window| window.matrix_at(gap, spec.rows, spec.cols));
            jobs.push((weights, direction));
        }
        let keep = 1.0 - rate * self.weight_decay;
        let update = |(weights, direction): (ViewMut, ViewMut)| {
            let longer = weights.rows().max(weights.cols()) as f32;
            let orthogonal = orthogonalize(device, direction)?;
            device.blend(
                weights,
                keep,
                orthogonal.view(),
                -rate * UPDATE_SIZE * longer.sqrt(),
            )
        };
        device.run_jobs(jobs, update).into_iter().collect()
    }
}

fn orthogonalize(device: &Device, mut direction: ViewMut) -> Result<Tensor> {
    let (rows, cols, [a, b, c]) = (direction.rows(), direction.cols(), QUINTIC);
    let side = rows.min(cols);
    let [mut x, mut next] = [
        device.activations(rows, cols)?,
        device.activations(rows, cols)?,
    ];
    let [mut gram, mut factor] = [
        device.activations(side, side)?,
        device.activations(side, side)?,
    ];
    device.rescale_norm(direction.reborrow(), 1e-12, 1.0)?;
    device.blend(x.view_mut(), 0.0, direction.view(), 1.0)?;
    for _ in 0..NEWTON_SCHULZ_STEPS {
        // The Gram matrix is taken on the shorter side, where it is cheaper.
        let wide: Operand = if rows <= cols {
            x.view().into()
        } else {
            x.view().transposed()
        };
        device.matmul(gram.view_mut(), 0.0, wide, wide.transposed(), 1.0)?;
        device.blend(factor.view_mut(), 0.0, gram.view(), b)?;
        device.matmul(factor.view_mut(), 1.0, gram.view(), gram.view(), c)?;
        let (left, right) = if rows <= cols {
            (&factor, &x)
        } else {
            (&x, &factor)
        };
        device.blend(next.view_mut(), 0.0, x.view(), a)?;
        device.matmul(next.view_mut(), 1.0, left.view(), right.view(), 1.0)?;
        std::mem::swap(&mut x, &mut next);
    }
    Ok(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected values are from NumPy: the quintic, five times, on the singular values of an SVD.
    #[test]
    fn wide_and_tall_matrices_keep_their_singular_vectors() {
        let device = Device::cpu();
        let values = [1.0, 2.0, -1.0, 0.5, -3.0, 0.25];
        for ((rows, cols), expected) in [
            (
                (2, 3),
                [0.78675, 0.29765, -0.54753, 0.54072, -0.69264, -0.20808],
            ),
            (
                (3, 2),
                [0.30245, 0.66787, -0.31001, 0.17074, -0.92625, 0.09293],
            ),
        ] {
            let mut direction = device.zeros(rows, cols).unwrap();
            device.write(direction.view_mut(), &values).unwrap();
            let found = orthogonalize(&device, direction.view_mut()).unwrap();
            for (found, expected) in device.read(found.view()).unwrap().iter().zip(expected) {
                assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
            }
        }
    }
}
