use super::epilogue::add_partial_sums;
use super::{parallel, simd};
use crate::{Norm, NormGradients, View, ViewMut};

/// Writes `x` standardised to `out`, and returns the factor that scaled it.
#[inline(always)]
fn standardize(out: &mut [f32], x: &[f32], norm: Norm) -> f32 {
    let share = 1.0 / x.len() as f32;
    let mean = if norm.centered {
        simd::sum(x) * share
    } else {
        0.0
    };
    let variance = simd::sum_of([x], |[x]| (x - mean) * (x - mean)) * share;
    let factor = 1.0 / (variance + norm.epsilon).sqrt();
    for (out, x) in out.iter_mut().zip(x) {
        *out = (x - mean) * factor;
    }
    factor
}

pub fn norm(out: ViewMut, x: View, norm: Norm) {
    parallel::for_each_row(
        out,
        #[inline(always)]
        |row, out| {
            standardize(out, x.row(row), norm);
            for (out, gain) in out.iter_mut().zip(norm.gain.row(0)) {
                *out *= gain;
            }
            if let Some(shift) = norm.shift {
                simd::add_scaled(out, shift.row(0), 1.0);
            }
        },
    );
}

pub fn norm_backward(gradients: NormGradients, upstream: View, x: View, norm: Norm) {
    let (cols, gain) = (x.cols(), norm.gain.row(0));
    let keep = if gradients.accumulate { 1.0 } else { 0.0 };
    let sums = parallel::map(
        parallel::row_parts(gradients.input, 2 * x.rows() * cols),
        #[inline(always)]
        |(first, mut band)| {
            let [mut of_gain, mut of_shift, mut standard] = [(); 3].map(|()| vec![0.0; cols]);
            for at in 0..band.rows() {
                let upstream = upstream.row(first + at);
                let factor = standardize(&mut standard, x.row(first + at), norm);
                simd::add_scaled(&mut of_shift, upstream, 1.0);
                for ((of_gain, upstream), x) in of_gain.iter_mut().zip(upstream).zip(&standard) {
                    *of_gain += upstream * x;
                }
                // The input's gradient is the scaled upstream, less its mean and its part along x.
                let total = if norm.centered {
                    simd::dot(upstream, gain)
                } else {
                    0.0
                };
                let along = simd::sum_of([upstream, gain, &standard], |[u, g, x]| u * g * x);
                let (mean, along) = (total / cols as f32, along / cols as f32);
                for ((x, upstream), gain) in standard.iter_mut().zip(upstream).zip(gain) {
                    *x = upstream * gain - mean - *x * along;
                }
                simd::blend(band.row_mut(at), keep, &standard, factor);
            }
            [of_gain, of_shift]
        },
    );
    add_partial_sums(gradients.gain, sums.iter().map(|[of_gain, _]| of_gain));
    add_partial_sums(gradients.shift, sums.iter().map(|[_, of_shift]| of_shift));
}
