//! One GPU, opened once for the process: its context, its one stream, and its pool of memory.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytesize::ByteSize;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::libraries::Libraries;
use super::program::{Programs, compiler_version};
use crate::engine::cpu::lock;
use crate::error::{Error, Result};

/// The bytes that the pool keeps while nothing runs, so that the next call need not map them again.
const IDLE_BYTES: usize = 1 << 29;
/// The oldest CUDA whose driver has everything that is called here.
const MIN_DRIVER: c_int = 12;

static DEVICES: Mutex<Vec<&CudaDevice>> = Mutex::new(Vec::new());

pub struct CudaDevice {
    /// Its number, and the count of GPUs.
    pub position: (usize, usize),
    memory: u64,
    /// The compute capability, such as 90.
    pub architecture: c_int,
    pub(super) context: Context,
    /// All work is queued here, so a buffer may be dropped as soon as its last use is queued.
    pub(super) stream: sys::CUstream,
    pub(super) pool: sys::CUmemoryPool,
    pub(super) libraries: Mutex<Libraries>,
    pub(super) programs: Programs,
    engines: AtomicUsize,
}

// SAFETY: the driver's handles may be used from any thread, and the libraries' are behind a lock.
unsafe impl Sync for CudaDevice {}

/// The GPU's primary context, which it shares with any other library in the process.
pub(super) struct Context {
    context_handle: sys::CUcontext,
    process: u32,
}

impl CudaDevice {
    pub fn opened(number: usize) -> Option<&'static Self> {
        lock(&DEVICES).iter().copied().find(|device| device.position.0 == number)
    }

    /// The GPU with this number, as CUDA counts them.
    pub fn open(number: usize) -> Result<&'static Self> {
        let mut devices = lock(&DEVICES);
        if let Some(device) = devices.iter().find(|device| device.position.0 == number) {
            return device.context.enter(|| Ok(*device));
        }
        let device = Box::leak(Box::new(Self::new(number)?));
        devices.push(device);
        Ok(device)
    }

    fn new(number: usize) -> Result<Self> {
        let count = start_driver()?;
        if number >= count {
            let present =
                if count == 1 { "cuda:0".into() } else { format!("cuda:0 to cuda:{}", count - 1) };
            return Err(Error::Device(format!(
                "there is no GPU cuda:{number}; this process sees only {present}"
            )));
        }
        // SAFETY: the driver is loaded, and each call writes the one value that `output_of` points
        // to.
        unsafe {
            let driver = output_of(|out| sys::cuDriverGetVersion(out))? / 1000;
            let needed = compiler_version()?.max(MIN_DRIVER);
            if driver < needed {
                return Err(Error::Device(format!(
                    "the NVIDIA driver is for CUDA {driver}, and the libraries need CUDA {needed}; update the driver"
                )));
            }
            let ordinal = output_of(|out| sys::cuDeviceGet(out, number as c_int))?;
            let attribute = |which| output_of(|out| sys::cuDeviceGetAttribute(out, which, ordinal));
            let architecture = 10
                * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let memory = output_of(|out| sys::cuDeviceTotalMem_v2(out, ordinal))? as u64;
            let context_handle = output_of(|out| sys::cuDevicePrimaryCtxRetain(out, ordinal))?;
            let context = Context { context_handle, process: std::process::id() };
            let (stream, pool, libraries) = context.enter(|| {
                let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
                let stream = output_of(|out| sys::cuStreamCreate(out, flags))?;
                Ok((stream, new_pool(ordinal)?, Mutex::new(Libraries::new(stream)?)))
            })?;
            let (position, (programs, engines)) = ((number, count), Default::default());
            Ok(Self {
                position,
                memory,
                architecture,
                context,
                stream,
                pool,
                libraries,
                programs,
                engines,
            })
        }
    }

    /// Makes one call to the driver.
    pub(super) fn call(&self, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.context.enter(|| check(call()))
    }

    /// Waits for all queued work, and reports any fault in it.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        self.call(|| unsafe { sys::cuStreamSynchronize(self.stream) })
    }

    /// The memory that no program has taken.
    pub fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes the two numbers.
        self.call(|| unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }).map(|()| free as u64)
    }

    /// The error for an allocation that the GPU has no space for.
    pub(super) fn allocation_error(&self, bytes: usize) -> Error {
        let size = |bytes| ByteSize(bytes).display().si();
        Error::Device(format!(
            "the GPU cuda:{} is full: it has {} in all, and no room for {} more; \
             lower the memory limit, or stop other programs that use it",
            self.position.0,
            size(self.memory),
            size(bytes as u64)
        ))
    }

    pub fn engine_started(&self) {
        self.engines.fetch_add(1, Relaxed);
    }

    /// After the last engine, gives the pool's unused memory back to other programs.
    pub fn engine_ended(&self) {
        if self.engines.fetch_sub(1, Relaxed) == 1 && self.wait().is_ok() {
            // SAFETY: the pool is never destroyed, and trimming leaves live allocations alone.
            drop(self.call(|| unsafe { sys::cuMemPoolTrimTo(self.pool, IDLE_BYTES) }));
        }
    }
}

