//! The names and shapes of a model's tensors, and where each lies in one flat buffer.

use std::ops::Range;

use blocks_kernels::derive_key;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::Result;

/// A tensor's number in its layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Param(usize);

impl Param {
    pub fn number(self) -> usize {
        self.0
    }
}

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
    Normal {
        deviation: f32,
    },
    Uniform {
        bound: f32,
    },
    /// This on the diagonal and zero elsewhere; or `Uniform`, where random values are asked for.
    Neutral {
        diagonal: f32,
        bound: f32,
    },
}

#[derive(Debug, Clone)]
pub struct TensorSpec {
    pub name: String,
    pub kind: TensorKind,
    pub rows: usize,
    pub cols: usize,
    /// Elements before it in the flat buffer.
    pub offset: usize,
    pub(crate) param: Param,
    init: Init,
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
        let Init::Neutral { diagonal, .. } = self.init else {
            return self.random_values(seed);
        };
        let value = |at| {
            if at / self.cols == at % self.cols {
                diagonal
            } else {
                0.0
            }
        };
        (0..self.elements()).map(value).collect()
    }

    /// The same, with nothing made to leave its input as it is.
    pub(crate) fn random_values(&self, seed: u64) -> Vec<f32> {
        let key = (self.name.bytes()).fold(seed, |key, byte| derive_key(key, byte.into()));
        let mut random = ChaCha8Rng::seed_from_u64(key);
        let draw = |_| match self.init {
            Init::Constant(value) => value,
            Init::Normal { deviation } => deviation * random.sample::<f32, _>(StandardNormal),
            Init::Uniform { bound } | Init::Neutral { bound, .. } => {
                random.random_range(-bound..bound)
            }
        };
        (0..self.elements()).map(draw).collect()
    }

    /// Its elements and the zeros that keep the next tensor on a cache line.
    fn span(&self) -> usize {
        self.elements().next_multiple_of(64)
    }
}

/// Tensors of one kind that are neighbours in the flat buffer.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub range: Range<usize>,
    pub tensors: Vec<TensorSpec>,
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
        let (offsets, _) = layout.pack(|_| true);
        for (tensor, offset) in layout.tensors.iter_mut().zip(offsets.into_iter().flatten()) {
            tensor.offset = offset;
        }
        Ok((built, layout))
    }

    fn in_buffer_order(&self, chosen: impl Fn(&TensorSpec) -> bool) -> Vec<&TensorSpec> {
        let mut tensors: Vec<_> = self.tensors.iter().filter(|spec| chosen(spec)).collect();
        tensors.sort_by_key(|tensor| tensor.kind);
        tensors
    }

    /// Each tensor's offset in a buffer of the `chosen` ones alone, and that buffer's length.
    pub(crate) fn pack(&self, chosen: impl Fn(&TensorSpec) -> bool) -> (Vec<Option<usize>>, usize) {
        let (mut offsets, mut end) = (vec![None; self.tensors.len()], 0);
        for tensor in self.in_buffer_order(chosen) {
            offsets[tensor.param.0] = Some(end);
            end += tensor.span();
        }
        (offsets, end)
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

    /// The `chosen` tensors, in as few stretches as they allow.
    pub fn stretches(&self, chosen: impl Fn(&TensorSpec) -> bool) -> Vec<Stretch> {
        let end = |tensor: &TensorSpec| tensor.offset + tensor.span();
        let stretch = |run: &[&TensorSpec]| Stretch {
            range: run[0].offset..end(run[run.len() - 1]),
            tensors: run.iter().copied().cloned().collect(),
        };
        let tensors = self.in_buffer_order(chosen);
        let runs = tensors.chunk_by(|a, b| a.kind == b.kind && end(a) == b.offset);
        runs.map(stretch).collect()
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
        let param = Param(self.tensors.len());
        self.tensors.push(TensorSpec {
            name,
            kind,
            rows,
            cols,
            offset: 0,
            param,
            init,
        });
        param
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
