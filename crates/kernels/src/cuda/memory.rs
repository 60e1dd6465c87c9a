//! Device memory, and the page-locked memory that uploads pass through.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUresult};

use super::driver::{During, Event, Gpu, Owned};
use crate::error::expect_at_most;
use crate::tensor::Region;
use crate::{Error, Result, View};

pub fn allocate(gpu: &Gpu, bytes: usize) -> Result<Option<usize>> {
    if bytes > gpu.memory {
        return Ok(None);
    }
    gpu.bind()?;
    let mut address = 0;
    // SAFETY: it writes one address.
    match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
        status => status.during("allocate").map(|()| Some(address as usize)),
    }
}

/// The copy is not on our stream, so it waits for nothing there.
pub fn read(from: View, bytes: &mut [u8]) -> Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    // SAFETY: both sides have this length.
    unsafe {
        sys::cuMemcpyDtoH_v2(
            bytes.as_mut_ptr().cast(),
            from.0.address as u64,
            bytes.len(),
        )
    }
    .during("read")
}

/// A ring of memory for what one kernel leaves for the next. Neighbours get different parts of it,
/// so that a graph may run them side by side.
pub struct Scratch {
    memory: Owned<u64>,
    used: usize,
}

impl Scratch {
    pub const BYTES: usize = 32 << 20;

    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let address = allocate(gpu, Self::BYTES)?.ok_or_else(|| Error::OutOfMemory {
            device: gpu.model.clone(),
            megabytes: Self::BYTES >> 20,
        })?;
        // SAFETY: `Owned` passes this address, once.
        let free = |address| _ = unsafe { sys::cuMemFree_v2(address) };
        Ok(Self {
            memory: Owned::new(gpu, address as u64, free),
            used: 0,
        })
    }

    pub fn rewind(&mut self) {
        self.used = 0;
    }

    /// Its user holds the queue's lock until the kernels that share it are queued.
    pub fn take(&mut self, words: usize) -> Result<Region> {
        // In coarse steps, so that a slightly longer batch moves nothing that comes after it.
        let bytes = (4 * words).next_multiple_of(64 << 10);
        expect_at_most("CUDA", "a kernel's scratch memory", Self::BYTES, bytes)?;
        let start = if self.used + bytes > Self::BYTES {
            0
        } else {
            self.used
        };
        self.used = start + bytes;
        Ok(Region::of_words(self.memory.handle as usize + start, words))
    }
}

/// A ring of page-locked buffers, each with the event that follows the last copy out of it. An
/// upload is put into one and queued, so the host waits only when it is a whole ring ahead of the GPU.
pub struct Stages {
    ring: Vec<(Owned<*mut c_void>, Event)>,
    used: usize,
}

impl Stages {
    pub const BYTES: usize = 4 << 20;

    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        gpu.bind()?;
        let stage = |_| {
            // SAFETY: the memory is written before it is read.
            let memory = unsafe { result::malloc_host(Self::BYTES, 0) }
                .during("reserving page-locked memory")?;
            // SAFETY: `Owned` passes this memory, once.
            let free = |memory| _ = unsafe { sys::cuMemFreeHost(memory) };
            Ok((Owned::new(gpu, memory, free), Event::new(gpu)?))
        };
        Ok(Self {
            ring: (0..4).map(stage).collect::<Result<_>>()?,
            used: 0,
        })
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.used + bytes <= Self::BYTES
    }

    /// Returns the copy's address.
    pub fn put(&mut self, bytes: &[u8]) -> usize {
        assert!(self.has_room(bytes.len()));
        let address = self.ring[0].0.handle as usize + self.used;
        // SAFETY: the bytes fit the rest of the stage, which no queued work reads.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.used += bytes.len().next_multiple_of(256);
        address
    }

    /// Goes on to the next stage. All that reads this one has been started.
    pub fn advance(&mut self) -> Result<()> {
        self.ring[0].1.record()?;
        self.ring[1].1.wait()?;
        self.ring.rotate_left(1);
        self.used = 0;
        Ok(())
    }
}
