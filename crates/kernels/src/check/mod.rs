//! Compares every kernel of a device with the same operation in plain candle, on the CPU in f32.
//! Gradients come from candle's autograd. `blocks doctor` and the tests both run this.

mod attention;
mod graph;
mod layers;
mod optimizer;
mod output;

use std::cell::{Cell, RefCell};

use candle_core::backprop::GradStore;
use candle_core::{DType, Device as Host, Tensor as Plain, Var};
use half::bf16;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Device, Dropout, Dtype, Result, Tensor, View};

/// How far one kernel was from the reference, over all its cases and outputs.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub kernel: &'static str,
    /// The largest `‖found - expected‖ / ‖expected‖`.
    pub error: f32,
    pub tolerance: f32,
}

impl Outcome {
    pub fn passed(&self) -> bool {
        self.error <= self.tolerance
    }
}

type Check = fn(&Bench) -> Result<()>;

const CHECKS: [(&str, Check); 15] = [
    ("matrix product", layers::matmul),
    ("linear layer", layers::linear),
    ("embedding", layers::embedding),
    ("bias, dropout, residual", layers::epilogue),
    ("activation", layers::activation),
    ("norm", layers::norm),
    ("graph", graph::sublayer_end),
    ("attention", attention::ragged),
    ("cached attention", attention::cached),
    ("cross-entropy", output::cross_entropy),
    ("top-k", output::top_k),
    ("blend", optimizer::blend),
    ("gradient clipping", optimizer::norm_factor),
    ("momentum", optimizer::nesterov),
    ("Adam", optimizer::adam),
];

pub fn all_kernels(device: &Device) -> Result<Vec<Outcome>> {
    let tolerance = match device.activation_dtype() {
        Dtype::Bf16 => 1e-2,
        _ => 1e-5,
    };
    let run = |(kernel, check): (&'static str, Check)| {
        let bench = Bench {
            device,
            random: RefCell::new(ChaCha8Rng::seed_from_u64(1)),
            worst: Cell::new(0.0),
        };
        check(&bench)?;
        Ok(Outcome {
            kernel,
            error: bench.worst.get(),
            tolerance,
        })
    };
    CHECKS.into_iter().map(run).collect()
}

/// The same values on the device and in candle.
struct Twin {
    ours: Tensor,
    plain: Var,
}

impl Twin {
    fn view(&self) -> View<'_> {
        self.ours.view()
    }

    fn gradient<'a>(&self, gradients: &'a GradStore) -> &'a Plain {
        gradients
            .get(&self.plain)
            .expect("the reference uses every input")
    }
}

struct Bench<'a> {
    device: &'a Device,
    random: RefCell<ChaCha8Rng>,
    worst: Cell<f32>,
}

impl Bench<'_> {
    fn twin(&self, values: Vec<f32>, cols: usize, dtype: Dtype) -> Result<Twin> {
        let rows = values.len() / cols;
        let mut ours = self.device.empty(rows, cols, dtype)?;
        self.device.write(ours.view_mut(), &values)?;
        let plain = Var::from_vec(values, (rows, cols), &Host::Cpu)?;
        Ok(Twin { ours, plain })
    }

    /// Random values that bf16 holds exactly, so that both sides start equal.
    fn random(&self, rows: usize, cols: usize, dtype: Dtype) -> Result<Twin> {
        self.mapped(rows, cols, dtype, |x| x)
    }

    /// As `random`, with each value put through `map` before it is rounded.
    fn mapped(
        &self,
        rows: usize,
        cols: usize,
        dtype: Dtype,
        map: impl Fn(f32) -> f32,
    ) -> Result<Twin> {
        let mut random = self.random.borrow_mut();
        let draw = |_| bf16::from_f32(map(random.random_range(-2.0..2.0))).to_f32();
        self.twin((0..rows * cols).map(draw).collect(), cols, dtype)
    }

    fn activations(&self, rows: usize, cols: usize) -> Result<Twin> {
        self.random(rows, cols, self.device.activation_dtype())
    }

    /// Activations of all sizes up to 32,768, as T5 has.
    fn outliers(&self, rows: usize, cols: usize) -> Result<Twin> {
        self.mapped(rows, cols, self.device.activation_dtype(), |x| x.powi(15))
    }

    fn floats(&self, rows: usize, cols: usize) -> Result<Twin> {
        self.random(rows, cols, Dtype::F32)
    }

    /// An output full of NaN, which shows if a kernel reads or skips any of it.
    fn poisoned(&self, rows: usize, cols: usize) -> Result<Tensor> {
        let dtype = self.device.activation_dtype();
        Ok(self.twin(vec![f32::NAN; rows * cols], cols, dtype)?.ours)
    }

    fn ids(&self, count: usize, bound: usize) -> Vec<u32> {
        let mut random = self.random.borrow_mut();
        (0..count)
            .map(|_| random.random_range(0..bound as u32))
            .collect()
    }

    fn compare(&self, found: &Tensor, expected: &Plain) -> Result<()> {
        self.compare_values(
            &self.device.read(found.view())?,
            &expected.flatten_all()?.to_vec1()?,
        );
        Ok(())
    }

    fn compare_values(&self, found: &[f32], expected: &[f32]) {
        let square = |x: f32| f64::from(x).powi(2);
        let distance: f64 = found.iter().zip(expected).map(|(a, b)| square(a - b)).sum();
        let size: f64 = expected.iter().copied().map(square).sum();
        let error = (distance / size.max(1e-30)).sqrt() as f32;
        let comparable = found.len() == expected.len() && !error.is_nan();
        let error = if comparable { error } else { f32::INFINITY };
        self.worst.set(self.worst.get().max(error));
    }
}

/// The gradients of everything that `output` came from, given its own.
fn backward(output: &Plain, upstream: &Twin) -> Result<GradStore> {
    Ok(output.mul(&upstream.plain)?.sum_all()?.backward()?)
}

fn plain_ids(ids: &[u32]) -> Result<Plain> {
    Ok(Plain::new(ids, &Host::Cpu)?)
}

/// `[rows, cols]`, where row `r` starts at unit `first_unit(r)`.
fn dropout_mask(
    dropout: Dropout,
    (rows, cols): (usize, usize),
    first_unit: impl Fn(usize) -> u32,
) -> Result<Plain> {
    let factor = |at: usize| dropout.factor(first_unit(at / cols) + (at % cols) as u32);
    let factors = (0..rows * cols).map(factor).collect();
    Ok(Plain::from_vec(factors, (rows, cols), &Host::Cpu)?)
}

/// In f64, since candle's own f32 sum over a large vocabulary is outside the tolerance.
fn log_softmax(x: &Plain) -> Result<Plain> {
    let x = x.to_dtype(DType::F64)?;
    let shifted = x.broadcast_sub(&x.max_keepdim(1)?.detach())?;
    let log_total = shifted.exp()?.sum_keepdim(1)?.log()?;
    Ok(shifted.broadcast_sub(&log_total)?.to_dtype(DType::F32)?)
}
