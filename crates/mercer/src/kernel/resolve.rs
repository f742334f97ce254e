//! From a kernel as written to a checked formula.

use std::sync::Arc;

use super::definition::{Base, Leaf};
use super::{Atom, Formula, Gamma, Kernel, Profile, Statistic, Tree};
use crate::data::{Matrix, Moments};
use crate::error::{Error, Result, ensure};

/// Deeper expressions could not be read back from a model file.
const MAX_DEPTH: usize = 32;
const MAX_LEAVES: usize = 128;
const MAX_DEGREE: u32 = 1000;
/// A leaf with length scales keeps a factor for every feature, however sparse the rows are.
const MAX_FACTORS: usize = 50_000_000;

impl Kernel {
    /// This kernel with every γ a number, taken from the rows where a rule asks for that.
    pub(crate) fn resolve(&self, rows: &Matrix, weights: Option<&[f64]>) -> Result<Self> {
        self.resolve_with(rows.columns(), |leaf| leaf.moments(rows, weights))
    }

    /// The mean and deviation of the entries, for each γ that is `Scale`.
    pub(crate) fn entry_moments(
        &self,
        rows: &Matrix,
        weights: Option<&[f64]>,
    ) -> Result<Vec<Moments>> {
        let weight = weights.map_or(rows.rows() as f64, |weights| weights.iter().sum());
        let mut all = Vec::new();
        self.resolve_with(rows.columns(), |leaf| {
            let (mean, variance) = leaf.moments(rows, weights)?;
            all.push(Moments { weight, mean, deviation: variance.sqrt() });
            Ok((mean, variance))
        })?;
        Ok(all)
    }

    /// Like [`resolve`](Self::resolve), from the [`entry_moments`](Self::entry_moments) of all the rows.
    pub(crate) fn resolve_by(&self, features: usize, entry_moments: &[Moments]) -> Result<Self> {
        let mut moments = entry_moments.iter().map(|entry| (entry.mean, entry.deviation.powi(2)));
        self.resolve_with(features, |_| Ok(moments.next().unwrap_or_default()))
    }

    fn resolve_with(
        &self,
        features: usize,
        mut moments: impl FnMut(&Leaf) -> Result<(f64, f64)>,
    ) -> Result<Self> {
        check_shape(&self.0, features)?;
        let resolve_leaf = &mut |leaf: &Leaf| {
            let mut resolved = leaf.clone();
            if let Some(gamma) = resolved.base.gamma_mut() {
                *gamma = Gamma::Value(match *gamma {
                    Gamma::Value(value) => value,
                    Gamma::Auto => 1.0 / features as f64,
                    Gamma::Scale => {
                        let (mean, variance) = moments(leaf)?;
                        if !variance.is_finite() {
                            return Err(Error::overflow());
                        }
                        // For constant data, the variance is only the rounding error of the mean.
                        let varies = variance.is_normal()
                            && variance.sqrt() > 64.0 * f64::EPSILON * mean.abs();
                        if varies { 1.0 / (features as f64 * variance) } else { 1.0 }
                    }
                });
            }
            Ok(resolved)
        };
        self.0.try_map(resolve_leaf).map(Self)
    }

    /// The first γ in a resolved kernel, if it has any.
    pub(crate) fn gamma(&self) -> Option<f64> {
        self.0.leaves().into_iter().find_map(|leaf| match { leaf.base }.gamma_mut() {
            Some(&mut Gamma::Value(value)) => Some(value),
            Some(Gamma::Scale | Gamma::Auto) | None => None,
        })
    }

    /// Sets every γ.
    pub(crate) fn set_gamma(&mut self, value: f64) {
        let gammas = self.0.leaves_mut().into_iter().filter_map(|leaf| leaf.base.gamma_mut());
        gammas.for_each(|gamma| *gamma = Gamma::Value(value));
    }

    /// The formula of a resolved kernel, for rows of this many features.
    pub(crate) fn formula(&self, features: usize) -> Result<Formula> {
        check_shape(&self.0, features)?;
        if *self == Self::precomputed() {
            return Ok(Formula::Precomputed);
        }
        let signal = without_noise(self.0.try_map(&mut |leaf| leaf.atom(features))?);
        let profile = Profile::Power { gamma: 0.0, coef0: 0.0, degree: 1 };
        let zero = Tree::Leaf(Atom { statistic: Statistic::Dot, profile, factors: None });
        Ok(Formula::Computed(signal.unwrap_or(zero)))
    }
}

