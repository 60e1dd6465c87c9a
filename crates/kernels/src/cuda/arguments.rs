//! Kernel arguments, laid out as the structs in `cuda/` expect them.

use super::launch::PACK;
use super::order::Span;
use crate::error::expect_at_most;
use crate::tensor::Region;
use crate::{AdamStep, Dropout, Dtype, Result, View, ViewMut};

/// The bytes of a C struct, and the memory that its matrices name.
#[derive(Default, PartialEq)]
pub struct Arguments {
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    /// Whether a matrix of floats has a pack that is misaligned, or crosses its edge.
    pub has_broken_packs: bool,
}

impl Arguments {
    /// Pads to where a field starts or a struct ends that holds an address, as all of ours do.
    pub fn align(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }
}

/// A field of a kernel's struct. A [`View`] is a matrix that it reads, and a [`ViewMut`] one that it
/// may also write: a graph's edges follow from these alone.
pub trait Argument {
    fn add_to(&self, arguments: &mut Arguments) -> Result<()>;
}

/// A C struct of these fields, in this order.
macro_rules! arguments {
    ($($field:ident: $value:expr),* $(,)?) => {{
        let mut arguments = $crate::cuda::arguments::Arguments::default();
        $($crate::cuda::arguments::Argument::add_to(&$value, &mut arguments)?;)*
        arguments.align();
        arguments
    }};
}
pub(super) use arguments;

macro_rules! as_they_are {
    ($($kind:ty),*) => {$(
        impl Argument for $kind {
            fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
                // SAFETY: it is made of four-byte numbers, so it has no padding.
                let bytes = unsafe { std::slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) };
                arguments.bytes.extend_from_slice(bytes);
                Ok(())
            }
        }
    )*};
}
as_they_are!(i32, u32, f32, Dropout, AdamStep);

impl Argument for usize {
    fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
        int(*self)?.add_to(arguments)
    }
}

impl Argument for bool {
    fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
        i32::from(*self).add_to(arguments)
    }
}

impl Argument for Arguments {
    fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
        arguments.align();
        arguments.bytes.extend(&self.bytes);
        arguments.spans.extend(&self.spans);
        arguments.has_broken_packs |= self.has_broken_packs;
        Ok(())
    }
}

/// The default stands for an operand that is not given.
#[derive(Clone, Copy, Default)]
pub struct Matrix {
    shape: [usize; 3],
    span: Span,
    has_broken_packs: bool,
}

impl Matrix {
    pub fn new(x: Region, is_written: bool) -> Self {
        Self {
            shape: [x.rows, x.cols, x.stride],
            span: Span::of(x, is_written),
            has_broken_packs: x.dtype != Dtype::U32
                && !(x.address.is_multiple_of(16) && (x.cols | x.stride).is_multiple_of(PACK)),
        }
    }
}

impl Argument for Matrix {
    fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
        int(self.shape[0] * self.shape[1])?;
        arguments.align();
        arguments
            .bytes
            .extend((self.span.start as u64).to_ne_bytes());
        self.shape
            .iter()
            .try_for_each(|size| size.add_to(arguments))?;
        arguments.align();
        arguments.spans.push(self.span);
        arguments.has_broken_packs |= self.has_broken_packs;
        Ok(())
    }
}

macro_rules! as_matrices {
    ($($kind:ident: $is_written:expr),*) => {$(
        impl Argument for $kind<'_> {
            fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
                Matrix::new(self.0, $is_written).add_to(arguments)
            }
        }

        impl Argument for Option<$kind<'_>> {
            fn add_to(&self, arguments: &mut Arguments) -> Result<()> {
                match self {
                    Some(given) => given.add_to(arguments),
                    None => Matrix::default().add_to(arguments),
                }
            }
        }
    )*};
}
as_matrices!(View: false, ViewMut: true);

/// Kernels count in 32 bits, and step up to a block's width past the end.
pub fn int(count: usize) -> Result<i32> {
    const LIMIT: usize = (1 << 31) - (1 << 16);
    expect_at_most("CUDA", "the size of a matrix", LIMIT, count)?;
    Ok(count as i32)
}
