//! (A + αI)⁻¹ for a stored symmetric matrix.

use crate::engine::{Algebra, Op};
use crate::error::Result;

pub enum Inverse<E: Algebra> {
    Cholesky(E::Mat<f64>),
    /// Eigenvectors, and what to multiply the component along each by.
    Spectral(E::Mat<f64>, E::Mat<f64>),
}

impl<E: Algebra> Inverse<E> {
    /// By Cholesky, unless A + αI is not positive definite.
    pub fn cholesky(engine: &E, mut matrix: E::Mat<f64>, alpha: f64) -> Result<Option<Self>> {
        engine.add_to_diagonal(&mut matrix, alpha)?;
        Ok(engine.cholesky(&mut matrix)?.then_some(Self::Cholesky(matrix)))
    }

    /// By eigenvectors, for a matrix that may be indefinite or singular. Directions in A's null
    /// space add nothing to a prediction, and are left out if α is too small to regularize them.
    /// That gives the minimum-norm least-squares solution.
    pub fn spectral(engine: &E, matrix: &E::Mat<f64>, alpha: f64) -> Result<Self> {
        let (values, vectors) = engine.eigen(matrix)?;
        let largest = values.iter().fold(0.0, |top: f64, value| top.max(value.abs()));
        let noise = 2.0 * f64::EPSILON * largest * (values.len() as f64).sqrt();
        let invert = |&value: &f64| {
            let null = value.abs() <= noise && alpha <= 1e3 * noise;
            if null || (value + alpha).abs() <= noise { 0.0 } else { (value + alpha).recip() }
        };
        Ok(Self::Spectral(
            vectors,
            engine.upload(&values.iter().map(invert).collect::<Vec<_>>().into())?,
        ))
    }

    pub fn apply(&self, engine: &E, b: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        match self {
            Self::Cholesky(lower) => {
                let mut solution = engine.convert(b)?;
                engine.solve_cholesky(lower, &mut solution)?;
                Ok(solution)
            }
            Self::Spectral(vectors, factors) => {
                let mut components = engine.product(Op::Transposed(vectors), Op::Plain(b))?;
                engine.scale_rows(&mut components, factors)?;
                engine.product(Op::Plain(vectors), Op::Plain(&components))
            }
        }
    }
}
