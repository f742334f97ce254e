//! Classification and regression by the nearest training rows.

mod index;
mod path;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::index::Metric;
use self::index::NeighborIndex;
use super::file::{Reader, Writer};
use super::fitted::{Body, Model};
use super::known::StoredTargets;
use crate::context::Context;
use crate::data::{Array, Classes, Dataset, Labels, Matrix, Target};
use crate::engine::{Backend, Budget, Neighborhoods, Search};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Formula, Kernel};
use crate::solver::FitReport;

/// Exact k-nearest neighbors. Given labels they vote, with ties going to the lowest class; given
/// numbers they are averaged; given neither, the model only searches.
///
/// A row of weight s counts as s rows, both toward k and in the vote.
///
/// ```
/// use mercer::{Context, Dataset, Labels, Matrix, Neighbors};
///
/// let rows = Matrix::dense(vec![0.0, 1.0, 9.0, 10.0], 4, 1)?;
/// let data = Dataset::new(rows, Labels::from_texts(&["low", "low", "high", "high"]))?;
///
/// let context = Context::new();
/// let model = Neighbors::new(3).fit(&data, &context)?;
/// let query = Matrix::dense(vec![8.0], 1, 1)?;
/// assert_eq!(model.nearest(&query, 2, &context)?.rows, [2, 3]);
/// assert_eq!(model.probabilities(&query, &context)?[0], [2.0 / 3.0, 1.0 / 3.0]);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Neighbors {
    pub(super) count: usize,
    pub(super) metric: Metric,
    pub(super) weighting: Weighting,
}

/// How much each of the k neighbors counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Weighting {
    /// All alike.
    #[default]
    Uniform,
    /// By the inverse of the distance. Neighbors at distance 0 share all the weight.
    Distance,
    /// By k(x, z), or 0 where that is negative; all alike if no value is positive.
    Kernel(Kernel),
}

impl Neighbors {
    /// The `count` nearest rows by Euclidean distance, all counting alike.
    pub fn new(count: usize) -> Self {
        Self { count, metric: Metric::default(), weighting: Weighting::default() }
    }

    /// The distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// How much each neighbor counts.
    pub fn weighting(self, weighting: Weighting) -> Self {
        Self { weighting, ..self }
    }

    /// Stores the data, arranged for search.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        let mut resolved = self.clone();
        if let Metric::Kernel(kernel) = &mut resolved.metric {
            *kernel = kernel.resolve(&data.rows, data.weights.as_deref())?;
        }
        if let Weighting::Kernel(kernel) = &mut resolved.weighting {
            *kernel = kernel.resolve(&data.rows, data.weights.as_deref())?;
        }
        let (numbers, all) = (data.present(), data.rows.rows());
        let precomputed = self.metric == Metric::Precomputed;
        let copied = if precomputed { 0 } else { data.rows.bytes() };
        let budget = Budget::new(context).spend((copied + 32 * all) as f64, "holding the rows")?;
        let rows = if precomputed {
            ensure!(
                data.rows.columns() == all,
                "precomputed distances must be square, not {all} × {}",
                data.rows.columns()
            );
            ensure!(!data.rows.has_negatives(), "precomputed distances may not be negative");
            data.rows.select(&[])
        } else if numbers.len() == all {
            data.rows.clone().into_owned()
        } else {
            data.rows.select(&numbers)
        };
        let known = StoredTargets::of(data.target.as_ref(), &numbers);
        let weights = data.weights_of(&numbers);
        let voters = FittedNeighbors::new(resolved, rows, numbers, known, weights)?;
        let (solver, reason) = Backend::method(voters.index.index(&Backend::new(context), budget)?);
        Ok(Model::new(Body::Neighbors(voters), data, FitReport::exact(solver, reason)))
    }
}

/// A fitted neighbor model.
pub(super) struct FittedNeighbors {
    settings: Neighbors,
    index: NeighborIndex,
    /// Each stored row's number in the training data.
    pub numbers: Vec<usize>,
    pub known: StoredTargets,
    weights: Option<Vec<f64>>,
    /// The neighbors that are sure to weigh k together, if all the rows do.
    pub needed: Option<usize>,
    /// The kernel that weighs neighbors.
    similarity: Option<Formula>,
}

