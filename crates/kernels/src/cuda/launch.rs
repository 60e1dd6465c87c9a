//! The embedded kernels, and how to start one.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUresult};

use super::arguments::{Arguments, int};
use super::driver::{During, Gpu, Owned};
use crate::{Dtype, Error, Result};

#[repr(C, align(16))]
struct Aligned<T: ?Sized>(T);

static FAT_BINARY: &Aligned<[u8]> =
    &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin")));

// As in `cuda/reduce.cuh` and `cuda/matrix.cuh`.
pub const WARP: usize = 32;
pub const BLOCK: usize = 256;
pub const PACK: usize = 8;
pub const QUAD: usize = 4;

/// An entry point of `cuda/kernels.cu`: `NAME_TYPE`, or `NAME_VARIANT_TYPE`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub name: &'static str,
    variant: Option<&'static str>,
    dtype: &'static str,
}

impl Kernel {
    pub fn new(name: &'static str, dtype: Dtype) -> Self {
        Self {
            name,
            variant: None,
            dtype: type_name(dtype),
        }
    }

    pub fn variant(self, variant: &'static str) -> Self {
        Self {
            variant: Some(variant),
            ..self
        }
    }

    fn symbol(self) -> CString {
        let parts = [Some(self.name), self.variant, Some(self.dtype)];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        CString::new(parts.join("_")).expect("kernel names hold no NUL")
    }
}

pub fn type_name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::F32 => "f32",
        Dtype::Bf16 => "bf16",
        Dtype::U32 => "u32",
    }
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [usize; 2],
    /// The kernel's `THREADS`.
    pub threads: usize,
}

impl Grid {
    /// Blocks of the usual size.
    pub fn of(blocks: usize) -> Self {
        Self {
            blocks: [blocks, 1],
            threads: BLOCK,
        }
    }

    pub fn of_warps(warps: usize, threads: usize) -> Self {
        Self {
            blocks: [warps.div_ceil(threads / WARP), 1],
            threads,
        }
    }
}

/// A kernel with its grid and arguments, for which the caller of `Cuda::launch` has vouched.
#[derive(PartialEq)]
pub struct Launch {
    pub kernel: Kernel,
    pub function: sys::CUfunction,
    blocks: (u32, u32, u32),
    threads: (u32, u32, u32),
    pub arguments: Arguments,
}

impl Launch {
    pub fn start(&self, stream: sys::CUstream) -> Result<()> {
        let parameters = &mut [self.arguments.bytes.as_ptr().cast_mut().cast()];
        // SAFETY: the arguments fit the kernel, and the driver copies them before it returns.
        unsafe {
            result::launch_kernel(
                self.function,
                self.blocks,
                self.threads,
                0,
                stream,
                parameters,
            )
        }
        .during(self.kernel.name)
    }

    /// # Safety
    /// `node` is of this kernel, in the graph that `ready` was made from.
    pub unsafe fn replace(&self, ready: sys::CUgraphExec, node: sys::CUgraphNode) -> Result<()> {
        let parameters = &mut [self.arguments.bytes.as_ptr().cast_mut().cast()];
        let settings = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function,
            gridDimX: self.blocks.0,
            gridDimY: self.blocks.1,
            gridDimZ: self.blocks.2,
            blockDimX: self.threads.0,
            blockDimY: self.threads.1,
            blockDimZ: self.threads.2,
            sharedMemBytes: 0,
            kernelParams: parameters.as_mut_ptr(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        };
        // SAFETY: as in `start`. Launches that are already queued keep their arguments.
        unsafe { sys::cuGraphExecKernelNodeSetParams_v2(ready, node, &settings) }
            .during(self.kernel.name)
    }
}

pub struct Kernels {
    module: Owned<sys::CUmodule>,
    found: HashMap<Kernel, sys::CUfunction>,
}

impl Kernels {
    pub fn load(gpu: &Arc<Gpu>) -> Result<Self> {
        const OPERATION: &str = "loading the kernels";
        gpu.bind()?;
        // SAFETY: the image is nvcc's output, and holds its own length.
        let module = match unsafe { result::module::load_data(FAT_BINARY.0.as_ptr().cast()) } {
            Err(DriverError(
                CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
                | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            )) => {
                let (major, minor) = gpu.capability;
                return Err(Error::Cuda {
                    operation: OPERATION,
                    cause: format!(
                        "this build has none for compute capability {major}.{minor}\n\
                         hint: build with CUDA_COMPUTE_CAP={major}{minor}, or pass `--device cpu`"
                    ),
                });
            }
            loaded => loaded.during(OPERATION)?,
        };
        Ok(Self {
            // SAFETY: `Owned` passes this module, once.
            module: Owned::new(gpu, module, |module| {
                _ = unsafe { sys::cuModuleUnload(module) }
            }),
            found: HashMap::new(),
        })
    }

    pub fn prepare(&mut self, kernel: Kernel, grid: Grid, arguments: Arguments) -> Result<Launch> {
        Ok(Launch {
            kernel,
            function: self.function(kernel)?,
            blocks: (int(grid.blocks[0])? as u32, int(grid.blocks[1])? as u32, 1),
            threads: (grid.threads as u32, 1, 1),
            arguments,
        })
    }

    fn function(&mut self, kernel: Kernel) -> Result<sys::CUfunction> {
        if let Some(&function) = self.found.get(&kernel) {
            return Ok(function);
        }
        self.module.gpu.bind()?;
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(self.module.handle, kernel.symbol()) };
        Ok(*self
            .found
            .entry(kernel)
            .or_insert(function.during(kernel.name)?))
    }
}
