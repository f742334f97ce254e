//! A checked kernel, ready for an engine.

use std::sync::Arc;

use super::{Profile, Statistic, Tree};
use crate::data::{Matrix, Precision, Row};
use crate::error::{Error, Result, ensure};

#[derive(Clone, Debug)]
pub enum Formula {
    /// k(x, z) is the entry of row x in the column that bears z's row number.
    Precomputed,
    Computed(Tree<Atom>),
}

/// One leaf of a formula: profile(statistic(x ∘ factors, z ∘ factors)).
#[derive(Clone, Debug)]
pub struct Atom {
    pub statistic: Statistic,
    pub profile: Profile,
    pub factors: Option<Arc<[f64]>>,
}

impl Atom {
    /// A statistic with no profile.
    pub fn bare(statistic: Statistic, factors: Option<Arc<[f64]>>) -> Self {
        Self { statistic, profile: Profile::Identity, factors }
    }

    pub fn statistic_of(&self, x: Row, z: Row) -> f64 {
        self.statistic.of(x, z, self.factors.as_deref())
    }

    /// What a feature is multiplied by.
    #[inline(always)]
    pub fn factor(&self, feature: usize) -> f64 {
        self.factors.as_ref().and_then(|factors| factors.get(feature).copied()).unwrap_or(1.0)
    }

    pub fn is_linear(&self) -> bool {
        (self.statistic, self.profile) == (Statistic::Dot, Profile::Identity)
    }

    /// Bounds on the sums behind the statistic, and on the value, for rows like these.
    fn bounds(&self, rows: &Matrix) -> (f64, f64) {
        let factor =
            self.factors.as_ref().map_or(1.0, |all| all.iter().copied().fold(0.0, f64::max));
        let sums = self.statistic.bound(factor * rows.largest(), rows.columns() as f64);
        let value = match self.statistic {
            Statistic::Tanimoto => 1.0,
            Statistic::Dot
            | Statistic::Cosine
            | Statistic::SquaredDistance
            | Statistic::Manhattan
            | Statistic::Chi2 => self.profile.bound(sums),
        };
        (sums, value)
    }
}

impl From<Atom> for Formula {
    fn from(atom: Atom) -> Self {
        Self::Computed(Tree::Leaf(atom))
    }
}

impl Formula {
    pub fn atoms(&self) -> Vec<&Atom> {
        match self {
            Self::Precomputed => Vec::new(),
            Self::Computed(tree) => tree.leaves(),
        }
    }

    pub fn is_stationary(&self) -> bool {
        matches!(self, Self::Computed(tree) if tree.is_stationary())
    }

    pub fn is_precomputed(&self) -> bool {
        matches!(self, Self::Precomputed)
    }

    /// Whether the formula is known not to be a Mercer kernel. A precomputed matrix may be either.
    pub fn is_indefinite(&self) -> bool {
        self.atoms().iter().any(|atom| match atom.profile {
            Profile::Tanh { .. } => true,
            Profile::Power { coef0, degree, .. } => coef0 < 0.0 && degree > 0,
            Profile::Identity
            | Profile::Decay { .. }
            | Profile::Matern { .. }
            | Profile::RationalQuadratic { .. }
            | Profile::Periodic { .. } => false,
        })
    }

    /// Checks that the kernel is defined on these rows. Returns the lowest precision whose range
    /// holds its values on them, and sums of those values.
    pub fn check_rows(&self, rows: &Matrix) -> Result<Precision> {
        let mut magnitudes = vec![rows.largest()];
        if let Self::Computed(tree) = self {
            if tree.leaves().iter().all(|atom| atom.statistic.normalizes_rows()) {
                magnitudes.clear();
            }
            for atom in tree.leaves() {
                ensure!(
                    atom.statistic.allows_negatives() || !rows.has_negatives(),
                    "the chi2 kernel needs features that are not negative"
                );
                let (sums, value) = atom.bounds(rows);
                magnitudes.extend([sums, value, atom.profile.gain(), sums * atom.profile.gain()]);
            }
            let mut nodes = vec![tree];
            while let Some(node) = nodes.pop() {
                magnitudes.push(node.evaluate(&|atom| atom.bounds(rows).1));
                nodes.extend(node.children());
            }
        }
        if !magnitudes.iter().all(|&magnitude| magnitude < 1e300) {
            return Err(Error::overflow());
        }
        let narrow = |&magnitude: &f64| magnitude == 0.0 || (1e-18..1e24).contains(&magnitude);
        // A periodic kernel does not fade with distance, so the rounding of a long distance matters.
        let is_periodic = |atom: &&Atom| matches!(atom.profile, Profile::Periodic { .. });
        let is_narrow = magnitudes.iter().all(narrow) && !self.atoms().iter().any(is_periodic);
        Ok(if is_narrow { Precision::Single } else { Precision::Double })
    }

    /// The factor and the atom, if the kernel is a multiple of the linear one.
    pub fn linear(&self) -> Option<(f64, &Atom)> {
        match self {
            Self::Computed(tree) => tree.single().filter(|(_, atom)| atom.is_linear()),
            Self::Precomputed => None,
        }
    }

