//! Fits a kernel density estimate, and chooses its bandwidth.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use crate::context::Context;
use crate::data::{Dataset, Matrix};
use crate::engine::{Backend, Budget, DensitySum, DensityTree, Engine, Rows};
use crate::error::{Result, ensure};
use crate::model::fitted::{
    FittedDensity, MetricSpace, Model, Predictor, WeightedPoints, density_engine,
};
use crate::model::params::{Bandwidth, Density};
use crate::solver::{FitReport, line_maximum};

/// The rows that are left out in turn at each bandwidth of the first, coarse search.
const COARSE_ROWS: usize = 512;
/// That search ends once the mean log likelihood has fallen this far below its best.
const COARSE_DROP: f64 = 3.0;
/// Up to this many rows, the likelihood can have several maxima, and the coarse search is finer.
const SMALL: usize = 2048;
/// The relative accuracy of the chosen bandwidth.
const BANDWIDTH_RTOL: f64 = 1e-3;

impl Density {
    /// Stores the rows, and settles the bandwidth. Any target is ignored.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.validate()?;
        let (engine, numbers) = (density_engine(context)?, data.present());
        let copy = data.rows.bytes() + 32 * data.rows.rows();
        let budget = Budget::new(context).spend(copy as f64, "holding the rows")?;
        budget.spend(DensityTree::bytes(&data.rows), "the density's tree")?;
        let rows = match numbers.len() == data.rows.rows() {
            true => data.rows.clone().into_owned(),
            false => data.rows.select(&numbers),
        };
        let (weights, n, d) =
            (data.weights_of(&numbers), rows.rows() as f64, rows.columns() as f64);
        let (width, reason) = match self.bandwidth {
            Bandwidth::Value(width) => (width, "was given"),
            Bandwidth::Scott => (n.powf(-1.0 / (d + 4.0)), "follows Scott's rule"),
            Bandwidth::Silverman => {
                ((n * (d + 2.0) / 4.0).powf(-1.0 / (d + 4.0)), "follows Silverman's rule")
            }
            Bandwidth::LeaveOneOut => (
                self.most_likely_width(&engine, &rows, weights.as_deref(), budget)?,
                "maximizes the leave-one-out likelihood",
            ),
        };
        let params = Self { bandwidth: width.into(), ..self.clone() };
        let density = FittedDensity::new(params, rows, weights, budget)?;
        let report = FitReport::exact("density", format!("the bandwidth {reason}"));
        Ok(Model { classes: None, ..Model::new(Predictor::Density(density), data, report) })
    }

    fn most_likely_width(
        &self,
        engine: &Backend,
        rows: &Matrix,
        weights: Option<&[f64]>,
        budget: Budget,
    ) -> Result<f64> {
        let space = MetricSpace::new(&self.metric, self.factors.as_deref(), rows)?;
        let copies = 16.0 * rows.rows() as f64 * (rows.columns() + 2) as f64;
        let budget = budget.spend(space.bytes(rows) + copies, "choosing the bandwidth")?;
        let distinct = without_copies(&space.points(rows, budget)?, weights);
        let all = Rows::all(&distinct.points);
        ensure!(
            all.len() > 1,
            "choosing a bandwidth by leave-one-out needs 2 or more distinct rows, not 1 sample"
        );

        // This is the mean log likelihood of the queries, up to a constant.
        let likelihood = |queries: &Rows, rtol: f64, log_width: f64| {
            let (kernel, metric, bandwidth) =
                (self.kernel, space.metric, log_width.clamp(-700.0, 700.0).exp());
            let task = DensitySum {
                kernel,
                bandwidth,
                metric,
                rtol,
                log_atol: f64::NEG_INFINITY,
                leaves_out: true,
            };
            engine.check_cancelled()?;
            let logs = distinct.log_sums(engine, task, queries, budget)?;
            let weights = (0..logs.len()).map(|at| distinct.weights[queries.number(at)]);
            let sum: f64 = weights.clone().zip(logs).map(|(weight, log)| weight * log).sum();
            Ok(sum / weights.sum::<f64>() - rows.columns() as f64 * log_width)
        };
        engine.stage("choosing the bandwidth", || {
            let widest = match space.metric.is_monotone() {
                true => distinct.tree(engine, budget)?.extent(),
                false => rows.columns() as f64,
            };
            let (sample, step) = (all.evenly_spaced(COARSE_ROWS), LN_2 / if all.len() <= SMALL { 8.0 } else { 1.0 });
            let mut log_width = (4.0 * widest).min(1e300).ln();
            let (mut best, mut value) = ((log_width, f64::NEG_INFINITY), 0.0);
            while value > best.1 - COARSE_DROP && log_width > -700.0 {
                value = likelihood(&sample, 1e-4, log_width)?;
                if value > best.1 {
                    best = (log_width, value);
                }
                log_width -= step;
            }
            let exact = |log_width| likelihood(&all, 1e-7, log_width);
            let width = line_maximum(exact, (best.0, step / 2.0), BANDWIDTH_RTOL)?.exp();
            ensure!(
                (1e-300..1e300).contains(&width),
                "the leave-one-out likelihood has no maximum, since every row is at distance 0 from another"
            );
            Ok(width)
        })
    }
}

/// The distinct points, each with the total weight of its copies.
fn without_copies(points: &Matrix, weights: Option<&[f64]>) -> WeightedPoints {
    let values = points.to_vec::<f64>();
    let point = |row: usize| &values[row * points.columns()..][..points.columns()];
    let mut order = Vec::from_iter(0..points.rows());
    order.sort_unstable_by(|&a, &b| point(a).partial_cmp(point(b)).unwrap_or(Ordering::Equal));
    let weight = |&row: &usize| weights.map_or(1.0, |weights| weights[row]);
    let (firsts, totals): (Vec<usize>, Vec<f64>) = (order.chunk_by(|&a, &b| point(a) == point(b)))
        .map(|copies| (copies[0], copies.iter().map(weight).sum::<f64>()))
        .unzip();
    WeightedPoints::new(points.select(&firsts), totals)
}
