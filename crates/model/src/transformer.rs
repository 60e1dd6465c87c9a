//! The whole model, and its passes over a packed batch.

use std::rc::Rc;

use blocks_kernels::{Device, Dtype, Segments};
use blocks_manifest::{Decoding, Intermediate, Role, Side, SpecialIds};

use crate::graph::{Graph, Value};
use crate::intermediate::IntermediateLayer;
use crate::layers::{Attend, Packed};
use crate::output::{Output, sum_losses};
use crate::stack::Stack;
use crate::{Error, Gradients, Layout, Loss, LossSettings, Noise, Parameters, Result};

/// All that decides which tensors a model has and what it computes.
#[derive(Debug, Clone, PartialEq)]
pub struct Blueprint {
    pub encoder: Side,
    pub intermediate: Intermediate,
    pub decoder: Side,
}

impl Blueprint {
    pub fn layout(&self) -> Result<Layout> {
        Ok(Network::new(self)?.1)
    }

    pub(crate) fn sides(&self) -> [(Role, &Side); 2] {
        [
            (Role::Encoder, &self.encoder),
            (Role::Decoder, &self.decoder),
        ]
    }

    /// The most tokens that a source may have, special tokens apart.
    pub fn longest_source(&self) -> usize {
        longest(&self.encoder)
    }

    /// The most tokens that a target may have, special tokens apart.
    pub fn longest_target(&self) -> usize {
        longest(&self.decoder)
    }

    /// How many tokens the loss on these examples counts.
    pub fn predicted_tokens(&self, examples: &[Example]) -> usize {
        let added = self.decoder.vocabulary.special.added();
        examples
            .iter()
            .map(|(_, target)| target.len() + added)
            .sum()
    }
}

fn longest(side: &Side) -> usize {
    side.architecture.max_tokens - side.vocabulary.special.added()
}

/// A source and its target, without special tokens: the model adds its manifest's own.
pub type Example<'a> = (&'a [u32], &'a [u32]);

pub(crate) struct Network {
    encoder: Stack,
    intermediate: IntermediateLayer,
    pub decoder: Stack,
    pub output: Output,
}

impl Network {
    fn new(blueprint: &Blueprint) -> Result<(Self, Layout)> {
        let (source, read) = (
            &blueprint.encoder,
            decoding(&blueprint.decoder)?.cross_width,
        );
        Layout::build(|layout| {
            let encoder = Stack::new(layout, Role::Encoder, source);
            let intermediate =
                IntermediateLayer::new(layout, blueprint.intermediate, &source.architecture, read)?;
            let (decoder, output) = decoder_and_output(layout, &blueprint.decoder)?;
            Ok(Self {
                encoder,
                intermediate,
                decoder,
                output,
            })
        })
    }
}

/// What a decoder block holds.
pub(crate) fn decoder_and_output(layout: &mut Layout, side: &Side) -> Result<(Stack, Output)> {
    let decoder = Stack::new(layout, Role::Decoder, side);
    let output = Output::new(layout, side, decoding(side)?, decoder.embedding.tokens);
    Ok((decoder, output))
}

fn decoding(decoder: &Side) -> Result<&Decoding> {
    (decoder.architecture.decoding.as_ref())
        .ok_or(Error::Incomplete("decoder.architecture.decoding"))
}

pub struct Transformer {
    blueprint: Blueprint,
    pub(crate) network: Network,
    pub parameters: Parameters,
}

impl Transformer {
    pub fn zeros(device: &Device, blueprint: Blueprint) -> Result<Self> {
        let (network, layout) = Network::new(&blueprint)?;
        Ok(Self {
            network,
            parameters: Parameters::zeros(device, layout)?,
            blueprint,
        })
    }

    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    pub fn device(&self) -> &Device {
        self.parameters.device()
    }

    /// The loss on a batch with no dropout and no label smoothing.
    pub fn loss(&self, batch: &[Example]) -> Result<Loss> {
        let (hidden, targets) = self.forward(&mut Graph::inference(&self.parameters), batch)?;
        let losses = (self.network.output).losses(&self.parameters, &hidden, &targets, None)?;
        sum_losses(&self.parameters, &losses)
    }

    /// Adds a batch's gradients to `gradients`, and returns its loss.
    pub fn add_gradients(
        &self,
        batch: &[Example],
        noise: Noise,
        settings: LossSettings,
        gradients: &mut Gradients,
    ) -> Result<Loss> {
        let mut graph = Graph::training(&self.parameters, noise, gradients.places.clone());
        let (hidden, targets) = self.forward(&mut graph, batch)?;
        let training = Some((settings, &mut *gradients));
        let losses = (self.network.output).losses(&self.parameters, &hidden, &targets, training)?;
        graph.backward(gradients)?;
        sum_losses(&self.parameters, &losses)
    }

    /// `[target tokens, vocabulary]`: the scores that predict each opening, target and end token.
    pub fn logits(&self, batch: &[Example]) -> Result<Vec<f32>> {
        let (hidden, _) = self.forward(&mut Graph::inference(&self.parameters), batch)?;
        let (output, parameters) = (&self.network.output, &self.parameters);
        let logits = output.logits(
            parameters,
            hidden.view(),
            output.operand(parameters),
            Dtype::F32,
        )?;
        Ok(self.device().read(logits.view())?)
    }

