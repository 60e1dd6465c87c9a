use std::rc::Rc;

use blocks_kernels::{Attention, Dropout, Qkv, Segments, Tensor, View};
use blocks_manifest::Architecture;

use super::{Finish, Linear, PassBias, Residual, Start};
use crate::graph::{Graph, Value};
use crate::{Layout, Parameters, Result};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Heads {
    pub count: usize,
    /// Of all heads together.
    pub width: usize,
    pub scale: f32,
}

impl Heads {
    fn of(stack: &Architecture) -> Self {
        Self {
            count: stack.heads,
            width: stack.heads * stack.head_width,
            scale: match stack.scaled_attention {
                true => (stack.head_width as f32).sqrt().recip(),
                false => 1.0,
            },
        }
    }
}

/// Where a stack's attention finds keys and values: in a packed batch, or in search's cache.
/// This is all that differs between the two.
pub(crate) trait Attend {
    /// The most of its own sentence's tokens that a query sees.
    fn longest(&self) -> usize;

    /// `qkv` is `[tokens, 3 * width]`.
    fn own_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        qkv: Value,
        heads: Heads,
        bias: Option<&PassBias>,
    ) -> Result<Value>;

    fn source_tokens(
        &mut self,
        graph: &mut Graph,
        layer: usize,
        queries: Value,
        attention: &CrossAttention,
    ) -> Result<Value>;
}

/// `parts` projections side by side, each as wide as all heads together.
fn projection(
    layout: &mut Layout,
    name: String,
    stack: &Architecture,
    from: usize,
    parts: usize,
) -> Linear {
    let shape = (from, parts * Heads::of(stack).width);
    Linear::new(
        layout,
        name,
        shape,
        stack.attention_bias,
        Start::Random(parts),
    )
}

fn residual(layout: &mut Layout, name: &str, stack: &Architecture, output: Start) -> Residual {
    let shape = (Heads::of(stack).width, stack.hidden);
    let output = Linear::new(
        layout,
        format!("{name}.output"),
        shape,
        stack.attention_bias,
        output,
    );
    Residual::new(layout, name, stack, output)
}

pub(crate) struct SelfAttention {
    qkv: Linear,
    heads: Heads,
    residual: Residual,
}

impl SelfAttention {
    pub fn new(layout: &mut Layout, layer: &str, stack: &Architecture, output: Start) -> Self {
        let name = format!("{layer}.self_attention");
        Self {
            qkv: projection(layout, format!("{name}.qkv"), stack, stack.hidden, 3),
            heads: Heads::of(stack),
            residual: residual(layout, &name, stack, output),
        }
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        x: Value,
        layer: usize,
        attend: &mut dyn Attend,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        self.residual.around(graph, x, |graph, x| {
            let qkv = self.qkv.forward(graph, x, Finish::Plain)?;
            attend.own_tokens(graph, layer, qkv, self.heads, bias)
        })
    }
}

pub(crate) struct CrossAttention {
    query: Linear,
    key_value: Linear,
    pub heads: Heads,
    residual: Residual,
}

impl CrossAttention {
    pub fn new(layout: &mut Layout, layer: &str, stack: &Architecture, reads: usize) -> Self {
        let name = format!("{layer}.cross_attention");
        Self {
            query: projection(layout, format!("{name}.q"), stack, stack.hidden, 1),
            key_value: projection(layout, format!("{name}.kv"), stack, reads, 2),
            heads: Heads::of(stack),
            residual: residual(layout, &name, stack, Start::Random(1)),
        }
    }

    /// `[source tokens, 2 * width]`
    pub fn keys_and_values(&self, graph: &mut Graph, memory: &Value) -> Result<Value> {
        self.key_value.forward(graph, memory, Finish::Plain)
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        x: Value,
        layer: usize,
        attend: &mut dyn Attend,
    ) -> Result<Value> {
        self.residual.around(graph, x, |graph, x| {
            let queries = self.query.forward(graph, x, Finish::Plain)?;
            attend.source_tokens(graph, layer, queries, self)
        })
    }
}

/// Whole sentences, one after another. With a source they are a decoder's, and so causal.
pub(crate) struct Packed {
    pub sentences: Rc<Segments>,
    /// The encoder's output, and its sentences.
    pub source: Option<(Value, Rc<Segments>)>,
}

impl Attend for Packed {
    fn longest(&self) -> usize {
        self.sentences.longest()
    }

