//! Sums over the GPUs of several processes, by NCCL. The library is loaded when it is first needed.

use crate::{Device, Result, ViewMut};

/// One rank's end.
pub struct Nccl {
    communicator: Communicator,
    device: Device,
}

#[cfg(feature = "cuda")]
use crate::cuda::Communicator;

#[cfg(not(feature = "cuda"))]
enum Communicator {}

#[cfg(not(feature = "cuda"))]
impl Communicator {
    fn unique_id() -> Result<[u8; 128]> {
        Err(crate::Error::BuiltWithoutCuda)
    }

    fn join(_: [u8; 128], _: usize, _: usize, _: usize) -> Result<Self> {
        Err(crate::Error::BuiltWithoutCuda)
    }

    fn sum(&self, _: ViewMut, _: usize) -> Result<()> {
        match *self {}
    }
}

impl Nccl {
    /// One rank makes it, and gives it to all.
    pub fn unique_id() -> Result<[u8; 128]> {
        Communicator::unique_id()
    }

    /// Returns when all `ranks` have joined.
    pub fn join(device: &Device, id: [u8; 128], rank: usize, ranks: usize) -> Result<Self> {
        Ok(Self {
            communicator: Communicator::join(id, rank, ranks, device.backend().stream()?)?,
            device: device.clone(),
        })
    }

    /// Queues the sum of contiguous f32 over all ranks, in place.
    pub fn sum(&self, x: ViewMut) -> Result<()> {
        self.device.expect_flat("all-reduce", x.view())?;
        self.communicator.sum(x, self.device.backend().stream()?)
    }
}