    /// `[source tokens, cross width]`: what the decoder reads, special tokens included.
    pub fn encoded(&self, sources: &[&[u32]]) -> Result<Vec<f32>> {
        let mut graph = Graph::inference(&self.parameters);
        let (memory, _) = self.encode(&mut graph, sources.iter().copied())?;
        Ok(self.device().read(memory.view())?)
    }

    /// The decoder's last values, and the token that each row should predict.
    fn forward(&self, graph: &mut Graph, batch: &[Example]) -> Result<(Value, Vec<u32>)> {
        let mut packed = self.read_sources(graph, batch)?;
        let sentences = packed.sentences.clone();
        self.predict(graph, batch, &sentences, &mut packed)
    }

    /// Runs the encoder, and returns what the decoder attends to.
    pub(crate) fn read_sources(&self, graph: &mut Graph, batch: &[Example]) -> Result<Packed> {
        let targets = batch.iter().map(|example| example.1);
        Ok(Packed {
            source: Some(self.encode(graph, batch.iter().map(|example| example.0))?),
            sentences: self.segments(targets, &self.blueprint.decoder)?,
        })
    }

    /// The decoder's half of [`Self::forward`].
    pub(crate) fn predict(
        &self,
        graph: &mut Graph,
        batch: &[Example],
        sentences: &Segments,
        attend: &mut dyn Attend,
    ) -> Result<(Value, Vec<u32>)> {
        let targets = batch.iter().map(|example| example.1);
        let special = self.blueprint.decoder.vocabulary.special;
        // The one place where targets are shifted.
        let inputs = (targets.clone())
            .flat_map(|target| [special.start].into_iter().chain(opened(target, special)));
        let inputs: Vec<u32> = inputs.collect();
        let hidden = self.decode(graph, &inputs, positions(sentences), attend)?;
        Ok((hidden, framed(targets, special)))
    }

    pub(crate) fn framed_sources<'a>(&self, sources: impl Iterator<Item = &'a [u32]>) -> Vec<u32> {
        framed(sources, self.blueprint.encoder.vocabulary.special)
    }

    /// What the decoder reads, `[source tokens, cross width]`, and where each sentence lies in it.
    pub(crate) fn encode<'a>(
        &self,
        graph: &mut Graph,
        sources: impl Iterator<Item = &'a [u32]> + Clone,
    ) -> Result<(Value, Rc<Segments>)> {
        let Network {
            encoder,
            intermediate,
            ..
        } = &self.network;
        let sentences = self.segments(sources.clone(), &self.blueprint.encoder)?;
        let tokens = self.framed_sources(sources);
        let x = (encoder.embedding).forward(graph, &tokens, positions(&sentences))?;
        let mut packed = Packed {
            sentences,
            source: None,
        };
        let bias = encoder.position_bias(graph, &packed)?;
        let x = encoder.run_layers(graph, x, &mut packed, bias.as_ref())?;
        let memory = intermediate.forward(graph, x, encoder, &mut packed, bias.as_ref())?;
        Ok((memory, packed.sentences))
    }

    /// `[tokens, hidden]`, ready for the output layer.
    pub(crate) fn decode(
        &self,
        graph: &mut Graph,
        tokens: &[u32],
        positions: impl Iterator<Item = u32>,
        attend: &mut dyn Attend,
    ) -> Result<Value> {
        let decoder = &self.network.decoder;
        graph.in_decoder = true;
        let x = decoder.embedding.forward(graph, tokens, positions)?;
        let bias = decoder.position_bias(graph, attend)?;
        let x = decoder.run_layers(graph, x, attend, bias.as_ref())?;
        decoder.close(graph, x)
    }

    /// Where the sentences lie, once they have that side's special tokens.
    fn segments<'a>(
        &self,
        sentences: impl Iterator<Item = &'a [u32]>,
        side: &Side,
    ) -> Result<Rc<Segments>> {
        let (added, limit) = (side.vocabulary.special.added(), longest(side));
        let segments = Segments::new(self.device(), sentences.map(|tokens| tokens.len() + added))?;
        match segments.longest().saturating_sub(added) {
            tokens if tokens > limit => Err(Error::TooLong { tokens, limit }),
            _ => Ok(Rc::new(segments)),
        }
    }
}

fn opened(sentence: &[u32], special: SpecialIds) -> impl Iterator<Item = u32> {
    special.opening.into_iter().chain(sentence.iter().copied())
}

/// What an encoder reads, and what a decoder predicts.
fn framed<'a>(sentences: impl Iterator<Item = &'a [u32]>, special: SpecialIds) -> Vec<u32> {
    let frame = |tokens| {
        opened(tokens, special)
            .chain([special.end])
            .chain(special.closing)
    };
    sentences.flat_map(frame).collect()
}

fn positions(sentences: &Segments) -> impl Iterator<Item = u32> {
    (0..sentences.count()).flat_map(|sentence| 0..sentences.range(sentence).len() as u32)
}
