//! The values that a parameter may take in a search.

use std::ops::{Range, RangeInclusive};

use super::labeled::LabeledRows;
use super::score::{Weights, mean};
use crate::engine::{Backend, Engine, Rows};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::model::{Estimator, Parameter};

/// A parameter's candidate values. An axis is either listed by the user, or open: generated, in
/// order from the smoothest model to the roughest.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub parameter: Parameter,
    pub values: Vec<f64>,
    /// Where the search of an open axis starts. It is `None` for a list, all of which is tried.
    pub start: Option<usize>,
    /// The positions that the search may move to.
    pub allowed: Range<usize>,
}

impl Axis {
    pub fn new(parameter: Parameter, values: Vec<f64>, start: Option<usize>) -> Self {
        Self { parameter, allowed: 0..values.len(), values, start }
    }

    pub fn listed(parameter: Parameter, values: &[f64]) -> Result<Self> {
        ensure!(!values.is_empty(), "there are no values of {parameter} to choose among");
        for &value in values {
            let (valid, rule) = match parameter {
                Parameter::C => (value > 0.0, "positive"),
                Parameter::Neighbors => {
                    (value >= 1.0 && value.fract() == 0.0, "a whole number of at least 1")
                }
                Parameter::Gamma | Parameter::Alpha | Parameter::Epsilon => {
                    (value >= 0.0, "not negative")
                }
            };
            ensure!(
                valid && value.is_finite(),
                "{parameter} must be finite and {rule}, not {value}"
            );
        }
        Ok(Self::new(parameter, values.to_vec(), None))
    }

    /// A geometric grid in the units of this data, covering the range over which the model changes.
    pub fn open(
        parameter: Parameter,
        estimator: &Estimator,
        labeled: &LabeledRows,
        engine: &Backend,
    ) -> Result<Self> {
        let grid = |unit: f64, ratio: f64, steps: RangeInclusive<i32>| {
            let unit = if (1e-250..1e250).contains(&unit) { unit } else { 1.0 };
            let start = Some(steps.start().unsigned_abs() as usize);
            let values = steps.map(|step| rounded(unit * ratio.powi(step))).collect();
            Self::new(parameter, values, start)
        };
        // A penalty's natural unit is a typical row's weight times k(x, x).
        let strength = || -> Result<f64> {
            let Some(kernel) = estimator.kernel() else { return Ok(1.0) };
            let rows = Rows::all(&labeled.data.rows).evenly_spaced(1000);
            let diagonal = engine.diagonal(&kernel.formula(rows.features())?, &rows);
            let weight = labeled.total_weight() / labeled.len() as f64;
            Ok(weight * mean(diagonal.into_iter().map(f64::abs)))
        };
        let root = 10_f64.sqrt();
        Ok(match parameter {
            Parameter::Gamma => {
                grid(estimator.kernel().and_then(Kernel::gamma).unwrap_or(1.0), 2.0, -12..=12)
            }
            Parameter::Alpha => grid(0.1 * strength()?, root.recip(), -12..=16),
            Parameter::C => match estimator {
                Estimator::Svm(_) => grid(root * spread(labeled) / strength()?, root, -8..=7),
                Estimator::Logistic(_) | Estimator::Ridge(_) | Estimator::Neighbors(_) => {
                    grid(10.0 * root / strength()?, root, -10..=9)
                }
            },
            Parameter::Epsilon => grid(0.1 * spread(labeled), 0.5, -2..=6),
            Parameter::Neighbors => {
                let counts = [257, 129, 91, 65, 45, 33, 23, 15, 11, 7, 5, 3, 1].map(f64::from);
                Self::new(parameter, counts.to_vec(), Some(9))
            }
        })
    }

    /// Drops the values of an open axis that exceed `limit`, but always keeps the last value.
    pub fn cap(&mut self, limit: f64) {
        let Some(start) = &mut self.start else { return };
        let over = self.values.partition_point(|&value| value > limit).min(self.values.len() - 1);
        self.values.drain(..over);
        *start = start.saturating_sub(over);
        self.allowed = 0..self.values.len();
    }
}

/// Rounds to three significant digits, which people can read and type again.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// The first target's standard deviation, or 1 for classes.
pub(super) fn spread(labeled: &LabeledRows) -> f64 {
    let Some(values) = labeled.target().values() else { return 1.0 };
    let weights = Weights { each: labeled.data.weights.as_deref(), rows: labeled.len() };
    let center = weights.mean(|row| values[row][0]);
    weights.mean(|row| (values[row][0] - center).powi(2)).sqrt()
}
