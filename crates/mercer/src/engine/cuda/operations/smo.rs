//! Rounds of SMO.
//!
//! A round's steps run in one block. The problems of a fit advance in lockstep, so that one launch has a
//! block for each. If several problems have rows in common and K fits in memory, they share one stored copy
//! of it. Otherwise a round computes its rows again, which takes less time than its steps do.

use std::ops::Range;

use super::Cuda;
use super::lockstep::Lockstep;
use super::operator::Operator;
use super::rows::DeviceRows;
use super::shared::SmoColumn;
use crate::engine::cuda::driver::{Buffer, Grid, Mat, WARP};
use crate::engine::{Engine, MAX_WORKING_SET, Real, Rows, Smo, Variable, WorkingSet};
use crate::error::Result;
use crate::kernel::Formula;

/// The most problems in one launch: about one for each multiprocessor of a large GPU.
const MAX_PROBLEMS: usize = 128;

/// The number of a working set's variables, and the words of its `Problem` in the CUDA source.
type Request = (usize, Vec<u64>);

pub struct RowCache<'a, T> {
    /// Every round uses its plan.
    k: Operator<'a, T>,
    /// All the rows, which this keeps on the GPU.
    source: DeviceRows<'a>,
    segments: Vec<Range<usize>>,
    stored: Option<Mat<T>>,
    lockstep: Lockstep<Request>,
}

pub struct Subproblem<'a, T> {
    cache: &'a RowCache<'a, T>,
    /// The positions of its rows among all.
    positions: Vec<usize>,
}

impl<T: Real> Subproblem<'_, T> {
    fn rows(&self, listed: &[usize]) -> Rows<'_> {
        self.cache.source.rows.select(listed.iter().map(|&row| self.positions[row]))
    }

    fn list(&self, cuda: &Cuda, listed: &[usize]) -> Result<Buffer<u32>> {
        cuda.list(listed.iter().map(|&row| self.positions[row]))
    }

    /// The kernel's values among these rows.
    fn block(&self, cuda: &Cuda, members: &[usize]) -> Result<Mat<T>> {
        let Some(stored) = &self.cache.stored else {
            let x = DeviceRows::new(cuda, self.rows(members), cuda.scratch())?;
            return self.cache.k.on(cuda, self.rows(members))?.block(cuda, &x);
        };
        let (out, list) =
            (Mat::new(cuda.device, members.len(), members.len())?, self.list(cuda, members)?);
        cuda.device.run::<T>(
            "select_block",
            Grid::over(&out),
            &[&out.view(), &stored.view(), &list.at(0)],
        )?;
        Ok(out)
    }

    /// K(`active`, `moved`)·`changes`.
    fn product(
        &self,
        cuda: &Cuda,
        [active, moved]: [&[usize]; 2],
        changes: &[f64],
    ) -> Result<Vec<f64>> {
        let v = Mat::of(cuda.device, changes, moved.len(), 1)?;
        let Some(stored) = &self.cache.stored else {
            let x = DeviceRows::new(cuda, self.rows(active), cuda.scratch())?;
            return self.cache.k.on(cuda, self.rows(moved))?.apply(cuda, &x, &v)?.read();
        };
        let (rows, columns) = (self.list(cuda, active)?, self.list(cuda, moved)?);
        let out = Mat::<f64>::new(cuda.device, active.len(), 1)?;
        cuda.device.run::<T>(
            "combine_columns",
            Grid::over(&out),
            &[&out.view(), &stored.view(), &rows.at(0), &columns.at(0), &v.view()],
        )?;
        out.read()
    }
}

impl Cuda {
    /// Queues the steps of every request's working set.
    fn step<T: Real>(&self, requests: &[Request]) -> Result<()> {
        let words = Vec::from_iter(requests.iter().flat_map(|own| &own.1).copied());
        let (problems, most) =
            (Buffer::of(self.device, &words)?, requests.iter().map(|own| own.0).max());
        let grid = Grid(requests.len(), 1, most.unwrap_or(1).next_multiple_of(WARP));
        self.device.run::<T>("smo", grid, &[&problems.at(0)])
    }
}

