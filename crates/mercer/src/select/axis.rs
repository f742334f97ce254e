//! The values that a parameter may take in a search.

use std::ops::{Range, RangeInclusive};

use super::cases::Cases;
use super::score::{Weights, mean};
use crate::engine::{Backend, Engine, Rows};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::model::{Estimator, Parameter};

/// A parameter's values. Those of an open axis run from the smoothest model to the roughest.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub parameter: Parameter,
    pub values: Vec<f64>,
    /// Where the search starts. A list has no such place, since all of it is tried.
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
                Parameter::Neighbors => (value >= 1.0 && value.fract() == 0.0, "a count"),
                _ => (value >= 0.0, "not negative"),
            };
            ensure!(
                valid && value.is_finite(),
                "{parameter} must be finite and {rule}, not {value}"
            );
        }
        Ok(Self::new(parameter, values.to_vec(), None))
    }

    /// Values in the units of these cases, over all the range where a model could change.
    pub fn open(
        parameter: Parameter,
        estimator: &Estimator,
        cases: &Cases,
        engine: &Backend,
    ) -> Result<Self> {
        let ladder = |unit: f64, ratio: f64, steps: RangeInclusive<i32>| {
            let unit = if (1e-250..1e250).contains(&unit) { unit } else { 1.0 };
            let start = Some(steps.start().unsigned_abs() as usize);
            let values = steps.map(|step| rounded(unit * ratio.powi(step))).collect();
            Self::new(parameter, values, start)
        };
        // A penalty is large or small against a row's weight times its own kernel value.
        let strength = || -> Result<f64> {
            let Some(kernel) = estimator.kernel() else { return Ok(1.0) };
            let rows = Rows::all(&cases.data.rows).spread(1000);
            let diagonal = engine.diagonal(&kernel.formula(rows.features())?, &rows);
            let weight = cases.total_weight() / cases.len() as f64;
            Ok(weight * mean(diagonal.into_iter().map(f64::abs)))
        };
        let root = 10_f64.sqrt();
        Ok(match parameter {
            Parameter::Gamma => {
                ladder(estimator.kernel().and_then(Kernel::gamma).unwrap_or(1.0), 2.0, -12..=12)
            }
            Parameter::Alpha => ladder(0.1 * strength()?, root.recip(), -12..=16),
            Parameter::C => match estimator {
                Estimator::Svm(_) => ladder(root * spread(cases) / strength()?, root, -8..=7),
                _ => ladder(10.0 * root / strength()?, root, -10..=9),
            },
            Parameter::Epsilon => ladder(0.1 * spread(cases), 0.5, -2..=6),
            Parameter::Neighbors => {
                let counts = [257, 129, 91, 65, 45, 33, 23, 15, 11, 7, 5, 3, 1].map(f64::from);
                Self::new(parameter, counts.to_vec(), Some(9))
            }
        })
    }

    /// Drops the values of an open axis that exceed `limit`, but for the last.
    pub fn cap(&mut self, limit: f64) {
        let Some(start) = &mut self.start else { return };
        let over = self.values.partition_point(|&value| value > limit).min(self.values.len() - 1);
        self.values.drain(..over);
        *start = start.saturating_sub(over);
        self.allowed = 0..self.values.len();
    }
}

/// To three digits, which people can read and type again.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// The first target's standard deviation, or 1 for classes.
pub(super) fn spread(cases: &Cases) -> f64 {
    let Some(values) = cases.target().values() else { return 1.0 };
    let weights = Weights { each: cases.data.weights.as_deref(), rows: cases.len() };
    let center = weights.mean(|row| values[row][0]);
    weights.mean(|row| (values[row][0] - center).powi(2)).sqrt()
}
