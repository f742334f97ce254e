//! Exact nearest neighbors. The GPU scans every row, and selects the few candidates that could be a
//! query's neighbors given its rounding. The CPU ranks those by float64 distances, so both engines
//! return the same lists.

use std::sync::OnceLock;

use super::operator::Operator;
use super::{Cuda, Throttle};
use crate::data::{Matrix, Precision};
use crate::engine::cpu::{ExactDistance, NeighborHeap, NeighborLists};
use crate::engine::cuda::driver::{
    Address, Argument, BLOCK, Buffer, Grid, Mat, View, runs, structure,
};
use crate::engine::{Budget, Distance, Engine, NeighborLimit, Neighborhoods, Real, Rows, Search};
use crate::error::{Error, Result};

/// A tile has at least this many queries where it can, since a block takes each.
const MIN_QUERIES: usize = 1024;
/// The queries whose best rows are held at a time.
const BATCH: usize = 1 << 16;

pub struct Index {
    exact: ExactDistance,
    /// The least precision in which tiles can screen these rows.
    precision: Precision,
    single: OnceLock<Screening<f32>>,
    double: OnceLock<Screening<f64>>,
}

struct Screening<T> {
    k: Operator<'static, T>,
    /// k(z, z), if the distance is a kernel's.
    self_terms: Option<Buffer<f64>>,
}

/// It matches `Bounds` in the CUDA source.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Bounds {
    base: f64,
    slope: f64,
    relative: f64,
    absolute: f64,
    share: f64,
    self_z: Address,
    self_x: Address,
}

structure!(Bounds, "Bounds");

impl Bounds {
    /// For tiles whose statistics are off by `rounding`.
    fn new<T: Real>(exact: &ExactDistance, rounding: f64) -> Self {
        // Squares below this may have underflowed.
        let underflow =
            Self { absolute: T::TINY.wide() / T::PRECISION.roundoff(), ..Self::default() };
        match exact.distance {
            Distance::Statistic(_) | Distance::Metric(_) | Distance::Precomputed(_) => {
                Self { slope: 1.0, relative: 2.0 * rounding, ..underflow }
            }
            Distance::Cosine => Self { base: 1.0, slope: -1.0, absolute: rounding, ..underflow },
            Distance::Kernel(_) => {
                let share = rounding * exact.formula.roundings(&exact.rows.matrix, T::PRECISION);
                Self { slope: -2.0, share, ..underflow }
            }
        }
    }
}

impl Search for Cuda {
    type Index = Index;

    fn index(
        &self,
        distance: Distance,
        rows: Matrix<'static>,
        _: usize,
        budget: Budget,
    ) -> Result<Index> {
        if let Distance::Metric(metric) = distance {
            return Err(Error::Invalid(format!(
                "the {metric:?} metric cannot run on the GPU; use the CPU"
            )));
        }
        let exact = ExactDistance::new(&self.host, distance, rows)?;
        let precision = exact.check_rows(&exact.rows.matrix)?.max(exact.rows.matrix.precision());
        budget.spend(
            self.cost::<f32>(&exact.formula, &exact.rows).bytes as f64,
            "sending the rows to the GPU",
        )?;
        Ok(Index { exact, precision, single: OnceLock::new(), double: OnceLock::new() })
    }

    fn method(_: &Index) -> (&'static str, String) {
        ("scan", "a GPU scans every row".into())
    }

    fn nearest(
        &self,
        index: &Index,
        queries: &Matrix,
        neighbor_limit: NeighborLimit,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let exact = &index.exact;
        let precision = index.precision.max(exact.check_rows(queries)?).max(queries.precision());
        let (results, _) = NeighborLists::new(queries.rows(), neighbor_limit, exact.len(), budget)?;
        for batch in runs(queries.rows(), BATCH) {
            let all = Rows::all(queries);
            let queries = if batch.len() == all.len() { all } else { all.select(batch.clone()) };
            let best = match (&exact.distance, precision) {
                (Distance::Kernel(_), Precision::Single) | (_, Precision::Double) => {
                    self.scan(&index.double, exact, queries, neighbor_limit)?
                }
                (
                    Distance::Statistic(_)
                    | Distance::Cosine
                    | Distance::Metric(_)
                    | Distance::Precomputed(_),
                    Precision::Single,
                ) => self.scan(&index.single, exact, queries, neighbor_limit)?,
            };
            batch.zip(best).for_each(|(query, best)| results.set(query, best));
        }
        results.finish()
    }
}

