//! The distances that rank the neighbors. They are computed in float64, by direct differences.

use crate::data::{Matrix, Precision, Row, Slice};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::algebra::MEMORY_COST;
use crate::engine::cpu::prefetch::prefetch;
use crate::engine::{Distance, Rows};
use crate::error::{Result, ensure};
use crate::kernel::{Atom, Formula, PointMetric, Statistic, cosine_distance, inverse_norm};

pub struct ExactDistance {
    pub distance: Distance,
    pub rows: Rows<'static>,
    /// The kernel whose tiles bound the distance.
    pub formula: Formula,
    /// Each row's inverse norm for the cosine, and its number of ones for a metric of counts.
    sizes: Vec<f64>,
    /// For a radial kernel, k(x, x).
    peak: Option<f64>,
}

/// A query, with its size if the distance needs that.
#[derive(Clone, Copy)]
pub struct Query<'a>(Row<'a>, f64);

/// What some queries' distances have in common that lets a search pass over ties.
#[derive(Clone, Copy, Default)]
pub struct Ties {
    /// Two distances that differ are more than this apart, on the scale of the lower bounds.
    pub step: f64,
    /// Whether a tile's value of 0 means a distance of exactly 1.
    pub zero_is_exact: bool,
}

impl ExactDistance {
    pub fn new(cpu: &Cpu, distance: Distance, rows: Matrix<'static>) -> Result<Self> {
        let formula = match &distance {
            Distance::Statistic(atom) => atom.clone().into(),
            Distance::Cosine => Atom::bare(Statistic::Cosine, None).into(),
            Distance::Kernel(tree) => Formula::Computed((**tree).clone()),
            Distance::Metric(metric) => Atom::bare(screening_statistic(*metric), None).into(),
            Distance::Precomputed(_) => Formula::Precomputed,
        };
        let mut sizes = Vec::new();
        if matches!(distance, Distance::Cosine) || (has_counts(&distance) && rows.is_binary()) {
            const RUN: usize = 256;
            sizes.resize(rows.rows(), 0.0);
            cpu.workers.for_each(
                MEMORY_COST * rows.stored().len() as f64,
                sizes.chunks_mut(RUN).enumerate(),
                |(run, sizes)| {
                    for (own, row) in sizes.iter_mut().zip(run * RUN..) {
                        *own = size(&distance, rows.row(row));
                    }
                },
            )?;
        }
        // Only the width of a precomputed matrix is stored.
        let rows = if let Distance::Precomputed(columns) = &distance {
            Rows::numbers(rows.columns(), columns.iter().copied())?
        } else {
            Rows::all(&rows)
        };
        let peak = match &distance {
            Distance::Kernel(tree) => tree.is_radial().then(|| tree.evaluate(&|_| 1.0)),
            Distance::Statistic(_)
            | Distance::Cosine
            | Distance::Metric(_)
            | Distance::Precomputed(_) => None,
        };
        Ok(Self { distance, rows, formula, sizes, peak })
    }

    /// The distance to some of the rows.
    pub fn select(&self, positions: &[usize]) -> Self {
        Self {
            distance: self.distance.clone(),
            rows: self.rows.select(positions.iter().copied()),
            formula: self.formula.clone(),
            sizes: positions.iter().filter_map(|&at| self.sizes.get(at).copied()).collect(),
            peak: self.peak,
        }
    }

    /// The metric, if no tiles bound it for these queries.
    pub fn direct_metric(&self, queries: &Matrix) -> Option<PointMetric> {
        let Distance::Metric(metric) = self.distance else { return None };
        (self.sizes.is_empty() || !queries.is_binary()).then_some(metric)
    }

