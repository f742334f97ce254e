//! Each column's contribution to a prediction, as its Shapley value.
//!
//! The worth of a set of columns is the model's mean output over the background rows, with those columns
//! taken from the query. Shapley values are linear in the worth, so each background row is a game of its
//! own, among only the columns in which it differs from the query. A small game is solved exactly. A large
//! one is estimated from random orders of its columns, each also reversed, which is exact for all
//! interactions of up to two columns (Mitchell and others, 2022). Either way the values add up.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::context::Context;
use crate::data::{Array, Float, Matrix, Precision, Row};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Result, ensure};
use crate::model::fitted::{Model, Predictor};

/// The default background has this many rows, which are chosen among so many.
const BACKGROUND: (usize, usize) = (50, 2000);
/// The most memory for one batch of mixed rows.
const BATCH_BYTES: f64 = 16e6;

/// What [`Model::explain_features`] is asked for.
#[derive(Clone, Debug)]
#[must_use]
pub struct ShapleyOptions<'a> {
    background: Option<Matrix<'a>>,
    evaluations: usize,
    seed: u64,
}

impl Default for ShapleyOptions<'_> {
    fn default() -> Self {
        Self { background: None, evaluations: 512, seed: 0 }
    }
}

impl<'a> ShapleyOptions<'a> {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rows that a query is compared with, encoded as queries are. All of them are used.
    ///
    /// The default is 50 of the training rows that the model keeps, spread evenly over the range of its
    /// outputs. An SVM keeps only its support vectors, which are not typical rows.
    pub fn background(self, rows: Matrix<'a>) -> Self {
        Self { background: Some(rows), ..self }
    }

    /// About how many predictions to make for each query and background row; the default is 512. The result
    /// is exact if 2ᵏ are allowed for the k columns in which they differ. At least 2k are made.
    pub fn evaluations(self, evaluations: usize) -> Self {
        Self { evaluations, ..self }
    }

    /// Seeds the random orders of the columns.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// One query's outputs, split into parts: each of the `values` is its `baseline` plus its column of the
/// `contributions`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FeatureExplanation {
    /// The model's outputs: its [probabilities](Model::probabilities) if it has them, any other
    /// classifier's [class scores](Model::class_scores), and otherwise its [scores](Model::scores).
    pub values: Vec<f64>,
    /// The mean of each output over the background.
    pub baseline: Vec<f64>,
    /// A row for each column of the training table or matrix, and a column for each output.
    pub contributions: Array,
    /// Whether they are the exact Shapley values, and not estimates.
    pub is_exact: bool,
}

/// A query and one background row.
struct Game<'a> {
    model: &'a Model,
    /// The columns in which the two differ, which are the players.
    players: Vec<usize>,
    /// Each feature that either row stores: its position, both values, and its player.
    entries: Vec<(u32, [f64; 2], usize)>,
    /// The outputs for the background row, and for the query.
    ends: [&'a [f64]; 2],
    like: &'a Matrix<'a>,
    context: &'a Context,
}

