//! Launches the kernels of `cuda/layers.cuh` and `cuda/norm.cuh`.

use super::Cuda;
use super::arguments::{Argument, Matrix, address, arguments};
use super::launch::{BLOCK, Grid, Kernel, PACK};
use crate::{
    Activation, Epilogue, EpilogueBackward, Indices, Norm, NormGradients, Result, View, ViewMut,
};

pub fn embed(
    cuda: &Cuda,
    out: ViewMut,
    keep: f32,
    table: View,
    ids: &Indices,
    scale: f32,
) -> Result<()> {
    let arguments = arguments! {
        out: Matrix::written(&out)?,
        table: Matrix::of(table)?,
        ids: address(&ids.tensor),
        keep: keep,
        scale: scale,
    };
    let grid = cuda.grid_over(out.view(), PACK);
    // SAFETY: the fields of `Embed`.
    unsafe { cuda.launch(Kernel::new("embed", out.0.dtype), grid, arguments) }
}

pub fn embed_backward(
    cuda: &Cuda,
    table: ViewMut,
    upstream: View,
    ids: &Indices,
    scale: f32,
) -> Result<()> {
    let arguments = arguments! {
        table: Matrix::written(&table)?,
        upstream: Matrix::of(upstream)?,
        ids: address(&ids.tensor),
        scale: scale,
    };
    let kernel = Kernel::new("embed_backward", upstream.0.dtype);
    // SAFETY: the fields of `EmbedBackward`.
    unsafe { cuda.launch(kernel, cuda.grid_over(upstream, 1), arguments) }
}

pub fn epilogue(cuda: &Cuda, x: ViewMut, settings: Epilogue) -> Result<()> {
    let arguments = arguments! {
        x: Matrix::written(&x)?,
        residual: Matrix::optional(settings.residual)?,
        bias: Matrix::optional(settings.bias)?,
        dropout: settings.dropout,
        relu: i32::from(settings.relu),
    };
    let grid = cuda.grid_over(x.view(), PACK);
    // SAFETY: the fields of `Epilogue`.
    unsafe { cuda.launch(Kernel::new("epilogue", x.0.dtype), grid, arguments) }
}

pub fn epilogue_backward(cuda: &Cuda, gradient: ViewMut, backward: EpilogueBackward) -> Result<()> {
    /// The columns that a block goes down.
    const STRIP: usize = 64;
    let changes = backward.upstream.is_some()
        || backward.relu_output.is_some()
        || backward.dropout.is_active();
    if !changes && backward.bias_gradient.is_none() {
        return Ok(());
    }
    let arguments = arguments! {
        gradient: Matrix::optional(changes.then_some(gradient.view()))?,
        upstream: Matrix::of(backward.upstream.unwrap_or(gradient.view()))?,
        relu_output: Matrix::optional(backward.relu_output)?,
        bias_gradient: Matrix::optionally_written(&backward.bias_gradient)?,
        dropout: backward.dropout,
    };
    // More blocks to a strip than fill the GPU would only add atomics.
    let strips = gradient.cols().div_ceil(STRIP);
    let bands = gradient.rows().div_ceil(BLOCK * PACK / STRIP);
    let grid = Grid {
        blocks: [
            strips,
            bands.min((cuda.resident_blocks() / strips.max(1)).max(1)),
        ],
        threads: BLOCK,
    };
    // SAFETY: the fields of `EpilogueBackward`.
    unsafe {
        cuda.launch(
            Kernel::new("epilogue_backward", gradient.0.dtype),
            grid,
            arguments,
        )
    }
}

/// The first `cols` columns, and the gate if there are more.
fn split_gate(x: View, cols: usize) -> Result<(Matrix, Matrix)> {
    let gate = (x.cols() > cols).then(|| x.slice_cols(cols..x.cols()));
    Ok((Matrix::of(x.slice_cols(0..cols))?, Matrix::optional(gate)?))
}

/// Its place in the kernels' enum.
fn number(kind: Activation) -> i32 {
    match kind {
        Activation::Relu => 0,
        Activation::Gelu => 1,
        Activation::GeluTanh => 2,
        Activation::Silu => 3,
    }
}

pub fn activate(cuda: &Cuda, out: ViewMut, x: View, kind: Activation) -> Result<()> {
    let (x, gate) = split_gate(x, out.cols())?;
    let arguments = arguments! {
        out: Matrix::written(&out)?,
        x: x,
        gate: gate,
        kind: number(kind),
    };
    let grid = cuda.grid_over(out.view(), PACK);
    // SAFETY: the fields of `Activate`.
    unsafe { cuda.launch(Kernel::new("activate", out.0.dtype), grid, arguments) }
}

pub fn activate_backward(
    cuda: &Cuda,
    gradient: ViewMut,
    upstream: View,
    x: View,
    kind: Activation,
) -> Result<()> {
    let (of_x, of_gate) = split_gate(gradient.view(), upstream.cols())?;
    let (x, gate) = split_gate(x, upstream.cols())?;
    let arguments = arguments! {
        of_x: of_x,
        of_gate: of_gate,
        upstream: Matrix::of(upstream)?,
        x: x,
        gate: gate,
        kind: number(kind),
    };
    let kernel = Kernel::new("activate_backward", upstream.0.dtype);
    // SAFETY: the fields of `ActivateBackward`.
    unsafe { cuda.launch(kernel, cuda.grid_over(upstream, PACK), arguments) }
}

/// The fields of `NormInput`.
fn norm_input(x: View, settings: Norm) -> Result<impl Argument> {
    Ok(arguments! {
        x: Matrix::of(x)?,
        gain: Matrix::of(settings.gain)?,
        centered: i32::from(settings.centered),
        epsilon: settings.epsilon,
    })
}

pub fn norm(cuda: &Cuda, out: ViewMut, x: View, settings: Norm) -> Result<()> {
    let arguments = arguments! {
        input: norm_input(x, settings)?,
        out: Matrix::written(&out)?,
        shift: Matrix::optional(settings.shift)?,
    };
    let grid = Grid::of_warps(x.rows(), BLOCK);
    // SAFETY: the fields of `Norm`.
    unsafe { cuda.launch(Kernel::new("norm", x.0.dtype), grid, arguments) }
}

pub fn norm_backward(
    cuda: &Cuda,
    gradients: NormGradients,
    upstream: View,
    x: View,
    settings: Norm,
) -> Result<()> {
    let arguments = arguments! {
        input: norm_input(x, settings)?,
        upstream: Matrix::of(upstream)?,
        of_x: Matrix::written(&gradients.input)?,
        of_gain: Matrix::optionally_written(&gradients.gain)?,
        of_shift: Matrix::optionally_written(&gradients.shift)?,
        keep: f32::from(gradients.accumulate),
    };
    let grid = Grid::of_warps(x.rows(), 2 * BLOCK);
    // SAFETY: the fields of `NormBackward`.
    unsafe { cuda.launch(Kernel::new("norm_backward", x.0.dtype), grid, arguments) }
}
