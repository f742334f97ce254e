//! The rows of a Nyström problem, as the sums that can be asked of them.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::data::{Array, Precision};
use crate::engine::{Normal, Real, RowLoss, Rows};
use crate::error::Result;
use crate::kernel::Formula;

/// A sum over the rows, with all that it depends on. K is K(X, Z), and S the rows' weights.
pub enum Request<'a, M> {
    /// KᵀS(Ka + b − y) for some targets, or with none, KᵀS(Ka + b).
    Square {
        coefficients: &'a M,
        intercepts: &'a [f64],
        targets: Option<&'a [usize]>,
        precision: Precision,
    },
    /// Some columns of KᵀΩ, where Ω deals the rows into `buckets` with random signs and the roots of
    /// their weights. So (KᵀΩ)(KᵀΩ)ᵀ is KᵀSK on average, and every row has a part in it.
    Sketch { buckets: usize, wanted: Range<usize>, seed: u64 },
}

/// Rows, wherever they are. Replies are sums over the rows, so those of separate shards add up.
pub trait Shards<M> {
    /// The sum with a row for each centre, and the same sum for a feature that is always 1.
    fn reduce(&self, request: Request<M>) -> Result<(M, Vec<f64>)>;
}

/// Rows in memory, with tiles in `T` unless a request needs float64.
pub struct InMemory<'a, E: Normal, T: Real> {
    engine: &'a E,
    usual: E::Tall<'a, T>,
    exact: E::Tall<'a, f64>,
    targets: &'a Array,
    weights: Option<(&'a [f64], E::Mat<f64>)>,
}

impl<'a, E: Normal, T: Real> InMemory<'a, E, T> {
    /// `bytes` may go to keeping K(X, Z).
    pub fn new(
        engine: &'a E,
        formula: &Formula,
        (x, z): (&Rows<'a>, &Rows<'a>),
        targets: &'a Array,
        weights: Option<&'a [f64]>,
        bytes: usize,
    ) -> Result<Self> {
        Ok(Self {
            engine,
            usual: engine.stage("computing the kernel matrix", || {
                engine.tall(engine.operator(formula, z.clone())?, x.clone(), bytes)
            })?,
            exact: engine.tall(engine.operator(formula, z.clone())?, x.clone(), 0)?,
            targets,
            weights: weights
                .map(|weights| {
                    engine.upload(&weights.to_vec().into()).map(|on_engine| (weights, on_engine))
                })
                .transpose()?,
        })
    }
}

impl<E: Normal, T: Real> Shards<E::Mat<f64>> for InMemory<'_, E, T> {
    fn reduce(&self, request: Request<E::Mat<f64>>) -> Result<(E::Mat<f64>, Vec<f64>)> {
        let (engine, n) = (self.engine, self.targets.rows());
        match request {
            Request::Square { coefficients, intercepts, targets, precision } => {
                let some = |columns: &[usize]| {
                    engine.upload(&Array::from_fn(n, columns.len(), |i, j| {
                        self.targets[i][columns[j]]
                    }))
                };
                let targets = targets.map(some).transpose()?;
                let loss = RowLoss::Square {
                    weights: self.weights.as_ref().map(|(_, weights)| weights),
                    targets: targets.as_ref(),
                };
                match precision > T::PRECISION {
                    true => engine.apply_normal(&self.exact, coefficients, intercepts, loss),
                    false => engine.apply_normal(&self.usual, coefficients, intercepts, loss),
                }
            }
            Request::Sketch { buckets, wanted, seed } => {
                let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
                let root = |row: usize| {
                    self.weights.as_ref().map_or(1.0, |(weights, _)| weights[row].sqrt())
                };
                let factors: Vec<f64> = (0..n)
                    .map(|row| if random.random() { root(row) } else { -root(row) })
                    .collect();
                let ones = wanted
                    .clone()
                    .map(|bucket| factors.iter().skip(bucket).step_by(buckets).sum())
                    .collect();
                Ok((
                    engine.convert(&engine.sketch(
                        &self.usual,
                        &engine.upload(&factors.into())?,
                        buckets,
                        wanted,
                    )?)?,
                    ones,
                ))
            }
        }
    }
}
