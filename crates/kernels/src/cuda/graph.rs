//! Recorded work, replayed as a CUDA graph.
//!
//! A graph serves any recording with the same kernels, products and edges. The arguments and grids
//! of our own kernels may differ, as dropout keys and sentence counts do, and are changed in place.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraphNode, CUresult, CUstream};

use super::blas::{Blas, Multiplication};
use super::driver::{During, Gpu, Owned};
use super::launch::Launch;
use super::order::{Order, Span};
use crate::{Error, Result};

const OPERATION: &str = "building a graph";
const MOST_GRAPHS: usize = 64;

pub enum Work {
    Kernel(Launch),
    Product(Box<Multiplication>),
}

impl Work {
    pub fn start(&self, blas: &mut Blas, stream: CUstream) -> Result<()> {
        match self {
            Self::Kernel(launch) => launch.start(stream),
            Self::Product(product) => blas.start(product, stream),
        }
    }

    fn spans(&self) -> &[Span] {
        match self {
            Self::Kernel(launch) => &launch.arguments.spans,
            Self::Product(product) => &product.spans,
        }
    }

    fn can_become(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Kernel(one), Self::Kernel(other)) => one.function == other.function,
            (Self::Product(one), Self::Product(other)) => one == other,
            _ => false,
        }
    }
}

struct Recording {
    works: Vec<Work>,
    /// For each, the earlier ones that it waits for.
    edges: Vec<Vec<usize>>,
}

struct Graph {
    ready: Owned<sys::CUgraphExec>,
    /// Kept because the nodes are its.
    _source: Owned<sys::CUgraph>,
    /// For each work, the nodes that it ends in.
    ends: Vec<Vec<CUgraphNode>>,
}

/// The latest recordings, last used first. One that has been seen only once has no graph.
#[derive(Default)]
pub struct Graphs(VecDeque<(Recording, Option<Graph>)>);

impl Graphs {
    pub fn run(&mut self, gpu: &Arc<Gpu>, blas: &mut Blas, works: Vec<Work>) -> Result<()> {
        let (stream, mut order) = (gpu.bind()?, Order::default());
        let edges = works.iter().map(|work| order.add(work.spans())).collect();
        let new = Recording { edges, works };
        let found = self.0.iter().position(|(old, _)| {
            (old.works.iter().zip(&new.works)).all(|(old, new)| old.can_become(new))
                && old.edges == new.edges
        });
        let graph = match found.and_then(|at| self.0.remove(at)) {
            None => {
                new.works
                    .iter()
                    .try_for_each(|work| work.start(blas, stream))?;
                None
            }
            Some((_, None)) => Some(Graph::build(gpu, blas, &new)?),
            Some((old, Some(graph))) => Some(graph.update(&old, &new).map(|()| graph)?),
        };
        if let Some(graph) = &graph {
            // SAFETY: its nodes are the recording's, whose memory is live.
            unsafe { sys::cuGraphLaunch(graph.ready.handle, stream) }
                .during("launching a graph")?;
        }
        self.0.push_front((new, graph));
        self.0.truncate(MOST_GRAPHS);
        Ok(())
    }
}

impl Graph {
    fn build(gpu: &Arc<Gpu>, blas: &mut Blas, recording: &Recording) -> Result<Self> {
        let (stream, mut source, mut ready) = (gpu.bind()?, ptr::null_mut(), ptr::null_mut());
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the queue's lock keeps other work off the stream until the capture ends.
        unsafe { sys::cuStreamBeginCapture_v2(stream, mode) }.during(OPERATION)?;
        let ends = capture(stream, blas, recording);
        // SAFETY: it writes one handle.
        let ended = unsafe { sys::cuStreamEndCapture(stream, &mut source) }.during(OPERATION);
        // SAFETY: `Owned` passes this graph, once.
        let destroy = |graph| _ = unsafe { sys::cuGraphDestroy(graph) };
        let source = ended.map(|()| Owned::new(gpu, source, destroy));
        let (ends, source) = (ends?, source?);
        // SAFETY: it writes one handle.
        unsafe { sys::cuGraphInstantiateWithFlags(&mut ready, source.handle, 0) }
            .during(OPERATION)?;
        Ok(Self {
            // SAFETY: `Owned` passes this graph, once.
            ready: Owned::new(gpu, ready, |graph| {
                _ = unsafe { sys::cuGraphExecDestroy(graph) }
            }),
            _source: source,
            ends,
        })
    }

    fn update(&self, old: &Recording, new: &Recording) -> Result<()> {
        for (works, ends) in old.works.iter().zip(&new.works).zip(&self.ends) {
            if let (Work::Kernel(old), Work::Kernel(new)) = works
                && old != new
            {
                // SAFETY: a kernel is one node, and both recordings have this kernel here.
                unsafe { new.replace(self.ready.handle, ends[0]) }?;
            }
        }
        Ok(())
    }
}

/// Starts each work on a capturing stream, after its own edges alone. Returns [`Graph::ends`].
fn capture(
    stream: CUstream,
    blas: &mut Blas,
    recording: &Recording,
) -> Result<Vec<Vec<CUgraphNode>>> {
    type ComeAfter = unsafe extern "C" fn(CUstream, *const CUgraphNode, usize, u32) -> CUresult;
    type Describe = unsafe extern "C" fn(
        CUstream,
        *mut u32,
        *mut u64,
        *mut sys::CUgraph,
        *mut *const CUgraphNode,
        *mut usize,
    ) -> CUresult;
    const REPLACE: u32 = 1;
    let missing = |cause: libloading::Error| Error::Cuda {
        operation: OPERATION,
        cause: cause.to_string(),
    };
    // The bindings have only later versions of these, which drivers before CUDA 12.3 lack.
    // SAFETY: the types are those of CUDA 12's header.
    let (come_after, describe) = unsafe {
        (
            sys::culib()
                .get::<ComeAfter>(b"cuStreamUpdateCaptureDependencies")
                .map_err(missing)?,
            sys::culib()
                .get::<Describe>(b"cuStreamGetCaptureInfo_v2")
                .map_err(missing)?,
        )
    };
    let mut ends: Vec<Vec<CUgraphNode>> = Vec::new();
    for (work, edges) in recording.works.iter().zip(&recording.edges) {
        let after: Vec<_> = edges
            .iter()
            .flat_map(|&earlier| &ends[earlier])
            .copied()
            .collect();
        // SAFETY: the nodes are of this capture.
        unsafe { come_after(stream, after.as_ptr(), after.len(), REPLACE) }.during(OPERATION)?;
        work.start(blas, stream)?;
        let (mut nodes, mut count) = (ptr::null(), 0);
        // SAFETY: the work has added a node, and the driver's list lasts until its next call.
        ends.push(unsafe {
            describe(
                stream,
                &mut 0,
                ptr::null_mut(),
                ptr::null_mut(),
                &mut nodes,
                &mut count,
            )
            .during(OPERATION)?;
            std::slice::from_raw_parts(nodes, count).to_vec()
        });
    }
    Ok(ends)
}
