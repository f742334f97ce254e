//! The training rows behind a prediction.

use serde::Serialize;

use crate::context::Context;
use crate::data::{Array, Matrix, Row};
use crate::engine::{Algebra, Backend, Budget, Engine, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::Formula;
use crate::model::fitted::{
    Expansion, FittedNeighbors, Method, Model, PairwiseScores, Predictor, StoredTargets, argmax,
    pair_column, pairs,
};

/// The most memory for one batch of queries' scores and kernel values.
const BATCH_BYTES: f64 = 64e6;

/// What [`Model::explain`] is asked for.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ExplainOptions {
    pub(super) top: usize,
    pub(super) score: Option<usize>,
    pub(super) nearest: bool,
}

impl ExplainOptions {
    /// The `count` training rows that contribute most. `usize::MAX` gives them all.
    pub fn top(count: usize) -> Self {
        Self { top: count, score: None, nearest: false }
    }

    /// Explains this column of [`Model::scores`]. The default is the first column in regression,
    /// and the predicted class's in classification. For an SVM with more than two classes, it is the
    /// column of the predicted class against the runner-up.
    pub fn score(self, column: usize) -> Self {
        Self { score: Some(column), ..self }
    }

    /// Whether to list the nearest rows instead, by the kernel's or the neighbors' own distance.
    pub fn nearest(self, nearest: bool) -> Self {
        Self { nearest, ..self }
    }
}

/// One score of one query, split into parts: `value = intercept + Σ contributions + remainder`.
///
/// Each list has an entry for each of the `contributions`, or is empty if it does not apply to the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// A classifier's prediction, as a position among its classes.
    pub predicted: Option<usize>,
    /// The column of [`Model::scores`] that is explained.
    pub score: usize,
    /// The class that a high score favors.
    pub positive: Option<usize>,
    /// The class that a low score favors, if the score sets two classes against each other.
    pub negative: Option<usize>,
    /// The score, as the model gives it.
    pub value: f64,
    /// Its constant term.
    pub intercept: f64,
    /// The sum of the contributions that are not listed. If all are listed, it is only rounding error.
    pub remainder: f64,
    /// aᵢk(x, zᵢ), a neighbor's share times its vote or target, or a feature's wⱼxⱼ.
    pub contributions: Vec<f64>,
    /// The rows' numbers in the training data.
    pub rows: Vec<usize>,
    /// Their classes, as positions among the model's.
    pub labels: Vec<usize>,
    /// In regression, their targets.
    pub targets: Vec<f64>,
    /// For a kernel model, k(x, zᵢ).
    pub similarities: Vec<f64>,
    /// For neighbors, their distances.
    pub distances: Vec<f64>,
    /// For neighbors, their shares of the vote.
    pub shares: Vec<f64>,
    /// In position of rows, for a linear model that keeps none: the features' columns.
    pub features: Vec<usize>,
}

impl Model {
    /// For each query, the training rows that contribute most to its prediction, largest first.
    ///
    /// ```
    /// use mercer::{Context, Dataset, ExplainOptions, Kernel, Matrix, Ridge};
    ///
    /// let data = Dataset::new(Matrix::dense(vec![0.0, 2.0, 4.0], 3, 1)?, vec![1.0, 5.0, 2.0])?;
    /// let context = Context::new();
    /// let model = Ridge::new(Kernel::rbf(1.0)).fit(&data, &context)?;
    ///
    /// let query = Matrix::dense(vec![2.1], 1, 1)?;
    /// let why = &model.explain(&query, ExplainOptions::top(1), &context)?[0];
    /// assert_eq!((why.rows[0], why.targets[0]), (1, 5.0));
    /// assert!((why.intercept + why.contributions[0] - why.value).abs() < 0.05);
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn explain(
        &self,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        let mut explanations = match self.is_sum() {
            true => self.explain_sum(rows, options, context),
            false => self.explain_own(rows, options, context),
        }?;
        for why in &mut explanations {
            why.remainder = why.value - why.intercept - why.contributions.iter().sum::<f64>();
        }
        if self.threshold.is_some()
            && let Some(labels) = self.predict(rows, context)?.labels()
        {
            let classes = explanations.iter_mut().zip(labels.indices());
            classes.for_each(|(why, &class)| why.predicted = Some(class));
        }
        Ok(explanations)
    }

    /// The explanations without any other model's part, and without their remainders.
    pub(super) fn explain_own(
        &self,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        match &self.predictor {
            Predictor::Neighbors(neighbors) => self.explain_neighbors(neighbors, rows, options, context),
            Predictor::Density(_) => Err(Error::Invalid("a density predicts no target, so there is nothing to explain".into())),
            Predictor::Features => Err(Error::Invalid("a feature map keeps no training rows, so there is nothing to explain".into())),
            Predictor::Expansion(Method::Fourier { .. }, _) => {
                Err(Error::Invalid("random features do not depend on the training rows, so there is nothing to explain".into()))
            }
            Predictor::Expansion(method, expansion) => {
                self.explain_expansion(Some(method), expansion, &self.prepare(rows, context)?, options, context)
            }
            Predictor::Process(process) => self.explain_process(process, &self.prepare(rows, context)?, options, context),
        }
    }

