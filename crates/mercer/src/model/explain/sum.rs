//! The training rows behind a sum of models.
//!
//! A model's output may be a curved function of its score. Its rows' contributions are then scaled by
//! the slope of the chord from its intercept to its score, so that they still add up.

use rustc_hash::FxHashMap;

use super::rows::{ExplainOptions, Explanation, least};
use crate::context::Context;
use crate::data::Matrix;
use crate::error::Result;
use crate::model::fitted::{Model, argmax};

impl Model {
    pub(super) fn explain_sum(
        &self,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        options.reserve(rows, self.training_rows, context)?;
        let sums = self.scores(rows, context)?;
        let explain = |query: usize| {
            let row = self.rows_for_parts(&rows.select(&[query]))?;
            let predicted = self.class_of(&sums[query]);
            let score = options.score.or(predicted.filter(|_| sums.columns() > 1)).unwrap_or(0);
            let all = ExplainOptions::top(usize::MAX).score(score).nearest(options.nearest);
            let mut why = self.explain_own(&row, all, context)?.swap_remove(0);
            if let Some(correction) = &self.correction {
                why.absorb(&self.explain_correction(correction, &row, all, context)?);
            }
            if let Some(blend) = &self.blend {
                let mut other = blend.second.explain_own(&row, all, context)?.swap_remove(0);
                for (part, own) in [&mut why, &mut other].into_iter().enumerate() {
                    let output = |score: f64| blend.output(self, part, score);
                    let run = Some(own.value - own.intercept)
                        .filter(|run| run.abs() > 1e-9)
                        .unwrap_or(1e-9);
                    let is_straight =
                        predicted.is_none() && (part == 0 || blend.mixing.exponential.is_none());
                    let slope = if is_straight {
                        output(1.0)
                    } else {
                        (output(own.intercept + run) - output(own.intercept)) / run
                    };
                    own.contributions.iter_mut().for_each(|contribution| *contribution *= slope);
                    own.intercept = output(own.intercept);
                }
                if blend.mixing.exponential.is_some() {
                    other.targets.iter_mut().for_each(|log| *log = log.exp());
                }
                why.absorb(&other);
            }
            let rank =
                |at: usize| (at, if options.nearest { 0.0 } else { -why.contributions[at].abs() });
            let listed = least((0..why.rows.len()).map(rank), options.top);
            Ok(Explanation { predicted, value: sums[query][score], ..why.only(&listed) })
        };
        (0..rows.rows()).map(explain).collect()
    }

    /// The class that ridge's scores or logits stand for, if the model has classes.
    fn class_of(&self, scores: &[f64]) -> Option<usize> {
        self.classes.as_ref().map(|_| {
            if let [shared] = scores { usize::from(*shared > 0.0) } else { argmax(scores) }
        })
    }

    /// The correction keeps its rows' residuals. With this model's scores, they give the targets back.
    fn explain_correction(
        &self,
        correction: &Self,
        row: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Explanation> {
        let (mut why, data) = (
            correction.explain_own(row, options, context)?.swap_remove(0),
            correction.process()?.data(),
        );
        let positions =
            Vec::from_iter(why.rows.iter().map(|row| {
                data.numbers.partition_point(|own| own < row).min(data.numbers.len() - 1)
            }));
        let mut targets = self.uncorrected_scores(&data.rows.select(&positions), context)?;
        targets.add_scaled(1.0, &data.targets.select(&positions));
        why.labels = (0..targets.rows()).filter_map(|at| self.class_of(&targets[at])).collect();
        why.targets = (0..targets.rows())
            .filter(|_| self.classes.is_none())
            .map(|at| targets[at][why.score])
            .collect();
        Ok(why)
    }
}

impl Explanation {
    /// Adds another model's intercept and rows. A row that both have keeps this one's similarity.
    fn absorb(&mut self, other: &Self) {
        (self.intercept, self.value) = (self.intercept + other.intercept, self.value + other.value);
        let places: FxHashMap<usize, usize> = self.rows.iter().copied().zip(0..).collect();
        for (at, row) in other.rows.iter().enumerate() {
            if let Some(&place) = places.get(row) {
                self.contributions[place] += other.contributions[at];
                continue;
            }
            self.rows.push(*row);
            self.contributions.push(other.contributions[at]);
            self.similarities.push(other.similarities[at]);
            self.labels.extend(other.labels.get(at));
            self.targets.extend(other.targets.get(at));
        }
    }

    fn only(self, listed: &[usize]) -> Self {
        fn pick<T: Copy>(all: &[T], listed: &[usize]) -> Vec<T> {
            listed.iter().filter_map(|&at| all.get(at).copied()).collect()
        }
        Self {
            rows: pick(&self.rows, listed),
            contributions: pick(&self.contributions, listed),
            similarities: pick(&self.similarities, listed),
            labels: pick(&self.labels, listed),
            targets: pick(&self.targets, listed),
            ..self
        }
    }
}
