//! cuBLAS and cuSOLVER, on views. Their default mathematics never rounds float32 to TF32.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use bytemuck::Pod;
use cudarc::cublas::sys::{
    self as blas, cublasOperation_t as Operation, cublasStatus_t, cudaDataType,
};
use cudarc::cusolver::sys::{self as solver, cusolverStatus_t};
use cudarc::driver::sys::CUstream;

use super::device::{CudaDevice, out_of_memory};
use super::memory::{Buffer, View};
use crate::engine::cpu::lock;
use crate::engine::{Real, Shaped};
use crate::error::{Error, Result};

pub struct Libraries {
    blas: blas::cublasHandle_t,
    solver: solver::cusolverDnHandle_t,
}

impl Libraries {
    /// Checks that every library loads, since cudarc would panic at the first call to one that does
    /// not.
    pub fn find() -> Result<()> {
        let probes = [
            ("NVRTC", cudarc::nvrtc::sys::is_culib_present as unsafe fn() -> bool),
            ("cuBLAS", blas::is_culib_present),
            ("cuSOLVER", solver::is_culib_present),
        ];
        // SAFETY: each loads one of NVIDIA's libraries, and calls nothing in it.
        match probes.iter().find(|(_, is_present)| !unsafe { is_present() }) {
            None => Ok(()),
            Some((name, _)) => Err(Error::Device(format!(
                "NVIDIA's {name} library was not found; install the Python package's extra, \
                 mercer[cuda], or put CUDA 13's libraries on the loader's path"
            ))),
        }
    }

    /// Handles that queue their work on `stream`, whose context must be current.
    pub fn new(stream: CUstream) -> Result<Self> {
        let mut handles = Self { blas: null_mut(), solver: null_mut() };
        // SAFETY: each handle is created before it is used, and the stream is never destroyed.
        unsafe {
            blas::cublasCreate_v2(&mut handles.blas).checked()?;
            blas::cublasSetStream_v2(handles.blas, stream.cast()).checked()?;
            solver::cusolverDnCreate(&mut handles.solver).checked()?;
            solver::cusolverDnSetStream(handles.solver, stream.cast()).checked()?;
        }
        Ok(handles)
    }
}

trait Status: std::fmt::Debug + PartialEq + Sized {
    const SUCCESS: Self;
    const OUT_OF_MEMORY: Self;

    fn checked(self) -> Result<()> {
        match self {
            status if status == Self::SUCCESS => Ok(()),
            status if status == Self::OUT_OF_MEMORY => Err(out_of_memory()),
            status => {
                Err(Error::Device(format!("one of NVIDIA's libraries failed with {status:?}")))
            }
        }
    }
}

impl Status for cublasStatus_t {
    const SUCCESS: Self = Self::CUBLAS_STATUS_SUCCESS;
    const OUT_OF_MEMORY: Self = Self::CUBLAS_STATUS_ALLOC_FAILED;
}

impl Status for cusolverStatus_t {
    const SUCCESS: Self = Self::CUSOLVER_STATUS_SUCCESS;
    const OUT_OF_MEMORY: Self = Self::CUSOLVER_STATUS_ALLOC_FAILED;
}

/// Converts a dimension to the 32-bit integer that the libraries take.
fn dimension(length: usize) -> Result<c_int> {
    let refusal = |_| {
        Error::Device(format!("a matrix with {length} rows or columns is too large for the GPU"))
    };
    c_int::try_from(length).map_err(refusal)
}

impl<T: Pod> View<'_, T> {
    /// Whether the stored matrix is transposed, and the step between its columns.
    fn layout(self) -> Result<(Operation, c_int)> {
        let (operation, stored) = match self.row_stride {
            1 => (Operation::CUBLAS_OP_N, self),
            _ => (Operation::CUBLAS_OP_T, self.transposed()),
        };
        assert_eq!(stored.row_stride, 1);
        Ok((operation, dimension((stored.column_stride as usize).max(stored.rows()).max(1))?))
    }

    /// That step, for a view that is not transposed.
    fn stride(self) -> Result<c_int> {
        assert_eq!(self.row_stride, 1);
        Ok(self.layout()?.1)
    }

    fn raw<V>(self) -> *mut V {
        self.address as *mut V
    }

    fn kind(self) -> cudaDataType {
        match size_of::<T>() {
            2 => cudaDataType::CUDA_R_16F,
            4 => cudaDataType::CUDA_R_32F,
            _ => cudaDataType::CUDA_R_64F,
        }
    }
}

