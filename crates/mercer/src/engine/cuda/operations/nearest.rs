//! Exact nearest neighbors. The card scans every row, and selects for each query the few that its
//! rounding cannot tell from the nearest. The float64 distances that rank those few are the
//! processor's own, so both engines return the same lists.

use std::sync::OnceLock;

use super::operator::Operator;
use super::{Cuda, Pace};
use crate::data::{Matrix, Precision};
use crate::engine::cpu::{Answers, Best, Exact};
use crate::engine::cuda::driver::{Address, Argument, BLOCK, Buffer, Grid, Mat, View, runs};
use crate::engine::{Budget, Distance, Engine, Neighborhoods, Reach, Real, Rows, Search};
use crate::error::Result;

/// A tile has at least this many queries where it can, since a block takes each.
const LEAST_QUERIES: usize = 1024;
/// The queries whose best rows are held at a time.
const BATCH: usize = 1 << 16;

pub struct Index {
    exact: Exact,
    /// The least precision in which tiles can screen these rows.
    precision: Precision,
    single: OnceLock<Screen<f32>>,
    double: OnceLock<Screen<f64>>,
}

struct Screen<T> {
    k: Operator<'static, T>,
    /// k(z, z), if the distance is a kernel's.
    own: Option<Buffer<f64>>,
}

/// The `Bounds` of the kernels.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Bounds {
    base: f64,
    slope: f64,
    relative: f64,
    absolute: f64,
    share: f64,
    own_z: Address,
    own_x: Address,
}

impl Argument for Bounds {}

impl Bounds {
    /// For tiles whose statistics are out by `rounding`.
    fn new<T: Real>(exact: &Exact, rounding: f64) -> Self {
        // Squares below this may have underflowed.
        let faint = Self { absolute: T::TINY.wide() / T::PRECISION.roundoff(), ..Self::default() };
        match exact.distance {
            Distance::Statistic(_) | Distance::Precomputed(_) => {
                Self { slope: 1.0, relative: 2.0 * rounding, ..faint }
            }
            Distance::Cosine => Self { base: 1.0, slope: -1.0, absolute: rounding, ..faint },
            Distance::Kernel(_) => {
                let share = rounding * exact.formula.roundings(&exact.rows.matrix, T::PRECISION);
                Self { slope: -2.0, share, ..faint }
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
        let exact = Exact::new(&self.host, distance, rows)?;
        let precision = exact.admit(&exact.rows.matrix)?.max(exact.rows.matrix.precision());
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
        reach: Reach,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let exact = &index.exact;
        let precision = index.precision.max(exact.admit(queries)?).max(queries.precision());
        let (answers, _) = Answers::new(queries.rows(), reach, exact.len(), budget)?;
        for batch in runs(queries.rows(), BATCH) {
            let all = Rows::all(queries);
            let queries = if batch.len() == all.len() { all } else { all.select(batch.clone()) };
            let best = match (&exact.distance, precision) {
                (Distance::Kernel(_), Precision::Single) | (_, Precision::Double) => {
                    self.scan(&index.double, exact, queries, reach)?
                }
                (
                    Distance::Statistic(_) | Distance::Cosine | Distance::Precomputed(_),
                    Precision::Single,
                ) => self.scan(&index.single, exact, queries, reach)?,
            };
            batch.zip(best).for_each(|(query, best)| answers.set(query, best));
        }
        answers.finish()
    }
}

impl Cuda {
    fn scan<T: Real>(
        &self,
        slot: &OnceLock<Screen<T>>,
        exact: &Exact,
        queries: Rows,
        reach: Reach,
    ) -> Result<Vec<Best>> {
        let own = |rows: &Rows| {
            let needed = matches!(exact.distance, Distance::Kernel(_));
            needed.then(|| Buffer::of(self.card, &self.diagonal(&exact.formula, rows))).transpose()
        };
        let screen = match slot.get() {
            Some(screen) => screen,
            None => {
                let screen = Screen {
                    k: self.operator(&exact.formula, exact.rows.clone())?,
                    own: own(&exact.rows)?,
                };
                slot.get_or_init(|| screen)
            }
        };
        let (own_x, x) = (own(&queries)?, self.source(queries)?);
        let tiles = screen.k.tiles(self, &x);
        let (room, entry) = (tiles.room::<T>(), tiles.entry_cost::<T>());
        let bounds = Bounds::new::<T>(exact, tiles.recipe.rounding::<T>());
        // The wider a tile, the fewer rows are shortlisted only to lose to a later one.
        let width = (room.entries / LEAST_QUERIES)
            .max(room.cut(exact.len(), x.len()).0)
            .min(room.rows)
            .min(exact.len());
        let mut best = Vec::from_iter((0..x.len()).map(|_| Best::new(reach)));
        let mut pace = Pace::new(self, exact.len() as f64 * x.len() as f64 * entry);
        for z in runs(exact.len(), width) {
            let zs = tiles.panel::<T>(tiles.z, z.clone())?;
            for band in runs(x.len(), room.beside(width)) {
                let (tile, best) =
                    (tiles.tile(&zs, &tiles.panel(&x, band.clone())?)?, &mut best[band.clone()]);
                let from =
                    |own: &Option<Buffer<f64>>, first| own.as_ref().map_or(0, |own| own.at(first));
                let bounds = Bounds {
                    own_z: from(&screen.own, z.start),
                    own_x: from(&own_x, band.start),
                    ..bounds
                };
                let ceilings = Vec::from_iter(best.iter().map(|best| exact.ceiling(best.limit())));
                let pairs = self.shortlist(tile.view(), bounds, &ceilings, reach.count)?;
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
                pace.queued((z.len() * band.len()) as f64 * entry)?;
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
        let (card, (rows, queries)) = (self.card, tile.shape());
        let ceilings = Buffer::of(card, ceilings)?;
        if count < rows {
            let least =
                Mat::<T>::new(card, (4 * count).next_multiple_of(BLOCK).min(rows), queries)?;
            let arguments: [&dyn Argument; 5] =
                [&ceilings.at(0), &tile, &bounds, &least.view(), &(count as u64)];
            card.run::<T>("lower_ceilings", Grid(queries, 1, BLOCK), &arguments)?;
        }
        // Ties or a radius may overrun this guess, and then the count gives the size.
        let mut room = queries * if count < rows { 2 * count + 16 } else { 16 };
        loop {
            let (found, pairs) = (Buffer::<u64>::zeroed(card, 1)?, Buffer::<u64>::new(card, room)?);
            let arguments: [&dyn Argument; 6] =
                [&tile, &bounds, &ceilings.at(0), &found.at(0), &pairs.at(0), &(room as u64)];
            card.run::<T>("shortlist", Grid::over(&tile), &arguments)?;
            let found = found.read(1)?[0] as usize;
            if found <= room {
                let mut pairs = pairs.read(found)?;
                pairs.sort_unstable();
                return Ok(pairs);
            }
            room = found;
        }
    }
}
