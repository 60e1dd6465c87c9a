//! Scratch matrices for one attention head of one sentence. At ten tokens a sentence, a library's
//! set-up costs more than the product; padding to whole vectors leaves no edge cases instead.

use super::simd::{LANES, Lanes};
use crate::{View, ViewMut};

/// Rows of a product that are computed together, sharing each load of the right side.
const BAND: usize = 4;

#[derive(Default)]
pub struct Tile {
    /// Padding holds leftovers. It flows only into other padding.
    vectors: Vec<Lanes>,
    rows: usize,
    cols: usize,
    /// Vectors a row.
    span: usize,
}

impl Tile {
    #[inline(always)]
    fn reshape(&mut self, rows: usize, cols: usize) {
        (self.rows, self.cols, self.span) = (rows, cols, cols.div_ceil(LANES));
        let needed = rows.next_multiple_of(BAND) * self.span;
        if self.vectors.len() < needed {
            self.vectors.resize(needed, [0.0; LANES]);
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// A row with its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Lanes] {
        &self.vectors[row * self.span..][..self.span]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.vectors[row * self.span..][..self.span]
    }

    #[inline(always)]
    pub fn load(&mut self, source: View) {
        self.reshape(source.rows(), source.cols());
        for row in 0..self.rows {
            copy(
                self.row_mut(row).as_flattened_mut(),
                source.row(row),
                source.cols(),
            );
        }
    }

    #[inline(always)]
    pub fn load_transposed(&mut self, source: View) {
        self.reshape(source.cols(), source.rows());
        for col in 0..self.cols {
            let rows = self.vectors.chunks_exact_mut(self.span);
            for (row, &value) in rows.zip(source.row(col)) {
                row[col / LANES][col % LANES] = value;
            }
        }
    }

    /// Writes to `out`, from row `first_row` and column `first_col`.
    #[inline(always)]
    pub fn store(&self, out: &mut ViewMut, first_row: usize, first_col: usize) {
        for row in 0..self.rows {
            let out = &mut out.row_mut(first_row + row)[first_col..];
            copy(out, self.row(row).as_flattened(), self.cols);
        }
    }

    /// Becomes `a b`, or with `TRANSPOSED`, `aᵀ b`.
    #[inline(always)]
    pub fn multiply<const TRANSPOSED: bool>(&mut self, a: &Self, b: &Self) {
        let (rows, inner) = if TRANSPOSED {
            (a.cols, a.rows)
        } else {
            (a.rows, a.cols)
        };
        assert_eq!(inner, b.rows);
        self.reshape(rows, b.cols);
        let (left, stride) = (a.vectors.as_flattened(), a.span * LANES);
        let (down, across) = if TRANSPOSED { (1, stride) } else { (stride, 1) };
        for first in (0..rows).step_by(BAND) {
            for vector in 0..b.span {
                let mut sums = [[0.0; LANES]; BAND];
                for k in 0..inner {
                    // SAFETY: `reshape` pads a tile's rows to BAND, and its columns to LANES,
                    // a multiple of BAND; so whole bands of `a` exist either way round.
                    let right = unsafe { b.vectors.get_unchecked(k * b.span + vector) };
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let left = unsafe { left.get_unchecked((first + row) * down + k * across) };
                        for (sum, right) in sums.iter_mut().zip(right) {
                            *sum = left.mul_add(*right, *sum);
                        }
                    }
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    self.vectors[(first + row) * b.span + vector] = sums;
                }
            }
        }
    }
}

/// `copy_from_slice` for a few vectors, where a call to `memcpy` would be most of the cost.
#[inline(always)]
fn copy(to: &mut [f32], from: &[f32], count: usize) {
    let (to, to_rest) = to[..count].as_chunks_mut::<LANES>();
    let (from, from_rest) = from[..count].as_chunks::<LANES>();
    for (to, from) in to.iter_mut().zip(from) {
        *to = *from;
    }
    if !from_rest.is_empty() {
        to_rest.copy_from_slice(from_rest);
    }
}
