//! Wrappers around NVIDIA's driver, cuBLAS, cuSOLVER and NVRTC: devices, memory, library calls, and
//! compiling and launching CUDA kernels. Nothing here knows of kernel functions or of rows of data.
//!
//! Imports the engine's traits, and `lock` from `cpu`. It must not import `cuda::operations`.

#![allow(clippy::wildcard_enum_match_arm, reason = "NVIDIA's status codes number in the hundreds")]

mod arguments;
mod device;
mod libraries;
mod loader;
mod memory;
mod program;

pub use self::arguments::Argument;
pub(super) use self::arguments::structure;
pub use self::device::CudaDevice;
pub use self::memory::{Address, Buffer, Mat, View, address_of, runs};
#[cfg(test)]
pub use self::program::compiler_version;
pub use self::program::{BLOCK, Grid, MANY_BLOCKS, Program, WARP};
