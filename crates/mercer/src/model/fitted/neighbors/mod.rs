//! Classification and regression by the nearest training rows.

mod index;

use self::index::NeighborIndex;
use super::stored_targets::StoredTargets;
use crate::context::Context;
use crate::data::{Array, Classes, Labels, Matrix, Target};
use crate::engine::{Backend, Budget, Neighborhoods, Search};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Formula, Kernel};
use crate::model::params::{Metric, Neighbors, Weighting};
use crate::solver::FitReport;

/// A fitted neighbor model.
pub struct FittedNeighbors {
    pub params: Neighbors,
    index: NeighborIndex,
    /// Each stored row's number in the training data.
    pub numbers: Vec<usize>,
    pub targets: StoredTargets,
    pub weights: Option<Vec<f64>>,
    /// How many neighbors are sure to have a total weight of k, unless all the rows together have less.
    pub needed: Option<usize>,
    /// The kernel that weighs neighbors.
    similarity: Option<Formula>,
}

impl FittedNeighbors {
    pub fn new(
        params: Neighbors,
        rows: Matrix<'static>,
        numbers: Vec<usize>,
        targets: StoredTargets,
        weights: Option<Vec<f64>>,
    ) -> Result<Self> {
        params.validate()?;
        let similarity = params.weighting.kernel().map(|kernel| kernel.formula(rows.columns()));
        let similarity = similarity.transpose()?;
        if let Some(formula) = &similarity {
            let has_rows = !formula.is_precomputed() && params.metric != Metric::Precomputed;
            ensure!(has_rows, "kernel weights need the rows themselves, not precomputed values");
            formula.check_rows(&rows)?;
        }
        let needed = match &weights {
            None => Some(params.count).filter(|&count| count <= numbers.len()),
            Some(weights) => {
                let (mut lightest, mut total) = (weights.clone(), 0.0);
                lightest.sort_by(f64::total_cmp);
                let enough = |weight| {
                    total += weight;
                    total >= params.count as f64 * (1.0 - 1e-12)
                };
                lightest.into_iter().position(enough).map(|last| last + 1)
            }
        };
        let usual = needed.unwrap_or(numbers.len());
        let index = NeighborIndex::new(&params.metric, rows, &numbers, usual)?;
        let sizes = [numbers.len(), weights.as_ref().map_or(index.len(), Vec::len)];
        ensure!(
            sizes == [index.len(); 2] && targets.covers(index.len()) && index.len() > 0,
            "the neighbors' parts differ in size"
        );
        ensure!(weights.iter().flatten().all(|&weight| weight > 0.0), "a stored row has no weight");
        Ok(Self { params, index, numbers, targets, weights, needed, similarity })
    }

    /// Builds the search index now, and reports the method that it uses.
    pub fn build_index(&self, budget: Budget, context: &Context) -> Result<FitReport> {
        let (solver, reason) = Backend::method(self.index.index(&Backend::new(context), budget)?);
        Ok(FitReport::exact(solver, reason))
    }

    pub fn rows(&self) -> &Matrix<'static> {
        &self.index.rows
    }

    pub fn target(&self, names: Option<&Classes>) -> Option<Target> {
        match &self.targets {
            StoredTargets::Nothing => None,
            StoredTargets::Values(values) => Some(values.clone().into()),
            StoredTargets::Classes(classes) => {
                Labels::new(names?.clone(), classes.clone()).ok().map(Target::Labels)
            }
        }
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        self.params.metric.kernel().or(self.params.weighting.kernel())
    }

    pub fn takes_any_width(&self) -> bool {
        self.index.takes_any_width()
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
        let columns = if let StoredTargets::Values(values) = &self.targets {
            values.columns()
        } else {
            classes
        };
        Budget::new(context).spend(8.0 * queries.rows() as f64 * columns as f64, "predicting")?;
        let mut means = Array::zeros(queries.rows(), columns);
        self.for_each_query(queries, context, |query, votes, _| {
            let total: f64 = votes.iter().map(|(_, weight)| weight).sum();
            for &(row, weight) in votes.iter() {
                match &self.targets {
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
        self.for_each_query(queries, context, |query, votes, _| {
            let StoredTargets::Classes(classes) = &self.targets else { return };
            votes.sort_by_key(|&(row, _)| classes[row]);
            let mut most = 0.0;
            for same_class in votes.chunk_by(|a, b| classes[a.0] == classes[b.0]) {
                let total = same_class.iter().map(|(_, weight)| weight).sum();
                if total > most {
                    (most, winners[query]) = (total, classes[same_class[0].0]);
                }
            }
        })?;
        Ok(winners)
    }

    /// Calls `visit` for each query with its number, its neighbors and their votes, and their distances.
    pub fn for_each_query(
        &self,
        queries: &Matrix,
        context: &Context,
        mut visit: impl FnMut(usize, &mut [(usize, f64)], &[f64]),
    ) -> Result<()> {
        ensure!(
            !matches!(self.targets, StoredTargets::Nothing),
            "this model was fitted without targets, so it can only search"
        );
        let wanted = self.params.count;
        let needed = self.needed.ok_or_else(|| {
            let total = self
                .weights
                .as_ref()
                .map_or(self.index.len() as f64, |weights| weights.iter().sum());
            Error::Invalid(format!(
                "{wanted} neighbors were asked for, but there are only {total} training rows"
            ))
        })?;
        self.similarity.iter().try_for_each(|formula| formula.check_rows(queries).map(drop))?;
        // Queries go in batches, so that they and their lists take a small part of the memory limit.
        let (room, mut votes) = (Budget::new(context).left() / 4.0, Vec::new());
        queries.for_each_batch(64 + 32 * needed, room, |first, some| {
            for (query, (rows, distances)) in
                self.index.search(some, needed, None, context)?.iter().enumerate()
            {
                votes.clear();
                let mut left = wanted as f64;
                for &row in rows {
                    let share = self.weights.as_ref().map_or(1.0, |weights| weights[row]).min(left);
                    votes.extend((share > 0.0).then_some((row, share)));
                    left -= share;
                }
                self.weigh(some, query, distances, &mut votes);
                visit(first + query, &mut votes, distances);
            }
            Ok(())
        })
    }

    /// Applies the weighting. Weights are relative to the greatest, so they neither overflow nor all vanish.
    fn weigh(&self, queries: &Matrix, query: usize, distances: &[f64], votes: &mut [(usize, f64)]) {
        if let Some(Formula::Computed(kernel)) = &self.similarity {
            let logs: Vec<f64> = votes
                .iter()
                .map(|&(row, _)| kernel.log_value(queries.row(query), self.index.rows.row(row)))
                .collect();
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            if top.is_finite() {
                votes
                    .iter_mut()
                    .zip(logs)
                    .for_each(|((_, weight), log)| *weight *= (log - top).exp());
            }
        } else if self.params.weighting == Weighting::Distance {
            for ((_, weight), &distance) in votes.iter_mut().zip(distances) {
                *weight *= if distance == distances[0] { 1.0 } else { distances[0] / distance };
            }
        }
    }
}