impl Smo for Cuda {
    type RowCache<'a, T: Real> = RowCache<'a, T>;
    type Subproblem<'a, T: Real> = Subproblem<'a, T>;

    fn row_cache<'a, T: Real>(
        &self,
        formula: &Formula,
        rows: Rows<'a>,
        segments: Vec<Range<usize>>,
        bytes: usize,
    ) -> Result<RowCache<'a, T>> {
        let bytes = bytes.min(self.memory_limit);
        let needed = rows.len().saturating_pow(2).saturating_mul(size_of::<T>());
        let is_shared =
            segments.len() > 2 && needed.saturating_add(DeviceRows::bytes(&rows)) <= bytes;
        let (source, k) =
            (DeviceRows::new(self, rows.clone(), bytes)?, Operator::new(self, formula, rows)?);
        // A fused product computes a value about as quickly as it could be read.
        let stores = is_shared && k.fused(&source).is_none() && !formula.is_precomputed();
        let stored = stores.then(|| k.block(self, &source)).transpose()?;
        Ok(RowCache { k, source, segments, stored, lockstep: Lockstep::new() })
    }

    fn subproblem<'a, T: Real>(
        &self,
        cache: &'a RowCache<'_, T>,
        segments: &[usize],
    ) -> Subproblem<'a, T> {
        let positions = segments.iter().flat_map(|&segment| cache.segments[segment].clone());
        Subproblem { cache, positions: positions.collect() }
    }

    fn map_problems<T: Real, R: Send + Sync>(
        &self,
        cache: &RowCache<T>,
        (count, concurrency): (usize, usize),
        _cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if count == 1 {
            return task(0).map(|result| vec![result]);
        }
        // If the observer cancels, the tasks learn of it at their next round.
        let poll = |fraction| drop(self.report("solving", fraction));
        cache.lockstep.map((count, concurrency.min(MAX_PROBLEMS)), poll, task)
    }

    fn caches_rows<T: Real>(_: &Subproblem<T>) -> bool {
        false
    }

    /// A block has a thread for each variable.
    fn max_working_set<T: Real>(_: &Subproblem<T>) -> usize {
        MAX_WORKING_SET
    }

    fn round<T: Real>(
        &self,
        subproblem: &mut Subproblem<T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize> {
        let (size, members) =
            (set.variables.len(), Vec::from_iter(set.variables.iter().map(|own| own.row)));
        assert!((1..=MAX_WORKING_SET).contains(&size));
        let block = subproblem.block(self, &members)?;

        let fields = |(variable, &slope): (&Variable, &f64)| {
            SmoColumn::ALL.map(|column| match column {
                SmoColumn::Value => variable.value,
                SmoColumn::Lower => variable.lower,
                SmoColumn::Upper => variable.upper,
                SmoColumn::Slope => slope,
                SmoColumn::Group => variable.group as f64,
            })
        };
        let table = Vec::from_iter(set.variables.iter().zip(&set.slopes).flat_map(fields));
        let (table, out) = (
            Mat::of(self.device, &table, SmoColumn::ALL.len(), size)?,
            Buffer::<f64>::new(self.device, size + 1)?,
        );
        let groups =
            1 + set.variables.iter().map(|variable| variable.group as u64).max().unwrap_or(0);
        let words = [
            &[out.at(0)][..],
            &table.view().transposed().words(),
            &block.view().words(),
            &[groups, set.gap.to_bits(), set.steps as u64],
        ];
        subproblem.cache.lockstep.submit((size, words.concat()), |all| self.step::<T>(all))?;
        let values = out.read(size + 1)?;

        let changes = set
            .variables
            .iter_mut()
            .zip(&values)
            .map(|(variable, &value)| value - std::mem::replace(&mut variable.value, value));
        let (moved, changes): (Vec<usize>, Vec<f64>) =
            members.into_iter().zip(changes).filter(|&(_, change)| change != 0.0).unzip();
        if !moved.is_empty() {
            let product = subproblem.product(self, [active, &moved], &changes)?;
            active.iter().zip(product).for_each(|(&row, change)| fitted[row] += change);
        }
        Ok(values[size] as usize)
    }
}
