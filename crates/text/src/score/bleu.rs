//! BLEU (Papineni et al. 2002), with NIST's exponential smoothing.

use std::collections::HashMap;

use super::ngrams::Overlap;
use super::words::{BleuTokenizer, words};

pub(super) const ORDER: usize = 4;

pub(super) fn overlap(
    hypothesis: &str,
    reference: &str,
    tokenizer: BleuTokenizer,
) -> Overlap<ORDER> {
    let lines = [hypothesis, reference].map(|line| tokenizer.separate(line));
    let mut ids = HashMap::with_capacity(64);
    let [hypothesis, reference] = lines.each_ref().map(|line| {
        let number = |word| {
            let next = ids.len() as u32;
            *ids.entry(word).or_insert(next)
        };
        words(line).map(number).collect::<Vec<u32>>()
    });
    Overlap::between(&hypothesis, &reference)
}

pub(super) struct Bleu {
    pub score: f64,
    pub precisions: [f64; ORDER],
    pub brevity_penalty: f64,
}

impl Bleu {
    pub fn new(Overlap(orders): &Overlap<ORDER>) -> Self {
        let words = orders[0];
        let brevity_penalty = if words.hypothesis < words.reference {
            (1.0 - words.reference as f64 / words.hypothesis as f64).exp()
        } else {
            1.0
        };
        let mut smoothed_matches = 1.0;
        let precisions = orders.map(|counts| {
            if words.matched == 0 || counts.hypothesis == 0 {
                return 0.0;
            }
            let matches = if counts.matched == 0 {
                smoothed_matches /= 2.0;
                smoothed_matches
            } else {
                counts.matched as f64
            };
            100.0 * matches / counts.hypothesis as f64
        });
        let product: f64 = precisions.iter().map(|percent| percent / 100.0).product();
        Self {
            score: 100.0 * brevity_penalty * product.powf(1.0 / ORDER as f64),
            precisions,
            brevity_penalty,
        }
    }
}
