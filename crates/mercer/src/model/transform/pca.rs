//! Kernel principal component analysis.

use crate::context::Context;
use crate::data::{Array, Dataset};
use crate::model::expansion::Terms;
use crate::model::fitted::{Body, Model};
use crate::model::method::Method;
use crate::model::training::Training;

use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::solver::check_stopping;
use crate::solver::spectrum::{self, Problem};

/// The directions in which φ(x) varies most. The model's [`scores`](Model::scores) are a row's
/// coordinates along them, and a few of them need no n × n matrix.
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
#[derive(Clone, Debug)]
#[must_use]
pub struct Pca {
    kernel: Kernel,
    components: Option<usize>,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    seed: u64,
}

impl Pca {
    /// Every component whose variance is not 0.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, components: None, tolerance: None, max_iterations: None, seed: 0 }
    }

    /// Keeps this many components, or one for each row if there are fewer rows. Those with no
    /// variance score 0.
    pub fn components(self, components: usize) -> Self {
        Self { components: Some(components), ..self }
    }

    /// The residual that each eigenvector must reach, relative to the largest eigenvalue.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The most passes over the kernel matrix: 500 unless set.
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// Seeds the starting vectors, which move the result only within the tolerance.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Fits a model to the data's rows. Any target is ignored.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        ensure!(self.components != Some(0), "at least one component must be kept");
        check_stopping(self.tolerance, self.max_iterations)?;
        let training = Training::new(&self.kernel, data, context)?.shifted(true);
        let (n, weights) = (training.len(), training.weights.as_deref());
        let problem = Problem {
            formula: &training.formula,
            rows: training.rows.clone(),
            range: training.range,
            weights,
            count: self.components.unwrap_or(n).min(n),
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            seed: self.seed,
        };
        let (spectrum, mut report) = spectrum::solve(&training.engine, &problem, training.budget)?;

        if spectrum
            .values
            .iter()
            .any(|&value| value < -spectrum.noise.max(1e-5 * spectrum.values[0]))
        {
            report.warnings.push(
                "the kernel is indefinite on these rows; its negative eigenvalues count as 0"
                    .into(),
            );
        }
        let positive = spectrum.values.iter().take_while(|&&value| value > spectrum.noise).count();
        let count = if self.components.is_some() { problem.count } else { positive.max(1) };
        let values: Vec<f64> =
            (0..count).map(|j| if j < positive { spectrum.values[j] } else { 0.0 }).collect();
        // Each direction has unit length in feature space, and its largest coefficient is positive.
        let mut largest = vec![0.0_f64; positive];
        for (j, &value) in
            (0..n).flat_map(|i| spectrum.coefficients[i][..positive].iter().enumerate())
        {
            largest[j] = if value.abs() > largest[j].abs() { value } else { largest[j] };
        }
        let scales = Vec::from_iter(
            largest.iter().zip(&values).map(|(top, value)| top.signum() / value.sqrt()),
        );
        let scaled = |row: &[f64], j: usize| scales.get(j).map_or(0.0, |scale| row[j] * scale);
        let task = format!("keeping {count} components of {n} rows");
        training.budget.spend(8.0 * n as f64 * count as f64, &task)?;
        let total = weights.map_or(n as f64, |weights| weights.iter().sum());
        let spreads = vec![(values[0] / total).sqrt(); count];
        let terms = Terms::new(
            (0..n).collect(),
            Array::from_fn(n, count, |i, j| scaled(&spectrum.coefficients[i], j)),
            (0..count).map(|j| -scaled(&spectrum.means, j)).collect(),
        );
        let expansion = training.expansion(terms, &spreads)?;
        Ok(Model {
            classes: None,
            ..Model::new(
                Body::Expansion(Method::Pca { eigenvalues: values }, expansion),
                data,
                report,
            )
        })
    }
}
