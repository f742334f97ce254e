//! The explicit φ, with k(x, z) = ⟨φ(x), φ(z)⟩, of kernels that have a finite one.

use super::monomials::Monomials;
use super::{Atom, Formula, Profile, Tree, inverse_norm};
use crate::data::Row;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct FeatureMap {
    tree: Tree<Part>,
    features: usize,
}

#[derive(Clone, Debug)]
struct Part {
    atom: Atom,
    /// A polynomial kernel's terms.
    monomials: Option<Monomials>,
}

impl FeatureMap {
    /// The length of φ for rows of this many features: infinite if there is no finite φ.
    pub fn size_of(formula: &Formula, features: usize) -> f64 {
        match formula {
            Formula::Computed(tree) => length(tree, &|atom| atom_length(atom, features)),
            Formula::Precomputed => f64::INFINITY,
        }
    }

    /// The map of a kernel whose [`size_of`](Self::size_of) the caller has found small enough.
    pub fn new(tree: &Tree<Atom>, features: usize) -> Result<Self> {
        let tree = tree.try_map(&mut |atom| {
            let monomials = match atom.profile {
                Profile::Power { degree, .. } => Some(Monomials::new(features, degree)),
                Profile::Identity
                | Profile::Tanh { .. }
                | Profile::Decay { .. }
                | Profile::Matern { .. }
                | Profile::RationalQuadratic { .. }
                | Profile::Periodic { .. } => None,
            };
            Ok(Part { atom: atom.clone(), monomials })
        })?;
        Ok(Self { tree, features })
    }

    pub fn size(&self) -> usize {
        length(&self.tree, &|part| atom_length(&part.atom, self.features)) as usize
    }

    /// φ(x). A sparse row may be wider than the map. Its extra columns would be multiplied by
    /// zeros, so they are left out.
    pub fn apply(&self, x: Row) -> Vec<f64> {
        self.of(&self.tree, x)
    }

    fn of(&self, tree: &Tree<Part>, x: Row) -> Vec<f64> {
        match tree {
            Tree::Leaf(part) => part.apply(x, self.features),
            Tree::Scaled(scale, tree) => {
                self.of(tree, x).iter().map(|v| v * scale.sqrt()).collect()
            }
            Tree::Sum(terms) => terms.iter().flat_map(|term| self.of(term, x)).collect(),
            Tree::Product(factors) => factors.iter().fold(vec![1.0], |left, factor| {
                let right = self.of(factor, x);
                left.iter().flat_map(|a| right.iter().map(move |b| a * b)).collect()
            }),
        }
    }
}

impl Part {
    fn apply(&self, x: Row, features: usize) -> Vec<f64> {
        let factors = self.atom.factors.as_deref();
        let unit =
            if self.atom.statistic.normalizes_rows() { inverse_norm(x, factors) } else { 1.0 };
        let mut scaled = vec![0.0; features];
        x.for_each(|j, value| {
            if let Some(slot) = scaled.get_mut(j) {
                *slot = value * factors.map_or(1.0, |factors| factors[j]) * unit;
            }
        });
        let (Some(monomials), Profile::Power { gamma, coef0, degree }) =
            (&self.monomials, self.atom.profile)
        else {
            return scaled;
        };
        // (γs + c)ᵖ = Σⱼ C(p, j)·cᵖ⁻ʲ·γʲ·sʲ, and only j = p is left when c = 0.
        let mut all = vec![0.0; Monomials::count(features, degree) as usize];
        let step = |j: u32| (gamma * f64::from(degree - j + 1) / f64::from(j)).sqrt();
        monomials.write(&scaled, 1.0, step, &mut all);
        (all.iter().zip(monomials.degrees()))
            .filter(|&(_, j)| coef0 > 0.0 || j == degree)
            .map(|(term, j)| term * coef0.sqrt().powi((degree - j) as i32))
            .collect()
    }
}

fn length<L>(tree: &Tree<L>, leaf: &impl Fn(&L) -> f64) -> f64 {
    let lengths = tree.children().iter().map(|child| length(child, leaf));
    match tree {
        Tree::Leaf(one) => leaf(one),
        Tree::Product(_) => lengths.product(),
        Tree::Sum(_) | Tree::Scaled(..) => lengths.sum(),
    }
}

fn atom_length(atom: &Atom, features: usize) -> f64 {
    if !atom.statistic.is_inner_product() {
        return f64::INFINITY;
    }
    match atom.profile {
        Profile::Identity => features as f64,
        Profile::Power { coef0, degree, .. } if coef0 > 0.0 => Monomials::count(features, degree),
        Profile::Power { coef0: 0.0, degree, .. } => Monomials::count(features - 1, degree),
        Profile::Power { .. }
        | Profile::Tanh { .. }
        | Profile::Decay { .. }
        | Profile::Matern { .. }
        | Profile::RationalQuadratic { .. }
        | Profile::Periodic { .. } => f64::INFINITY,
    }
}
