//! Nyström's restriction of f to m ≪ n centers: f = Σ aⱼk(zⱼ, ·) + b.
//!
//! With LLᵀ = K(Z, Z), the features ψ(x) = L⁻¹K(Z, x) turn that into a linear model with weights w
//! = Lᵀa and the plain penalty ‖w‖². Solvers work on w, and meet the rows only as the sums that
//! they ask of [`Shards`], so they do not know whether those are in memory, on disk or on a
//! cluster.

mod blocks;
mod centers;
mod features;
mod hinge;
mod logistic;
mod ridge;
mod shard;
mod shards;
mod svm;

pub use self::centers::CANDIDATES;
pub use self::hinge::{FOLDS, HingeLoss, Machine};
pub use self::logistic::logistic;
pub use self::ridge::ridge;
pub use self::shard::{Part, Shard};
pub use self::shards::{Reply, Request, Shards, Sum};
pub use self::svm::{GROUP, MachineReport, svm};

use self::centers::Centers;
use self::features::Features;
use super::FitReport;
use crate::data::{Array, Precision};
use crate::engine::{Budget, Normal, Rows};
use crate::error::{Error, Result};
use crate::kernel::Formula;

/// Up to this many centers, everything is float64.
const MAX_ALWAYS_FLOAT64: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub centers: usize,
    pub intercept: bool,
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub seed: u64,
}

/// The part of a problem that needs no pass over the shards. The shards' weights average 1.
pub struct Problem<'a> {
    pub formula: &'a Formula,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    /// A uniform sample of the rows, to choose the centers from, and its weights.
    pub candidates: Rows<'a>,
    pub weights: Option<Vec<f64>>,
    /// How many rows there are.
    pub rows: usize,
    pub settings: Settings,
}

pub struct Solution {
    /// The centers' positions among the candidates.
    pub centers: Vec<usize>,
    /// A column for each function: its a, and then its b.
    pub functions: Array,
    pub report: FitReport,
}

/// What the shared steps need to know about a loss.
struct LossSettings<'a> {
    name: &'a str,
    /// The least weight of the penalty against the loss's curvature.
    alpha: f64,
    functions: usize,
    /// The memory that the solver takes beside L and a sketch.
    bytes: f64,
}

/// A solver. It returns the functions and their report, or `None` if the tiles' precision is too
/// low.
type Solve<'s, E> = &'s dyn Fn(&Features<E>) -> Result<Option<(Array, FitReport)>>;

impl Problem<'_> {
    fn count(&self) -> usize {
        self.settings.centers.min(self.rows)
    }

    /// The mean of k(x, x).
    fn mean_diagonal(&self, engine: &impl Normal) -> f64 {
        let weight = |row: usize| self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let diagonal = engine.diagonal(self.formula, &self.candidates);
        let sum: f64 = diagonal.iter().enumerate().map(|(row, k)| weight(row) * k.abs()).sum();
        sum / (0..diagonal.len()).map(weight).sum::<f64>()
    }

    /// Chooses centers and solves: in float32 if that can work, and otherwise in float64.
    fn solve<E: Normal>(
        &self,
        engine: &E,
        shards: &mut dyn Shards<E>,
        loss: LossSettings,
        budget: Budget,
        solve: Solve<E>,
    ) -> Result<Solution> {
        let (count, trace) = (self.count(), self.mean_diagonal(engine) * self.rows as f64);
        // α must be larger than the preconditioner's rounding error, which is about this.
        let single = self.range == Precision::Single
            && count > MAX_ALWAYS_FLOAT64
            && Precision::Single.roundoff() * trace < 30.0 * loss.alpha;
        let operators =
            engine.cost::<f64>(self.formula, &self.candidates.evenly_spaced(count)).bytes;
        let solving = features::bytes(count, self.rows, loss.functions) + loss.bytes;
        for precision in [Precision::Single, Precision::Double].into_iter().skip((!single).into()) {
            let budget = budget.spend(
                solving.max(centers::bytes(count, precision)) + 3.0 * operators as f64,
                &format!("{} on {count} centers", loss.name),
            )?;
            let chosen = match precision {
                Precision::Single => Centers::choose::<f32>(engine, self, loss.alpha)?,
                Precision::Double => Centers::choose::<f64>(engine, self, loss.alpha)?,
            };
            let Some(Centers { positions, lower }) = chosen else { continue };
            shards.prepare(&positions, precision, budget.left() as usize)?;
            let features = Features { engine, shards, lower, precision };
            if let Some((functions, mut report)) = solve(&features)? {
                report.reason = format!(
                    "{} centers were requested; it used {} independent centers, with kernel values in float{}",
                    self.settings.centers,
                    positions.len(),
                    8 * precision.bytes()
                );
                return Ok(Solution { centers: positions, functions, report });
            }
        }
        Err(Error::Numerical("the centers' kernel matrix is not positive semi-definite".into()))
    }
}
