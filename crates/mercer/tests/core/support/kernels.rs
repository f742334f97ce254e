//! Every kernel twice: as the library's, and as its textbook formula in plain float64.

use super::data::{Grid, grid, map};
use super::library::{Kernel, Smoothness};
use super::oracle::{cosine, dot, manhattan, squared_distance};

#[derive(Clone, Debug)]
pub enum Spec {
    Linear,
    /// γ, coef0 and the degree.
    Polynomial(f64, f64, u32),
    Rbf(f64),
    Laplacian(f64),
    Matern(f64, Smoothness),
    Cosine,
    /// γ and coef0.
    Sigmoid(f64, f64),
    Chi2(f64),
    Tanimoto,
    /// γ and α.
    RationalQuadratic(f64, f64),
    Sum(Box<Spec>, Box<Spec>),
    Product(Box<Spec>, Box<Spec>),
    Multiple(f64, Box<Spec>),
    LengthScales(Vec<f64>, Box<Spec>),
}

impl Spec {
    /// Each named kernel, with γ suited to standard normal rows of this many features.
    pub fn named(features: usize) -> Vec<Self> {
        let gamma = 0.7 / features as f64;
        vec![
            Self::Linear,
            Self::Polynomial(gamma, 1.5, 3),
            Self::Rbf(gamma),
            Self::Laplacian(gamma),
            Self::Matern(gamma, Smoothness::Half),
            Self::Matern(gamma, Smoothness::ThreeHalves),
            Self::Matern(gamma, Smoothness::FiveHalves),
            Self::Cosine,
            Self::Sigmoid(gamma, -0.5),
            Self::Chi2(gamma),
            Self::Tanimoto,
            Self::RationalQuadratic(gamma, 1.7),
        ]
    }

    /// The named kernels, each again with length scales, and sums, products and multiples.
    pub fn all(features: usize) -> Vec<Self> {
        let (gamma, mut all) = (0.7 / features as f64, Self::named(features));
        all.extend(Self::named(features).into_iter().map(|spec| spec.stretched(features)));
        let inner = Self::Rbf(gamma).stretched(features).plus(Self::Cosine.by(0.25));
        all.extend([
            Self::Polynomial(gamma, 0.0, 2),
            Self::Rbf(gamma).by(2.5),
            Self::Rbf(gamma).plus(Self::Linear.by(gamma)),
            Self::Laplacian(gamma).times(Self::Polynomial(gamma, 1.0, 2)),
            Self::Tanimoto.plus(Self::Laplacian(gamma).times(inner)).by(3.0),
        ]);
        all
    }

    pub fn plus(self, other: Self) -> Self {
        Self::Sum(self.into(), other.into())
    }

    pub fn times(self, other: Self) -> Self {
        Self::Product(self.into(), other.into())
    }

    pub fn by(self, factor: f64) -> Self {
        Self::Multiple(factor, self.into())
    }

    /// With uneven length scales, none of them a power of two.
    pub fn stretched(self, features: usize) -> Self {
        Self::LengthScales(
            (0..features).map(|j| 0.7 + 0.37 * (j % 5) as f64).collect(),
            self.into(),
        )
    }

    pub fn kernel(&self) -> Kernel {
        match self {
            Self::Linear => Kernel::linear(),
            &Self::Polynomial(gamma, coef0, degree) => Kernel::polynomial(gamma, coef0, degree),
            &Self::Rbf(gamma) => Kernel::rbf(gamma),
            &Self::Laplacian(gamma) => Kernel::laplacian(gamma),
            &Self::Matern(gamma, smoothness) => Kernel::matern(gamma, smoothness),
            Self::Cosine => Kernel::cosine(),
            &Self::Sigmoid(gamma, coef0) => Kernel::sigmoid(gamma, coef0),
            &Self::Chi2(gamma) => Kernel::chi2(gamma),
            Self::Tanimoto => Kernel::tanimoto(),
            &Self::RationalQuadratic(gamma, alpha) => Kernel::rational_quadratic(gamma, alpha),
            Self::Sum(a, b) => a.kernel() + b.kernel(),
            Self::Product(a, b) => a.kernel() * b.kernel(),
            Self::Multiple(factor, inner) => *factor * inner.kernel(),
            Self::LengthScales(scales, inner) => inner.kernel().length_scales(scales),
        }
    }

