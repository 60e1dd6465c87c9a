//! Passes over flat parameters, gradients and moments.

use super::{parallel, simd};
use crate::{AdamStep, AdamTensors, Scaled, View, ViewMut};

pub fn zero(x: ViewMut) {
    let len = x.rows() * x.cols();
    parallel::map(parallel::column_parts(x.flat(), len), |(_, mut part)| {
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

pub fn scale_into(out: ViewMut, x: View, factor: View) {
    blend(out, 0.0, x, factor.row(0)[0]);
}

pub fn norm_factor(mut factor: ViewMut, x: View, floor: f32, target: f32) {
    /// Sums in f32 stay this short, so that millions of small squares are not rounded away.
    const RUN: usize = 4096;
    const RUNS_A_JOB: usize = 64;
    let squares = parallel::map(
        x.flat().row(0).chunks(RUN * RUNS_A_JOB).collect(),
        #[inline(always)]
        |part: &[f32]| {
            let mut total = 0.0;
            for run in part.chunks(RUN) {
                total += f64::from(simd::dot(run, run));
            }
            total
        },
    );
    factor.row_mut(0)[0] = target / (squares.iter().sum::<f64>().sqrt() as f32).max(floor);
}

/// The gradient's factor, and its parts for the threads, each with the same columns of `others`.
fn parts<'a, const N: usize>(
    gradient: Scaled<'a>,
    others: [ViewMut<'a>; N],
) -> (f32, Vec<(ViewMut<'a>, [ViewMut<'a>; N])>) {
    let (values, mut others) = (gradient.values.flat(), others.map(ViewMut::flat));
    let work = (N + 1) * values.cols();
    let parts = (parallel::column_parts(values, work).into_iter()).map(|(cols, part)| {
        (
            part,
            others.each_mut().map(|rest| rest.take_cols(cols.len())),
        )
    });
    (
        gradient.factor.map_or(1.0, |factor| factor.row(0)[0]),
        parts.collect(),
    )
}

pub fn nesterov<'a>(momentum: ViewMut<'a>, gradient: Scaled<'a>, beta: f32) {
    let (factor, parts) = parts(gradient, [momentum]);
    parallel::map(
        parts,
        #[inline(always)]
        |(mut gradient, [mut momentum])| {
            for (g, m) in gradient.row_mut(0).iter_mut().zip(momentum.row_mut(0)) {
                *m = beta * *m + factor * *g;
                *g = factor * *g + beta * *m;
            }
        },
    );
}

pub fn adam<'a>(tensors: AdamTensors<'a>, gradient: Scaled<'a>, step: AdamStep) {
    let [first, second] = tensors.moments;
    let (factor, parts) = parts(gradient, [tensors.weights, first, second]);
    parallel::map(
        parts,
        #[inline(always)]
        |(mut gradient, [mut weights, mut first, mut second])| {
            let moments = first.row_mut(0).iter_mut().zip(second.row_mut(0));
            for ((weight, gradient), (m, v)) in weights
                .row_mut(0)
                .iter_mut()
                .zip(gradient.row_mut(0))
                .zip(moments)
            {
                let gradient = factor * std::mem::take(gradient);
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
