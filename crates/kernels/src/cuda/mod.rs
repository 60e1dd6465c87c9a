//! The CUDA backend: cuBLAS and the kernels in `cuda/`, all queued on one stream.
//!
//! A tensor's memory may be reused as soon as it is dropped, because whatever uses it next is
//! queued behind whatever used it last.

mod arguments;
mod attention;
mod blas;
mod communicator;
mod driver;
mod graph;
mod launch;
mod layers;
mod memory;
mod norm;
mod optimizer;
mod order;
mod output;
mod queue;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arguments::Arguments;
pub(crate) use communicator::Communicator;
pub(crate) use driver::gpu_count;
use driver::{Event, Gpu};
use launch::{BLOCK, Grid, Kernel, type_name};
use queue::Queue;

use crate::backend::Backend;
use crate::pool::Allocation;
use crate::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, CrossEntropy, Dtype, Epilogue,
    EpilogueBackward, Error, Indices, Moment, Norm, NormGradients, Product, Qkv, Result, Scaled,
    View, ViewMut,
};

/// To wait for a moment older than this many is to wait for a later one.
const MOMENTS: usize = 16;

pub(crate) struct Cuda {
    queue: Mutex<Queue>,
    moments: Vec<Event>,
    next_moment: AtomicUsize,
    gpu: Arc<Gpu>,
    dtype: Dtype,
}

fn precision(gpu: &Gpu) -> Result<Dtype> {
    const VARIABLE: &str = "BLOCKS_GPU_PRECISION";
    match std::env::var(VARIABLE).unwrap_or_default().as_str() {
        "" | "auto" if gpu.capability >= (8, 0) => Ok(Dtype::Bf16),
        "" | "auto" | "f32" => Ok(Dtype::F32),
        other => Err(Error::Cuda {
            operation: "opening the GPU",
            cause: format!("{VARIABLE} is `{other}`\nhint: set it to `auto` or `f32`"),
        }),
    }
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let gpu = Arc::new(Gpu::open(ordinal)?);
        Ok(Self {
            dtype: precision(&gpu)?,
            queue: Mutex::new(Queue::new(&gpu)?),
            moments: (0..MOMENTS)
                .map(|_| Event::new(&gpu))
                .collect::<Result<_>>()?,
            next_moment: AtomicUsize::new(0),
            gpu,
        })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// As [`Queue::launch`]. `Device` has checked the views, so what is left to a caller is to
    /// give the kernel's fields in order.
    unsafe fn launch(&self, kernel: Kernel, grid: Grid, arguments: Arguments) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.queue().launch(kernel, grid, arguments) }
    }

    /// About as many blocks of the usual size as the GPU runs at once.
    fn resident_blocks(&self) -> usize {
        4 * self.gpu.multiprocessors
    }

    /// For a kernel that loops over `x` in packs of `pack` elements: a thread for each, up to a
    /// few times what fills the GPU.
    fn grid_over(&self, x: View, pack: usize) -> Grid {
        let blocks = (x.rows() * x.cols().div_ceil(pack)).div_ceil(BLOCK);
        Grid::of(blocks.min(8 * self.resident_blocks()))
    }
}

/// Forwards operations to the functions that launch their kernels.
macro_rules! forward {
    ($($module:ident::$name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> Result<()> {
            $module::$name(self, $($argument),*)
        }
    )*};
}

impl Backend for Cuda {
    fn name(&self) -> String {
        let Gpu {
            ordinal,
            model,
            memory,
            ..
        } = &*self.gpu;
        let (gigabytes, dtype) = (memory.div_ceil(1 << 30), type_name(self.activation_dtype()));
        format!("{model} (cuda:{ordinal}, {gigabytes} GB, {dtype})")
    }

    fn gpu(&self) -> Option<usize> {
        Some(self.gpu.ordinal)
    }

    fn activation_dtype(&self) -> Dtype {
        self.dtype
    }

    fn most_jobs(&self) -> usize {
        const BYTES_A_JOB: usize = 12 << 30;
        (self.gpu.memory / BYTES_A_JOB).clamp(1, 4)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        memory::allocate(&self.gpu, bytes)
    }

