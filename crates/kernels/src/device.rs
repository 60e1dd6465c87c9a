//! Choosing a device, and its memory.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use half::bf16;
use half::slice::HalfFloatSliceExt;

use crate::backend::Backend;
use crate::cpu::{self, Cpu};
use crate::error::expect_equal;
use crate::pool::{Allocation, Pool};
use crate::tensor::Region;
use crate::{Dtype, Error, Result, Tensor, View, ViewMut};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU if this build and machine have one, otherwise the CPU.
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => text
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or("choose `auto`, `cpu`, `cuda` or `cuda:N`"),
        }
    }
}

/// A place in a device's queue of work.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub struct Moment(pub(crate) usize);

/// A processor with its memory. Clones share both. The CPU uses the current rayon pool's threads.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    backend: Box<dyn Backend>,
    pool: Mutex<Pool>,
}

impl Shared {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees the pooled allocation that `take` picks, and says whether there was one.
    fn free_one(&self, take: impl FnOnce(&mut Pool) -> Option<Allocation>) -> bool {
        let taken = take(&mut self.pool());
        // SAFETY: the pool holds only what the backend allocated and no tensor uses.
        taken
            .map(|unused| unsafe { self.backend.free(unused) })
            .is_some()
    }

    fn empty_pool(&self) {
        while self.free_one(Pool::take_any) {}
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.empty_pool();
    }
}

impl Device {
    pub fn cpu() -> Self {
        Self::new(Cpu)
    }

    pub fn open(choice: DeviceChoice) -> Result<Self> {
        match choice {
            DeviceChoice::Cpu => Ok(Self::cpu()),
            DeviceChoice::Cuda(ordinal) => Self::cuda(ordinal),
            DeviceChoice::Auto => match Self::cuda(0) {
                Err(Error::BuiltWithoutCuda | Error::NoGpu(_)) => Ok(Self::cpu()),
                opened => opened,
            },
        }
    }

    #[cfg(feature = "cuda")]
    fn cuda(ordinal: usize) -> Result<Self> {
        crate::cuda::Cuda::open(ordinal).map(Self::new)
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_ordinal: usize) -> Result<Self> {
        Err(Error::BuiltWithoutCuda)
    }

    /// Zero where there is no driver, or the build has no CUDA.
    pub fn gpu_count() -> usize {
        #[cfg(feature = "cuda")]
        if let Ok(count) = crate::cuda::gpu_count() {
            return count;
        }
        0
    }

    fn new(backend: impl Backend + 'static) -> Self {
        Self(Arc::new(Shared {
            backend: Box::new(backend),
            pool: Mutex::default(),
        }))
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.0.backend.as_ref()
    }

    pub fn is_gpu(&self) -> bool {
        self.backend().gpu().is_some()
    }

    /// The type of activations and of the weights in matrix products.
    pub fn activation_dtype(&self) -> Dtype {
        self.backend().activation_dtype()
    }

    /// The rows that so many tokens of a training batch take. A GPU adds up to a sixteenth as
    /// filler, so that a few shapes, and so a few graphs, serve a whole run.
    pub fn padded_rows(&self, tokens: usize) -> usize {
        match self.is_gpu() {
            true => tokens.next_multiple_of((tokens.next_power_of_two() / 32).max(16)),
            false => tokens,
        }
    }

    /// How many jobs [`Device::run_jobs`] runs at once.
    pub fn concurrent_jobs(&self) -> usize {
        if self.is_gpu() {
            1
        } else {
            rayon::current_num_threads()
        }
    }

    /// Runs independent jobs, and returns their results in order. On the CPU each takes a thread,
    /// which beats splitting their small operations; a GPU takes them in turn.
    pub fn run_jobs<J: Send, T: Send>(&self, jobs: Vec<J>, run: impl Fn(J) -> T + Sync) -> Vec<T> {
        if self.is_gpu() {
            jobs.into_iter().map(run).collect()
        } else {
            self.run_waiting_jobs(jobs, run)
        }
    }

    /// The same for jobs that wait for the device again and again. A GPU with memory to spare takes
    /// a few at once, so that it works on one while the host works on another.
    pub fn run_waiting_jobs<J: Send, T: Send>(
        &self,
        jobs: Vec<J>,
        run: impl Fn(J) -> T + Sync,
    ) -> Vec<T> {
        let threads = rayon::current_num_threads().min(self.backend().most_jobs());
        cpu::run_jobs(jobs, threads, run)
    }

    /// A tensor that holds whatever its memory last held.
    pub fn empty(&self, rows: usize, cols: usize, dtype: Dtype) -> Result<Tensor> {
        let bytes = rows.saturating_mul(cols).saturating_mul(dtype.bytes());
        let allocation = self.allocate(bytes)?;
        Ok(Tensor {
            device: self.clone(),
            allocation,
            region: Region {
                address: allocation.address,
                rows,
                cols,
                stride: cols,
                dtype,
                gpu: self.backend().gpu(),
            },
        })
    }

