//! A fitted function f(x) = Σ aᵢk(x, zᵢ) + b, and its evaluation.

use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use super::fast_sums::{self, Run};
use super::pairs::add_to_pairs;
use super::stored_targets::StoredTargets;
use crate::context::Context;
use crate::data::{Array, Matrix, Precision, Row};
use crate::engine::{Algebra, Backend, Budget, Engine, PerDevice, Real, Rows, lock};
use crate::error::{Error, Result, ensure};
use crate::kernel::{FeatureMap, Formula, Kernel, Statistic};
use crate::model::kernels::product;

/// Up to this many stored numbers, a model is so quick that it always predicts in float64.
const SMALL: usize = 1 << 16;
/// With at least this many classes, and at most this many rows in each on average, a tile for each class
/// would be mostly padding.
const SHORT_RUNS: (usize, usize) = (32, 32);
/// The queries whose kernel values are then held at a time.
const QUERY_BATCH: usize = 16;

/// The functions f(x) = Σ aᵢk(x, zᵢ) + b behind a kernel model's predictions, one for each score.
pub struct Expansion {
    kernel: Kernel,
    /// Whether float32 kernel values are accurate enough, given how the coefficients cancel.
    pub(in crate::model) float32_suffices: bool,
    pub(in crate::model) formula: Formula,
    /// The rows z. A precomputed kernel has none, only their numbers.
    rows: Matrix<'static>,
    /// The least precision whose range holds the kernel's values on them.
    range: Precision,
    pub(in crate::model) terms: Terms,
    /// The labels or targets of the support, in its order. Only explanations read them.
    pub(in crate::model) targets: StoredTargets,
    /// The φ of the terms' primal weights.
    map: Option<FeatureMap>,
    /// The first prediction of each kind fills one of these caches for the later ones.
    linear: PerDevice<Option<Mat>>,
    single: PerDevice<Operators<f32>>,
    double: PerDevice<Operators<f64>>,
}

type Mat = <Backend as Algebra>::Mat<f64>;
/// Each run of rows, with its coefficients.
type Operators<T> = Vec<(<Backend as Engine>::Operator<'static, T>, Mat)>;

/// What a solver found.
pub struct Terms {
    /// The rows that have coefficients.
    pub support: Vec<usize>,
    pub coefficients: Array,
    pub intercepts: Vec<f64>,
    /// The weights w = Σ aᵢφ(zᵢ), one row for each score, if the solver found them.
    pub primal: Option<Array>,
    /// See [`Expansion::class_sizes`].
    pub class_sizes: Vec<usize>,
}

impl Terms {
    pub fn new(support: Vec<usize>, coefficients: Array, intercepts: Vec<f64>) -> Self {
        Self { support, coefficients, intercepts, primal: None, class_sizes: Vec::new() }
    }

    fn is_consistent(&self) -> bool {
        let (rows, columns, classes) =
            (self.support.len(), self.coefficients.columns(), self.class_sizes.len());
        let counted = self.class_sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size));
        let shaped = match classes {
            0 => self.intercepts.len() == columns,
            _ => {
                counted == Some(rows)
                    && columns + 1 == classes
                    && self.intercepts.len() == classes * columns / 2
            }
        };
        shaped && columns > 0 && self.coefficients.rows() == rows
    }
}

impl Expansion {
    pub(in crate::model) fn new(
        kernel: Kernel,
        float32_suffices: bool,
        rows: Matrix<'static>,
        terms: Terms,
    ) -> Result<Self> {
        let formula = kernel.formula(rows.columns())?;
        let rows_agree = match formula {
            Formula::Precomputed => terms.support.iter().all(|&number| number < rows.columns()),
            Formula::Computed(_) => terms.support.len() == rows.rows(),
        };
        ensure!(rows_agree && terms.is_consistent(), "the expansion's parts differ in size");
        let mut map = None;
        if let Some(weights) = &terms.primal {
            let shape = (terms.intercepts.len(), FeatureMap::size_of(&formula, rows.columns()));
            ensure!(
                (weights.rows(), weights.columns() as f64) == shape,
                "the primal weights do not suit the kernel"
            );
            if let Formula::Computed(tree) = &formula {
                map = Some(FeatureMap::new(tree, rows.columns())?);
            }
        }
        let range = formula.check_rows(&rows)?;
        let (linear, single, double) = Default::default();
        let targets = StoredTargets::Nothing;
        Ok(Self {
            kernel,
            float32_suffices,
            formula,
            rows,
            range,
            terms,
            targets,
            map,
            linear,
            single,
            double,
        })
    }

