//! Row numbers and sentence offsets on a device, with the bounds that make kernels safe.

use std::ops::Range;

use crate::{Device, Result, Tensor};

/// Token ids, positions or other row numbers.
pub struct Indices {
    /// `[1, len]`
    pub(crate) tensor: Tensor,
    /// One more than the largest.
    pub(crate) bound: usize,
}

impl Indices {
    pub fn new(device: &Device, values: &[u32]) -> Result<Self> {
        Ok(Self {
            tensor: device.upload_ids(values)?,
            bound: values.iter().max().map_or(0, |&most| most as usize + 1),
        })
    }

    pub fn count(&self) -> usize {
        self.tensor.cols()
    }
}

/// Where each sentence lies among the rows of a packed batch.
pub struct Segments {
    /// `[1, sentences + 1]`, from zero and never falling.
    pub(crate) tensor: Tensor,
    offsets: Vec<u32>,
    longest: usize,
    shortest: usize,
}

impl Segments {
    pub fn new(device: &Device, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut offsets, mut end) = (vec![0], 0);
        let (mut shortest, mut longest) = (usize::MAX, 0);
        for length in lengths {
            end += length;
            offsets.push(u32::try_from(end).expect("a batch has under 2^32 rows"));
            (shortest, longest) = (shortest.min(length), longest.max(length));
        }
        Ok(Self {
            tensor: device.upload_ids(&offsets)?,
            offsets,
            longest,
            shortest,
        })
    }

    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The rows of all segments together.
    pub fn rows(&self) -> usize {
        self.offsets[self.count()] as usize
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    pub fn range(&self, segment: usize) -> Range<usize> {
        self.offsets[segment] as usize..self.offsets[segment + 1] as usize
    }

    pub(crate) fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    pub(crate) fn has_empty(&self) -> bool {
        self.shortest == 0
    }
}