    /// For a multiple of the linear kernel, what it multiplies each feature by.
    pub fn linear_factors(&self, features: usize) -> Option<Vec<f64>> {
        let (scale, atom) = self.linear()?;
        Some(
            (0..features)
                .map(|j| scale.sqrt() * atom.factors.as_ref().map_or(1.0, |factors| factors[j]))
                .collect(),
        )
    }

    /// The approximate error of a kernel value on these rows, in unit roundoffs of `precision`,
    /// relative to √(k(x, x)·k(z, z)). If the rows must first be rounded to that precision, their
    /// error is added in proportion to the kernel's slope.
    pub fn roundings(&self, rows: &Matrix, precision: Precision) -> f64 {
        let of = |atom: &&Atom| match atom.profile {
            Profile::Power { degree, .. } => 4.0 * f64::from(degree),
            Profile::Decay { .. } | Profile::Matern { .. } | Profile::RationalQuadratic { .. }
                if rows.precision() > precision =>
            {
                let scaled = atom.profile.gain() * atom.bounds(rows).0;
                // The largest distance between rows, in length scales.
                let distance = match atom.statistic {
                    Statistic::SquaredDistance => scaled.sqrt(),
                    Statistic::Dot
                    | Statistic::Cosine
                    | Statistic::Tanimoto
                    | Statistic::Manhattan
                    | Statistic::Chi2 => scaled,
                };
                4.0 + distance / 4.0
            }
            Profile::Identity
            | Profile::Tanh { .. }
            | Profile::Decay { .. }
            | Profile::Matern { .. }
            | Profile::RationalQuadratic { .. }
            | Profile::Periodic { .. } => 4.0,
        };
        2.0 + self.atoms().iter().map(of).sum::<f64>()
    }

    /// Checks that a precomputed training matrix is square and symmetric.
    pub fn check_training_rows(&self, rows: &Matrix) -> Result<Precision> {
        if self.is_precomputed() {
            let n = rows.rows();
            ensure!(
                rows.columns() == n,
                "a precomputed kernel matrix must be square, not {n} × {}",
                rows.columns()
            );
            // Loose enough for a matrix that was computed in float32 and widened.
            let slack = 1e-4 * rows.largest();
            let (gap, i, j) = rows.asymmetry();
            ensure!(
                gap <= slack,
                "a precomputed kernel matrix must be symmetric, but entries ({i}, {j}) and ({j}, {i}) differ by {gap:.3e}"
            );
        }
        self.check_rows(rows)
    }
}

impl Tree<Atom> {
    /// k(x, z).
    pub fn value(&self, x: Row, z: Row) -> f64 {
        self.evaluate(&|atom| atom.profile.value(atom.statistic_of(x, z)))
    }

    /// ln k(x, z), finite even where a radial kernel underflows. Negative values count as 0.
    pub fn log_value(&self, x: Row, z: Row) -> f64 {
        match self {
            Self::Leaf(atom) => atom.profile.log_value(atom.statistic_of(x, z)),
            _ if !self.is_radial() => self.value(x, z).max(0.0).ln(),
            Self::Scaled(scale, tree) => scale.ln() + tree.log_value(x, z),
            Self::Product(factors) => factors.iter().map(|factor| factor.log_value(x, z)).sum(),
            Self::Sum(terms) => {
                let logs: Vec<f64> = terms.iter().map(|term| term.log_value(x, z)).collect();
                let top = logs.iter().copied().fold(f64::MIN, f64::max);
                top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
            }
        }
    }

    /// ‖φ(x) − φ(z)‖² = k(x, x) − 2k(x, z) + k(z, z), rearranged where that avoids canceling.
    pub fn squared_distance(&self, x: Row, z: Row) -> f64 {
        match self {
            Self::Scaled(scale, tree) => scale * tree.squared_distance(x, z),
            Self::Sum(terms) => terms.iter().map(|term| term.squared_distance(x, z)).sum(),
            Self::Leaf(atom) if atom.is_linear() => {
                Statistic::SquaredDistance.of(x, z, atom.factors.as_deref())
            }
            Self::Leaf(_) | Self::Product(_) if self.is_radial() => {
                let peak = self.evaluate(&|_| 1.0);
                (-2.0 * peak * (self.log_value(x, z) - self.log_value(x, x)).exp_m1()).abs()
            }
            Self::Leaf(_) | Self::Product(_) => {
                (self.value(x, x) + self.value(z, z) - 2.0 * self.value(x, z)).max(0.0)
            }
        }
    }

    /// Whether the kernel depends only on x − z, and does not rise as any |xⱼ − zⱼ| grows.
    pub fn is_stationary(&self) -> bool {
        self.is_radial()
            && self.leaves().iter().all(|atom| atom.statistic.is_translation_invariant())
    }

    /// Whether every leaf is radial, so that k(x, x) is the same for all x.
    pub fn is_radial(&self) -> bool {
        match self {
            Self::Leaf(atom) => atom.profile.is_radial(),
            Self::Sum(_) | Self::Product(_) | Self::Scaled(..) => {
                self.children().iter().all(Self::is_radial)
            }
        }
    }
}
