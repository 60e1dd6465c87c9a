//! Launches the kernels of `cuda/norm.cuh`. In a recording, a norm and the end of the sublayer
//! before it become one kernel, and so do their backward passes.

use super::Cuda;
use super::arguments::{Arguments, arguments};
use super::launch::{BLOCK, Grid, Kernel, PACK, WARP};
use crate::{Norm, NormGradients, Result, View, ViewMut};

const ANY_ROW: &str = "0";
const BACKWARD_BLOCK: usize = 2 * BLOCK;

/// How many packs of a row a lane holds; see `Row`.
fn packs(x: View, arguments: &Arguments) -> &'static str {
    match x.cols().div_ceil(WARP * PACK) {
        _ if arguments.has_broken_packs => ANY_ROW,
        ..=1 => "1",
        2 => "2",
        3..=4 => "4",
        _ => ANY_ROW,
    }
}

/// The fields of `NormInput`.
fn input(x: View, settings: Norm) -> Result<Arguments> {
    Ok(
        arguments! { x: x, gain: settings.gain, centered: settings.centered, epsilon: settings.epsilon },
    )
}

pub fn norm(cuda: &Cuda, out: ViewMut, x: View, settings: Norm) -> Result<()> {
    let norm = arguments! { input: input(x, settings)?, out: out, shift: settings.shift };
    let (packs, mut queue) = (packs(x, &norm), cuda.queue());
    let (name, arguments) = match (packs != ANY_ROW).then(|| queue.take_back("epilogue", x)) {
        Some(Some(epilogue)) => (
            "epilogue_then_norm",
            arguments! { epilogue: epilogue, norm: norm },
        ),
        _ => ("norm", norm),
    };
    let kernel = Kernel::new(name, x.0.dtype).variant(packs);
    // SAFETY: the fields of `EpilogueThenNorm`, or of `Norm`.
    unsafe { queue.launch(kernel, Grid::of_warps(x.rows(), BLOCK), arguments) }
}

pub fn norm_backward(
    cuda: &Cuda,
    gradients: NormGradients,
    upstream: View,
    x: View,
    settings: Norm,
) -> Result<()> {
    let arguments = arguments! {
        input: input(x, settings)?,
        upstream: upstream,
        of_x: gradients.input,
        earlier: gradients.accumulate.then(|| gradients.input.view()),
        of_gain: gradients.gain,
        of_shift: gradients.shift,
    };
    let kernel = Kernel::new("norm_backward", x.0.dtype).variant(packs(x, &arguments));
    // SAFETY: the fields of `NormBackward`.
    unsafe { cuda.launch(kernel, Grid::of_warps(x.rows(), BACKWARD_BLOCK), arguments) }
}

/// Adds an `EpilogueBackward` with no ReLU to the kernel that wrote its `upstream`, if it can.
pub fn join_backward(cuda: &Cuda, upstream: View, epilogue: &Arguments) -> Result<bool> {
    let (packs, mut queue) = (packs(upstream, epilogue), cuda.queue());
    let Some(Some(norm)) = (packs != ANY_ROW).then(|| queue.take_back("norm_backward", upstream))
    else {
        return Ok(false);
    };
    let kernel = Kernel::new("norm_then_epilogue_backward", upstream.0.dtype).variant(packs);
    let arguments = arguments! { norm: norm, epilogue: *epilogue };
    // SAFETY: the fields of `NormThenEpilogueBackward`.
    unsafe {
        queue.launch(
            kernel,
            Grid::of_warps(upstream.rows(), BACKWARD_BLOCK),
            arguments,
        )
    }?;
    Ok(true)
}
