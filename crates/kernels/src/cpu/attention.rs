//! Attention over ragged sentences, one head of one sentence at a time.

use std::ops::Range;

use super::distance_bias::{Diagonals, bucket};
use super::epilogue::add_partial_sums;
use super::parallel;
use super::simd::{self, LANES, Lanes};
use super::tile::Tile;
use super::zero_filler;
use crate::{Attention, CachedAttention, Qkv, View, ViewMut};

/// One head of one sentence.
struct Head {
    number: usize,
    queries: Range<usize>,
    keys: Range<usize>,
    cols: Range<usize>,
}

impl Head {
    #[inline(always)]
    fn of_queries<'a>(&self, x: View<'a>) -> View<'a> {
        x.slice_rows(self.queries.clone())
            .slice_cols(self.cols.clone())
    }

    #[inline(always)]
    fn of_keys<'a>(&self, x: View<'a>) -> View<'a> {
        x.slice_rows(self.keys.clone())
            .slice_cols(self.cols.clone())
    }
}

fn heads(
    attention: Attention,
    sentences: Range<usize>,
    width: usize,
) -> impl Iterator<Item = Head> {
    let head_width = width / attention.heads;
    sentences.flat_map(move |sentence| {
        (0..attention.heads).map(move |number| Head {
            number,
            queries: attention.queries.range(sentence),
            keys: attention.keys.range(sentence),
            cols: number * head_width..(number + 1) * head_width,
        })
    })
}

/// Whole sentences for each thread, with about as many query rows.
fn sentence_parts(attention: Attention, width: usize) -> impl Iterator<Item = Range<usize>> {
    let (rows, offsets) = (attention.queries.rows(), attention.queries.offsets());
    let first_from = |row: usize| offsets.partition_point(|&start| (start as usize) < row);
    parallel::ranges(rows, 8 * rows * width, 1)
        .map(move |rows| first_from(rows.start)..first_from(rows.end))
}

/// The rows that `sentences` take up.
fn rows_of(sentences: &Range<usize>, offsets: &[u32]) -> Range<usize> {
    offsets[sentences.start] as usize..offsets[sentences.end] as usize
}

/// Turns the first `visible` scores into weights, and the rest into zeros.
#[inline(always)]
fn softmax(scores: &mut [Lanes], visible: usize, scale: f32) {
    let mut peaks = [f32::NEG_INFINITY; LANES];
    for (vector, scores) in scores.iter_mut().enumerate() {
        let left = visible as i32 - (vector * LANES) as i32;
        for lane in 0..LANES {
            let seen = (lane as i32) < left;
            scores[lane] = if seen {
                scores[lane] * scale
            } else {
                f32::NEG_INFINITY
            };
            peaks[lane] = simd::larger(peaks[lane], scores[lane]);
        }
    }
    let peak = simd::fold_lanes(std::hint::black_box(peaks), simd::larger);
    let mut sums = [0.0; LANES];
    for scores in scores.iter_mut() {
        for lane in 0..LANES {
            scores[lane] = simd::exp(scores[lane] - peak);
            sums[lane] += scores[lane];
        }
    }
    let share = 1.0 / simd::fold_lanes(std::hint::black_box(sums), |a, b| a + b);
    for scores in scores {
        simd::scale(scores, share);
    }
}

#[derive(Default)]
struct Scratch {
    queries: Tile,
    /// Keys or values, either way round.
    operand: Tile,
    /// `[queries, keys]`
    weights: Tile,
    product: Tile,
    diagonals: Diagonals,
}

impl Scratch {
    /// Fills `queries`, and `weights` as they are before dropout.
    #[inline(always)]
    fn weigh(&mut self, head: &Head, qkv: Qkv<View>, attention: Attention) {
        self.queries.load(head.of_queries(qkv.queries));
        self.operand.load_transposed(head.of_keys(qkv.keys));
        self.weights.multiply::<false>(&self.queries, &self.operand);
        let mut scale = attention.scale;
        if let Some(bias) = attention.bias {
            (self.diagonals).add_bias(&mut self.weights, scale, bias, head.number);
            scale = 1.0;
        }
        for query in 0..head.queries.len() {
            let visible = if attention.causal {
                query + 1
            } else {
                head.keys.len()
            };
            softmax(self.weights.row_mut(query), visible, scale);
        }
    }
}

#[inline(always)]
fn drop_weights(weights: &mut Tile, head: &Head, attention: Attention) {
    for query in 0..weights.rows() {
        let first_unit = attention.first_unit(head.queries.start + query, head.number);
        let weights = weights.row_mut(query).as_flattened_mut();
        super::epilogue::drop_units(weights, first_unit, attention.dropout);
    }
}

pub fn attention(mut out: ViewMut, qkv: Qkv<View>, attention: Attention) {
    zero_filler(out.reborrow(), attention.queries.rows());
    let parts = sentence_parts(attention, out.cols()).map(|sentences| {
        let rows = rows_of(&sentences, attention.queries.offsets());
        (sentences, rows.start, out.take_rows(rows.len()))
    });
    parallel::map(
        parts.collect(),
        #[inline(always)]
        |(sentences, first_row, mut out)| {
            let mut scratch = Scratch::default();
            for head in heads(attention, sentences, out.cols()) {
                scratch.weigh(&head, qkv, attention);
                drop_weights(&mut scratch.weights, &head, attention);
                scratch.operand.load(head.of_keys(qkv.values));
                (scratch.product).multiply::<false>(&scratch.weights, &scratch.operand);
                (scratch.product).store(&mut out, head.queries.start - first_row, head.cols.start);
            }
        },
    );
}

