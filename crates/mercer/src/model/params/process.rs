//! The parameters of Gaussian process regression.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::Listing;
use super::options::validate_centers;
use crate::kernel::Kernel;
use crate::solver::gp::{Approximation, Trend};

/// Vecchia's method takes time in the cube of the neighbors, so more are never worthwhile.
const MAX_NEIGHBORS: usize = 1000;

/// Regression with error bars: y = trend + f(x) + noise, where f is a Gaussian process whose
/// covariance is the kernel. It runs on the CPU.
///
/// The model's [`scores`](crate::Model::scores) are the posterior mean. Its
/// [`deviations`](crate::Model::deviations) and [`intervals`](crate::Model::intervals) are in the
/// target's units, and grow away from the data. A row's weight divides the variance of its noise.
///
/// ```
/// use mercer::{Context, Dataset, GaussianProcess, Matrix};
///
/// let x: Vec<f64> = (0..20).map(|i| f64::from(i) * 100.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| (x / 300.0).sin()).collect();
/// let (data, context) = (Dataset::new(Matrix::dense(x, 20, 1)?, y)?, Context::new());
/// let model = GaussianProcess::automatic().fit(&data, &context)?;
///
/// // The first query lies among the rows, and the second far beyond them.
/// let deviations = model.deviations(&Matrix::dense(vec![450.0, 9000.0], 2, 1)?, &context)?;
/// assert!(deviations[0][0] < 0.01 && deviations[1][0] > 0.3);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct GaussianProcess {
    /// With none, the kernel is chosen.
    pub(crate) kernel: Option<Kernel>,
    /// One variance for all the rows, or one for each.
    pub(crate) noise: Vec<f64>,
    pub(crate) learn: bool,
    /// With neighbors, whether the mean uses only those even where an exact one is affordable.
    #[serde(skip)]
    pub(crate) has_local_mean: bool,
    #[serde(flatten)]
    pub(crate) objective: ProcessObjective,
}

/// The parameters that define a Gaussian process, apart from its kernel and its noise.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the builders document them")]
pub struct ProcessObjective {
    pub trend: Trend,
    pub normalize: bool,
    pub neighbors: Option<usize>,
    pub centers: Option<usize>,
    /// It fixes Vecchia's order, so the variances depend on it.
    pub seed: u64,
}

impl ProcessObjective {
    pub(in crate::model) fn approximation(&self) -> Approximation {
        let centers = self.centers.map_or(Approximation::None, Approximation::Centers);
        self.neighbors.map_or(centers, Approximation::Neighbors)
    }

    pub(in crate::model) fn with_approximation(self, approximation: Approximation) -> Self {
        let (neighbors, centers) = match approximation {
            Approximation::None => (None, None),
            Approximation::Neighbors(count) => (Some(count), None),
            Approximation::Centers(count) => (None, Some(count)),
        };
        Self { neighbors, centers, ..self }
    }

    pub(in crate::model) fn listing(&self) -> Listing {
        let mut all = vec![("trend", self.trend.to_string().into())];
        all.extend(self.neighbors.map(|count| ("neighbors", count.into())));
        all.extend(self.centers.map(|count| ("centers", count.into())));
        all
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        let count = self.neighbors.unwrap_or(1);
        require!((1..=MAX_NEIGHBORS).contains(&count), neighbors as "neighbors", "must be from 1 to {MAX_NEIGHBORS}, not {count}");
        require!(self.neighbors.is_none() || self.centers.is_none(), neighbors as "neighbors", "cannot be combined with centers");
        validate_centers(self.centers)
    }
}

impl GaussianProcess {
    /// The exact process with this kernel as it is, no trend, and noise of variance 1e-10 beside
    /// any [white noise](Kernel::white) in the kernel.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..Self::automatic() }
    }

    /// A process that needs no settings and no scaling. It normalizes the targets, and learns the
    /// amplitude, the noise, the smoothness, a length scale for each feature and a trend. On many
    /// rows it also chooses neighbors or centers, unless they are given.
    pub fn automatic() -> Self {
        Self {
            kernel: None,
            noise: vec![1e-10],
            learn: false,
            has_local_mean: false,
            objective: ProcessObjective::default(),
        }
    }

    /// The variance of the noise that is known beforehand: one number, or one for each row. Like
    /// the kernel, it applies to the targets after any normalization.
    pub fn noise(self, variances: &[f64]) -> Self {
        Self { noise: variances.to_vec(), ..self }
    }

    /// Whether to maximize the marginal likelihood, starting from the given kernel. That learns
    /// every factor, and each named kernel's length scales, or else its γ, and its other positive
    /// parameters. Each stays within a factor of 100,000 of where it started.
    pub fn learn(self, learn: bool) -> Self {
        Self { learn, ..self }
    }

    /// The trend.
    pub fn trend(mut self, trend: Trend) -> Self {
        self.objective.trend = trend;
        self
    }

    /// Whether the process describes each target after it is given mean 0 and variance 1.
    pub fn normalize(mut self, normalize: bool) -> Self {
        self.objective.normalize = normalize;
        self
    }

    /// Approximates the likelihood and the variances by Vecchia's method, in which each row depends
    /// on this many near ones. It suits rough functions of a few features, and 30 is usually enough.
    pub fn neighbors(mut self, count: usize) -> Self {
        self.objective.neighbors = Some(count);
        self
    }

    /// Approximates the process through this many of the rows as inducing points (Titsias, 2009).
    /// It suits smooth functions with much noise.
    pub fn centers(mut self, count: usize) -> Self {
        self.objective.centers = Some(count);
        self
    }

    /// Seeds the choice of centers, and the order of the rows for Vecchia's method.
    pub fn seed(mut self, seed: u64) -> Self {
        self.objective.seed = seed;
        self
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        validate_noise(&self.noise)?;
        self.objective.validate()
    }
}

pub fn validate_noise(variances: &[f64]) -> Validation {
    for variance in variances {
        require!(variance.is_finite() && *variance >= 0.0, noise as "the noise", "must be finite and 0 or above, not {variance}");
    }
    Ok(())
}
