//! The whole model, and its passes over a packed batch.

use std::rc::Rc;

use blocks_kernels::{Device, Dtype, Segments};
use blocks_manifest::{Decoding, Intermediate, Role, Side};

use crate::embedding::Embedding;
use crate::example::Rows;
use crate::graph::{Graph, Value};
use crate::intermediate::IntermediateLayer;
use crate::layers::{Attend, Packed};
use crate::output::{Losses, Output};
use crate::stack::Stack;
use crate::{Error, Example, Gradients, Layout, Loss, LossSettings, Noise, Parameters, Result};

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
            .map(|example| example.target.len() + added)
            .sum()
    }
}

fn longest(side: &Side) -> usize {
    side.architecture.max_tokens - side.vocabulary.special.added()
}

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
            let encoder = Stack::new(layout, Role::Encoder, source, None);
            let intermediate =
                IntermediateLayer::new(layout, blueprint.intermediate, &source.architecture, read)?;
            let shared = blueprint
                .decoder
                .shares_embeddings()
                .then_some(&encoder.embedding);
            let (decoder, output) = decoder_and_output(layout, &blueprint.decoder, shared)?;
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
pub(crate) fn decoder_and_output(
    layout: &mut Layout,
    side: &Side,
    shared: Option<&Embedding>,
) -> Result<(Stack, Output)> {
    let decoder = Stack::new(layout, Role::Decoder, side, shared);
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
        losses.sum()
    }

    /// How many of the tokens that the loss counts have the highest score.
    pub fn hits(&self, batch: &[Example]) -> Result<usize> {
        let (hidden, targets) = self.forward(&mut Graph::inference(&self.parameters), batch)?;
        (self.network.output).hits(&self.parameters, hidden.view(), &targets)
    }

    /// Adds a batch's gradients to `gradients`, with no wait for the device.
    pub fn add_gradients(
        &self,
        batch: &[Example],
        noise: Noise,
        settings: LossSettings,
        gradients: &mut Gradients,
    ) -> Result<Losses> {
        let mut graph = Graph::training(&self.parameters, noise, gradients.places.clone());
        let (hidden, targets) = self.forward(&mut graph, batch)?;
        let training = Some((settings, &mut *gradients));
        let losses = (self.network.output).losses(&self.parameters, &hidden, &targets, training)?;
        graph.backward(gradients)?;
        Ok(losses)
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
        let mut unpadded = self
            .device()
            .empty(logits.rows(), logits.cols(), Dtype::F32)?;
        (self.device()).blend(unpadded.view_mut(), 0.0, logits.view(), 1.0)?;
        Ok(self.device().read(unpadded.view())?)
    }

    /// `[source tokens, cross width]`: what the decoder reads, special tokens included.
    pub fn encoded(&self, sources: &[&[u32]]) -> Result<Vec<f32>> {
        let mut graph = Graph::inference(&self.parameters);
        let batch = Vec::from_iter(sources.iter().map(|source| Example::new(source, &[])));
        let (memory, _) = self.encode(&mut graph, &batch)?;
        Ok(self.device().read(memory.view())?)
    }

    /// The decoder's last values, and the token that each row should predict.
    fn forward(&self, graph: &mut Graph, batch: &[Example]) -> Result<(Value, Vec<u32>)> {
        let mut packed = self.read_sources(graph, batch)?;
        self.predict(graph, batch, &mut packed)
    }

    /// Runs the encoder, and returns what the decoder attends to.
    pub(crate) fn read_sources(&self, graph: &mut Graph, batch: &[Example]) -> Result<Packed> {
        let targets = batch.iter().map(|example| example.target);
        Ok(Packed {
            source: Some(self.encode(graph, batch)?),
            sentences: self.segments(targets, &self.blueprint.decoder)?,
        })
    }

    /// The decoder's half of [`Self::forward`].
    pub(crate) fn predict(
        &self,
        graph: &mut Graph,
        batch: &[Example],
        attend: &mut dyn Attend,
    ) -> Result<(Value, Vec<u32>)> {
        let (rows, predicted) = Rows::of_targets(batch, self.blueprint.decoder.vocabulary.special);
        Ok((self.decode(graph, &rows, attend)?, predicted))
    }

    pub(crate) fn source_rows(&self, batch: &[Example]) -> Rows {
        Rows::of_sources(batch, self.blueprint.encoder.vocabulary.special)
    }

    /// What the decoder reads, `[source tokens, cross width]`, and where each sentence lies in it.
    pub(crate) fn encode(
        &self,
        graph: &mut Graph,
        batch: &[Example],
    ) -> Result<(Value, Rc<Segments>)> {
        let Network {
            encoder,
            intermediate,
            ..
        } = &self.network;
        let sentences = self.segments(
            batch.iter().map(|example| example.source),
            &self.blueprint.encoder,
        )?;
        let x = (encoder.embedding).forward(graph, &self.source_rows(batch))?;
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
        rows: &Rows,
        attend: &mut dyn Attend,
    ) -> Result<Value> {
        let decoder = &self.network.decoder;
        graph.in_decoder = true;
        let x = decoder.embedding.forward(graph, rows)?;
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
