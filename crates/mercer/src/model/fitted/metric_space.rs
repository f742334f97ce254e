//! Turns rows into the points between which a metric is measured.

use std::f64::consts::FRAC_PI_2;

use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Backend, Budget};
use crate::error::{Error, Result, ensure};
use crate::kernel::PointMetric;
use crate::model::params::Metric;

pub struct MetricSpace {
    pub metric: PointMetric,
    map: Map,
}

enum Map {
    Identity,
    /// Multiplies each feature's distance from an origin, which keeps the digits of distant data.
    Diagonal {
        origin: Vec<f64>,
        factors: Vec<f64>,
    },
    /// Lᵀ(x − origin), where LLᵀ is the matrix of a Mahalanobis distance.
    Triangular {
        origin: Vec<f64>,
        lower: Array,
    },
    /// From a latitude and a longitude to a unit vector.
    Sphere,
}

impl MetricSpace {
    /// The space for these training rows, whose features are first multiplied by any `factors`.
    pub fn new(metric: &Metric, factors: Option<&[f64]>, rows: &Matrix) -> Result<Self> {
        let (features, origin) = (rows.columns(), || rows.select(&[0]).to_vec::<f64>());
        let mut map = Map::Identity;
        let point_metric = match *metric {
            Metric::Euclidean | Metric::Minkowski(2.0) => PointMetric::Euclidean,
            Metric::Manhattan | Metric::Minkowski(1.0) => PointMetric::Manhattan,
            Metric::Chebyshev => PointMetric::Chebyshev,
            Metric::Minkowski(p) => PointMetric::Minkowski(p),
            Metric::Mahalanobis(ref matrix) => {
                map = Map::Triangular {
                    lower: mahalanobis_factor(matrix, features)?,
                    origin: origin(),
                };
                PointMetric::Euclidean
            }
            Metric::Haversine => {
                ensure!(
                    features == 2,
                    "the haversine metric needs 2 features, a latitude and a longitude, not {features}"
                );
                map = Map::Sphere;
                PointMetric::Angle
            }
            Metric::Hamming => PointMetric::Hamming,
            Metric::Canberra => PointMetric::Canberra,
            Metric::BrayCurtis => PointMetric::BrayCurtis,
            Metric::Jaccard => PointMetric::Jaccard,
            Metric::Dice => PointMetric::Dice,
            Metric::RogersTanimoto => PointMetric::RogersTanimoto,
            Metric::RussellRao => PointMetric::RussellRao,
            Metric::SokalSneath => PointMetric::SokalSneath,
            Metric::Cosine | Metric::SquaredEuclidean | Metric::Kernel(_) | Metric::Precomputed => {
                return Err(Error::Invalid(format!("a density cannot use the {metric} metric")));
            }
        };
        if let Some(factors) = factors {
            ensure!(
                matches!(map, Map::Identity) && point_metric.is_monotone(),
                "the {metric} metric takes no weights for the features"
            );
            ensure!(
                factors.len() == features,
                "there are {features} features, but the metric has parameters for {}",
                factors.len()
            );
            map = Map::Diagonal { origin: origin(), factors: factors.to_vec() };
        }
        Ok(Self { metric: point_metric, map })
    }

    /// Whether distances are the Euclidean ones between the rows as they are.
    pub fn is_euclidean(&self) -> bool {
        matches!((self.metric, &self.map), (PointMetric::Euclidean, Map::Identity))
    }

    /// Whether the points differ from the rows.
    pub fn moves_rows(&self) -> bool {
        !matches!(self.map, Map::Identity)
    }

    /// The memory that the [`points`](Self::points) of these rows take.
    pub fn bytes(&self, rows: &Matrix) -> f64 {
        let each = if self.moves_rows() { 8 * (rows.columns() + 1) } else { 0 };
        rows.rows() as f64 * each as f64
    }

    pub fn points<'a>(&self, rows: &Matrix<'a>, budget: Budget) -> Result<Matrix<'a>> {
        let (count, mut width) = (rows.rows(), rows.columns());
        budget.spend(self.bytes(rows), "preparing the rows for the metric")?;
        let differences = |origin: &[f64]| {
            let mut values = rows.to_vec::<f64>();
            values.iter_mut().zip(origin.iter().cycle()).for_each(|(value, own)| *value -= own);
            values
        };
        let mut values;
        match &self.map {
            Map::Identity => return Ok(rows.clone()),
            Map::Diagonal { origin, factors } => {
                values = differences(origin);
                values.iter_mut().zip(factors.iter().cycle()).for_each(|(value, by)| *value *= by);
            }
            Map::Triangular { origin, lower } => {
                values = differences(origin);
                for row in values.chunks_exact_mut(width) {
                    (0..width)
                        .for_each(|j| row[j] = (j..width).map(|i| lower[i][j] * row[i]).sum());
                }
            }
            Map::Sphere => {
                (values, width) = (Vec::with_capacity(3 * count), 3);
                for i in 0..count {
                    let [latitude, longitude] = [0, 1].map(|j| rows.row(i).at(j));
                    // In float32, a pole is rounded to just beyond π/2.
                    ensure!(
                        latitude.abs() <= FRAC_PI_2 + 1e-7,
                        "the haversine metric needs a latitude within ±π/2 and then a longitude, both in radians, but row {i} has a latitude of {latitude}"
                    );
                    let ((z, radius), (y, x)) = (latitude.sin_cos(), longitude.sin_cos());
                    values.extend([radius * x, radius * y, z]);
                }
            }
        }
        Matrix::dense(values, count, width).map_err(|_| Error::overflow())
    }
}

/// The Cholesky factor of a Mahalanobis distance's matrix. Only its symmetric part matters.
pub fn mahalanobis_factor(matrix: &[Vec<f64>], features: usize) -> Result<Array> {
    ensure!(
        matrix.len() == features && matrix.iter().all(|row| row.len() == features),
        "the Mahalanobis distance needs a {features} × {features} matrix"
    );
    let symmetric = Array::from_fn(features, features, |i, j| matrix[i][j].midpoint(matrix[j][i]));
    let engine = Backend::new(&Context::new());
    let mut lower = engine.upload::<f64>(&symmetric)?;
    ensure!(
        symmetric.is_finite() && engine.cholesky(&mut lower)?,
        "the matrix of the Mahalanobis distance must be positive definite"
    );
    engine.download(&lower)
}
