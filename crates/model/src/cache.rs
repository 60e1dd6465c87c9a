//! The keys and values that search keeps from step to step.
//!
//! Each step appends one row for each hypothesis. A hypothesis is a list of such rows, so beams
//! share their common past and the source's keys, and reordering them copies nothing.

use std::rc::Rc;

use blocks_kernels::{CachedAttention, Device, Indices, Qkv, Segments, Tensor, View};

use crate::example::{Example, Rows};
use crate::graph::{Graph, Value};
use crate::layers::{Attend, CrossAttention, Heads, PassBias};
use crate::{Result, Transformer};

pub(crate) struct Cache {
    /// For each layer, `[source tokens, 2 * width]`.
    source: Vec<Value>,
    sentences: Rc<Segments>,
    /// For each layer, `[capacity, 2 * width]`.
    past: Vec<Tensor>,
    /// How many rows of `past` earlier steps have filled.
    filled: usize,
}

/// A hypothesis, as the decoder sees it.
pub(crate) struct Query<'a> {
    pub sentence: usize,
    pub last_token: u32,
    /// The cache's rows for the tokens before that one.
    pub past: &'a [u32],
}

impl Cache {
    pub fn new<'a>(model: &Transformer, sources: impl Iterator<Item = &'a [u32]>) -> Result<Self> {
        let mut graph = Graph::inference(&model.parameters);
        let batch = Vec::from_iter(sources.map(|source| Example::new(source, &[])));
        let (memory, sentences) = model.encode(&mut graph, &batch)?;
        let layers = model.network.decoder.cross_attentions();
        let source = layers.map(|layer| layer.keys_and_values(&mut graph, &memory));
        let source: Vec<_> = source.collect::<Result<_>>()?;
        let past =
            (source.iter()).map(|layer| model.device().activations(2 * layer.rows(), layer.cols()));
        Ok(Self {
            past: past.collect::<Result<_, _>>()?,
            source,
            sentences,
            filled: 0,
        })
    }

    /// The row that the next step gives to its first query; the others' follow.
    pub fn next_row(&self) -> u32 {
        self.filled as u32
    }

    /// Runs the decoder on one more token of each hypothesis: `[queries, hidden]`.
    pub fn step(&mut self, model: &Transformer, queries: &[Query]) -> Result<Value> {
        let device = model.device();
        self.reserve(device, self.filled + queries.len())?;
        let own_rows = (queries.iter().zip(self.next_row()..))
            .map(|(query, row)| query.past.iter().copied().chain([row]));
        let source_rows = (queries.iter())
            .map(|query| self.sentences.range(query.sentence).map(|row| row as u32));
        let mut step = Step {
            own: Lists::new(device, own_rows)?,
            source: Lists::new(device, source_rows)?,
            cache: self,
        };
        let rows = Rows {
            tokens: queries.iter().map(|query| query.last_token).collect(),
            positions: queries
                .iter()
                .map(|query| query.past.len() as u32)
                .collect(),
            ..Rows::default()
        };
        let hidden = model.decode(&mut Graph::inference(&model.parameters), &rows, &mut step)?;
        self.filled += queries.len();
        Ok(hidden)
    }

    fn reserve(&mut self, device: &Device, rows: usize) -> Result<()> {
        for past in self.past.iter_mut().filter(|past| past.rows() < rows) {
            let mut grown = device.activations(2 * rows, past.cols())?;
            let kept = grown.view_mut().slice_rows(0..self.filled);
            device.blend(kept, 0.0, past.view().slice_rows(0..self.filled), 1.0)?;
            *past = grown;
        }
        Ok(())
    }
}

/// For each query, the rows that it sees.
struct Lists {
    lists: Segments,
    rows: Indices,
}

impl Lists {
    fn new(
        device: &Device,
        lists: impl Iterator<Item = impl Iterator<Item = u32>>,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        let lengths = lists.map(|list| {
            let before = rows.len();
            rows.extend(list);
            rows.len() - before
        });
        Ok(Self {
            lists: Segments::new(device, lengths)?,
            rows: Indices::new(device, &rows)?,
        })
    }

    fn attend(
        &self,
        graph: &Graph,
        queries: View,
        cached: View,
        heads: Heads,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        let (device, [keys, values]) = (graph.device, cached.columns());
        let attention = CachedAttention {
            lists: &self.lists,
            rows: &self.rows,
            heads: heads.count,
            scale: heads.scale,
            bias: bias.map(|bias| bias.of(graph.parameters)),
        };
        let mut out = device.activations(queries.rows(), heads.width)?;
        device.cached_attention(
            out.view_mut(),
            Qkv {
                queries,
                keys,
                values,
            },
            attention,
        )?;
        Ok(Value::new(out))
    }
}

struct Step<'a> {
    cache: &'a mut Cache,
    own: Lists,
    source: Lists,
}

impl Attend for Step<'_> {
    fn longest(&self) -> usize {
        self.own.lists.longest()
    }

    fn own_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        qkv: Value,
        heads: Heads,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        let (past, first) = (&mut self.cache.past[layer], self.cache.filled);
        let appended = past.view_mut().slice_rows(first..first + qkv.rows());
        let keys_and_values = qkv.view().slice_cols(heads.width..3 * heads.width);
        graph.device.blend(appended, 0.0, keys_and_values, 1.0)?;
        (self.own).attend(
            graph,
            qkv.view().slice_cols(0..heads.width),
            past.view(),
            heads,
            bias,
        )
    }

    fn source_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        queries: Value,
        attention: &CrossAttention,
    ) -> Result<Value> {
        let cached = self.cache.source[layer].view();
        (self.source).attend(graph, queries.view(), cached, attention.heads, None)
    }
}
