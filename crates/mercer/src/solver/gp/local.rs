//! Posterior variances from each query's neighbors.
//!
//! The nearest rows alone would all lie on one side of a large hole. So each query also takes a few
//! of its nearest among an eighth of the rows, among a sixty-fourth, and so on.

use super::covariance::Covariance;
use super::observations::Observations;
use super::search::{PrefixIndex, scaled, shuffled};
use super::vecchia::{Vecchia, systems};
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Budget, Cpu, Dense, Engine, NO_ROW, Rows};
use crate::error::{Error, Result};

/// How many times fewer rows each level has than the one before.
const THINNING: usize = 8;
const MAX_LEVELS: usize = 5;

pub struct Local {
    pub vecchia: Vecchia,
    /// The rows in a random order, of which each level is a prefix.
    pub order: Vec<usize>,
    /// What each feature is multiplied by in the search.
    pub metric: Vec<f64>,
    pub levels: Vec<PrefixIndex>,
    /// How many neighbors a query takes from each level.
    pub counts: Vec<usize>,
    /// Whether the mean uses every row, and not just these neighbors.
    pub is_mean_exact: bool,
}

/// One query's regression on its neighbors.
pub struct Regression {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
    /// The standard deviation that was taken for each neighbor's noise.
    noise: Vec<f64>,
    /// The whitened part of the trend's functions that the neighbors leave.
    pub trend: Vec<f64>,
    pub variance: f64,
}

impl Regression {
    /// Solves the neighbors' system for right sides that `entry` gives by training row and column.
    pub fn solve(
        &self,
        cpu: &Cpu,
        covariance: &Covariance,
        z: &Rows,
        columns: usize,
        entry: &dyn Fn(usize, usize) -> f64,
    ) -> Result<Array> {
        let mut matrix = cpu.block(&cpu.operator::<f64>(&covariance.formula, z.clone())?, z)?;
        matrix.add_diagonal(&Vec::from_iter(self.noise.iter().map(|own| own * own)));
        if !cpu.cholesky(&mut matrix)? {
            return Err(Error::Numerical(
                "a query's neighbors are too alike to give a gradient; raise the noise".into(),
            ));
        }
        let mut sides = Dense::from_fn(z.len(), columns, |i, j| entry(self.rows[i], j))?;
        cpu.solve_cholesky(&matrix, &mut sides)?;
        cpu.download(&sides)
    }
}

impl Local {
    pub fn new(
        cpu: &Cpu,
        (covariance, data): (&Covariance, &Observations),
        (vecchia, neighbors): (Vecchia, usize),
        (seed, budget): (u64, Budget),
    ) -> Result<Self> {
        let (order, metric) = (shuffled(data.len(), seed), covariance.metric());
        let points = scaled(&data.sample.rows, &metric)?;
        let (mut levels, mut counts) = (Vec::new(), Vec::new());
        let (mut rows, mut count) = (data.len(), neighbors + 1);
        while levels.len() < MAX_LEVELS && rows >= count {
            // A search also finds rows that the query has from finer levels, which it skips.
            let searched = if levels.is_empty() { count } else { 2 * count };
            levels.push(PrefixIndex::new(cpu, &points, &order[..rows], searched, budget)?);
            counts.push(count);
            (rows, count) = (rows / THINNING, neighbors.div_ceil(3).max(1));
        }
        Ok(Self { vecchia, order, metric, levels, counts, is_mean_exact: false })
    }

    /// The memory that one query's regression takes.
    pub fn row_bytes(&self) -> usize {
        96 * self.counts.iter().sum::<usize>() + 16 * self.metric.len() + 256
    }

