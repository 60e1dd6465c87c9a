//! A bitext with some of the bridge's samples among its pairs.

use std::sync::Arc;

use blocks_text::{Random, Sample, Sampler, TokenPairs};
use rand::RngExt;

use super::Bridge;

const PAIRS_A_SAMPLE: usize = 2;

/// Fine-tuning on the pairs alone would unlearn the words that they lack.
pub struct Replay {
    pub pairs: TokenPairs,
    pub bridge: Arc<Bridge>,
}

impl Sampler for Replay {
    fn count(&self) -> usize {
        self.pairs.count() + self.pairs.count() / PAIRS_A_SAMPLE
    }

    fn sample(&self, at: usize, random: &mut Random) -> Sample {
        match at < self.pairs.count() {
            true => self.pairs.sample(at, random),
            false => (self.bridge).sample(random.random_range(0..self.bridge.count()), random),
        }
    }
}