/// Turns the gradient of a row of weights into that of its scores.
#[inline(always)]
fn softmax_backward(gradient: &mut [Lanes], weights: &[Lanes], scale: f32) {
    let mut sums = [0.0; LANES];
    for (gradient, weights) in gradient.iter_mut().zip(weights) {
        for lane in 0..LANES {
            // Padding may hold anything, even NaN; its weight is zero.
            let product = gradient[lane] * weights[lane];
            gradient[lane] = if weights[lane] == 0.0 { 0.0 } else { product };
            sums[lane] += gradient[lane];
        }
    }
    let mean = simd::fold_lanes(std::hint::black_box(sums), |a, b| a + b);
    for (gradient, weights) in gradient.iter_mut().zip(weights) {
        for lane in 0..LANES {
            gradient[lane] = (gradient[lane] - weights[lane] * mean) * scale;
        }
    }
}

pub fn attention_backward(
    mut gradients: Qkv<ViewMut>,
    of_bias: Option<ViewMut>,
    upstream: View,
    qkv: Qkv<View>,
    attention: Attention,
) {
    zero_filler(gradients.queries.reborrow(), attention.queries.rows());
    zero_filler(gradients.keys.reborrow(), attention.keys.rows());
    zero_filler(gradients.values.reborrow(), attention.keys.rows());
    let parts = sentence_parts(attention, upstream.cols()).map(|sentences| {
        let queries = rows_of(&sentences, attention.queries.offsets());
        let keys = rows_of(&sentences, attention.keys.offsets());
        let band = Qkv {
            queries: gradients.queries.take_rows(queries.len()),
            keys: gradients.keys.take_rows(keys.len()),
            values: gradients.values.take_rows(keys.len()),
        };
        (sentences, queries.start, keys.start, band)
    });
    let table_len = of_bias.as_ref().map_or(0, |x| x.rows() * x.cols());
    let of_tables = parallel::map(
        parts.collect(),
        #[inline(always)]
        |(sentences, first_query, first_key, mut band)| {
            let mut of_table = vec![0.0; table_len];
            let mut scratch = Scratch::default();
            let (mut of_output, mut of_scores) = (Tile::default(), Tile::default());
            for head in heads(attention, sentences, upstream.cols()) {
                let query_row = head.queries.start - first_query;
                let (key_row, col) = (head.keys.start - first_key, head.cols.start);
                scratch.weigh(&head, qkv, attention);
                let Scratch {
                    queries,
                    operand,
                    weights,
                    product,
                    diagonals,
                } = &mut scratch;

                of_output.load(head.of_queries(upstream));
                operand.load_transposed(head.of_keys(qkv.values));
                of_scores.multiply::<false>(&of_output, operand);
                drop_weights(&mut of_scores, &head, attention);
                for query in 0..head.queries.len() {
                    softmax_backward(
                        of_scores.row_mut(query),
                        weights.row(query),
                        attention.scale,
                    );
                }
                if let Some(bias) = attention.bias {
                    let scale = attention.scale;
                    diagonals.add_gradient(&mut of_table, &of_scores, scale, bias, head.number);
                }

                drop_weights(weights, &head, attention);
                product.multiply::<true>(weights, &of_output);
                product.store(&mut band.values, key_row, col);
                product.multiply::<true>(&of_scores, queries);
                product.store(&mut band.keys, key_row, col);
                operand.load(head.of_keys(qkv.keys));
                product.multiply::<false>(&of_scores, operand);
                product.store(&mut band.queries, query_row, col);
            }
            of_table
        },
    );
    add_partial_sums(of_bias.map(|x| x.matrix_at(0, 1, table_len)), &of_tables);
}

pub fn cached_attention(out: ViewMut, qkv: Qkv<View>, attention: CachedAttention) {
    let (width, cache_rows) = (out.cols(), attention.rows.tensor.view().id_row(0));
    let head_width = width / attention.heads;
    parallel::map(
        parallel::row_parts(out, 2 * cache_rows.len() * width),
        #[inline(always)]
        |(first, mut band)| {
            let span = attention.lists.longest().div_ceil(LANES);
            let mut scores = vec![[0.0; LANES]; attention.heads * span];
            // Cache rows are the outer loop, so that each is read once and from end to end.
            for at in 0..band.rows() {
                let seen = &cache_rows[attention.lists.range(first + at)];
                let (query, out) = (qkv.queries.row(first + at), band.row_mut(at));
                for (key, &row) in seen.iter().enumerate() {
                    let keys = qkv.keys.row(row as usize);
                    for head in 0..attention.heads {
                        let cols = head * head_width..(head + 1) * head_width;
                        scores[head * span + key / LANES][key % LANES] =
                            simd::dot(&query[cols.clone()], &keys[cols]);
                    }
                }
                let mut scale = attention.scale;
                if let Some(bias) = attention.bias {
                    for key in 0..seen.len() {
                        let added = bias.table.row(bucket(bias, seen.len() - 1, key));
                        for (head, added) in added.iter().enumerate() {
                            let score = &mut scores[head * span + key / LANES][key % LANES];
                            *score = scale * *score + added;
                        }
                    }
                    scale = 1.0;
                }
                for scores in scores.chunks_mut(span) {
                    softmax(&mut scores[..seen.len().div_ceil(LANES)], seen.len(), scale);
                }
                out.fill(0.0);
                for (key, &row) in seen.iter().enumerate() {
                    let values = qkv.values.row(row as usize);
                    for head in 0..attention.heads {
                        let cols = head * head_width..(head + 1) * head_width;
                        let weight = scores[head * span + key / LANES][key % LANES];
                        simd::add_scaled(&mut out[cols.clone()], &values[cols], weight);
                    }
                }
            }
        },
    );
}
