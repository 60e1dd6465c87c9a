//! Which pairs are not fit to train on. `corpus check` and training both go by these rules.

use std::ops::Range;
use std::path::Path;

use blocks_text::{Hashes, spread};
use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::swap::{SwapFinder, are_swapped, differ};
use crate::{Corpus, Pairs, Result};

/// How many times longer one side may be than the corpus's usual ratio makes it.
const WILDEST_RATIO: f64 = 3.0;
/// Added to both lengths, in bytes, since short sentences differ the most.
const SLACK: f64 = 10.0;

/// The fingerprints of sentences: equal for lines that differ only in case, spacing or punctuation.
pub type Fingerprints = HashSet<u64>;

/// A pair has the first of these that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Empty,
    Overlap,
    Untranslated,
    WildRatios,
    Swapped,
    Duplicates,
}

impl Flaw {
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Overlap,
        Self::Untranslated,
        Self::WildRatios,
        Self::Swapped,
        Self::Duplicates,
    ];

    /// What such pairs do.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Empty => "have a blank side",
            Self::Overlap => "share a sentence with the dev or test set",
            Self::Untranslated => "have the same text on both sides",
            Self::WildRatios => "have one side far longer than the other",
            Self::Swapped => "have their sides swapped",
            Self::Duplicates => "repeat an earlier pair",
        }
    }

    /// Whether a user who knows better may train on such pairs.
    pub fn is_a_judgement(self) -> bool {
        self > Self::Overlap
    }
}

/// All the pairs of some corpora, and what is wrong with each.
pub struct Sifted {
    pub pairs: Pairs,
    /// Each pair's line in its file.
    pub lines: Vec<u32>,
    pub fingerprints: [Hashes; 2],
    pub flaws: Vec<Option<Flaw>>,
    /// The corpora whose source is in the target's language, and the other way round.
    pub swapped: Vec<Corpus>,
    /// See [`Read`](crate::Read).
    pub unpaired: usize,
}

impl Sifted {
    /// Much text lies in `dir`. `held_out` are the dev and test sentences.
    pub fn read(corpora: &[Corpus], held_out: &Fingerprints, dir: &Path) -> Result<Self> {
        let (mut lines, mut ranges, mut unpaired) = (Vec::new(), Vec::<Range<usize>>::new(), 0);
        let pairs = Pairs::collect(dir, |add| {
            for corpus in corpora {
                let start = lines.len();
                let read = corpus.for_each(|line, sides| {
                    lines.push(line as u32);
                    add(sides)
                });
                unpaired += read?.unpaired;
                ranges.push(start..lines.len());
            }
            Ok(())
        })?;
        let fingerprints = [pairs.0[0].fingerprints(dir)?, pairs.0[1].fingerprints(dir)?];
        let mut sifted = Self {
            pairs,
            lines,
            fingerprints,
            flaws: Vec::new(),
            swapped: Vec::new(),
            unpaired,
        };
        // Each corpus has its own usual ratio, and may be swapped as a whole.
        for (corpus, range) in corpora.iter().zip(ranges) {
            sifted.judge(corpus, range, held_out);
        }
        sifted.find_duplicates(dir)?;
        Ok(sifted)
    }

    fn judge(&mut self, corpus: &Corpus, range: Range<usize>, held_out: &Fingerprints) {
        const ENOUGH_BYTES: usize = 400_000;
        let (own, differ) = (self.pairs.select(range.clone()), differ(corpus.languages()));
        let some = own.0.each_ref().map(|side| side.spread(ENOUGH_BYTES));
        let (ratio, finder) = (usual_ratio(&own), SwapFinder::new(&some));
        if are_swapped(some, corpus.languages()) {
            self.swapped.push(corpus.clone());
        }
        let flaws = range.into_par_iter().map(|at| {
            let (sides, prints) = (
                self.pairs.get(at),
                self.fingerprints.each_ref().map(|side| side[at]),
            );
            let stretch = (sides[0].len() as f64 * ratio + SLACK) / (sides[1].len() as f64 + SLACK);
            match () {
                _ if sides.contains(&"") => Some(Flaw::Empty),
                _ if prints.iter().any(|side| held_out.contains(side)) => Some(Flaw::Overlap),
                _ if differ && prints[0] == prints[1] => Some(Flaw::Untranslated),
                _ if stretch.max(stretch.recip()) > WILDEST_RATIO => Some(Flaw::WildRatios),
                _ => (differ && finder.is_swapped(sides)).then_some(Flaw::Swapped),
            }
        });
        let flaws: Vec<_> = flaws.collect();
        self.flaws.extend(flaws);
    }

    /// Pairs that differ in case or punctuation are not the same: they teach those.
    fn find_duplicates(&mut self, dir: &Path) -> Result<()> {
        let hashes = Hashes::of(self.pairs.count(), dir, |at| {
            let [source, target] = self.pairs.get(at).map(str::as_bytes);
            xxh3_64_with_seed(target, xxh3_64(source))
        })?;
        for (flaw, is_repeat) in self.flaws.iter_mut().zip(hashes.repeats()) {
            *flaw = flaw.or(is_repeat.then_some(Flaw::Duplicates));
        }
        Ok(())
    }

    /// The places of the pairs with this flaw, or with none.
    pub fn with(&self, flaw: Option<Flaw>) -> impl Iterator<Item = usize> + Clone {
        (0..self.flaws.len()).filter(move |&at| self.flaws[at] == flaw)
    }
}

/// The median of a target's bytes for each of its source's.
fn usual_ratio(pairs: &Pairs) -> f64 {
    const ENOUGH_PAIRS: usize = 10_000;
    let some = spread(pairs.count(), pairs.count(), ENOUGH_PAIRS).map(|at| pairs.get(at));
    let whole = some.filter(|sides| !sides.contains(&""));
    let mut ratios =
        Vec::from_iter(whole.map(|[source, target]| target.len() as f64 / source.len() as f64));
    ratios.sort_by(f64::total_cmp);
    ratios
        .get(ratios.len() / 2)
        .map_or(1.0, |median| median.clamp(0.2, 5.0))
}
