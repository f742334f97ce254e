//! The parameters of kernel density estimation.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::{Listing, number};
use super::metric::Metric;
use crate::kernel::DensityKernel;

/// Estimates a probability density as the weighted mean of a kernel around each row. The model's
/// [`scores`](crate::Model::scores) are log densities, which are right however far a query is from
/// the rows.
///
/// The kernel is normalized for Euclidean distance. With another metric, the density is right only
/// up to a constant factor.
///
/// ```
/// use mercer::{Context, Dataset, Density, Matrix};
///
/// let (data, context) = (Dataset::unlabeled(Matrix::dense(vec![0.0], 1, 1)?)?, Context::new());
/// let model = Density::new(1.0).fit(&data, &context)?;
///
/// // This is the standard normal distribution, 100 standard deviations out.
/// let log = model.scores(&Matrix::dense(vec![100.0], 1, 1)?, &context)?[0][0];
/// assert!((log + 5000.0 + 0.5 * std::f64::consts::TAU.ln()).abs() < 1e-9);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Density {
    pub(crate) bandwidth: Bandwidth,
    pub(crate) kernel: DensityKernel,
    pub(crate) metric: Metric,
    /// What each feature is multiplied by before distances are measured. It gives scikit-learn's
    /// standardized Euclidean and weighted Minkowski distances.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) factors: Option<Vec<f64>>,
    pub(crate) rtol: f64,
    pub(crate) atol: f64,
}

/// The width of a density's kernel: a number, or a rule that takes it from n rows of d features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Bandwidth {
    /// n^(−1/(d + 4)), which suits features of variance 1.
    Scott,
    /// (n(d + 2)/4)^(−1/(d + 4)), which suits features of variance 1.
    Silverman,
    /// The width at which each row is most likely under the density of the others. A row's copies
    /// are left out with it, since they would otherwise drive the width to 0.
    LeaveOneOut,
    /// This positive number.
    #[serde(untagged)]
    Value(f64),
}

impl From<f64> for Bandwidth {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

impl Density {
    /// A Gaussian kernel of Euclidean distance, summed exactly.
    pub fn new(bandwidth: impl Into<Bandwidth>) -> Self {
        let (kernel, metric, factors) = Default::default();
        Self { bandwidth: bandwidth.into(), kernel, metric, factors, rtol: 0.0, atol: 0.0 }
    }

    /// The kernel.
    pub fn kernel(self, kernel: DensityKernel) -> Self {
        Self { kernel, ..self }
    }

    /// The distance. It may not be the cosine's, a kernel's or precomputed.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Allows each density an error of `rtol` times itself, plus `atol`. That saves time.
    pub fn tolerances(self, rtol: f64, atol: f64) -> Self {
        Self { rtol, atol, ..self }
    }

    /// The bandwidth, unless it is still a rule.
    pub(in crate::model) fn width(&self) -> Option<f64> {
        match self.bandwidth {
            Bandwidth::Value(width) => Some(width),
            Bandwidth::Scott | Bandwidth::Silverman | Bandwidth::LeaveOneOut => None,
        }
    }

    pub(in crate::model) fn listing(&self) -> Listing {
        let mut all = vec![("kernel", self.kernel.to_string().into())];
        all.extend(self.width().map(|width| ("bandwidth", number(width))));
        all.push(("metric", self.metric.to_string().into()));
        all
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        let (width, Self { rtol, atol, .. }) = (self.width().unwrap_or(1.0), self);
        require!(
            width.is_normal() && width > 0.0,
            bandwidth as "the bandwidth",
            "must be finite and positive, not {width}"
        );
        require!(rtol.is_finite() && *rtol >= 0.0, rtol as "rtol", "must be finite and 0 or above, not {rtol}");
        require!(atol.is_finite() && *atol >= 0.0, atol as "atol", "must be finite and 0 or above, not {atol}");
        require!(
            self.factors.iter().flatten().all(|factor| factor.is_finite() && *factor >= 0.0),
            factors as "the features' factors",
            "must be finite and not negative"
        );
        self.metric.validate()
    }
}
