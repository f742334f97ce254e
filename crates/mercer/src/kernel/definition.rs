//! The kernels that users write, and their algebra.

use std::fmt;
use std::ops::{Add, Mul};

use serde::{Deserialize, Serialize};

use super::Tree;

/// A kernel k(x, z): a named one, or sums, products and positive multiples of them.
///
/// Parameters are checked when the kernel is used.
///
/// ```
/// use mercer::{Gamma, Kernel};
///
/// let kernel = 2.0 * Kernel::rbf(Gamma::Scale).length_scales(&[1.0, 5.0]) + Kernel::linear();
/// assert_eq!(kernel.to_string(), "2 * rbf(gamma=scale, length_scales=[1.0, 5.0]) + linear");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel(pub(super) Tree<Leaf>);

/// A kernel's γ: a number, or a rule that takes it from the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gamma {
    /// 1 / (d · the variance of all entries), counting the rows' weights; 1 if they do not vary.
    Scale,
    /// 1 / d, for d features.
    Auto,
    /// This number, which may not be negative.
    #[serde(untagged)]
    Value(f64),
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

/// The Matérn kernel's ν.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Smoothness {
    /// ν = ½: e⁻ʳ.
    Half,
    /// ν = 3⁄2: (1 + r) e⁻ʳ.
    ThreeHalves,
    /// ν = 5⁄2: (1 + r + r²/3) e⁻ʳ.
    FiveHalves,
}

