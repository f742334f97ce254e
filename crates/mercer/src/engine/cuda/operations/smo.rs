//! Rounds of SMO. No kernel row is stored: on a GPU, computing a round's rows again takes less time
//! than its steps do.

use std::ops::Range;

use super::Cuda;
use super::operator::Operator;
use super::rows::DeviceRows;
use super::shared::SmoColumn;
use crate::engine::cuda::driver::{Buffer, Grid, Mat, WARP};
use crate::engine::{MAX_WORKING_SET, Real, Rows, Smo, Variable, WorkingSet};
use crate::error::Result;
use crate::kernel::Formula;

pub struct RowCache<'a, T> {
    /// Every round uses its plan.
    k: Operator<'a, T>,
    /// All the rows, which this keeps on the GPU.
    source: DeviceRows<'a>,
    segments: Vec<Range<usize>>,
}

pub struct Subproblem<'a, T> {
    k: &'a Operator<'a, T>,
    rows: Rows<'a>,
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
        let source = DeviceRows::new(self, rows.clone(), bytes.min(self.memory_limit))?;
        Ok(RowCache { k: Operator::new(self, formula, rows)?, source, segments })
    }

    fn subproblem<'a, T: Real>(
        &self,
        cache: &'a RowCache<'_, T>,
        segments: &[usize],
    ) -> Subproblem<'a, T> {
        let positions = segments.iter().flat_map(|&segment| cache.segments[segment].clone());
        Subproblem { k: &cache.k, rows: cache.source.rows.select(positions) }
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
        Subproblem { k, rows }: &mut Subproblem<T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize> {
        let (size, source) =
            (set.variables.len(), |rows| DeviceRows::new(self, rows, self.scratch()));
        assert!((1..=MAX_WORKING_SET).contains(&size));
        let members = rows.select(set.variables.iter().map(|variable| variable.row));
        let block = k.on(self, members.clone())?.block(self, &source(members.clone())?)?;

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
        self.device.run::<T>(
            "smo",
            Grid(1, 1, size.next_multiple_of(WARP)),
            &[
                &out.at(0),
                &table.view().transposed(),
                &block.view(),
                &groups,
                &set.gap,
                &(set.steps as u64),
            ],
        )?;
        let values = out.read(size + 1)?;

        let changes = set
            .variables
            .iter_mut()
            .zip(&values)
            .map(|(variable, &value)| value - std::mem::replace(&mut variable.value, value));
        let (moved, changes): (Vec<usize>, Vec<f64>) =
            changes.enumerate().filter(|&(_, change)| change != 0.0).unzip();
        if !moved.is_empty() {
            let (x, v) = (
                source(rows.select(active.iter().copied()))?,
                Mat::of(self.device, &changes, moved.len(), 1)?,
            );
            let product = k.on(self, members.select(moved))?.apply(self, &x, &v)?.read()?;
            active.iter().zip(product).for_each(|(&row, change)| fitted[row] += change);
        }
        Ok(values[size] as usize)
    }
}
