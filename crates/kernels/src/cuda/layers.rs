//! Launches the kernels of `cuda/layers.cuh`.

use super::arguments::{Matrix, arguments};
use super::launch::{BLOCK, Grid, Kernel, PACK};
use super::{Cuda, norm};
use crate::{Activation, Epilogue, EpilogueBackward, Indices, Result, View, ViewMut};

pub fn embed(
    cuda: &Cuda,
    out: ViewMut,
    keep: f32,
    table: View,
    ids: &Indices,
    scale: f32,
) -> Result<()> {
    let arguments = arguments! {
        out: out,
        table: table,
        ids: ids.tensor.view(),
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
        table: table,
        upstream: upstream,
        ids: ids.tensor.view(),
        scale: scale,
    };
    let kernel = Kernel::new("embed_backward", upstream.0.dtype);
    // SAFETY: the fields of `EmbedBackward`.
    unsafe { cuda.launch(kernel, cuda.grid_over(upstream, 1), arguments) }
}

pub fn epilogue(cuda: &Cuda, x: ViewMut, settings: Epilogue) -> Result<()> {
    let arguments = arguments! {
        x: x,
        residual: settings.residual,
        bias: settings.bias,
        dropout: settings.dropout,
        relu: settings.relu,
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
        gradient: if changes { Matrix::new(gradient.0, true) } else { Matrix::default() },
        upstream: backward.upstream.unwrap_or(gradient.view()),
        relu_output: backward.relu_output,
        bias_gradient: backward.bias_gradient,
        dropout: backward.dropout,
    };
    if let Some(upstream) = backward.upstream.filter(|_| backward.relu_output.is_none())
        && norm::join_backward(cuda, upstream, &arguments)?
    {
        return Ok(());
    }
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
fn split_gate(x: View, cols: usize) -> (View, Option<View>) {
    let gate = (x.cols() > cols).then(|| x.slice_cols(cols..x.cols()));
    (x.slice_cols(0..cols), gate)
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
    let (x, gate) = split_gate(x, out.cols());
    let arguments = arguments! {
        out: out,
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
    mut gradient: ViewMut,
    upstream: View,
    x: View,
    kind: Activation,
) -> Result<()> {
    let (x, gate) = split_gate(x, upstream.cols());
    let arguments = arguments! {
        of_x: gradient.take_cols(upstream.cols()),
        of_gate: gate.map(|_| gradient),
        upstream: upstream,
        x: x,
        gate: gate,
        kind: number(kind),
    };
    let kernel = Kernel::new("activate_backward", upstream.0.dtype);
    // SAFETY: the fields of `ActivateBackward`.
    unsafe { cuda.launch(kernel, cuda.grid_over(upstream, PACK), arguments) }
}
