//! The engine for NVIDIA GPUs. The driver and its libraries are loaded when a GPU is first opened,
//! and Mercer's own CUDA kernels are compiled when first needed, so a build needs nothing of CUDA.
//!
//! `driver` wraps NVIDIA's interfaces, and `operations` implements the engine's traits with it.
//! `operations` imports `driver`, and never the reverse.

#![allow(unsafe_code)]

mod driver;
mod operations;

pub use self::operations::Cuda;

use self::driver::CudaDevice;
use crate::context::{Context, Gpu};
use crate::error::Result;

impl Context {
    /// Computes on the NVIDIA GPU with this number, counted from 0. What Mercer keeps there for speed
    /// stays within half of the memory that is free on it now. It fails with
    /// [`Error::Device`](crate::Error::Device) if the driver, one of NVIDIA's libraries or the GPU is missing.
    pub fn cuda(mut self, number: usize) -> Result<Self> {
        // The sizes of tiles follow from the limit. With only three bits of it kept, small changes in the
        // free memory seldom change how sums are rounded.
        let half = (CudaDevice::open(number)?.free_memory()? / 2).max(8);
        let step = 1 << (half.ilog2() - 2);
        self.gpu = Some(Gpu { number, memory_limit: half / step * step });
        Ok(self)
    }
}
