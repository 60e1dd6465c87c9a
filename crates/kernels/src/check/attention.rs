use candle_core::{DType, Device as Host, Tensor as Plain};

use super::{Bench, Twin, backward, dropout_mask, log_softmax, plain_ids};
use crate::{Attention, CachedAttention, Dropout, Indices, Qkv, Result, Segments, View};

const SCALE: f32 = 0.2;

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
    heads: usize,
    causal: bool,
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
            (part(queries, head)?.matmul(&part(memory, head)?.t()?)? * f64::from(SCALE))?;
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
        (short, long, 3, 12, 0.25),
        (long, long, 2, 64, 0.0),
        (short, short, 4, 32, 0.25),
        (long, short, 1, 128, 0.0),
    ];
    for (query_lengths, key_lengths, heads, head_width, rate) in cases {
        let settings = Attention {
            queries: &Segments::new(device, query_lengths)?,
            keys: &Segments::new(device, key_lengths)?,
            heads,
            scale: SCALE,
            causal: query_lengths == key_lengths,
            dropout: Dropout::new(rate, 0xfeed_0000_beef),
        };
        let (rows, key_rows, width) = (
            settings.queries.rows(),
            settings.keys.rows(),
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
            attend(&queries, &memory, heads, settings.causal, mask)
        };
        let sentences: Result<Vec<_>> = (0..query_lengths.len()).map(sentence).collect();
        let expected = Plain::cat(&sentences?, 0)?;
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
        device.attention_backward(outputs, upstream.view(), qkv(&queries, &memory), settings)?;
        let gradients = backward(&expected, &upstream)?;
        bench.compare(&of_queries, queries.gradient(&gradients))?;
        bench.compare(&of_memory, memory.gradient(&gradients))?;
    }
    Ok(())
}

pub fn cached(bench: &Bench) -> Result<()> {
    let (device, lengths) = (bench.device, [1, 7, 16, 150, 33]);
    for (heads, head_width) in [(3, 12), (4, 64)] {
        let width = heads * head_width;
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
                heads,
                false,
                keep_all,
            )
        };
        let expected: Result<Vec<_>> = (0..lengths.len()).map(query).collect();
        bench.compare(&out, &Plain::cat(&expected?, 0)?)?;
    }
    Ok(())
}
