//! The few calls that are made of libnccl. cudarc's bindings do not look for it by its usual name.

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;

use libloading::Library;

use crate::{Error, Result, ViewMut};

#[repr(C)]
struct Id([u8; 128]);

static LIBRARY: LazyLock<Result<Library, libloading::Error>> =
    // SAFETY: this runs the initialisers of NVIDIA's library.
    LazyLock::new(|| unsafe { Library::new("libnccl.so.2") });

fn failed(cause: impl ToString) -> Error {
    Error::Cuda {
        operation: "NCCL",
        cause: cause.to_string(),
    }
}

/// Calls a function of the library. Handles are passed as addresses.
macro_rules! call {
    ($name:ident($($value:expr => $kind:ty),*) -> $returned:ty) => {{
        let hint = "hint: install NCCL 2, and put its folder on LD_LIBRARY_PATH";
        let library = LIBRARY.as_ref().map_err(|_| failed(format!("libnccl.so.2 cannot be loaded\n{hint}")))?;
        let function = library.get::<unsafe extern "C" fn($($kind),*) -> $returned>(stringify!($name).as_bytes());
        function.map_err(failed)?($($value),*)
    }};
}

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: it returns a static string for any status.
    let cause =
        unsafe { CStr::from_ptr(call!(ncclGetErrorString(status => c_int) -> *const c_char)) };
    Err(failed(format!(
        "{}\nhint: set NCCL_DEBUG=WARN to see why",
        cause.to_string_lossy()
    )))
}

pub struct Communicator(usize);

impl Communicator {
    pub fn unique_id() -> Result<[u8; 128]> {
        let mut id = Id([0; 128]);
        // SAFETY: it writes one id.
        check(unsafe { call!(ncclGetUniqueId(&mut id => *mut Id) -> c_int) })?;
        Ok(id.0)
    }

    /// It is for the GPU whose stream this thread has just been given.
    pub fn join(id: [u8; 128], rank: usize, ranks: usize, _stream: usize) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: it writes one handle.
        check(unsafe {
            call!(ncclCommInitRank(&mut handle => *mut usize, ranks as c_int => c_int, Id(id) => Id, rank as c_int => c_int) -> c_int)
        })?;
        Ok(Self(handle))
    }

    pub fn sum(&self, x: ViewMut, stream: usize) -> Result<()> {
        const F32: c_int = 7;
        const SUM: c_int = 0;
        let (address, count) = (x.0.address, x.rows() * x.cols());
        // SAFETY: the view is contiguous f32 on the communicator's GPU, whose stream this is.
        check(unsafe {
            call!(ncclAllReduce(address => usize, address => usize, count => usize, F32 => c_int, SUM => c_int, self.0 => usize, stream => usize) -> c_int)
        })
    }

    /// Unlike an orderly end, this does not wait for ranks that may have died.
    fn abort(&mut self) -> Result<()> {
        // SAFETY: the handle is live, and is not used again.
        check(unsafe { call!(ncclCommAbort(self.0 => usize) -> c_int) })
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        let _ = self.abort();
    }
}
