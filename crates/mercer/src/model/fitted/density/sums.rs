//! Sums of a density kernel over weighted points: by the fast multipole method where that pays, and
//! by a tree for the rest.

use std::sync::OnceLock;

use crate::data::Matrix;
use crate::engine::{
    Algebra, Backend, Budget, DensitySum, DensityTree, Engine, MIN_FAST_RTOL, Rows, Tolerance,
};
use crate::error::Result;
use crate::kernel::{Atom, DensityKernel, Formula, PointMetric, Profile, Smoothness, Statistic};
use crate::model::kernels::fast_product;

/// The most features that the fast multipole method takes.
const MAX_FAST_FEATURES: usize = 3;
/// Below this, terms of a fast sum may have underflowed.
const MIN_FAST_SUM: f64 = 1e-250;
/// A fast sum can leave out a point's own term as long as this share of it remains.
const MIN_REMAINDER: f64 = 1e-3;

pub struct WeightedPoints {
    pub points: Matrix<'static>,
    /// The greatest is 1.
    pub weights: Vec<f64>,
    pub total_weight: f64,
    tree: OnceLock<DensityTree>,
}

impl WeightedPoints {
    pub fn new(points: Matrix<'static>, mut weights: Vec<f64>) -> Self {
        let greatest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= greatest);
        Self { points, total_weight: weights.iter().sum(), weights, tree: OnceLock::new() }
    }

    /// The tree, which is built when it is first needed.
    pub fn tree(&self, engine: &Backend, budget: Budget) -> Result<&DensityTree> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        budget.spend(DensityTree::bytes(&self.points), "the density's tree")?;
        let tree = DensityTree::new(engine.host(), &self.points, &self.weights)?;
        Ok(self.tree.get_or_init(|| tree))
    }

    /// For each query, the logarithm of Σ wᵢk(distance/bandwidth).
    pub fn log_sums(
        &self,
        engine: &Backend,
        task: DensitySum,
        queries: &Rows,
        budget: Budget,
    ) -> Result<Vec<f64>> {
        let budget = budget.spend(48.0 * queries.len() as f64, "evaluating the density")?;
        let held = if self.tree.get().is_some() { DensityTree::bytes(&self.points) } else { 0.0 };
        let Some(mut sums) = self.fast_sums(engine, task, queries, budget.hold(held))? else {
            return self.tree(engine, budget)?.log_sums(engine.host(), task, queries);
        };
        let mut doubtful = Vec::new();
        for (at, sum) in sums.iter_mut().enumerate() {
            let own = if task.leaves_out { self.weights[queries.number(at)] } else { 0.0 };
            if *sum - own < MIN_FAST_SUM.max(MIN_REMAINDER * *sum) {
                doubtful.push(at);
            }
            *sum = (*sum - own).ln();
        }
        if !doubtful.is_empty() {
            let queries = queries.select(doubtful.iter().copied());
            let logs = self.tree(engine, budget)?.log_sums(engine.host(), task, &queries)?;
            doubtful.into_iter().zip(logs).for_each(|(at, log)| sums[at] = log);
        }
        Ok(sums)
    }

    fn fast_sums(
        &self,
        engine: &Backend,
        task: DensitySum,
        queries: &Rows,
        budget: Budget,
    ) -> Result<Option<Vec<f64>>> {
        let rate = task.bandwidth.recip();
        let (statistic, profile) = match (task.kernel, task.metric) {
            (DensityKernel::Gaussian, PointMetric::Euclidean) => {
                (Statistic::SquaredDistance, Profile::Decay { gamma: 0.5 * rate * rate })
            }
            (DensityKernel::Exponential, PointMetric::Euclidean) => {
                (Statistic::SquaredDistance, Profile::Matern { rate, smoothness: Smoothness::Half })
            }
            (DensityKernel::Exponential, PointMetric::Manhattan) => {
                (Statistic::Manhattan, Profile::Decay { gamma: rate })
            }
            _ => return Ok(None),
        };
        let formula = Formula::from(Atom { statistic, profile, factors: None });
        let is_in_range = (1e-60..1e60).contains(&rate)
            && [&self.points, &queries.matrix].iter().all(|rows| formula.check_rows(rows).is_ok());
        if self.points.columns() > MAX_FAST_FEATURES || !is_in_range {
            return Ok(None);
        }
        let rtol = task.rtol * if task.leaves_out { MIN_REMAINDER } else { 1.0 };
        let tolerance =
            Tolerance { is_entrywise: true, ..Tolerance::in_norm(rtol.clamp(MIN_FAST_RTOL, 0.1)) };
        let budget = budget.hold(16.0 * self.weights.len() as f64);
        let (rows, v) = (Rows::all(&self.points), engine.upload(&self.weights.clone().into())?);
        let sums = engine.stage("evaluating the density", || {
            fast_product::<_, f64>(engine, &formula, (queries, &rows), &v, tolerance, budget)
        })?;
        Ok(sums.map(|sums| sums.into_vec()))
    }
}
