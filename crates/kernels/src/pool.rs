//! Keeps freed memory for the next step, which asks for nearly the same sizes.

use std::collections::{BTreeMap, VecDeque};

const MOST_RESTING: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub address: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Addresses by size; the last freed, and so likeliest to be in cache, is last.
    free: BTreeMap<usize, Vec<usize>>,
    /// While a graph is recorded, the latest to be freed. Reusing one would make work wait that
    /// could run beside the allocation's last reader.
    resting: Option<VecDeque<Allocation>>,
}

impl Pool {
    /// The size to allocate for `bytes`: up to an eighth more, so a slightly longer batch fits too.
    pub fn capacity_for(bytes: usize) -> usize {
        const NEVER_REGROWN: usize = 1 << 20;
        let granule = (bytes.next_power_of_two() / 16).clamp(256, NEVER_REGROWN);
        bytes.max(1).next_multiple_of(granule)
    }

    /// A free allocation of at least `bytes`, and under twice that.
    pub fn take(&mut self, bytes: usize) -> Option<Allocation> {
        let size = *self.free.range(bytes..2 * bytes).next()?.0;
        self.take_sized(size)
    }

    /// The free allocation that a new one of `bytes` makes redundant. Freeing it keeps memory flat.
    pub fn take_outgrown(&mut self, bytes: usize) -> Option<Allocation> {
        let size = *self.free.range(bytes / 2 + 1..bytes).next_back()?.0;
        self.take_sized(size)
    }

    pub fn take_any(&mut self) -> Option<Allocation> {
        self.end_rest();
        let size = *self.free.first_key_value()?.0;
        self.take_sized(size)
    }

    /// Recordings that ask for the same sizes get the same addresses.
    pub fn set_recording(&mut self, is_recording: bool) {
        self.end_rest();
        self.free
            .values_mut()
            .for_each(|addresses| addresses.sort_unstable());
        self.resting = is_recording.then(VecDeque::new);
    }

    fn end_rest(&mut self) {
        for allocation in self
            .resting
            .as_mut()
            .map(std::mem::take)
            .into_iter()
            .flatten()
        {
            self.make_free(allocation);
        }
    }

    pub fn put(&mut self, allocation: Allocation) {
        let Some(resting) = &mut self.resting else {
            return self.make_free(allocation);
        };
        resting.push_back(allocation);
        if resting.len() > MOST_RESTING {
            let rested = resting.pop_front().expect("there are some");
            self.make_free(rested);
        }
    }

    fn make_free(&mut self, allocation: Allocation) {
        let addresses = self.free.entry(allocation.bytes).or_default();
        addresses.push(allocation.address);
    }

    fn take_sized(&mut self, bytes: usize) -> Option<Allocation> {
        let addresses = self.free.get_mut(&bytes)?;
        let address = addresses.pop()?;
        if addresses.is_empty() {
            self.free.remove(&bytes);
        }
        Some(Allocation { address, bytes })
    }
}
