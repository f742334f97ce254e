//! The automatic model's second part: a kernel on learned warps of the columns, which is added to the
//! first. The two err in different ways, so their sum is usually better than either.

use super::candidates::link;
use super::prepared::Prepared;
use super::size;
use crate::context::Context;
use crate::data::{Array, Dataset, Moments, Target};
use crate::engine::{Backend, Budget};
use crate::error::Result;
use crate::model::{Estimator, Logistic, Mixing, Model, Ridge, Stream};
use crate::select::folds::classes_of;
use crate::select::labeled::LabeledRows;
use crate::solver::gp::{WarpedKernel, WarpedRows};
use crate::solver::link::Link;
use crate::solver::stacking;

/// Up to this many rows, there are too few to learn so many parameters from.
const MIN_ROWS: usize = 250;
/// More features than this are seldom a table's columns, and make L1 kernels slow.
const MAX_FEATURES: usize = 512;
/// The most classes and rows for which logistic regression is affordable.
const LOGISTIC: (usize, usize) = (10, 20_000);
const BATCH_ROWS: usize = 384;
/// The steps that learn the kernel, and those that adapt it to more rows.
const STEPS: (usize, usize) = (80, 40);
/// The skewness from which a positive target is fitted as its logarithm.
const MIN_SKEWNESS: f64 = 0.7;
/// The share of the targets in each tail. An outlier is beyond a tail by three times the range
/// between the tails.
const TAIL: (f64, f64) = (0.05, 3.0);

/// What the second model is fitted to.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Squared,
    /// The squared error of the target's logarithm.
    SquaredLog,
    /// The squared error of the target, kept within these bounds.
    Capped([f64; 2]),
    Logistic,
}

/// What is settled about the second model before its kernel is learned.
#[derive(Clone, Copy)]
pub struct Second<'a> {
    pub loss: Loss,
    pub spans: &'a [std::ops::Range<usize>],
    pub least_alpha: f64,
    pub seed: u64,
}

/// How the two models' scores become one, as fitted to rows that neither has seen.
pub struct Combination {
    pub mixing: Mixing,
    links: [Option<Link>; 2],
    /// The sums on those rows.
    pub sums: Array,
}

impl Loss {
    /// The loss for this data, if it gets a second model. If only a sample of the rows is in memory,
    /// `is_whole` is false.
    pub fn of(
        data: &Dataset,
        (is_exact, is_whole): (bool, bool),
        context: &Context,
    ) -> Option<Self> {
        let present = data.present();
        let (n, features) = (present.len(), data.rows.columns());
        let bytes = WarpedRows::bytes((n.min(size::SAMPLE.0 as usize), BATCH_ROWS), features);
        if n <= MIN_ROWS || features > MAX_FEATURES || bytes > Budget::new(context).left() / 2.0 {
            return None;
        }
        Some(match data.target.as_ref()? {
            Target::Labels(labels) => {
                // Its many iterations need the kernel matrix to be cached.
                let fits = 4.0 * (n as f64).powi(2) <= Budget::new(context).left();
                let is_affordable =
                    is_exact && fits && labels.classes().count() <= LOGISTIC.0 && n <= LOGISTIC.1;
                if is_affordable { Self::Logistic } else { Self::Squared }
            }
            Target::Values(values) => {
                let own = present.iter().map(|&row| (values[row][0], data.weight(row)));
                if !is_whole || values.columns() > 1 {
                    return Some(Self::Squared);
                }
                let plain = skewness(own.clone());
                let logged =
                    skewness(own.clone().map(|(value, weight)| (value.ln(), weight))).abs();
                let is_skewed = values.values().iter().all(|&value| value > 0.0)
                    && plain > MIN_SKEWNESS
                    && logged < plain;
                match outlier_bounds(own.map(|(value, _)| value).collect()) {
                    Some(bounds) if !is_skewed || logged > 2.0 * MIN_SKEWNESS => {
                        Self::Capped(bounds)
                    }
                    _ if is_skewed => Self::SquaredLog,
                    _ => Self::Squared,
                }
            }
        })
    }

