//! What reads a row of logits: the loss, and the best next tokens.

use super::{parallel, simd, zero_filler};
use crate::{CrossEntropy, Indices, View, ViewMut};

pub fn cross_entropy(
    mut losses: ViewMut,
    mut logits: ViewMut,
    targets: &Indices,
    loss: CrossEntropy,
) {
    zero_filler(logits.reborrow(), targets.count());
    let logits = logits.take_rows(targets.count());
    let targets = targets.tensor.view().id_row(0);
    let (rows, vocabulary) = (logits.rows(), logits.cols());
    let (on_target, on_each) = (1.0 - loss.smoothing, loss.smoothing / vocabulary as f32);
    let parts = parallel::row_parts(logits, 3 * rows * vocabulary).into_iter();
    let parts = parts.map(|(first, band)| (first, losses.take_rows(band.rows()), band));
    parallel::map(
        parts.collect(),
        #[inline(always)]
        |(first, mut losses, mut band)| {
            for at in 0..band.rows() {
                let (logits, target) = (band.row_mut(at), targets[first + at] as usize);
                let (peak, sum, chosen) = (simd::max(logits), simd::sum(logits), logits[target]);
                let total = match loss.gradient_scale {
                    None => simd::sum_of([logits], |[x]| simd::exp(x - peak)),
                    Some(scale) => {
                        let total = simd::exponentiate(logits, peak);
                        let (factor, offset) = (scale / total, scale * on_each);
                        for x in logits.iter_mut() {
                            *x = *x * factor - offset;
                        }
                        logits[target] -= scale * on_target;
                        total
                    }
                };
                let log_total = peak + total.ln();
                let smoothed = log_total - on_target * chosen - on_each * sum;
                losses
                    .row_mut(at)
                    .copy_from_slice(&[smoothed, log_total - chosen]);
            }
        },
    );
}

pub fn top_k(mut tokens: ViewMut, scores: ViewMut, logits: View, penalty: View) {
    /// Logits that are ruled out together when none beats the worst candidate.
    const RUN: usize = 64;
    let (k, penalty) = (scores.cols(), penalty.row(0));
    let parts = parallel::row_parts(scores, 3 * logits.rows() * logits.cols()).into_iter();
    let parts = parts.map(|(first, band)| (first, tokens.take_rows(band.rows()), band));
    parallel::map(
        parts.collect(),
        #[inline(always)]
        |(first, mut tokens, mut scores)| {
            for at in 0..scores.rows() {
                let logits = logits.row(first + at);
                let (tokens, scores) = (tokens.id_row_mut(at), scores.row_mut(at));
                tokens.fill(0);
                scores.fill(f32::NEG_INFINITY);
                for (run, (logits, penalty)) in
                    logits.chunks(RUN).zip(penalty.chunks(RUN)).enumerate()
                {
                    let values = logits
                        .iter()
                        .zip(penalty)
                        .map(|(logit, penalty)| logit + penalty);
                    let worst = scores[k - 1];
                    if !values
                        .clone()
                        .fold(false, |any, value| any | (value > worst))
                    {
                        continue;
                    }
                    for (offset, value) in values.enumerate() {
                        if value > scores[k - 1] {
                            insert(tokens, scores, (run * RUN + offset) as u32, value);
                        }
                    }
                }
                let peak = simd::max(logits);
                let log_total = peak + simd::sum_of([logits], |[x]| simd::exp(x - peak)).ln();
                for score in scores {
                    *score -= log_total;
                }
            }
        },
    );
}

/// Puts a candidate in its place in a sorted list, pushing the worst out.
#[inline(always)]
fn insert(tokens: &mut [u32], scores: &mut [f32], token: u32, score: f32) {
    let mut place = scores.len() - 1;
    while place > 0 && scores[place - 1] < score {
        (tokens[place], scores[place]) = (tokens[place - 1], scores[place - 1]);
        place -= 1;
    }
    (tokens[place], scores[place]) = (token, score);
}
