//! The CUDA backend: cuBLAS and the kernels in `cuda/`, all queued on one stream.
//!
//! A tensor's memory may be reused as soon as it is dropped, because whatever uses it next is
//! queued behind whatever used it last.

mod arguments;
mod attention;
mod blas;
mod driver;
mod launch;
mod layers;
mod memory;
mod optimizer;
mod output;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arguments::Argument;
use blas::Blas;
use driver::Gpu;
use launch::{BLOCK, Grid, Kernel, Kernels, type_name};
use memory::{Scratch, Uploader};

use crate::backend::Backend;
use crate::pool::Allocation;
use crate::{
    Activation, AdamStep, Attention, CachedAttention, CrossEntropy, Dtype, Epilogue,
    EpilogueBackward, Indices, Moment, Norm, NormGradients, Operand, Qkv, Result, View, ViewMut,
};

pub(crate) struct Cuda {
    gpu: Arc<Gpu>,
    kernels: Mutex<Kernels>,
    blas: Mutex<Blas>,
    uploader: Mutex<Uploader>,
    scratch: Mutex<Scratch>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let gpu = Arc::new(Gpu::open(ordinal)?);
        Ok(Self {
            kernels: Mutex::new(Kernels::load(&gpu)?),
            blas: Mutex::new(Blas::new(&gpu)?),
            uploader: Mutex::new(Uploader::new(&gpu)?),
            scratch: Mutex::default(),
            gpu,
        })
    }

    /// # Safety
    /// As [`Kernels::launch`]. `Device` has checked the views, so what is left to a caller is to
    /// give the kernel's fields in order.
    unsafe fn launch(&self, kernel: Kernel, grid: Grid, arguments: impl Argument) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { lock(&self.kernels).launch(kernel, grid, arguments) }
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
        if self.gpu.capability >= (8, 0) {
            Dtype::Bf16
        } else {
            Dtype::F32
        }
    }

    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        memory::allocate(&self.gpu, bytes)
    }

    unsafe fn free(&self, allocation: Allocation) {
        // SAFETY: the caller passes what `allocate` returned, and its last user has finished.
        let free = || _ = unsafe { cudarc::driver::sys::cuMemFree_v2(allocation.address as u64) };
        self.gpu.release(free);
    }

    fn write(&self, to: ViewMut, bytes: &[u8]) -> Result<()> {
        lock(&self.uploader).write(&self.gpu, to, bytes)
    }

    fn read(&self, from: View, bytes: &mut [u8], _: Option<Moment>) -> Result<()> {
        memory::read(&self.gpu, from, bytes)
    }

    fn zero(&self, x: ViewMut) -> Result<()> {
        memory::zero(&self.gpu, x)
    }

    fn matmul(&self, out: ViewMut, keep: f32, a: Operand, b: Operand, scale: f32) -> Result<()> {
        if [out.rows(), out.cols(), a.shape().1].contains(&0) {
            return optimizer::scale(self, out, keep);
        }
        lock(&self.blas).multiply(out, keep, a, b, scale)
    }

    forward! {
        optimizer::blend(out: ViewMut, keep: f32, x: View, scale: f32);
        optimizer::rescale_norm(x: ViewMut, floor: f32, target: f32);
        optimizer::adam(weights: ViewMut, moments: [ViewMut; 2], gradient: View, step: AdamStep);
        layers::embed(out: ViewMut, keep: f32, table: View, ids: &Indices, scale: f32);
        layers::embed_backward(table: ViewMut, upstream: View, ids: &Indices, scale: f32);
        layers::epilogue(x: ViewMut, settings: Epilogue);
        layers::epilogue_backward(gradient: ViewMut, backward: EpilogueBackward);
        layers::activate(out: ViewMut, x: View, kind: Activation);
        layers::activate_backward(gradient: ViewMut, upstream: View, x: View, kind: Activation);
        layers::norm(out: ViewMut, x: View, settings: Norm);
        layers::norm_backward(gradients: NormGradients, upstream: View, x: View, settings: Norm);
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