    /// The data as the second model takes it: with the target that it fits, and no encoding of its own.
    fn data<'a>(self, data: &Dataset<'a>) -> Dataset<'a> {
        let mut data = Dataset { preparation: None, ..data.clone() };
        if let Some(Target::Values(values)) = &mut data.target {
            for value in values.values_mut() {
                *value = match self {
                    Self::SquaredLog => value.ln(),
                    Self::Capped([low, high]) => value.clamp(low, high),
                    Self::Squared | Self::Logistic => *value,
                };
            }
        }
        data
    }
}

/// The range of the values that are not outliers, if the outliers have most of the variance.
fn outlier_bounds(mut values: Vec<f64>) -> Option<[f64; 2]> {
    values.sort_unstable_by(f64::total_cmp);
    let at = |share: f64| values[(share * (values.len() - 1) as f64) as usize];
    let (median, reach) = (at(0.5), TAIL.1 * (at(1.0 - TAIL.0) - at(TAIL.0)));
    let start = values.partition_point(|&value| value < at(TAIL.0) - reach);
    let ordinary =
        &values[start..values.partition_point(|&value| value <= at(1.0 - TAIL.0) + reach)];
    let norm = |some: &[f64]| some.iter().map(|value| value - median).fold(0.0, f64::hypot);
    (reach > 0.0 && norm(&values) > 2_f64.sqrt() * norm(ordinary))
        .then(|| [ordinary[0], ordinary[ordinary.len() - 1]])
}

fn skewness(values: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let Moments { weight, mean, deviation } = Moments::of(values.clone());
    values.map(|(value, own)| own / weight * ((value - mean) / deviation).powi(3)).sum()
}