impl Context {
    /// Runs `work` with this context current, and then restores the thread's own.
    pub fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.push()?;
        let result = work();
        let popped = Self::pop();
        result.and_then(|value| popped.map(|()| value))
    }

    fn push(&self) -> Result<()> {
        if self.process != std::process::id() {
            return Err(Error::Device(
                "CUDA cannot be used in a process that was forked after using it; \
                 start processes with spawn or forkserver"
                    .into(),
            ));
        }
        // SAFETY: the context is retained for the life of the process.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.context_handle) })
    }

    fn pop() -> Result<()> {
        // SAFETY: the call writes the context that it pops.
        unsafe { output_of(|out| sys::cuCtxPopCurrent_v2(out)) }.map(drop)
    }
}

/// Loads the driver, and returns how many GPUs it has.
fn start_driver() -> Result<usize> {
    let missing = || {
        Error::Device(
            "no NVIDIA driver was found; install one to use a GPU, or use the cpu device".into(),
        )
    };
    // SAFETY: this loads NVIDIA's library, and calls it only if it is there.
    unsafe {
        if !sys::is_culib_present() {
            return Err(missing());
        }
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_STUB_LIBRARY => Err(missing()),
            CUresult::CUDA_ERROR_NO_DEVICE => Err(Error::Device(
                "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the cpu device".into(),
            )),
            status => {
                check(status)?;
                Ok(output_of(|out| sys::cuDeviceGetCount(out))? as usize)
            }
        }
    }
}

/// A pool of our own, so that holding on to freed memory changes nothing for other libraries.
fn new_pool(ordinal: sys::CUdevice) -> Result<sys::CUmemoryPool> {
    // SAFETY: all zeros are valid properties, and the threshold is the 64 bits that the call reads.
    unsafe {
        let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.id = ordinal;
        let pool = output_of(|out| sys::cuMemPoolCreate(out, &properties))?;
        let (threshold, mut never) =
            (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        check(sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut never).cast())).map(|()| pool)
    }
}

/// Makes a call to the driver, and returns the value that it writes through the pointer.
///
/// # Safety
///
/// If the call succeeds, it must have written a `V`.
pub(super) unsafe fn output_of<V>(call: impl FnOnce(*mut V) -> CUresult) -> Result<V> {
    let mut value = MaybeUninit::uninit();
    // SAFETY: the caller's promise.
    check(call(value.as_mut_ptr())).map(|()| unsafe { value.assume_init() })
}

pub(super) fn check(status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(out_of_memory()),
        _ => Err(Error::Device(format!("the NVIDIA driver failed with {status:?}"))),
    }
}

pub(super) fn out_of_memory() -> Error {
    Error::Device(
        "the GPU is full; lower the memory limit, or stop other programs that use it".into(),
    )
}
