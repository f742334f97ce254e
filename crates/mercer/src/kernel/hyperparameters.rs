//! The positive numbers in a kernel that a Gaussian process can learn.
//!
//! They are listed in the order in which the kernel is written. A named kernel has its length scales
//! if it was given any, and otherwise its γ. Its other parameters follow.

use super::definition::{Base, Leaf};
use super::{Atom, Gamma, Kernel, Tree};
use crate::error::{Result, ensure};

/// What a hyperparameter of a named kernel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The length scale of one feature, or of all.
    LengthScale(Option<usize>),
    Gamma,
    Coef0,
    Alpha,
    Period,
}

/// A leaf of a kernel, with the roles of its hyperparameters.
#[derive(Clone, Debug)]
pub struct LearnableAtom {
    /// White noise has none.
    pub atom: Option<Atom>,
    pub roles: Vec<Role>,
}

impl Kernel {
    /// The logarithms of a resolved kernel's hyperparameters.
    pub(crate) fn log_hyperparameters(&self) -> Vec<f64> {
        values_mut(&mut self.0.clone()).into_iter().map(|value| value.ln()).collect()
    }

    /// The same kernel with other hyperparameters.
    pub(crate) fn with_log_hyperparameters(&self, logs: &[f64]) -> Result<Self> {
        let mut kernel = self.clone();
        let values = values_mut(&mut kernel.0);
        let count = values.len();
        ensure!(count == logs.len(), "the kernel has {count} hyperparameters, not {}", logs.len());
        for (value, log) in values.into_iter().zip(logs) {
            ensure!(
                log.exp().is_normal(),
                "a hyperparameter must be finite and positive, not {}",
                log.exp()
            );
            *value = log.exp();
        }
        Ok(kernel)
    }

    /// The leaves of a resolved kernel that is not precomputed, for rows of this many features.
    pub(crate) fn learnable(&self, features: usize) -> Result<Tree<LearnableAtom>> {
        self.0.try_map(&mut |leaf| {
            let roles = leaf.clone().hyperparameters_mut().into_iter().map(|own| own.0).collect();
            Ok(LearnableAtom { atom: leaf.atom(features)?, roles })
        })
    }
}

fn values_mut(tree: &mut Tree<Leaf>) -> Vec<&mut f64> {
    match tree {
        Tree::Leaf(leaf) => leaf.hyperparameters_mut().into_iter().map(|own| own.1).collect(),
        Tree::Sum(trees) | Tree::Product(trees) => trees.iter_mut().flat_map(values_mut).collect(),
        Tree::Scaled(scale, tree) => [scale].into_iter().chain(values_mut(tree)).collect(),
    }
}

impl Leaf {
    fn hyperparameters_mut(&mut self) -> Vec<(Role, &mut f64)> {
        let (gamma, others) = match &mut self.base {
            Base::Cosine | Base::Tanimoto | Base::Precomputed | Base::Constant | Base::White => {
                return Vec::new();
            }
            Base::Linear => (None, vec![]),
            Base::Rbf { gamma }
            | Base::Laplacian { gamma }
            | Base::Matern { gamma, .. }
            | Base::Chi2 { gamma } => (Some(gamma), vec![]),
            Base::Polynomial { gamma, coef0, .. } | Base::Sigmoid { gamma, coef0 } => {
                (Some(gamma), vec![(Role::Coef0, coef0)])
            }
            Base::RationalQuadratic { gamma, alpha } => (Some(gamma), vec![(Role::Alpha, alpha)]),
            Base::Periodic { gamma, period } => {
                (None, vec![(Role::Gamma, gamma), (Role::Period, period)])
            }
        };
        let mut all = Vec::new();
        if let Some(scales) = self.length_scales.last_mut() {
            let is_shared = scales.len() == 1;
            let role = |feature| Role::LengthScale((!is_shared).then_some(feature));
            all.extend(scales.iter_mut().enumerate().map(|(j, scale)| (role(j), scale)));
        } else if let Some(Gamma::Value(gamma)) = gamma {
            all.push((Role::Gamma, gamma));
        }
        all.extend(others);
        all.retain(|(_, value)| **value > 0.0);
        all
    }
}

impl Tree<LearnableAtom> {
    /// What white noise adds to k(x, x), if each white leaf is `white` and `value` gives the others.
    pub fn noise(&self, white: f64, value: &impl Fn(&Atom) -> f64) -> f64 {
        self.signal_and_noise(white, value).1
    }

    /// The two parts are kept apart, so that a tiny noise is not lost beside the signal.
    fn signal_and_noise(&self, white: f64, value: &impl Fn(&Atom) -> f64) -> (f64, f64) {
        let parts = self.children().iter().map(|child| child.signal_and_noise(white, value));
        let product = |(a, b), (c, d): (f64, f64)| (a * c, a * d + b * (c + d));
        match self {
            Self::Leaf(leaf) => leaf.atom.as_ref().map_or((0.0, white), |atom| (value(atom), 0.0)),
            Self::Sum(_) => parts.fold((0.0, 0.0), |(a, b), (c, d)| (a + c, b + d)),
            Self::Product(_) => parts.fold((1.0, 0.0), product),
            Self::Scaled(scale, _) => parts.fold((*scale, 0.0), product),
        }
    }
}