impl Second<'_> {
    /// Learns the kernel from these rows, or adapts one that was learned `from` some of them.
    pub fn learn(
        self,
        engine: &Backend,
        labeled: &LabeledRows,
        from: Option<&WarpedKernel>,
        is_late: &dyn Fn() -> bool,
    ) -> Result<WarpedKernel> {
        let (n, labeled) =
            (labeled.len(), LabeledRows { data: self.loss.data(&labeled.data), ..labeled.clone() });
        let (mut targets, mean_weight) =
            (labeled.ridge_targets(), labeled.total_weight() / n as f64);
        let weights = Vec::from_iter((0..n).map(|row| labeled.data.weight(row) / mean_weight));
        if self.loss != Loss::Logistic {
            let moments = Vec::from_iter(
                (0..targets.columns())
                    .map(|j| Moments::of((0..n).map(|i| (targets[i][j], weights[i])))),
            );
            // Classes share a unit, and targets each have their own.
            let shared = (moments.iter().map(|own| own.deviation.powi(2)).sum::<f64>()
                / moments.len() as f64)
                .sqrt();
            let unit = |own: &Moments| {
                if classes_of(&labeled).is_some() {
                    shared
                } else {
                    own.deviation.max(1e-12 * own.mean.abs())
                }
            };
            targets = Array::from_fn(n, moments.len(), |i, j| {
                (targets[i][j] - moments[j].mean) / unit(&moments[j]).max(f64::MIN_POSITIVE)
            });
        }
        let (is_logistic, Self { spans, seed, .. }) = (self.loss == Loss::Logistic, self);
        let rows = WarpedRows {
            rows: &labeled.data.rows,
            targets,
            is_logistic,
            weights,
            spans,
            batch: BATCH_ROWS,
            seed,
        };
        match from {
            None => rows.climb(engine.host(), rows.start(), STEPS.0, is_late),
            Some(kernel) => rows.climb(engine.host(), kernel.clone(), STEPS.1, is_late),
        }
    }

    /// Fits the model, to the `stream` if there is one. `held` bytes of the memory limit are in use,
    /// and `ease` multiplies the tolerance.
    pub fn fit(
        self,
        kernel: &WarpedKernel,
        (data, stream, held): (&Dataset, Option<&dyn Stream>, usize),
        (centers, ease): ((Option<usize>, bool), f64),
        context: &Context,
    ) -> Result<Model> {
        let (data, present) = (self.loss.data(data), data.present());
        let weight =
            present.iter().map(|&row| data.weight(row)).sum::<f64>() / present.len() as f64;
        let estimator = |centers: Option<usize>| -> Estimator {
            if self.loss == Loss::Logistic {
                let logistic = Logistic::new(kernel.kernel())
                    .c(weight.recip())
                    .tolerance((1e-2 * ease).min(3e-2))
                    .seed(self.seed);
                return centers.into_iter().fold(logistic, Logistic::centers).into();
            }
            let alpha = weight * kernel.noise().max(self.least_alpha * kernel.amplitude());
            let ridge =
                Ridge::new(kernel.kernel()).alpha(alpha).tolerance(1e-3 * ease).seed(self.seed);
            centers.into_iter().fold(ridge, Ridge::centers).into()
        };
        size::fit(
            &estimator,
            (Prepared { data: &data, scaling: &kernel.scaling(), map: None, stream }, held),
            centers,
            context,
        )
    }

    /// Fits the sum to each model's scores for some unseen rows.
    pub fn combine(self, unseen: &LabeledRows, mut scores: [Array; 2]) -> Combination {
        let (weights, mut links, mut exponential) =
            (unseen.data.weights.as_deref(), [None, None], None);
        let found = match unseen.target() {
            Target::Labels(labels) => {
                for (slot, scores) in links
                    .iter_mut()
                    .zip(&mut scores)
                    .take(if self.loss == Loss::Logistic { 1 } else { 2 })
                {
                    let link = slot.insert(link(unseen, scores));
                    scores
                        .values_mut()
                        .iter_mut()
                        .for_each(|score| *score = link.transform(*score));
                }
                stacking::of_logits(&scores, labels.indices(), weights)
            }
            Target::Values(truth) => {
                if self.loss == Loss::SquaredLog {
                    // The exponential of a mean logarithm is below the mean.
                    let total = |value: &dyn Fn(usize) -> f64| {
                        (0..truth.rows()).map(|i| unseen.data.weight(i) * value(i)).sum::<f64>()
                    };
                    let factor = *exponential.insert(
                        (total(&|i| truth[i][0]) / total(&|i| scores[1][i][0].exp()))
                            .clamp(1.0, 10.0),
                    );
                    scores[1]
                        .values_mut()
                        .iter_mut()
                        .for_each(|score| *score = factor * score.exp());
                }
                let mut weights = Vec::from_iter((0..truth.rows()).map(|i| unseen.data.weight(i)));
                if let Loss::Capped([low, high]) = self.loss {
                    // An outlier that neither model foresees says nothing about which is better.
                    for (i, weight) in weights.iter_mut().enumerate() {
                        let misses = |own: &Array| (own[i][0] - truth[i][0]).abs();
                        let excess = (truth[i][0] - truth[i][0].clamp(low, high)).abs();
                        if excess > 0.0 && misses(&scores[0]) > misses(&scores[1]) / 2.0 {
                            *weight = 0.0;
                        }
                    }
                }
                stacking::of_values(&scores, truth, Some(&weights))
            }
        };
        let sums = Array::from_fn(unseen.len(), scores[0].columns(), |i, j| {
            found[0] * scores[0][i][j] + found[1] * scores[1][i][j]
        });
        Combination { mixing: Mixing { weights: found, exponential }, links, sums }
    }
}

impl Combination {
    /// The second model's share of the total weight.
    pub fn share(&self) -> f64 {
        let [first, second] = self.mixing.weights;
        second / (first + second).max(f64::MIN_POSITIVE)
    }

    pub fn of(&self, models: [Model; 2]) -> Result<Model> {
        let mut links = self.links.iter().cloned();
        let [first, second] =
            models.map(|model| links.next().flatten().into_iter().fold(model, Model::with_link));
        first.blended(second, self.mixing)
    }
}
