//! The losses of support vector machines, as sums of smoothed hinges.
//!
//! A hinge is max(0, r), where r is linear in the score. Smoothing it over a band of width μ around 0
//! makes its slope u = clamp(r/μ + ½, 0, 1). That slope is also a feasible dual variable, which adds
//! max(0, r) − u·r to the duality gap.

use serde::{Deserialize, Serialize};

/// The folds from which a classifier learns its probabilities.
pub const FOLDS: usize = 5;
/// The bins of held-out scores for each class, which cover −4 to 4.
pub const BINS: usize = 128;
/// The step lengths that one request tries.
pub const LENGTHS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HingeLoss {
    /// Classification, with a positive score for the first of these classes.
    Pair(usize, usize),
    /// Regression, with this ε.
    Tube(f64),
    OneClass,
}

/// One support vector machine's problem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub loss: HingeLoss,
    /// A fold of the rows that it leaves out, and the seed of the folds.
    pub held_out: Option<(usize, u64)>,
}

/// A machine in a request.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Smoothed {
    pub machine: Machine,
    /// The column of its function.
    pub column: usize,
    /// μ.
    pub width: f64,
    /// The share of μ that is about to go. The gradient then gets the change that this causes, to
    /// first order.
    pub narrowing: f64,
    /// How far the function has moved along the last line that was asked about. It only saves time.
    pub moved: f64,
    /// The step lengths between which a line search has found the minimum, once it has.
    pub bracket: Option<(f64, f64)>,
}

/// What is summed for each machine. The second half of the functions are directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HingeSum {
    /// The gradient. `ones` has each machine's [`Totals`].
    Gradient,
    /// The Hessian times the direction.
    Hessian,
    /// The slope along the direction, at each of the [`lengths`](Smoothed::lengths).
    Line,
    /// For the rows that are left out, each class and bin of the score: the weight, and the weighted
    /// score.
    Histogram,
}

/// The derivative in the intercept, the true loss, the loss's part of the duality gap, and the number
/// of rows in the band.
pub type Totals = [f64; 4];

impl HingeLoss {
    pub fn has(self, target: f64) -> bool {
        match self {
            Self::Pair(first, second) => [first, second].contains(&(target as usize)),
            Self::Tube(_) | Self::OneClass => true,
        }
    }

    /// For each of a row's hinges: r, and its derivative in the score.
    #[inline]
    pub fn hinges(self, target: f64, score: f64) -> impl Iterator<Item = (f64, f64)> {
        let (first, second) = match self {
            Self::Pair(first, _) if target as usize == first => ((1.0 - score, -1.0), None),
            Self::Pair(..) => ((1.0 + score, 1.0), None),
            Self::Tube(epsilon) => {
                ((target - score - epsilon, -1.0), Some((score - target - epsilon, 1.0)))
            }
            Self::OneClass => ((-score, -1.0), None),
        };
        [first].into_iter().chain(second)
    }
}

impl Smoothed {
    /// The step lengths to try: four to an octave up to 4, and then evenly spaced in the bracket.
    pub fn lengths(&self) -> [f64; LENGTHS] {
        std::array::from_fn(|at| match (self.bracket, at as f64, (LENGTHS - 1) as f64) {
            (Some((short, long)), at, last) => short + (long - short) * at / last,
            (None, 0.0, _) => 0.0,
            (None, at, last) => (2.0 + (at - last) / 4.0).exp2(),
        })
    }

    /// u.
    #[inline]
    pub fn slope(&self, r: f64) -> f64 {
        (r * self.width.recip() + 0.5).clamp(0.0, 1.0)
    }

    #[inline]
    pub fn is_in_band(&self, r: f64) -> bool {
        r.abs() < self.width / 2.0
    }

    /// The second derivative of a row's loss.
    pub fn curvature(&self, target: f64, score: f64) -> f64 {
        let hinges = self.machine.loss.hinges(target, score);
        hinges.filter(|&(r, _)| self.is_in_band(r)).count() as f64 / self.width
    }
}
