//! The CPU backend: f32, vectorised for the processor found at run time, threaded with rayon.

mod activation;
mod attention;
mod distance_bias;
mod embedding;
mod epilogue;
mod matmul;
mod memory;
mod norm;
mod optimizer;
mod output;
mod parallel;
mod simd;
mod tile;

pub use memory::ExitWhenFull;
pub(crate) use parallel::run_jobs;

use crate::backend::Backend;
use crate::pool::Allocation;
use crate::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, CrossEntropy, Dtype, Epilogue,
    EpilogueBackward, Indices, Moment, Norm, NormGradients, Product, Qkv, Result, Scaled, View,
    ViewMut,
};

pub(crate) struct Cpu;

fn zero_filler(mut x: ViewMut, tokens: usize) {
    (tokens..x.rows()).for_each(|row| x.row_mut(row).fill(0.0));
}

/// Forwards operations that cannot fail to their kernels.
macro_rules! forward {
    ($($module:ident::$name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> Result<()> {
            $module::$name($($argument),*);
            Ok(())
        }
    )*};
}

impl Backend for Cpu {
    fn name(&self) -> String {
        let threads = rayon::current_num_threads();
        let plural = if threads == 1 { "" } else { "s" };
        format!(
            "CPU ({threads} thread{plural}, {}, f32)",
            simd::instruction_set()
        )
    }

    fn gpu(&self) -> Option<usize> {
        None
    }

    fn activation_dtype(&self) -> Dtype {
        Dtype::F32
    }

    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        Ok(memory::allocate(bytes))
    }

    unsafe fn free(&self, allocation: Allocation) {
        // SAFETY: the caller passes what `allocate` returned for this size.
        unsafe { memory::free(allocation) }
    }

    fn write(&self, to: ViewMut, bytes: &[u8]) -> Result<()> {
        // SAFETY: the view is exclusive, contiguous host memory as long as `bytes`.
        unsafe { (to.0.address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, from: View, bytes: &mut [u8], _: Option<Moment>) -> Result<()> {
        let start = from.0.address as *const u8;
        // SAFETY: the view is contiguous host memory as long as `bytes`.
        unsafe { start.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    forward! {
        optimizer::zero(x: ViewMut);
        optimizer::blend(out: ViewMut, keep: f32, x: View, scale: f32);
        optimizer::norm_factor(factor: ViewMut, x: View, floor: f32, target: f32);
        optimizer::scale_into(out: ViewMut, x: View, factor: View);
        optimizer::nesterov(momentum: ViewMut, gradient: Scaled, beta: f32);
        optimizer::adam(tensors: AdamTensors, gradient: Scaled, step: AdamStep);
        matmul::multiply(out: ViewMut, product: Product);
        embedding::embed(out: ViewMut, keep: f32, table: View, ids: &Indices, scale: f32);
        embedding::embed_backward(table: ViewMut, upstream: View, ids: &Indices, scale: f32);
        epilogue::epilogue(x: ViewMut, settings: Epilogue);
        epilogue::epilogue_backward(gradient: ViewMut, backward: EpilogueBackward);
        activation::activate(out: ViewMut, x: View, kind: Activation);
        activation::activate_backward(gradient: ViewMut, upstream: View, x: View, kind: Activation);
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
