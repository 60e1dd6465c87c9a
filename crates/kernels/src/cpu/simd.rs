//! Row arithmetic written so that the compiler vectorises it. All of it is inlined into
//! [`vectorized`], which compiles it once for each instruction set and picks one at run time.

/// Sums run in this many lanes on every processor, so their rounding does not depend on it.
pub const LANES: usize = 16;
pub type Lanes = [f32; LANES];

#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

pub fn instruction_set() -> &'static str {
    match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(_) => "NEON",
        _ => "no wide vectors",
    }
}

/// Folds the lanes in halves: four vector steps instead of fifteen scalar ones.
#[inline(always)]
pub fn fold_lanes(lanes: Lanes, join: impl Fn(f32, f32) -> f32) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|i| join(lanes[i], lanes[i + 8]));
    let four: [f32; 4] = std::array::from_fn(|i| join(eight[i], eight[i + 4]));
    join(join(four[0], four[2]), join(four[1], four[3]))
}

/// Folds `step` over rows of equal length, lane by lane, then joins the lanes.
#[inline(always)]
fn reduce<const N: usize>(
    rows: [&[f32]; N],
    start: f32,
    step: impl Fn(f32, [f32; N]) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let len = rows[0].len();
    let chunks: [&[Lanes]; N] = std::array::from_fn(|n| &rows[n].as_chunks().0[..len / LANES]);
    let mut lanes = [start; LANES];
    for values in (0..len / LANES).map(|chunk| chunks.map(|row| &row[chunk])) {
        for (lane, total) in lanes.iter_mut().enumerate() {
            *total = step(*total, std::array::from_fn(|n| values[n][lane]));
        }
    }
    // Without the barrier, the narrow steps of the fold make the compiler narrow the loop too.
    let mut total = fold_lanes(std::hint::black_box(lanes), join);
    for values in (len - len % LANES..len).map(|at| rows.map(|row| row[at])) {
        total = step(total, values);
    }
    total
}

/// The sum over columns of `term` of the rows' values.
#[inline(always)]
pub fn sum_of<const N: usize>(rows: [&[f32]; N], term: impl Fn([f32; N]) -> f32) -> f32 {
    reduce(
        rows,
        0.0,
        |total, values| total + term(values),
        |a, b| a + b,
    )
}

#[inline(always)]
pub fn sum(row: &[f32]) -> f32 {
    sum_of([row], |[x]| x)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_of([a, b], |[a, b]| a * b)
}

/// One instruction, where `f32::max` takes several to treat NaN.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn max(row: &[f32]) -> f32 {
    reduce(
        [row],
        f32::NEG_INFINITY,
        |most, [x]| larger(most, x),
        larger,
    )
}

/// `out += scale * x`
#[inline(always)]
pub fn add_scaled(out: &mut [f32], x: &[f32], scale: f32) {
    for (out, x) in out.iter_mut().zip(x) {
        *out += scale * x;
    }
}

/// `out = keep * out + scale * x`, not reading `out` if `keep` is zero.
#[inline(always)]
pub fn blend(out: &mut [f32], keep: f32, x: &[f32], scale: f32) {
    if keep == 0.0 {
        for (out, x) in out.iter_mut().zip(x) {
            *out = scale * x;
        }
    } else {
        for (out, x) in out.iter_mut().zip(x) {
            *out = keep * *out + scale * x;
        }
    }
}

#[inline(always)]
pub fn scale(row: &mut [f32], factor: f32) {
    for x in row {
        *x *= factor;
    }
}

/// `e^x` within 3e-7 of its value. Very negative `x` gives exactly zero, which keeps subnormal
/// numbers, slow on many processors, out of later products.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    // Adding this leaves a float's nearest integer, biased as an exponent, in its low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let x = if x > 87.0 { 87.0 } else { x };
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = rest.mul_add(series, coefficient);
    }
    let value = series * f32::from_bits(rounded.to_bits() << 23);
    if x < -50.0 { 0.0 } else { value }
}

/// Replaces `row` by `e^(row - peak)`, and returns the sum.
#[inline(always)]
pub fn exponentiate(row: &mut [f32], peak: f32) -> f32 {
    for x in row.iter_mut() {
        *x = exp(*x - peak);
    }
    sum(row)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_follows_the_standard_library() {
        for x in (-4_900..8_000).map(|hundredths| hundredths as f32 / 100.0) {
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 4e-7, "at {x}");
        }
        assert_eq!(super::exp(f32::NEG_INFINITY), 0.0);
        assert!(super::exp(f32::NAN).is_nan());
    }
}
