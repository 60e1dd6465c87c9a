//! A run's training, dev and test pairs.

use anyhow::{Result, ensure};
use blocks_text::{Corpus, Pair};

use super::flags::Corpora;
use super::{Fingerprints, Seen, dev_share, pair_fingerprints};
use crate::ui;

pub struct Bitext {
    pub train: Vec<Pair>,
    pub dev: Vec<Pair>,
    /// As written, since every line counts in a score. Empty if there is no test set.
    pub test: Vec<Pair>,
}

fn has_blank_side(pair: &Pair) -> bool {
    pair.source.trim().is_empty() || pair.target.trim().is_empty()
}

/// A dev or test set, which must have something in it.
pub fn read_scored_pairs(corpus: &Corpus) -> Result<Vec<Pair>> {
    let pairs = corpus.read()?;
    ensure!(
        !pairs.iter().all(has_blank_side),
        "there is no pair of sentences in {corpus}"
    );
    Ok(pairs)
}

impl Bitext {
    /// `seen` is what the encoder and the decoder were pre-trained on. With no training corpus
    /// there are no training pairs, and there may be no dev pairs.
    pub fn read(
        corpora: Corpora,
        max_pairs: Option<usize>,
        [source, target]: [&str; 2],
        seen: &Seen,
    ) -> Result<Self> {
        let mut train = Vec::new();
        for corpus in &corpora.train {
            train.extend(corpus.read()?);
        }
        let read =
            |corpus: Option<Corpus>| corpus.as_ref().map_or(Ok(Vec::new()), read_scored_pairs);
        let mut bitext = Self {
            train,
            dev: read(corpora.dev)?,
            test: read(corpora.test)?,
        };

        bitext.dev.retain(|pair| !has_blank_side(pair));
        if corpora.train.is_empty() {
            return Ok(bitext);
        }
        bitext.leave_out("have a blank side", |train| {
            train.iter().map(has_blank_side).collect()
        })?;
        bitext.leave_out_held_out()?;
        let copies = bitext
            .train
            .iter()
            .filter(|pair| pair.source == pair.target)
            .count();
        if source != target && copies > bitext.train.len() / 2 {
            ui::warn(format_args!(
                "{copies} training pairs have the same text on both sides; check the files"
            ));
        }
        if bitext.dev.is_empty() {
            bitext.hold_out_dev(seen)?;
        }
        max_pairs.into_iter().for_each(|most| bitext.cut_to(most));
        Ok(bitext)
    }

    /// Keeps the pairs with the lowest fingerprints: a random sample that depends on neither the
    /// seed nor the direction, and that holds every smaller one.
    fn cut_to(&mut self, most: usize) {
        let keys = pair_fingerprints(&self.train)
            .into_iter()
            .map(|[a, b]| a.wrapping_add(b));
        let mut ranked: Vec<_> = keys.zip(self.train.drain(..)).collect();
        ranked.sort_by_key(|(key, _)| *key);
        self.train = ranked
            .into_iter()
            .take(most)
            .map(|(_, pair)| pair)
            .collect();
    }

    /// The dev and test sentences, of both languages.
    pub fn held_out(&self) -> Fingerprints {
        [&self.dev, &self.test]
            .into_iter()
            .flat_map(|pairs| pair_fingerprints(pairs))
            .flatten()
            .collect()
    }

    fn leave_out(&mut self, reason: &str, find: impl FnOnce(&[Pair]) -> Vec<bool>) -> Result<()> {
        let (before, mut unwanted) = (self.train.len(), find(&self.train).into_iter());
        self.train.retain(|_| unwanted.next() == Some(false));
        ensure!(before > 0, "the training corpus is empty");
        ensure!(
            !self.train.is_empty(),
            "no training pairs are left: all {before} {reason}"
        );
        ui::left_out(before - self.train.len(), "training pairs", reason);
        Ok(())
    }

    fn leave_out_held_out(&mut self) -> Result<()> {
        let held_out = self.held_out();
        let overlaps = |sides: &[u64; 2]| sides.iter().any(|side| held_out.contains(side));
        self.leave_out("share a sentence with the dev or test set", |train| {
            pair_fingerprints(train).iter().map(overlaps).collect()
        })
    }

    /// Takes pairs that no block has seen first. Fingerprints order the rest, so that the choice
    /// depends on neither the seed nor the files' order.
    fn hold_out_dev(&mut self, seen: &Seen) -> Result<()> {
        ensure!(
            self.train.len() > 1,
            "one training pair is too few to hold a dev set out of\nhint: add more pairs, or pass `--dev`"
        );
        let sides = pair_fingerprints(&self.train);
        let mut order: Vec<usize> = (0..sides.len()).collect();
        order.sort_by_cached_key(|&at| (seen.has_either(&sides[at]), sides[at]));
        order.dedup_by_key(|at| sides[*at]);
        order.truncate(dev_share(order.len()));
        order.sort_unstable();
        self.dev = order
            .iter()
            .rev()
            .map(|&at| self.train.swap_remove(at))
            .collect();
        ui::note(format_args!(
            "there is no dev set, so {} training pairs are held out as one",
            self.dev.len()
        ));
        self.leave_out_held_out()
    }
}
