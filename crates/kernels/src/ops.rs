//! The operations. Each checks its arguments here, once for all backends.
//!
//! Where an operation takes `keep`, its output's old contents are multiplied by that and added;
//! with `keep` zero they are not read.

use crate::call::{Call, shape};
use crate::error::{expect_at_most, expect_equal};
use crate::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, Candidate, CrossEntropy, Device,
    Dtype, Epilogue, EpilogueBackward, Indices, Norm, NormGradients, Operand, Product, Qkv, Result,
    Scaled, Tensor, View, ViewMut,
};

impl Device {
    /// `out = keep * out + scale * a b`. The operands are activations; `out` may also be f32.
    pub fn matmul<'a>(
        &self,
        out: ViewMut,
        keep: f32,
        a: impl Into<Operand<'a>>,
        b: impl Into<Operand<'a>>,
        scale: f32,
    ) -> Result<()> {
        self.multiply(
            out,
            Product {
                keep,
                scale,
                ..Product::of(a, b)
            },
        )
    }

    /// The general form of [`Device::matmul`].
    pub fn multiply(&self, out: ViewMut, product: Product) -> Result<()> {
        Call(self, "matmul").product(out.view(), product)?;
        self.backend().multiply(out, product)
    }

    /// `out = epilogue(x weight)`. `bias` is the epilogue's again, in the activations' type.
    pub fn linear(
        &self,
        mut out: ViewMut,
        x: View,
        (weight, bias): (View, Option<View>),
        epilogue: Epilogue,
    ) -> Result<()> {
        let (call, product) = (Call(self, "linear"), Product::of(x, weight));
        call.activations("the output", out.view(), shape(out.view()))?;
        call.product(out.view(), product)?;
        call.epilogue(out.view(), epilogue)?;
        expect_equal(call.1, "a bias", epilogue.bias.is_some(), bias.is_some())?;
        if let Some(bias) = bias {
            call.activations("the bias", bias, (1, out.cols()))?;
        }
        let backend = self.backend();
        if backend.try_linear(out.reborrow(), product, bias, epilogue) {
            return Ok(());
        }
        backend.multiply(out.reborrow(), product)?;
        if epilogue.relu || epilogue.dropout.is_active() || bias.or(epilogue.residual).is_some() {
            backend.epilogue(out, epilogue)?;
        }
        Ok(())
    }

    /// `out = keep * out + scale * x`. Each is f32 or of the activations' type, so it also converts.
    pub fn blend(&self, out: ViewMut, keep: f32, x: View, scale: f32) -> Result<()> {
        Call(self, "blend").blend(out.view(), x)?;
        self.backend().blend(out, keep, x, scale)
    }

    /// `out[i] = keep * out[i] + scale * table[ids[i]]`, from an f32 table.
    pub fn embed(
        &self,
        out: ViewMut,
        keep: f32,
        table: View,
        ids: &Indices,
        scale: f32,
    ) -> Result<()> {
        Call(self, "embed").lookup(out.view(), table, ids)?;
        self.backend().embed(out, keep, table, ids, scale)
    }

    /// `table[ids[i]] += scale * upstream[i]`
    pub fn embed_backward(
        &self,
        table: ViewMut,
        upstream: View,
        ids: &Indices,
        scale: f32,
    ) -> Result<()> {
        Call(self, "embed_backward").lookup(upstream, table.view(), ids)?;
        self.backend().embed_backward(table, upstream, ids, scale)
    }

    /// Applies `epilogue` in place. `x` may also be f32, if there is no residual.
    pub fn epilogue(&self, x: ViewMut, epilogue: Epilogue) -> Result<()> {
        Call(self, "epilogue").epilogue(x.view(), epilogue)?;
        self.backend().epilogue(x, epilogue)
    }

    pub fn epilogue_backward(&self, gradient: ViewMut, backward: EpilogueBackward) -> Result<()> {
        let (call, expected) = (Call(self, "epilogue_backward"), shape(gradient.view()));
        let operands = [
            Some(gradient.view()),
            backward.upstream,
            backward.relu_output,
        ];
        for operand in operands.into_iter().flatten() {
            call.activations("an operand", operand, expected)?;
        }
        let bias = backward.bias_gradient.as_ref().map(ViewMut::view);
        call.vectors([bias], expected.1)?;
        self.backend().epilogue_backward(gradient, backward)
    }

    /// `out = kind(x)`; or, where `x` is twice as wide, `kind(left half) * right half`.
    pub fn activate(&self, out: ViewMut, x: View, kind: Activation) -> Result<()> {
        Call(self, "activate").activation(out.view(), x)?;
        self.backend().activate(out, x, kind)
    }

    /// Overwrites `gradient` with that of `x`.
    pub fn activate_backward(
        &self,
        gradient: ViewMut,
        upstream: View,
        x: View,
        kind: Activation,
    ) -> Result<()> {
        let call = Call(self, "activate_backward");
        call.activation(upstream, x)?;
        call.activations("the gradient", gradient.view(), shape(x))?;
        self.backend()
            .activate_backward(gradient, upstream, x, kind)
    }

    pub fn norm(&self, out: ViewMut, x: View, norm: Norm) -> Result<()> {
        Call(self, "norm").norm(out.view(), x, norm)?;
        self.backend().norm(out, x, norm)
    }

    pub fn norm_backward(
        &self,
        gradients: NormGradients,
        upstream: View,
        x: View,
        norm: Norm,
    ) -> Result<()> {
        let call = Call(self, "norm_backward");
        call.norm(upstream, x, norm)?;
        call.activations("the gradient", gradients.input.view(), shape(x))?;
        let vectors = [&gradients.gain, &gradients.shift].map(|v| v.as_ref().map(ViewMut::view));
        call.vectors(vectors, x.cols())?;
        self.backend().norm_backward(gradients, upstream, x, norm)
    }

    pub fn attention(&self, out: ViewMut, qkv: Qkv<View>, attention: Attention) -> Result<()> {
        Call(self, "attention").attention(out.view(), qkv, attention)?;
        self.backend().attention(out, qkv, attention)
    }

    /// Overwrites `gradients`, and adds to `of_bias`, which goes with a bias and is shaped as its
    /// table. The weights are computed again, so none are stored.
    pub fn attention_backward(
        &self,
        gradients: Qkv<ViewMut>,
        of_bias: Option<ViewMut>,
        upstream: View,
        qkv: Qkv<View>,
        attention: Attention,
    ) -> Result<()> {
        let call = Call(self, "attention_backward");
        call.attention(upstream, qkv, attention)?;
        let written = Qkv {
            queries: gradients.queries.view(),
            keys: gradients.keys.view(),
            values: gradients.values.view(),
        };
        call.qkv(upstream, written, qkv.keys.rows(), attention.heads)?;
        let table = attention.bias.map(|bias| shape(bias.table));
        expect_equal(
            call.1,
            "a bias's gradient",
            table.is_some(),
            of_bias.is_some(),
        )?;
        if let Some((gradient, table)) = of_bias.as_ref().zip(table) {
            call.flat("the bias's gradient", gradient.view(), table)?;
        }
        (self.backend()).attention_backward(gradients, of_bias, upstream, qkv, attention)
    }

    pub fn cached_attention(
        &self,
        out: ViewMut,
        qkv: Qkv<View>,
        attention: CachedAttention,
    ) -> Result<()> {
        let (call, lists) = (Call(self, "cached_attention"), attention.lists);
        call.qkv(out.view(), qkv, qkv.keys.rows(), attention.heads)?;
        call.typed(
            "the lists",
            lists.tensor.view(),
            (1, out.rows() + 1),
            Dtype::U32,
        )?;
        expect_equal(call.1, "an empty list", false, lists.has_empty())?;
        call.indices(attention.rows, lists.rows(), qkv.keys.rows())?;
        call.distance_bias(attention.bias, attention.heads)?;
        self.backend().cached_attention(out, qkv, attention)
    }

    /// Writes each row's smoothed loss and plain negative log-likelihood to `losses`, `[targets, 2]` f32.
    /// Rows of logits after the last target are filler, and get zeros.
    pub fn cross_entropy(
        &self,
        losses: ViewMut,
        logits: ViewMut,
        targets: &Indices,
        loss: CrossEntropy,
    ) -> Result<()> {
        let call = Call(self, "cross_entropy");
        call.activations("the logits", logits.view(), shape(logits.view()))?;
        call.flat("the losses", losses.view(), (targets.count(), 2))?;
        expect_at_most(call.1, "the targets", logits.rows(), targets.count())?;
        call.indices(targets, targets.count(), logits.cols())?;
        self.backend().cross_entropy(losses, logits, targets, loss)
    }

    /// The `k` largest of each row's `log_softmax(logits) + penalty`, both f32: best first, and the
    /// lower token first among equals. Where fewer are finite, the rest are minus infinity, with
    /// any valid token.
    pub fn top_k(&self, logits: View, penalty: View, k: usize) -> Result<Vec<Candidate>> {
        let call = Call(self, "top_k");
        call.typed("the logits", logits, shape(logits), Dtype::F32)?;
        call.vectors([Some(penalty)], logits.cols())?;
        expect_equal(call.1, "k", k.max(1), k)?;
        expect_at_most(call.1, "k", logits.cols(), k)?;
        let mut tokens = self.empty(logits.rows(), k, Dtype::U32)?;
        let mut scores = self.empty(logits.rows(), k, Dtype::F32)?;
        (self.backend()).top_k(tokens.view_mut(), scores.view_mut(), logits, penalty)?;
        let tokens = self.read_as::<u32>(tokens.view())?;
        let candidates = tokens.into_iter().zip(self.read(scores.view())?);
        Ok(candidates
            .map(|(token, log_probability)| Candidate {
                token,
                log_probability,
            })
            .collect())
    }

    /// `target / max(‖x‖, floor)` of contiguous f32, as `[1, 1]`. It clips when `floor` is `target`,
    /// and normalises when `floor` is tiny.
    pub fn norm_factor(&self, x: View, floor: f32, target: f32) -> Result<Tensor> {
        self.expect_flat("norm_factor", x)?;
        let mut factor = self.empty(1, 1, Dtype::F32)?;
        self.backend()
            .norm_factor(factor.view_mut(), x, floor, target)?;
        Ok(factor)
    }

    /// [`Device::blend`] with nothing kept, and its scale on the device.
    pub fn scale_into(&self, out: ViewMut, x: View, factor: View) -> Result<()> {
        let call = Call(self, "scale_into");
        call.blend(out.view(), x)?;
        call.vectors([Some(factor)], 1)?;
        self.backend().scale_into(out, x, factor)
    }

    /// `momentum = beta * momentum + gradient`, then `gradient += beta * momentum`.
    pub fn nesterov(&self, momentum: ViewMut, gradient: Scaled, beta: f32) -> Result<()> {
        Call(self, "nesterov").update(&gradient, [&momentum])?;
        self.backend().nesterov(momentum, gradient, beta)
    }

    /// Updates the first and second moments, then the weights, and leaves the gradient zero.
    pub fn adam(&self, tensors: AdamTensors, gradient: Scaled, step: AdamStep) -> Result<()> {
        let (call, [first, second]) = (Call(self, "adam"), &tensors.moments);
        call.update(&gradient, [&tensors.weights, first, second])?;
        if let Some(rounded) = &tensors.rounded {
            self.expect_contiguous(call.1, rounded.view())?;
            call.typed(
                "the rounded weights",
                rounded.view(),
                shape(first.view()),
                Dtype::Bf16,
            )?;
        }
        self.backend().adam(tensors, gradient, step)
    }

    pub(crate) fn expect_flat(&self, operation: &'static str, x: View) -> Result<()> {
        Call(self, operation).flat("the input", x, shape(x))
    }
}