    fn own_tokens(
        &mut self,
        graph: &mut Graph,
        _: usize,
        qkv: Value,
        heads: Heads,
        bias: Option<&PassBias>,
    ) -> Result<Value> {
        let attention = PackedAttention {
            queries: None,
            fused: qkv,
            asking: self.sentences.clone(),
            seen: self.sentences.clone(),
            heads,
            bias: bias.cloned(),
            causal: self.source.is_some(),
        };
        attention.forward(graph)
    }

    fn source_tokens(
        &mut self,
        graph: &mut Graph,
        _: usize,
        queries: Value,
        attention: &CrossAttention,
    ) -> Result<Value> {
        let (memory, sources) = self.source.as_ref().expect("a decoder has a source");
        let attention = PackedAttention {
            queries: Some(queries),
            fused: attention.keys_and_values(graph, memory)?,
            asking: self.sentences.clone(),
            seen: sources.clone(),
            heads: attention.heads,
            bias: None,
            causal: false,
        };
        attention.forward(graph)
    }
}

/// One use of attention on a packed batch, kept for the backward pass.
struct PackedAttention {
    /// Without these, the queries are the first third of `fused`.
    queries: Option<Value>,
    /// Ends in the keys, then the values.
    fused: Value,
    asking: Rc<Segments>,
    seen: Rc<Segments>,
    heads: Heads,
    bias: Option<PassBias>,
    causal: bool,
}

impl PackedAttention {
    fn inputs(&self) -> Qkv<View<'_>> {
        let (fused, width) = (self.fused.view(), self.heads.width);
        let [keys, values] = fused
            .slice_cols(fused.cols() - 2 * width..fused.cols())
            .columns();
        Qkv {
            queries: self
                .queries
                .as_ref()
                .map_or(fused, Value::view)
                .slice_cols(0..width),
            keys,
            values,
        }
    }

    fn settings<'a>(&'a self, parameters: &'a Parameters, dropout: Dropout) -> Attention<'a> {
        Attention {
            queries: &self.asking,
            keys: &self.seen,
            heads: self.heads.count,
            scale: self.heads.scale,
            bias: self.bias.as_ref().map(|bias| bias.of(parameters)),
            causal: self.causal,
            dropout,
        }
    }

    fn forward(self, graph: &mut Graph) -> Result<Value> {
        let units = self.heads.count * Attention::UNITS_A_HEAD;
        let (device, dropout) = (graph.device, graph.dropout(units, |rates| rates.attention));
        let mut out = device.activations(self.inputs().queries.rows(), self.heads.width)?;
        let parameters = graph.parameters;
        device.attention(
            out.view_mut(),
            self.inputs(),
            self.settings(parameters, dropout),
        )?;
        let table = self.bias.as_ref().map(|bias| bias.table);
        let needs_gradient = graph.trains_any(table)
            || self.fused.needs_gradient()
            || self.queries.as_ref().is_some_and(Value::needs_gradient);
        Ok(
            graph.record(out, needs_gradient, move |gradients, _, upstream| {
                let like = |x: &Value| device.activations(x.rows(), x.cols());
                let mut of_fused = like(&self.fused)?;
                let mut of_queries = self.queries.as_ref().map(like).transpose()?;
                let mut rest = of_fused.view_mut();
                let queries = match &mut of_queries {
                    Some(apart) => apart.view_mut(),
                    None => rest.take_cols(self.heads.width),
                };
                let [keys, values] = rest.columns();
                let outputs = Qkv {
                    queries,
                    keys,
                    values,
                };
                // The kernel always takes a bias's gradient, so a frozen one's is thrown away.
                let of_table = table.and_then(|table| gradients.of(table));
                let frozen = table
                    .filter(|_| of_table.is_none())
                    .map(|table| parameters.exact(table));
                let unused = frozen.map(|table| device.zeros(table.rows(), table.cols()));
                let mut unused = unused.transpose()?;
                device.attention_backward(
                    outputs,
                    of_table.or(unused.as_mut().map(Tensor::view_mut)),
                    upstream.view(),
                    self.inputs(),
                    self.settings(parameters, dropout),
                )?;
                if let Some((queries, gradient)) = self.queries.zip(of_queries) {
                    queries.add_gradient(device, gradient)?;
                }
                self.fused.add_gradient(device, of_fused)
            }),
        )
    }
}
