//! A working set's kernel matrix. Steps often need only a small share of its columns, so each is
//! computed when it is first asked for.

use crate::engine::cpu::Cpu;
use crate::engine::cpu::operator::Operator;
use crate::engine::cpu::tile::{Band, GROUP};
use crate::engine::{Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;

/// An expensive column costs about this many times more alone than in a batch, because each one
/// reads all the rows.
const SINGLE_COLUMN_COST: usize = 4;
/// The columns that are computed together.
const BATCH: usize = 192;

pub struct Block<'a, T> {
    pub diagonal: Vec<T>,
    /// Those that have not been computed are empty.
    columns: Vec<Vec<T>>,
    computed: usize,
    /// The operator that computes columns, and scratch for one column.
    source: Option<(Operator<'a, T>, Band<T>)>,
}

impl<'a, T: Real> Block<'a, T> {
    /// The kernel matrix of these rows, with no column yet.
    pub fn lazy(cpu: &Cpu, formula: &Formula, rows: Rows<'a>) -> Result<Self> {
        let diagonal = cpu.diagonal(formula, &rows).into_iter().map(T::nearest).collect();
        let (columns, k) = (vec![Vec::new(); rows.len()], cpu.operator(formula, rows)?);
        let band = k.source.band(GROUP);
        Ok(Self { diagonal, columns, computed: 0, source: Some((k, band)) })
    }

    pub fn complete(columns: Vec<Vec<T>>) -> Self {
        let diagonal = columns.iter().enumerate().map(|(j, column)| column[j]).collect();
        Self { diagonal, computed: columns.len(), columns, source: None }
    }

    pub fn into_columns(self) -> Vec<Vec<T>> {
        self.columns
    }

    /// A column that has been [`fetch`](Self::fetch)ed.
    #[inline(always)]
    pub fn column(&self, j: usize) -> &[T] {
        &self.columns[j]
    }

    #[inline(always)]
    pub fn fetch(&mut self, cpu: &Cpu, j: usize) -> Result<()> {
        if self.columns[j].is_empty() { self.compute(cpu, j) } else { Ok(()) }
    }

    #[inline(never)]
    fn compute(&mut self, cpu: &Cpu, j: usize) -> Result<()> {
        let Self { columns, computed, source: Some((k, band)), .. } = self else { return Ok(()) };
        let (source, rows) = (&k.source, k.source.rows());
        *computed += 1;
        // Once single columns have cost as much as the whole matrix would, the rest are computed in
        // batches.
        if k.cost.cacheable_bytes > 0 && SINGLE_COLUMN_COST * *computed > rows.len() {
            let missing = Vec::from_iter((0..rows.len()).filter(|&j| columns[j].is_empty()));
            for batch in missing.chunks(BATCH) {
                let block = k.block(cpu, &rows.select(batch.iter().copied()))?;
                batch.iter().enumerate().for_each(|(at, &j)| columns[j] = block.column(at).into());
            }
            return Ok(());
        }
        source.load(band, rows, j..j + 1);
        columns[j].reserve_exact(rows.len());
        for tile in 0..source.tiles() {
            let values = source.evaluate(band, rows, tile);
            columns[j].extend_from_slice(&values[..source.span(tile).len()]);
        }
        cpu.check_cancelled()
    }
}
