//! Matrix products, by cuBLASLt.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::result::{self, CublasError};
use cudarc::cublaslt::sys::{
    self, cublasLtEpilogue_t as Ending, cublasLtMatmulDescAttributes_t as Setting,
    cublasLtMatmulPreferenceAttributes_t as Preference, cublasLtMatrixLayoutAttribute_t as Batch,
    cudaDataType_t as Type,
};
use cudarc::driver::sys::CUstream;

use super::driver::{During, Gpu, Owned};
use super::memory::Scratch;
use super::order::Span;
use crate::tensor::Region;
use crate::{Dtype, Error, Product, Result, View, ViewMut};

const OPERATION: &str = "matmul";
/// Search meets new shapes without end.
const MOST_PLANS: usize = 4096;

impl<T> During<T> for Result<T, CublasError> {
    fn during(self, operation: &'static str) -> Result<T> {
        self.map_err(|CublasError(status)| Error::Cuda {
            operation,
            cause: format!("cuBLAS returned {status:?}"),
        })
    }
}

/// Calls one of the functions that take an attribute's value by address and size.
macro_rules! set {
    ($function:ident($handle:expr, $attribute:expr, $value:expr)) => {{
        let value = $value;
        // SAFETY: the handle is live, and the value is read at once.
        unsafe {
            result::$function(
                $handle,
                $attribute,
                (&raw const value).cast(),
                size_of_val(&value),
            )
        }
        .during(OPERATION)?
    }};
}

/// All that the choice of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    /// The type, rows, columns, stride and alignment of each operand, in cuBLAS's order.
    operands: [(Dtype, [usize; 4]); 4],
    transposed: [bool; 2],
    count: usize,
    has_bias: bool,
    relu: bool,
}

/// A product with its operands.
#[derive(PartialEq)]
pub struct Multiplication {
    shape: Shape,
    /// The four operands, the bias and the workspace.
    pub spans: [Span; 6],
    scale: f32,
    keep: f32,
}

struct Plan {
    description: sys::cublasLtMatmulDesc_t,
    layouts: [sys::cublasLtMatrixLayout_t; 4],
    preference: sys::cublasLtMatmulPreference_t,
    choice: Option<sys::cublasLtMatmulHeuristicResult_t>,
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: these are host objects that no queued work reads, and null is ignored.
        unsafe {
            sys::cublasLtMatmulDescDestroy(self.description);
            sys::cublasLtMatmulPreferenceDestroy(self.preference);
            for layout in self.layouts {
                sys::cublasLtMatrixLayoutDestroy(layout);
            }
        }
    }
}

impl Plan {
    fn new(handle: sys::cublasLtHandle_t, shape: Shape) -> Result<Self> {
        /// Split sums are added in f32, and never with atomics.
        const REDUCTION: u32 =
            sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
        const ALIGNMENTS: [Preference; 4] = [
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
        ];
        let exact = sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
        let mut plan = Self {
            description: result::create_matmul_desc(exact, Type::CUDA_R_32F).during(OPERATION)?,
            layouts: [ptr::null_mut(); 4],
            preference: result::create_matmul_pref().during(OPERATION)?,
            choice: None,
        };
        let ending = match (shape.has_bias, shape.relu) {
            (false, false) => Ending::CUBLASLT_EPILOGUE_DEFAULT,
            (false, true) => Ending::CUBLASLT_EPILOGUE_RELU,
            (true, false) => Ending::CUBLASLT_EPILOGUE_BIAS,
            (true, true) => Ending::CUBLASLT_EPILOGUE_RELU_BIAS,
        };
        for (setting, value) in [
            (
                Setting::CUBLASLT_MATMUL_DESC_TRANSA,
                shape.transposed[0].into(),
            ),
            (
                Setting::CUBLASLT_MATMUL_DESC_TRANSB,
                shape.transposed[1].into(),
            ),
            (Setting::CUBLASLT_MATMUL_DESC_EPILOGUE, ending as u32),
        ] {
            set!(set_matmul_desc_attribute(plan.description, setting, value));
        }
        if shape.has_bias {
            // The choice may depend on whether there is one, and on its alignment.
            set!(set_matmul_desc_attribute(
                plan.description,
                Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                128usize
            ));
        }
        for (at, (dtype, [rows, cols, stride, alignment])) in shape.operands.into_iter().enumerate()
        {
            let kind = if dtype == Dtype::Bf16 {
                Type::CUDA_R_16BF
            } else {
                Type::CUDA_R_32F
            };
            let layout =
                result::create_matrix_layout(kind, cols as u64, rows as u64, stride as i64)
                    .during(OPERATION)?;
            plan.layouts[at] = layout;
            if shape.count > 1 {
                set!(set_matrix_layout_attribute(
                    layout,
                    Batch::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                    shape.count as i32
                ));
                set!(set_matrix_layout_attribute(
                    layout,
                    Batch::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                    (rows * stride) as i64
                ));
            }
            set!(set_matmul_pref_attribute(
                plan.preference,
                ALIGNMENTS[at],
                alignment as u32
            ));
        }
        set!(set_matmul_pref_attribute(
            plan.preference,
            Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
            REDUCTION
        ));
        set!(set_matmul_pref_attribute(
            plan.preference,
            Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
            Scratch::BYTES as u64 / 2
        ));
        let [a, b, c, d] = plan.layouts;
        // SAFETY: all of these are live.
        let choice = unsafe {
            result::get_matmul_algo_heuristic(handle, plan.description, a, b, c, d, plan.preference)
        };
        plan.choice = Some(choice.during(OPERATION)?);
        Ok(plan)
    }

