//! The operations. Each checks its arguments here, once for all backends.
//!
//! Where an operation takes `keep`, its output's old contents are multiplied by that and added;
//! with `keep` zero they are not read.

use crate::error::{expect_at_most, expect_equal};
use crate::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, Candidate, CrossEntropy, Device,
    DistanceBias, Dtype, Epilogue, EpilogueBackward, Indices, Norm, NormGradients, Operand,
    Product, Qkv, Result, Scaled, Tensor, View, ViewMut,
};

type Shape = (usize, usize);

fn shape(x: View) -> Shape {
    (x.rows(), x.cols())
}

/// The checks of one call.
#[derive(Clone, Copy)]
struct Call<'a>(&'a Device, &'static str);

impl Call<'_> {
    fn typed(self, what: &str, x: View, expected: Shape, dtype: Dtype) -> Result<()> {
        expect_equal(self.1, "the GPU", self.0.backend().gpu(), x.0.gpu)?;
        expect_equal(self.1, what, (expected, dtype), (shape(x), x.0.dtype))
    }

    fn activations(self, what: &str, x: View, expected: Shape) -> Result<()> {
        self.typed(what, x, expected, self.0.activation_dtype())
    }

    /// Either f32 or the activations' type.
    fn floats(self, what: &str, x: View, expected: Shape) -> Result<()> {
        match x.0.dtype {
            Dtype::F32 => self.typed(what, x, expected, Dtype::F32),
            _ => self.activations(what, x, expected),
        }
    }

    /// Optional f32 rows of `cols` values.
    fn vectors<const N: usize>(self, vectors: [Option<View>; N], cols: usize) -> Result<()> {
        (vectors.into_iter().flatten())
            .try_for_each(|vector| self.typed("a vector", vector, (1, cols), Dtype::F32))
    }

    fn indices(self, ids: &Indices, count: usize, bound: usize) -> Result<()> {
        self.typed("the indices", ids.tensor.view(), (1, count), Dtype::U32)?;
        expect_at_most(self.1, "the largest index + 1", bound, ids.bound)
    }

    fn product(self, out: View, product: Product) -> Result<()> {
        let Product { a, b, count, .. } = product;
        for x in [out, a.view, b.view] {
            expect_equal(
                self.1,
                "the rows modulo the count",
                Some(0),
                x.rows().checked_rem(count),
            )?;
        }
        let [left, right] = [a, b].map(|operand| operand.part(0, count).shape());
        expect_equal(self.1, "the inner size", left.1, right.0)?;
        self.activations("the left side", a.view, shape(a.view))?;
        self.activations("the right side", b.view, shape(b.view))?;
        if let Some(start) = product.start {
            self.typed("the start", start, shape(out), out.0.dtype)?;
        }
        self.floats("the output", out, (count * left.0, right.1))
    }

    fn blend(self, out: View, x: View) -> Result<()> {
        self.floats("the input", x, shape(x))?;
        self.floats("the output", out, shape(x))
    }

    fn epilogue(self, x: View, epilogue: Epilogue) -> Result<()> {
        self.floats("the input", x, shape(x))?;
        self.vectors([epilogue.bias], x.cols())?;
        (epilogue.residual).map_or(Ok(()), |residual| {
            self.typed("the residual", residual, shape(x), x.0.dtype)
        })
    }

    fn update<const N: usize>(self, gradient: &Scaled, others: [&ViewMut; N]) -> Result<()> {
        self.vectors([gradient.factor], 1)?;
        let expected = shape(gradient.values.view());
        (others.into_iter().chain([&gradient.values]))
            .try_for_each(|x| self.flat("an operand", x.view(), expected))
    }

    fn lookup(self, rows: View, table: View, ids: &Indices) -> Result<()> {
        self.activations("the rows", rows, (ids.count(), table.cols()))?;
        self.typed("the table", table, shape(table), Dtype::F32)?;
        self.indices(ids, rows.rows(), table.rows())
    }

    fn activation(self, out: View, x: View) -> Result<()> {
        let inputs = if x.cols() == out.cols() { 1 } else { 2 };
        self.activations("the output", out, shape(out))?;
        self.activations("the input", x, (out.rows(), inputs * out.cols()))
    }

    fn norm(self, out: View, x: View, norm: Norm) -> Result<()> {
        self.activations("the input", x, shape(x))?;
        self.activations("the output", out, shape(x))?;
        self.vectors([Some(norm.gain), norm.shift], x.cols())
    }

    fn qkv(self, out: View, qkv: Qkv<View>, key_rows: usize, heads: usize) -> Result<()> {
        let rest = out.cols().checked_rem(heads);
        expect_equal(self.1, "the width modulo the heads", Some(0), rest)?;
        self.activations("the output", out, shape(out))?;
        self.activations("the queries", qkv.queries, shape(out))?;
        self.activations("the keys", qkv.keys, (key_rows, out.cols()))?;
        self.activations("the values", qkv.values, (key_rows, out.cols()))
    }

    fn distance_bias(self, bias: Option<DistanceBias>, heads: usize) -> Result<()> {
        let Some(bias) = bias else { return Ok(()) };
        self.flat("the bias", bias.table, (bias.table.rows(), heads))?;
        self.indices(bias.buckets, 2 * bias.reach() + 1, bias.table.rows())
    }

    fn attention(self, out: View, qkv: Qkv<View>, attention: Attention) -> Result<()> {
        let Attention { queries, keys, .. } = attention;
        for segments in [queries, keys] {
            let expected = (1, queries.count() + 1);
            self.typed("the offsets", segments.tensor.view(), expected, Dtype::U32)?;
            expect_equal(self.1, "an empty sentence", false, segments.has_empty())?;
        }
        if attention.causal {
            expect_equal(self.1, "causal keys", queries.offsets(), keys.offsets())?;
        }
        expect_at_most(self.1, "the queries' tokens", out.rows(), queries.rows())?;
        expect_at_most(self.1, "the keys' tokens", qkv.keys.rows(), keys.rows())?;
        self.distance_bias(attention.bias, attention.heads)?;
        self.qkv(out, qkv, qkv.keys.rows(), attention.heads)
    }

    fn flat(self, what: &str, x: View, expected: Shape) -> Result<()> {
        self.0.expect_contiguous(self.1, x)?;
        self.typed(what, x, expected, Dtype::F32)
    }
}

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
        if backend.try_linear(out.reborrow(), product, bias, epilogue)? {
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
