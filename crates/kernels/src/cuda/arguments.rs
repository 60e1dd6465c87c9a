//! Kernel arguments, laid out as the structs in `cuda/` expect them.

use crate::error::expect_at_most;
use crate::{AdamStep, Dropout, Result, Tensor, View, ViewMut};

/// A type that has the same layout in CUDA C.
pub trait Argument: Copy {}

impl Argument for i32 {}
impl Argument for u32 {}
impl Argument for f32 {}
/// An address.
impl Argument for u64 {}
impl Argument for Matrix {}
impl Argument for Dropout {}
impl Argument for AdamStep {}

/// A C struct of these fields, in this order.
macro_rules! arguments {
    ($($field:ident: $value:expr),* $(,)?) => {{
        #[derive(Clone, Copy)]
        #[repr(C)]
        #[allow(non_camel_case_types)]
        struct Fields<$($field),*> {
            $($field: $field),*
        }
        #[allow(non_camel_case_types)]
        impl<$($field: $crate::cuda::arguments::Argument),*> $crate::cuda::arguments::Argument
            for Fields<$($field),*>
        {
        }
        Fields { $($field: $value),* }
    }};
}
pub(super) use arguments;

/// Kernels count in 32 bits, and step up to a block's width past the end.
pub fn int(count: usize) -> Result<i32> {
    const LIMIT: usize = (1 << 31) - (1 << 16);
    expect_at_most("CUDA", "the size of a matrix", LIMIT, count)?;
    Ok(count as i32)
}

pub fn address(tensor: &Tensor) -> u64 {
    tensor.region.address as u64
}

/// The default stands for an operand that is not given.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Matrix {
    address: u64,
    rows: i32,
    cols: i32,
    stride: i32,
}

impl Matrix {
    pub fn of(x: View) -> Result<Self> {
        int(x.rows() * x.cols())?;
        Ok(Self {
            address: x.0.address as u64,
            rows: int(x.rows())?,
            cols: int(x.cols())?,
            stride: int(x.0.stride)?,
        })
    }

    pub fn written(x: &ViewMut) -> Result<Self> {
        Self::of(x.view())
    }

    pub fn optional(x: Option<View>) -> Result<Self> {
        x.map_or(Ok(Self::default()), Self::of)
    }

    pub fn optionally_written(x: &Option<ViewMut>) -> Result<Self> {
        Self::optional(x.as_ref().map(ViewMut::view))
    }
}

/// A contiguous view as one row, so that an odd width does not break the alignment of its packs.
pub fn flat(x: View) -> View {
    x.matrix_at(0, 1, x.rows() * x.cols())
}
