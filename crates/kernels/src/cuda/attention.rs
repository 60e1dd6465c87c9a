//! Launches the kernels of `cuda/attention.cuh` and `cuda/cached_attention.cuh`.

use super::arguments::{Argument, Matrix, address, arguments, int};
use super::launch::{BLOCK, Grid, Kernel};
use super::{Cuda, lock};
use crate::{Attention, CachedAttention, Dtype, Error, Qkv, Result, Segments, View, ViewMut};

/// The kernels that fit a width of head; see `Tiles` in `cuda/tiles.cuh`.
struct Tiling {
    width: &'static str,
    tile_rows: usize,
    dtype: Dtype,
}

impl Tiling {
    fn new(queries: View, heads: usize) -> Result<Self> {
        let (width, tile_rows) = match queries.cols() / heads {
            ..=32 => ("32", 32),
            33..=64 => ("64", 32),
            65..=128 => ("128", 16),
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
            width,
            tile_rows,
            dtype: queries.0.dtype,
        })
    }

    fn kernel(&self, name: &'static str) -> Kernel {
        Kernel::new(name, self.dtype).variant(self.width)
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
    unsafe { cuda.launch(tiling.kernel("attention"), grid, arguments) }
}

pub fn attention_backward(
    cuda: &Cuda,
    gradients: Qkv<ViewMut>,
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
    unsafe { cuda.launch(tiling.kernel("query_gradients"), grid, arguments) }?;

    let arguments = arguments! {
        input: input,
        upstream: Matrix::of(upstream)?,
        of_keys: Matrix::written(&gradients.keys)?,
        of_values: Matrix::written(&gradients.values)?,
        summaries: summaries,
    };
    let grid = tiling.grid(settings.keys, settings.heads);
    // SAFETY: the fields of `KeyGradients`.
    unsafe { cuda.launch(tiling.kernel("key_gradients"), grid, arguments) }
}

pub fn cached_attention(
    cuda: &Cuda,
    out: ViewMut,
    qkv: Qkv<View>,
    settings: CachedAttention,
) -> Result<()> {
    let kernel = Tiling::new(qkv.queries, settings.heads)?.kernel("cached_attention");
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
    unsafe { cuda.launch(kernel, grid, arguments) }
}