    unsafe fn free(&self, allocation: Allocation) {
        // SAFETY: the caller passes what `allocate` returned, and its last user has finished.
        let free = || _ = unsafe { cudarc::driver::sys::cuMemFree_v2(allocation.address as u64) };
        let mut queue = self.queue();
        // A failure is the context's, so the next operation reports it.
        let _ = queue.flush();
        self.gpu.release(free);
    }

    fn write(&self, to: ViewMut, bytes: &[u8]) -> Result<()> {
        self.queue().write(to, bytes)
    }

    fn read(&self, from: View, bytes: &mut [u8], moment: Option<Moment>) -> Result<()> {
        let Moment(moment) = moment.map_or_else(|| self.now(), Ok)?;
        self.moments[moment].wait()?;
        memory::read(from, bytes)
    }

    fn now(&self) -> Result<Moment> {
        let moment = self.next_moment.fetch_add(1, Ordering::Relaxed) % MOMENTS;
        // The lock keeps another thread's capture from taking the event.
        let mut queue = self.queue();
        queue.flush()?;
        self.moments[moment].record()?;
        Ok(Moment(moment))
    }

    fn set_recording(&self, is_recording: bool) -> Result<()> {
        self.queue().set_recording(is_recording)
    }

    fn stream(&self) -> Result<usize> {
        Ok(self.queue().flush()? as usize)
    }

    fn multiply(&self, out: ViewMut, product: Product) -> Result<()> {
        if ![out.rows(), out.cols(), product.a.shape().1].contains(&0) {
            return self.queue().multiply(out, product, (None, false));
        }
        match product.start {
            Some(start) => self.blend(out, 0.0, start, product.keep),
            None => optimizer::blend_with(self, out, product.keep, None, 0.0),
        }
    }

    fn try_linear(
        &self,
        out: ViewMut,
        product: Product,
        bias: Option<View>,
        epilogue: Epilogue,
    ) -> bool {
        let comes_before_residual = epilogue.relu && epilogue.residual.is_some();
        let fits = !(epilogue.dropout.is_active() || comes_before_residual)
            && bias.is_none_or(|bias| bias.0.address.is_multiple_of(128))
            && out.cols().is_multiple_of(8)
            && ![out.rows(), out.cols(), product.a.shape().1].contains(&0);
        let product = Product {
            start: epilogue.residual,
            keep: f32::from(epilogue.residual.is_some()),
            ..product
        };
        // cuBLAS may have no such kernel for a shape. Any other fault shows again in the plain product.
        fits && self
            .queue()
            .multiply(out, product, (bias, epilogue.relu))
            .is_ok()
    }

    forward! {
        optimizer::zero(x: ViewMut);
        optimizer::blend(out: ViewMut, keep: f32, x: View, scale: f32);
        optimizer::scale_into(out: ViewMut, x: View, factor: View);
        optimizer::norm_factor(factor: ViewMut, x: View, floor: f32, target: f32);
        optimizer::nesterov(momentum: ViewMut, gradient: Scaled, beta: f32);
        optimizer::adam(tensors: AdamTensors, gradient: Scaled, step: AdamStep);
        layers::embed(out: ViewMut, keep: f32, table: View, ids: &Indices, scale: f32);
        layers::embed_backward(table: ViewMut, upstream: View, ids: &Indices, scale: f32);
        layers::epilogue(x: ViewMut, settings: Epilogue);
        layers::epilogue_backward(gradient: ViewMut, backward: EpilogueBackward);
        layers::activate(out: ViewMut, x: View, kind: Activation);
        layers::activate_backward(gradient: ViewMut, upstream: View, x: View, kind: Activation);
        norm::norm(out: ViewMut, x: View, settings: Norm);
        norm::norm_backward(gradients: NormGradients, upstream: View, x: View, settings: Norm);
        attention::attention(out: ViewMut, qkv: Qkv<View>, settings: Attention);
        attention::attention_backward(
            gradients: Qkv<ViewMut>, of_bias: Option<ViewMut>, upstream: View, qkv: Qkv<View>,
            settings: Attention
        );
        attention::cached_attention(out: ViewMut, qkv: Qkv<View>, settings: CachedAttention);
        output::cross_entropy(losses: ViewMut, logits: ViewMut, targets: &Indices, loss: CrossEntropy);
        output::top_k(tokens: ViewMut, scores: ViewMut, logits: View, penalty: View);
    }
}
