use super::{parallel, simd};
use crate::{Indices, View, ViewMut};

pub fn embed(out: ViewMut, keep: f32, table: View, ids: &Indices, scale: f32) {
    let ids = ids.tensor.view().id_row(0);
    parallel::for_each_row(
        out,
        #[inline(always)]
        |row, out| simd::blend(out, keep, table.row(ids[row] as usize), scale),
    );
}

pub fn embed_backward(table: ViewMut, upstream: View, ids: &Indices, scale: f32) {
    let ids = ids.tensor.view().id_row(0);
    // Tokens repeat, so threads take columns: no two add to one element.
    parallel::map(
        parallel::column_parts(table, upstream.rows() * upstream.cols()),
        #[inline(always)]
        |(cols, mut table)| {
            let upstream = upstream.slice_cols(cols);
            for (row, &id) in ids.iter().enumerate() {
                simd::add_scaled(table.row_mut(id as usize), upstream.row(row), scale);
            }
        },
    );
}
