//! Word precision (the BDLM paper's equation 1): the share of a word's occurrences in the
//! references that the translations have too, averaged over words.

use std::collections::BTreeMap;

use serde::Serialize;

use super::mean;
use crate::{fold, tidy, words};

/// A word is rare if the training text has it fewer times than this.
pub const RARE_BELOW: u64 = 10;
/// The fewest training occurrences of each group: two groups to a power of ten.
pub const FREQUENCY_GROUPS: [u64; 8] = [0, 1, 3, RARE_BELOW, 30, 100, 300, 1000];

/// How each word of some references fared, by its folded form.
pub struct WordMatches(BTreeMap<String, Tally>);

#[derive(Default)]
struct Tally {
    in_references: usize,
    matched: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Precision {
    /// From 0 to 100.
    pub precision: f64,
    /// How many different words it is the mean of.
    pub words: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct FrequencyGroup {
    /// One of [`FREQUENCY_GROUPS`].
    pub least_occurrences: u64,
    #[serde(flatten)]
    pub precision: Precision,
}

fn count_words(line: &str) -> BTreeMap<String, usize> {
    let (folded, mut counts) = (fold(&tidy(line)), BTreeMap::new());
    for word in words(&folded) {
        *counts.entry(folded[word].to_owned()).or_default() += 1;
    }
    counts
}

impl WordMatches {
    /// Of each hypothesis with its reference. Several runs' translations of one test set give the
    /// mean of their precisions.
    pub fn new<'a>(pairs: impl Iterator<Item = [&'a str; 2]>) -> Self {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for [hypothesis, reference] in pairs.map(|pair| pair.map(count_words)) {
            for (word, count) in reference {
                let written = hypothesis.get(&word).copied().unwrap_or(0);
                let tally = tallies.entry(word).or_default();
                tally.in_references += count;
                tally.matched += count.min(written);
            }
        }
        Self(tallies)
    }

    /// `None` if the references have no word that `counts`.
    pub fn precision(&self, counts: impl Fn(&str) -> bool) -> Option<Precision> {
        let tallies = self.0.iter().filter(|(word, _)| counts(word));
        let shares = Vec::from_iter(
            tallies.map(|(_, tally)| 100.0 * tally.matched as f64 / tally.in_references as f64),
        );
        (!shares.is_empty()).then(|| Precision {
            words: shares.len(),
            precision: mean(shares.into_iter()),
        })
    }

    /// The groups that have a word, the rarest first. `occurrences` are those in training.
    pub fn by_frequency(&self, occurrences: impl Fn(&str) -> u64) -> Vec<FrequencyGroup> {
        let group_of = |word: &str| {
            let count = occurrences(word);
            FREQUENCY_GROUPS.into_iter().rfind(|&least| least <= count)
        };
        let group = |least_occurrences| {
            Some(FrequencyGroup {
                least_occurrences,
                precision: self.precision(|word| group_of(word) == Some(least_occurrences))?,
            })
        };
        FREQUENCY_GROUPS.into_iter().filter_map(group).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// the: 2 of 3. cat: 1 of 2, since a surplus in one sentence makes up for no other. saw: 1 of 1.
    /// dog and a: 0 of 1.
    fn example() -> WordMatches {
        let pairs = [
            ["The cat, the CAT saw", "the cat saw the dog"],
            ["dog", "The cat!"],
            ["", "a"],
        ];
        WordMatches::new(pairs.into_iter())
    }

    #[test]
    fn each_word_counts_once_and_matches_are_clipped_in_each_sentence() {
        let all = example().precision(|_| true).unwrap();
        assert_eq!(all.words, 5);
        assert!((all.precision - (200.0 / 3.0 + 50.0 + 100.0) / 5.0).abs() < 1e-9);
        assert_eq!(example().precision(|word| word == "mouse"), None);
    }

    #[test]
    fn groups_start_at_their_least_count() {
        let groups = example().by_frequency(|word| match word {
            "the" => 50_000,
            "cat" | "a" => 10,
            "saw" => 9,
            _ => 0,
        });
        let figures = groups.iter().map(|group| {
            let Precision { precision, words } = group.precision;
            (group.least_occurrences, words, precision.round())
        });
        assert_eq!(
            Vec::from_iter(figures),
            [(0, 1, 0.0), (3, 1, 100.0), (10, 2, 25.0), (1000, 1, 67.0)]
        );
    }

    #[test]
    fn chinese_is_compared_by_words() {
        let matches = WordMatches::new([["我们喜欢音", "我们喜欢音乐。"]].into_iter());
        let of = |word: &str| matches.precision(|it| it == word).map(|it| it.precision);
        assert_eq!([of("喜欢"), of("音乐")], [Some(100.0), Some(0.0)]);
    }
}