    pub fn value(&self, x: &[f64], z: &[f64]) -> f64 {
        match self {
            Self::Linear => dot(x, z),
            &Self::Polynomial(gamma, coef0, degree) => {
                (gamma * dot(x, z) + coef0).powi(degree as i32)
            }
            Self::Rbf(gamma) => (-gamma * squared_distance(x, z)).exp(),
            Self::Laplacian(gamma) => (-gamma * manhattan(x, z)).exp(),
            Self::Matern(gamma, smoothness) => {
                // The distance in units of σ, where γ = 1/(2σ²).
                let t = (2.0 * gamma * squared_distance(x, z)).sqrt();
                let (three, five) = (3.0_f64.sqrt() * t, 5.0_f64.sqrt() * t);
                match smoothness {
                    Smoothness::Half => (-t).exp(),
                    Smoothness::ThreeHalves => (1.0 + three) * (-three).exp(),
                    _ => (1.0 + five + 5.0 * t * t / 3.0) * (-five).exp(),
                }
            }
            Self::Cosine => cosine(x, z),
            Self::Sigmoid(gamma, coef0) => (gamma * dot(x, z) + coef0).tanh(),
            Self::Chi2(gamma) => {
                let present = x.iter().zip(z).filter(|&(x, z)| x + z > 0.0);
                (-gamma * present.map(|(x, z)| (x - z) * (x - z) / (x + z)).sum::<f64>()).exp()
            }
            Self::Tanimoto => {
                let union = dot(x, x) + dot(z, z) - dot(x, z);
                if union == 0.0 { 0.0 } else { dot(x, z) / union }
            }
            Self::RationalQuadratic(gamma, alpha) => {
                (1.0 + gamma * squared_distance(x, z) / alpha).powf(-alpha)
            }
            Self::Sum(a, b) => a.value(x, z) + b.value(x, z),
            Self::Product(a, b) => a.value(x, z) * b.value(x, z),
            Self::Multiple(factor, inner) => factor * inner.value(x, z),
            Self::LengthScales(scales, inner) => {
                inner.value(&divide(x, scales), &divide(z, scales))
            }
        }
    }

    /// K(X, Z).
    pub fn matrix(&self, x: &[Vec<f64>], z: &[Vec<f64>]) -> Grid {
        if let Self::LengthScales(scales, inner) = self {
            let all = |rows: &[Vec<f64>]| rows.iter().map(|x| divide(x, scales)).collect::<Grid>();
            return inner.matrix(&all(x), &all(z));
        }
        grid(x.len(), z.len(), |i, j| self.value(&x[i], &z[j]))
    }

    /// ‖φ(x) − φ(z)‖.
    pub fn distance(&self, x: &[f64], z: &[f64]) -> f64 {
        (self.value(x, x) - 2.0 * self.value(x, z) + self.value(z, z)).max(0.0).sqrt()
    }

    /// For each row a number m with |k(x, z)| ≤ m(x)·m(z): what rounding errors are relative to.
    pub fn magnitudes(&self, rows: &[Vec<f64>]) -> Vec<f64> {
        rows.iter().map(|x| if self.is_mercer() { self.value(x, x).sqrt() } else { 1.0 }).collect()
    }

    pub fn is_mercer(&self) -> bool {
        !self.has(&|spec| matches!(spec, Self::Sigmoid(..)))
    }

    /// The rows, without their signs if the kernel needs that.
    pub fn admissible(&self, rows: &[Vec<f64>]) -> Grid {
        if self.has(&|spec| matches!(spec, Self::Chi2(_))) {
            map(rows, f64::abs)
        } else {
            rows.into()
        }
    }

    fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Sum(a, b) | Self::Product(a, b) => a.has(test) || b.has(test),
            Self::Multiple(_, inner) | Self::LengthScales(_, inner) => inner.has(test),
            leaf => test(leaf),
        }
    }
}

fn divide(x: &[f64], scales: &[f64]) -> Vec<f64> {
    x.iter().zip(scales).map(|(value, scale)| value / scale).collect()
}

/// The error allowed in a kernel value, relative to its rows' [`magnitudes`](Spec::magnitudes).
///
/// A sum's d roundings add up as √d, and loading the rows and the profile add about two. A factor
/// of 8 covers a cubic's amplification, the oracle's own rounding, and the worst of many pairs.
pub fn entry_tolerance(features: usize, roundoff: f64) -> f64 {
    8.0 * (2.0 + (features as f64).sqrt()) * roundoff
}
