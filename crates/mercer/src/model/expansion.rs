//! A fitted function f(x) = Σ aᵢk(x, zᵢ) + b, and its evaluation.

use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer};
use super::pairwise::{product, product_bytes};
use crate::context::Context;
use crate::data::{Array, Matrix, Precision, Row};
use crate::engine::{Algebra, Budget, Cpu, Engine, Real, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::{FeatureMap, Formula, Kernel, Statistic};

/// Up to this many stored numbers, a model is so quick that it always predicts in float64.
const SMALL: usize = 1 << 16;
/// The share of a target's spread that a bound on float32 rounding may reach.
const SINGLE_ERROR: f64 = 1e-4;

/// The functions f(x) = Σ aᵢk(x, zᵢ) + b behind a kernel model's predictions, one for each output.
pub struct Expansion {
    description: Description,
    formula: Formula,
    /// The rows z. A precomputed kernel has none, only their numbers.
    rows: Matrix<'static>,
    /// The least precision whose range holds the kernel's values on them.
    range: Precision,
    support: Vec<usize>,
    coefficients: Array,
    intercepts: Vec<f64>,
    /// φ and the weights w = Σ aᵢφ(zᵢ), one row for each output, if the solver found them.
    primal: Option<(FeatureMap, Array)>,
    /// What the first prediction in each precision prepares for the later ones.
    single: OnceLock<Ready<f32>>,
    double: OnceLock<Ready<f64>>,
}

struct Ready<T: Real> {
    operator: <Cpu as Engine>::Operator<'static, T>,
    coefficients: <Cpu as Algebra>::Mat<f64>,
}

/// What the model file says of an expansion, beside its tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Description {
    kernel: Kernel,
    /// Whether float32 kernel values are accurate enough, given how the coefficients cancel.
    single_suffices: bool,
}

/// What a solver found.
pub(super) struct Terms {
    /// The rows' numbers in the training data, ascending.
    pub support: Vec<usize>,
    pub coefficients: Array,
    pub intercepts: Vec<f64>,
    pub primal: Option<Array>,
}

impl Expansion {
    /// The expansion over some of the `training` rows. `spreads` gives each output's typical size.
    pub(super) fn new(
        kernel: Kernel,
        training: &Matrix,
        terms: Terms,
        spreads: &[f64],
        engine: &Cpu,
    ) -> Result<Self> {
        let formula = kernel.formula(training.columns())?;
        let diagonal =
            engine.diagonal(&formula, &Rows::all(training).select(terms.support.iter().copied()));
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
        let rows = match terms.support.len() {
            _ if formula.is_precomputed() => training.select(&[]),
            all if all == training.rows() => training.clone().into_owned(),
            _ => training.select(&terms.support),
        };
        Self::assemble(Description { kernel, single_suffices }, rows, terms)
    }

    /// The memory that an expansion's own copy of the rows takes.
    pub(super) fn bytes(formula: &Formula, training: &Matrix) -> f64 {
        if formula.is_precomputed() { 0.0 } else { training.bytes() as f64 }
    }

    fn assemble(description: Description, rows: Matrix<'static>, terms: Terms) -> Result<Self> {
        let Terms { support, coefficients, intercepts, primal } = terms;
        let formula = description.kernel.formula(rows.columns())?;
        let rows_agree = match formula {
            Formula::Precomputed => support.iter().all(|&number| number < rows.columns()),
            Formula::Computed(_) => support.len() == rows.rows(),
        };
        let shape = (coefficients.rows(), coefficients.columns());
        ensure!(
            rows_agree && shape == (support.len(), intercepts.len()) && shape.1 > 0,
            "the expansion's parts differ in size"
        );
        let primal = match (primal, &formula) {
            (Some(weights), Formula::Computed(tree)) => {
                let size = FeatureMap::size_of(&formula, rows.columns());
                ensure!(
                    weights.rows() == shape.1 && weights.columns() as f64 == size,
                    "the primal weights do not suit the kernel"
                );
                Some((FeatureMap::new(tree, rows.columns())?, weights))
            }
            _ => None,
        };
        let (range, single, double) = (formula.admit(&rows)?, OnceLock::new(), OnceLock::new());
        Ok(Self {
            description,
            formula,
            rows,
            range,
            support,
            coefficients,
            intercepts,
            primal,
            single,
            double,
        })
    }

    /// The kernel, with every γ a number.
    pub fn kernel(&self) -> &Kernel {
        &self.description.kernel
    }

    /// The numbers of the training rows that the sum runs over.
    pub fn support(&self) -> &[usize] {
        &self.support
    }

