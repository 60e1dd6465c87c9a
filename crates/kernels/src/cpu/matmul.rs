//! Matrix products: the `gemm` crate, on one band of the output a thread.

use rayon::prelude::*;

use super::optimizer::blend;
use super::parallel::{column_parts, row_parts};
use crate::{Operand, Product, ViewMut};

/// About this many multiply-adds take as long as touching one element elsewhere.
const PRODUCTS_AN_ELEMENT: usize = 48;

pub fn multiply(mut out: ViewMut, product: Product) {
    let Product {
        a,
        b,
        count,
        mut keep,
        ..
    } = product;
    if let Some(start) = product.start {
        blend(out.reborrow(), 0.0, start, keep);
        keep = 1.0;
    }
    let rows = out.rows() / count;
    for at in 0..count {
        matmul(
            out.take_rows(rows),
            keep,
            a.part(at, count),
            b.part(at, count),
            product.scale,
        );
    }
}

fn matmul(out: ViewMut, keep: f32, a: Operand, b: Operand, scale: f32) {
    let work = out.rows() * out.cols() * a.shape().1 / PRODUCTS_AN_ELEMENT;
    // Each band reads all of one operand. Bands of rows also keep a token in one core's cache
    // from one operation to the next, so columns are for outputs with few rows.
    let by_rows = out.rows() * 4 >= out.cols() || out.rows() >= 96 * rayon::current_num_threads();
    let bands: Vec<_> = if by_rows {
        let parts = row_parts(out, work).into_iter();
        parts.map(|(row, band)| (row, 0, band)).collect()
    } else {
        let parts = column_parts(out, work).into_iter();
        parts.map(|(cols, band)| (0, cols.start, band)).collect()
    };
    bands.into_par_iter().for_each(|(row, col, band)| {
        let ([a_down, a_across], [b_down, b_across]) = (strides(a), strides(b));
        // SAFETY: all three are f32 host matrices whose shapes agree, the band starts at
        // (row, col) of the product, and nothing else reaches it.
        unsafe {
            gemm::gemm(
                band.rows(),
                band.cols(),
                a.shape().1,
                band.0.address as *mut f32,
                1,
                band.0.stride as isize,
                keep != 0.0,
                (a.view.0.address as *const f32).offset(row as isize * a_down),
                a_across,
                a_down,
                (b.view.0.address as *const f32).offset(col as isize * b_across),
                b_across,
                b_down,
                keep,
                scale,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    });
}

/// Elements to the next row, and to the next column.
fn strides(operand: Operand) -> [isize; 2] {
    let stride = operand.view.0.stride as isize;
    if operand.transposed {
        [1, stride]
    } else {
        [stride, 1]
    }
}
