//! chrF (Popović 2015): the F-score of character n-grams, spaces left out.

use super::ngrams::{Counts, Overlap};
use super::words::is_space;

pub(super) const ORDER: usize = 6;
/// How much more recall weighs than precision.
const BETA: f64 = 2.0;

pub(super) fn overlap(hypothesis: &str, reference: &str) -> Overlap<ORDER> {
    let [hypothesis, reference] = [hypothesis, reference].map(|line| {
        let mut characters = Vec::with_capacity(line.len());
        characters.extend(line.chars().filter(|&c| !is_space(c)).map(u32::from));
        characters
    });
    let mut overlap = Overlap::between(&hypothesis, &reference);
    // sacreBLEU does not hold n-grams against a hypothesis when the reference is too short for any.
    for counts in overlap.0.iter_mut().filter(|counts| counts.reference == 0) {
        counts.hypothesis = 0;
    }
    overlap
}

pub(super) fn score(Overlap(orders): &Overlap<ORDER>) -> f64 {
    if orders[0].matched == 0 {
        return 0.0;
    }
    let present: Vec<&Counts> = orders.iter().filter(|c| c.hypothesis > 0).collect();
    let mean_share = |total: fn(&Counts) -> usize| {
        let shares = present.iter().map(|c| c.matched as f64 / total(c) as f64);
        shares.sum::<f64>() / present.len() as f64
    };
    let (precision, recall) = (mean_share(|c| c.hypothesis), mean_share(|c| c.reference));
    let weight = BETA * BETA;
    100.0 * (1.0 + weight) * precision * recall / (weight * precision + recall)
}
