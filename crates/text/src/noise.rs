//! A language's own pre-training objectives: how a sentence becomes a source and a target.

use rand::RngExt;
use rand::seq::index;

use crate::{Random, Rows, Sample, Sampler, Tokenizer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objective {
    /// Words are masked and locally shuffled; the decoder restores the sentence.
    Denoise,
    /// The cross-connection paper's: whole words are dropped; the decoder writes only those.
    TokenDrop,
}

const MASKED_SHARE: f64 = 0.35;
/// A word moves fewer places than this.
const SHUFFLE_REACH: f32 = 3.0;
const DROPPED_SHARE: f64 = 0.25;

#[derive(Debug, Clone)]
pub struct Noise {
    objective: Objective,
    word_starts: Vec<bool>,
    mask: u32,
}

pub struct NoisedText(pub Rows<u32>, pub Noise);

impl Sampler for NoisedText {
    fn count(&self) -> usize {
        self.0.count()
    }

    fn sample(&self, at: usize, random: &mut Random) -> Sample {
        self.1.apply(self.0.get(at), random).into()
    }

    fn size(&self) -> usize {
        self.0.values().len() + self.count()
    }
}

impl Noise {
    pub fn new(objective: Objective, tokenizer: &Tokenizer) -> Self {
        let mask = tokenizer.special().mask;
        Self {
            objective,
            word_starts: tokenizer.word_starts(),
            mask: mask.expect("a vocabulary learned here has a mask token"),
        }
    }

    /// A source and a target, neither longer than `sentence`.
    pub fn apply(&self, sentence: &[u32], random: &mut impl RngExt) -> (Vec<u32>, Vec<u32>) {
        let words = sentence.chunk_by(|_, &next| !self.word_starts[next as usize]);
        let words: Vec<&[u32]> = words.collect();
        match self.objective {
            Objective::Denoise => (self.mask_and_shuffle(&words, random), sentence.to_vec()),
            Objective::TokenDrop => drop_words(&words, sentence.len(), random),
        }
    }

    fn mask_and_shuffle(&self, words: &[&[u32]], random: &mut impl RngExt) -> Vec<u32> {
        let mask = [self.mask];
        let mut placed: Vec<(f32, &[u32])> = (words.iter().enumerate())
            .map(|(at, &word)| {
                let word = if random.random_bool(MASKED_SHARE) {
                    &mask
                } else {
                    word
                };
                (at as f32 + random.random_range(0.0..SHUFFLE_REACH), word)
            })
            .collect();
        placed.sort_by(|a, b| a.0.total_cmp(&b.0));
        placed
            .into_iter()
            .flat_map(|(_, word)| word)
            .copied()
            .collect()
    }
}

/// Drops words in random order while they fit in a quarter of the tokens, and at least one.
fn drop_words(words: &[&[u32]], tokens: usize, random: &mut impl RngExt) -> (Vec<u32>, Vec<u32>) {
    let quota = (tokens as f64 * DROPPED_SHARE).round() as usize;
    let (mut is_dropped, mut dropped) = (vec![false; words.len()], 0);
    for at in index::sample(random, words.len(), words.len()) {
        if dropped == 0 || dropped + words[at].len() <= quota {
            is_dropped[at] = true;
            dropped += words[at].len();
        }
    }
    let those = |wanted: bool| {
        let words = words
            .iter()
            .zip(&is_dropped)
            .filter(move |&(_, &is)| is == wanted);
        words.flat_map(|(word, _)| word.iter().copied()).collect()
    };
    (those(false), those(true))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const MASK: u32 = 0;

    /// Twenty words of two tokens each: an even id, then the odd one after it.
    fn noised(objective: Objective) -> impl Iterator<Item = (Vec<u32>, Vec<u32>)> {
        let noise = Noise {
            objective,
            word_starts: (0..50).map(|id| id % 2 == 0).collect(),
            mask: MASK,
        };
        let sentence: Vec<u32> = (10..50).collect();
        (0..300).map(move |seed| noise.apply(&sentence, &mut ChaCha8Rng::seed_from_u64(seed)))
    }

    fn are_whole_words(tokens: &[u32]) -> bool {
        tokens
            .chunks(2)
            .all(|word| word[0] % 2 == 0 && word[1] == word[0] + 1)
    }

    #[test]
    fn token_dropping_splits_off_a_quarter_in_whole_words_and_in_order() {
        for (source, target) in noised(Objective::TokenDrop) {
            assert_eq!((source.len(), target.len()), (30, 10));
            assert!(are_whole_words(&source) && are_whole_words(&target));
            assert!(source.is_sorted() && target.is_sorted());
            assert!(target.iter().all(|token| !source.contains(token)));
        }
    }

    #[test]
    fn denoising_masks_and_moves_whole_words_and_restores_the_sentence() {
        let (mut masks, mut moved) = (0, 0);
        for (source, target) in noised(Objective::Denoise) {
            assert_eq!(target, (10..50).collect::<Vec<_>>());
            let kept: Vec<u32> = source
                .iter()
                .copied()
                .filter(|&token| token != MASK)
                .collect();
            assert!(are_whole_words(&kept));
            masks += source.len() - kept.len();
            for (place, &first) in source.iter().filter(|&token| token % 2 == 0).enumerate() {
                let distance = if first == MASK {
                    0
                } else {
                    place.abs_diff((first as usize - 10) / 2)
                };
                assert!(distance < 3);
                moved += distance;
            }
        }
        assert!((masks as f64 / 6000.0 - 0.35).abs() < 0.02, "{masks}");
        assert!(moved > 500);
    }
}
