//! The parameters of kernel principal component analysis.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::options::SolverOptions;
use crate::kernel::Kernel;

/// The directions in which φ(x) varies most. The model's [`scores`](crate::Model::scores) are a row's
/// coordinates along them, and finding a few of them needs no n × n matrix.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Matrix, Pca};
///
/// let line = Matrix::dense(vec![0.0, 0.0, 3.0, 4.0, 9.0, 12.0], 3, 2)?;
/// let context = Context::new();
/// let model = Pca::new(Kernel::linear()).fit(&Dataset::unlabeled(line.clone())?, &context)?;
///
/// let along = model.scores(&line, &context)?;
/// assert_eq!(along.columns(), 1);
/// assert!((along[1][0] - along[0][0] - 5.0).abs() < 1e-12);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Pca {
    pub(crate) kernel: Kernel,
    pub(crate) components: Option<usize>,
    #[serde(flatten)]
    pub(crate) options: SolverOptions,
}

impl Pca {
    /// Keeps every component whose variance is not 0.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, components: None, options: SolverOptions::default() }
    }

    /// Keeps this many components, or one for each row if there are fewer rows. A component with no
    /// variance scores 0.
    pub fn components(mut self, components: usize) -> Self {
        self.components = Some(components);
        self
    }

    /// The residual that each eigenvector must reach, relative to the largest eigenvalue.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = Some(tolerance);
        self
    }

    /// The most passes over the kernel matrix. The default is 500.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.options.max_iterations = Some(iterations);
        self
    }

    /// Seeds the starting vectors, which move the result only within the tolerance.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        require!(
            self.components != Some(0),
            components as "the number of components",
            "must be at least 1"
        );
        self.options.validate()
    }
}
