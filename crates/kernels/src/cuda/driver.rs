//! One GPU's context and stream. The driver is loaded at run time, so a machine may lack it.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use crate::{Error, Result};

/// The toolkit that compiled the kernels, such as `13.0`.
const NVCC_RELEASE: &str = env!("NVCC_RELEASE");

/// Names the operation in the error of a call to the driver or cuBLAS.
pub trait During<T> {
    fn during(self, operation: &'static str) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    fn during(self, operation: &'static str) -> Result<T> {
        self.map_err(|error| {
            let cause = match error.error_string().map(CStr::to_string_lossy) {
                Ok(text) => format!("{text} ({:?})", error.0),
                Err(_) => format!("{:?}", error.0),
            };
            Error::Cuda { operation, cause }
        })
    }
}

impl During<()> for CUresult {
    fn during(self, operation: &'static str) -> Result<()> {
        self.result().during(operation)
    }
}

pub struct Gpu {
    pub ordinal: usize,
    pub model: String,
    pub capability: (i32, i32),
    pub multiprocessors: usize,
    pub memory: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
}

// SAFETY: the driver allows any thread to use a context and its streams, also at once.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Self> {
        const OPERATION: &str = "opening the GPU";
        let device = find_device(ordinal)?;
        expect_recent_driver()?;
        let attribute = |attribute| {
            // SAFETY: the driver gave us this device.
            unsafe { result::device::get_attribute(device, attribute) }.during(OPERATION)
        };
        let mut gpu = Self {
            ordinal,
            model: result::device::get_name(device).during(OPERATION)?,
            capability: (
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            // SAFETY: the driver gave us this device.
            memory: unsafe { result::device::total_mem(device) }.during(OPERATION)?,
            device,
            // SAFETY: as above. It is the last step that can fail, and `drop` releases it.
            context: unsafe { result::primary_ctx::retain(device) }.during(OPERATION)?,
            stream: ptr::null_mut(),
        };
        gpu.bind()?;
        let kind = result::stream::StreamKind::NonBlocking;
        gpu.stream = result::stream::create(kind).during(OPERATION)?;
        Ok(gpu)
    }

    /// Makes the context current on this thread, as every other call needs. Returns the stream
    /// that takes all work.
    pub fn bind(&self) -> Result<sys::CUstream> {
        // SAFETY: the context lives as long as `self`.
        unsafe { sys::cuCtxSetCurrent(self.context) }.during("selecting the GPU")?;
        Ok(self.stream)
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { sys::cuStreamSynchronize(self.bind()?) }.during("running the queued kernels")
    }

    /// Calls `release` once no queued work can use what it frees.
    pub fn release(&self, release: impl FnOnce()) {
        // A context that has failed fails every later call too, so the next operation reports it.
        let _ = self.wait();
        release();
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: whatever else uses the stream or the context holds an `Arc` of `self`.
        self.release(|| unsafe {
            if !self.stream.is_null() {
                sys::cuStreamDestroy_v2(self.stream);
            }
            sys::cuDevicePrimaryCtxRelease_v2(self.device);
        });
    }
}

/// At least one.
pub fn gpu_count() -> Result<usize> {
    let absent = |cause: &str| Err(Error::NoGpu(cause.into()));
    // SAFETY: this runs the initialisers of NVIDIA's library. Without it, cudarc's calls panic.
    if !unsafe { sys::is_culib_present() } {
        return absent("the NVIDIA driver (libcuda) is not installed");
    }
    let count = match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
            return absent("libcuda is the toolkit's stub, not a driver");
        }
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
        started => {
            (started.and_then(|()| result::device::get_count())).during("starting the driver")?
        }
    };
    match count {
        0 => absent("the driver sees none"),
        count => Ok(count as usize),
    }
}

fn find_device(ordinal: usize) -> Result<sys::CUdevice> {
    match gpu_count()? - 1 {
        last if ordinal <= last => result::device::get(ordinal as i32).during("opening the GPU"),
        last => Err(Error::NoGpu(format!(
            "there is no cuda:{ordinal}; the last is cuda:{last}"
        ))),
    }
}

/// Machine code loads on every driver of its toolkit's major version, and on later ones.
fn expect_recent_driver() -> Result<()> {
    const OPERATION: &str = "checking the driver";
    let mut version = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.during(OPERATION)?;
    let (major, minor) = (version / 1000, version % 1000 / 10);
    let needed = NVCC_RELEASE
        .split('.')
        .next()
        .and_then(|major| major.parse().ok());
    if needed.is_none_or(|needed: i32| major >= needed) {
        return Ok(());
    }
    Err(Error::Cuda {
        operation: OPERATION,
        cause: format!(
            "it supports CUDA {major}.{minor}, and blocks was built with CUDA {NVCC_RELEASE}\n\
             hint: update the driver, build with an older toolkit, or pass `--device cpu`"
        ),
    })
}

/// Something that the driver or cuBLAS made in a GPU's context, and must be given back.
pub struct Owned<T: Copy> {
    pub handle: T,
    pub gpu: Arc<Gpu>,
    release: fn(T),
}

// SAFETY: handles belong to the context, not to a thread.
unsafe impl<T: Copy> Send for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// `release` is called once, with the context current and its work done.
    pub fn new(gpu: &Arc<Gpu>, handle: T, release: fn(T)) -> Self {
        Self {
            handle,
            gpu: Arc::clone(gpu),
            release,
        }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        self.gpu.release(|| (self.release)(self.handle));
    }
}

/// A place in the stream. One that was never recorded has been reached.
pub struct Event(Owned<sys::CUevent>);

// SAFETY: the driver allows several threads to record and wait for one event.
unsafe impl Sync for Event {}

impl Event {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        gpu.bind()?;
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
            .during("making an event")?;
        // SAFETY: `Owned` passes this event, once.
        Ok(Self(Owned::new(gpu, event, |event| {
            _ = unsafe { sys::cuEventDestroy_v2(event) }
        })))
    }

    pub fn record(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        unsafe { sys::cuEventRecord(self.0.handle, self.0.gpu.bind()?) }
            .during("recording an event")
    }

    pub fn wait(&self) -> Result<()> {
        self.0.gpu.bind()?;
        // SAFETY: the event lives as long as `self`.
        unsafe { sys::cuEventSynchronize(self.0.handle) }.during("running the queued kernels")
    }
}
