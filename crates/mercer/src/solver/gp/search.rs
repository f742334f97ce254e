//! Nearest rows under a kernel's length scales, among the first rows of a random order.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::data::Matrix;
use crate::engine::{Budget, Cpu, Distance, NeighborLimit, Neighborhoods, Search};
use crate::error::{Error, Result};
use crate::kernel::{Atom, Statistic};

/// The numbers below `count` in a random order. Its every prefix is a uniform sample.
pub fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    order
}

/// The rows with each feature multiplied by its factor.
pub fn scaled(rows: &Matrix, factors: &[f64]) -> Result<Matrix<'static>> {
    rows.map::<f64>(|j, value| value * factors[j]).map_err(|_| Error::overflow())
}

pub struct PrefixIndex {
    index: <Cpu as Search>::Index,
    pub rows: usize,
    /// The number of neighbors that a search gives.
    pub count: usize,
}

impl PrefixIndex {
    /// Indexes the listed points for searches of up to `count` neighbors.
    pub fn new(
        cpu: &Cpu,
        points: &Matrix,
        listed: &[usize],
        count: usize,
        budget: Budget,
    ) -> Result<Self> {
        let (distance, count) =
            (Atom::bare(Statistic::SquaredDistance, None), count.min(listed.len()));
        let index =
            cpu.index(Distance::Statistic(distance), points.select(listed), count, budget)?;
        Ok(Self { index, rows: listed.len(), count })
    }

    /// Each query's neighbors, by their positions in the list.
    pub fn nearest(&self, cpu: &Cpu, queries: &Matrix, budget: Budget) -> Result<Neighborhoods> {
        let limit = NeighborLimit { count: self.count, radius: f64::INFINITY };
        cpu.nearest(&self.index, queries, limit, budget)
    }
}
