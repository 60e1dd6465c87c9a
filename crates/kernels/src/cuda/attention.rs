//! Launches the kernels of `cuda/attention.cuh` and `cuda/cached_attention.cuh`.

use super::arguments::{Argument, Matrix, address, arguments, int};
use super::launch::{BLOCK, Grid, Kernel};
use super::{Cuda, lock};
use crate::{
    Attention, CachedAttention, DistanceBias, Dtype, Error, Qkv, Result, Segments, View, ViewMut,
};

/// The kernels that fit a width of head; see `Tiles` in `cuda/tiles.cuh`.
struct Tiling {
    /// Without a bias, and with one.
    variants: [&'static str; 2],
    tile_rows: usize,
    dtype: Dtype,
}

impl Tiling {
    fn new(queries: View, heads: usize) -> Result<Self> {
        let (variants, tile_rows) = match queries.cols() / heads {
            ..=32 => (["32", "32_biased"], 32),
            33..=64 => (["64", "64_biased"], 32),
            65..=128 => (["128", "128_biased"], 16),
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
        Ok(Self {
            variants,
            tile_rows,
            dtype: queries.0.dtype,
        })
    }

    /// # Safety
    /// As for [`Cuda::launch`], where `arguments` are those of the kernel without a bias.
    unsafe fn launch(
        &self,
        cuda: &Cuda,
        name: &'static str,
        grid: Grid,
        arguments: impl Argument,
        bias: Option<DistanceBias>,
        of_bias: Option<ViewMut>,
    ) -> Result<()> {
        let [plain, biased] =
            (self.variants).map(|variant| Kernel::new(name, self.dtype).variant(variant));
        let Some(bias) = bias else {
            // SAFETY: the caller vouches for the arguments.
            return unsafe { cuda.launch(plain, grid, arguments) };
        };
        let arguments = arguments! {
            kernel: arguments,
            table: Matrix::of(bias.table)?,
            of_table: Matrix::optionally_written(&of_bias)?,
            buckets: address(&bias.buckets.tensor),
            reach: int(bias.reach())?,
        };
        // SAFETY: the fields of `Biased`, and of the `DistanceBias` that ends it.
        unsafe { cuda.launch(biased, grid, arguments) }
    }

    /// A block for each tile of each head of each sentence.
    fn grid(&self, sentences: &Segments, heads: usize) -> Grid {
        const TALLEST_GRID: usize = 65_535;
        let tiles = sentences.longest().div_ceil(self.tile_rows);
        Grid {
            blocks: [sentences.count() * heads, tiles.min(TALLEST_GRID)],
            threads: 128,
        }
    }
}

/// The fields of `AttentionInput`.
fn input(qkv: Qkv<View>, settings: Attention) -> Result<impl Argument> {
    Ok(arguments! {
        queries: Matrix::of(qkv.queries)?,
        keys: Matrix::of(qkv.keys)?,
        values: Matrix::of(qkv.values)?,
        query_offsets: address(&settings.queries.tensor),
        key_offsets: address(&settings.keys.tensor),
        dropout: settings.dropout,
        heads: int(settings.heads)?,
        units_a_head: settings.first_unit(0, 1),
        causal: i32::from(settings.causal),
        scale: settings.scale,
    })
}

pub fn attention(cuda: &Cuda, out: ViewMut, qkv: Qkv<View>, settings: Attention) -> Result<()> {
    let tiling = Tiling::new(qkv.queries, settings.heads)?;
    let arguments = arguments! {
        input: input(qkv, settings)?,
        out: Matrix::written(&out)?,
    };
    let grid = tiling.grid(settings.queries, settings.heads);
    // SAFETY: the fields of `Attention`.
    unsafe { tiling.launch(cuda, "attention", grid, arguments, settings.bias, None) }
}

pub fn attention_backward(
    cuda: &Cuda,
    gradients: Qkv<ViewMut>,
    of_bias: Option<ViewMut>,
    upstream: View,
    qkv: Qkv<View>,
    settings: Attention,
) -> Result<()> {
    type RowSummary = [f32; 2];
    let tiling = Tiling::new(qkv.queries, settings.heads)?;
    let (input, mut scratch) = (input(qkv, settings)?, lock(&cuda.scratch));
    let bytes = upstream.rows() * settings.heads * size_of::<RowSummary>();
    let summaries = scratch.reserve(&cuda.gpu, bytes)?;

    let arguments = arguments! {
        input: input,
        upstream: Matrix::of(upstream)?,
        of_queries: Matrix::written(&gradients.queries)?,
        summaries: summaries,
    };
    let grid = tiling.grid(settings.queries, settings.heads);
    // SAFETY: the fields of `QueryGradients`, with room for a summary of each head of each query.
    unsafe {
        tiling.launch(
            cuda,
            "query_gradients",
            grid,
            arguments,
            settings.bias,
            of_bias,
        )
    }?;

    let arguments = arguments! {
        input: input,
        upstream: Matrix::of(upstream)?,
        of_keys: Matrix::written(&gradients.keys)?,
        of_values: Matrix::written(&gradients.values)?,
        summaries: summaries,
    };
    let grid = tiling.grid(settings.keys, settings.heads);
    // SAFETY: the fields of `KeyGradients`.
    unsafe { tiling.launch(cuda, "key_gradients", grid, arguments, settings.bias, None) }
}

pub fn cached_attention(
    cuda: &Cuda,
    out: ViewMut,
    qkv: Qkv<View>,
    settings: CachedAttention,
) -> Result<()> {
    let tiling = Tiling::new(qkv.queries, settings.heads)?;
    let arguments = arguments! {
        out: Matrix::written(&out)?,
        queries: Matrix::of(qkv.queries)?,
        keys: Matrix::of(qkv.keys)?,
        values: Matrix::of(qkv.values)?,
        lists: address(&settings.lists.tensor),
        cache_rows: address(&settings.rows.tensor),
        heads: int(settings.heads)?,
        scale: settings.scale,
    };
    let grid = Grid::of_warps(out.rows() * settings.heads, BLOCK);
    // SAFETY: the fields of `CachedAttention`.
    unsafe {
        tiling.launch(
            cuda,
            "cached_attention",
            grid,
            arguments,
            settings.bias,
            None,
        )
    }
}
