//! One forward pass, and the record of how to take gradients back through it.
//!
//! Each layer pushes its own backward step. A gradient is written by the first step that has one
//! and added to in place by the others, so nothing is zeroed or summed apart. A value that no
//! trained tensor leads to has no gradient and no backward step.

use std::cell::RefCell;
use std::rc::Rc;

use blocks_kernels::{Device, Dropout, Tensor, View, ViewMut, derive_key};

use crate::gradients::Places;
use crate::layout::Param;
use crate::{Blueprint, Example, Gradients, Parameters, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DropoutRates {
    /// On embeddings and on each sublayer's output.
    pub residual: f32,
    /// On attention weights.
    pub attention: f32,
    /// Inside feed-forward sublayers.
    pub activation: f32,
}

/// The dropout of one pass. Equal keys drop equal units. The default drops none.
#[derive(Debug, Clone, Copy, Default)]
pub struct Noise {
    pub rates: DropoutRates,
    pub key: u64,
    /// The source and target tokens that come before this part of the batch. With them, the same
    /// units are dropped however a device cuts the batch up.
    pub first_rows: [usize; 2],
}

impl Noise {
    /// For the part of the batch that follows `part`.
    pub fn after(mut self, part: &[Example], blueprint: &Blueprint) -> Self {
        let added = blueprint
            .sides()
            .map(|(_, side)| side.vocabulary.special.added());
        for Example { source, target, .. } in part {
            self.first_rows[0] += source.len() + added[0];
            self.first_rows[1] += target.len() + added[1];
        }
        self
    }
}

/// Activations, `[tokens, width]`, with room for their gradient.
#[derive(Clone)]
pub(crate) struct Value(Rc<Node>);

struct Node {
    tensor: Tensor,
    needs_gradient: bool,
    gradient: RefCell<Option<Tensor>>,
}

impl Value {
    /// One that needs no gradient.
    pub fn new(tensor: Tensor) -> Self {
        Self::with_need(tensor, false)
    }

    fn with_need(tensor: Tensor, needs_gradient: bool) -> Self {
        Self(Rc::new(Node {
            tensor,
            needs_gradient,
            gradient: RefCell::new(None),
        }))
    }

    pub fn needs_gradient(&self) -> bool {
        self.0.needs_gradient
    }

    pub fn view(&self) -> View<'_> {
        self.0.tensor.view()
    }

    pub fn rows(&self) -> usize {
        self.0.tensor.rows()
    }

    pub fn cols(&self) -> usize {
        self.0.tensor.cols()
    }

    pub fn take_gradient(&self) -> Tensor {
        (self.0.gradient.take()).expect("every value leads to the loss")
    }

    /// Calls `write` with the gradient so far, and with 1 if there is one to keep, or else 0.
    pub fn write_gradient(
        &self,
        device: &Device,
        write: impl FnOnce(ViewMut, f32) -> blocks_kernels::Result<()>,
    ) -> Result<()> {
        let (mut gradient, keep) = match self.0.gradient.take() {
            Some(so_far) => (so_far, 1.0),
            None => (device.activations(self.rows(), self.cols())?, 0.0),
        };
        write(gradient.view_mut(), keep)?;
        self.0.gradient.replace(Some(gradient));
        Ok(())
    }

    pub fn add_gradient(&self, device: &Device, gradient: Tensor) -> Result<()> {
        match &mut *self.0.gradient.borrow_mut() {
            _ if !self.needs_gradient() => {}
            Some(so_far) => device.blend(so_far.view_mut(), 1.0, gradient.view(), 1.0)?,
            empty => *empty = Some(gradient),
        }
        Ok(())
    }
}

type Step<'m> = Box<dyn FnOnce(&mut Gradients) -> Result<()> + 'm>;

pub(crate) struct Graph<'m> {
    pub parameters: &'m Parameters,
    pub device: &'m Device,
    noise: Noise,
    masks_drawn: u64,
    /// Whether rows are now target tokens.
    pub in_decoder: bool,
    trained: Places,
    /// It keeps values alive; those with no step on it are freed as soon as they are used.
    tape: Vec<Step<'m>>,
}

impl<'m> Graph<'m> {
    pub fn inference(parameters: &'m Parameters) -> Self {
        Self::training(parameters, Noise::default(), Places::default())
    }

    pub fn training(parameters: &'m Parameters, noise: Noise, trained: Places) -> Self {
        Self {
            parameters,
            device: parameters.device(),
            noise,
            masks_drawn: 0,
            in_decoder: false,
            trained,
            tape: Vec::new(),
        }
    }

    /// The rows that so many tokens take. Any after the tokens are filler, with no gradient.
    pub fn rows(&self, tokens: usize) -> usize {
        match self.trained.is_empty() {
            true => tokens,
            false => self.device.padded_rows(tokens),
        }
    }

    /// A fresh mask, for rows of `units` units, at the rate that `rate` picks.
    pub fn dropout(&mut self, units: usize, rate: impl Fn(DropoutRates) -> f32) -> Dropout {
        self.masks_drawn += 1;
        let key = derive_key(self.noise.key, self.masks_drawn);
        let first_row = self.noise.first_rows[usize::from(self.in_decoder)];
        Dropout::new(rate(self.noise.rates), key).skip(first_row * units)
    }

    pub fn trains_any(&self, params: impl IntoIterator<Item = Param>) -> bool {
        (params.into_iter()).any(|param| self.trained.of(param).is_some())
    }

    /// Wraps an operation's result. If an input `needs_gradient`, `backward` later gets the result
    /// again, with its own gradient.
    pub fn record(
        &mut self,
        output: Tensor,
        needs_gradient: bool,
        backward: impl FnOnce(&mut Gradients, View, Tensor) -> Result<()> + 'm,
    ) -> Value {
        let output = Value::with_need(output, needs_gradient);
        if needs_gradient {
            let output = output.clone();
            self.tape.push(Box::new(move |gradients| {
                backward(gradients, output.view(), output.take_gradient())
            }));
        }
        output
    }

    pub fn backward(self, gradients: &mut Gradients) -> Result<()> {
        self.tape
            .into_iter()
            .rev()
            .try_for_each(|step| step(gradients))
    }
}
