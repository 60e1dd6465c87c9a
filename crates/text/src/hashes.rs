//! A hash for each line of a text that may be larger than memory.

use std::ops::Deref;
use std::path::Path;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::{Result, RowWriter, Rows};

/// Cheap to clone.
#[derive(Clone)]
pub struct Hashes(Rows<u64>);

impl Hashes {
    /// `hash` of each number below `count`, in parallel. Many lie in `dir`.
    pub fn of(count: usize, dir: &Path, hash: impl Fn(usize) -> u64 + Sync) -> Result<Self> {
        const AT_ONCE: usize = 1 << 18;
        let mut writer = RowWriter::new(dir);
        for start in (0..count).step_by(AT_ONCE) {
            let some: Vec<u64> = (start..count.min(start + AT_ONCE))
                .into_par_iter()
                .map(&hash)
                .collect();
            writer.push(&some)?;
        }
        writer.finish().map(Self)
    }

    /// For each, whether an earlier one is the same.
    pub fn repeats(&self) -> Vec<bool> {
        /// Each pass takes the hashes of one range of values, which bounds the table's memory.
        const A_PASS: usize = 3_500_000;
        let (passes, mut repeats) = (self.len().div_ceil(A_PASS) as u64, vec![false; self.len()]);
        let mut known = HashSet::default();
        for pass in 0..passes {
            known.clear();
            for (is_repeat, &hash) in repeats.iter_mut().zip(self.iter()) {
                if ((hash >> 32) * passes) >> 32 == pass {
                    *is_repeat = !known.insert(hash);
                }
            }
        }
        repeats
    }
}

impl Deref for Hashes {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        self.0.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_found_across_passes() {
        let hash = |at: usize| ((at % 3_000_000) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hashes = Hashes::of(4_000_000, &std::env::temp_dir(), hash).unwrap();
        let repeats = hashes.repeats();
        assert!(!repeats[..3_000_000].contains(&true) && !repeats[3_000_000..].contains(&false));
    }
}
