//! The same Transformer in plain candle operations, one sentence at a time. It shares only the
//! tensors' names with the model under test.

use std::cell::RefCell;
use std::collections::HashMap;

use blocks_manifest::{
    Activation, Architecture, Distances, Intermediate, Marks, NormKind, NormPlace, Positions,
};
use blocks_model::{Blueprint, Example, Transformer};
use candle_core::{DType, Device, Result, Tensor, Var};

use crate::fixture::{END, all_values};

pub struct Plain {
    pub weights: HashMap<String, Var>,
    blueprint: Blueprint,
    /// Of each cross-attention so far, as the mean of its heads.
    pub cross_weights: RefCell<Vec<Vec<f32>>>,
}

pub fn log_softmax(x: &Tensor) -> Result<Tensor> {
    let shifted = x.broadcast_sub(&x.max_keepdim(1)?.detach())?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)
}

/// The least distance in each of a direction's buckets, from transformers' T5.
fn bucket_edges(distances: Distances, both_ways: bool) -> Vec<usize> {
    let (exact, wider): (usize, &[usize]) = match (distances.buckets, distances.farthest, both_ways)
    {
        (8, 12, true) => (2, &[5]),
        (8, 12, false) => (4, &[6, 7, 10]),
        (32, 128, true) => (8, &[12, 16, 23, 32, 46, 64, 91]),
        (32, 128, false) => (
            16,
            &[19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113],
        ),
        other => panic!("no table for {other:?}"),
    };
    (0..=exact).chain(wider.iter().copied()).collect()
}

impl Plain {
    pub fn of(model: &Transformer) -> Self {
        let specs = model.parameters.layout().tensors().iter();
        let variable = |values, shape| Var::from_vec(values, shape, &Device::Cpu).unwrap();
        Self {
            weights: (specs.zip(all_values(model)))
                .map(|(spec, values)| (spec.name.clone(), variable(values, spec.shape())))
                .collect(),
            blueprint: model.blueprint().clone(),
            cross_weights: RefCell::default(),
        }
    }

    fn get(&self, name: &str, part: &str) -> &Tensor {
        &self.weights[&format!("{name}.{part}")]
    }

    fn linear(&self, name: &str, x: &Tensor, biased: bool) -> Result<Tensor> {
        let product = x.matmul(self.get(name, "weight"))?;
        if biased {
            product.broadcast_add(self.get(name, "bias"))
        } else {
            Ok(product)
        }
    }

    fn norm(&self, name: &str, x: &Tensor, stack: &Architecture) -> Result<Tensor> {
        let (name, is_layer) = (format!("{name}.norm"), stack.norm == NormKind::Layer);
        let x = if is_layer {
            x.broadcast_sub(&x.mean_keepdim(1)?)?
        } else {
            x.clone()
        };
        let spread = (x.sqr()?.mean_keepdim(1)? + stack.norm_epsilon)?.sqrt()?;
        let scaled = x
            .broadcast_div(&spread)?
            .broadcast_mul(self.get(&name, "gain"))?;
        if is_layer {
            scaled.broadcast_add(self.get(&name, "shift"))
        } else {
            Ok(scaled)
        }
    }

    fn sublayer(
        &self,
        name: &str,
        x: Tensor,
        stack: &Architecture,
        inner: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        match stack.norm_place {
            NormPlace::Pre => inner(&self.norm(name, &x, stack)?)? + x,
            NormPlace::Post => self.norm(name, &(inner(&x)? + x)?, stack),
        }
    }

    fn feed_forward(&self, layer: &str, x: Tensor, stack: &Architecture) -> Result<Tensor> {
        let name = format!("{layer}.feed_forward");
        self.sublayer(&name, x, stack, |x| {
            let wide = self.linear(&format!("{name}.input"), x, stack.filter_bias)?;
            let left = wide.narrow(1, 0, stack.filter)?;
            let mut active = match stack.activation {
                Activation::Relu => left.relu()?,
                Activation::Gelu => left.gelu_erf()?,
                Activation::GeluTanh => left.gelu()?,
                Activation::Silu => left.silu()?,
            };
            if stack.gated {
                active = (active * wide.narrow(1, stack.filter, stack.filter)?)?;
            }
            self.linear(&format!("{name}.output"), &active, stack.filter_bias)
        })
    }

    /// `[tokens, tokens]`
    fn position_bias(&self, stack: &Architecture, head: usize, tokens: usize) -> Result<Tensor> {
        let both_ways = stack.decoding.is_none();
        let edges = bucket_edges(stack.distances.unwrap(), both_ways);
        let bucket = |at: usize| {
            let (query, key) = (at / tokens, at % tokens);
            let first = if both_ways && key > query {
                edges.len()
            } else {
                0
            };
            (first + edges.partition_point(|&edge| edge <= query.abs_diff(key)) - 1) as u32
        };
        let buckets = Tensor::from_iter((0..tokens * tokens).map(bucket), &Device::Cpu)?;
        let table = self.get(
            if both_ways { "encoder" } else { "decoder" },
            "position_bias",
        );
        // In f64, since the gradient of a far bucket is a sum of up to a million terms.
        let column = table.narrow(1, head, 1)?.to_dtype(DType::F64)?;
        column
            .index_select(&buckets, 0)?
            .reshape((tokens, tokens))?
            .to_dtype(DType::F32)
    }

