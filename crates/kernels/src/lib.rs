//! Fused operations, forward and backward, on CPU and CUDA.
//!
//! A [`Device`] owns memory and runs operations on two-dimensional [`View`]s of it. Shapes and
//! types are checked once, in `ops`, so a backend may trust its arguments. [`check`] compares
//! every kernel with the same operation in plain candle.

#![allow(unsafe_code)]

mod backend;
mod call;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod error;
mod indices;
mod nccl;
mod ops;
mod pool;
mod random;
mod settings;
mod tensor;

pub use cpu::ExitWhenFull;
pub use device::{Device, DeviceChoice, Moment};
pub use error::{Error, Result};
pub use indices::{Indices, Segments};
pub use nccl::Nccl;
pub use random::{Dropout, derive_key};
pub use settings::{
    Activation, AdamStep, AdamTensors, Attention, CachedAttention, Candidate, CrossEntropy,
    DistanceBias, Epilogue, EpilogueBackward, Norm, NormGradients, Product, Qkv, Scaled,
};
pub use tensor::{Dtype, Operand, Tensor, View, ViewMut};
