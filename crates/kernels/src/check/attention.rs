use candle_core::{DType, Device as Host, Tensor as Plain};

use super::{Bench, Twin, backward, dropout_mask, log_softmax, plain_ids};
use crate::{
    Attention, CachedAttention, DistanceBias, Dropout, Indices, Qkv, Result, Segments, View,
};

const SCALE: f32 = 0.2;
/// Rows after the last sentence.
const FILLER: usize = 19;

/// A random table, and a random bucket for each distance up to `reach`.
struct Bias {
    table: Twin,
    buckets: Vec<u32>,
    indices: Indices,
}

impl Bias {
    fn new(bench: &Bench, heads: usize, reach: Option<usize>) -> Result<Option<Self>> {
        const BUCKETS: usize = 11;
        let Some(reach) = reach else { return Ok(None) };
        let buckets = bench.ids(2 * reach + 1, BUCKETS);
        Ok(Some(Self {
            table: bench.floats(BUCKETS, heads)?,
            indices: Indices::new(bench.device, &buckets)?,
            buckets,
        }))
    }

    fn ours(&self) -> DistanceBias<'_> {
        DistanceBias {
            table: self.table.view(),
            buckets: &self.indices,
        }
    }

    /// `[queries, keys]`, where the last query stands at the last key.
    fn plain(&self, head: usize, (queries, keys): (usize, usize)) -> Result<Plain> {
        let reach = self.buckets.len() as isize / 2;
        let bucket = |at: usize| {
            let distance = (at % keys) as isize - (keys - queries + at / keys) as isize;
            self.buckets[(distance.clamp(-reach, reach) + reach) as usize]
        };
        let buckets: Vec<u32> = (0..queries * keys).map(bucket).collect();
        let column = self.table.plain.narrow(1, head, 1)?.contiguous()?;
        let values = column.index_select(&plain_ids(&buckets)?, 0)?;
        Ok(values.reshape((queries, keys))?)
    }
}

/// Keys and values side by side in one tensor, as the model has them.
fn qkv<'a>(queries: &'a Twin, memory: &'a Twin) -> Qkv<View<'a>> {
    let [keys, values] = memory.view().columns();
    Qkv {
        queries: queries.view(),
        keys,
        values,
    }
}

/// One sentence. `mask` gives what a head's weights are multiplied by.
fn attend(
    queries: &Plain,
    memory: &Plain,
    (heads, scale): (usize, f32),
    causal: bool,
    bias: Option<&Bias>,
    mask: impl Fn(usize) -> Result<Plain>,
) -> Result<Plain> {
    let (rows, width) = queries.dims2()?;
    let part = |x: &Plain, number: usize| {
        x.narrow(1, number * width / heads, width / heads)?
            .contiguous()
    };
    let mut outputs = Vec::new();
    for head in 0..heads {
        let mut scores =
            (part(queries, head)?.matmul(&part(memory, head)?.t()?)? * f64::from(scale))?;
        if let Some(bias) = bias {
            scores = (bias.plain(head, scores.dims2()?)? + scores)?;
        }
        if causal {
            scores = (scores + Plain::tril2(rows, DType::F32, &Host::Cpu)?.affine(1e9, -1e9)?)?;
        }
        let weights = log_softmax(&scores)?.exp()?.mul(&mask(head)?)?;
        outputs.push(weights.matmul(&part(memory, heads + head)?)?);
    }
    Ok(Plain::cat(&outputs, 1)?)
}