const LOWER: solver::cublasFillMode_t = solver::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

impl CudaDevice {
    fn library<S: Status>(&self, call: impl FnOnce(&Libraries) -> S) -> Result<()> {
        self.context.enter(|| call(&lock(&self.libraries)).checked())
    }

    /// C = α·A·B + β·C. A and B hold `T` or, for a float32 C, the bits of float16. A sum with no
    /// terms leaves C as it is.
    pub fn multiply<I: Pod, T: Real>(
        &self,
        c: View<T>,
        (alpha, beta): (f64, f64),
        a: View<I>,
        b: View<I>,
    ) -> Result<()> {
        self.multiply_in_parts(c, (alpha, beta), a, b, 1)
    }

    /// The same, with the sum cut into equal parts whose results lie side by side in C.
    pub fn multiply_in_parts<I: Pod, T: Real>(
        &self,
        c: View<T>,
        (alpha, beta): (f64, f64),
        a: View<I>,
        b: View<I>,
        parts: usize,
    ) -> Result<()> {
        assert_eq!((c.rows(), a.columns(), c.columns()), (a.rows(), b.rows(), parts * b.columns()));
        if a.is_empty() || b.is_empty() {
            return Ok(());
        }
        let run = a.columns() / parts;
        let (m, n, k, count) =
            (dimension(a.rows())?, dimension(b.columns())?, dimension(run)?, dimension(parts)?);
        let ((a_op, a_stride), (b_op, b_stride), c_stride) =
            (a.layout()?, b.layout()?, c.stride()?);
        let [a_step, b_step, c_step] = [
            a.column_stride * run as u64,
            b.row_stride * run as u64,
            c.column_stride * b.columns() as u64,
        ]
        .map(|step| step as i64);
        let (alpha, beta) = (T::nearest(alpha), T::nearest(beta));
        let [alpha, beta]: [*const c_void; 2] =
            [(&raw const alpha).cast(), (&raw const beta).cast()];
        let arithmetic = match size_of::<T>() {
            4 => blas::cublasComputeType_t::CUBLAS_COMPUTE_32F,
            _ => blas::cublasComputeType_t::CUBLAS_COMPUTE_64F,
        };
        let algorithm = blas::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
        // SAFETY: the shapes agree, and lie within the views. The scalars are read before it
        // returns.
        #[rustfmt::skip]
        let call = |libraries: &Libraries| unsafe {
            match parts {
                1 => blas::cublasGemmEx(
                    libraries.blas, a_op, b_op, m, n, k, alpha,
                    a.raw(), a.kind(), a_stride,
                    b.raw(), b.kind(), b_stride, beta,
                    c.raw(), c.kind(), c_stride, arithmetic, algorithm,
                ),
                _ => blas::cublasGemmStridedBatchedEx(
                    libraries.blas, a_op, b_op, m, n, k, alpha,
                    a.raw(), a.kind(), a_stride, a_step,
                    b.raw(), b.kind(), b_stride, b_step, beta,
                    c.raw(), c.kind(), c_stride, c_step, count, arithmetic, algorithm,
                ),
            }
        };
        self.library(call)
    }

