//! The output layer, and the loss that is fused onto it.

use std::ops::{AddAssign, Range};

use blocks_kernels::{
    CrossEntropy, Device, Dropout, Dtype, Epilogue, EpilogueBackward, Indices, Moment, Operand,
    Tensor, View,
};
use blocks_manifest::{Decoding, Side};

use crate::graph::Value;
use crate::layout::Param;
use crate::{Gradients, Layout, Parameters, Result};

/// Sums over target tokens, opening and end tokens included, in nats.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Loss {
    pub smoothed: f64,
    /// The negative log-likelihood.
    pub plain: f64,
    pub tokens: usize,
}

impl Loss {
    /// The negative log-likelihood a token.
    pub fn mean(&self) -> f64 {
        self.plain / self.tokens as f64
    }
}

impl AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        self.smoothed += other.smoothed;
        self.plain += other.plain;
        self.tokens += other.tokens;
    }
}

/// Each token's loss, which a GPU may still be computing.
pub struct Losses {
    device: Device,
    /// `[tokens, 2]`
    each: Tensor,
}

impl Losses {
    /// Waits for all of the device's work.
    pub fn sum(&self) -> Result<Loss> {
        self.sum_at(self.device.now()?)
    }

    /// `moment` is after the pass that these are of. Work that was queued since goes on.
    pub fn sum_at(&self, moment: Moment) -> Result<Loss> {
        let mut sum = Loss::default();
        for &[smoothed, plain] in self.device.read_at(moment, self.each.view())?.as_chunks().0 {
            sum += Loss {
                smoothed: smoothed.into(),
                plain: plain.into(),
                tokens: 1,
            };
        }
        Ok(sum)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LossSettings {
    pub label_smoothing: f32,
    /// What each token's gradient is multiplied by: one over the tokens of the whole batch.
    pub token_weight: f32,
}

pub(crate) struct Output {
    /// `[vocabulary, hidden]`; the token embeddings, where they are tied.
    pub table: Param,
    bias: Option<Param>,
    /// What the input is multiplied by.
    scale: f32,
}

/// How many rows of logits to hold at once: `wanted`, or fewer where the vocabulary is large.
pub(crate) fn most_logit_rows(device: &Device, vocabulary: usize, wanted: usize) -> usize {
    let most_logits = if device.is_gpu() { 1 << 28 } else { 1 << 25 };
    (most_logits / vocabulary).clamp(1, wanted)
}

/// `rows` in equal ranges, each small enough to hold the logits of.
fn chunks(device: &Device, vocabulary: usize, rows: usize) -> impl Iterator<Item = Range<usize>> {
    let wanted = if device.is_gpu() { 8192 } else { 256 };
    let chunk = rows.div_ceil(rows.div_ceil(most_logit_rows(device, vocabulary, wanted)));
    (0..rows)
        .step_by(chunk)
        .map(move |start| start..rows.min(start + chunk))
}

impl Output {
    pub fn new(layout: &mut Layout, side: &Side, decoding: &Decoding, embeddings: Param) -> Self {
        let (vocabulary, hidden) = (side.vocabulary.size, side.architecture.hidden);
        Self {
            table: match decoding.tied_output {
                true => embeddings,
                false => layout.add_table("decoder.output.tokens".to_owned(), vocabulary, hidden),
            },
            bias: (decoding.output_bias)
                .then(|| layout.add_vector("decoder.output.bias".to_owned(), vocabulary, 0.0)),
            scale: decoding.output_scale.unwrap_or(1.0) as f32,
        }
    }

    /// The table as the right side of a product, `[hidden, vocabulary]`.
    pub fn operand<'a>(&self, parameters: &'a Parameters) -> Operand<'a> {
        parameters.operand(self.table).transposed()
    }

    /// `[tokens, vocabulary]`. `weights` is [`Output::operand`], or a copy of it.
    pub fn logits(
        &self,
        parameters: &Parameters,
        x: View,
        weights: Operand,
        dtype: Dtype,
    ) -> Result<Tensor> {
        let device = parameters.device();
        let mut logits = device.empty_aligned(x.rows(), weights.shape().1, dtype)?;
        device.matmul(logits.view_mut(), 0.0, x, weights, self.scale)?;
        if let Some(bias) = self.bias {
            let epilogue = Epilogue {
                bias: Some(parameters.exact(bias)),
                relu: false,
                dropout: Dropout::NONE,
                residual: None,
            };
            device.epilogue(logits.view_mut(), epilogue)?;
        }
        Ok(logits)
    }

    /// How many rows of `x` score their target highest.
    pub fn hits(&self, parameters: &Parameters, x: View, targets: &[u32]) -> Result<usize> {
        let (device, weights) = (parameters.device(), self.operand(parameters));
        let (no_penalty, mut hits) = (device.zeros(1, weights.shape().1)?, 0);
        for rows in chunks(device, weights.shape().1, x.rows()) {
            let logits =
                self.logits(parameters, x.slice_rows(rows.clone()), weights, Dtype::F32)?;
            let best = device.top_k(logits.view(), no_penalty.view(), 1)?;
            hits += (best.iter().zip(&targets[rows]))
                .filter(|(best, target)| best.token == **target)
                .count();
        }
        Ok(hits)
    }

    /// With `training`, this also gives `x` its gradient. It works on a few rows at a time, so
    /// that a batch's logits are never all in memory.
    pub fn losses(
        &self,
        parameters: &Parameters,
        x: &Value,
        targets: &[u32],
        mut training: Option<(LossSettings, &mut Gradients)>,
    ) -> Result<Losses> {
        let (device, weights) = (parameters.device(), self.operand(parameters));
        let settings = training.as_ref().map(|(settings, _)| *settings);
        let loss = CrossEntropy {
            smoothing: settings.map_or(0.0, |settings| settings.label_smoothing),
            gradient_scale: settings.map(|settings| settings.token_weight),
        };
        let mut losses = device.empty(targets.len(), 2, Dtype::F32)?;
        let mut of_x = device.activations(x.rows(), x.cols())?;
        for rows in chunks(device, weights.shape().1, x.rows()) {
            let inputs = x.view().slice_rows(rows.clone());
            let mut logits = self.logits(parameters, inputs, weights, device.activation_dtype())?;
            let real = rows.start.min(targets.len())..rows.end.min(targets.len());
            let targets = Indices::new(device, &targets[real.clone()])?;
            let losses = losses.view_mut().slice_rows(real);
            device.cross_entropy(losses, logits.view_mut(), &targets, loss)?;
            let Some((_, gradients)) = &mut training else {
                continue;
            };
            if let Some(of_bias) = self.bias.and_then(|bias| gradients.of(bias)) {
                let backward = EpilogueBackward {
                    upstream: None,
                    relu_output: None,
                    dropout: Dropout::NONE,
                    bias_gradient: Some(of_bias),
                };
                device.epilogue_backward(logits.view_mut(), backward)?;
            }
            let (of_logits, of_inputs) = (logits.view(), of_x.view_mut().slice_rows(rows));
            device.matmul(of_inputs, 0.0, of_logits, weights.transposed(), self.scale)?;
            if let Some(of_table) = gradients.of(self.table) {
                device.matmul(of_table, 1.0, of_logits.transposed(), inputs, self.scale)?;
            }
        }
        if training.is_some() {
            x.add_gradient(device, of_x)?;
        }
        Ok(Losses {
            device: device.clone(),
            each: losses,
        })
    }
}
