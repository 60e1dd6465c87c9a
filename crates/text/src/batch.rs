//! Tokenised text, and the batches drawn from it. Batches are packed, so there is no padding to
//! save by sorting: each is a plain random sample.

use blocks_manifest::Marks;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::dataset::generator;
use crate::{Dataset, Sample};

/// Sentences of token ids, end to end in one buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentences {
    tokens: Vec<u32>,
    ends: Vec<usize>,
}

impl Sentences {
    pub fn push(&mut self, sentence: &[u32]) {
        self.tokens.extend(sentence);
        self.ends.push(self.tokens.len());
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// With an end token for each sentence.
    pub fn token_count(&self) -> usize {
        self.tokens.len() + self.count()
    }

    pub fn get(&self, at: usize) -> &[u32] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.tokens[start..self.ends[at]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.count()).map(|at| self.get(at))
    }
}

impl<S: AsRef<[u32]>> Extend<S> for Sentences {
    fn extend<I: IntoIterator<Item = S>>(&mut self, sentences: I) {
        (sentences.into_iter()).for_each(|sentence| self.push(sentence.as_ref()));
    }
}

impl<S: AsRef<[u32]>> FromIterator<S> for Sentences {
    fn from_iter<I: IntoIterator<Item = S>>(sentences: I) -> Self {
        let mut all = Self::default();
        all.extend(sentences);
        all
    }
}

/// As many sources as targets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub sources: Sentences,
    pub targets: Sentences,
    /// For each pair, or for none.
    pub marks: Vec<Marks>,
}

impl Batch {
    fn push(&mut self, sample: Sample) {
        self.sources.push(&sample.source);
        self.targets.push(&sample.target);
        self.marks.extend(sample.marks);
    }

    pub fn pairs(&self) -> Vec<(&[u32], &[u32])> {
        self.sources.iter().zip(self.targets.iter()).collect()
    }

    /// The tokens of the longer side, which is what a batch size counts.
    pub fn size(&self) -> usize {
        self.sources.token_count().max(self.targets.token_count())
    }
}

impl<S: Into<Sample>> FromIterator<S> for Batch {
    fn from_iter<I: IntoIterator<Item = S>>(samples: I) -> Self {
        let mut batch = Self::default();
        (samples.into_iter()).for_each(|sample| batch.push(sample.into()));
        batch
    }
}

/// With the seed, all that decides the batches to come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub epoch: u64,
    /// How many of this epoch's examples have been used.
    pub used: usize,
}

/// Shuffled epochs without end.
pub struct Batches<'a> {
    data: &'a Dataset,
    seed: u64,
    tokens: usize,
    sentences: usize,
    /// The epoch that `order` is for.
    shuffled: Option<u64>,
    order: Vec<u32>,
}

impl<'a> Batches<'a> {
    /// `data` is not empty.
    pub fn new(data: &'a Dataset, seed: u64, tokens: usize) -> Self {
        Self {
            data,
            seed,
            tokens,
            sentences: usize::MAX,
            shuffled: None,
            order: Vec::new(),
        }
    }

    pub fn of_at_most(self, sentences: usize) -> Self {
        Self { sentences, ..self }
    }

    /// The batch at `position`, which moves past it: as many examples as fit, and at least one.
    pub fn take(&mut self, position: &mut Position) -> Batch {
        let mut batch = Batch::default();
        loop {
            if position.used >= self.data.count() {
                (position.epoch, position.used) = (position.epoch + 1, 0);
            }
            if self.shuffled.replace(position.epoch) != Some(position.epoch) {
                self.order = (0..self.data.count() as u32).collect();
                (self.order).shuffle(&mut generator([self.seed, position.epoch, 0, 0]));
            }
            let sample = (self.data).sample(
                self.order[position.used] as usize,
                self.seed,
                position.epoch,
            );
            let fits =
                |side: &Sentences, added: &[u32]| side.token_count() + added.len() < self.tokens;
            if batch.size() > 0
                && !(fits(&batch.sources, &sample.source) && fits(&batch.targets, &sample.target))
            {
                return batch;
            }
            batch.push(sample);
            position.used += 1;
            if batch.targets.count() == self.sentences {
                return batch;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pair `n` is made of token `n`.
    fn data() -> Dataset {
        let pair = |n: usize| (vec![n as u32; 1 + n % 7], vec![n as u32; 1 + n % 5]);
        Dataset::new(Batch::from_iter((0..100).map(pair)))
    }

    #[test]
    fn each_epoch_has_every_pair_once_in_full_batches() {
        let (data, mut position, mut drawn) = (data(), Position::default(), Vec::new());
        let mut batches = Batches::new(&data, 1, 40);
        while drawn.len() < 200 {
            let batch = batches.take(&mut position);
            assert!((33..=40).contains(&batch.size()));
            for (source, target) in batch.pairs() {
                assert_eq!(source[0], target[0]);
                drawn.push(source[0]);
            }
        }
        assert_ne!(drawn[..100], drawn[100..200]);
        for epoch in drawn.as_chunks_mut::<100>().0 {
            epoch.sort_unstable();
            assert_eq!(epoch.to_vec(), (0..100).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_position_is_enough_to_go_on() {
        let (data, mut position) = (data(), Position::default());
        let mut batches = Batches::new(&data, 1, 40);
        for _ in 0..40 {
            let afresh = Batches::new(&data, 1, 40).take(&mut position.clone());
            assert_eq!(batches.take(&mut position), afresh);
        }
    }

    #[test]
    fn a_batch_can_be_limited_to_some_sentences() {
        let (data, mut position) = (data(), Position::default());
        let batch = Batches::new(&data, 1, 400)
            .of_at_most(16)
            .take(&mut position);
        assert_eq!((batch.targets.count(), position.used), (16, 16));
    }

    #[test]
    fn a_pair_longer_than_the_batch_size_goes_alone() {
        let batch = Batches::new(&data(), 1, 1).take(&mut Position::default());
        assert_eq!(batch.targets.count(), 1);
    }
}
