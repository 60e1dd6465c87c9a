//! The names and shapes of a model's tensors, and where each lies in one flat buffer.

use std::ops::Range;

use blocks_kernels::derive_key;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::Result;

/// A tensor's number in its layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Param(usize);

/// The order is that of the flat buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TensorKind {
    /// A layer's weights, `[inputs, outputs]`.
    Matrix,
    /// One row a token or position.
    Table,
    /// A bias, or a norm's gain or shift.
    Vector,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Init {
    Constant(f32),
    Normal { deviation: f32 },
    Uniform { bound: f32 },
}

#[derive(Debug, Clone)]
pub struct TensorSpec {
    pub name: String,
    pub kind: TensorKind,
    pub rows: usize,
    pub cols: usize,
    /// Elements before it in the flat buffer.
    pub offset: usize,
    pub(crate) init: Init,
}

impl TensorSpec {
    pub fn elements(&self) -> usize {
        self.rows * self.cols
    }

    /// The shape that it has in a file.
    pub fn shape(&self) -> Vec<usize> {
        match self.kind {
            TensorKind::Vector => vec![self.cols],
            _ => vec![self.rows, self.cols],
        }
    }

    /// What a new model starts with. It depends on the seed and the tensor, not on the rest of
    /// the model.
    pub fn initial_values(&self, seed: u64) -> Vec<f32> {
        let key = (self.name.bytes()).fold(seed, |key, byte| derive_key(key, byte.into()));
        let mut random = ChaCha8Rng::seed_from_u64(key);
        let draw = |_| match self.init {
            Init::Constant(value) => value,
            Init::Normal { deviation } => deviation * random.sample::<f32, _>(StandardNormal),
            Init::Uniform { bound } => random.random_range(-bound..bound),
        };
        (0..self.elements()).map(draw).collect()
    }

    /// Its elements and the zeros that keep the next tensor on a cache line.
    fn span(&self) -> usize {
        self.elements().next_multiple_of(64)
    }
}

#[derive(Debug, Clone)]
pub struct Layout {
    tensors: Vec<TensorSpec>,
}

impl Layout {
    /// The layout of the tensors that `add_all` adds, and what it returns.
    pub(crate) fn build<T>(add_all: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Self)> {
        let mut layout = Self {
            tensors: Vec::new(),
        };
        let built = add_all(&mut layout)?;
        let mut by_kind: Vec<_> = layout.tensors.iter_mut().collect();
        by_kind.sort_by_key(|tensor| tensor.kind);
        let mut end = 0;
        for tensor in by_kind {
            tensor.offset = end;
            end += tensor.span();
        }
        Ok((built, layout))
    }

    pub fn tensors(&self) -> &[TensorSpec] {
        &self.tensors
    }

    pub fn parameter_count(&self) -> usize {
        self.tensors.iter().map(TensorSpec::elements).sum()
    }

    /// The length of the flat buffer.
    pub fn flat_len(&self) -> usize {
        self.tensors.iter().map(TensorSpec::span).sum()
    }

    /// Where all the tensors of a kind lie.
    pub fn range_of(&self, kind: TensorKind) -> Range<usize> {
        let spans = |wanted: &dyn Fn(TensorKind) -> bool| -> usize {
            let tensors = self.tensors.iter().filter(|tensor| wanted(tensor.kind));
            tensors.map(TensorSpec::span).sum()
        };
        spans(&|other| other < kind)..spans(&|other| other <= kind)
    }

    pub(crate) fn spec(&self, param: Param) -> &TensorSpec {
        &self.tensors[param.0]
    }

    pub(crate) fn add(
        &mut self,
        name: String,
        kind: TensorKind,
        (rows, cols): (usize, usize),
        init: Init,
    ) -> Param {
        self.tensors.push(TensorSpec {
            name,
            kind,
            rows,
            cols,
            offset: 0,
            init,
        });
        Param(self.tensors.len() - 1)
    }

    pub(crate) fn add_vector(&mut self, name: String, len: usize, value: f32) -> Param {
        self.add(name, TensorKind::Vector, (1, len), Init::Constant(value))
    }

    pub(crate) fn add_table(&mut self, name: String, rows: usize, cols: usize) -> Param {
        let deviation = (cols as f32).sqrt().recip();
        self.add(
            name,
            TensorKind::Table,
            (rows, cols),
            Init::Normal { deviation },
        )
    }
}
