//! What a kind of device must provide. [`Device`](crate::Device) documents each operation, and
//! has checked shapes, types and bounds before it calls one.
//!
//! A view's rows may be strided unless the operation says that it is contiguous. Activations have
//! the backend's [`Backend::activation_dtype`].

use crate::pool::Allocation;
use crate::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, CrossEntropy, Dtype, Epilogue,
    EpilogueBackward, Error, Indices, Moment, Norm, NormGradients, Product, Qkv, Result, Scaled,
    View, ViewMut,
};

pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> String;
    /// The GPU's ordinal.
    fn gpu(&self) -> Option<usize>;
    fn activation_dtype(&self) -> Dtype;
    /// How many searches it has memory for.
    fn most_jobs(&self) -> usize {
        usize::MAX
    }

    /// The address of `bytes` bytes aligned to 64 at least, or `None` if there is no room.
    fn allocate(&self, bytes: usize) -> Result<Option<usize>>;
    /// # Safety
    /// `allocation` came from `allocate`, and is not used again.
    unsafe fn free(&self, allocation: Allocation);
    /// `to` is contiguous, and as long as `bytes`.
    fn write(&self, to: ViewMut, bytes: &[u8]) -> Result<()>;
    /// `from` is contiguous, and as long as `bytes`. Waits for the work that came before `moment`,
    /// or for all.
    fn read(&self, from: View, bytes: &mut [u8], moment: Option<Moment>) -> Result<()>;
    fn now(&self) -> Result<Moment> {
        Ok(Moment(0))
    }
    /// While it records, a backend may hold work back until that is waited for.
    fn set_recording(&self, _is_recording: bool) -> Result<()> {
        Ok(())
    }
    /// Starts what is held back, makes the GPU this thread's, and returns its stream.
    fn stream(&self) -> Result<usize> {
        Err(Error::NoGpu("the device is the CPU".into()))
    }
    /// `x` is contiguous.
    fn zero(&self, x: ViewMut) -> Result<()>;

    fn multiply(&self, out: ViewMut, product: Product) -> Result<()>;
    /// Does both in one pass, if it can. `bias` is the epilogue's, in the activations' type.
    fn try_linear(&self, _out: ViewMut, _: Product, _bias: Option<View>, _: Epilogue) -> bool {
        false
    }
    fn blend(&self, out: ViewMut, keep: f32, x: View, scale: f32) -> Result<()>;

    fn embed(&self, out: ViewMut, keep: f32, table: View, ids: &Indices, scale: f32) -> Result<()>;
    fn embed_backward(
        &self,
        table: ViewMut,
        upstream: View,
        ids: &Indices,
        scale: f32,
    ) -> Result<()>;

    fn epilogue(&self, x: ViewMut, epilogue: Epilogue) -> Result<()>;
    fn epilogue_backward(&self, gradient: ViewMut, backward: EpilogueBackward) -> Result<()>;

    fn activate(&self, out: ViewMut, x: View, kind: Activation) -> Result<()>;
    fn activate_backward(
        &self,
        gradient: ViewMut,
        upstream: View,
        x: View,
        kind: Activation,
    ) -> Result<()>;

    fn norm(&self, out: ViewMut, x: View, norm: Norm) -> Result<()>;
    fn norm_backward(
        &self,
        gradients: NormGradients,
        upstream: View,
        x: View,
        norm: Norm,
    ) -> Result<()>;

    fn attention(&self, out: ViewMut, qkv: Qkv<View>, attention: Attention) -> Result<()>;
    fn attention_backward(
        &self,
        gradients: Qkv<ViewMut>,
        of_bias: Option<ViewMut>,
        upstream: View,
        qkv: Qkv<View>,
        attention: Attention,
    ) -> Result<()>;
    fn cached_attention(
        &self,
        out: ViewMut,
        qkv: Qkv<View>,
        attention: CachedAttention,
    ) -> Result<()>;

    fn cross_entropy(
        &self,
        losses: ViewMut,
        logits: ViewMut,
        targets: &Indices,
        loss: CrossEntropy,
    ) -> Result<()>;
    /// `tokens` (u32) and `scores` (f32) are contiguous, `[rows, k]`.
    fn top_k(&self, tokens: ViewMut, scores: ViewMut, logits: View, penalty: View) -> Result<()>;

    fn norm_factor(&self, factor: ViewMut, x: View, floor: f32, target: f32) -> Result<()>;
    fn scale_into(&self, out: ViewMut, x: View, factor: View) -> Result<()>;
    fn nesterov(&self, momentum: ViewMut, gradient: Scaled, beta: f32) -> Result<()>;
    fn adam(&self, tensors: AdamTensors, gradient: Scaled, step: AdamStep) -> Result<()>;
}
