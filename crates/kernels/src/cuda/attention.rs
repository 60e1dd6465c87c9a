//! Launches the kernels of `cuda/attention.cuh` and `cuda/cached_attention.cuh`.

use super::Cuda;
use super::arguments::{Arguments, Matrix, arguments};
use super::launch::{BLOCK, Grid, Kernel, PACK, WARP};
use crate::{
    Attention, CachedAttention, DistanceBias, Error, Qkv, Result, Segments, View, ViewMut,
};

/// The kernel that fits the width of a head, and its arguments: `plain`, then any bias.
fn fitted(
    name: &'static str,
    (queries, heads): (View, usize),
    plain: Arguments,
    (bias, of_bias): (Option<DistanceBias>, Option<ViewMut>),
) -> Result<(Kernel, Arguments)> {
    let variants = match queries.cols() / heads {
        width @ ..=128 if plain.has_broken_packs || !width.is_multiple_of(PACK) => {
            ["0", "0_biased"]
        }
        ..=32 => ["32", "32_biased"],
        33..=64 => ["64", "64_biased"],
        65..=128 => ["128", "128_biased"],
        wider => {
            return Err(Error::Cuda {
                operation: "attention",
                cause: format!(
                    "heads are {wider} wide, and the GPU kernels take at most 128\n\
                     hint: use more heads, or pass `--device cpu`"
                ),
            });
        }
    };
    let kernel = Kernel::new(name, queries.0.dtype).variant(variants[usize::from(bias.is_some())]);
    let Some(bias) = bias else {
        return Ok((kernel, plain));
    };
    // The fields of `Biased`, and of the `DistanceBias` that ends it.
    let arguments = arguments! {
        kernel: plain,
        table: bias.table,
        of_table: of_bias,
        buckets: bias.buckets.tensor.view(),
        reach: bias.reach(),
    };
    Ok((kernel, arguments))
}

/// A warp for each tile of each head of each sentence, and of the filler after them.
fn grid(sentences: &Segments, heads: usize) -> Grid {
    const TILE: usize = 16;
    const TALLEST_GRID: usize = 65_535;
    let mut grid = Grid::of_warps((sentences.count() + 1) * heads, 4 * WARP);
    grid.blocks[1] = sentences.longest().div_ceil(TILE).clamp(1, TALLEST_GRID);
    grid
}

/// The fields of `AttentionInput`.
fn input(qkv: Qkv<View>, settings: Attention) -> Result<Arguments> {
    Ok(arguments! {
        queries: qkv.queries,
        keys: qkv.keys,
        values: qkv.values,
        query_offsets: settings.queries.tensor.view(),
        key_offsets: settings.keys.tensor.view(),
        dropout: settings.dropout,
        heads: settings.heads,
        units_a_head: settings.first_unit(0, 1),
        causal: settings.causal,
        scale: settings.scale,
    })
}

pub fn attention(cuda: &Cuda, out: ViewMut, qkv: Qkv<View>, settings: Attention) -> Result<()> {
    let plain = arguments! { input: input(qkv, settings)?, out: out };
    let (kernel, arguments) = fitted(
        "attention",
        (qkv.queries, settings.heads),
        plain,
        (settings.bias, None),
    )?;
    // SAFETY: the fields of `Attention`.
    unsafe { cuda.launch(kernel, grid(settings.queries, settings.heads), arguments) }
}

pub fn attention_backward(
    cuda: &Cuda,
    gradients: Qkv<ViewMut>,
    of_bias: Option<ViewMut>,
    upstream: View,
    qkv: Qkv<View>,
    settings: Attention,
) -> Result<()> {
    const WORDS_A_SUMMARY: usize = 2;
    let (input, heads, mut queue) = (
        input(qkv, settings)?,
        (qkv.queries, settings.heads),
        cuda.queue(),
    );
    let summaries = queue
        .scratch
        .take(upstream.rows() * settings.heads * WORDS_A_SUMMARY)?;

    let plain = arguments! {
        input: input,
        upstream: upstream,
        of_queries: gradients.queries,
        summaries: Matrix::new(summaries, true),
    };
    let (kernel, arguments) = fitted("query_gradients", heads, plain, (settings.bias, of_bias))?;
    // SAFETY: the fields of `QueryGradients`, with room for a summary of each head of each query.
    unsafe { queue.launch(kernel, grid(settings.queries, settings.heads), arguments) }?;

    let plain = arguments! {
        input: input,
        upstream: upstream,
        of_keys: gradients.keys,
        of_values: gradients.values,
        summaries: Matrix::new(summaries, false),
    };
    let (kernel, arguments) = fitted("key_gradients", heads, plain, (settings.bias, None))?;
    // SAFETY: the fields of `KeyGradients`.
    unsafe { queue.launch(kernel, grid(settings.keys, settings.heads), arguments) }
}

pub fn cached_attention(
    cuda: &Cuda,
    out: ViewMut,
    qkv: Qkv<View>,
    settings: CachedAttention,
) -> Result<()> {
    let plain = arguments! {
        out: out,
        queries: qkv.queries,
        keys: qkv.keys,
        values: qkv.values,
        lists: settings.lists.tensor.view(),
        cache_rows: settings.rows.tensor.view(),
        heads: settings.heads,
        scale: settings.scale,
    };
    let (kernel, arguments) = fitted(
        "cached_attention",
        (qkv.queries, settings.heads),
        plain,
        (settings.bias, None),
    )?;
    // SAFETY: the fields of `CachedAttention`.
    unsafe {
        cuda.launch(
            kernel,
            Grid::of_warps(out.rows() * settings.heads, BLOCK),
            arguments,
        )
    }
}
