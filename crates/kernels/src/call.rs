//! The checks that operations make of their arguments.

use crate::error::{expect_at_most, expect_equal};
use crate::{
    Attention, Device, DistanceBias, Dtype, Epilogue, Indices, Norm, Product, Qkv, Result, Scaled,
    View, ViewMut,
};

pub type Shape = (usize, usize);

pub fn shape(x: View) -> Shape {
    (x.rows(), x.cols())
}

/// The checks of one call.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub &'a Device, pub &'static str);

impl Call<'_> {
    pub fn typed(self, what: &str, x: View, expected: Shape, dtype: Dtype) -> Result<()> {
        expect_equal(self.1, "the GPU", self.0.backend().gpu(), x.0.gpu)?;
        expect_equal(self.1, what, (expected, dtype), (shape(x), x.0.dtype))
    }

    pub fn activations(self, what: &str, x: View, expected: Shape) -> Result<()> {
        self.typed(what, x, expected, self.0.activation_dtype())
    }

    /// Either f32 or the activations' type.
    pub fn floats(self, what: &str, x: View, expected: Shape) -> Result<()> {
        match x.0.dtype {
            Dtype::F32 => self.typed(what, x, expected, Dtype::F32),
            _ => self.activations(what, x, expected),
        }
    }

    /// Optional f32 rows of `cols` values.
    pub fn vectors<const N: usize>(self, vectors: [Option<View>; N], cols: usize) -> Result<()> {
        (vectors.into_iter().flatten())
            .try_for_each(|vector| self.typed("a vector", vector, (1, cols), Dtype::F32))
    }

    pub fn indices(self, ids: &Indices, count: usize, bound: usize) -> Result<()> {
        self.typed("the indices", ids.tensor.view(), (1, count), Dtype::U32)?;
        expect_at_most(self.1, "the largest index + 1", bound, ids.bound)
    }

    pub fn product(self, out: View, product: Product) -> Result<()> {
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

    pub fn blend(self, out: View, x: View) -> Result<()> {
        self.floats("the input", x, shape(x))?;
        self.floats("the output", out, shape(x))
    }

    pub fn epilogue(self, x: View, epilogue: Epilogue) -> Result<()> {
        self.floats("the input", x, shape(x))?;
        self.vectors([epilogue.bias], x.cols())?;
        (epilogue.residual).map_or(Ok(()), |residual| {
            self.typed("the residual", residual, shape(x), x.0.dtype)
        })
    }

    pub fn update<const N: usize>(self, gradient: &Scaled, others: [&ViewMut; N]) -> Result<()> {
        self.vectors([gradient.factor], 1)?;
        let expected = shape(gradient.values.view());
        (others.into_iter().chain([&gradient.values]))
            .try_for_each(|x| self.flat("an operand", x.view(), expected))
    }

    pub fn lookup(self, rows: View, table: View, ids: &Indices) -> Result<()> {
        self.activations("the rows", rows, (ids.count(), table.cols()))?;
        self.typed("the table", table, shape(table), Dtype::F32)?;
        self.indices(ids, rows.rows(), table.rows())
    }

    pub fn activation(self, out: View, x: View) -> Result<()> {
        let inputs = if x.cols() == out.cols() { 1 } else { 2 };
        self.activations("the output", out, shape(out))?;
        self.activations("the input", x, (out.rows(), inputs * out.cols()))
    }

    pub fn norm(self, out: View, x: View, norm: Norm) -> Result<()> {
        self.activations("the input", x, shape(x))?;
        self.activations("the output", out, shape(x))?;
        self.vectors([Some(norm.gain), norm.shift], x.cols())
    }

    pub fn qkv(self, out: View, qkv: Qkv<View>, key_rows: usize, heads: usize) -> Result<()> {
        let rest = out.cols().checked_rem(heads);
        expect_equal(self.1, "the width modulo the heads", Some(0), rest)?;
        self.activations("the output", out, shape(out))?;
        self.activations("the queries", qkv.queries, shape(out))?;
        self.activations("the keys", qkv.keys, (key_rows, out.cols()))?;
        self.activations("the values", qkv.values, (key_rows, out.cols()))
    }

    pub fn distance_bias(self, bias: Option<DistanceBias>, heads: usize) -> Result<()> {
        let Some(bias) = bias else { return Ok(()) };
        self.flat("the bias", bias.table, (bias.table.rows(), heads))?;
        self.indices(bias.buckets, 2 * bias.reach() + 1, bias.table.rows())
    }

    pub fn attention(self, out: View, qkv: Qkv<View>, attention: Attention) -> Result<()> {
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

    pub fn flat(self, what: &str, x: View, expected: Shape) -> Result<()> {
        self.0.expect_contiguous(self.1, x)?;
        self.typed(what, x, expected, Dtype::F32)
    }
}
