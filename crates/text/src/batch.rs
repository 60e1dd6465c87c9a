//! Tokenised text, and the batches drawn from it. Batches are packed, so there is no padding to
//! save by sorting: each is a plain random sample.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::Noise;

/// Sentences of token ids, end to end in one buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Batch {
    pub sources: Sentences,
    pub targets: Sentences,
}

impl Batch {
    pub fn pairs(&self) -> Vec<(&[u32], &[u32])> {
        self.sources.iter().zip(self.targets.iter()).collect()
    }

    /// The tokens of the longer side, which is what a batch size counts.
    pub fn size(&self) -> usize {
        self.sources.token_count().max(self.targets.token_count())
    }
}

impl<S: AsRef<[u32]>> FromIterator<(S, S)> for Batch {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        let (sources, targets) = pairs.into_iter().unzip();
        Self { sources, targets }
    }
}

/// What a run learns from.
#[derive(Debug, Clone)]
pub enum Dataset {
    Parallel(Batch),
    /// Each sentence is noised afresh in each epoch.
    Monolingual(Sentences, Noise),
}

impl Dataset {
    pub fn count(&self) -> usize {
        match self {
            Self::Parallel(pairs) => pairs.targets.count(),
            Self::Monolingual(text, _) => text.count(),
        }
    }

    /// About how many tokens of batch size one epoch takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Parallel(pairs) => pairs.size(),
            Self::Monolingual(text, _) => text.token_count(),
        }
    }

    /// Every example once, with the same noise each time: a dev set.
    pub fn fixed(&self) -> Batch {
        (0..self.count()).map(|at| self.example(at, 0, 0)).collect()
    }

    fn example(&self, at: usize, seed: u64, epoch: u64) -> (Vec<u32>, Vec<u32>) {
        match self {
            Self::Parallel(pairs) => (
                pairs.sources.get(at).to_vec(),
                pairs.targets.get(at).to_vec(),
            ),
            Self::Monolingual(text, noise) => {
                noise.apply(text.get(at), &mut generator([seed, epoch, 1, at as u64]))
            }
        }
    }
}

fn generator(key: [u64; 4]) -> ChaCha8Rng {
    let bytes = key.map(u64::to_le_bytes);
    ChaCha8Rng::from_seed(
        bytes
            .as_flattened()
            .try_into()
            .expect("four words are 32 bytes"),
    )
}

/// With the seed, all that decides the batches to come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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
    /// The epoch that `order` is for.
    shuffled: Option<u64>,
    order: Vec<usize>,
}

impl<'a> Batches<'a> {
    /// `data` is not empty.
    pub fn new(data: &'a Dataset, seed: u64, tokens: usize) -> Self {
        Self {
            data,
            seed,
            tokens,
            shuffled: None,
            order: Vec::new(),
        }
    }

    /// The batch at `position`, which moves past it: as many examples as fit, and at least one.
    pub fn take(&mut self, position: &mut Position) -> Batch {
        let mut batch = Batch::default();
        loop {
            if position.used == self.data.count() {
                (position.epoch, position.used) = (position.epoch + 1, 0);
            }
            if self.shuffled.replace(position.epoch) != Some(position.epoch) {
                self.order = (0..self.data.count()).collect();
                (self.order).shuffle(&mut generator([self.seed, position.epoch, 0, 0]));
            }
            let (source, target) =
                (self.data).example(self.order[position.used], self.seed, position.epoch);
            let fits =
                |side: &Sentences, added: &[u32]| side.token_count() + added.len() < self.tokens;
            if batch.size() > 0 && !(fits(&batch.sources, &source) && fits(&batch.targets, &target))
            {
                return batch;
            }
            batch.sources.push(&source);
            batch.targets.push(&target);
            position.used += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pair `n` is made of token `n`.
    fn data() -> Dataset {
        let pair = |n: usize| (vec![n as u32; 1 + n % 7], vec![n as u32; 1 + n % 5]);
        Dataset::Parallel((0..100).map(pair).collect())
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
        for epoch in drawn.chunks_exact_mut(100) {
            epoch.sort_unstable();
            assert_eq!(epoch, (0..100).collect::<Vec<_>>());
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
    fn a_pair_longer_than_the_batch_size_goes_alone() {
        let batch = Batches::new(&data(), 1, 1).take(&mut Position::default());
        assert_eq!(batch.targets.count(), 1);
    }
}