    fn attention(
        &self,
        name: &str,
        x: Tensor,
        memory: Option<&Tensor>,
        stack: &Architecture,
    ) -> Result<Tensor> {
        let project = |part: &str, x: &Tensor| {
            self.linear(&format!("{name}.{part}"), x, stack.attention_bias)
        };
        self.sublayer(name, x, stack, |x| {
            let qkv = match memory {
                None => project("qkv", x)?.chunk(3, 1)?,
                Some(memory) => {
                    [vec![project("q", x)?], project("kv", memory)?.chunk(2, 1)?].concat()
                }
            };
            let (mut heads, mut weights) = (Vec::new(), Vec::new());
            for head in 0..stack.heads {
                let part = |at: usize| {
                    qkv[at]
                        .narrow(1, head * stack.head_width, stack.head_width)?
                        .contiguous()
                };
                let mut scores = part(0)?.matmul(&part(1)?.t()?)?;
                if stack.scaled_attention {
                    scores = (scores / (stack.head_width as f64).sqrt())?;
                }
                if memory.is_none() && stack.positions == Positions::Relative {
                    scores = (scores + self.position_bias(stack, head, x.dim(0)?)?)?;
                }
                if memory.is_none() && stack.decoding.is_some() {
                    let past = Tensor::tril2(x.dim(0)?, DType::F32, &Device::Cpu)?;
                    scores = (scores + past.affine(1e9, -1e9)?)?;
                }
                weights.push(log_softmax(&scores)?.exp()?);
                heads.push(weights[head].matmul(&part(2)?)?);
            }
            if memory.is_some() {
                let mean = Tensor::stack(&weights, 0)?.mean(0)?.flatten_all()?;
                self.cross_weights.borrow_mut().push(mean.to_vec1()?);
            }
            project("output", &Tensor::cat(&heads, 1)?)
        })
    }

    fn embed(
        &self,
        role: &str,
        tokens: &[u32],
        stack: &Architecture,
        marks: Option<&Marks>,
    ) -> Result<Tensor> {
        let Blueprint {
            encoder, decoder, ..
        } = &self.blueprint;
        let owner = if decoder.shares_embeddings() {
            "encoder"
        } else {
            role
        };
        let (name, count) = (format!("{owner}.embedding"), tokens.len());
        let angles_at = |places: Tensor, divisor: usize| {
            let steps = Tensor::arange(0f32, (stack.hidden / 2) as f32, &Device::Cpu)?;
            let frequencies = (steps * (-(10_000f64.ln()) / divisor as f64))?.exp()?;
            let angles = places.unsqueeze(1)?.broadcast_mul(&frequencies)?;
            Result::Ok([angles.sin()?, angles.cos()?])
        };
        let angles = |divisor| {
            angles_at(
                (Tensor::arange(0f32, count as f32, &Device::Cpu)? + stack.position_offset as f64)?,
                divisor,
            )
        };
        let positions = match stack.positions {
            Positions::Learned => {
                self.get(&name, "positions")
                    .narrow(0, stack.position_offset, count)?
            }
            Positions::SinusoidHalves => Tensor::cat(&angles(stack.hidden / 2 - 1)?, 1)?,
            Positions::SinusoidSplit => Tensor::cat(&angles(stack.hidden / 2)?, 1)?,
            Positions::Relative => Tensor::zeros((count, stack.hidden), DType::F32, &Device::Cpu)?,
            Positions::SinusoidInterleaved => {
                Tensor::stack(&angles(stack.hidden / 2)?, 2)?.flatten_from(1)?
            }
        };
        let words = self
            .get(&name, "tokens")
            .index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?;
        let mut sum = (words * stack.embedding_scale + positions)?;
        let side = if role == "encoder" { encoder } else { decoder };
        if let Some(pair) = &side.pair {
            let types = match marks {
                Some(marks) if role == "encoder" => {
                    marks.source_types.iter().map(|&it| it as u32).collect()
                }
                Some(marks) => marks.target_types.iter().map(|&it| it as u32).collect(),
                None => vec![u32::from(pair[1] == side.language); count],
            };
            sum = (sum
                + self
                    .get(&name, "types")
                    .index_select(&Tensor::new(types, &Device::Cpu)?, 0)?)?;
        }
        if let Some(marks) = marks.filter(|_| role == "decoder") {
            let places =
                Tensor::new(&marks.soft_positions[..], &Device::Cpu)?.to_dtype(DType::F32)?;
            sum = (sum + Tensor::cat(&angles_at(places, stack.hidden / 2 - 1)?, 1)?)?;
        }
        if stack.embedding_norm {
            self.norm(&name, &sum, stack)
        } else {
            Ok(sum)
        }
    }

