//! Attention's bias by distance. It is constant along each diagonal of a head's scores, so a row
//! of them reads one stretch of a list of diagonals.

use std::ops::Range;

use super::simd;
use super::tile::Tile;
use crate::DistanceBias;

#[inline(always)]
pub fn bucket(bias: DistanceBias, query: usize, key: usize) -> usize {
    let at = (bias.reach() + key).saturating_sub(query);
    bias.buckets.tensor.view().id_row(0)[at.min(2 * bias.reach())] as usize
}

/// A value for each diagonal of `[queries, keys]`, from the last query's first key onwards.
#[derive(Default)]
pub struct Diagonals {
    values: Vec<f32>,
    last_query: usize,
    keys: usize,
}

impl Diagonals {
    #[inline(always)]
    fn zero_like(&mut self, scores: &Tile) {
        (self.last_query, self.keys) = (scores.rows() - 1, scores.cols());
        self.values.clear();
        self.values.resize(self.last_query + self.keys, 0.0);
    }

    #[inline(always)]
    fn crossed_by(&self, query: usize) -> Range<usize> {
        self.last_query - query..self.last_query - query + self.keys
    }

    /// `scores = scale * scores + bias`
    #[inline(always)]
    pub fn add_bias(&mut self, scores: &mut Tile, scale: f32, bias: DistanceBias, head: usize) {
        self.zero_like(scores);
        for (at, value) in self.values.iter_mut().enumerate() {
            *value = bias.table.row(bucket(bias, self.last_query, at))[head];
        }
        for query in 0..scores.rows() {
            let added = &self.values[self.crossed_by(query)];
            simd::blend(scores.row_mut(query).as_flattened_mut(), scale, added, 1.0);
        }
    }

    /// Adds to `of_table`, `[buckets, heads]`, given the gradient of the scores before `scale`.
    #[inline(always)]
    pub fn add_gradient(
        &mut self,
        of_table: &mut [f32],
        of_scores: &Tile,
        scale: f32,
        bias: DistanceBias,
        head: usize,
    ) {
        self.zero_like(of_scores);
        for query in 0..of_scores.rows() {
            let crossed = self.crossed_by(query);
            let slopes = of_scores.row(query).as_flattened();
            simd::add_scaled(&mut self.values[crossed], slopes, scale.recip());
        }
        for (at, sum) in self.values.iter().enumerate() {
            of_table[bucket(bias, self.last_query, at) * bias.table.cols() + head] += sum;
        }
    }
}