    /// The kernel, with every γ a number.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The numbers of the training rows that the sum runs over.
    pub fn support(&self) -> &[usize] {
        &self.terms.support
    }

    /// Those rows, after any scaling. With a precomputed kernel the matrix is empty.
    pub fn rows(&self) -> &Matrix<'static> {
        &self.rows
    }

    /// The coefficients a: a row for each row of the support, and a column for each score, unless
    /// there are [`class_sizes`](Self::class_sizes).
    pub fn coefficients(&self) -> &Array {
        &self.terms.coefficients
    }

    /// Each score's b.
    pub fn intercepts(&self) -> &[f64] {
        &self.terms.intercepts
    }

    /// For a one-against-one classifier, how many rows of the support each class has in turn. A row
    /// is in the machines of its own class alone, so it has one coefficient for each other class.
    pub fn class_sizes(&self) -> &[usize] {
        &self.terms.class_sizes
    }

    /// With the linear kernel, the w in f(x) = ⟨w, x⟩ + b: a row for each score.
    pub fn linear_weights(&self) -> Option<Array> {
        let factors = self.formula.linear_factors(self.rows.columns())?;
        let (scores, features) = (self.intercepts().len(), factors.len());
        if let Some(weights) = &self.terms.primal {
            return Some(Array::from_fn(scores, features, |score, j| {
                factors[j] * weights[score][j]
            }));
        }
        let sums = self.by_runs(features, |_, run| {
            let mut sums = Array::zeros(features, self.coefficients().columns());
            for i in run {
                self.rows.row(i).for_each(|j, value| {
                    sums[j]
                        .iter_mut()
                        .zip(&self.coefficients()[i])
                        .for_each(|(sum, a)| *sum += a * value)
                });
            }
            Ok(sums)
        });
        sums.ok().map(|sums| {
            Array::from_fn(scores, features, |score, j| factors[j] * factors[j] * sums[j][score])
        })
    }

    /// Whether its labels or targets suit a model with these classes, or with none.
    pub(in crate::model) fn labels_suit(&self, classes: Option<usize>) -> bool {
        let fits = match &self.targets {
            StoredTargets::Nothing => return true,
            StoredTargets::Values(values) => values.columns() == self.intercepts().len(),
            StoredTargets::Classes(_) => true,
        };
        fits && self.targets.covers(self.support().len()) && self.targets.suits(classes)
    }

    /// The weights of the explicit features, if the solver found them.
    pub(in crate::model) fn primal(&self) -> Option<&Array> {
        self.terms.primal.as_ref()
    }

    /// Gives the support its numbers among all the training rows, after a fit that held only a sample.
    pub(in crate::model) fn renumber(&mut self, numbers: Vec<usize>) {
        self.terms.support = numbers;
    }

    /// Makes a linear f(x) into f(x − origin), given the origin's columns and values.
    pub(in crate::model) fn move_origin(&mut self, origin: &[(usize, f64)]) {
        let Some(weights) = self.linear_weights() else { return };
        for (score, intercept) in self.terms.intercepts.iter_mut().enumerate() {
            *intercept -= origin.iter().map(|&(j, value)| weights[score][j] * value).sum::<f64>();
        }
    }

    pub(in crate::model) fn takes_any_width(&self) -> bool {
        self.rows.is_sparse() && !self.formula.is_precomputed()
    }

    /// The memory that evaluating one row takes.
    pub(in crate::model) fn row_bytes(&self) -> usize {
        8 * (self.intercepts().len() + 3 * self.coefficients().columns())
    }

    /// f at each row of X.
    pub(in crate::model) fn evaluate(&self, x: &Matrix, context: &Context) -> Result<Array> {
        let precision = self
            .formula
            .check_rows(x)?
            .max(self.range)
            .max(x.precision())
            .max(self.rows.precision());
        let bytes = x.rows() as f64 * self.row_bytes() as f64
            + 16.0 * self.coefficients().values().len() as f64;
        let (engine, budget) = (Backend::new(context), Budget::new(context).hold(bytes));
        let in_float32 = precision == Precision::Single
            && self.float32_suffices
            && self.rows.stored().len() > SMALL;
        let mut values = if let Some(weights) = self.linear(&engine) {
            budget.spend(0.0, "predicting")?;
            engine.download(&engine.project(&Rows::all(x), weights)?)?
        } else if let (Some(map), Some(weights)) = (&self.map, &self.terms.primal) {
            budget.spend(16.0 * map.size() as f64, "predicting")?;
            by_features(&engine, map, weights, x)?
        } else if in_float32 {
            self.by_tiles(&engine, self.single.on(&engine), x, budget)?
        } else {
            self.by_tiles(&engine, self.double.on(&engine), x, budget)?
        };
        values
            .values_mut()
            .iter_mut()
            .zip(self.intercepts().iter().cycle())
            .for_each(|(value, b)| *value += b);
        if values.is_finite() { Ok(values) } else { Err(Error::overflow()) }
    }

    /// The linear kernel's weights, unless they would take far more room than the rows.
    fn linear(&self, engine: &Backend) -> Option<&Mat> {
        let weights = || {
            let size = self.rows.columns().saturating_mul(self.intercepts().len());
            let compact =
                self.terms.primal.is_some() || size <= SMALL + 4 * self.rows.stored().len();
            let weights = compact.then(|| self.linear_weights())??;
            engine
                .upload(&Array::from_fn(weights.columns(), weights.rows(), |j, score| {
                    weights[score][j]
                }))
                .ok()
        };
        self.linear.on(engine).get_or_init(weights).as_ref()
    }

    /// The support, as the Z of the engine's K(X, Z).
    pub(in crate::model) fn operand(&self) -> Result<Rows<'static>> {
        match self.formula {
            Formula::Precomputed => {
                Rows::numbers(self.rows.columns(), self.support().iter().copied())
            }
            Formula::Computed(_) => Ok(Rows::all(&self.rows)),
        }
    }

    /// The runs of rows that share their scores: each class's, or all.
    fn runs(&self) -> Vec<Range<usize>> {
        let whole = [self.support().len()];
        let sizes = if self.class_sizes().len() > 2 { self.class_sizes() } else { &whole };
        sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect()
    }

    /// The scores without their intercepts, from each run's sums for its own columns. So each row of
    /// the support is evaluated once, for all the pairs that it is in.
    fn by_runs(
        &self,
        count: usize,
        sums: impl Fn(usize, Range<usize>) -> Result<Array>,
    ) -> Result<Array> {
        let runs = self.runs();
        if let [all] = &runs[..] {
            return sums(0, all.clone());
        }
        let mut scores = Array::zeros(count, self.intercepts().len());
        for (class, run) in runs.iter().enumerate() {
            let sums = sums(class, run.clone())?;
            (0..count).for_each(|i| add_to_pairs(class, &sums[i], &mut scores[i]));
        }
        Ok(scores)
    }

    fn has_short_runs(&self) -> bool {
        let classes = self.class_sizes().len();
        classes >= SHORT_RUNS.0 && (1..=SHORT_RUNS.1 * classes).contains(&self.support().len())
    }

    /// The scores without their intercepts, from the kernel values of the whole support at once.
    fn by_short_runs<T: Real>(
        &self,
        engine: &Backend,
        k: &<Backend as Engine>::Operator<'static, T>,
        x: &Rows,
    ) -> Result<Array> {
        let (runs, a, batches) = (self.runs(), self.coefficients(), x.len().div_ceil(QUERY_BATCH));
        let mut scores = Array::zeros(x.len(), self.intercepts().len());
        let parts = Vec::from_iter(
            scores.values_mut().chunks_mut(QUERY_BATCH * self.intercepts().len()).map(Mutex::new),
        );
        engine.map_parallel(
            batches,
            batches,
            4.0 * (x.len() * a.values().len()) as f64,
            |batch| {
                let queries = x.select(batch * QUERY_BATCH..x.len().min((batch + 1) * QUERY_BATCH));
                let (values, mut sums) =
                    (engine.download(&engine.block(k, &queries)?)?, vec![0.0; a.columns()]);
                let mut part = lock(&parts[batch]);
                for (class, run) in runs.iter().enumerate() {
                    for (query, scores) in part.chunks_mut(self.intercepts().len()).enumerate() {
                        sums.fill(0.0);
                        for i in run.clone() {
                            let value = values[i][query];
                            sums.iter_mut().zip(&a[i]).for_each(|(sum, a)| *sum += a * value);
                        }
                        add_to_pairs(class, &sums, scores);
                    }
                }
                Ok(())
            },
        )?;
        drop(parts);
        Ok(scores)
    }

    fn by_tiles<T: Real>(
        &self,
        engine: &Backend,
        slot: &OnceLock<Operators<T>>,
        x: &Matrix,
        budget: Budget,
    ) -> Result<Array> {
        let operators = match slot.get() {
            Some(operators) => budget.spend(0.0, "predicting").map(|_| operators)?,
            None => {
                let z = self.operand()?;
                budget.spend(engine.cost::<T>(&self.formula, &z).bytes as f64, "predicting")?;
                let prepare = |run: Range<usize>| {
                    let listed = run.clone().filter(|_| !self.has_short_runs());
                    let coefficients =
                        engine.upload(&self.coefficients().select(&Vec::from_iter(listed)))?;
                    Ok((engine.operator(&self.formula, z.select(run))?, coefficients))
                };
                let runs = if self.has_short_runs() {
                    Vec::from_iter(std::iter::once(0..z.len()))
                } else {
                    self.runs()
                };
                let operators = runs.into_iter().map(prepare).collect::<Result<_>>()?;
                slot.get_or_init(|| operators)
            }
        };
        let (formula, x) = (&self.formula, Rows::all(x));
        if self.has_short_runs() {
            return self.by_short_runs(engine, &operators[0].0, &x);
        }
        self.by_runs(x.len(), |run, positions| {
            let (k, coefficients) = &operators[run];
            if fast_sums::may_pay(formula, x.len()) {
                let run = Run { formula, rows: self.operand()?.select(positions), k, coefficients };
                let allowed = fast_sums::allowed_error(&self.targets, T::PRECISION);
                if let Some(sums) = run.fast_sums(engine, &x, allowed, budget)? {
                    return Ok(sums);
                }
            }
            product(engine, k, &x, coefficients)
        })
    }
}

fn by_features(engine: &Backend, map: &FeatureMap, weights: &Array, x: &Matrix) -> Result<Array> {
    let mut values = Array::zeros(x.rows(), weights.rows());
    for i in 0..x.rows() {
        if i % 4096 == 0 {
            engine.report("predicting", i as f64 / x.rows() as f64)?;
        }
        let features = map.apply(x.row(i));
        for (score, value) in values[i].iter_mut().enumerate() {
            *value = Statistic::Dot.of(Row::dense(&features), Row::dense(&weights[score]), None);
        }
    }
    Ok(values)
}

impl fmt::Debug for Expansion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expansion({} over {} rows)", self.kernel(), self.support().len())
    }
}