    /// Those rows, after any scaling. With a precomputed kernel there are none.
    pub fn rows(&self) -> &Matrix<'static> {
        &self.rows
    }

    /// The coefficients a: a row for each row of the support, and a column for each output.
    pub fn coefficients(&self) -> &Array {
        &self.coefficients
    }

    /// Each output's b.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// With the linear kernel, the w in f(x) = ⟨w, x⟩ + b: a row for each output.
    pub fn linear_weights(&self) -> Option<Array> {
        let Formula::Computed(tree) = &self.formula else { return None };
        let (scale, atom) = tree.single().filter(|(_, atom)| atom.is_linear())?;
        let root =
            |j: usize| scale.sqrt() * atom.factors.as_ref().map_or(1.0, |factors| factors[j]);
        if let Some((_, weights)) = &self.primal {
            return Some(Array::from_fn(weights.rows(), weights.columns(), |output, j| {
                root(j) * weights[output][j]
            }));
        }
        let mut weights = Array::zeros(self.intercepts.len(), self.rows.columns());
        for i in 0..self.rows.rows() {
            for (output, a) in self.coefficients[i].iter().enumerate() {
                self.rows
                    .row(i)
                    .for_each(|j, value| weights[output][j] += a * value * root(j).powi(2));
            }
        }
        Some(weights)
    }

    pub(super) fn takes_any_width(&self) -> bool {
        self.rows.is_sparse() && !self.formula.is_precomputed()
    }

    /// f at each row of X.
    pub(super) fn evaluate(&self, x: &Matrix, context: &Context) -> Result<Array> {
        let range = self.formula.admit(x)?.max(self.range);
        let budget = Budget::new(context)
            .spend(product_bytes(x.rows(), &self.coefficients), "predicting")?;
        let engine = Cpu::new(context);
        let narrow = self.description.single_suffices && self.rows.stored().len() > SMALL;
        let mut values = match (&self.primal, range.max(x.precision()).max(self.rows.precision())) {
            (Some((map, weights)), _) => by_features(&engine, map, weights, x)?,
            (None, Precision::Single) if narrow => {
                self.by_tiles(&engine, &self.single, x, budget)?
            }
            (None, _) => self.by_tiles(&engine, &self.double, x, budget)?,
        };
        values
            .values_mut()
            .iter_mut()
            .zip(self.intercepts.iter().cycle())
            .for_each(|(value, b)| *value += b);
        if values.is_finite() { Ok(values) } else { Err(Error::overflow()) }
    }

    fn by_tiles<T: Real>(
        &self,
        engine: &Cpu,
        slot: &OnceLock<Ready<T>>,
        x: &Matrix,
        budget: Budget,
    ) -> Result<Array> {
        let ready = match slot.get() {
            Some(ready) => ready,
            None => {
                let z = match self.formula {
                    Formula::Precomputed => {
                        Rows::numbers(self.rows.columns(), self.support.iter().copied())?
                    }
                    Formula::Computed(_) => Rows::all(&self.rows),
                };
                budget.spend(engine.cost::<T>(&self.formula, &z).bytes as f64, "predicting")?;
                let ready = Ready {
                    operator: engine.operator(&self.formula, z)?,
                    coefficients: engine.upload(&self.coefficients)?,
                };
                slot.get_or_init(|| ready)
            }
        };
        product(engine, &ready.operator, &Rows::all(x), &ready.coefficients)
    }

    pub(super) fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Description {
        writer.matrix("rows", &self.rows);
        writer.numbers("support", &self.support);
        writer.array("coefficients", &self.coefficients);
        writer.vector("intercepts", &self.intercepts);
        self.primal.iter().for_each(|(_, weights)| writer.array("primal", weights));
        self.description.clone()
    }

    pub(super) fn read(description: Description, reader: &Reader, features: usize) -> Result<Self> {
        let terms = Terms {
            support: reader.numbers("support")?,
            coefficients: reader.array("coefficients")?,
            intercepts: reader.vector("intercepts")?,
            primal: reader.has("primal").then(|| reader.array("primal")).transpose()?,
        };
        Self::assemble(description, reader.matrix("rows", features)?, terms)
    }
}

fn by_features(engine: &Cpu, map: &FeatureMap, weights: &Array, x: &Matrix) -> Result<Array> {
    let mut values = Array::zeros(x.rows(), weights.rows());
    for i in 0..x.rows() {
        if i % 4096 == 0 {
            engine.report("predicting", i as f64 / x.rows() as f64)?;
        }
        let features = map.apply(x.row(i));
        for (output, value) in values[i].iter_mut().enumerate() {
            *value = Statistic::Dot.of(Row::dense(&features), Row::dense(&weights[output]), None);
        }
    }
    Ok(values)
}

impl fmt::Debug for Expansion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expansion({} over {} rows)", self.kernel(), self.support.len())
    }
}