impl Smoothness {
    pub(crate) fn nu(self) -> f64 {
        match self {
            Self::Half => 0.5,
            Self::ThreeHalves => 1.5,
            Self::FiveHalves => 2.5,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leaf {
    #[serde(flatten)]
    pub base: Base,
    /// Each call of [`Kernel::length_scales`], unchecked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub length_scales: Vec<Vec<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub(super) enum Base {
    Linear,
    Polynomial { gamma: Gamma, coef0: f64, degree: u32 },
    Rbf { gamma: Gamma },
    Laplacian { gamma: Gamma },
    Matern { gamma: Gamma, smoothness: Smoothness },
    Cosine,
    Sigmoid { gamma: Gamma, coef0: f64 },
    Chi2 { gamma: Gamma },
    Tanimoto,
    Precomputed,
    RationalQuadratic { gamma: Gamma, alpha: f64 },
    Periodic { gamma: f64, period: f64 },
    Constant,
    White,
}

/// A kernel by LIBSVM's name for it, with the parameters that it has.
pub(crate) struct LibsvmKernel {
    pub name: &'static str,
    pub gamma: Option<f64>,
    pub coef0: Option<f64>,
    pub degree: Option<u32>,
}

impl Kernel {
    /// ⟨x, z⟩.
    pub fn linear() -> Self {
        Self::of(Base::Linear)
    }

    /// (γ⟨x, z⟩ + coef0)^degree.
    pub fn polynomial(gamma: impl Into<Gamma>, coef0: f64, degree: u32) -> Self {
        Self::of(Base::Polynomial { gamma: gamma.into(), coef0, degree })
    }

    /// exp(−γ‖x − z‖²), the Gaussian kernel with γ = 1/(2σ²).
    pub fn rbf(gamma: impl Into<Gamma>) -> Self {
        Self::of(Base::Rbf { gamma: gamma.into() })
    }

    /// exp(−γ‖x − z‖₁).
    pub fn laplacian(gamma: impl Into<Gamma>) -> Self {
        Self::of(Base::Laplacian { gamma: gamma.into() })
    }

    /// The Matérn kernel of r = √(2ν)·‖x − z‖/σ, with γ = 1/(2σ²) as in [`rbf`](Self::rbf), which
    /// it approaches as ν grows.
    pub fn matern(gamma: impl Into<Gamma>, smoothness: Smoothness) -> Self {
        Self::of(Base::Matern { gamma: gamma.into(), smoothness })
    }

    /// ⟨x, z⟩ / (‖x‖‖z‖), and 0 for a zero row.
    pub fn cosine() -> Self {
        Self::of(Base::Cosine)
    }

    /// tanh(γ⟨x, z⟩ + coef0). It is not positive semi-definite.
    pub fn sigmoid(gamma: impl Into<Gamma>, coef0: f64) -> Self {
        Self::of(Base::Sigmoid { gamma: gamma.into(), coef0 })
    }

    /// exp(−γ Σ (xᵢ − zᵢ)² / (xᵢ + zᵢ)), for histograms and other rows with no negative entry.
    pub fn chi2(gamma: impl Into<Gamma>) -> Self {
        Self::of(Base::Chi2 { gamma: gamma.into() })
    }

    /// ⟨x, z⟩ / (‖x‖² + ‖z‖² − ⟨x, z⟩), and 0 for a zero row. On bits it is the Jaccard index.
    pub fn tanimoto() -> Self {
        Self::of(Base::Tanimoto)
    }

    /// (1 + γ‖x − z‖²/α)^−α: a mixture of Gaussian kernels of many widths, which approaches
    /// [`rbf`](Self::rbf) as α grows.
    pub fn rational_quadratic(gamma: impl Into<Gamma>, alpha: f64) -> Self {
        Self::of(Base::RationalQuadratic { gamma: gamma.into(), alpha })
    }

    /// exp(−γ sin²(π‖x − z‖/period)). It is sure to be positive semi-definite only on one feature.
    pub fn periodic(gamma: f64, period: f64) -> Self {
        Self::of(Base::Periodic { gamma, period })
    }

    /// 1.
    pub fn constant() -> Self {
        Self::of(Base::Constant)
    }

    /// Independent noise of variance 1 on each observation of a
    /// [Gaussian process](crate::GaussianProcess). In any other model it is 0.
    pub fn white() -> Self {
        Self::of(Base::White)
    }

    /// The rows are kernel values already: column j holds k(x, training row j).
    pub fn precomputed() -> Self {
        Self::of(Base::Precomputed)
    }

    /// The same kernel on features divided by `scales`: one for each feature, or one for all.
    #[must_use]
    pub fn length_scales(mut self, scales: &[f64]) -> Self {
        for leaf in self.0.leaves_mut() {
            leaf.length_scales.push(scales.to_vec());
        }
        self
    }

    /// The kernel's parts, if it is one of LIBSVM's five and has been resolved.
    pub(crate) fn as_libsvm(&self) -> Option<LibsvmKernel> {
        let Tree::Leaf(Leaf { base, length_scales }) = &self.0 else { return None };
        let (name, gamma, coef0, degree) = match *base {
            Base::Linear => ("linear", None, None, None),
            Base::Precomputed => ("precomputed", None, None, None),
            Base::Rbf { gamma: Gamma::Value(gamma) } => ("rbf", Some(gamma), None, None),
            Base::Sigmoid { gamma: Gamma::Value(gamma), coef0 } => {
                ("sigmoid", Some(gamma), Some(coef0), None)
            }
            Base::Polynomial { gamma: Gamma::Value(gamma), coef0, degree } => {
                ("polynomial", Some(gamma), Some(coef0), Some(degree))
            }
            // A γ that is still a rule has not been resolved.
            Base::Rbf { .. } | Base::Sigmoid { .. } | Base::Polynomial { .. } => return None,
            Base::Laplacian { .. }
            | Base::Matern { .. }
            | Base::Cosine
            | Base::Chi2 { .. }
            | Base::Tanimoto
            | Base::RationalQuadratic { .. }
            | Base::Periodic { .. }
            | Base::Constant
            | Base::White => return None,
        };
        length_scales.is_empty().then_some(LibsvmKernel { name, gamma, coef0, degree })
    }

    /// The first version of the model file that can hold the kernel.
    pub(crate) fn format_version(&self) -> u64 {
        let version = |leaf: &Leaf| match leaf.base {
            Base::Linear
            | Base::Polynomial { .. }
            | Base::Rbf { .. }
            | Base::Laplacian { .. }
            | Base::Matern { .. }
            | Base::Cosine
            | Base::Sigmoid { .. }
            | Base::Chi2 { .. }
            | Base::Tanimoto
            | Base::Precomputed => 1,
            Base::RationalQuadratic { .. }
            | Base::Periodic { .. }
            | Base::Constant
            | Base::White => 2,
        };
        self.0.leaves().into_iter().map(version).max().unwrap_or(1)
    }

    fn of(base: Base) -> Self {
        Self(Tree::Leaf(Leaf { base, length_scales: Vec::new() }))
    }
}

impl Add for Kernel {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let terms = |tree| if let Tree::Sum(terms) = tree { terms } else { vec![tree] };
        Self(Tree::Sum([self.0, other.0].into_iter().flat_map(terms).collect()))
    }
}

impl Mul for Kernel {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let factors = |tree| if let Tree::Product(factors) = tree { factors } else { vec![tree] };
        Self(Tree::Product([self.0, other.0].into_iter().flat_map(factors).collect()))
    }
}

impl Mul<f64> for Kernel {
    type Output = Self;

