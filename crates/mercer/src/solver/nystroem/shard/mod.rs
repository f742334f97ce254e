//! A shard of rows in memory, which answers requests for sums.

mod hinges;

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use rustc_hash::FxHashMap;

use self::hinges::Scored;
use super::shards::{Curvature, Reply, Request, RowSubset, Sum};
use crate::data::{Array, Precision};
use crate::engine::{Normal, Real, RowLoss, Rows, Summands, Sums};
use crate::error::Result;
use crate::kernel::Formula;

/// A sample has at least about this many rows, because no penalty stabilizes the intercept.
const MIN_SAMPLE: f64 = 2048.0;

/// Some of a problem's rows. All have positive weights.
pub struct Part<'a> {
    pub rows: Rows<'a>,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    /// Numbers of about size 1, or a column of class numbers.
    pub targets: Array,
    pub weights: Option<Vec<f64>>,
    /// The first row's position among all.
    pub first: usize,
}

pub struct Shard<'a, E: Normal> {
    formula: Formula,
    part: Part<'a>,
    centers: Rows<'a>,
    single: Option<E::Tall<'a, f32>>,
    double: OnceCell<E::Tall<'a, f64>>,
    /// Whether more requests will follow, so that results they share are worth caching.
    persistent: bool,
    point: RefCell<Option<Point<E>>>,
    /// Each support vector machine's scores, by its column.
    scored: RefCell<FxHashMap<usize, Scored>>,
}

/// A shard, with the engine of one request. A shard may outlive the thread that an engine belongs to.
struct Answering<'s, 'a, E: Normal> {
    engine: &'s E,
    shard: &'s Shard<'a, E>,
}

impl<'a, E: Normal> Deref for Answering<'_, 'a, E> {
    type Target = Shard<'a, E>;

    fn deref(&self) -> &Self::Target {
        self.shard
    }
}

/// The rows' probabilities under the functions that were last asked about.
struct Point<E: Normal> {
    functions: Array,
    probabilities: E::Mat<f64>,
    /// The same, on the host.
    host_probabilities: Array,
    /// The last sample for the Hessian, with its C.
    sample: Option<(f64, Vec<usize>, E::Mat<f64>)>,
}

impl<'a, E: Normal> Shard<'a, E> {
    /// A shard for one request, or with `spare` bytes to keep K(X, Z) in, for many.
    pub fn new(
        engine: &E,
        formula: &Formula,
        part: Part<'a>,
        centers: Rows<'a>,
        precision: Precision,
        spare: Option<usize>,
    ) -> Result<Self> {
        let (formula, (double, point, scored)) = (formula.clone(), Default::default());
        let persistent = spare.is_some();
        let mut shard =
            Self { formula, part, centers, single: None, double, persistent, point, scored };
        match precision.max(shard.part.range) {
            Precision::Single => shard.single = Some(shard.tall(engine, spare.unwrap_or(0))?),
            Precision::Double => shard.double = shard.tall(engine, spare.unwrap_or(0))?.into(),
        }
        Ok(shard)
    }

    pub fn answer(&self, engine: &E, request: &Request) -> Result<Reply<E>> {
        Answering { engine, shard: self }.answer(request)
    }

    fn tall<T: Real>(&self, engine: &E, bytes: usize) -> Result<E::Tall<'a, T>> {
        let k = engine.operator(&self.formula, self.centers.clone())?;
        engine.tall(k, self.part.rows.clone(), bytes)
    }
}