    /// Overwrites B with L⁻¹B, or with BL⁻¹ from the right. L is lower triangular, or is
    /// `transposed` first.
    pub fn solve_triangular<T: Real>(
        &self,
        b: View<T>,
        lower: View<T>,
        transposed: bool,
        right: bool,
    ) -> Result<()> {
        let size = if right { b.columns() } else { b.rows() };
        assert_eq!(lower.shape(), (size, size));
        if b.is_empty() {
            return Ok(());
        }
        let (m, n, l_stride, b_stride) =
            (dimension(b.rows())?, dimension(b.columns())?, lower.stride()?, b.stride()?);
        let operation = if transposed { Operation::CUBLAS_OP_T } else { Operation::CUBLAS_OP_N };
        let from = if right {
            blas::cublasSideMode_t::CUBLAS_SIDE_RIGHT
        } else {
            blas::cublasSideMode_t::CUBLAS_SIDE_LEFT
        };
        let (fill, unit) = (
            blas::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
            blas::cublasDiagType_t::CUBLAS_DIAG_NON_UNIT,
        );
        // SAFETY: the shapes agree, and lie within views of the type that each call takes.
        #[rustfmt::skip]
        let call = |&Libraries { blas: handle, .. }: &Libraries| unsafe {
            match size_of::<T>() {
                4 => blas::cublasStrsm_v2(handle, from, fill, operation, unit, m, n, &1.0, lower.raw(), l_stride, b.raw(), b_stride),
                _ => blas::cublasDtrsm_v2(handle, from, fill, operation, unit, m, n, &1.0, lower.raw(), l_stride, b.raw(), b_stride),
            }
        };
        self.library(call)
    }

    /// Overwrites the lower triangle with the Cholesky factor. Returns false at a pivot that is not
    /// positive.
    pub fn factorize(&'static self, a: View<f64>) -> Result<bool> {
        let (n, stride, mut workspace) = (dimension(a.rows())?, a.stride()?, 0);
        // SAFETY: the matrix is square, and the workspace has the size that the library names.
        unsafe {
            self.library(|libraries| {
                solver::cusolverDnDpotrf_bufferSize(
                    libraries.solver,
                    LOWER,
                    n,
                    a.raw(),
                    stride,
                    &mut workspace,
                )
            })?;
            self.with_workspace(workspace, |libraries, work, info| {
                solver::cusolverDnDpotrf(
                    libraries.solver,
                    LOWER,
                    n,
                    a.raw(),
                    stride,
                    work,
                    workspace,
                    info,
                )
            })
        }
    }

    /// Overwrites a symmetric matrix with its eigenvectors, and fills the column `values`,
    /// ascending. Returns false if that does not converge.
    pub fn eigendecompose(&'static self, a: View<f64>, values: View<f64>) -> Result<bool> {
        assert_eq!((a.columns(), values.shape()), (a.rows(), (a.rows(), 1)));
        let (n, stride, mut workspace) = (dimension(a.rows())?, a.stride()?, 0);
        let job = solver::cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;
        // SAFETY: the shapes agree, and the workspace has the size that the library names.
        unsafe {
            self.library(|libraries| {
                solver::cusolverDnDsyevd_bufferSize(
                    libraries.solver,
                    job,
                    LOWER,
                    n,
                    a.raw(),
                    stride,
                    values.raw(),
                    &mut workspace,
                )
            })?;
            self.with_workspace(workspace, |libraries, work, info| {
                solver::cusolverDnDsyevd(
                    libraries.solver,
                    job,
                    LOWER,
                    n,
                    a.raw(),
                    stride,
                    values.raw(),
                    work,
                    workspace,
                    info,
                )
            })
        }
    }

    /// Calls cuSOLVER with a workspace of this many numbers. Returns whether it reported success.
    fn with_workspace(
        &'static self,
        workspace: c_int,
        call: impl FnOnce(&Libraries, *mut f64, *mut c_int) -> cusolverStatus_t,
    ) -> Result<bool> {
        let (work, info) = (
            Buffer::<f64>::new(self, workspace.max(1) as usize)?,
            Buffer::<c_int>::zeroed(self, 1)?,
        );
        self.library(|libraries| {
            call(libraries, work.at(0) as *mut f64, info.at(0) as *mut c_int)
        })?;
        Ok(info.read(1)? == [0])
    }
}
