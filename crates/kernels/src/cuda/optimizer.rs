//! Launches the kernels of `cuda/optimizer.cuh`.

use super::arguments::{Matrix, arguments, flat};
use super::launch::{Grid, Kernel, PACK, QUAD, type_name};
use super::{Cuda, lock};
use crate::{AdamStep, Dtype, Result, View, ViewMut};

pub fn blend(cuda: &Cuda, out: ViewMut, keep: f32, x: View, scale: f32) -> Result<()> {
    if out.0.is_contiguous() && x.0.is_contiguous() {
        let x = flat(x);
        return blend_with(cuda, out.matrix_at(0, 1, x.cols()), keep, Some(x), scale);
    }
    blend_with(cuda, out, keep, Some(x), scale)
}

/// `out = keep * out`
pub fn scale(cuda: &Cuda, out: ViewMut, keep: f32) -> Result<()> {
    blend_with(cuda, out, keep, None, 0.0)
}

fn blend_with(cuda: &Cuda, out: ViewMut, keep: f32, x: Option<View>, scale: f32) -> Result<()> {
    let arguments = arguments! {
        out: Matrix::written(&out)?,
        x: Matrix::optional(x)?,
        keep: keep,
        scale: scale,
    };
    let from = type_name(x.map_or(Dtype::F32, |x| x.0.dtype));
    let kernel = Kernel::new("blend", out.0.dtype).variant(from);
    // SAFETY: the fields of `Blend`.
    unsafe { cuda.launch(kernel, cuda.grid_over(out.view(), PACK), arguments) }
}

pub fn rescale_norm(cuda: &Cuda, x: ViewMut, floor: f32, target: f32) -> Result<()> {
    let x = flat(x.view());
    // Each block of the second kernel reads the sums of all the first's, so they are few.
    let blocks = cuda.grid_over(x, QUAD).blocks[0].min(2 * cuda.resident_blocks());
    let (x, grid, mut scratch) = (Matrix::of(x)?, Grid::of(blocks), lock(&cuda.scratch));
    let sums = scratch.reserve(&cuda.gpu, blocks * size_of::<f32>())?;
    let arguments = arguments! { x: x, sums: sums };
    // SAFETY: the fields of `SumSquares`, with room for a sum from each block.
    unsafe { cuda.launch(Kernel::new("sum_squares", Dtype::F32), grid, arguments) }?;
    let arguments = arguments! { x: x, sums: sums, floor: floor, target: target };
    // SAFETY: the fields of `RescaleNorm`.
    unsafe { cuda.launch(Kernel::new("rescale_norm", Dtype::F32), grid, arguments) }
}

pub fn adam(
    cuda: &Cuda,
    weights: ViewMut,
    moments: [ViewMut; 2],
    gradient: View,
    step: AdamStep,
) -> Result<()> {
    let arguments = arguments! {
        weights: Matrix::of(flat(weights.view()))?,
        first: Matrix::of(flat(moments[0].view()))?,
        second: Matrix::of(flat(moments[1].view()))?,
        gradient: Matrix::of(flat(gradient))?,
        step: step,
    };
    let grid = cuda.grid_over(flat(gradient), QUAD);
    // SAFETY: the fields of `Adam`.
    unsafe { cuda.launch(Kernel::new("adam", Dtype::F32), grid, arguments) }
}