/// The tree without the leaves that are 0 between distinct observations, unless nothing is left.
fn without_noise(tree: Tree<Option<Atom>>) -> Option<Tree<Atom>> {
    match tree {
        Tree::Leaf(atom) => atom.map(Tree::Leaf),
        Tree::Scaled(scale, tree) => Some(Tree::Scaled(scale, Box::new(without_noise(*tree)?))),
        Tree::Product(factors) => {
            factors.into_iter().map(without_noise).collect::<Option<_>>().map(Tree::Product)
        }
        Tree::Sum(terms) => {
            let mut terms = Vec::from_iter(terms.into_iter().filter_map(without_noise));
            if terms.len() > 1 { Some(Tree::Sum(terms)) } else { terms.pop() }
        }
    }
}

fn check_shape(tree: &Tree<Leaf>, features: usize) -> Result<()> {
    fn check(tree: &Tree<Leaf>, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_DEPTH, "a kernel may be nested at most {MAX_DEPTH} deep");
        match tree {
            Tree::Leaf(_) => {}
            Tree::Scaled(scale, _) => {
                ensure!(
                    scale.is_finite() && *scale > 0.0,
                    "a kernel's factor must be positive, not {scale}"
                );
            }
            Tree::Sum(trees) | Tree::Product(trees) => {
                ensure!(!trees.is_empty(), "a sum or product of kernels is empty");
            }
        }
        tree.children().iter().try_for_each(|child| check(child, depth + 1))
    }
    check(tree, 0)?;
    let leaves = tree.leaves();
    ensure!(leaves.len() <= MAX_LEAVES, "a kernel may combine at most {MAX_LEAVES} named kernels");
    let scalings: usize = leaves.iter().map(|leaf| leaf.length_scales.len()).sum();
    ensure!(
        scalings.saturating_mul(features) <= MAX_FACTORS,
        "a kernel may have at most {MAX_FACTORS} length scales, and this one needs {scalings} × {features}"
    );
    Ok(())
}

impl Base {
    fn gamma_mut(&mut self) -> Option<&mut Gamma> {
        match self {
            Self::Polynomial { gamma, .. }
            | Self::Rbf { gamma }
            | Self::Laplacian { gamma }
            | Self::Matern { gamma, .. }
            | Self::Sigmoid { gamma, .. }
            | Self::Chi2 { gamma }
            | Self::RationalQuadratic { gamma, .. } => Some(gamma),
            // The periodic kernel's γ has no units, so no rule or search over distances applies to it.
            Self::Periodic { .. } => None,
            Self::Linear
            | Self::Cosine
            | Self::Tanimoto
            | Self::Precomputed
            | Self::Constant
            | Self::White => None,
        }
    }
}

