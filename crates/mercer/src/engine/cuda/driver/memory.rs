//! Memory on the GPU: plain buffers, column-major matrices, and views of their parts.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::sys::{self, CUresult};

use super::device::{CudaDevice, check};
use crate::engine::Shaped;
use crate::error::Result;

/// An address in the GPU's memory, or 0 for none.
pub type Address = u64;

pub struct Buffer<T> {
    device: &'static CudaDevice,
    address: Address,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// A buffer of `len` uninitialized values.
    pub fn new(device: &'static CudaDevice, len: usize) -> Result<Self> {
        let (mut address, bytes) = (0, len.saturating_mul(size_of::<T>()));
        if bytes > 0 {
            device.context.enter(|| {
                // SAFETY: the pool and the stream are never destroyed.
                match unsafe {
                    sys::cuMemAllocFromPoolAsync(&mut address, bytes, device.pool, device.stream)
                } {
                    CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(device.allocation_error(bytes)),
                    status => check(status),
                }
            })?;
        }
        Ok(Self { device, address, len, element: PhantomData })
    }

    pub fn zeroed(device: &'static CudaDevice, len: usize) -> Result<Self> {
        let buffer = Self::new(device, len)?;
        if len > 0 {
            // SAFETY: these are the buffer's own bytes.
            device.call(|| unsafe {
                sys::cuMemsetD8Async(buffer.address, 0, len * size_of::<T>(), device.stream)
            })?;
        }
        Ok(buffer)
    }

    pub fn of(device: &'static CudaDevice, values: &[T]) -> Result<Self> {
        let (buffer, bytes) = (Self::new(device, values.len())?, size_of_val(values));
        if bytes > 0 {
            // SAFETY: both sides have this many bytes, and the wait ends the copy while `values`
            // lives.
            device.call(|| unsafe {
                sys::cuMemcpyHtoDAsync_v2(
                    buffer.address,
                    values.as_ptr().cast(),
                    bytes,
                    device.stream,
                )
            })?;
            device.wait()?;
        }
        Ok(buffer)
    }

    /// The first `len` values.
    pub fn read(&self, len: usize) -> Result<Vec<T>> {
        assert!(len <= self.len);
        let (device, mut values) = (self.device, bytemuck::zeroed_vec::<T>(len));
        if len > 0 {
            // SAFETY: both sides have this many bytes, any of which are a `T`, and the wait ends
            // the copy.
            device.call(|| unsafe {
                sys::cuMemcpyDtoHAsync_v2(
                    values.as_mut_ptr().cast(),
                    self.address,
                    len * size_of::<T>(),
                    device.stream,
                )
            })?;
            device.wait()?;
        }
        Ok(values)
    }

    /// The address of the values from `first` on.
    pub fn at(&self, first: usize) -> Address {
        assert!(first <= self.len);
        self.address + (first * size_of::<T>()) as u64
    }
}

/// The address of a buffer that may not be there.
pub fn address_of<T: Pod>(buffer: &Option<Buffer<T>>) -> Address {
    buffer.as_ref().map_or(0, |buffer| buffer.at(0))
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: the memory came from this stream, which frees it after all queued uses.
            // That fails only where the context is lost, and the memory with it.
            drop(
                self.device
                    .call(|| unsafe { sys::cuMemFreeAsync(self.address, self.device.stream) }),
            );
        }
    }
}

pub struct Mat<T> {
    rows: usize,
    columns: usize,
    /// The columns, and after them space for more.
    buffer: Buffer<T>,
}

impl<T> Shaped for Mat<T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.columns
    }
}

impl<T: Pod> Mat<T> {
    /// An uninitialized matrix.
    pub fn new(device: &'static CudaDevice, rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { rows, columns, buffer: Buffer::new(device, rows.saturating_mul(columns))? })
    }

    pub fn zeros(device: &'static CudaDevice, rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { rows, columns, buffer: Buffer::zeroed(device, rows.saturating_mul(columns))? })
    }

    /// A matrix from its values, column after column.
    pub fn of(
        device: &'static CudaDevice,
        values: &[T],
        rows: usize,
        columns: usize,
    ) -> Result<Self> {
        assert_eq!(values.len(), rows * columns);
        Ok(Self { rows, columns, buffer: Buffer::of(device, values)? })
    }

    /// The values, column after column.
    pub fn read(&self) -> Result<Vec<T>> {
        self.buffer.read(self.rows * self.columns)
    }

    /// Takes this many of the buffer's columns into use.
    pub fn resize(&mut self, columns: usize) {
        assert!(self.rows * columns <= self.buffer.len);
        self.columns = columns;
    }

    pub fn view(&self) -> View<'_, T> {
        let (rows, columns) = (self.rows as u64, self.columns as u64);
        View {
            address: self.buffer.address,
            rows,
            columns,
            row_stride: 1,
            column_stride: rows,
            owner: PhantomData,
        }
    }
}

/// Part of a matrix, to read or write. It matches `Mat` in the CUDA source.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct View<'a, T> {
    pub address: Address,
    rows: u64,
    columns: u64,
    /// The steps from an entry to the one below it, and to the one beside it.
    pub row_stride: u64,
    pub column_stride: u64,
    owner: PhantomData<&'a T>,
}

impl<T> Shaped for View<'_, T> {
    fn rows(&self) -> usize {
        self.rows as usize
    }

    fn columns(&self) -> usize {
        self.columns as usize
    }
}

impl<'a, T: Pod> View<'a, T> {
    /// A view of an optional matrix. CUDA kernels recognize `None` by its null address.
    pub fn of(matrix: Option<&'a Mat<T>>) -> Self {
        let none = Self {
            address: 0,
            rows: 0,
            columns: 0,
            row_stride: 0,
            column_stride: 0,
            owner: PhantomData,
        };
        matrix.map_or(none, Mat::view)
    }

    /// Its fields, for a structure that holds it.
    pub fn words(self) -> [u64; 5] {
        [self.address, self.rows, self.columns, self.row_stride, self.column_stride]
    }

    pub fn shape(self) -> (usize, usize) {
        (self.rows(), self.columns())
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    pub fn some_rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows());
        let address = self.address + (rows.start * size_of::<T>()) as u64 * self.row_stride;
        Self { address, rows: rows.len() as u64, ..self }
    }

    pub fn some_columns(self, columns: Range<usize>) -> Self {
        self.transposed().some_rows(columns).transposed()
    }

    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.some_rows(rows).some_columns(columns)
    }

    /// A square matrix's diagonal, as a column.
    pub fn diagonal(self) -> Self {
        assert_eq!(self.rows, self.columns);
        Self { columns: 1, row_stride: self.row_stride + self.column_stride, ..self }
    }

    /// One column, seen this many times side by side.
    pub fn repeated(self, columns: usize) -> Self {
        assert_eq!(self.columns, 1);
        Self { columns: columns as u64, column_stride: 0, ..self }
    }
}

/// `0..len` in runs of `step`.
pub fn runs(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(step.max(1)).map(move |first| first..len.min(first + step.max(1)))
}
