//! K ≈ FFᵀ by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).
//!
//! Each pivot is drawn in proportion to what is left of its diagonal entry. Pivots are proposed a
//! block at a time and thinned by rejection (Epperly, Tropp and Webber, 2024), which keeps that
//! distribution while all the heavy work is matrix products.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::data::Array;
use crate::engine::{Engine, Op, Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::Formula;

/// The pivots proposed at a time.
pub const PROPOSALS: usize = 192;

pub struct PivotedCholesky<'a, E: Engine, T: Real> {
    engine: &'a E,
    formula: &'a Formula,
    rows: &'a Rows<'a>,
    weights: Option<&'a [f64]>,
    random: Xoshiro256PlusPlus,
    capacity: usize,
    /// A remaining diagonal entry below this is only rounding error.
    noise: Vec<f64>,
    /// The diagonal of K − FFᵀ.
    remaining: Vec<f64>,
    pub factor: E::Mat<T>,
    /// The row behind each column.
    pub pivots: Vec<usize>,
}

impl<'a, E: Engine, T: Real> PivotedCholesky<'a, E, T> {
    /// An empty factor that may grow to `capacity` columns. Heavier rows are likelier pivots.
    pub fn new(
        engine: &'a E,
        formula: &'a Formula,
        rows: &'a Rows<'a>,
        weights: Option<&'a [f64]>,
        capacity: usize,
        seed: u64,
    ) -> Result<Self> {
        let remaining: Vec<f64> =
            engine.diagonal(formula, rows).iter().map(|entry| entry.max(0.0)).collect();
        Ok(Self {
            engine,
            formula,
            rows,
            weights,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            capacity,
            noise: remaining.iter().map(|entry| 256.0 * T::PRECISION.roundoff() * entry).collect(),
            remaining,
            factor: engine.reserve(rows.len(), capacity)?,
            pivots: Vec::new(),
        })
    }

    /// The weighted trace of K − FFᵀ.
    pub fn remaining(&self) -> f64 {
        (0..self.rows.len()).map(|row| self.sampling_weight(row)).sum()
    }

    /// That trace with the entries that are too small to be pivots, or that rounding has made negative.
    pub fn remaining_with_noise(&self) -> f64 {
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        self.remaining.iter().enumerate().map(|(row, left)| weight(row) * left.abs()).sum()
    }

    /// One row's term in that trace. The probability that it is the next pivot is proportional to
    /// it.
    pub fn sampling_weight(&self, row: usize) -> f64 {
        let left = if self.remaining[row] > self.noise[row] { self.remaining[row] } else { 0.0 };
        left * self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Adds a block of columns, and returns how many: none once the factor is full or exact.
    pub fn grow(&mut self, k: &E::Operator<'_, T>) -> Result<usize> {
        let (engine, columns_left) = (self.engine, self.capacity - self.factor.columns());
        let Ok(distribution) =
            WeightedIndex::new((0..self.rows.len()).map(|row| self.sampling_weight(row)))
        else {
            return Ok(0);
        };
        let proposed: Vec<usize> = distribution
            .sample_iter(&mut self.random)
            .take(PROPOSALS.min(2 * columns_left))
            .collect();
        if proposed.is_empty() {
            return Ok(0);
        }
        let among = self.rows.select(proposed.iter().copied());
        let mut corner =
            engine.block(&engine.operator::<T>(self.formula, among.clone())?, &among)?;
        let known = engine.select_rows(&self.factor, &proposed)?;
        engine.add_product(&mut corner, -1.0, Op::Plain(&known), Op::Transposed(&known))?;
        let (accepted, lower) =
            self.accept_proposals(&proposed, engine.download(&corner)?, columns_left);
        if accepted.is_empty() {
            return Ok(0);
        }

        // The new columns are (K − FFᵀ)[:, pivots]·L⁻ᵀ.
        let mut columns = engine.block(k, &among.select(accepted.iter().copied()))?;
        let known = engine.select_rows(&known, &accepted)?;
        engine.add_product(&mut columns, -1.0, Op::Plain(&self.factor), Op::Transposed(&known))?;
        let mut inverse: E::Mat<f64> =
            engine.upload(&Array::from_fn(accepted.len(), accepted.len(), |i, j| {
                f64::from(i == j)
            }))?;
        engine.solve_triangular(Op::Plain(&engine.upload(&lower)?), &mut inverse)?;
        let columns =
            engine.product(Op::Plain(&columns), Op::Transposed(&engine.convert(&inverse)?))?;

        for (left, explained) in self.remaining.iter_mut().zip(engine.row_squares(&columns)?) {
            *left -= explained;
        }
        for pivot in accepted.iter().map(|&at| proposed[at]) {
            self.remaining[pivot] = 0.0;
            self.pivots.push(pivot);
        }
        engine.append(&mut self.factor, &columns)?;
        Ok(accepted.len())
    }

    /// Eliminates within the proposals' block of K − FFᵀ, accepting each with the share of its
    /// diagonal entry that earlier ones left. Returns the accepted positions and their factor L.
    fn accept_proposals(
        &mut self,
        proposed: &[usize],
        mut block: Array,
        columns_left: usize,
    ) -> (Vec<usize>, Array) {
        let start: Vec<f64> = (0..proposed.len()).map(|i| block[i][i]).collect();
        let mut accepted = Vec::new();
        for i in 0..proposed.len() {
            let threshold = (self.random.random::<f64>() * start[i]).max(self.noise[proposed[i]]);
            if block[i][i] > threshold && accepted.len() < columns_left {
                let root = block[i][i].sqrt();
                block[i][i..].iter_mut().for_each(|entry| *entry /= root);
                let column = block[i].to_vec();
                for j in i + 1..proposed.len() {
                    (block[j][j..].iter_mut().zip(&column[j..]))
                        .for_each(|(entry, other)| *entry -= column[j] * other);
                }
                accepted.push(i);
            }
        }
        let lower = |i: usize, j: usize| if j <= i { block[accepted[j]][accepted[i]] } else { 0.0 };
        let lower = Array::from_fn(accepted.len(), accepted.len(), lower);
        (accepted, lower)
    }
}
