//! The arguments of the fused operations.

use crate::{Dropout, Indices, Operand, Segments, View, ViewMut};

/// `keep * start + scale * a b`, for each of `count` matrices that lie one under another in every
/// view. The operands are activations.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub a: Operand<'a>,
    pub b: Operand<'a>,
    pub scale: f32,
    /// Of the output's type. Without it, the output's old contents.
    pub start: Option<View<'a>>,
    pub keep: f32,
    pub count: usize,
}

impl<'a> Product<'a> {
    /// `a b`
    pub fn of(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>) -> Self {
        Self {
            a: a.into(),
            b: b.into(),
            scale: 1.0,
            start: None,
            keep: 0.0,
            count: 1,
        }
    }
}

/// `x = residual + dropout(relu(x + bias))`, each part optional: what follows a matrix product.
/// Element `(row, col)` is dropout unit `row * cols + col`.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    /// `[1, cols]`, f32
    pub bias: Option<View<'a>>,
    pub relu: bool,
    pub dropout: Dropout,
    pub residual: Option<View<'a>>,
}

/// Takes a gradient back through an [`Epilogue`], to the product.
pub struct EpilogueBackward<'a> {
    /// The gradient of the epilogue's output; without it the operation works in place.
    pub upstream: Option<View<'a>>,
    /// The epilogue's output, if it had a ReLU. It then had no residual.
    pub relu_output: Option<View<'a>>,
    pub dropout: Dropout,
    /// `[1, cols]`, f32, added to.
    pub bias_gradient: Option<ViewMut<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Relu,
    Gelu,
    GeluTanh,
    Silu,
}

/// A layer norm over each row; without `centered`, an RMS norm.
#[derive(Clone, Copy)]
pub struct Norm<'a> {
    /// `[1, cols]`, f32
    pub gain: View<'a>,
    /// `[1, cols]`, f32
    pub shift: Option<View<'a>>,
    pub centered: bool,
    pub epsilon: f32,
}

/// Where a norm's gradients go.
pub struct NormGradients<'a> {
    pub input: ViewMut<'a>,
    /// Whether `input` is added to, or overwritten.
    pub accumulate: bool,
    /// `[1, cols]`, f32, added to.
    pub gain: Option<ViewMut<'a>>,
    /// `[1, cols]`, f32, added to.
    pub shift: Option<ViewMut<'a>>,
}

/// Queries, keys and values, or their gradients: each `[rows, heads * head_width]`.
#[derive(Clone, Copy)]
pub struct Qkv<T> {
    pub queries: T,
    pub keys: T,
    pub values: T,
}

/// What a head adds to a scaled score, by the key's position less the query's.
#[derive(Clone, Copy)]
pub struct DistanceBias<'a> {
    /// `[buckets, heads]`, f32
    pub table: View<'a>,
    /// The bucket of each distance in `-reach..=reach`. Farther ones share those of the ends.
    pub buckets: &'a Indices,
}

impl DistanceBias<'_> {
    pub(crate) fn reach(&self) -> usize {
        self.buckets.count() / 2
    }
}

/// Attention over ragged sentences: segment `i` of the queries sees segment `i` of the keys.
/// Rows after the last segment are filler, and get zeros.
#[derive(Clone, Copy)]
pub struct Attention<'a> {
    pub queries: &'a Segments,
    pub keys: &'a Segments,
    pub heads: usize,
    /// What scores are multiplied by.
    pub scale: f32,
    pub bias: Option<DistanceBias<'a>>,
    /// Whether a sentence's query `j` sees only its keys `0..=j`.
    pub causal: bool,
    /// On the weights; see [`Attention::first_unit`].
    pub dropout: Dropout,
}

impl Attention<'_> {
    /// Dropout units for each head of each query. It is fixed, so that a sentence's mask does not
    /// depend on the lengths of the others.
    pub const UNITS_A_HEAD: usize = 1024;

    /// The dropout unit of the weight that query `row` of the batch gives to its sentence's first
    /// key; those of its other keys follow.
    #[inline(always)]
    pub fn first_unit(&self, row: usize, head: usize) -> u32 {
        ((row * self.heads + head) * Self::UNITS_A_HEAD) as u32
    }
}

/// Attention in search: each query names the rows of the cache that it sees, so beams share
/// their common past and nothing is copied when they are reordered.
#[derive(Clone, Copy)]
pub struct CachedAttention<'a> {
    /// Segment `i` of `rows` is what query `i` sees.
    pub lists: &'a Segments,
    pub rows: &'a Indices,
    pub heads: usize,
    pub scale: f32,
    /// A list is then in the order of positions, and ends at its query's own.
    pub bias: Option<DistanceBias<'a>>,
}

#[derive(Debug, Clone, Copy)]
pub struct CrossEntropy {
    /// The share of the target's probability that is spread evenly over the vocabulary.
    pub smoothing: f32,
    /// If given, the logits are replaced by the smoothed loss's gradient times this.
    pub gradient_scale: Option<f32>,
}

/// One of a row's likeliest next tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    pub token: u32,
    pub log_probability: f32,
}

/// Contiguous f32 that counts as multiplied by a number on the device, which the host never waits for.
pub struct Scaled<'a> {
    pub values: ViewMut<'a>,
    /// `[1, 1]`, f32
    pub factor: Option<View<'a>>,
}

/// All contiguous, and f32 but for `rounded`.
pub struct AdamTensors<'a> {
    pub weights: ViewMut<'a>,
    /// Gets the new weights in bf16.
    pub rounded: Option<ViewMut<'a>>,
    pub moments: [ViewMut<'a>; 2],
}

/// With `m` and `v` the updated moments:
/// `weight = weight * keep - rate * m / (sqrt(v * second_correction) + epsilon)`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct AdamStep {
    /// The learning rate, divided by the first moment's bias `1 - beta1^t`.
    pub rate: f32,
    pub beta1: f32,
    pub beta2: f32,
    /// `1 / (1 - beta2^t)`
    pub second_correction: f32,
    pub epsilon: f32,
    /// `1 - learning rate * weight decay`
    pub keep: f32,
}
