//! Fits kernel principal component analysis.

use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset};
use crate::error::Result;
use crate::model::fitted::{Method, Model, Terms};
use crate::model::params::Pca;
use crate::solver::spectrum::{self, Problem};

impl Pca {
    /// Fits a model to the data's rows. Any target is ignored.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.validate()?;
        let training = Training::new(&self.kernel, data, context)?.shifted(true);
        let (n, weights) = (training.len(), training.weights.as_deref());
        let problem = Problem {
            formula: &training.formula,
            rows: training.rows.clone(),
            range: training.range,
            weights,
            count: self.components.unwrap_or(n).min(n),
            tolerance: self.options.tolerance,
            max_iterations: self.options.max_iterations,
            seed: self.options.seed,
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
        Ok(Model::of_expansion(Method::Pca { eigenvalues: values }, expansion, data, report))
    }
}
