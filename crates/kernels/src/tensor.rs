//! Row-major matrices in a device's memory, and borrowed windows on them.

use std::marker::PhantomData;
use std::ops::Range;

use crate::Device;
use crate::pool::Allocation;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dtype {
    F32,
    Bf16,
    U32,
}

impl Dtype {
    pub const fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::U32 => 4,
            Self::Bf16 => 2,
        }
    }
}

/// Where a matrix lies. The address means something to its device alone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Region {
    pub address: usize,
    pub rows: usize,
    pub cols: usize,
    /// Elements from one row's start to the next.
    pub stride: usize,
    pub dtype: Dtype,
    /// The GPU's ordinal; `None` in host memory.
    pub gpu: Option<usize>,
}

impl Region {
    /// One row, in memory that no tensor owns.
    #[cfg(feature = "cuda")]
    pub fn of_words(address: usize, cols: usize) -> Self {
        Self {
            address,
            rows: 1,
            cols,
            stride: cols,
            dtype: Dtype::U32,
            gpu: None,
        }
    }

    #[inline(always)]
    fn window(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(cols.start <= cols.end && cols.end <= self.cols);
        Self {
            address: self.address + (rows.start * self.stride + cols.start) * self.dtype.bytes(),
            rows: rows.len(),
            cols: cols.len(),
            ..self
        }
    }

    fn matrix_at(self, offset: usize, rows: usize, cols: usize) -> Self {
        assert!(self.is_contiguous() && offset + rows * cols <= self.rows * self.cols);
        Self {
            address: self.address + offset * self.dtype.bytes(),
            rows,
            cols,
            stride: cols,
            ..self
        }
    }

    pub fn is_contiguous(self) -> bool {
        self.rows <= 1 || self.stride == self.cols
    }

    #[inline(always)]
    fn host_row<T>(self, row: usize, dtype: Dtype) -> *mut [T] {
        assert!(self.gpu.is_none() && self.dtype == dtype && row < self.rows);
        let start = self.address + row * self.stride * dtype.bytes();
        std::ptr::slice_from_raw_parts_mut(start as *mut T, self.cols)
    }
}

/// A matrix that owns its memory, which goes back to the device's pool when it is dropped.
pub struct Tensor {
    pub(crate) device: Device,
    pub(crate) allocation: Allocation,
    pub(crate) region: Region,
}

impl Tensor {
    pub fn view(&self) -> View<'_> {
        View(self.region, PhantomData)
    }

    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut(self.region, PhantomData)
    }

    pub fn rows(&self) -> usize {
        self.region.rows
    }

    pub fn cols(&self) -> usize {
        self.region.cols
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        self.device.release(self.allocation);
    }
}

/// A shared window on a tensor. Like a slice, it panics when it is cut out of bounds.
#[derive(Debug, Clone, Copy)]
pub struct View<'a>(pub(crate) Region, PhantomData<&'a Tensor>);

impl<'a> View<'a> {
    pub fn rows(self) -> usize {
        self.0.rows
    }

    pub fn cols(self) -> usize {
        self.0.cols
    }

    pub fn slice_rows(self, rows: Range<usize>) -> Self {
        Self(self.0.window(rows, 0..self.0.cols), PhantomData)
    }

    pub fn slice_cols(self, cols: Range<usize>) -> Self {
        Self(self.0.window(0..self.0.rows, cols), PhantomData)
    }

    /// `N` windows of equal width, side by side.
    pub fn columns<const N: usize>(self) -> [Self; N] {
        let width = self.0.cols / N;
        std::array::from_fn(|part| self.slice_cols(part * width..(part + 1) * width))
    }

    /// The matrix that starts `offset` elements into this contiguous view.
    pub fn matrix_at(self, offset: usize, rows: usize, cols: usize) -> Self {
        Self(self.0.matrix_at(offset, rows, cols), PhantomData)
    }

    /// This contiguous view as one row.
    pub fn flat(self) -> Self {
        self.matrix_at(0, 1, self.rows() * self.cols())
    }

    pub fn transposed(self) -> Operand<'a> {
        Operand {
            view: self,
            transposed: true,
        }
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> &'a [f32] {
        // SAFETY: the row is initialised host memory that nothing writes during 'a.
        unsafe { &*self.0.host_row(row, Dtype::F32) }
    }

    #[inline(always)]
    pub(crate) fn id_row(self, row: usize) -> &'a [u32] {
        // SAFETY: as in `row`.
        unsafe { &*self.0.host_row(row, Dtype::U32) }
    }
}

/// An exclusive window on a tensor.
#[derive(Debug)]
pub struct ViewMut<'a>(pub(crate) Region, PhantomData<&'a mut Tensor>);

impl ViewMut<'_> {
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    pub fn cols(&self) -> usize {
        self.0.cols
    }

    pub fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut(self.0, PhantomData)
    }

    pub fn slice_rows(self, rows: Range<usize>) -> Self {
        Self(self.0.window(rows, 0..self.0.cols), PhantomData)
    }

    /// Cuts the first `count` rows off this view.
    pub fn take_rows(&mut self, count: usize) -> Self {
        let whole = self.0;
        self.0 = whole.window(count..whole.rows, 0..whole.cols);
        Self(whole.window(0..count, 0..whole.cols), PhantomData)
    }

    /// Cuts the first `count` columns off this view.
    pub fn take_cols(&mut self, count: usize) -> Self {
        let whole = self.0;
        self.0 = whole.window(0..whole.rows, count..whole.cols);
        Self(whole.window(0..whole.rows, 0..count), PhantomData)
    }

    /// `N` windows of equal width, side by side.
    pub fn columns<const N: usize>(self) -> [Self; N] {
        self.view().columns().map(|part| Self(part.0, PhantomData))
    }

    /// The matrix that starts `offset` elements into this contiguous view.
    pub fn matrix_at(self, offset: usize, rows: usize, cols: usize) -> Self {
        Self(self.0.matrix_at(offset, rows, cols), PhantomData)
    }

    /// This contiguous view as one row.
    pub fn flat(self) -> Self {
        Self(self.view().flat().0, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [f32] {
        // SAFETY: the row is initialised host memory that this view alone can reach.
        unsafe { &mut *self.0.host_row(row, Dtype::F32) }
    }

    #[inline(always)]
    pub(crate) fn id_row_mut(&mut self, row: usize) -> &mut [u32] {
        // SAFETY: as in `row_mut`.
        unsafe { &mut *self.0.host_row(row, Dtype::U32) }
    }
}

/// One side of a matrix product.
#[derive(Debug, Clone, Copy)]
pub struct Operand<'a> {
    pub(crate) view: View<'a>,
    pub(crate) transposed: bool,
}

impl Operand<'_> {
    /// Rows and columns, as the product sees them.
    pub fn shape(self) -> (usize, usize) {
        match self.transposed {
            false => (self.view.rows(), self.view.cols()),
            true => (self.view.cols(), self.view.rows()),
        }
    }

    /// Number `at` of the `count` matrices that its view holds, one under another.
    pub(crate) fn part(self, at: usize, count: usize) -> Self {
        let rows = self.view.rows() / count;
        Self {
            view: self.view.slice_rows(at * rows..(at + 1) * rows),
            ..self
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            transposed: !self.transposed,
            ..self
        }
    }
}

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        Self {
            view,
            transposed: false,
        }
    }
}