impl Cuda {
    fn scan<T: Real>(
        &self,
        slot: &OnceLock<Screening<T>>,
        exact: &ExactDistance,
        queries: Rows,
        neighbor_limit: NeighborLimit,
    ) -> Result<Vec<NeighborHeap>> {
        let self_terms = |rows: &Rows| {
            let needed = matches!(exact.distance, Distance::Kernel(_));
            needed
                .then(|| Buffer::of(self.device, &self.diagonal(&exact.formula, rows)))
                .transpose()
        };
        let screen = match slot.get() {
            Some(screen) => screen,
            None => {
                let screen = Screening {
                    k: self.operator(&exact.formula, exact.rows.clone())?,
                    self_terms: self_terms(&exact.rows)?,
                };
                slot.get_or_init(|| screen)
            }
        };
        let (self_x, x) = (self_terms(&queries)?, self.source(queries)?);
        let tiles = screen.k.tiles(self, &x);
        let (limits, entry) = (tiles.limits::<T>(), tiles.entry_cost::<T>());
        let bounds = Bounds::new::<T>(exact, tiles.plan.rounding::<T>());
        // The wider a tile, the fewer rows are shortlisted only to lose to a later one.
        let width = (limits.entries / MIN_QUERIES)
            .max(limits.tile_shape(exact.len(), x.len()).0)
            .min(limits.rows)
            .min(exact.len());
        let mut best = Vec::from_iter((0..x.len()).map(|_| NeighborHeap::new(neighbor_limit)));
        let mut throttle = Throttle::new(self, exact.len() as f64 * x.len() as f64 * entry);
        for z in runs(exact.len(), width) {
            let zs = tiles.panel::<T>(tiles.z, z.clone())?;
            for band in runs(x.len(), limits.height_for(width)) {
                let (tile, best) =
                    (tiles.tile(&zs, &tiles.panel(&x, band.clone())?)?, &mut best[band.clone()]);
                let from = |self_terms: &Option<Buffer<f64>>, first| {
                    self_terms.as_ref().map_or(0, |self_terms| self_terms.at(first))
                };
                let bounds = Bounds {
                    self_z: from(&screen.self_terms, z.start),
                    self_x: from(&self_x, band.start),
                    ..bounds
                };
                let ceilings = Vec::from_iter(best.iter().map(|best| exact.ceiling(best.limit())));
                let pairs = self.shortlist(tile.view(), bounds, &ceilings, neighbor_limit.count)?;
                let cost = pairs.len() as f64 * exact.cost();
                self.host.workers().for_each(cost, best.iter_mut().enumerate(), |(at, best)| {
                    let first =
                        |query: usize| pairs.partition_point(|pair| pair >> 32 < query as u64);
                    let query = exact.query(x.rows.row(band.start + at));
                    for row in pairs[first(at)..first(at + 1)]
                        .iter()
                        .map(|&pair| z.start + pair as u32 as usize)
                    {
                        best.offer(exact.to(query, row), row);
                    }
                })?;
                throttle.queued((z.len() * band.len()) as f64 * entry)?;
            }
        }
        Ok(best)
    }

    /// The pairs that may be among their query's `count` nearest within its ceiling, in order. Each
    /// has the tile's column in its high half, and its row in the low.
    fn shortlist<T: Real>(
        &self,
        tile: View<T>,
        bounds: Bounds,
        ceilings: &[f64],
        count: usize,
    ) -> Result<Vec<u64>> {
        let (device, (rows, queries)) = (self.device, tile.shape());
        let ceilings = Buffer::of(device, ceilings)?;
        if count < rows {
            let least =
                Mat::<T>::new(device, (4 * count).next_multiple_of(BLOCK).min(rows), queries)?;
            let arguments: [&dyn Argument; 5] =
                [&ceilings.at(0), &tile, &bounds, &least.view(), &(count as u64)];
            device.run::<T>("lower_ceilings", Grid(queries, 1, BLOCK), &arguments)?;
        }
        // Ties or a radius may give more pairs than this guess. The kernel then runs again with the
        // size that it counted.
        let mut capacity = queries * if count < rows { 2 * count + 16 } else { 16 };
        loop {
            let (found, pairs) =
                (Buffer::<u64>::zeroed(device, 1)?, Buffer::<u64>::new(device, capacity)?);
            let arguments: [&dyn Argument; 6] =
                [&tile, &bounds, &ceilings.at(0), &found.at(0), &pairs.at(0), &(capacity as u64)];
            device.run::<T>("shortlist", Grid::over(&tile), &arguments)?;
            let found = found.read(1)?[0] as usize;
            if found <= capacity {
                let mut pairs = pairs.read(found)?;
                pairs.sort_unstable();
                return Ok(pairs);
            }
            capacity = found;
        }
    }
}
