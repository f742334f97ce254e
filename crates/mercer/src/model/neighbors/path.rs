//! What each number of neighbors would predict, from one search.

use super::Neighbors;
use crate::context::Context;
use crate::data::{Array, Dataset, Matrix, Target};
use crate::error::Result;
use crate::model::fitted::Body;

impl Neighbors {
    /// For each of the `counts`, the [scores](crate::Model::scores) of a model of that many
    /// neighbors. Every row of the data must have weight and a target.
    pub(crate) fn averages(
        &self,
        data: &Dataset,
        queries: &Matrix,
        counts: &[usize],
        context: &Context,
    ) -> Result<Vec<Array>> {
        let most = counts.iter().copied().max().unwrap_or(1);
        let model = Self { count: most, ..self.clone() }.fit(data, context)?;
        let (Body::Neighbors(voters), Some(target)) = (&model.body, &data.target) else {
            return Ok(Vec::new());
        };
        let columns = match target {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) => labels.classes().count(),
        };
        let mut averages = vec![Array::zeros(queries.rows(), columns); counts.len()];
        voters.for_each_ballot(queries, context, |query, ballot, _| {
            for (&count, averages) in counts.iter().zip(&mut averages) {
                let (sums, mut passed, mut total) = (&mut averages[query], 0.0, 0.0);
                for &(row, vote) in ballot.iter() {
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
