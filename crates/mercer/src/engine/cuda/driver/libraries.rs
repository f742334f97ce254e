//! cuBLAS and cuSOLVER, on views. Their default mathematics never rounds float32 to TF32.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use bytemuck::Pod;
use cudarc::cublas::sys::{
    self as blas, cublasOperation_t as Operation, cublasStatus_t, cudaDataType,
};
use cudarc::cusolver::sys::{cusolverEigMode_t, cusolverStatus_t};
use cudarc::driver::sys::CUstream;

use super::device::{CudaDevice, out_of_memory};
use super::loader::{Blas, Handle, Solver};
use super::memory::{Buffer, View};
use crate::engine::cpu::lock;
use crate::engine::{Real, Shaped};
use crate::error::{Error, Result};

pub struct Libraries {
    blas: &'static Blas,
    blas_handle: Handle,
    solver: &'static Solver,
    solver_handle: Handle,
    /// cuSOLVER's default choice of algorithms.
    params: Handle,
}

impl Libraries {
    /// Handles that queue their work on `stream`, whose context must be current.
    pub fn new(stream: CUstream) -> Result<Self> {
        let (blas, solver) = (Blas::get()?, Solver::get()?);
        let [mut blas_handle, mut solver_handle, mut params] = [null_mut(); 3];
        // SAFETY: each handle is created before it is used, and the stream is never destroyed.
        unsafe {
            (blas.create)(&mut blas_handle).checked()?;
            (blas.set_stream)(blas_handle, stream.cast()).checked()?;
            (solver.create)(&mut solver_handle).checked()?;
            (solver.set_stream)(solver_handle, stream.cast()).checked()?;
            (solver.create_params)(&mut params).checked()?;
        }
        Ok(Self { blas, blas_handle, solver, solver_handle, params })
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

const LOWER: blas::cublasFillMode_t = blas::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

/// cuSOLVER's workspaces on the GPU and on the host, each with its bytes, and where it reports.
type Workspace = (*mut c_void, usize, *mut c_void, usize, *mut c_int);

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
                1 => (libraries.blas.gemm)(
                    libraries.blas_handle, a_op, b_op, m, n, k, alpha,
                    a.raw(), a.kind(), a_stride,
                    b.raw(), b.kind(), b_stride, beta,
                    c.raw(), c.kind(), c_stride, arithmetic, algorithm,
                ),
                _ => (libraries.blas.batched_gemm)(
                    libraries.blas_handle, a_op, b_op, m, n, k, alpha,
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
        let (fill, unit) = (LOWER, blas::cublasDiagType_t::CUBLAS_DIAG_NON_UNIT);
        // SAFETY: the shapes agree, and lie within views of the type that each call takes.
        #[rustfmt::skip]
        let call = |&Libraries { blas, blas_handle: handle, .. }: &Libraries| unsafe {
            match size_of::<T>() {
                4 => (blas.single_trsm)(handle, from, fill, operation, unit, m, n, &1.0, lower.raw(), l_stride, b.raw(), b_stride),
                _ => (blas.double_trsm)(handle, from, fill, operation, unit, m, n, &1.0, lower.raw(), l_stride, b.raw(), b_stride),
            }
        };
        self.library(call)
    }

    /// Overwrites the lower triangle with the Cholesky factor. Returns false at a pivot that is not
    /// positive.
    pub fn factorize(&'static self, a: View<f64>) -> Result<bool> {
        assert_eq!(a.rows(), a.columns());
        let (n, stride, kind) = (a.rows() as i64, a.stride()?.into(), a.kind());
        // SAFETY: the matrix is square, and the workspaces have the sizes that the library names.
        unsafe {
            self.with_workspace(
                |own, device, host| {
                    (own.solver.potrf_size)(
                        own.solver_handle,
                        own.params,
                        LOWER,
                        n,
                        kind,
                        a.raw(),
                        stride,
                        kind,
                        device,
                        host,
                    )
                },
                |own, (device, device_bytes, host, host_bytes, info)| {
                    (own.solver.potrf)(
                        own.solver_handle,
                        own.params,
                        LOWER,
                        n,
                        kind,
                        a.raw(),
                        stride,
                        kind,
                        device,
                        device_bytes,
                        host,
                        host_bytes,
                        info,
                    )
                },
            )
        }
    }

    /// Overwrites a symmetric matrix with its eigenvectors, and fills the column `values`,
    /// ascending. Returns false if that does not converge.
    pub fn eigendecompose(&'static self, a: View<f64>, values: View<f64>) -> Result<bool> {
        assert_eq!((a.columns(), values.shape()), (a.rows(), (a.rows(), 1)));
        let (n, stride, kind) = (a.rows() as i64, a.stride()?.into(), a.kind());
        let job = cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;
        // SAFETY: the shapes agree, and the workspaces have the sizes that the library names.
        unsafe {
            self.with_workspace(
                |own, device, host| {
                    (own.solver.syevd_size)(
                        own.solver_handle,
                        own.params,
                        job,
                        LOWER,
                        n,
                        kind,
                        a.raw(),
                        stride,
                        kind,
                        values.raw(),
                        kind,
                        device,
                        host,
                    )
                },
                |own, (device, device_bytes, host, host_bytes, info)| {
                    (own.solver.syevd)(
                        own.solver_handle,
                        own.params,
                        job,
                        LOWER,
                        n,
                        kind,
                        a.raw(),
                        stride,
                        kind,
                        values.raw(),
                        kind,
                        device,
                        device_bytes,
                        host,
                        host_bytes,
                        info,
                    )
                },
            )
        }
    }

    /// Calls cuSOLVER with the workspaces whose `sizes` it names. Returns whether it reported success.
    fn with_workspace(
        &'static self,
        sizes: impl FnOnce(&Libraries, &mut usize, &mut usize) -> cusolverStatus_t,
        call: impl FnOnce(&Libraries, Workspace) -> cusolverStatus_t,
    ) -> Result<bool> {
        let (mut device_bytes, mut host_bytes) = (0, 0);
        self.library(|libraries| sizes(libraries, &mut device_bytes, &mut host_bytes)).map_err(
            |error| {
                Error::Device(format!(
                    "cuSOLVER refused a matrix of this size, so use the cpu device: {error}"
                ))
            },
        )?;
        let (device, info) = (
            Buffer::<f64>::new(self, device_bytes.div_ceil(8).max(1))?,
            Buffer::<c_int>::zeroed(self, 1)?,
        );
        let mut host = vec![0.0_f64; host_bytes.div_ceil(8)];
        let workspace = (
            device.at(0) as _,
            device_bytes,
            host.as_mut_ptr().cast(),
            host_bytes,
            info.at(0) as _,
        );
        self.library(|libraries| call(libraries, workspace))?;
        // This waits for the work, which may use the host's workspace until then.
        Ok(info.read(1)? == [0])
    }
}
