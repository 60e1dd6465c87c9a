//! What a run learns from: pairs as they are, or samples that are drawn from text.

use std::sync::Arc;

use blocks_manifest::Marks;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::{Batch, Rows};

pub type Random = ChaCha8Rng;

/// A source and its target, without start and end tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub source: Vec<u32>,
    pub target: Vec<u32>,
    pub marks: Option<Marks>,
}

impl<S: AsRef<[u32]>> From<(S, S)> for Sample {
    fn from((source, target): (S, S)) -> Self {
        Self {
            source: source.as_ref().to_vec(),
            target: target.as_ref().to_vec(),
            marks: None,
        }
    }
}

/// Sentences that samples are made of.
pub trait Sampler: Send + Sync {
    fn count(&self) -> usize;

    /// It depends on nothing but the arguments.
    fn sample(&self, at: usize, random: &mut Random) -> Sample;

    /// About how many tokens of batch size a sample of each sentence takes.
    fn size(&self) -> usize {
        let places = (0..self.count()).step_by(self.count().div_ceil(2000).max(1));
        let some: Batch = places
            .map(|at| self.sample(at, &mut generator([0, 0, 1, at as u64])))
            .collect();
        some.size() * self.count() / some.targets.count().max(1)
    }
}

impl<S: Sampler> Sampler for Arc<S> {
    fn count(&self) -> usize {
        S::count(self)
    }

    fn sample(&self, at: usize, random: &mut Random) -> Sample {
        S::sample(self, at, random)
    }
}

impl Sampler for Batch {
    fn count(&self) -> usize {
        self.targets.count()
    }

    fn sample(&self, at: usize, _: &mut Random) -> Sample {
        (self.sources.get(at), self.targets.get(at)).into()
    }

    fn size(&self) -> usize {
        self.size()
    }
}

/// The pairs of two tokenised texts that are short enough. Cheap to clone.
#[derive(Clone)]
pub struct TokenPairs {
    sides: [Rows<u32>; 2],
    kept: Arc<Vec<u32>>,
}

impl TokenPairs {
    /// `longest` is the most tokens that a source and a target may have.
    pub fn new(sides: [Rows<u32>; 2], longest: [usize; 2]) -> Self {
        let fits =
            |&row: &u32| (0..2).all(|side| sides[side].get(row as usize).len() <= longest[side]);
        let kept = Arc::new((0..sides[0].count() as u32).filter(fits).collect());
        Self { sides, kept }
    }
}

impl Sampler for TokenPairs {
    fn count(&self) -> usize {
        self.kept.len()
    }

    fn sample(&self, at: usize, _: &mut Random) -> Sample {
        let [source, target] = self
            .sides
            .each_ref()
            .map(|side| side.get(self.kept[at] as usize));
        (source, target).into()
    }

    fn size(&self) -> usize {
        let tokens = |side: &Rows<u32>| {
            self.kept
                .iter()
                .map(|&row| side.get(row as usize).len() + 1)
                .sum()
        };
        usize::max(tokens(&self.sides[0]), tokens(&self.sides[1]))
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Dataset {
    sampler: Arc<dyn Sampler>,
    count: usize,
    size: usize,
    is_fixed: bool,
}

impl Dataset {
    /// Each epoch draws one new sample of each sentence.
    pub fn new(sampler: impl Sampler + 'static) -> Self {
        Self {
            count: sampler.count(),
            size: sampler.size(),
            sampler: Arc::new(sampler),
            is_fixed: false,
        }
    }

    /// Each sentence is drawn `rate` times, and every epoch has those same samples.
    pub fn at_rate(self, rate: f64) -> Self {
        let scaled = |number: usize| (number as f64 * rate).ceil() as usize;
        Self {
            count: scaled(self.count),
            size: scaled(self.size),
            is_fixed: true,
            ..self
        }
    }

    /// The samples in an epoch.
    pub fn count(&self) -> usize {
        self.count
    }

    /// About how many tokens of batch size one epoch takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// An epoch's samples, the same each time: a dev set.
    pub fn fixed(&self) -> Batch {
        (0..self.count).map(|at| self.sample(at, 0, 0)).collect()
    }

    pub(crate) fn sample(&self, at: usize, seed: u64, epoch: u64) -> Sample {
        let epoch = if self.is_fixed { 0 } else { epoch };
        let sentence = at * self.sampler.count() / self.count;
        (self.sampler).sample(sentence, &mut generator([seed, epoch, 1, at as u64]))
    }
}

pub(crate) fn generator(key: [u64; 4]) -> Random {
    let bytes = key.map(u64::to_le_bytes);
    Random::from_seed((bytes.as_flattened().try_into()).expect("four words are 32 bytes"))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// A sample's source is its sentence's number, and its target is random.
    struct Numbers;

    impl Sampler for Numbers {
        fn count(&self) -> usize {
            4
        }

        fn sample(&self, at: usize, random: &mut Random) -> Sample {
            ([at as u32], [random.random()]).into()
        }
    }

    fn epoch(data: &Dataset, epoch: u64) -> (Vec<u32>, Vec<u32>) {
        let samples = (0..data.count()).map(|at| data.sample(at, 1, epoch));
        samples.map(|it| (it.source[0], it.target[0])).unzip()
    }

    #[test]
    fn a_sample_rate_draws_each_sentence_that_often_and_once_for_all_epochs() {
        let fresh = Dataset::new(Numbers);
        assert_ne!(epoch(&fresh, 0).1, epoch(&fresh, 1).1);
        let thrice = fresh.clone().at_rate(3.0);
        let (sentences, mut draws) = epoch(&thrice, 0);
        assert_eq!(sentences, [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
        assert_eq!((&draws, thrice.size()), (&epoch(&thrice, 1).1, 24));
        draws.dedup();
        assert_eq!(draws.len(), 12);
        assert_eq!(epoch(&fresh.at_rate(0.5), 0).0, [0, 2]);
    }
}
