//! A run's training, dev and test pairs.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use blocks_corpus::{Corpus, Fingerprints, Flaw, Pairs, Sifted};
use blocks_text::{Hashes, Pair};

use super::files::{has_blank_side, swapped};
use super::flags::Corpora;
use super::{BitextArgs, Cache, Seen, dev_share, pair_fingerprints, read_scored_pairs};
use crate::ui;

pub struct Bitext {
    pub train: Pairs,
    /// Of the training pairs' sources, and of their targets.
    pub fingerprints: [Hashes; 2],
    pub dev: Vec<Pair>,
    /// With those that have a blank side, since every line counts in a score. Empty if there is no test set.
    pub test: Vec<Pair>,
}

pub fn sentences_of<'a>(sets: impl IntoIterator<Item = &'a Vec<Pair>>) -> Fingerprints {
    sets.into_iter()
        .flat_map(|pairs| pair_fingerprints(pairs))
        .flatten()
        .collect()
}

impl Bitext {
    /// `seen` is what the encoder and the decoder were pre-trained on. With no training corpus
    /// there are no training pairs, and there may be no dev pairs.
    pub fn read(corpora: Corpora, args: &BitextArgs, cache: &Cache, seen: &Seen) -> Result<Self> {
        let read =
            |corpus: Option<Corpus>| corpus.as_ref().map_or(Ok(Vec::new()), read_scored_pairs);
        let (mut dev, test) = (read(corpora.dev)?, read(corpora.test)?);
        dev.retain(|pair| !has_blank_side(pair));
        let sifted = Sifted::read(&corpora.train, &sentences_of([&dev, &test]), &cache.scratch)?;
        let mut chosen = Choice {
            sifted,
            kept: Vec::new(),
        };
        if !corpora.train.is_empty() {
            chosen.apply_rules(&corpora.train, args.keep_all_pairs)?;
            if dev.is_empty() {
                dev = chosen.hold_out_dev(seen)?;
            }
            args.max_pairs
                .into_iter()
                .for_each(|most| chosen.cut_to(most));
        }
        let Choice { sifted, kept } = chosen;
        let of_side = |side: usize| {
            Hashes::of(kept.len(), &cache.scratch, |at| {
                sifted.fingerprints[side][kept[at] as usize]
            })
        };
        Ok(Self {
            train: sifted.pairs.select(kept.iter().map(|&at| at as usize)),
            fingerprints: [of_side(0)?, of_side(1)?],
            dev,
            test,
        })
    }

    /// The dev and test sentences, of both languages.
    pub fn held_out(&self) -> Fingerprints {
        sentences_of([&self.dev, &self.test])
    }
}

/// Which of all the pairs are to be trained on.
struct Choice {
    sifted: Sifted,
    kept: Vec<u32>,
}

impl Choice {
    fn sides(&self, at: u32) -> [u64; 2] {
        self.sifted
            .fingerprints
            .each_ref()
            .map(|side| side[at as usize])
    }

    fn apply_rules(&mut self, corpora: &[Corpus], keep_all: bool) -> Result<()> {
        const OTHERWISE: &str = "if they are right, pass `--keep-all-pairs`";
        if let Some(corpus) = self.sifted.swapped.first().filter(|_| !keep_all) {
            bail!("{}; {OTHERWISE}", swapped(corpus));
        }
        let names = Vec::from_iter(corpora.iter().map(Corpus::to_string)).join(", ");
        ensure!(
            !self.sifted.pairs.is_empty(),
            "the training corpus is empty: {names}"
        );
        ui::left_out(self.sifted.unpaired, "entries", "have no translation");
        self.kept = (0..self.sifted.pairs.count() as u32).collect();
        for flaw in Flaw::ALL
            .into_iter()
            .filter(|flaw| !(keep_all && flaw.is_a_judgement()))
        {
            let left = self.leave_out(flaw, |choice, at| {
                choice.sifted.flaws[at as usize] == Some(flaw)
            });
            match left {
                Err(error) if flaw.is_a_judgement() => {
                    bail!("{error}\nhint: check {names}; {OTHERWISE}")
                }
                left => left?,
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, flaw: Flaw, has_it: impl Fn(&Self, u32) -> bool) -> Result<()> {
        let (mut kept, reason) = (std::mem::take(&mut self.kept), flaw.reason());
        let before = kept.len();
        kept.retain(|&at| !has_it(self, at));
        ensure!(
            !kept.is_empty(),
            "no training pairs are left: all {before} {reason}"
        );
        ui::left_out(before - kept.len(), "training pairs", reason);
        self.kept = kept;
        Ok(())
    }

    /// Keeps the pairs with the lowest fingerprints: a random sample that depends on neither the
    /// seed nor the direction, and that holds every smaller one.
    fn cut_to(&mut self, most: usize) {
        let [sources, targets] = &self.sifted.fingerprints;
        self.kept
            .sort_by_cached_key(|&at| sources[at as usize].wrapping_add(targets[at as usize]));
        self.kept.truncate(most);
    }

    /// Takes pairs that no block has seen first. Fingerprints order the rest, so that the choice
    /// depends on neither the seed nor the files' order.
    fn hold_out_dev(&mut self, seen: &Seen) -> Result<Vec<Pair>> {
        ensure!(
            self.kept.len() > 1,
            "one training pair is too few to hold a dev set out of\nhint: add more pairs, or pass `--dev`"
        );
        let (seen, mut lowest) = (seen.sorted()?, BTreeMap::new());
        for (place, &at) in self.kept.iter().enumerate() {
            let sides = self.sides(at);
            // More different pairs than this make the dev set no larger.
            let is_full = dev_share(lowest.len()) == dev_share(usize::MAX);
            if is_full
                && lowest
                    .last_key_value()
                    .is_some_and(|(last, _)| *last < (false, sides))
            {
                continue;
            }
            let is_seen = sides.iter().any(|side| seen.binary_search(side).is_ok());
            let count = lowest.len();
            lowest.entry((is_seen, sides)).or_insert(place);
            if is_full && lowest.len() > count {
                lowest.pop_last();
            }
        }
        let mut places = Vec::from_iter(lowest.values().copied().take(dev_share(lowest.len())));
        places.sort_unstable();
        let taken = places
            .iter()
            .rev()
            .map(|&place| self.kept.swap_remove(place) as usize);
        let dev = Vec::from_iter(taken.map(|at| self.sifted.pairs.pair(at)));
        ui::note(format_args!(
            "there is no dev set, so {} training pairs are held out as one",
            dev.len()
        ));
        let held_out = sentences_of([&dev]);
        self.leave_out(Flaw::Overlap, |choice, at| {
            choice.sides(at).iter().any(|side| held_out.contains(side))
        })?;
        Ok(dev)
    }
}
