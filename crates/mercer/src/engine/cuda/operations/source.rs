//! Rows on their way to the card. A matrix that fits is sent once, and after that only lists of its
//! rows are. One that does not is sent a run at a time, whenever it is needed.

use std::ops::Range;
use std::sync::Arc;

use super::Cuda;
use crate::data::{Matrix, Slice, with_slice};
use crate::engine::Rows;
use crate::engine::cpu::lock;
use crate::engine::cuda::driver::{Address, Argument, Buffer, CudaDevice, address_of};
use crate::error::Result;

/// A whole matrix is sent for a list that has at least this share of its rows.
const WORTH_SENDING: f64 = 1.0 / 8.0;

/// A matrix's arrays, as the user gave them.
pub struct Stored {
    values: Buffer<u8>,
    wide: bool,
    features: usize,
    /// A sparse matrix's row offsets and columns.
    pattern: Option<(Buffer<u64>, Buffer<u32>)>,
}

impl Stored {
    fn dense(card: &'static CudaDevice, values: Slice, features: usize) -> Result<Self> {
        let wide = matches!(values, Slice::F64(_));
        let values = with_slice!(values, |values| Buffer::of(card, bytemuck::cast_slice(values)))?;
        Ok(Self { values, wide, features, pattern: None })
    }

    fn new(card: &'static CudaDevice, matrix: &Matrix) -> Result<Self> {
        let send = |(offsets, columns): (&[usize], &[u32])| -> Result<_> {
            let offsets = Vec::from_iter(offsets.iter().map(|&offset| offset as u64));
            Ok((Buffer::of(card, &offsets)?, Buffer::of(card, columns)?))
        };
        let pattern = matrix.pattern().map(send).transpose()?;
        Ok(Self { pattern, ..Self::dense(card, matrix.stored(), matrix.columns())? })
    }

    /// A copy of some of the rows.
    fn run(card: &'static CudaDevice, rows: &Rows, run: Range<usize>) -> Result<Self> {
        let (matrix, width) = (&rows.matrix, rows.features());
        match rows.list() {
            None if !matrix.is_sparse() => {
                Self::dense(card, matrix.stored().range(run.start * width..run.end * width), width)
            }
            _ => Self::new(card, &matrix.select(&Vec::from_iter(run.map(|at| rows.number(at))))),
        }
    }
}

/// The `Table` of the kernels.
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

impl Argument for Table {}

/// A run of rows that is on the card.
pub struct Run {
    pub table: Table,
    pub len: usize,
    /// What the table points to.
    _held: Arc<Held>,
}

struct Held {
    stored: Arc<Stored>,
    list: Option<Buffer<u32>>,
}

#[derive(Clone)]
pub struct Source<'a> {
    pub rows: Rows<'a>,
    /// Nothing, if the rows stream.
    held: Option<Arc<Held>>,
}

impl<'a> Source<'a> {
    /// Sends the rows now if they take no more than `room`.
    pub fn new(cuda: &Cuda, rows: Rows<'a>, room: usize) -> Result<Self> {
        let (matrix, share) = (&rows.matrix, rows.len() as f64 / rows.matrix.rows().max(1) as f64);
        let mut sent = lock(&cuda.sent);
        let mut whole = sent
            .iter()
            .find(|(identity, _)| *identity == matrix.identity())
            .map(|(_, all)| all.clone());
        if whole.is_none() && share >= WORTH_SENDING && matrix.bytes() <= room {
            // A matrix that nothing uses is kept for its next use only until another one comes.
            sent.retain(|(_, stored)| Arc::strong_count(stored) > 1);
            let stored = Arc::new(Stored::new(cuda.card, matrix)?);
            sent.push((matrix.identity(), stored.clone()));
            whole = Some(stored);
        }
        drop(sent);
        let held = match whole {
            Some(stored) => Some(Self::listed(cuda, &rows, stored)?),
            None if Self::bytes(&rows) <= room => Some(Held {
                stored: Arc::new(Stored::run(cuda.card, &rows, 0..rows.len())?),
                list: None,
            }),
            None => None,
        };
        Ok(Self { held: held.map(Arc::new), rows })
    }

    /// The rows' numbers alone, which are all that a precomputed kernel needs of Z.
    pub fn numbers(cuda: &Cuda, rows: Rows<'a>) -> Result<Self> {
        let nothing = Arc::new(Stored::dense(cuda.card, Slice::F32(&[]), 0)?);
        Ok(Self { held: Some(Arc::new(Self::listed(cuda, &rows, nothing)?)), rows })
    }

    fn listed(cuda: &Cuda, rows: &Rows, stored: Arc<Stored>) -> Result<Held> {
        Ok(Held {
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

    /// The memory that each row of a run takes, beyond what is on the card already.
    pub fn streamed_bytes(&self) -> usize {
        if self.held.is_some() { 0 } else { Self::bytes(&self.rows) / self.len().max(1) }
    }

    pub fn run(&self, cuda: &Cuda, run: Range<usize>) -> Result<Run> {
        assert!(run.end <= self.len());
        let (len, first) = (run.len(), if self.held.is_some() { run.start as u64 } else { 0 });
        let held = match &self.held {
            Some(held) => held.clone(),
            None => Arc::new(Held {
                stored: Arc::new(Stored::run(cuda.card, &self.rows, run)?),
                list: None,
            }),
        };
        let Stored { values, wide, features, pattern } = &*held.stored;
        let (offsets, columns) =
            pattern.as_ref().map_or((0, 0), |(offsets, columns)| (offsets.at(0), columns.at(0)));
        let (values, list, features, wide) =
            (values.at(0), address_of(&held.list), *features as u64, u64::from(*wide));
        Ok(Run {
            table: Table { values, columns, offsets, list, first, features, wide },
            len,
            _held: held,
        })
    }
}
