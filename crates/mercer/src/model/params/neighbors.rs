//! The parameters of nearest neighbors.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::Listing;
use super::metric::Metric;
use crate::kernel::Kernel;

/// Exact k-nearest neighbors. Given labels they vote, with ties going to the lowest class; given
/// numbers they are averaged; given neither, the model only searches.
///
/// A row of weight s counts as s rows, both toward k and in the vote.
///
/// ```
/// use mercer::{Context, Dataset, Labels, Matrix, Neighbors};
///
/// let rows = Matrix::dense(vec![0.0, 1.0, 9.0, 10.0], 4, 1)?;
/// let data = Dataset::new(rows, Labels::from_texts(&["low", "low", "high", "high"]))?;
///
/// let context = Context::new();
/// let model = Neighbors::new(3).fit(&data, &context)?;
/// let query = Matrix::dense(vec![8.0], 1, 1)?;
/// assert_eq!(model.nearest(&query, 2, &context)?.rows, [2, 3]);
/// assert_eq!(model.probabilities(&query, &context)?[0], [2.0 / 3.0, 1.0 / 3.0]);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Neighbors {
    pub(crate) count: usize,
    pub(crate) metric: Metric,
    pub(crate) weighting: Weighting,
}

/// How much each of the k neighbors counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Weighting {
    /// All count equally.
    #[default]
    Uniform,
    /// By the inverse of the distance. Neighbors at distance 0 share all the weight.
    Distance,
    /// By k(x, z), or 0 where that is negative; if no value is positive, all count equally.
    Kernel(Kernel),
}

impl Neighbors {
    /// The kernels of the metric and of the weighting, where those have one.
    pub(in crate::model) fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let of_metric = if let Metric::Kernel(kernel) = &self.metric { Some(kernel) } else { None };
        of_metric.into_iter().chain(self.weighting.kernel())
    }

    /// The `count` nearest rows by Euclidean distance, with uniform weights.
    pub fn new(count: usize) -> Self {
        Self { count, metric: Metric::default(), weighting: Weighting::default() }
    }

    /// The distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// How much each neighbor counts.
    pub fn weighting(self, weighting: Weighting) -> Self {
        Self { weighting, ..self }
    }

    pub(in crate::model) fn listing(&self) -> Listing {
        let Self { count, metric, weighting } = self;
        let mut all = vec![("neighbors", (*count).into()), ("metric", metric.to_string().into())];
        all.extend(metric.kernel().map(|kernel| ("kernel", kernel.to_string().into())));
        all.push(("weighting", weighting.to_string().into()));
        all
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        require!(self.count > 0, count as "the number of neighbors", "must be at least 1");
        self.metric.validate()
    }
}

impl Weighting {
    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Kernel(kernel) => Some(kernel),
            Self::Uniform | Self::Distance => None,
        }
    }
}

impl fmt::Display for Weighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform"),
            Self::Distance => f.write_str("distance"),
            Self::Kernel(kernel) => kernel.fmt(f),
        }
    }
}