    pub fn regress(
        &self,
        cpu: &Cpu,
        (covariance, data): (&Covariance, &Observations),
        x: &Matrix,
        budget: Budget,
    ) -> Result<Vec<Regression>> {
        let (queries, size) = (scaled(x, &self.metric)?, self.counts.iter().sum::<usize>());
        let (mut neighbors, mut factors) = (vec![NO_ROW; x.rows() * size], Vec::new());
        for (level, &count) in self.levels.iter().zip(&self.counts) {
            let found = level.nearest(cpu, &queries, budget)?;
            for (own, (found, _)) in neighbors.chunks_exact_mut(size).zip(found.iter()) {
                let (known, rest) = own.split_at_mut(factors.len());
                let fresh = found
                    .iter()
                    .map(|&at| self.order[at] as u32)
                    .filter(|row| !known.contains(row));
                rest[..count].iter_mut().zip(fresh).for_each(|(slot, row)| *slot = row);
            }
            // An exact mean also averages over the rows that a coarse level leaves out, so each of
            // the level's rows counts as their mean.
            let share =
                if self.is_mean_exact { level.rows as f64 / data.len() as f64 } else { 1.0 };
            factors.resize(factors.len() + count, share);
        }
        let noise = &self.vecchia.noise;
        let results =
            systems(cpu, covariance, &data.sample, noise)?.regress(x, &neighbors, &factors)?;
        let regression = |(i, neighbors): (usize, &[u32])| {
            let places = Vec::from_iter((0..size).filter(|&at| neighbors[at] != NO_ROW));
            let rows = Vec::from_iter(places.iter().map(|&at| neighbors[at] as usize));
            let weights = Vec::from_iter(places.iter().map(|&at| results[i][at]));
            let noise = places
                .iter()
                .zip(&rows)
                .map(|(&at, &row)| (factors[at] * noise[row]).sqrt())
                .collect();
            let left = |k: usize| {
                data.basis.at(k, x.row(i))
                    - rows
                        .iter()
                        .zip(&weights)
                        .map(|(&row, w)| w * data.columns[row][k])
                        .sum::<f64>()
            };
            let trend = self.vecchia.trend.whiten(&Vec::from_iter((0..data.basis.len()).map(left)));
            let variance = results[i][size] + trend.iter().map(|own| own * own).sum::<f64>();
            Regression { rows, weights, noise, trend, variance }
        };
        Ok(neighbors.chunks_exact(size).enumerate().map(regression).collect())
    }

    /// The covariance of the errors of the queries' regressions.
    pub fn covariance(
        &self,
        cpu: &Cpu,
        (covariance, data): (&Covariance, &Observations),
        x: &Matrix,
        budget: Budget,
    ) -> Result<Dense<f64>> {
        let regressions = self.regress(cpu, (covariance, data), x, budget)?;
        let mut used = Vec::from_iter(regressions.iter().flat_map(|own| &own.rows).copied());
        used.sort_unstable();
        used.dedup();
        let position = |row: &usize| used.partition_point(|other| other < row);
        let positions = Vec::from_iter(
            regressions.iter().map(|own| Vec::from_iter(own.rows.iter().map(position))),
        );
        let (training, queries) = (Rows::all(&data.sample.rows), Rows::all(x));
        let union = training.select(used.iter().copied());
        let mut result = Dense::zeros(x.rows(), x.rows())?;
        for ((i, own), column) in regressions.iter().enumerate().zip(result.columns_mut()) {
            cpu.report("predicting covariances", i as f64 / x.rows() as f64)?;
            let sum = |z: Rows, weights: Vec<f64>, at: &Rows| {
                cpu.apply(
                    &cpu.operator::<f64>(&covariance.formula, z)?,
                    at,
                    &cpu.upload(&Array::from(weights))?,
                )
            };
            // This is the covariance of the query's error with f at other rows.
            let with = |at: &Rows| -> Result<Dense<f64>> {
                let mut sums =
                    sum(training.select(own.rows.iter().copied()), own.weights.clone(), at)?;
                cpu.combine(&mut sums, &sum(queries.select([i]), vec![1.0], at)?, |_| (1.0, -1.0))?;
                Ok(sums)
            };
            let (with_rows, with_queries, mut with_noise) =
                (with(&union)?, with(&queries)?, vec![0.0; used.len()]);
            positions[i]
                .iter()
                .enumerate()
                .for_each(|(k, &at)| with_noise[at] = own.weights[k] * own.noise[k]);
            for (j, other) in regressions.iter().enumerate().skip(i) {
                let term = |(k, &at): (usize, &usize)| {
                    other.weights[k] * (with_rows.values()[at] + other.noise[k] * with_noise[at])
                };
                let by_trend: f64 = own.trend.iter().zip(&other.trend).map(|(a, b)| a * b).sum();
                column[j] = positions[j].iter().enumerate().map(term).sum::<f64>()
                    - with_queries.values()[j]
                    + by_trend;
            }
        }
        result.mirror_lower();
        Ok(result)
    }
}