pub fn ragged(bench: &Bench) -> Result<()> {
    let device = bench.device;
    let (short, long) = ([5, 1, 16, 17, 3], [2, 70, 9, 1, 33]);
    let cases = [
        (short, long, false, (3, 16), SCALE, 0.25, None),
        (long, long, true, (2, 64), SCALE, 0.0, None),
        (short, short, true, (4, 32), SCALE, 0.25, None),
        (long, short, false, (1, 128), SCALE, 0.0, None),
        (long, long, false, (3, 12), SCALE, 0.25, Some(20)),
        (long, long, true, (2, 128), SCALE, 0.25, Some(80)),
        // T5's scores are not scaled.
        (long, long, false, (2, 64), 1.0, 0.0, Some(5)),
    ];
    for (query_lengths, key_lengths, causal, (heads, head_width), scale, rate, reach) in cases {
        let bias = Bias::new(bench, heads, reach)?;
        let settings = Attention {
            queries: &Segments::new(device, query_lengths)?,
            keys: &Segments::new(device, key_lengths)?,
            heads,
            scale,
            bias: bias.as_ref().map(Bias::ours),
            causal,
            dropout: Dropout::new(rate, 0xfeed_0000_beef),
        };
        let (rows, key_rows, width) = (
            settings.queries.rows() + FILLER,
            settings.keys.rows() + FILLER,
            heads * head_width,
        );
        let (queries, memory) = (
            bench.activations(rows, width)?,
            bench.activations(key_rows, 2 * width)?,
        );
        let mut out = bench.poisoned(rows, width)?;
        device.attention(out.view_mut(), qkv(&queries, &memory), settings)?;
        let sentence = |at: usize| {
            let (asking, seen) = (settings.queries.range(at), settings.keys.range(at));
            let mask = |head| {
                let first_unit = |row| settings.first_unit(asking.start + row, head);
                dropout_mask(settings.dropout, (asking.len(), seen.len()), first_unit)
            };
            let queries = queries.plain.narrow(0, asking.start, asking.len())?;
            let memory = memory.plain.narrow(0, seen.start, seen.len())?;
            attend(
                &queries,
                &memory,
                (heads, scale),
                causal,
                bias.as_ref(),
                mask,
            )
        };
        let sentences: Result<Vec<_>> = (0..query_lengths.len()).map(sentence).collect();
        let expected = Plain::cat(&sentences?, 0)?.pad_with_zeros(0, 0, FILLER)?;
        bench.compare(&out, &expected)?;

        let upstream = bench.activations(rows, width)?;
        let mut of_queries = bench.poisoned(rows, width)?;
        let mut of_memory = bench.poisoned(key_rows, 2 * width)?;
        let [keys, values] = of_memory.view_mut().columns();
        let outputs = Qkv {
            queries: of_queries.view_mut(),
            keys,
            values,
        };
        let of_bias = bias
            .as_ref()
            .map(|bias| bench.floats(bias.table.ours.rows(), heads));
        let mut of_bias = of_bias.transpose()?;
        let added_to = of_bias.as_mut().map(|sum| sum.ours.view_mut());
        device.attention_backward(
            outputs,
            added_to,
            upstream.view(),
            qkv(&queries, &memory),
            settings,
        )?;
        let gradients = backward(&expected, &upstream)?;
        bench.compare(&of_queries, queries.gradient(&gradients))?;
        bench.compare(&of_memory, memory.gradient(&gradients))?;
        if let Some((sum, bias)) = of_bias.zip(bias.as_ref()) {
            bench.compare(&sum.ours, &sum.plain.add(bias.table.gradient(&gradients))?)?;
        }
    }
    Ok(())
}

pub fn cached(bench: &Bench) -> Result<()> {
    let (device, lengths) = (bench.device, [1, 7, 16, 150, 33]);
    let cases = [
        (3, 12, None),
        (4, 64, None),
        (3, 12, Some(200)),
        (12, 64, Some(20)),
    ];
    for (heads, head_width, reach) in cases {
        let (width, bias) = (heads * head_width, Bias::new(bench, heads, reach)?);
        let (queries, cache) = (
            bench.activations(lengths.len(), width)?,
            bench.activations(90, 2 * width)?,
        );
        let lists = Segments::new(device, lengths)?;
        let rows = bench.ids(lists.rows(), 90);
        let settings = CachedAttention {
            lists: &lists,
            rows: &Indices::new(device, &rows)?,
            heads,
            scale: SCALE,
            bias: bias.as_ref().map(Bias::ours),
        };
        let mut out = bench.poisoned(lengths.len(), width)?;
        device.cached_attention(out.view_mut(), qkv(&queries, &cache), settings)?;
        let query = |at: usize| {
            let seen = cache
                .plain
                .index_select(&plain_ids(&rows[lists.range(at)])?, 0)?;
            let keep_all = |_| dropout_mask(Dropout::NONE, (1, lengths[at]), |_| 0);
            attend(
                &queries.plain.narrow(0, at, 1)?,
                &seen,
                (heads, SCALE),
                false,
                bias.as_ref(),
                keep_all,
            )
        };
        let expected: Result<Vec<_>> = (0..lengths.len()).map(query).collect();
        bench.compare(&out, &Plain::cat(&expected?, 0)?)?;
    }
    Ok(())
}
