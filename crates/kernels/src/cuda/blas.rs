//! Matrix products, by cuBLAS.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::cublas::result::{self, CublasError};
use cudarc::cublas::sys::{self, cublasOperation_t as Turn, cudaDataType_t as Type};

use super::arguments::int;
use super::driver::{During, Gpu, Owned};
use crate::{Dtype, Error, Operand, Result, View, ViewMut};

impl<T> During<T> for Result<T, CublasError> {
    fn during(self, operation: &'static str) -> Result<T> {
        self.map_err(|CublasError(status)| Error::Cuda {
            operation,
            cause: format!("cuBLAS returned {status:?}"),
        })
    }
}

pub struct Blas(Owned<sys::cublasHandle_t>);

impl Blas {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        const OPERATION: &str = "starting cuBLAS";
        let unusable = |problem: &str| Error::Cuda {
            operation: OPERATION,
            cause: format!(
                "{problem}\nhint: put a cuBLAS 12 or 13 that is no newer than the driver on \
                 LD_LIBRARY_PATH, or pass `--device cpu`"
            ),
        };
        // SAFETY: this runs the initialisers of NVIDIA's library. Without it, cudarc's calls panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(unusable("libcublas cannot be loaded"));
        }
        let stream = gpu.bind()?;
        let handle = result::create_handle()
            .map_err(|CublasError(status)| unusable(&format!("it returned {status:?}")))?;
        // SAFETY: `Owned` passes this handle, once.
        let owned = Owned::new(gpu, handle, |handle| {
            _ = unsafe { sys::cublasDestroy_v2(handle) }
        });
        // The default mode, which has no TF32, except that partial sums also stay in f32.
        let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the handle is live, and keeps the stream alive.
        unsafe {
            result::set_stream(handle, stream.cast()).during(OPERATION)?;
            sys::cublasSetMathMode(handle, mode)
                .result()
                .during(OPERATION)?;
        }
        Ok(Self(owned))
    }

    /// No side may be empty.
    pub fn multiply(
        &mut self,
        out: ViewMut,
        keep: f32,
        a: Operand,
        b: Operand,
        scale: f32,
    ) -> Result<()> {
        let turn = |operand: Operand| match operand.transposed {
            true => Turn::CUBLAS_OP_T,
            false => Turn::CUBLAS_OP_N,
        };
        let kind = |x: View| match x.0.dtype {
            Dtype::Bf16 => Type::CUDA_R_16BF,
            _ => Type::CUDA_R_32F,
        };
        self.0.gpu.bind()?;
        // cuBLAS reads by columns, so it sees each matrix transposed, and is asked for `bᵀ aᵀ`.
        // SAFETY: the views are this GPU's, with shapes that agree. The scalars are read at once.
        let status = unsafe {
            sys::cublasGemmEx(
                self.0.handle,
                turn(b),
                turn(a),
                int(out.cols())?,
                int(out.rows())?,
                int(a.shape().1)?,
                (&raw const scale).cast(),
                b.view.0.address as *const c_void,
                kind(b.view),
                int(b.view.0.stride)?,
                a.view.0.address as *const c_void,
                kind(a.view),
                int(a.view.0.stride)?,
                (&raw const keep).cast(),
                out.0.address as *mut c_void,
                kind(out.view()),
                int(out.0.stride)?,
                sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
                sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        status.result().during("matmul")
    }
}
