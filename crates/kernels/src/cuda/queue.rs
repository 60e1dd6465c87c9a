//! The way to the GPU's stream. Work is started at once, or recorded and started as a graph.

use std::sync::Arc;

use cudarc::driver::sys;

use super::arguments::{Arguments, Matrix, arguments};
use super::blas::Blas;
use super::driver::{During, Gpu};
use super::graph::{Graphs, Work};
use super::launch::{BLOCK, Grid, Kernel, Kernels, Launch};
use super::memory::{Scratch, Stages};
use super::order::Span;
use crate::tensor::Region;
use crate::{Dtype, Product, Result, View, ViewMut};

pub struct Queue {
    graphs: Graphs,
    kernels: Kernels,
    blas: Blas,
    stages: Stages,
    pub scratch: Scratch,
    /// What has been held back, while recording.
    recorded: Option<Vec<Work>>,
    gpu: Arc<Gpu>,
}

// SAFETY: its handles belong to the context, not to a thread.
unsafe impl Send for Queue {}

impl Queue {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            graphs: Graphs::default(),
            kernels: Kernels::load(gpu)?,
            blas: Blas::new(gpu)?,
            stages: Stages::new(gpu)?,
            scratch: Scratch::new(gpu)?,
            recorded: None,
            gpu: Arc::clone(gpu),
        })
    }

    pub fn set_recording(&mut self, is_recording: bool) -> Result<()> {
        let flushed = self.flush();
        self.recorded = is_recording.then(Vec::new);
        flushed?;
        // Equal work must name equal memory, and a full stage would cut a recording in two.
        self.scratch.rewind();
        match is_recording && !self.stages.has_room(Stages::BYTES / 2) {
            true => self.stages.advance(),
            false => Ok(()),
        }
    }

    /// Starts what has been held back, and returns the stream.
    pub fn flush(&mut self) -> Result<sys::CUstream> {
        if let Some(works) = self.recorded.as_mut().filter(|works| !works.is_empty()) {
            self.graphs
                .run(&self.gpu, &mut self.blas, std::mem::take(works))?;
        }
        self.gpu.bind()
    }

    fn push(&mut self, work: Work) -> Result<()> {
        match &mut self.recorded {
            Some(works) => works.push(work),
            None => work.start(&mut self.blas, self.gpu.bind()?)?,
        }
        Ok(())
    }

    /// Queues `kernel`, unless the grid is empty.
    ///
    /// # Safety
    /// `arguments` has the fields of the kernel's struct, and the memory they name is this GPU's,
    /// of the types and shapes that the kernel expects.
    pub unsafe fn launch(
        &mut self,
        kernel: Kernel,
        grid: Grid,
        arguments: Arguments,
    ) -> Result<()> {
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let launch = self.kernels.prepare(kernel, grid, arguments)?;
        self.push(Work::Kernel(launch))
    }

    /// Takes back the last recorded work, if it is the kernel `name`, wrote `x`, and has whole packs.
    /// Returns its arguments, for a kernel that does its work and more.
    pub fn take_back(&mut self, name: &str, x: View) -> Option<Arguments> {
        let fits = |launch: &Launch| {
            launch.kernel.name == name
                && launch.arguments.spans.contains(&Span::of(x.0, true))
                && !launch.arguments.has_broken_packs
        };
        match (self.recorded.as_mut()?)
            .pop_if(|work| matches!(work, Work::Kernel(launch) if fits(launch)))?
        {
            Work::Kernel(launch) => Some(launch.arguments),
            Work::Product(_) => None,
        }
    }

    /// See [`Blas::prepare`].
    pub fn multiply(
        &mut self,
        out: ViewMut,
        product: Product,
        ending: (Option<View>, bool),
    ) -> Result<()> {
        let product = self.blas.prepare(out, product, ending, &mut self.scratch)?;
        self.push(Work::Product(Box::new(product)))
    }

    pub fn write(&mut self, to: ViewMut, bytes: &[u8]) -> Result<()> {
        for (number, chunk) in bytes.chunks(Stages::BYTES).enumerate() {
            if !self.stages.has_room(chunk.len()) {
                self.flush()?;
                self.stages.advance()?;
            }
            let (from, address) = (
                self.stages.put(chunk),
                to.0.address + number * Stages::BYTES,
            );
            if self.recorded.is_some() && to.0.dtype != Dtype::Bf16 {
                let words = |address| Region::of_words(address, chunk.len() / 4);
                let arguments = arguments! {
                    to: Matrix::new(words(address), true),
                    from: Matrix::new(words(from), false),
                };
                let grid = Grid::of(chunk.len().div_ceil(4 * BLOCK));
                // SAFETY: the fields of `Fetch`. Kernels can read page-locked memory where it is.
                unsafe { self.launch(Kernel::new("fetch", Dtype::U32), grid, arguments) }?;
            } else {
                let stream = self.flush()?;
                // SAFETY: the view is contiguous and as long as `bytes`.
                unsafe {
                    sys::cuMemcpyHtoDAsync_v2(address as u64, from as *const _, chunk.len(), stream)
                }
                .during("write")?;
            }
        }
        Ok(())
    }
}
