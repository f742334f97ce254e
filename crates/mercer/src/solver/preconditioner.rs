//! (FFᵀ + μI)⁻¹ for a tall factor F, through the Woodbury identity.

use crate::engine::{Algebra, Op, Real, Shaped};
use crate::error::Result;

pub struct LowRank<E: Algebra, T: Real> {
    factor: E::Mat<T>,
    /// FᵀF.
    gram: E::Mat<f64>,
}

pub struct Preconditioner<'a, E: Algebra, T: Real> {
    engine: &'a E,
    factor: &'a E::Mat<T>,
    /// The Cholesky factor of FᵀF + μI.
    lower: E::Mat<f64>,
}

impl<E: Algebra, T: Real> LowRank<E, T> {
    /// The memory that a factor of this shape and its preconditioner take.
    pub fn bytes(rows: usize, rank: usize) -> f64 {
        rank as f64 * (rows * size_of::<T>() + 16 * rank) as f64
    }

    pub fn new(engine: &E, factor: E::Mat<T>) -> Result<Self> {
        let mut gram = engine.zeros(factor.columns(), factor.columns())?;
        engine.add_gram(&mut gram, Op::Plain(&factor))?;
        Ok(Self { factor, gram })
    }

    pub fn rank(&self) -> usize {
        self.factor.columns()
    }

    /// The least μ that works. The identity subtracts nearly equal vectors, which leaves an error
    /// of about one rounding of ‖FᵀF‖/μ.
    pub fn least_shift(&self, engine: &E) -> Result<f64> {
        let norm = (2.0 * engine.column_dots(&self.gram, &self.gram)?.iter().sum::<f64>()).sqrt();
        Ok(4.0 * T::PRECISION.roundoff() * norm)
    }

    /// The preconditioner for one μ, unless rounding has left FᵀF + μI indefinite.
    pub fn shifted<'a>(
        &'a self,
        engine: &'a E,
        shift: f64,
    ) -> Result<Option<Preconditioner<'a, E, T>>> {
        let mut lower = engine.convert(&self.gram)?;
        engine.add_to_diagonal(&mut lower, shift)?;
        Ok(engine.cholesky(&mut lower)?.then_some(Preconditioner {
            engine,
            factor: &self.factor,
            lower,
        }))
    }
}

impl<E: Algebra, T: Real> Preconditioner<'_, E, T> {
    /// R − F(FᵀF + μI)⁻¹FᵀR, which is μ times the inverse. Conjugate gradients ignore the factor.
    pub fn apply(&self, residual: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        let engine = self.engine;
        let components =
            engine.product(Op::Transposed(self.factor), Op::Plain(&engine.convert(residual)?))?;
        let mut components = engine.convert(&components)?;
        engine.solve_cholesky(&self.lower, &mut components)?;
        let explained =
            engine.product(Op::Plain(self.factor), Op::Plain(&engine.convert(&components)?))?;
        let mut rest = engine.convert(&explained)?;
        engine.combine(&mut rest, residual, |_| (-1.0, 1.0))?;
        Ok(rest)
    }
}
