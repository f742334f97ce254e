//! Sums, products and multiples of kernels, over any kind of leaf.

use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tree<L> {
    Leaf(L),
    Sum(Vec<Tree<L>>),
    Product(Vec<Tree<L>>),
    Scaled(f64, Box<Tree<L>>),
}

impl<L> Tree<L> {
    /// The same shape with other leaves.
    pub fn try_map<M>(&self, map: &mut impl FnMut(&L) -> Result<M>) -> Result<Tree<M>> {
        let mut all =
            |trees: &[Self]| trees.iter().map(|tree| tree.try_map(map)).collect::<Result<_>>();
        Ok(match self {
            Self::Sum(terms) => Tree::Sum(all(terms)?),
            Self::Product(factors) => Tree::Product(all(factors)?),
            Self::Leaf(leaf) => Tree::Leaf(map(leaf)?),
            Self::Scaled(scale, tree) => Tree::Scaled(*scale, Box::new(tree.try_map(map)?)),
        })
    }

    /// The expression's value, given each leaf's.
    pub fn evaluate(&self, leaf: &impl Fn(&L) -> f64) -> f64 {
        match self {
            Self::Leaf(one) => leaf(one),
            Self::Sum(terms) => terms.iter().map(|term| term.evaluate(leaf)).sum(),
            Self::Product(factors) => factors.iter().map(|factor| factor.evaluate(leaf)).product(),
            Self::Scaled(scale, tree) => scale * tree.evaluate(leaf),
        }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Leaf(_) => &[],
            Self::Sum(trees) | Self::Product(trees) => trees,
            Self::Scaled(_, tree) => std::slice::from_ref(tree),
        }
    }

    pub fn leaves(&self) -> Vec<&L> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Sum(_) | Self::Product(_) | Self::Scaled(..) => {
                self.children().iter().flat_map(Self::leaves).collect()
            }
        }
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut L> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Sum(trees) | Self::Product(trees) => {
                trees.iter_mut().flat_map(Self::leaves_mut).collect()
            }
            Self::Scaled(_, tree) => tree.leaves_mut(),
        }
    }

    /// The levels above the deepest leaf.
    pub fn depth(&self) -> usize {
        self.children().iter().map(|child| child.depth() + 1).max().unwrap_or(0)
    }

    /// The factor and the leaf, if this is a multiple of one leaf.
    pub fn single(&self) -> Option<(f64, &L)> {
        match self {
            Self::Leaf(leaf) => Some((1.0, leaf)),
            Self::Scaled(scale, tree) => tree.single().map(|(inner, leaf)| (scale * inner, leaf)),
            Self::Sum(_) | Self::Product(_) => None,
        }
    }
}
