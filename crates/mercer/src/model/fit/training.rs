//! What every kernel model does to its data before solving.

use crate::context::Context;
use crate::data::{Dataset, Matrix, Precision};
use crate::engine::{Backend, Budget, Engine, Rows};
use crate::error::Result;
use crate::kernel::{Formula, Kernel};
use crate::model::fitted::{Expansion, Terms};

/// The rows that have weight, and a checked kernel on them.
pub struct Training<'a> {
    pub engine: Backend,
    pub kernel: Kernel,
    pub formula: Formula,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    pub rows: Rows<'a>,
    /// Each row's number in the data.
    pub numbers: Vec<usize>,
    pub weights: Option<Vec<f64>>,
    /// The memory that is left beside the model's own copy of the rows.
    pub budget: Budget,
    /// If the rows were [shifted](Self::shifted), the rows as given and the point that became 0.
    given: Option<(Matrix<'a>, Vec<(usize, f64)>)>,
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
            // The rows are copied, so that rows of weight 0 do not affect even the range of the values.
            _ => Rows::all(&data.rows.select(&numbers)),
        };
        Ok(Self {
            engine: Backend::new(context),
            range: formula.check_training_rows(&rows.matrix)?,
            weights: data.weights_of(&numbers),
            budget: Budget::new(context).hold((copy + 32 * numbers.len()) as f64),
            kernel,
            formula,
            rows,
            numbers,
            given: None,
        })
    }

    /// Brings rows that lie far from the origin near it, if the kernel is linear and the model's
    /// intercepts can absorb the difference. Otherwise K would lose its significant digits.
    pub fn shifted(self, has_intercepts: bool) -> Self {
        if !has_intercepts || self.formula.linear().is_none() {
            return self;
        }
        // Subtraction is exact in a column whose values are all within a factor of 2 of the first.
        let (given, mut origin) = (self.rows.matrix.clone(), Vec::new());
        given.row(0).for_each(|j, value| origin.extend((value != 0.0).then_some((j, value))));
        for row in (1..given.rows()).map(|row| given.row(row)) {
            origin.retain(|&(j, first)| (row.at(j) - first).abs() <= first.abs() / 2.0);
        }
        if origin.is_empty() {
            return self;
        }
        let offset = |j| origin.binary_search_by_key(&j, |at| at.0).map_or(0.0, |at| origin[at].1);
        // This is checked before the rows are copied, since the copy may be large.
        let mut largest = 0.0_f64;
        for row in (0..given.rows()).map(|row| given.row(row)) {
            row.for_each(|j, value| largest = largest.max((value - offset(j)).abs()));
        }
        if 16.0 * largest >= given.largest() {
            return self;
        }
        let near = match given.precision() {
            Precision::Single => given.map::<f32>(|j, value| value - offset(j)),
            Precision::Double => given.map::<f64>(|j, value| value - offset(j)),
        };
        match near.ok() {
            Some(near) => Self {
                range: self.formula.check_rows(&near).map_or(self.range, |own| own.max(self.range)),
                budget: self.budget.hold(near.bytes() as f64),
                rows: Rows::all(&near),
                given: Some((given, origin)),
                ..self
            },
            None => self,
        }
    }

    pub fn is_shifted(&self) -> bool {
        self.given.is_some()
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
        /// The fraction of an output's spread that a bound on float32 rounding may reach.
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
        let float32_suffices =
            spreads.iter().enumerate().all(|(j, spread)| rounding(j) <= SINGLE_ERROR * spread);
        let matrix = self.given.as_ref().map_or(&self.rows.matrix, |(given, _)| given);
        let rows: Matrix<'static> = match terms.support.len() {
            _ if self.formula.is_precomputed() => matrix.select(&[]),
            all if all == self.len() && terms.support.is_sorted() => matrix.clone().into_owned(),
            _ => matrix.select(&terms.support),
        };
        terms.support.iter_mut().for_each(|position| *position = self.numbers[*position]);
        let float32_suffices = float32_suffices && self.given.is_none();
        let mut expansion = Expansion::new(self.kernel.clone(), float32_suffices, rows, terms)?;
        self.given.iter().for_each(|(_, origin)| expansion.move_origin(origin));
        Ok(expansion)
    }
}