impl Leaf {
    /// White noise has no atom.
    pub(super) fn atom(&self, features: usize) -> Result<Option<Atom>> {
        let number = |gamma| match gamma {
            Gamma::Value(value) if value.is_finite() && value >= 0.0 => Ok(value),
            Gamma::Value(_) | Gamma::Scale | Gamma::Auto => Err(Error::Invalid(format!(
                "gamma must be a number that is not negative, not {gamma}"
            ))),
        };
        let check_coef0 = |coef0: f64| -> Result<()> {
            ensure!(coef0.is_finite(), "coef0 must be finite, not {coef0}");
            Ok(())
        };
        let positive = |name: &str, value: f64| -> Result<f64> {
            ensure!(
                value.is_normal() && value > 0.0,
                "{name} must be finite and positive, not {value}"
            );
            Ok(value)
        };
        let decay = |gamma| number(gamma).map(|gamma| Profile::Decay { gamma });
        let (statistic, profile) = match self.base {
            Base::Linear => (Statistic::Dot, Profile::Identity),
            Base::Polynomial { gamma, coef0, degree } => {
                check_coef0(coef0)?;
                ensure!(degree <= MAX_DEGREE, "degree may be at most {MAX_DEGREE}, not {degree}");
                (Statistic::Dot, Profile::Power { gamma: number(gamma)?, coef0, degree })
            }
            Base::Rbf { gamma } => (Statistic::SquaredDistance, decay(gamma)?),
            Base::Laplacian { gamma } => (Statistic::Manhattan, decay(gamma)?),
            Base::Matern { gamma, smoothness } => {
                let rate = 2.0 * (smoothness.nu() * number(gamma)?).sqrt();
                (Statistic::SquaredDistance, Profile::Matern { rate, smoothness })
            }
            Base::Cosine => (Statistic::Cosine, Profile::Identity),
            Base::Sigmoid { gamma, coef0 } => {
                check_coef0(coef0)?;
                (Statistic::Dot, Profile::Tanh { gamma: number(gamma)?, coef0 })
            }
            Base::Chi2 { gamma } => (Statistic::Chi2, decay(gamma)?),
            Base::Tanimoto => (Statistic::Tanimoto, Profile::Identity),
            Base::RationalQuadratic { gamma, alpha } => {
                let (gamma, alpha) = (number(gamma)?, positive("alpha", alpha)?);
                (Statistic::SquaredDistance, Profile::RationalQuadratic { gamma, alpha })
            }
            Base::Periodic { gamma, period } => {
                let (gamma, period) = (number(gamma.into())?, positive("the period", period)?);
                (Statistic::SquaredDistance, Profile::Periodic { gamma, period })
            }
            Base::Constant => (Statistic::SquaredDistance, Profile::Decay { gamma: 0.0 }),
            Base::White => return Ok(None),
            Base::Precomputed => {
                return Err(Error::Invalid(
                    "a precomputed kernel cannot be combined with others or given length scales"
                        .into(),
                ));
            }
        };
        Ok(Some(Atom { statistic, profile, factors: self.factors(features)? }))
    }

    fn moments(&self, rows: &Matrix, weights: Option<&[f64]>) -> Result<(f64, f64)> {
        let factors = self.factors(rows.columns())?;
        let largest = rows.largest()
            * factors.as_deref().map_or(1.0, |all| all.iter().copied().fold(0.0, f64::max));
        if largest > 0.0 && largest < 1e-150 {
            let cause = "the features are so small that their variance underflows; scale them";
            return Err(Error::Numerical(cause.into()));
        }
        Ok(moments(rows, weights, factors.as_deref()))
    }

    /// What each feature is multiplied by: the reciprocal of its length scales.
    fn factors(&self, features: usize) -> Result<Option<Arc<[f64]>>> {
        if self.length_scales.is_empty() {
            return Ok(None);
        }
        let mut factors = vec![1.0; features];
        for scales in &self.length_scales {
            ensure!(
                scales.len() == features || scales.len() == 1,
                "there are {features} features but {} length scales",
                scales.len()
            );
            for (factor, &scale) in factors.iter_mut().zip(scales.iter().cycle()) {
                ensure!(
                    scale.is_normal() && scale > 0.0,
                    "length scales must be positive, not {scale}"
                );
                *factor /= scale;
            }
        }
        Ok(Some(factors.into()))
    }
}

/// The weighted mean and variance of all entries, in two passes so that an offset costs no digits.
fn moments(rows: &Matrix, weights: Option<&[f64]>, factors: Option<&[f64]>) -> (f64, f64) {
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let present = || (0..rows.rows()).filter(|&row| weight(row) > 0.0);
    let entries = present().map(weight).sum::<f64>() * rows.columns() as f64;
    let average = |term: &dyn Fn(usize) -> f64| {
        present().map(|row| weight(row) * term(row)).sum::<f64>() / entries
    };
    let sum = |row: usize, power: fn(f64) -> f64, center: f64| {
        let row = rows.row(row);
        let mut total = (rows.columns() - row.values.len()) as f64 * power(-center);
        row.for_each(|j, value| total += power(value * factors.map_or(1.0, |f| f[j]) - center));
        total
    };
    let mean = average(&|row| sum(row, |v| v, 0.0));
    (mean, average(&|row| sum(row, |v| v * v, mean)))
}