impl FittedNeighbors {
    fn new(
        settings: Neighbors,
        rows: Matrix<'static>,
        numbers: Vec<usize>,
        known: StoredTargets,
        weights: Option<Vec<f64>>,
    ) -> Result<Self> {
        ensure!(settings.count > 0, "the number of neighbors must be at least 1");
        let similarity = match &settings.weighting {
            Weighting::Kernel(kernel) => Some(kernel.formula(rows.columns())?),
            _ => None,
        };
        if let Some(formula) = &similarity {
            let has_rows = !formula.is_precomputed() && settings.metric != Metric::Precomputed;
            ensure!(has_rows, "kernel weights need the rows themselves, not precomputed values");
            formula.admit(&rows)?;
        }
        let needed = match &weights {
            None => Some(settings.count).filter(|&count| count <= numbers.len()),
            Some(weights) => {
                let (mut lightest, mut total) = (weights.clone(), 0.0);
                lightest.sort_by(f64::total_cmp);
                let enough = |weight| {
                    total += weight;
                    total >= settings.count as f64 * (1.0 - 1e-12)
                };
                lightest.into_iter().position(enough).map(|last| last + 1)
            }
        };
        let usual = needed.unwrap_or(numbers.len());
        let index = NeighborIndex::new(&settings.metric, rows, &numbers, usual)?;
        let sizes = [numbers.len(), weights.as_ref().map_or(index.len(), Vec::len)];
        ensure!(
            sizes == [index.len(); 2] && known.covers(index.len()) && index.len() > 0,
            "the neighbors' parts differ in size"
        );
        ensure!(weights.iter().flatten().all(|&weight| weight > 0.0), "a stored row has no weight");
        Ok(Self { settings, index, numbers, known, weights, needed, similarity })
    }

