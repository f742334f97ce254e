//! (FFᵀ + μS⁻²)⁻¹ for a tall factor F and a diagonal S, through the Woodbury identity.

use crate::engine::{Algebra, Op, Real, Shaped};
use crate::error::Result;

pub struct LowRank<E: Algebra, T: Real> {
    /// SF, which the rest of this file calls F.
    factor: E::Mat<T>,
    /// The diagonal of S.
    scales: E::Mat<f64>,
    /// FᵀF.
    gram: E::Mat<f64>,
}

pub struct Preconditioner<'a, E: Algebra, T: Real> {
    engine: &'a E,
    low_rank: &'a LowRank<E, T>,
    /// The Cholesky factor of FᵀF + μI.
    lower: E::Mat<f64>,
}

impl<E: Algebra, T: Real> LowRank<E, T> {
    /// The memory that a factor of this shape and its preconditioner take.
    pub fn bytes(rows: usize, rank: usize) -> f64 {
        rank as f64 * (rows * size_of::<T>() + 16 * rank) as f64
    }

    pub fn new(engine: &E, mut factor: E::Mat<T>, scales: Vec<f64>) -> Result<Self> {
        let scales = engine.upload(&scales.into())?;
        engine.scale_rows(&mut factor, &scales)?;
        let mut gram = engine.zeros(factor.columns(), factor.columns())?;
        engine.add_gram(&mut gram, Op::Plain(&factor))?;
        Ok(Self { factor, scales, gram })
    }

    pub fn rank(&self) -> usize {
        self.factor.columns()
    }

    /// The least μ that works. The identity subtracts nearly equal vectors, which leaves an error
    /// of about one rounding of ‖FᵀF‖/μ.
    pub fn min_shift(&self, engine: &E) -> Result<f64> {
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
        Ok(engine.cholesky(&mut lower)?.then_some(Preconditioner { engine, low_rank: self, lower }))
    }
}

impl<E: Algebra, T: Real> Preconditioner<'_, E, T> {
    /// S(I − F(FᵀF + μI)⁻¹Fᵀ)SR, which is μ times the inverse. Conjugate gradients ignore that.
    pub fn apply(&self, residual: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        let (engine, LowRank { factor, scales, .. }) = (self.engine, self.low_rank);
        let mut scaled: E::Mat<f64> = engine.convert(residual)?;
        engine.scale_rows(&mut scaled, scales)?;
        let components =
            engine.product(Op::Transposed(factor), Op::Plain(&engine.convert(&scaled)?))?;
        let mut components = engine.convert(&components)?;
        engine.solve_cholesky(&self.lower, &mut components)?;
        let explained =
            engine.product(Op::Plain(factor), Op::Plain(&engine.convert(&components)?))?;
        let mut rest = engine.convert(&explained)?;
        engine.combine(&mut rest, &scaled, |_| (-1.0, 1.0))?;
        engine.scale_rows(&mut rest, scales)?;
        Ok(rest)
    }
}
