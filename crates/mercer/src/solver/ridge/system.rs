//! The dual system (ΠDKDΠ + αI)u = ΠDy for a group of targets, where a = Du.

use super::{Problem, Solution};
use crate::data::Array;
use crate::engine::{Engine, Real, Shaped};
use crate::error::Result;
use crate::solver::row_weights::RowWeights;

pub struct System<'a, E: Engine> {
    pub engine: &'a E,
    pub row_weights: &'a RowWeights<'a, E>,
    columns: Vec<usize>,
    pub alphas: Vec<f64>,
    /// Dy.
    targets: E::Mat<f64>,
    /// The norms that residuals are relative to.
    pub norms: Vec<f64>,
}

/// A candidate solution, and what is known of its error.
pub struct Estimate<E: Engine> {
    pub u: E::Mat<f64>,
    /// Ka.
    pub fitted: E::Mat<f64>,
    /// For each target, the norm of what rounded tiles have put into the residual. It is noise,
    /// unrelated to the rest, so the two add as squares.
    pub rounding: Vec<f64>,
    pub residual: E::Mat<f64>,
    intercepts: Vec<f64>,
    /// The worst target's relative residual, rounding included.
    pub error: f64,
}

impl<'a, E: Engine> System<'a, E> {
    pub fn new(
        engine: &'a E,
        problem: &Problem,
        row_weights: &'a RowWeights<'a, E>,
        columns: Vec<usize>,
    ) -> Result<Self> {
        let mut targets =
            engine.upload(&Array::from_fn(problem.len(), columns.len(), |i, j| {
                problem.targets[i][columns[j]]
            }))?;
        row_weights.apply_weights(&mut targets)?;
        let norms = engine
            .column_norms(&targets)?
            .into_iter()
            .map(|norm| if norm > 0.0 { norm } else { 1.0 })
            .collect();
        let alphas = columns.iter().map(|&column| problem.alphas[column]).collect();
        Ok(Self { engine, row_weights, columns, alphas, targets, norms })
    }

    /// The system's matrix, with α no less than `floor`, times U.
    pub fn apply<T: Real>(
        &self,
        k: &E::Operator<'_, T>,
        floor: f64,
        u: &E::Mat<f64>,
    ) -> Result<E::Mat<f64>> {
        let mut image =
            self.row_weights.transformed_product(u, |a| self.engine.apply_symmetric(k, a))?;
        self.engine.combine(&mut image, u, |j| (1.0, self.alphas[j].max(floor)))?;
        Ok(image)
    }

    pub fn start(&self) -> Result<Estimate<E>> {
        let zeros = || self.engine.zeros(self.targets.rows(), self.targets.columns());
        self.estimate(zeros()?, zeros()?, vec![0.0; self.columns.len()])
    }

    /// Measures the residual of u with the float64 kernel.
    pub fn check(&self, exact: &E::Operator<'_, f64>, mut u: E::Mat<f64>) -> Result<Estimate<E>> {
        self.row_weights.center(&mut u)?;
        let fitted = self.engine.apply_symmetric(exact, &self.row_weights.weighted(&u)?)?;
        self.estimate(u, fitted, vec![0.0; self.columns.len()])
    }

    pub fn estimate(
        &self,
        u: E::Mat<f64>,
        fitted: E::Mat<f64>,
        rounding: Vec<f64>,
    ) -> Result<Estimate<E>> {
        let mut residual = self.row_weights.weighted(&fitted)?;
        self.engine.combine(&mut residual, &self.targets, |_| (-1.0, 1.0))?;
        self.engine.combine(&mut residual, &u, |j| (1.0, -self.alphas[j]))?;
        let intercepts = self
            .row_weights
            .center(&mut residual)?
            .unwrap_or_else(|| vec![0.0; self.columns.len()]);
        let norms = self.engine.column_norms(&residual)?;
        let errors = (0..norms.len()).map(|j| norms[j].hypot(rounding[j]) / self.norms[j]);
        let error = errors.fold(
            0.0,
            |worst: f64, error| if error.is_nan() { f64::INFINITY } else { worst.max(error) },
        );
        Ok(Estimate { u, fitted, rounding, residual, intercepts, error })
    }

    /// Writes this group's columns of the solution.
    pub fn write_solution(&self, estimate: &Estimate<E>, solution: &mut Solution) -> Result<()> {
        let coefficients = self.engine.download(&self.row_weights.weighted(&estimate.u)?)?;
        for (j, &column) in self.columns.iter().enumerate() {
            (0..coefficients.rows())
                .for_each(|i| solution.coefficients[i][column] = coefficients[i][j]);
            solution.intercepts[column] = estimate.intercepts[j];
        }
        Ok(())
    }
}
