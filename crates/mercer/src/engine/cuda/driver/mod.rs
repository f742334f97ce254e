//! Wrappers around NVIDIA's driver, cuBLAS, cuSOLVER and NVRTC: devices, memory, library calls, and
//! compiling and launching CUDA kernels. Nothing here knows of kernel functions or of rows of data.
//!
//! Imports the engine's traits, and `lock` from `cpu`. It must not import `cuda::operations`.

#![allow(clippy::wildcard_enum_match_arm, reason = "NVIDIA's status codes number in the hundreds")]

mod device;
mod libraries;
mod memory;
mod program;

pub use self::device::CudaDevice;
pub use self::memory::{Address, Buffer, Mat, View, address_of, runs};
pub use self::program::{Argument, BLOCK, Grid, MANY_BLOCKS, Program, WARP};