impl<'a, E: Normal> Answering<'_, 'a, E> {
    fn answer(&self, Request { sum, functions }: &Request) -> Result<Reply<E>> {
        let (engine, n) = (self.engine, self.part.rows.len());
        let (sums, rows) = match *sum {
            Sum::Square { ref targets, precision } => {
                let entry =
                    |i: usize, j: usize| targets[j].map_or(0.0, |j| self.part.targets[i][j]);
                let targets = (targets.iter().any(Option::is_some))
                    .then(|| engine.upload(&Array::from_fn(n, targets.len(), entry)))
                    .transpose()?;
                let loss = RowLoss::Square { targets: targets.as_ref() };
                (self.weighted(RowSubset::ALL, functions, loss, precision)?, n)
            }
            Sum::Logistic { share, precision } => {
                let record = self.persistent && share == RowSubset::ALL;
                let mut sums = self.logistic(share, functions, precision, record)?;
                if let Some(probabilities) = sums.probabilities.take() {
                    let (functions, host_probabilities) =
                        (functions.clone(), engine.download(&probabilities)?);
                    self.point.replace(Some(Point {
                        functions,
                        probabilities,
                        host_probabilities,
                        sample: None,
                    }));
                }
                (sums, self.subset_rows(share).len())
            }
            Sum::Curvature { c } => self.curvature(functions, c)?,
            Sum::Hinges { ref machines, sum, precision } => {
                return self.hinges(machines, (sum, precision), functions);
            }
            Sum::Sketch { share, buckets, leading, curvature, seed } => {
                let (subset_rows, squares) = match curvature {
                    Some(Curvature::Logistic { class, c }) => {
                        self.curvature_sample(share, functions, class, c)?
                    }
                    Some(Curvature::Hinges(machine)) => {
                        self.band_sample(share, &machine, functions)?
                    }
                    None => self.subset_rows(share).map(|row| (row, self.weight(row))).unzip(),
                };
                return self.sketch(&subset_rows, squares, (buckets, leading), share, seed);
            }
        };
        let Sums { product, totals, loss, .. } = sums;
        Ok(Reply { sums: product, ones: totals, loss, rows, precision: Precision::Double })
    }

    fn double(&self) -> Result<&E::Tall<'a, f64>> {
        match self.double.get() {
            Some(tall) => Ok(tall),
            None => self.tall(self.engine, 0).map(|tall| self.double.get_or_init(|| tall)),
        }
    }

    fn weight(&self, row: usize) -> f64 {
        self.part.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    fn subset_rows(
        &self,
        RowSubset { remainder, of }: RowSubset,
    ) -> impl ExactSizeIterator<Item = usize> {
        ((remainder + of - self.part.first % of) % of..self.part.rows.len()).step_by(of)
    }

    /// A number in [0, 1) that depends on the seed and the row's position among all.
    fn uniform(&self, seed: u64, row: usize) -> f64 {
        Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(40) ^ (self.part.first + row) as u64)
            .random()
    }

    fn apply(
        &self,
        rows: Summands<E::Mat<f64>>,
        functions: &Array,
        loss: RowLoss<E::Mat<f64>>,
        precision: Precision,
    ) -> Result<Sums<E::Mat<f64>>> {
        let (engine, m) = (self.engine, self.centers.len());
        let (v, b) = (engine.upload(&functions.head(m))?, &functions[m]);
        match self.single.as_ref().filter(|_| precision == Precision::Single) {
            Some(k) => engine.apply_normal(k, rows, &v, b, loss),
            None => engine.apply_normal(self.double()?, rows, &v, b, loss),
        }
    }

    /// The sum over a share of the rows, by their weights.
    fn weighted(
        &self,
        share: RowSubset,
        functions: &Array,
        loss: RowLoss<E::Mat<f64>>,
        precision: Precision,
    ) -> Result<Sums<E::Mat<f64>>> {
        let subset_rows =
            (share != RowSubset::ALL).then(|| Vec::from_iter(self.subset_rows(share)));
        let factors = self.part.weights.as_ref().map(|weights| {
            self.engine
                .upload(&Vec::from_iter(self.subset_rows(share).map(|row| weights[row])).into())
        });
        let factors = factors.transpose()?;
        let rows = Summands { subset: subset_rows.as_deref(), factors: factors.as_ref() };
        self.apply(rows, functions, loss, precision)
    }

    fn logistic(
        &self,
        share: RowSubset,
        functions: &Array,
        precision: Precision,
        record: bool,
    ) -> Result<Sums<E::Mat<f64>>> {
        let labels = &self.engine.upload(&self.part.targets)?;
        self.weighted(share, functions, RowLoss::Logistic { labels, record }, precision)
    }

    /// Positions in `rows`, drawn with probabilities proportional to their curvatures, and the
    /// importance weight of each.
    fn sample(&self, rows: &[usize], curvatures: &[f64], c: f64) -> Vec<(usize, f64)> {
        let listed = self.part.rows.select(rows.iter().copied());
        let sizes = self.engine.diagonal(&self.formula, &listed);
        let total: f64 = curvatures.iter().sum();
        let chance = |at: usize| curvatures[at] * (c * sizes[at]).max(MIN_SAMPLE / total);
        if rows.len() as f64 <= MIN_SAMPLE {
            return (0..rows.len()).map(|at| (at, 1.0)).collect();
        }
        let drawn = (0..rows.len()).filter(|&at| self.uniform(0, rows[at]) < chance(at));
        drawn.map(|at| (at, chance(at).recip().max(1.0))).collect()
    }

    fn curvature(&self, functions: &Array, c: f64) -> Result<(Sums<E::Mat<f64>>, usize)> {
        let (n, q) = (self.part.rows.len(), functions.columns() / 2);
        let half =
            |first: usize| Array::from_fn(functions.rows(), q, |i, j| functions[i][first + j]);
        let mut point = self.point.borrow_mut();
        let Some(point) = point.as_mut().filter(|point| point.functions == half(0)) else {
            let loss = RowLoss::Curvature { probabilities: None };
            return Ok((self.weighted(RowSubset::ALL, functions, loss, Precision::Single)?, n));
        };
        let (_, subset_rows, factors) = match point.sample.take().filter(|sample| sample.0 == c) {
            Some(sample) => point.sample.insert(sample),
            None => {
                let (rows, host_probabilities) = (Vec::from_iter(0..n), &point.host_probabilities);
                let trace = |row: usize| {
                    let own =
                        (0..host_probabilities.rows()).map(|class| host_probabilities[class][row]);
                    let impurity = 1.0 - own.map(|p| p * p).sum::<f64>();
                    self.weight(row) * impurity.max(0.0) / 2.0
                };
                let drawn = self.sample(&rows, &Vec::from_iter((0..n).map(trace)), c);
                let (subset_rows, factors): (Vec<usize>, Vec<f64>) =
                    drawn.into_iter().map(|(row, times)| (row, times * self.weight(row))).unzip();
                point.sample.insert((c, subset_rows, self.engine.upload(&factors.into())?))
            }
        };
        let rows = Summands {
            subset: (subset_rows.len() < n).then_some(subset_rows),
            factors: Some(factors),
        };
        let loss = RowLoss::Curvature { probabilities: Some(&point.probabilities) };
        Ok((self.apply(rows, &half(q), loss, Precision::Single)?, subset_rows.len()))
    }

    /// A sample of a share of the rows, with weights that stand for one function's curvature.
    fn curvature_sample(
        &self,
        share: RowSubset,
        functions: &Array,
        class: usize,
        c: f64,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let (rows, point) = (Vec::from_iter(self.subset_rows(share)), self.point.borrow());
        let known = point.as_ref().filter(|point| point.functions == *functions);
        let p: Vec<f64> = match known {
            Some(Point { host_probabilities, .. }) => {
                rows.iter().map(|&row| host_probabilities[class][row]).collect()
            }
            None => {
                let found = self.logistic(share, functions, Precision::Single, true)?.probabilities;
                let own =
                    self.engine.select_rows(&found.expect("they were asked for"), &[class])?;
                self.engine.download(&own)?.into_vec()
            }
        };
        let curvature = |(&row, p): (&usize, f64)| self.weight(row) * p * (1.0 - p);
        let curvatures = Vec::from_iter(rows.iter().zip(p).map(curvature));
        // These rows are only summed, so more of them cost little.
        let drawn = self.sample(&rows, &curvatures, 4.0 * c);
        Ok(drawn.into_iter().map(|(at, times)| (rows[at], times * curvatures[at])).unzip())
    }

    fn sketch(
        &self,
        subset_rows: &[usize],
        mut factors: Vec<f64>,
        (buckets, leading): (usize, usize),
        share: RowSubset,
        seed: u64,
    ) -> Result<Reply<E>> {
        let (engine, first) = (self.engine, self.part.first / share.of % buckets);
        let mut ones = vec![0.0; buckets];
        for (at, (factor, &row)) in factors.iter_mut().zip(subset_rows).enumerate() {
            *factor = factor.sqrt().copysign(self.uniform(!seed, row) - 0.5);
            ones[(first + at) % buckets] += *factor;
        }
        let rows =
            Summands { subset: Some(subset_rows), factors: Some(&engine.upload(&factors.into())?) };
        // A sketch is large, and no more accurate than the tiles, so it is sent in their precision.
        let (sums, precision) = match &self.single {
            Some(k) => (engine.sketch(k, rows, leading, buckets, first)?, Precision::Single),
            None => {
                (engine.sketch(self.double()?, rows, leading, buckets, first)?, Precision::Double)
            }
        };
        Ok(Reply { sums, ones, loss: 0.0, rows: subset_rows.len(), precision })
    }
}
