//! Sums over a long list of rows X against a short one, Z: all that Nyström solvers ask for.

use std::ops::Range;

use super::{Engine, Real, Rows};
use crate::error::Result;

/// The g in Kᵀ·g(K·V + b). It is data, since a closure could not reach another device or machine.
pub enum RowLoss<'a, M> {
    /// s·(f − y), for a column of weights s. No weights mean 1, and no targets 0.
    Square { weights: Option<&'a M>, targets: Option<&'a M> },
}

pub trait Normal: Engine {
    /// K(X, Z) for one X, with whatever part of it is kept.
    type Tall<'a, T: Real>: Sync;

    /// Prepares K(X, Z), and keeps as much as fits in `bytes` if that pays. Results do not change.
    fn tall<'a, T: Real>(
        &self,
        k: Self::Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Self::Tall<'a, T>>;

    /// Kᵀ·G and the column sums of G, where G = g(K·V + b), evaluating each tile once.
    fn apply_normal<T: Real>(
        &self,
        k: &Self::Tall<'_, T>,
        v: &Self::Mat<f64>,
        b: &[f64],
        g: RowLoss<Self::Mat<f64>>,
    ) -> Result<(Self::Mat<f64>, Vec<f64>)>;

    /// Deals the rows in turn into `buckets`, a multiple of [`SKETCH_RUN`], and sums those `wanted`:
    /// a column Σ fᵢ·K(Z, xᵢ) for each, where f is the column `factors`. `wanted` starts and ends
    /// at multiples too.
    fn sketch<T: Real>(
        &self,
        k: &Self::Tall<'_, T>,
        factors: &Self::Mat<f64>,
        buckets: usize,
        wanted: Range<usize>,
    ) -> Result<Self::Mat<T>>;
}

/// The buckets of a sketch that an engine fills together.
pub const SKETCH_RUN: usize = 96;