    fn intermediate(&self, x: Tensor, encoder: &Architecture) -> Result<Tensor> {
        let shape = |filter| Architecture {
            filter,
            norm_place: NormPlace::Pre,
            ..encoder.clone()
        };
        let ffn = |x, at, filter| {
            self.feed_forward(&format!("intermediate.layers.{at}"), x, &shape(filter))
        };
        let attend = |x| self.attention("intermediate.layers.0.self_attention", x, None, &shape(0));
        let dense = "intermediate.dense";
        match self.blueprint.intermediate {
            Intermediate::None => Ok(x),
            Intermediate::Ffn(filter) => ffn(x, 0, filter),
            Intermediate::TwoFfn(filter) => ffn(ffn(x, 0, filter)?, 1, filter),
            Intermediate::Attention => attend(x),
            Intermediate::Encoder(filter) => ffn(attend(x)?, 0, filter),
            Intermediate::Dense => self.linear(dense, &self.norm(dense, &x, encoder)?, true),
        }
    }

    fn stack(
        &self,
        role: &str,
        tokens: &[u32],
        memory: Option<&Tensor>,
        stack: &Architecture,
        marks: Option<&Marks>,
    ) -> Result<Tensor> {
        let mut x = self.embed(role, tokens, stack, marks)?;
        for layer in (0..stack.layers).map(|number| format!("{role}.layers.{number}")) {
            x = self.attention(&format!("{layer}.self_attention"), x, None, stack)?;
            if memory.is_some() {
                x = self.attention(&format!("{layer}.cross_attention"), x, memory, stack)?;
            }
            x = self.feed_forward(&layer, x, stack)?;
        }
        if memory.is_none() {
            x = self.intermediate(x, stack)?;
        }
        if stack.closing_norm {
            self.norm(role, &x, stack)
        } else {
            Ok(x)
        }
    }

    /// The decoder's opening token, if it has one.
    pub fn opening(&self) -> &[u32] {
        self.blueprint.decoder.vocabulary.special.opening.as_slice()
    }

    pub fn encoded(&self, source: &[u32], marks: Option<&Marks>) -> Result<Tensor> {
        let Blueprint {
            encoder, decoder, ..
        } = &self.blueprint;
        let special = encoder.vocabulary.special;
        let tokens = match marks {
            Some(Marks { frame, .. }) => [&frame[..1], source, &frame[1..]].concat(),
            None => [
                special.opening.as_slice(),
                source,
                &[END],
                special.closing.as_slice(),
            ]
            .concat(),
        };
        let memory = self.stack("encoder", &tokens, None, &encoder.architecture, marks)?;
        if encoder.architecture.hidden
            == decoder.architecture.decoding.as_ref().unwrap().cross_width
        {
            Ok(memory)
        } else {
            self.linear("intermediate.projection", &memory, true)
        }
    }

    /// A row of scores for the opening token, for each of the target's, and for the end.
    pub fn logits(
        &self,
        Example {
            source,
            target,
            marks,
        }: Example,
    ) -> Result<Tensor> {
        let decoder = &self.blueprint.decoder;
        let decoding = decoder.architecture.decoding.as_ref().unwrap();
        let start = marks.map_or(decoder.vocabulary.special.start, |it| it.frame[0]);
        let tokens = [&[start], self.opening(), target].concat();
        let memory = self.encoded(source, marks)?;
        let hidden = self.stack(
            "decoder",
            &tokens,
            Some(&memory),
            &decoder.architecture,
            marks,
        )?;
        let hidden = (hidden * decoding.output_scale.unwrap_or(1.0))?;
        let table = if decoding.tied_output && decoding.shared_embeddings {
            "encoder.embedding"
        } else if decoding.tied_output {
            "decoder.embedding"
        } else {
            "decoder.output"
        };
        let logits = hidden.matmul(&self.get(table, "tokens").t()?)?;
        if decoding.output_bias {
            logits.broadcast_add(self.get("decoder.output", "bias"))
        } else {
            Ok(logits)
        }
    }

    /// The label-smoothed loss, summed over tokens.
    pub fn loss(&self, example: Example, smoothing: f64) -> Result<Tensor> {
        let surprise = log_softmax(&self.logits(example)?)?.neg()?;
        let end = example.marks.map_or(END, |it| it.frame[1]);
        let wanted = Tensor::new(
            [self.opening(), example.target, &[end]].concat(),
            &Device::Cpu,
        )?
        .unsqueeze(1)?;
        ((surprise.gather(&wanted, 1)? * (1.0 - smoothing))?
            + surprise.mean_keepdim(1)? * smoothing)?
            .sum_all()
    }
}
