//! Paired bootstrap resampling (Koehn 2004): whether a gain in BLEU could be the luck of the test set.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Options;
use super::bleu::{self, Bleu};
use super::ngrams::Overlap;

const RESAMPLES: usize = 1000;

/// What BLEU counts in each of one run's translations.
pub struct Matches(Vec<Overlap<{ bleu::ORDER }>>);

impl Matches {
    /// Of each hypothesis with its reference.
    pub fn new<'a>(pairs: impl Iterator<Item = [&'a str; 2]>, options: Options) -> Self {
        let count = |pair: [&str; 2]| {
            let [hypothesis, reference] = pair.map(|line| options.cased(line));
            bleu::overlap(&hypothesis, &reference, options.tokenizer)
        };
        Self(pairs.map(count).collect())
    }

    fn bleu(&self, sentences: &[usize]) -> f64 {
        let sum = (sentences.iter()).fold(Overlap::default(), |sum, &at| sum + self.0[at]);
        Bleu::new(&sum).score
    }
}

/// Two systems on one test set. Each has a run for every seed, and scores their mean.
pub struct Contest<'a> {
    pub baseline: Vec<&'a Matches>,
    pub system: Vec<&'a Matches>,
}

impl Contest<'_> {
    fn gain(&self, sentences: &[usize]) -> f64 {
        let mean = |runs: &[&Matches]| mean(runs.iter().map(|run| run.bleu(sentences)));
        mean(&self.system) - mean(&self.baseline)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    /// The system's BLEU less the baseline's.
    pub bleu: f64,
    /// Where 95% of the resampled gains lie.
    pub interval: [f64; 2],
    /// As sacreBLEU's `--paired-bs` gives it.
    pub p_value: f64,
}

impl Gain {
    pub fn is_significant(&self) -> bool {
        self.p_value < 0.05
    }
}

/// The mean gain over the contests, each of whose test sets is resampled apart. `None` if there is
/// nothing to compare, or if the runs of a contest differ in their number of sentences.
pub fn paired_bootstrap(contests: &[Contest]) -> Option<Gain> {
    let size = |contest: &Contest| {
        let size = contest
            .baseline
            .first()
            .and(contest.system.first())?
            .0
            .len();
        let mut runs = contest.baseline.iter().chain(&contest.system);
        (size > 0 && runs.all(|run| run.0.len() == size)).then_some(size)
    };
    let sizes: Vec<usize> = contests.iter().map(size).collect::<Option<_>>()?;
    sizes.first()?;
    let mean_gain = |draw: &mut dyn FnMut(usize) -> Vec<usize>| {
        mean((contests.iter().zip(&sizes)).map(|(contest, &size)| contest.gain(&draw(size))))
    };
    let resample = |number: usize| {
        let mut random = ChaCha8Rng::seed_from_u64(number as u64);
        mean_gain(&mut |size| (0..size).map(|_| random.random_range(0..size)).collect())
    };
    let observed = mean_gain(&mut |size| (0..size).collect());
    let mut gains: Vec<f64> = (0..RESAMPLES).into_par_iter().map(resample).collect();
    gains.sort_by(f64::total_cmp);

    let centre = mean(gains.iter().map(|gain| gain.abs()));
    // Unlike sacreBLEU this counts ties, so that a system does not differ significantly from itself.
    let as_large = (gains.iter()).filter(|gain| gain.abs() - centre >= observed.abs());
    let tail = RESAMPLES / 40;
    Some(Gain {
        bleu: observed,
        interval: [gains[tail], gains[RESAMPLES - 1 - tail]],
        p_value: (as_large.count() + 1) as f64 / (RESAMPLES + 1) as f64,
    })
}

pub fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 40 sentences, the first `right` are perfect and the others have a wrong word.
    fn run(right: usize) -> Matches {
        let hypothesis = |at| {
            if at < right {
                "a b c d e f"
            } else {
                "a b c d x f"
            }
        };
        Matches::new(
            (0..40).map(|at| [hypothesis(at), "a b c d e f"]),
            Options::default(),
        )
    }

    fn gain(baseline: &[&Matches], system: &[&Matches]) -> Option<Gain> {
        paired_bootstrap(&[Contest {
            baseline: baseline.to_vec(),
            system: system.to_vec(),
        }])
    }

    #[test]
    fn only_a_gain_on_many_sentences_is_significant() {
        let [none, one, half] = [0, 1, 20].map(run);
        let [same, slight, clear] = [&none, &one, &half].map(|it| gain(&[&none], &[it]).unwrap());
        assert_eq!((same.bleu, same.p_value), (0.0, 1.0));
        assert!(slight.bleu > 0.0 && !slight.is_significant(), "{slight:?}");
        assert!(
            clear.is_significant() && (clear.interval[0]..clear.interval[1]).contains(&clear.bleu)
        );
        let of_two_seeds = gain(&[&none], &[&none, &half]).unwrap();
        assert!((of_two_seeds.bleu - clear.bleu / 2.0).abs() < 1e-9);
    }

    #[test]
    fn runs_on_other_sentences_are_not_compared() {
        let short = Matches::new([["a", "a"]].into_iter(), Options::default());
        assert_eq!(
            [gain(&[&run(0)], &[&short]), gain(&[], &[&short])],
            [None, None]
        );
    }
}