impl Model {
    /// For each query, how much each column of the training table or matrix contributes to the
    /// difference between its outputs and their mean over some background rows.
    ///
    /// ```
    /// use mercer::{Context, Dataset, Kernel, Matrix, Ridge, ShapleyOptions};
    ///
    /// // The target is twice the first feature.
    /// let rows = Matrix::dense(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 4, 2)?;
    /// let data = Dataset::new(rows, vec![0.0, 0.0, 2.0, 2.0])?;
    /// let context = Context::new();
    /// let model = Ridge::new(Kernel::linear()).alpha(1e-9).fit(&data, &context)?;
    ///
    /// let query = Matrix::dense(vec![3.0, 7.0], 1, 2)?;
    /// let why = &model.explain_features(&query, &ShapleyOptions::new(), &context)?[0];
    /// assert!((why.baseline[0] - 1.0).abs() < 1e-6 && (why.contributions[0][0] - 5.0).abs() < 1e-6);
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn explain_features(
        &self,
        rows: &Matrix,
        options: &ShapleyOptions,
        context: &Context,
    ) -> Result<Vec<FeatureExplanation>> {
        let is_precomputed = match &self.predictor {
            Predictor::Neighbors(own) => own.rows().rows() == 0,
            _ => self.expansion().is_some_and(|own| own.formula.is_precomputed()),
        };
        ensure!(
            !is_precomputed,
            "a precomputed or callable kernel or metric has no features to explain"
        );
        // The predictions are many and short, so only their count is reported.
        let (engine, mut quiet) = (Backend::new(context), context.clone());
        quiet.observer = None;
        let background = match &options.background {
            Some(given) => given.clone(),
            None => self.typical_rows(&quiet)?,
        };
        ensure!(background.rows() > 0, "the background has no rows");
        let (values, others) = (self.outputs(rows, &quiet)?, self.outputs(&background, &quiet)?);
        let (count, outputs) = (background.rows() as f64, values.columns());
        let baseline = Vec::from_iter(others.column_sums().iter().map(|sum| sum / count));
        let spans = self.preparation.as_ref().filter(|own| !own.features.is_empty());
        let spans = spans.map(|own| own.column_spans());
        let width = rows.columns().max(background.columns()).max(self.features);
        let columns = spans.as_ref().map_or(width, Vec::len);
        let games = options.evaluations.max(2 * columns) as f64;
        let entries = outputs as f64 * (rows.rows() as f64 * columns as f64 + 2.0 * games);
        Budget::new(context).spend(8.0 * entries, "explaining")?;

        let explain = |query: usize| {
            // Each query has the same orders, so its result does not depend on the others.
            let mut random = Xoshiro256PlusPlus::seed_from_u64(options.seed);
            let (mut contributions, mut is_exact) = (Array::zeros(columns, outputs), true);
            for other in 0..background.rows() {
                let done = (query as f64 + other as f64 / count) / rows.rows() as f64;
                engine.report("explaining", done)?;
                let (players, entries) =
                    players(background.row(other), rows.row(query), spans.as_deref());
                let like = if rows.columns() < background.columns() { &background } else { rows };
                let ends = [&others[other], &values[query]];
                let game = Game { model: self, players, entries, ends, like, context: &quiet };
                let is_small =
                    2_f64.powi(game.players.len() as i32) <= options.evaluations.max(4) as f64;
                let shares = if is_small {
                    game.exact()?
                } else {
                    game.sampled(options.evaluations, &mut random)?
                };
                is_exact &= is_small;
                for (player, &column) in game.players.iter().enumerate() {
                    let sums = contributions[column].iter_mut().zip(&shares[player]);
                    sums.for_each(|(sum, share)| *sum += share / count);
                }
            }
            let (values, baseline) = (values[query].to_vec(), baseline.clone());
            Ok(FeatureExplanation { values, baseline, contributions, is_exact })
        };
        (0..rows.rows()).map(explain).collect()
    }

    fn outputs(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        match self.classes {
            Some(_) if self.has_probabilities() => self.probabilities(rows, context),
            Some(_) => self.class_scores(rows, context),
            None => self.scores(rows, context),
        }
    }

    /// Training rows at evenly spaced quantiles of the last output, so that their mean is close to that
    /// of all rows.
    fn typical_rows(&self, context: &Context) -> Result<Matrix<'static>> {
        let kept = match &self.predictor {
            Predictor::Expansion(_, own) => own.support(),
            Predictor::Neighbors(own) => &own.numbers,
            Predictor::Process(own) => &own.data.numbers,
            Predictor::Density(_) | Predictor::Features => &[],
        };
        ensure!(!kept.is_empty(), "the model keeps no training rows, so it needs a background");
        let spaced = |all: &[usize], most: usize| {
            let count = most.min(all.len());
            Vec::from_iter((0..count).map(|at| all[(2 * at + 1) * all.len() / (2 * count)]))
        };
        let sample = self.recall(&spaced(kept, BACKGROUND.1))?;
        let (outputs, mut order) =
            (self.outputs(&sample, context)?, Vec::from_iter(0..sample.rows()));
        let last = outputs.columns() - 1;
        order.sort_by(|&a, &b| outputs[a][last].total_cmp(&outputs[b][last]));
        Ok(sample.select(&spaced(&order, BACKGROUND.0)))
    }
}

/// The players and the entries of a [`Game`], given the features of each of a table's columns.
#[allow(clippy::type_complexity, reason = "these are the fields of a game")]
fn players(
    other: Row,
    query: Row,
    spans: Option<&[Range<usize>]>,
) -> (Vec<usize>, Vec<(u32, [f64; 2], usize)>) {
    let (mut players, mut entries) = (Vec::new(), Vec::new());
    other.merge(query, |j, other, query| {
        let column = spans.map_or(j, |spans| spans.partition_point(|span| span.end <= j));
        if other != query && players.last() != Some(&column) {
            players.push(column);
        }
        // Where the two values agree, it does not matter which player the feature follows.
        entries.push((j as u32, [other, query], players.len().saturating_sub(1)));
    });
    (players, entries)
}

