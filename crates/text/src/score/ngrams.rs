//! Counting the n-grams that two sequences share.

use std::array;
use std::ops::Add;

/// Numbers of n-grams of one length.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub hypothesis: usize,
    pub reference: usize,
    /// An n-gram matches at most as often as the reference has it.
    pub matched: usize,
}

/// The counts for each length from 1 to `ORDER`.
#[derive(Clone, Copy)]
pub(super) struct Overlap<const ORDER: usize>(pub [Counts; ORDER]);

impl<const ORDER: usize> Overlap<ORDER> {
    /// Bits a symbol, when `ORDER` of them are packed into one integer.
    const BITS: usize = 128 / ORDER;

    /// Symbols must be below `2^BITS - 1`.
    pub fn between(hypothesis: &[u32], reference: &[u32]) -> Self {
        let (hypothesis, reference) = (Self::windows(hypothesis), Self::windows(reference));
        Self(array::from_fn(|shorter| {
            let mut candidates = Self::ngrams(&reference, shorter + 1).peekable();
            let matched = Self::ngrams(&hypothesis, shorter + 1).filter(|ngram| {
                while candidates.next_if(|candidate| candidate < ngram).is_some() {}
                candidates.next_if_eq(ngram).is_some()
            });
            Counts {
                hypothesis: hypothesis.len().saturating_sub(shorter),
                reference: reference.len().saturating_sub(shorter),
                matched: matched.count(),
            }
        }))
    }

    /// The `ORDER` symbols from each position on, packed, with zeros past the end, and sorted.
    /// Their prefixes are then sorted too, so one sort serves every length.
    fn windows(symbols: &[u32]) -> Vec<u128> {
        let mut window = 0;
        let slide = |&symbol: &u32| {
            window = window >> Self::BITS | u128::from(symbol + 1) << (Self::BITS * (ORDER - 1));
            window
        };
        let mut windows: Vec<u128> = symbols.iter().rev().map(slide).collect();
        windows.sort_unstable();
        windows
    }

    fn ngrams(windows: &[u128], length: usize) -> impl Iterator<Item = u128> {
        let dropped = Self::BITS * (ORDER - length);
        let (kept, last_symbol) = (u128::MAX << dropped, ((1 << Self::BITS) - 1) << dropped);
        let complete = windows.iter().filter(move |&w| w & last_symbol != 0u128);
        complete.map(move |window| window & kept)
    }
}

impl<const ORDER: usize> Default for Overlap<ORDER> {
    fn default() -> Self {
        Self([Counts::default(); ORDER])
    }
}

impl<const ORDER: usize> Add for Overlap<ORDER> {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (sum, counts) in self.0.iter_mut().zip(other.0) {
            sum.hypothesis += counts.hypothesis;
            sum.reference += counts.reference;
            sum.matched += counts.matched;
        }
        self
    }
}
