//! What every kernel model does to its data before solving.

use super::expansion::{Description, Expansion, Terms};
use crate::context::Context;
use crate::data::{Dataset, Matrix, Precision};
use crate::engine::{Backend, Budget, Engine, Rows};
use crate::error::Result;
use crate::kernel::{Formula, Kernel};

/// The rows that have weight, and a checked kernel on them.
pub(super) struct Training<'a> {
    pub engine: Backend,
    pub kernel: Kernel,
    pub formula: Formula,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    pub rows: Rows<'a>,
    /// Each row's number in the data.
    pub numbers: Vec<usize>,
    pub weights: Option<Vec<f64>>,
    /// What is left beside the model's own copy of the rows.
    pub budget: Budget,
}

impl<'a> Training<'a> {
    pub fn new(kernel: &Kernel, data: &Dataset<'a>, context: &Context) -> Result<Self> {
        let kernel = kernel.resolve(&data.rows, data.weights.as_deref())?;
        let formula = kernel.formula(data.rows.columns())?;
        let numbers = data.present();
        let copy = if formula.is_precomputed() { 0 } else { data.rows.bytes() };
        let rows = match numbers.len() {
            all if all == data.rows.rows() => Rows::all(&data.rows),
            _ if formula.is_precomputed() => Rows::all(&data.rows).select(numbers.iter().copied()),
            // A copy, so that weightless rows have no say even in the range of the values.
            _ => Rows::all(&data.rows.select(&numbers)),
        };
        Ok(Self {
            engine: Backend::new(context),
            range: formula.admit_training(&rows.matrix)?,
            weights: data.weights_of(&numbers),
            budget: Budget::new(context).hold((copy + 32 * numbers.len()) as f64),
            kernel,
            formula,
            rows,
            numbers,
        })
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The expansion whose `terms` are supported at these positions among the rows. `spreads`
    /// gives each output's typical size.
    pub fn expansion(&self, mut terms: Terms, spreads: &[f64]) -> Result<Expansion> {
        /// The share of an output's spread that a bound on float32 rounding may reach.
        const SINGLE_ERROR: f64 = 1e-4;
        let diagonal =
            self.engine.diagonal(&self.formula, &self.rows.select(terms.support.iter().copied()));
        let largest = diagonal.iter().fold(0.0, |top: f64, entry| top.max(entry.abs()));
        // Each term's rounding is independent of the others', and |k(x, z)|² ≤ k(x, x)·k(z, z).
        let rounding = |j: usize| {
            let squares = diagonal
                .iter()
                .enumerate()
                .map(|(i, entry)| entry.abs() * terms.coefficients[i][j].powi(2));
            Precision::Single.roundoff() * (largest * squares.sum::<f64>()).sqrt()
        };
        let single_suffices =
            spreads.iter().enumerate().all(|(j, spread)| rounding(j) <= SINGLE_ERROR * spread);
        let matrix = &self.rows.matrix;
        let rows: Matrix<'static> = match terms.support.len() {
            _ if self.formula.is_precomputed() => matrix.select(&[]),
            all if all == self.len() && terms.support.is_sorted() => matrix.clone().into_owned(),
            _ => matrix.select(&terms.support),
        };
        terms.support.iter_mut().for_each(|position| *position = self.numbers[*position]);
        Expansion::new(Description { kernel: self.kernel.clone(), single_suffices }, rows, terms)
    }
}
