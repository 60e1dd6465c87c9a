use super::Bench;
use crate::{AdamStep, AdamTensors, Dtype, Result, Scaled};

const LENGTHS: [usize; 2] = [21, 70_001];

pub fn blend(bench: &Bench) -> Result<()> {
    let (device, dtypes) = (bench.device, [Dtype::F32, bench.device.activation_dtype()]);
    for (rows, cols) in [(1, LENGTHS[1]), (9, 37)] {
        for (to, from) in dtypes
            .into_iter()
            .flat_map(|to| dtypes.map(|from| (to, from)))
        {
            let (mut out, wide) = (
                bench.random(rows, cols, to)?,
                bench.random(rows, cols + 3, from)?,
            );
            let (x, plain) = (
                wide.view().slice_cols(3..cols + 3),
                wide.plain.narrow(1, 3, cols)?,
            );
            device.blend(out.ours.view_mut(), 0.5, x, -2.0)?;
            bench.compare(&out.ours, &(out.plain.affine(0.5, 0.0)? - &plain * 2.0)?)?;
            device.zero(out.ours.view_mut())?;
            device.blend(out.ours.view_mut(), 1.0, x, 1.0)?;
            bench.compare(&out.ours, &plain)?;
            let mut fresh = bench.poisoned(rows, cols)?;
            device.blend(fresh.view_mut(), 0.0, x, 1.0)?;
            bench.compare(&fresh, &plain)?;
        }
    }
    Ok(())
}

pub fn norm_factor(bench: &Bench) -> Result<()> {
    // The short vector's norm is under the floor, and the long one's over it.
    for len in LENGTHS {
        let (x, mut out) = (bench.floats(1, len)?, bench.poisoned(1, len)?);
        let found = bench.device.norm_factor(x.view(), 50.0, 3.0)?;
        bench
            .device
            .scale_into(out.view_mut(), x.view(), found.view())?;
        let squares = x
            .plain
            .to_dtype(candle_core::DType::F64)?
            .sqr()?
            .sum_all()?;
        let factor = 3.0 / squares.to_scalar::<f64>()?.sqrt().max(50.0);
        bench.compare(&out, &x.plain.affine(factor, 0.0)?)?;
    }
    Ok(())
}

pub fn nesterov(bench: &Bench) -> Result<()> {
    for len in LENGTHS {
        let (mut momentum, mut gradient) = (bench.floats(1, len)?, bench.floats(1, len)?);
        let half = bench.twin(vec![0.5], 1, Dtype::F32)?;
        let scaled = Scaled {
            values: gradient.ours.view_mut(),
            factor: Some(half.view()),
        };
        bench
            .device
            .nesterov(momentum.ours.view_mut(), scaled, 0.75)?;
        let g = gradient.plain.affine(0.5, 0.0)?;
        let m = (momentum.plain.affine(0.75, 0.0)? + &g)?;
        bench.compare(&momentum.ours, &m)?;
        bench.compare(&gradient.ours, &(g + m * 0.75)?)?;
    }
    Ok(())
}

pub fn adam(bench: &Bench) -> Result<()> {
    let step = AdamStep {
        rate: 0.5,
        beta1: 0.75,
        beta2: 0.875,
        second_correction: 2.0,
        epsilon: 0.125,
        keep: 0.9375,
    };
    for len in LENGTHS {
        let (mut weights, mut gradient) = (bench.floats(1, len)?, bench.floats(1, len)?);
        let mut first = bench.floats(1, len)?;
        let squares = bench
            .floats(1, len)?
            .plain
            .sqr()?
            .flatten_all()?
            .to_vec1()?;
        let mut second = bench.twin(squares, len, Dtype::F32)?;
        let (half, mut rounded) = (
            bench.twin(vec![0.5], 1, Dtype::F32)?,
            bench.poisoned(1, len)?,
        );
        let rounds = bench.device.activation_dtype() == Dtype::Bf16;
        let tensors = AdamTensors {
            weights: weights.ours.view_mut(),
            rounded: rounds.then(|| rounded.view_mut()),
            moments: [first.ours.view_mut(), second.ours.view_mut()],
        };
        let scaled = Scaled {
            values: gradient.ours.view_mut(),
            factor: Some(half.view()),
        };
        bench.device.adam(tensors, scaled, step)?;
        let g = gradient.plain.affine(0.5, 0.0)?;
        let m = (first.plain.affine(0.75, 0.0)? + &g * 0.25)?;
        let v = (second.plain.affine(0.875, 0.0)? + g.sqr()? * 0.125)?;
        let change = ((&m * 0.5)? / ((&v * 2.0)?.sqrt()? + 0.125)?)?;
        bench.compare(&first.ours, &m)?;
        bench.compare(&second.ours, &v)?;
        let expected = (weights.plain.affine(0.9375, 0.0)? - change)?;
        bench.compare(&weights.ours, &expected)?;
        bench.compare(&gradient.ours, &g.zeros_like()?)?;
        if rounds {
            bench.compare(&rounded, &expected)?;
        }
    }
    Ok(())
}