impl Game<'_> {
    /// Each player's Shapley values, from the worth of every coalition.
    fn exact(&self) -> Result<Array> {
        let (size, outputs) = (self.players.len(), self.ends[0].len());
        let all = (1_usize << size) - 1;
        let inner = self.worths(all.saturating_sub(1), |at, player| (at + 1) >> player & 1 == 1)?;
        let worth = |set: usize| self.worth(&inner, 0, (set, all));
        // A coalition of s others has the weight s!(size − s − 1)!/size!.
        let mut weights = vec![1.0 / size as f64];
        (1..size).for_each(|s| weights.push(weights[s - 1] * s as f64 / (size - s) as f64));
        let mut shares = Array::zeros(size, outputs);
        for set in 0..all {
            for player in (0..size).filter(|player| set >> player & 1 == 0) {
                let weight = weights[set.count_ones() as usize];
                add_gain(&mut shares[player], weight, worth(set), worth(set | 1 << player));
            }
        }
        Ok(shares)
    }

    /// Their estimates, from the gains as the players join in random orders.
    fn sampled(&self, evaluations: usize, random: &mut Xoshiro256PlusPlus) -> Result<Array> {
        let (size, mut ranks) = (self.players.len(), Vec::<Vec<usize>>::new());
        for _ in 0..(evaluations / (2 * size)).max(1) {
            let mut own = Vec::from_iter(0..size);
            own.shuffle(random);
            ranks.extend([own.iter().map(|rank| size - 1 - rank).collect(), own]);
        }
        let steps = size - 1;
        let inner =
            self.worths(ranks.len() * steps, |at, player| ranks[at / steps][player] <= at % steps)?;
        let mut shares = Array::zeros(size, self.ends[0].len());
        for (order, own) in ranks.iter().enumerate() {
            let worth = |joined: usize| self.worth(&inner, order * steps, (joined, size));
            for (player, &rank) in own.iter().enumerate() {
                add_gain(
                    &mut shares[player],
                    1.0 / ranks.len() as f64,
                    worth(rank),
                    worth(rank + 1),
                );
            }
        }
        Ok(shares)
    }

    /// The worth of coalition `at` in a run from the empty one to the `last`, whose others start at the
    /// row `first` of `inner`.
    fn worth<'b>(
        &'b self,
        inner: &'b Array,
        first: usize,
        (at, last): (usize, usize),
    ) -> &'b [f64] {
        match at {
            0 => self.ends[0],
            _ if at == last => self.ends[1],
            _ => &inner[first + at - 1],
        }
    }

    /// The outputs for `count` coalitions, given whether each `has` each player.
    fn worths(&self, count: usize, has: impl Fn(usize, usize) -> bool) -> Result<Array> {
        let room = BATCH_BYTES.min(Budget::new(self.context).left() / 8.0) as usize;
        let batch = (room / (12 * self.entries.len().max(self.like.columns() / 64) + 8)).max(1);
        let mut parts = vec![Array::zeros(0, self.ends[0].len())];
        for first in (0..count).step_by(batch) {
            let coalitions = first..count.min(first + batch);
            let rows = match self.like.precision() {
                Precision::Single => self.mixed::<f32>(coalitions, &has)?,
                Precision::Double => self.mixed::<f64>(coalitions, &has)?,
            };
            parts.push(self.model.outputs(&rows, self.context)?);
        }
        Array::stacked(&parts)
    }

    /// For each coalition, the row with its players' columns from the query.
    fn mixed<T: Float>(
        &self,
        coalitions: Range<usize>,
        has: impl Fn(usize, usize) -> bool,
    ) -> Result<Matrix<'static>> {
        let (count, size, width) = (coalitions.len(), self.entries.len(), self.like.columns());
        let mut values = Vec::with_capacity(count * size);
        for at in coalitions {
            let entries = self.entries.iter();
            values
                .extend(entries.map(|(_, both, own)| T::nearest(both[usize::from(has(at, *own))])));
        }
        if size == width && !self.like.is_sparse() {
            return Matrix::dense(values, count, width);
        }
        let indices = Vec::from_iter(self.entries.iter().map(|own| own.0)).repeat(count);
        Matrix::sparse(Vec::from_iter((0..=count).map(|row| row * size)), indices, values, width)
    }
}

fn add_gain(sums: &mut [f64], weight: f64, before: &[f64], after: &[f64]) {
    for ((sum, before), after) in sums.iter_mut().zip(before).zip(after) {
        *sum += weight * (after - before);
    }
}
