//! Launches the kernels of `cuda/optimizer.cuh`.

use super::Cuda;
use super::arguments::{Matrix, arguments};
use super::launch::{Grid, Kernel, PACK, QUAD, type_name};
use crate::{AdamStep, AdamTensors, Dtype, Result, Scaled, View, ViewMut};

pub fn blend(cuda: &Cuda, out: ViewMut, keep: f32, x: View, scale: f32) -> Result<()> {
    blend_with(cuda, out, keep, Some((x, None)), scale)
}

pub fn scale_into(cuda: &Cuda, out: ViewMut, x: View, factor: View) -> Result<()> {
    blend_with(cuda, out, 0.0, Some((x, Some(factor))), 1.0)
}

pub fn zero(cuda: &Cuda, x: ViewMut) -> Result<()> {
    blend_with(cuda, x, 0.0, None, 0.0)
}

/// `x` comes with an optional factor on the device.
pub fn blend_with(
    cuda: &Cuda,
    mut out: ViewMut,
    keep: f32,
    x: Option<(View, Option<View>)>,
    scale: f32,
) -> Result<()> {
    let (mut x, factor) = x.map_or((None, None), |(x, factor)| (Some(x), factor));
    // As one row, an odd width does not break the alignment of the packs.
    if out.0.is_contiguous() && x.is_none_or(|x| x.0.is_contiguous()) {
        (out, x) = (out.flat(), x.map(View::flat));
    }
    let arguments = arguments! { out: out, x: x, factor: factor, keep: keep, scale: scale };
    let from = type_name(x.map_or(Dtype::F32, |x| x.0.dtype));
    let kernel = Kernel::new("blend", out.0.dtype).variant(from);
    // SAFETY: the fields of `Blend`.
    unsafe { cuda.launch(kernel, cuda.grid_over(out.view(), PACK), arguments) }
}

pub fn norm_factor(cuda: &Cuda, factor: ViewMut, x: View, floor: f32, target: f32) -> Result<()> {
    // One block adds up the sums of all the first kernel's, so they are few.
    let blocks = cuda.grid_over(x.flat(), 2 * PACK).blocks[0].min(2 * cuda.resident_blocks());
    let mut queue = cuda.queue();
    let sums = queue.scratch.take(blocks)?;
    let arguments = arguments! { x: x.flat(), sums: Matrix::new(sums, true) };
    // SAFETY: the fields of `SumSquares`, with room for a sum from each block.
    unsafe {
        queue.launch(
            Kernel::new("sum_squares", Dtype::F32),
            Grid::of(blocks),
            arguments,
        )
    }?;
    let arguments =
        arguments! { factor: factor, sums: Matrix::new(sums, false), floor: floor, target: target };
    // SAFETY: the fields of `NormFactor`.
    unsafe {
        queue.launch(
            Kernel::new("norm_factor", Dtype::F32),
            Grid::of(1),
            arguments,
        )
    }
}

pub fn nesterov(cuda: &Cuda, momentum: ViewMut, gradient: Scaled, beta: f32) -> Result<()> {
    let grid = cuda.grid_over(momentum.view().flat(), QUAD);
    let arguments = arguments! {
        momentum: momentum.flat(),
        gradient: gradient.values.flat(),
        factor: gradient.factor,
        beta: beta,
    };
    // SAFETY: the fields of `Nesterov`.
    unsafe { cuda.launch(Kernel::new("nesterov", Dtype::F32), grid, arguments) }
}

pub fn adam(cuda: &Cuda, tensors: AdamTensors, gradient: Scaled, step: AdamStep) -> Result<()> {
    let grid = cuda.grid_over(tensors.weights.view().flat(), QUAD);
    let [first, second] = tensors.moments.map(ViewMut::flat);
    let arguments = arguments! {
        weights: tensors.weights.flat(),
        first: first,
        second: second,
        gradient: gradient.values.flat(),
        factor: gradient.factor,
        rounded: tensors.rounded.map(ViewMut::flat),
        step: step,
    };
    // SAFETY: the fields of `Adam`.
    unsafe { cuda.launch(Kernel::new("adam", Dtype::F32), grid, arguments) }
}
