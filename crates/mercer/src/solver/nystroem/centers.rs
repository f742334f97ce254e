//! Choosing the centers.

use super::Problem;
use crate::data::{Array, Precision};
use crate::engine::{Engine, Real};
use crate::error::Result;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};

/// The rows drawn for each center that is wanted. With 1 the centers are uniform, and so nearly
/// dependent that everything needs float64.
pub const CANDIDATES: usize = 2;

/// The degrees of freedom, for each center, that may be given up to stay in float32.
const MAX_FORGONE: f64 = 0.02;

/// Rows that are independent in feature space, to the working precision.
pub struct Centers<E: Engine> {
    /// Their positions among the candidates, in the order of their choice.
    pub positions: Vec<usize>,
    /// L.
    pub lower: E::Mat<f64>,
}

/// The memory that choosing `count` centers takes.
pub fn bytes(count: usize, precision: Precision) -> f64 {
    let column = CANDIDATES * (count + 2 * PROPOSALS.min(count)) * precision.bytes() + 8 * count;
    column as f64 * count as f64
}

impl<E: Engine> Centers<E> {
    /// The pivots of randomly pivoted Cholesky. A row that the centers already span is never a
    /// pivot, so K(Z, Z) needs no jitter, and there are fewer centers than were wanted only when
    /// they span all the candidates. `None` if rounding in `T` has failed. `alpha` is the least weight
    /// of the penalty against the loss's curvature.
    pub fn choose<T: Real>(engine: &E, problem: &Problem, alpha: f64) -> Result<Option<Self>> {
        let (formula, candidates, count) = (problem.formula, &problem.candidates, problem.count());
        let (weights, seed) = (problem.weights.as_deref(), problem.settings.seed);
        let k = engine.operator::<T>(formula, candidates.clone())?;
        let mut pivoted =
            PivotedCholesky::<E, T>::new(engine, formula, candidates, weights, count, seed)?;
        // What further centers would add to the model's degrees of freedom is at most the remaining
        // trace over α. The best prefix of the pivots is that which forgoes least.
        let weight = weights.map_or(candidates.len() as f64, |weights| weights.iter().sum());
        let (mut best, mut least) = (0, f64::INFINITY);
        let suffice = |centers: usize, forgone: f64| {
            T::PRECISION == Precision::Single
                && candidates.len() < problem.rows
                && 2 * centers >= count
                && forgone <= MAX_FORGONE * centers as f64
        };
        while pivoted.grow(&k)? > 0 {
            let forgone = pivoted.remaining_with_noise() / weight * problem.rows as f64 / alpha;
            if forgone < least {
                (best, least) = (pivoted.pivots.len(), forgone);
            } else if suffice(best, least) {
                // Rounding errors have begun to grow, and they grow fast.
                break;
            }
            let done = pivoted.pivots.len() as f64 / count as f64;
            engine.report("choosing the centers", done * done)?;
        }
        let mut positions = pivoted.pivots.clone();
        if positions.is_empty() {
            // The kernel is 0 on every candidate, so any of them stands for f = 0.
            let lower = engine.upload(&Array::from(vec![1.0]))?;
            return Ok(Some(Self { positions: vec![0], lower }));
        }
        if T::PRECISION == Precision::Double {
            let lower = engine.convert(&engine.select_rows(&pivoted.factor, &positions)?)?;
            return Ok(Some(Self { positions, lower }));
        }
        // In float32, centers run out before those that float64 could still tell apart.
        if positions.len() < count {
            if !suffice(best, least) {
                return Ok(None);
            }
            positions.truncate(best);
        }
        drop((pivoted, k));
        let centers = candidates.select(positions.iter().copied());
        let exact = engine.operator::<f64>(formula, centers.clone())?;
        let mut lower = engine.block(&exact, &centers)?;
        Ok(engine.cholesky(&mut lower)?.then_some(Self { positions, lower }))
    }
}
