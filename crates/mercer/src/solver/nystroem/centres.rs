//! Choosing the centres.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::data::Precision;
use crate::engine::{Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};

/// The rows drawn for each centre that is wanted. With 1 the centres are uniform, and so nearly
/// dependent that everything needs float64.
const CANDIDATES: usize = 2;

/// Rows that are independent in feature space, to the working precision.
pub struct Centres<E: Engine> {
    /// Their positions among the rows.
    pub positions: Vec<usize>,
    /// L.
    pub lower: E::Mat<f64>,
}

impl<E: Engine> Centres<E> {
    /// The memory that choosing `count` centres takes.
    pub fn bytes<T: Real>(count: usize) -> f64 {
        CANDIDATES as f64
            * ((count + 2 * PROPOSALS.min(count)) * size_of::<T>()) as f64
            * count as f64
            + 8.0 * (count as f64).powi(2)
    }

    /// Up to `count` pivots of randomly pivoted Cholesky, on a uniform sample of the rows. A row
    /// that the centres already span is never a pivot, so K(Z, Z) needs no jitter, and there are
    /// fewer centres only when they span the whole sample. Nothing if rounding in `T` has failed.
    pub fn choose<T: Real>(
        engine: &E,
        formula: &Formula,
        rows: &Rows,
        weights: Option<&[f64]>,
        count: usize,
        seed: u64,
    ) -> Result<Option<Self>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let drawn =
            rand::seq::index::sample(&mut random, rows.len(), rows.len().min(CANDIDATES * count))
                .into_vec();
        let (sample, weights) = (
            rows.select(drawn.iter().copied()),
            weights.map(|all| Vec::from_iter(drawn.iter().map(|&row| all[row]))),
        );
        let k = engine.operator::<T>(formula, sample.clone())?;
        let mut pivoted = PivotedCholesky::<E, T>::new(
            engine,
            formula,
            &sample,
            weights.as_deref(),
            count,
            seed,
        )?;
        while pivoted.grow(&k)? > 0 {
            engine.report(
                "choosing the centres",
                (pivoted.pivots.len() as f64 / count as f64).powi(2),
            )?;
        }
        let positions: Vec<usize> = pivoted.pivots.iter().map(|&pivot| drawn[pivot]).collect();
        if T::PRECISION == Precision::Double {
            return Ok(Some(Self {
                lower: engine.convert(&engine.select_rows(&pivoted.factor, &pivoted.pivots)?)?,
                positions,
            }));
        }
        drop((pivoted, k));
        let centres = rows.select(positions.iter().copied());
        let mut lower =
            engine.block(&engine.operator::<f64>(formula, centres.clone())?, &centres)?;
        Ok((engine.cholesky(&mut lower)?).then_some(Self { positions, lower }))
    }
}
