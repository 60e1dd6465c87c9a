//! Muon: momentum, with each matrix's update made nearly orthogonal.

use blocks_kernels::{Device, Operand, Product, Result, Scaled, Tensor, View, ViewMut};
use blocks_model::Stretch;

const MOMENTUM: f32 = 0.95;
const NEWTON_SCHULZ_STEPS: usize = 5;
/// Each step maps a singular value `s` to `a s + b s³ + c s⁵`, which pulls it towards one.
const QUINTIC: [f32; 3] = [3.4445, -4.775, 2.0315];
/// The size of an element's update, which matches Adam's so that the two share a learning rate.
const UPDATE_SIZE: f32 = 0.2;
/// One matrix does not fill a GPU, so those of one shape go together, up to so many elements.
const LARGEST_GPU_STACK: usize = 1 << 24;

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

    /// Leaves the gradient zero.
    pub fn update(
        &mut self,
        device: &Device,
        stretch: &Stretch,
        (mut weights, rounded): (ViewMut, Option<ViewMut>),
        gradient: Scaled,
        rate: f32,
    ) -> Result<()> {
        let Scaled {
            values: mut directions,
            factor,
        } = gradient;
        let gradient = Scaled {
            values: directions.reborrow(),
            factor,
        };
        device.nesterov(self.momentum.view_mut(), gradient, MOMENTUM)?;

        let largest = if device.is_gpu() {
            LARGEST_GPU_STACK
        } else {
            0
        };
        let mut stacks: Vec<(Vec<ViewMut>, Vec<View>)> = Vec::new();
        let (mut rest, mut taken) = (weights.reborrow(), stretch.range.start);
        for spec in &stretch.tensors {
            let gap = spec.offset - std::mem::replace(&mut taken, spec.offset + spec.elements());
            let matrix = rest
                .take_cols(gap + spec.elements())
                .matrix_at(gap, spec.rows, spec.cols);
            let direction = directions.view().matrix_at(
                spec.offset - stretch.range.start,
                spec.rows,
                spec.cols,
            );
            let has_room = |stack: &[View]| {
                (stack[0].rows(), stack[0].cols()) == (spec.rows, spec.cols)
                    && (stack.len() + 1) * spec.elements() <= largest
            };
            match stacks.iter_mut().find(|stack| has_room(&stack.1)) {
                Some(stack) => {
                    stack.0.push(matrix);
                    stack.1.push(direction);
                }
                None => stacks.push((vec![matrix], vec![direction])),
            }
        }
        let keep = 1.0 - rate * self.weight_decay;
        let update = |(matrices, directions): (Vec<ViewMut>, Vec<View>)| {
            let (orthogonal, rows) = (orthogonalize(device, &directions)?, directions[0].rows());
            let scale = -rate * UPDATE_SIZE * (rows.max(directions[0].cols()) as f32).sqrt();
            matrices
                .into_iter()
                .enumerate()
                .try_for_each(|(at, matrix)| {
                    device.blend(
                        matrix,
                        keep,
                        orthogonal.view().slice_rows(at * rows..(at + 1) * rows),
                        scale,
                    )
                })
        };
        device
            .run_jobs(stacks, update)
            .into_iter()
            .collect::<Result<()>>()?;
        if let Some(rounded) = rounded {
            device.blend(rounded, 0.0, weights.view(), 1.0)?;
        }
        device.zero(directions)
    }
}

/// Takes matrices of one shape, and returns them one under another.
fn orthogonalize(device: &Device, directions: &[View]) -> Result<Tensor> {
    let (count, rows, cols) = (directions.len(), directions[0].rows(), directions[0].cols());
    let (side, [a, b, c]) = (rows.min(cols), QUINTIC);
    let stack = |rows, cols| device.activations(count * rows, cols);
    let [mut x, mut next] = [stack(rows, cols)?, stack(rows, cols)?];
    let [mut gram, mut factor] = [stack(side, side)?, stack(side, side)?];
    let mut rest = x.view_mut();
    for &direction in directions {
        let to_unit_norm = device.norm_factor(direction, 1e-12, 1.0)?;
        device.scale_into(rest.take_rows(rows), direction, to_unit_norm.view())?;
    }
    for _ in 0..NEWTON_SCHULZ_STEPS {
        // The Gram matrix is taken on the shorter side, where it is cheaper.
        let wide: Operand = if rows <= cols {
            x.view().into()
        } else {
            x.view().transposed()
        };
        device.multiply(
            gram.view_mut(),
            Product {
                count,
                ..Product::of(wide, wide.transposed())
            },
        )?;
        let square = Product {
            count,
            start: Some(gram.view()),
            keep: b,
            scale: c,
            ..Product::of(gram.view(), gram.view())
        };
        device.multiply(factor.view_mut(), square)?;
        let (left, right) = if rows <= cols {
            (&factor, &x)
        } else {
            (&x, &factor)
        };
        let product = Product {
            count,
            start: Some(x.view()),
            keep: a,
            ..Product::of(left.view(), right.view())
        };
        device.multiply(next.view_mut(), product)?;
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
            let found = orthogonalize(&device, &[direction.view()]).unwrap();
            for (found, expected) in device.read(found.view()).unwrap().iter().zip(expected) {
                assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
            }
        }
    }
}