    pub fn ties(&self, queries: &Matrix) -> Ties {
        let (rows, atoms) = (&self.rows.matrix, self.formula.atoms());
        let [atom] = atoms[..] else { return Ties::default() };
        let (is_whole, is_similarity) = match (&self.distance, atom.statistic) {
            (Distance::Kernel(_) | Distance::Precomputed(_), _) | (_, Statistic::Chi2) => {
                (false, false)
            }
            (_, Statistic::Cosine | Statistic::Tanimoto) => (false, true),
            (_, Statistic::Dot | Statistic::SquaredDistance | Statistic::Manhattan) => {
                (atom.factors.is_none() && queries.is_whole() && rows.is_whole(), false)
            }
        };
        Ties {
            step: if is_whole { 0.999 } else { 0.0 },
            zero_is_exact: is_similarity && !rows.has_negatives() && !queries.has_negatives(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Checks that the distance is defined on these rows, and returns the precision that their
    /// range needs.
    pub fn check_rows(&self, rows: &Matrix) -> Result<Precision> {
        ensure!(
            !(self.formula.is_precomputed() && rows.has_negatives()),
            "precomputed distances may not be negative"
        );
        self.formula.check_rows(rows)
    }

    pub fn query<'a>(&self, row: Row<'a>) -> Query<'a> {
        Query(row, if self.sizes.is_empty() { 1.0 } else { size(&self.distance, row) })
    }

    /// Starts to fetch a row whose distance will soon be needed.
    pub fn prefetch(&self, row: usize) {
        match self.rows.row(row).values {
            Slice::F32(values) => prefetch(values),
            Slice::F64(values) => prefetch(values),
            Slice::Integers(_, bytes) => prefetch(bytes),
        }
    }

    /// The distance to a row, given a copy of its values that is already in cache.
    pub fn to_copy(&self, query: Query, row: usize, values: &[f64]) -> f64 {
        match &self.distance {
            Distance::Statistic(atom) => atom.statistic_of(query.0, Row::dense(values)),
            Distance::Cosine
            | Distance::Kernel(_)
            | Distance::Metric(_)
            | Distance::Precomputed(_) => self.to(query, row),
        }
    }

    /// The distance to a row. If there is a [`direct_metric`](Self::direct_metric), use that instead.
    pub fn to(&self, Query(x, size): Query, row: usize) -> f64 {
        match &self.distance {
            Distance::Statistic(atom) => atom.statistic_of(x, self.rows.row(row)),
            Distance::Cosine => cosine_distance((x, size), (self.rows.row(row), self.sizes[row])),
            Distance::Metric(metric) if self.sizes.is_empty() => {
                metric.between(x, self.rows.row(row), self.rows.features())
            }
            Distance::Metric(metric) => {
                let shared =
                    if size == 0.0 { 0.0 } else { Statistic::Dot.of(x, self.rows.row(row), None) };
                let differing = size + self.sizes[row] - 2.0 * shared;
                metric.of_counts(differing, shared, self.rows.features() as f64).unwrap_or(0.0)
            }
            Distance::Kernel(tree) if self.peak.is_some() => {
                (tree.log_value(x, x) - tree.log_value(x, self.rows.row(row))).max(0.0)
            }
            Distance::Kernel(tree) => tree.squared_distance(x, self.rows.row(row)),
            Distance::Precomputed(columns) => x.at(columns[row]),
        }
    }

    /// Converts a limit on distances to the scale of the tiles' lower bounds.
    pub fn ceiling(&self, limit: f64) -> f64 {
        let Distance::Metric(metric) = self.distance else {
            return self.peak.map_or(limit, |peak| -2.0 * peak * (-limit).exp_m1());
        };
        // The bounds are on the Jaccard distance, or on a number of features.
        let features = self.rows.features() as f64;
        (1.0 + 1e-12)
            * match metric {
                _ if limit >= 2.0 => f64::INFINITY,
                PointMetric::Jaccard => limit,
                PointMetric::Dice => 2.0 * limit / (1.0 + limit),
                PointMetric::SokalSneath => limit / (2.0 - limit),
                PointMetric::RogersTanimoto => features * limit / (2.0 - limit),
                PointMetric::Hamming | PointMetric::RussellRao => features * limit,
                PointMetric::Euclidean
                | PointMetric::Manhattan
                | PointMetric::Chebyshev
                | PointMetric::Minkowski(_)
                | PointMetric::Angle
                | PointMetric::Canberra
                | PointMetric::BrayCurtis => f64::INFINITY,
            }
    }

    /// The multiply-adds that one distance takes, most of them spent waiting for the row.
    pub fn cost(&self) -> f64 {
        4000.0 + 14.0 * self.rows.features() as f64
    }
}

fn has_counts(distance: &Distance) -> bool {
    matches!(distance, Distance::Metric(metric) if metric.of_counts(0.0, 0.0, 1.0).is_some())
}

fn size(distance: &Distance, row: Row) -> f64 {
    if has_counts(distance) { Statistic::Dot.of(row, row, None) } else { inverse_norm(row, None) }
}

/// The statistic that orders binary rows as the metric does. For the metrics that have no tiles, it
/// only sets the range of values that are accepted.
fn screening_statistic(metric: PointMetric) -> Statistic {
    match metric {
        PointMetric::Jaccard | PointMetric::Dice | PointMetric::SokalSneath => Statistic::Tanimoto,
        PointMetric::RussellRao => Statistic::Dot,
        PointMetric::Hamming
        | PointMetric::RogersTanimoto
        | PointMetric::Euclidean
        | PointMetric::Manhattan
        | PointMetric::Chebyshev
        | PointMetric::Minkowski(_)
        | PointMetric::Angle
        | PointMetric::Canberra
        | PointMetric::BrayCurtis => Statistic::SquaredDistance,
    }
}
