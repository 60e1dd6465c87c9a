//! Device memory, and copies to and from it.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUresult};

use super::driver::{During, Gpu, Owned};
use crate::{Error, Result, View, ViewMut};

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

pub fn zero(gpu: &Gpu, x: ViewMut) -> Result<()> {
    let bytes = x.rows() * x.cols() * x.0.dtype.bytes();
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: the view is contiguous memory of this GPU.
    unsafe { sys::cuMemsetD8Async(x.0.address as u64, 0, bytes, gpu.bind()?) }.during("zero")
}

pub fn read(gpu: &Gpu, from: View, bytes: &mut [u8]) -> Result<()> {
    if !bytes.is_empty() {
        let (to, from) = (bytes.as_mut_ptr().cast(), from.0.address as u64);
        // SAFETY: both sides have this length, and `bytes` outlives the wait below.
        unsafe { sys::cuMemcpyDtoHAsync_v2(to, from, bytes.len(), gpu.bind()?) }.during("read")?;
    }
    gpu.wait()
}

/// What one kernel leaves for the next. Its user holds its lock until both are queued.
#[derive(Default)]
pub struct Scratch {
    memory: Option<Owned<u64>>,
    bytes: usize,
}

impl Scratch {
    /// The address of at least `bytes`. Growing waits for the GPU, so the first size is generous.
    pub fn reserve(&mut self, gpu: &Arc<Gpu>, bytes: usize) -> Result<u64> {
        if let Some(memory) = self.memory.as_ref().filter(|_| bytes <= self.bytes) {
            return Ok(memory.handle);
        }
        self.memory = None;
        self.bytes = bytes.max(2 << 20).next_power_of_two();
        let address = allocate(gpu, self.bytes)?.ok_or_else(|| Error::OutOfMemory {
            device: gpu.model.clone(),
            megabytes: self.bytes >> 20,
        })?;
        // SAFETY: `Owned` passes this address, once.
        let free = |address| _ = unsafe { sys::cuMemFree_v2(address) };
        Ok(self
            .memory
            .insert(Owned::new(gpu, address as u64, free))
            .handle)
    }
}

const STAGE_BYTES: usize = 4 << 20;
const STAGES: usize = 4;

/// Page-locked host memory, and the event that follows the last copy out of it.
struct Stage {
    memory: Owned<*mut c_void>,
    drained: Owned<sys::CUevent>,
}

/// A ring of page-locked buffers. An upload is copied into it and queued, so the host waits only
/// when it is a whole ring ahead of the GPU.
pub struct Uploader {
    stages: Vec<Stage>,
    current: usize,
    used: usize,
}

impl Uploader {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        const OPERATION: &str = "reserving page-locked memory";
        gpu.bind()?;
        let stage = |_| {
            // SAFETY: the memory is written before it is read.
            let memory = unsafe { result::malloc_host(STAGE_BYTES, 0) }.during(OPERATION)?;
            // SAFETY: `Owned` passes this memory, once.
            let memory = Owned::new(gpu, memory, |memory| {
                _ = unsafe { sys::cuMemFreeHost(memory) }
            });
            let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
            // SAFETY: `Owned` passes this event, once.
            let destroy = |event| _ = unsafe { sys::cuEventDestroy_v2(event) };
            let drained = Owned::new(gpu, event.during(OPERATION)?, destroy);
            Ok(Stage { memory, drained })
        };
        Ok(Self {
            stages: (0..STAGES).map(stage).collect::<Result<_>>()?,
            current: 0,
            used: 0,
        })
    }

    pub fn write(&mut self, gpu: &Gpu, to: ViewMut, bytes: &[u8]) -> Result<()> {
        const ALIGNMENT: usize = 256;
        let stream = gpu.bind()?;
        for (number, chunk) in bytes.chunks(STAGE_BYTES).enumerate() {
            if self.used + chunk.len() > STAGE_BYTES {
                self.advance(stream)?;
            }
            let address = (to.0.address + number * STAGE_BYTES) as u64;
            // SAFETY: the chunk fits the rest of the stage, which no queued copy reads, and the
            // view is contiguous and as long as `bytes`.
            let status = unsafe {
                let staged = self.stages[self.current].memory.handle.byte_add(self.used);
                staged
                    .cast::<u8>()
                    .copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                sys::cuMemcpyHtoDAsync_v2(address, staged, chunk.len(), stream)
            };
            self.used += chunk.len().next_multiple_of(ALIGNMENT);
            status.during("write")?;
        }
        Ok(())
    }

    fn advance(&mut self, stream: sys::CUstream) -> Result<()> {
        let next = (self.current + 1) % STAGES;
        // SAFETY: the events live as long as `self`. One that was never recorded counts as done.
        unsafe {
            sys::cuEventRecord(self.stages[self.current].drained.handle, stream).during("write")?;
            sys::cuEventSynchronize(self.stages[next].drained.handle).during("write")?;
        }
        (self.current, self.used) = (next, 0);
        Ok(())
    }
}
