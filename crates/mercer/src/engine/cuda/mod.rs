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
    /// Computes on the NVIDIA GPU with this number, counted from 0. The default memory limit
    /// becomes half of that GPU's memory. It fails with [`Error::Device`](crate::Error::Device) if
    /// the driver, one of NVIDIA's libraries or the GPU is missing.
    pub fn cuda(mut self, number: usize) -> Result<Self> {
        self.gpu = Some(Gpu { number, memory: CudaDevice::open(number)?.memory });
        Ok(self)
    }
}
