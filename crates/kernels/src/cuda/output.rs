//! Launches the kernels of `cuda/output.cuh`.

use super::Cuda;
use super::arguments::arguments;
use super::launch::{Grid, Kernel};
use crate::{CrossEntropy, Dtype, Indices, Result, View, ViewMut};

pub fn cross_entropy(
    cuda: &Cuda,
    losses: ViewMut,
    logits: ViewMut,
    targets: &Indices,
    loss: CrossEntropy,
) -> Result<()> {
    let arguments = arguments! {
        losses: losses,
        logits: logits,
        targets: targets.tensor.view(),
        smoothing: loss.smoothing,
        gradient_scale: loss.gradient_scale.unwrap_or(0.0),
        wants_gradient: loss.gradient_scale.is_some(),
    };
    let kernel = Kernel::new("cross_entropy", logits.0.dtype);
    // SAFETY: the fields of `CrossEntropy`.
    unsafe { cuda.launch(kernel, Grid::of(logits.rows()), arguments) }
}

pub fn top_k(
    cuda: &Cuda,
    tokens: ViewMut,
    scores: ViewMut,
    logits: View,
    penalty: View,
) -> Result<()> {
    let arguments = arguments! {
        tokens: tokens,
        scores: scores,
        logits: logits,
        penalty: penalty,
    };
    let kernel = Kernel::new("top_k", Dtype::F32);
    // SAFETY: the fields of `TopK`.
    unsafe { cuda.launch(kernel, Grid::of(logits.rows()), arguments) }
}
