use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::parallel::for_each_row;
use super::simd::exp;
use crate::{Activation, View, ViewMut};

/// Runs `$body` with `$curve` bound to the function that gives a value and its slope. Each kind
/// gets its own loop, so that it is vectorised.
macro_rules! with_curve {
    ($kind:expr, $curve:ident => $body:expr) => {
        with_curve!($kind, $curve, $body; Relu relu, Gelu gelu, GeluTanh gelu_tanh, Silu silu)
    };
    ($kind:expr, $curve:ident, $body:expr; $($variant:ident $function:ident),*) => {
        match $kind {
            $(Activation::$variant => {
                let $curve = $function;
                $body
            })*
        }
    };
}

#[inline(always)]
fn relu(x: f32) -> (f32, f32) {
    if x < 0.0 { (0.0, 0.0) } else { (x, 1.0) }
}

/// The normal tail is formula 7.1.26 of Abramowitz and Stegun, good to 1e-7.
#[inline(always)]
fn gelu(x: f32) -> (f32, f32) {
    let bell = exp(-0.5 * x * x);
    let t = 1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * x.abs());
    let mut series = 1.061_405_4;
    for coefficient in [-1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6] {
        series = t.mul_add(series, coefficient);
    }
    let tail = 0.5 * t * series * bell;
    let share = if x < 0.0 { tail } else { 1.0 - tail };
    let density = 0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI * bell;
    (x * share, share + x * density)
}

/// `x * sigmoid(inner)`, and its slope given that of `inner`.
#[inline(always)]
fn sigmoid_weighted(x: f32, inner: f32, inner_slope: f32) -> (f32, f32) {
    let share = 1.0 / (1.0 + exp(-inner));
    // As in `exp`, an exact zero keeps subnormal numbers out of later products.
    let share = if inner < -50.0 { 0.0 } else { share };
    (x * share, share + x * share * (1.0 - share) * inner_slope)
}

#[inline(always)]
fn gelu_tanh(x: f32) -> (f32, f32) {
    const CUBIC: f32 = 0.044_715;
    const SCALE: f32 = 2.0 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI;
    let inner = SCALE * x * (1.0 + CUBIC * x * x);
    sigmoid_weighted(x, inner, SCALE * (1.0 + 3.0 * CUBIC * x * x))
}

#[inline(always)]
fn silu(x: f32) -> (f32, f32) {
    sigmoid_weighted(x, x, 1.0)
}

pub fn activate(out: ViewMut, x: View, kind: Activation) {
    with_curve!(kind, curve => for_each_row(
        out,
        #[inline(always)]
        |row, out| {
            let (x, gate) = x.row(row).split_at(out.len());
            for (out, &x) in out.iter_mut().zip(x) {
                *out = curve(x).0;
            }
            for (out, gate) in out.iter_mut().zip(gate) {
                *out *= gate;
            }
        },
    ));
}

pub fn activate_backward(gradient: ViewMut, upstream: View, x: View, kind: Activation) {
    with_curve!(kind, curve => for_each_row(
        gradient,
        #[inline(always)]
        |row, gradient| {
            let upstream = upstream.row(row);
            let (x, gate) = x.row(row).split_at(upstream.len());
            let (of_x, of_gate) = gradient.split_at_mut(upstream.len());
            for ((of_x, &x), upstream) in of_x.iter_mut().zip(x).zip(upstream) {
                *of_x = upstream * curve(x).1;
            }
            for (of_x, gate) in of_x.iter_mut().zip(gate) {
                *of_x *= gate;
            }
            for ((of_gate, &x), upstream) in of_gate.iter_mut().zip(x).zip(upstream) {
                *of_gate = upstream * curve(x).0;
            }
        },
    ));
}
