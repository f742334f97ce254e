//! Opens NVRTC, cuBLAS and cuSOLVER, and finds their functions.
//!
//! The names with a version go first. The system's loader answers such a name with a copy that the process
//! has loaded already, such as the one that pip installed. cudarc's own search starts with the plain name,
//! which only a CUDA toolkit has, and so would mix the toolkit's libraries with pip's.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use cudarc::cublas::sys::{
    cublasComputeType_t, cublasDiagType_t, cublasFillMode_t, cublasGemmAlgo_t, cublasOperation_t,
    cublasSideMode_t, cublasStatus_t, cudaDataType,
};
use cudarc::cusolver::sys::{cusolverEigMode_t, cusolverStatus_t};
use cudarc::nvrtc::sys::nvrtcResult;
use libloading::Library;

use crate::error::{Error, Result};

/// An opaque handle of any of the libraries.
pub type Handle = *mut c_void;

/// Defines a table of a library's functions, given its files for CUDA 13 and 12 on Linux and on Windows.
macro_rules! library {
    ($table:ident, $title:literal, $linux:expr, $windows:expr, $status:ty {
        $($field:ident = $symbol:ident($($parameter:ty),* $(,)?);)*
    }) => {
        pub struct $table {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $status,)*
            _library: Library,
        }

        impl $table {
            pub fn get() -> Result<&'static Self> {
                static LOADED: OnceLock<$table> = OnceLock::new();
                if let Some(table) = LOADED.get() {
                    return Ok(table);
                }
                let library = open($title, if cfg!(windows) { &$windows } else { &$linux })?;
                // SAFETY: each type is that of NVIDIA's header, and the table keeps the library loaded.
                $(let $field = unsafe { find(&library, $title, stringify!($symbol)) }?;)*
                Ok(LOADED.get_or_init(|| Self { $($field,)* _library: library }))
            }
        }
    };
}

library!(Nvrtc, "NVRTC", ["libnvrtc.so.13", "libnvrtc.so.12"], ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"], nvrtcResult {
    version = nvrtcVersion(*mut c_int, *mut c_int);
    create = nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    compile = nvrtcCompileProgram(Handle, c_int, *const *const c_char);
    code_size = nvrtcGetCUBINSize(Handle, *mut usize);
    code = nvrtcGetCUBIN(Handle, *mut c_char);
    log_size = nvrtcGetProgramLogSize(Handle, *mut usize);
    log = nvrtcGetProgramLog(Handle, *mut c_char);
    destroy = nvrtcDestroyProgram(*mut Handle);
});

library!(Blas, "cuBLAS", ["libcublas.so.13", "libcublas.so.12"], ["cublas64_13.dll", "cublas64_12.dll"], cublasStatus_t {
    create = cublasCreate_v2(*mut Handle);
    set_stream = cublasSetStream_v2(Handle, Handle);
    gemm = cublasGemmEx(
        Handle, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int, *const c_void,
        *const c_void, cudaDataType, c_int,
        *const c_void, cudaDataType, c_int, *const c_void,
        *mut c_void, cudaDataType, c_int, cublasComputeType_t, cublasGemmAlgo_t,
    );
    batched_gemm = cublasGemmStridedBatchedEx(
        Handle, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int, *const c_void,
        *const c_void, cudaDataType, c_int, i64,
        *const c_void, cudaDataType, c_int, i64, *const c_void,
        *mut c_void, cudaDataType, c_int, i64, c_int, cublasComputeType_t, cublasGemmAlgo_t,
    );
    single_trsm = cublasStrsm_v2(
        Handle, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, cublasDiagType_t,
        c_int, c_int, *const f32, *const f32, c_int, *mut f32, c_int,
    );
    double_trsm = cublasDtrsm_v2(
        Handle, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, cublasDiagType_t,
        c_int, c_int, *const f64, *const f64, c_int, *mut f64, c_int,
    );
});

// These are the 64-bit routines. The older ones count their workspace in 32 bits, which an
// eigendecomposition outgrows at about 26,000 rows.
library!(Solver, "cuSOLVER", ["libcusolver.so.12", "libcusolver.so.11"], ["cusolver64_12.dll", "cusolver64_11.dll"], cusolverStatus_t {
    create = cusolverDnCreate(*mut Handle);
    create_params = cusolverDnCreateParams(*mut Handle);
    set_stream = cusolverDnSetStream(Handle, Handle);
    potrf_size = cusolverDnXpotrf_bufferSize(
        Handle, Handle, cublasFillMode_t, i64, cudaDataType, *const c_void, i64, cudaDataType,
        *mut usize, *mut usize,
    );
    potrf = cusolverDnXpotrf(
        Handle, Handle, cublasFillMode_t, i64, cudaDataType, *mut c_void, i64, cudaDataType,
        *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
    syevd_size = cusolverDnXsyevd_bufferSize(
        Handle, Handle, cusolverEigMode_t, cublasFillMode_t, i64, cudaDataType, *const c_void, i64,
        cudaDataType, *const c_void, cudaDataType, *mut usize, *mut usize,
    );
    syevd = cusolverDnXsyevd(
        Handle, Handle, cusolverEigMode_t, cublasFillMode_t, i64, cudaDataType, *mut c_void, i64,
        cudaDataType, *mut c_void, cudaDataType, *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
});

fn open(title: &str, files: &[&str; 2]) -> Result<Library> {
    // SAFETY: these are NVIDIA's libraries, which may be loaded at any time.
    files.iter().find_map(|file| unsafe { Library::new(*file) }.ok()).ok_or_else(|| {
        Error::Device(format!(
            "NVIDIA's {title} library was not found; install the Python package's extra, \
             mercer[cuda], or put CUDA 13's libraries on the loader's path"
        ))
    })
}

/// # Safety
///
/// `F` must be the type of the function, which must not outlive the library.
unsafe fn find<F: Copy>(library: &Library, title: &str, symbol: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(symbol) }.map(|function| *function).map_err(|_| {
        Error::Device(format!("NVIDIA's {title} library lacks {symbol}; install that of CUDA 13"))
    })
}
