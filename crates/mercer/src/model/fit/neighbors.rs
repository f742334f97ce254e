//! Fits nearest neighbors, for one number of neighbors or for several at once.

use crate::context::Context;
use crate::data::{Array, Dataset, Matrix, Target};
use crate::engine::Budget;
use crate::error::{Result, ensure};
use crate::model::fitted::{FittedNeighbors, Model, Predictor, StoredTargets};
use crate::model::params::{Metric, Neighbors, Weighting};

impl Neighbors {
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
        let targets = StoredTargets::of(data.target.as_ref(), &numbers);
        let weights = data.weights_of(&numbers);
        let neighbors = FittedNeighbors::new(resolved, rows, numbers, targets, weights)?;
        let report = neighbors.build_index(budget, context)?;
        Ok(Model::new(Predictor::Neighbors(neighbors), data, report))
    }

    /// For each of the `counts`, the [scores](crate::Model::scores) of a model of that many
    /// neighbors, all from one search. Every row of the data must have weight and a target.
    pub(crate) fn averages(
        &self,
        data: &Dataset,
        queries: &Matrix,
        counts: &[usize],
        context: &Context,
    ) -> Result<Vec<Array>> {
        let most = counts.iter().copied().max().unwrap_or(1);
        let model = Self { count: most, ..self.clone() }.fit(data, context)?;
        let (Predictor::Neighbors(neighbors), Some(target)) = (&model.predictor, &data.target)
        else {
            return Ok(Vec::new());
        };
        let columns = match target {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) => labels.classes().count(),
        };
        let mut averages = vec![Array::zeros(queries.rows(), columns); counts.len()];
        neighbors.for_each_query(queries, context, |query, votes, _| {
            for (&count, averages) in counts.iter().zip(&mut averages) {
                let (sums, mut passed, mut total) = (&mut averages[query], 0.0, 0.0);
                for &(row, vote) in votes.iter() {
                    // The last neighbor counts for as much of its weight as there is room for.
                    let share = |count: usize| data.weight(row).min(count as f64 - passed);
                    if share(count) <= 0.0 {
                        break;
                    }
                    let vote = vote * share(count) / share(most);
                    match target {
                        Target::Values(values) => {
                            sums.iter_mut().zip(&values[row]).for_each(|(sum, y)| *sum += vote * y)
                        }
                        Target::Labels(labels) => sums[labels.indices()[row]] += vote,
                    }
                    (passed, total) = (passed + data.weight(row), total + vote);
                }
                sums.iter_mut().for_each(|sum| *sum /= total);
            }
        })?;
        Ok(averages)
    }
}