    /// The training rows with these numbers, with any scaling undone. A model has only those that
    /// its [explanations](Self::explain) can name, and none if its kernel or metric is precomputed.
    pub(crate) fn recall(&self, numbers: &[usize]) -> Result<Matrix<'static>> {
        let (kept, rows) = match &self.predictor {
            Predictor::Expansion(_, expansion) => {
                let images = self.images.as_ref().and_then(|own| own.stored.as_ref());
                (expansion.support(), images.unwrap_or(expansion.rows()))
            }
            Predictor::Features => {
                return Err(Error::Invalid("a feature map keeps no training rows".into()));
            }
            Predictor::Neighbors(neighbors) => (&neighbors.numbers[..], neighbors.rows()),
            Predictor::Density(density) => (&[][..], &density.rows),
            Predictor::Process(process) => (&process.data.numbers[..], &process.data.rows),
        };
        let positions: rustc_hash::FxHashMap<_, _> = kept.iter().zip(0..rows.rows()).collect();
        // A model with centers lacks rows that the others in its sum have.
        let other = self.correction.as_deref().or(self.blend.as_ref().map(|blend| &blend.second));
        if let Some(other) =
            other.filter(|_| !numbers.iter().all(|number| positions.contains_key(number)))
        {
            let one = |&number: &usize| {
                if positions.contains_key(&number) { self } else { other }.recall(&[number])
            };
            return Matrix::stack(&numbers.iter().map(one).collect::<Result<Vec<_>>>()?);
        }
        let position = |number| {
            let missing =
                || Error::Invalid(format!("the model does not keep training row {number}"));
            positions.get(number).copied().ok_or_else(missing)
        };
        let rows = rows.select(&numbers.iter().map(position).collect::<Result<Vec<_>>>()?);
        match &self.preparation {
            Some(preparation) => preparation.unscale(&rows),
            None => Ok(rows),
        }
    }

    fn explain_neighbors(
        &self,
        neighbors: &FittedNeighbors,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        let scores = self.scores(rows, context)?;
        options.check(scores.columns())?;
        options.reserve(rows, neighbors.needed.unwrap_or_default(), context)?;
        let mut all = vec![Explanation::default(); rows.rows()];
        neighbors.for_each_query(
            &self.prepare(rows, context)?,
            context,
            |query, votes, distances| {
                let why = &mut all[query];
                why.predicted = self.classes.as_ref().map(|_| argmax(&scores[query]));
                why.score = options.score.or(why.predicted).unwrap_or(0);
                (why.positive, why.value) =
                    (why.predicted.and(Some(why.score)), scores[query][why.score]);
                let total: f64 = votes.iter().map(|(_, weight)| weight).sum();
                let rank = |at: usize| (at, if options.nearest { 0.0 } else { -votes[at].1 });
                for at in least((0..votes.len()).map(rank), options.top) {
                    let (row, share) = (votes[at].0, votes[at].1 / total);
                    why.push_row(row, &neighbors.numbers, &neighbors.targets);
                    let vote = || f64::from(why.labels.last() == Some(&why.score));
                    why.contributions
                        .push(share * why.targets.last().copied().unwrap_or_else(vote));
                    why.distances.push(distances[at]);
                    why.shares.push(share);
                }
            },
        )?;
        Ok(all)
    }

    /// Only a classifier needs its `method`.
    pub(super) fn explain_expansion(
        &self,
        method: Option<&Method>,
        expansion: &Expansion,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        options.check(expansion.intercepts().len())?;
        let (engine, formula, z) =
            (Backend::new(context), &expansion.formula, expansion.operand()?);
        let weights = (z.len() == 0).then(|| expansion.linear_weights()).flatten();
        let sources = weights.as_ref().map_or(z.len(), Array::columns);
        let bytes = engine.cost::<f64>(formula, &z).bytes + 32 * sources;
        let budget = options.reserve(rows, sources, context)?.spend(bytes as f64, "explaining")?;
        let k = (z.len() > 0).then(|| engine.operator::<f64>(formula, z.clone())).transpose()?;

        let (mut all, room) = (Vec::new(), BATCH_BYTES.min(budget.left() / 4.0));
        rows.for_each_batch(16 * z.len() + expansion.row_bytes(), room, |first, batch| {
            engine.report("explaining", first as f64 / rows.rows().max(1) as f64)?;
            let scores = expansion.evaluate(batch, context)?;
            let block = |k| engine.read(&engine.block(k, &Rows::all(batch))?, <[f64]>::to_vec);
            let block = k.as_ref().map(block).transpose()?;
            for query in 0..batch.rows() {
                let mut why =
                    self.empty_explanation(method, expansion, &scores[query], options.score);
                if let Some(block) = &block {
                    let values = &block[query * z.len()..][..z.len()];
                    why.list_rows(expansion, batch.row(query), values, options);
                } else if let Some(weights) = &weights {
                    why.list_features(batch.row(query), &weights[why.score], options.top);
                }
                all.push(why);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// An empty explanation of the score that was asked for, or else of the one that decides the class.
    fn empty_explanation(
        &self,
        method: Option<&Method>,
        expansion: &Expansion,
        scores: &[f64],
        asked: Option<usize>,
    ) -> Explanation {
        let classes = self.classes.as_ref().map_or(0, |classes| classes.count());
        let predicted = method.filter(|_| classes > 0).map(|method| method.winner(scores, classes));
        let (score, positive, negative) = match predicted {
            None => (asked.unwrap_or(0), None, None),
            Some(_) if classes == 2 => (0, Some(1), Some(0)),
            Some(winner) if !matches!(method, Some(Method::Svm(_))) => {
                (asked.unwrap_or(winner), asked.or(predicted), None)
            }
            Some(winner) => {
                let mut tally = PairwiseScores { classes, scores }.tally(true);
                tally[winner] = f64::NEG_INFINITY;
                let runner_up = argmax(&tally);
                let top_two = (winner.min(runner_up), winner.max(runner_up));
                let found = (pairs(classes).enumerate())
                    .find(|&(at, pair)| asked.map_or(pair == top_two, |asked| at == asked));
                let (score, (first, second)) = found.unwrap_or_default();
                (score, Some(first), Some(second))
            }
        };
        let (value, intercept) = (scores[score], expansion.intercepts()[score]);
        Explanation { predicted, score, positive, negative, value, intercept, ..Default::default() }
    }
}

impl ExplainOptions {
    pub(super) fn check(&self, scores: usize) -> Result<()> {
        let score = self.score.unwrap_or(0);
        ensure!(score < scores, "there is no score {score}, as the model has {scores}");
        Ok(())
    }

    /// The memory that is left beside the results.
    pub(super) fn reserve(
        &self,
        queries: &Matrix,
        sources: usize,
        context: &Context,
    ) -> Result<Budget> {
        let each = size_of::<Explanation>() as f64 + 40.0 * self.top.min(sources) as f64;
        Budget::new(context).spend(queries.rows() as f64 * each, "explaining")
    }
}

impl Explanation {
    /// Adds the number, and the label or target, of the stored row at this position.
    fn push_row(&mut self, at: usize, numbers: &[usize], targets: &StoredTargets) {
        self.rows.push(numbers[at]);
        match targets {
            StoredTargets::Nothing => {}
            StoredTargets::Values(values) => self.targets.push(values[at][self.score]),
            StoredTargets::Classes(classes) => self.labels.push(classes[at]),
        }
    }

    /// Lists rows of the support, given the kernel's `values` between them and x.
    fn list_rows(&mut self, f: &Expansion, x: Row, values: &[f64], options: ExplainOptions) {
        // A pair's machine has only the rows of its own two classes.
        let run = |class: usize| {
            let start: usize = f.class_sizes()[..class].iter().sum();
            start..start + f.class_sizes()[class]
        };
        let terms = match self.positive.zip(self.negative) {
            Some((a, b)) if f.class_sizes().len() > 2 => {
                vec![(run(a), pair_column(a, b)), (run(b), pair_column(b, a))]
            }
            _ => vec![(0..values.len(), self.score)],
        };
        let contribution = |at: usize| {
            let own = terms.iter().find(|(run, _)| run.contains(&at));
            own.map_or(0.0, |&(_, column)| f.coefficients()[at][column] * values[at])
        };
        // Kernel values rank radial kernels' distances, until they underflow.
        let distance = |at: usize| match &f.formula {
            Formula::Precomputed => -values[at],
            Formula::Computed(tree) if !tree.is_radial() => {
                tree.squared_distance(x, f.rows().row(at))
            }
            Formula::Computed(_) if values[at] > 1e-290 => -values[at].ln(),
            Formula::Computed(tree) => -tree.log_value(x, f.rows().row(at)),
        };
        let chosen = if options.nearest {
            least((0..values.len()).map(|at| (at, distance(at))), options.top)
        } else {
            let rows = terms.iter().flat_map(|(run, _)| run.clone());
            least(rows.map(|at| (at, -contribution(at).abs())), options.top)
        };
        for at in chosen {
            self.push_row(at, f.support(), &f.targets);
            self.similarities.push(values[at]);
            self.contributions.push(contribution(at));
        }
    }

    fn list_features(&mut self, x: Row, weights: &[f64], top: usize) {
        let mut ranked = Vec::new();
        x.for_each(|j, value| {
            ranked.extend(weights.get(j).filter(|_| value != 0.0).map(|w| (j, -(w * value).abs())));
        });
        self.features = least(ranked.into_iter(), top);
        self.contributions = self.features.iter().map(|&j| weights[j] * x.at(j)).collect();
    }
}

/// The `count` positions of least rank, in order, with ties going to the lower position.
pub(super) fn least(ranked: impl Iterator<Item = (usize, f64)>, count: usize) -> Vec<usize> {
    let order = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
    let mut ranked: Vec<_> = ranked.collect();
    if count < ranked.len() {
        ranked.select_nth_unstable_by(count, order);
        ranked.truncate(count);
    }
    ranked.sort_unstable_by(order);
    ranked.iter().map(|&(position, _)| position).collect()
}