    fn choice(&self) -> &sys::cublasLtMatmulHeuristicResult_t {
        self.choice.as_ref().expect("a plan is made whole")
    }
}

pub struct Blas {
    plans: HashMap<Shape, Plan>,
    handle: Owned<sys::cublasLtHandle_t>,
}

impl Blas {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let unusable = |problem: &str| Error::Cuda {
            operation: "starting cuBLAS",
            cause: format!(
                "{problem}\nhint: put a cuBLAS 12 or 13 that is no newer than the driver on \
                 LD_LIBRARY_PATH, or pass `--device cpu`"
            ),
        };
        // SAFETY: this runs the initialisers of NVIDIA's library. Without it, cudarc's calls panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(unusable("libcublasLt cannot be loaded"));
        }
        gpu.bind()?;
        let handle = result::create_handle()
            .map_err(|CublasError(status)| unusable(&format!("it returned {status:?}")))?;
        Ok(Self {
            plans: HashMap::new(),
            // SAFETY: `Owned` passes this handle, once.
            handle: Owned::new(gpu, handle, |handle| {
                _ = unsafe { sys::cublasLtDestroy(handle) }
            }),
        })
    }

    fn plan(&mut self, shape: Shape) -> Result<&Plan> {
        if !self.plans.contains_key(&shape) {
            if self.plans.len() == MOST_PLANS {
                self.plans.clear();
            }
            self.handle.gpu.bind()?;
            self.plans
                .insert(shape, Plan::new(self.handle.handle, shape)?);
        }
        Ok(&self.plans[&shape])
    }

    /// No side may be empty. `bias` has the type of `out`, and is aligned to 128 bytes.
    pub fn prepare(
        &mut self,
        out: ViewMut,
        product: Product,
        (bias, relu): (Option<View>, bool),
        scratch: &mut Scratch,
    ) -> Result<Multiplication> {
        // cuBLAS reads by columns, so it sees each matrix transposed, and is asked for `bᵀ aᵀ`.
        let Product { a, b, count, .. } = product;
        let kept = product.start.map_or(out.0, |start| start.0);
        let describe = |x: Region| {
            let alignment = 1 << (x.address | 256).trailing_zeros();
            (x.dtype, [x.rows / count, x.cols, x.stride, alignment])
        };
        let shape = Shape {
            operands: [b.view.0, a.view.0, kept, out.0].map(describe),
            transposed: [b.transposed, a.transposed],
            count,
            has_bias: bias.is_some(),
            relu,
        };
        let workspace = scratch.take(self.plan(shape)?.choice().workspaceSize.div_ceil(4))?;
        Ok(Multiplication {
            shape,
            spans: [
                Span::of(b.view.0, false),
                Span::of(a.view.0, false),
                Span::of(kept, false),
                Span::of(out.0, true),
                bias.map_or(Span::default(), |bias| Span::of(bias.0, false)),
                Span::of(workspace, true),
            ],
            scale: product.scale,
            keep: product.keep,
        })
    }

    pub fn start(&mut self, product: &Multiplication, stream: CUstream) -> Result<()> {
        let (handle, plan) = (self.handle.handle, self.plan(product.shape)?);
        let [a, b, c, d, bias, workspace] = product.spans.map(|span| span.start as *mut c_void);
        set!(set_matmul_desc_attribute(
            plan.description,
            Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER,
            bias
        ));
        // SAFETY: the memory is this GPU's, with the plan's shapes. The scalars are read at once.
        let status = unsafe {
            sys::cublasLtMatmul(
                handle,
                plan.description,
                (&raw const product.scale).cast(),
                a,
                plan.layouts[0],
                b,
                plan.layouts[1],
                (&raw const product.keep).cast(),
                c,
                plan.layouts[2],
                d,
                plan.layouts[3],
                &plan.choice().algo,
                workspace,
                plan.choice().workspaceSize,
                stream.cast(),
            )
        };
        status.result().during(OPERATION)
    }
}
