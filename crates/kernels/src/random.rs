//! Counter-based random numbers: a run repeats exactly, and drops the same units on every device.

/// A key that is unrelated to `key` and to that of any other `counter` (SplitMix64).
pub fn derive_key(key: u64, counter: u64) -> u64 {
    let mut x = key.wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// One dropout mask. It is never stored: the backward pass computes it again.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Dropout {
    key: [u32; 2],
    /// Units whose hash is under this are dropped.
    threshold: u32,
    /// What the others are multiplied by.
    scale: f32,
}

impl Dropout {
    pub const NONE: Self = Self {
        key: [0; 2],
        threshold: 0,
        scale: 1.0,
    };

    pub fn new(rate: f32, key: u64) -> Self {
        if rate == 0.0 {
            // With no key, a graph's node stays as it is from step to step.
            return Self::NONE;
        }
        Self {
            key: [key as u32, (key >> 32) as u32],
            threshold: (f64::from(rate) * 2f64.powi(32)) as u32,
            scale: 1.0 / (1.0 - rate),
        }
    }

    /// The same mask, counted from `units` further on.
    pub fn skip(mut self, units: usize) -> Self {
        self.key[0] = self.key[0].wrapping_add(units as u32);
        self
    }

    pub fn is_active(&self) -> bool {
        self.threshold > 0
    }

    /// What unit `index` is multiplied by: zero, or the scale that keeps the mean.
    #[inline(always)]
    pub fn factor(&self, index: u32) -> f32 {
        let mut x = index.wrapping_add(self.key[0]);
        x = (x ^ (x >> 16)).wrapping_mul(0x21f0_aaad) ^ self.key[1];
        x = (x ^ (x >> 15)).wrapping_mul(0x735a_2d97);
        if x ^ (x >> 15) < self.threshold {
            0.0
        } else {
            self.scale
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_have_the_rate_and_are_independent() {
        let [first, second] = [0, 1].map(|site| Dropout::new(0.25, derive_key(7, site)));
        let share = |dropped: &dyn Fn(u32) -> bool| {
            (0..200_000).filter(|&unit| dropped(unit)).count() as f32 / 200_000.0
        };
        assert!((share(&|unit| first.factor(unit) == 0.0) - 0.25).abs() < 0.005);
        let in_both = share(&|unit| first.factor(unit) + second.factor(unit) == 0.0);
        assert!((in_both - 0.0625).abs() < 0.003);
        let with_neighbour = share(&|unit| first.factor(unit) + first.factor(unit + 1) == 0.0);
        assert!((with_neighbour - 0.0625).abs() < 0.003);
    }
}
