//! Uploads rows to the GPU. A matrix that fits is uploaded once, and after that only lists of its
//! rows are. One that does not fit is uploaded a run at a time, whenever it is needed.

use std::ops::Range;
use std::sync::Arc;

use super::Cuda;
use crate::data::{Matrix, Slice, with_slice};
use crate::engine::Rows;
use crate::engine::cpu::lock;
use crate::engine::cuda::driver::{Address, Buffer, CudaDevice, address_of, structure};
use crate::error::Result;

/// The whole matrix is uploaded for a list that has at least this fraction of its rows.
const MIN_UPLOADED_SHARE: f64 = 1.0 / 8.0;

/// A matrix's arrays, as the user gave them.
pub struct Stored {
    values: Buffer<u8>,
    wide: bool,
    features: usize,
    /// A sparse matrix's row offsets and columns.
    pattern: Option<(Buffer<u64>, Buffer<u32>)>,
}

impl Stored {
    fn dense(device: &'static CudaDevice, values: Slice, features: usize) -> Result<Self> {
        let wide = !matches!(values, Slice::F32(_));
        let values =
            with_slice!(values, |values| Buffer::of(device, bytemuck::cast_slice(values)))?;
        Ok(Self { values, wide, features, pattern: None })
    }

    fn new(device: &'static CudaDevice, matrix: &Matrix) -> Result<Self> {
        let send = |(offsets, columns): (&[usize], &[u32])| -> Result<_> {
            let offsets = Vec::from_iter(offsets.iter().map(|&offset| offset as u64));
            Ok((Buffer::of(device, &offsets)?, Buffer::of(device, columns)?))
        };
        let pattern = matrix.pattern().map(send).transpose()?;
        Ok(Self { pattern, ..Self::dense(device, matrix.stored(), matrix.columns())? })
    }

    /// A copy of some of the rows.
    fn run(device: &'static CudaDevice, rows: &Rows, run: Range<usize>) -> Result<Self> {
        let (matrix, width) = (&rows.matrix, rows.features());
        match rows.list() {
            None if !matrix.is_sparse() => Self::dense(
                device,
                matrix.stored().range(run.start * width..run.end * width),
                width,
            ),
            _ => Self::new(device, &matrix.select(&Vec::from_iter(run.map(|at| rows.number(at))))),
        }
    }
}

/// It matches `Table` in the CUDA source.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    values: Address,
    columns: Address,
    offsets: Address,
    list: Address,
    first: u64,
    features: u64,
    wide: u64,
}

structure!(Table, "Table");

/// A run of rows that is on the GPU.
pub struct Run {
    pub table: Table,
    pub len: usize,
    /// What the table points to.
    _resident: Arc<Resident>,
}

struct Resident {
    stored: Arc<Stored>,
    list: Option<Buffer<u32>>,
}

#[derive(Clone)]
pub struct DeviceRows<'a> {
    pub rows: Rows<'a>,
    /// `None` if the rows stream.
    resident: Option<Arc<Resident>>,
}

impl<'a> DeviceRows<'a> {
    /// Sends the rows now if they take no more than `max_bytes`.
    pub fn new(cuda: &Cuda, rows: Rows<'a>, max_bytes: usize) -> Result<Self> {
        let (matrix, share) = (&rows.matrix, rows.len() as f64 / rows.matrix.rows().max(1) as f64);
        let mut uploaded = lock(&cuda.uploaded);
        let mut whole = uploaded
            .iter()
            .find(|(identity, _)| *identity == matrix.identity())
            .map(|(_, all)| all.clone());
        if whole.is_none() && share >= MIN_UPLOADED_SHARE && matrix.bytes() <= max_bytes {
            // A matrix that is no longer in use stays on the GPU only until another one is
            // uploaded.
            uploaded.retain(|(_, stored)| Arc::strong_count(stored) > 1);
            let stored = Arc::new(Stored::new(cuda.device, matrix)?);
            uploaded.push((matrix.identity(), stored.clone()));
            whole = Some(stored);
        }
        drop(uploaded);
        let resident = match whole {
            Some(stored) => Some(Self::listed(cuda, &rows, stored)?),
            None if Self::bytes(&rows) <= max_bytes => Some(Resident {
                stored: Arc::new(Stored::run(cuda.device, &rows, 0..rows.len())?),
                list: None,
            }),
            None => None,
        };
        Ok(Self { resident: resident.map(Arc::new), rows })
    }

    /// The rows' numbers alone, which are all that a precomputed kernel needs of Z.
    pub fn numbers(cuda: &Cuda, rows: Rows<'a>) -> Result<Self> {
        let nothing = Arc::new(Stored::dense(cuda.device, Slice::F32(&[]), 0)?);
        Ok(Self { resident: Some(Arc::new(Self::listed(cuda, &rows, nothing)?)), rows })
    }

    fn listed(cuda: &Cuda, rows: &Rows, stored: Arc<Stored>) -> Result<Resident> {
        Ok(Resident {
            stored,
            list: rows.list().map(|list| cuda.list(list.iter().copied())).transpose()?,
        })
    }

    /// About how much memory the rows take.
    pub fn bytes(rows: &Rows) -> usize {
        rows.len().saturating_mul(rows.matrix.bytes().div_ceil(rows.matrix.rows().max(1)))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The memory that each row of a run takes, beyond what is on the GPU already.
    pub fn streamed_bytes(&self) -> usize {
        if self.resident.is_some() { 0 } else { Self::bytes(&self.rows) / self.len().max(1) }
    }

    pub fn run(&self, cuda: &Cuda, run: Range<usize>) -> Result<Run> {
        assert!(run.end <= self.len());
        let (len, first) = (run.len(), if self.resident.is_some() { run.start as u64 } else { 0 });
        let resident = match &self.resident {
            Some(resident) => resident.clone(),
            None => Arc::new(Resident {
                stored: Arc::new(Stored::run(cuda.device, &self.rows, run)?),
                list: None,
            }),
        };
        let Stored { values, wide, features, pattern } = &*resident.stored;
        let (offsets, columns) =
            pattern.as_ref().map_or((0, 0), |(offsets, columns)| (offsets.at(0), columns.at(0)));
        let (values, list, features, wide) =
            (values.at(0), address_of(&resident.list), *features as u64, u64::from(*wide));
        Ok(Run {
            table: Table { values, columns, offsets, list, first, features, wide },
            len,
            _resident: resident,
        })
    }
}
