//! Passes over flat parameters, gradients and moments.

use super::{parallel, simd};
use crate::{AdamStep, View, ViewMut};

/// A contiguous view as one row.
fn flatten(x: ViewMut) -> ViewMut {
    let len = x.rows() * x.cols();
    x.matrix_at(0, 1, len)
}

pub fn zero(x: ViewMut) {
    let len = x.rows() * x.cols();
    parallel::map(parallel::column_parts(flatten(x), len), |(_, mut part)| {
        part.row_mut(0).fill(0.0);
    });
}

pub fn blend(out: ViewMut, keep: f32, x: View, scale: f32) {
    if out.rows() > 1 {
        return parallel::for_each_row(
            out,
            #[inline(always)]
            |row, out| simd::blend(out, keep, x.row(row), scale),
        );
    }
    parallel::map(
        parallel::column_parts(out, x.cols()),
        #[inline(always)]
        |(cols, mut out)| {
            for row in 0..out.rows() {
                simd::blend(out.row_mut(row), keep, &x.row(row)[cols.clone()], scale);
            }
        },
    );
}

pub fn rescale_norm(x: ViewMut, floor: f32, target: f32) {
    /// Sums in f32 stay this short, so that millions of small squares are not rounded away.
    const RUN: usize = 4096;
    let mut x = flatten(x);
    let len = x.cols();
    let squares = parallel::map(
        parallel::column_parts(x.reborrow(), len),
        #[inline(always)]
        |(_, part)| {
            let mut total = 0.0;
            for run in part.view().row(0).chunks(RUN) {
                total += f64::from(simd::dot(run, run));
            }
            total
        },
    );
    let factor = target / (squares.iter().sum::<f64>().sqrt() as f32).max(floor);
    if factor != 1.0 {
        parallel::map(
            parallel::column_parts(x, len),
            #[inline(always)]
            |(_, mut part)| simd::scale(part.row_mut(0), factor),
        );
    }
}

pub fn adam(weights: ViewMut, moments: [ViewMut; 2], gradient: View, step: AdamStep) {
    let len = gradient.rows() * gradient.cols();
    let gradient = gradient.matrix_at(0, 1, len).row(0);
    let mut moments = moments.map(flatten);
    let parts = parallel::column_parts(flatten(weights), 4 * len).into_iter();
    let parts = parts.map(|(cols, weights)| {
        let moments = moments.each_mut().map(|rest| rest.take_cols(cols.len()));
        (&gradient[cols], weights, moments)
    });
    parallel::map(
        parts.collect(),
        #[inline(always)]
        |(gradient, mut weights, [mut first, mut second])| {
            let moments = first.row_mut(0).iter_mut().zip(second.row_mut(0));
            for ((weight, gradient), (m, v)) in
                weights.row_mut(0).iter_mut().zip(gradient).zip(moments)
            {
                *m = flush(step.beta1 * *m + (1.0 - step.beta1) * gradient);
                *v = flush(step.beta2 * *v + (1.0 - step.beta2) * gradient * gradient);
                let spread = (*v * step.second_correction).sqrt() + step.epsilon;
                *weight = *weight * step.keep - step.rate * *m / spread;
            }
        },
    );
}

/// The moments of unused tokens decay for ever; this stops them short of slow subnormal numbers.
#[inline(always)]
fn flush(x: f32) -> f32 {
    if x.abs() < 1e-30 { 0.0 } else { x }
}