    /// [`Device::empty`], with each row aligned as a GPU's fast products need, whatever its width.
    pub fn empty_aligned(&self, rows: usize, cols: usize, dtype: Dtype) -> Result<Tensor> {
        let stride = if self.is_gpu() {
            cols.next_multiple_of(64)
        } else {
            cols
        };
        let mut tensor = self.empty(rows, stride, dtype)?;
        tensor.region.cols = cols;
        Ok(tensor)
    }

    /// [`Device::empty`], of the activations' type.
    pub fn activations(&self, rows: usize, cols: usize) -> Result<Tensor> {
        self.empty(rows, cols, self.activation_dtype())
    }

    /// f32 zeros.
    pub fn zeros(&self, rows: usize, cols: usize) -> Result<Tensor> {
        let mut tensor = self.empty(rows, cols, Dtype::F32)?;
        self.zero(tensor.view_mut())?;
        Ok(tensor)
    }

    pub fn zero(&self, x: ViewMut) -> Result<()> {
        self.expect_contiguous("zero", x.view())?;
        self.backend().zero(x)
    }

    /// Copies `values` into a contiguous view, rounding them to its type.
    pub fn write(&self, to: ViewMut, values: &[f32]) -> Result<()> {
        self.expect_contiguous("write", to.view())?;
        expect_equal("write", "the count", to.rows() * to.cols(), values.len())?;
        if to.0.dtype == Dtype::Bf16 {
            let rounded: Vec<bf16> = values.iter().copied().map(bf16::from_f32).collect();
            return self.backend().write(to, bytemuck::cast_slice(&rounded));
        }
        self.backend().write(to, bytemuck::cast_slice(values))
    }

    /// The values of a contiguous view, once the device has finished its work.
    pub fn read(&self, from: View) -> Result<Vec<f32>> {
        match from.0.dtype {
            Dtype::Bf16 => Ok(self.read_as::<bf16>(from)?.to_f32_vec()),
            _ => self.read_as(from),
        }
    }

    /// The end of the work that has been queued so far.
    pub fn now(&self) -> Result<Moment> {
        self.backend().now()
    }

    /// Contiguous f32 that nothing has written since `moment`. Later work is not waited for.
    pub fn read_at(&self, moment: Moment, from: View) -> Result<Vec<f32>> {
        self.read_after(from, Some(moment))
    }

    /// Runs `work`. A GPU is given what it queues as one graph, which is built once for work of
    /// the same shapes, and runs independent operations side by side.
    pub fn as_graph<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let set_recording = |is_recording| {
            self.0.pool().set_recording(is_recording);
            self.backend().set_recording(is_recording)
        };
        if !self.is_gpu() {
            return work();
        }
        let outcome = set_recording(true).map_err(E::from).and_then(|()| work());
        let launched = set_recording(false);
        outcome.and_then(|value| Ok(launched.map(|()| value)?))
    }

    /// Gives back the memory that is being kept for reuse.
    pub fn trim(&self) {
        self.0.empty_pool();
    }

    pub(crate) fn read_as<T: bytemuck::Pod>(&self, from: View) -> Result<Vec<T>> {
        self.read_after(from, None)
    }

    fn read_after<T: bytemuck::Pod>(&self, from: View, moment: Option<Moment>) -> Result<Vec<T>> {
        self.expect_contiguous("read", from)?;
        expect_equal("read", "the width", from.0.dtype.bytes(), size_of::<T>())?;
        let mut values = vec![T::zeroed(); from.rows() * from.cols()];
        self.backend()
            .read(from, bytemuck::cast_slice_mut(&mut values), moment)?;
        Ok(values)
    }

    pub(crate) fn upload_ids(&self, ids: &[u32]) -> Result<Tensor> {
        let mut tensor = self.empty(1, ids.len(), Dtype::U32)?;
        self.backend()
            .write(tensor.view_mut(), bytemuck::cast_slice(ids))?;
        Ok(tensor)
    }

    pub(crate) fn expect_contiguous(&self, operation: &'static str, x: View) -> Result<()> {
        expect_equal(operation, "the GPU", self.backend().gpu(), x.0.gpu)?;
        expect_equal(operation, "contiguity", true, x.0.is_contiguous())
    }

    pub(crate) fn release(&self, allocation: Allocation) {
        self.0.pool().put(allocation);
    }

    fn allocate(&self, wanted: usize) -> Result<Allocation> {
        const MORE_THAN_ANY_MACHINE: usize = usize::MAX >> 8;
        let bytes = Pool::capacity_for(wanted.min(MORE_THAN_ANY_MACHINE));
        if let Some(allocation) = self.0.pool().take(bytes) {
            return Ok(allocation);
        }
        self.0.free_one(|pool| pool.take_outgrown(bytes));
        loop {
            if let Some(address) = self.backend().allocate(bytes)? {
                return Ok(Allocation { address, bytes });
            }
            if !self.0.free_one(Pool::take_any) {
                return Err(Error::OutOfMemory {
                    device: self.to_string(),
                    megabytes: wanted.div_ceil(1 << 20),
                });
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.backend().name())
    }
}