    pub fn rows(&self) -> &Matrix<'static> {
        &self.index.rows
    }

    pub fn targets(&self, names: Option<&Classes>) -> Option<Target> {
        match &self.known {
            StoredTargets::Nothing => None,
            StoredTargets::Values(values) => Some(values.clone().into()),
            StoredTargets::Classes(classes) => {
                Labels::new(names?.clone(), classes.clone()).ok().map(Target::Labels)
            }
        }
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.settings {
            Neighbors { metric: Metric::Kernel(kernel), .. }
            | Neighbors { weighting: Weighting::Kernel(kernel), .. } => Some(kernel),
            _ => None,
        }
    }

    pub fn takes_any_width(&self) -> bool {
        self.index.rows.is_sparse() && !self.index.is_precomputed()
    }

    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        let Neighbors { count, metric, weighting } = &self.settings;
        let mut all = vec![("neighbors", count.to_string()), ("metric", metric.to_string())];
        if let Metric::Kernel(kernel) = metric {
            all.push(("kernel", kernel.to_string()));
        }
        all.push(("weighting", weighting.to_string()));
        all
    }

    /// The `count` nearest rows, or all within a radius, by their numbers in the training data.
    pub fn search(
        &self,
        queries: &Matrix,
        count: Option<usize>,
        radius: Option<f64>,
        context: &Context,
    ) -> Result<Neighborhoods> {
        let (count, stored) = (count.unwrap_or(self.index.len()), self.index.len());
        ensure!(count > 0, "the number of neighbors must be at least 1");
        ensure!(
            count <= stored,
            "{count} neighbors were asked for, but there are only {stored} training rows"
        );
        let mut found = self.index.search(queries, count, radius, context)?;
        found.rows.iter_mut().for_each(|row| *row = self.numbers[*row]);
        Ok(found)
    }

    /// Each query's mean target, or its share of the vote for each of the `classes`.
    pub fn average(&self, queries: &Matrix, classes: usize, context: &Context) -> Result<Array> {
        let columns = if let StoredTargets::Values(values) = &self.known {
            values.columns()
        } else {
            classes
        };
        Budget::new(context).spend(8.0 * queries.rows() as f64 * columns as f64, "predicting")?;
        let mut means = Array::zeros(queries.rows(), columns);
        self.for_each_ballot(queries, context, |query, ballot, _| {
            let total: f64 = ballot.iter().map(|(_, weight)| weight).sum();
            for &(row, weight) in ballot.iter() {
                match &self.known {
                    StoredTargets::Values(values) => means[query]
                        .iter_mut()
                        .zip(&values[row])
                        .for_each(|(sum, y)| *sum += weight * y),
                    StoredTargets::Classes(classes) => means[query][classes[row]] += weight,
                    StoredTargets::Nothing => {}
                }
            }
            means[query].iter_mut().for_each(|sum| *sum /= total);
        })?;
        if means.is_finite() {
            Ok(means)
        } else {
            Err(Error::Numerical("the mean of the targets overflows".into()))
        }
    }

    /// Each query's winning class. Unlike [`average`](Self::average), it costs nothing per class.
    pub fn vote(&self, queries: &Matrix, context: &Context) -> Result<Vec<usize>> {
        let mut winners = vec![0; queries.rows()];
        self.for_each_ballot(queries, context, |query, ballot, _| {
            let StoredTargets::Classes(classes) = &self.known else { return };
            ballot.sort_by_key(|&(row, _)| classes[row]);
            let mut most = 0.0;
            for votes in ballot.chunk_by(|a, b| classes[a.0] == classes[b.0]) {
                let total = votes.iter().map(|(_, weight)| weight).sum();
                if total > most {
                    (most, winners[query]) = (total, classes[votes[0].0]);
                }
            }
        })?;
        Ok(winners)
    }

    /// Gives each query's neighbors, with how much each counts, and their distances, to `count`.
    pub fn for_each_ballot(
        &self,
        queries: &Matrix,
        context: &Context,
        mut count: impl FnMut(usize, &mut [(usize, f64)], &[f64]),
    ) -> Result<()> {
        ensure!(
            !matches!(self.known, StoredTargets::Nothing),
            "this model was fitted without targets, so it can only search"
        );
        let wanted = self.settings.count;
        let needed = self.needed.ok_or_else(|| {
            let total = self
                .weights
                .as_ref()
                .map_or(self.index.len() as f64, |weights| weights.iter().sum());
            Error::Invalid(format!(
                "{wanted} neighbors were asked for, but there are only {total} training rows"
            ))
        })?;
        self.similarity.iter().try_for_each(|formula| formula.admit(queries).map(drop))?;
        // Queries go in batches, so that they and their lists take a small part of the memory limit.
        let (room, mut ballot) = (Budget::new(context).left() / 4.0, Vec::new());
        queries.for_each_batch(64 + 32 * needed, room, |first, some| {
            for (query, (rows, distances)) in
                self.index.search(some, needed, None, context)?.iter().enumerate()
            {
                ballot.clear();
                let mut left = wanted as f64;
                for &row in rows {
                    let share = self.weights.as_ref().map_or(1.0, |weights| weights[row]).min(left);
                    ballot.extend((share > 0.0).then_some((row, share)));
                    left -= share;
                }
                self.weigh(some, query, distances, &mut ballot);
                count(first + query, &mut ballot, distances);
            }
            Ok(())
        })
    }

    /// Applies the weighting. Weights are relative to the greatest, so none overflows or all vanish.
    fn weigh(
        &self,
        queries: &Matrix,
        query: usize,
        distances: &[f64],
        ballot: &mut [(usize, f64)],
    ) {
        if let Some(Formula::Computed(kernel)) = &self.similarity {
            let logs: Vec<f64> = ballot
                .iter()
                .map(|&(row, _)| kernel.log_value(queries.row(query), self.index.rows.row(row)))
                .collect();
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            if top.is_finite() {
                ballot
                    .iter_mut()
                    .zip(logs)
                    .for_each(|((_, weight), log)| *weight *= (log - top).exp());
            }
        } else if self.settings.weighting == Weighting::Distance {
            for ((_, weight), &distance) in ballot.iter_mut().zip(distances) {
                *weight *= if distance == distances[0] { 1.0 } else { distances[0] / distance };
            }
        }
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Neighbors {
        writer.matrix("rows", &self.index.rows);
        writer.numbers("support", &self.numbers);
        self.known.write(writer);
        self.weights.iter().for_each(|weights| writer.vector("weights", weights));
        self.settings.clone()
    }

    pub fn read(settings: Neighbors, reader: &Reader, features: usize) -> Result<Self> {
        let weights = reader.has("weights").then(|| reader.vector("weights")).transpose()?;
        Self::new(
            settings,
            reader.matrix("rows", features)?,
            reader.numbers("support")?,
            StoredTargets::read(reader)?,
            weights,
        )
    }
}

impl fmt::Display for Weighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform"),
            Self::Distance => f.write_str("distance"),
            Self::Kernel(kernel) => kernel.fmt(f),
        }
    }
}