    fn mul(self, scale: f64) -> Self {
        Self(Tree::Scaled(scale, Box::new(self.0)))
    }
}

impl Mul<Kernel> for f64 {
    type Output = Kernel;

    fn mul(self, kernel: Kernel) -> Kernel {
        kernel * self
    }
}

impl fmt::Display for Gamma {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scale => f.write_str("scale"),
            Self::Auto => f.write_str("auto"),
            Self::Value(value) => write!(f, "{value:?}"),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(&self.0))
    }
}

fn describe(tree: &Tree<Leaf>) -> String {
    let factor = |tree: &Tree<Leaf>| match tree {
        Tree::Sum(_) => format!("({})", describe(tree)),
        Tree::Leaf(_) | Tree::Product(_) | Tree::Scaled(..) => describe(tree),
    };
    match tree {
        Tree::Leaf(leaf) => describe_leaf(leaf),
        Tree::Sum(terms) => terms.iter().map(describe).collect::<Vec<_>>().join(" + "),
        Tree::Product(factors) => factors.iter().map(factor).collect::<Vec<_>>().join(" * "),
        Tree::Scaled(scale, tree) => format!("{scale} * {}", factor(tree)),
    }
}

fn describe_leaf(leaf: &Leaf) -> String {
    let (name, own) = match leaf.base {
        Base::Linear => ("linear", None),
        Base::Polynomial { gamma, coef0, degree } => {
            ("polynomial", Some(format!("gamma={gamma}, coef0={coef0:?}, degree={degree}")))
        }
        Base::Rbf { gamma } => ("rbf", Some(format!("gamma={gamma}"))),
        Base::Laplacian { gamma } => ("laplacian", Some(format!("gamma={gamma}"))),
        Base::Matern { gamma, smoothness } => {
            ("matern", Some(format!("gamma={gamma}, nu={}", smoothness.nu())))
        }
        Base::Cosine => ("cosine", None),
        Base::Sigmoid { gamma, coef0 } => {
            ("sigmoid", Some(format!("gamma={gamma}, coef0={coef0:?}")))
        }
        Base::Chi2 { gamma } => ("chi2", Some(format!("gamma={gamma}"))),
        Base::Tanimoto => ("tanimoto", None),
        Base::Precomputed => ("precomputed", None),
        Base::RationalQuadratic { gamma, alpha } => {
            ("rational_quadratic", Some(format!("gamma={gamma}, alpha={alpha:?}")))
        }
        Base::Periodic { gamma, period } => {
            ("periodic", Some(format!("gamma={gamma:?}, period={period:?}")))
        }
        Base::Constant => ("constant", None),
        Base::White => ("white", None),
    };
    let scales = leaf.length_scales.iter().map(|scales| format!("length_scales={scales:?}"));
    let arguments: Vec<String> = own.into_iter().chain(scales).collect();
    if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) }
}
