use candle_core::{DType, Tensor as Plain};

use super::{Bench, Twin, log_softmax, plain_ids};
use crate::{CrossEntropy, Dtype, Indices, Result};

const SHAPES: [(usize, usize); 3] = [(3, 21), (19, 4003), (2, 250_002)];

/// The largest vocabulary's are spread wide and lie far below zero, as GPT-2's do.
fn logits(bench: &Bench, rows: usize, vocabulary: usize, dtype: Dtype) -> Result<Twin> {
    let (spread, mean) = if vocabulary > 50_000 {
        (6.0, -100.0)
    } else {
        (1.0, 0.0)
    };
    bench.mapped(rows, vocabulary, dtype, |x| spread * x + mean)
}

pub fn cross_entropy(bench: &Bench) -> Result<()> {
    const FILLER: usize = 1;
    for (rows, vocabulary) in SHAPES {
        let (mut logits, targets) = (
            logits(
                bench,
                rows + FILLER,
                vocabulary,
                bench.device.activation_dtype(),
            )?,
            bench.ids(rows, vocabulary),
        );
        let surprise = log_softmax(&logits.plain.narrow(0, 0, rows)?)?.neg()?;
        let plain = surprise.gather(&plain_ids(&targets)?.unsqueeze(1)?, 1)?;
        let mean = surprise.to_dtype(DType::F64)?.mean_keepdim(1)?;
        let smoothed = ((&plain * 0.75)? + mean.to_dtype(DType::F32)? * 0.25)?;
        let targets = Indices::new(bench.device, &targets)?;
        for gradient_scale in [None, Some(0.5)] {
            let mut losses = bench.floats(rows, 2)?.ours;
            let settings = CrossEntropy {
                smoothing: 0.25,
                gradient_scale,
            };
            (bench.device).cross_entropy(
                losses.view_mut(),
                logits.ours.view_mut(),
                &targets,
                settings,
            )?;
            bench.compare(&losses, &Plain::cat(&[&smoothed, &plain], 1)?)?;
        }
        let gradients = (smoothed.sum_all()? * 0.5)?.backward()?;
        bench.compare(&logits.ours, logits.gradient(&gradients))?;
    }
    Ok(())
}

pub fn top_k(bench: &Bench) -> Result<()> {
    for ((rows, vocabulary), k) in SHAPES.into_iter().zip([2, 10, 5]) {
        let logits = logits(bench, rows, vocabulary, Dtype::F32)?;
        let ban = |token| {
            if token % 3 == 0 {
                f32::NEG_INFINITY
            } else {
                0.0
            }
        };
        let penalty = bench.twin((0..vocabulary).map(ban).collect(), vocabulary, Dtype::F32)?;
        let found = bench.device.top_k(logits.view(), penalty.view(), k)?;
        let scores = log_softmax(&logits.plain)?.broadcast_add(&penalty.plain)?;
        for (found, scores) in found.chunks(k).zip(scores.to_vec2::<f32>()?) {
            let mut ranked: Vec<usize> = (0..vocabulary).collect();
            ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            for (found, token) in found.iter().zip(ranked) {
                let is_right = f32::from(found.token as usize == token);
                bench.compare_values(&[found.log_probability * is_right], &[scores[token]]);
            }
        }
    }
    Ok(())
}
