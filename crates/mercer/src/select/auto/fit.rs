//! One automatic fit: what the data settles about it, and how it fits the kernels that are chosen.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::candidates::has_scales;
use super::prepared::Prepared;
use super::second::{Combination, Loss, Second};
use super::{Auto, size};
use crate::context::{Context, Observer};
use crate::data::{Array, Dataset, Preparation, Scale, Scaling};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::model::{Estimator, Model, Ridge, Stream, Tuning};
use crate::select::folds;
use crate::select::labeled::LabeledRows;
use crate::select::{Score, Scorer};
use crate::solver::gp::WarpedKernel;
use crate::solver::learning::Setting;

/// The default number of folds, and the number of held-out rows that is enough to compare
/// candidates.
pub const VALIDATION: (usize, usize) = (4, 300);
/// Up to this many rows, ridge is solved to machine precision, and α may be tiny.
const SMALL: usize = 2048;
/// Beyond this many rows per center, more rows barely lower the error.
const ROWS_PER_CENTER: usize = 40;
/// The share of a time limit that the search may take. The fits that follow need the rest.
const SEARCH_SHARE: f64 = 0.4;

pub struct AutoFit<'a> {
    pub auto: &'a Auto,
    pub context: &'a Context,
    pub score: Score,
    /// The ranges of features that share a length scale. It is empty if none are learned.
    pub spans: Vec<Range<usize>>,
    /// The features that each column of the input became, unless they get no importances.
    pub column_spans: Vec<Range<usize>>,
    pub least_alpha: f64,
    pub scorer: Option<Scorer>,
    /// The share of new rows that may repeat a training row.
    pub repeated_share: f64,
    /// The memory that tuning's copies of the rows take.
    pub held: usize,
    /// Whether the rows are sparse by nature. A table's are sparse only to save memory.
    pub is_sparse: bool,
    pub preparation: Option<&'a Preparation>,
    centers: Option<usize>,
    /// What a second model would be fitted to, if one is tried.
    loss: Option<Loss>,
    deadline: Option<Instant>,
    /// Whether the first model has centers that were not asked for, and all of its rows are in memory.
    pub is_approximate: bool,
    /// Whether the deadline has made the search leave anything out.
    pub was_late: AtomicBool,
}

pub struct Choice {
    pub scaling: Scaling,
    pub setting: Setting,
    /// The second model's kernel, and its sum with the first as the validation rows gave it.
    pub second: Option<(WarpedKernel, Combination)>,
    pub tuning: Tuning,
    /// The input indices of the validation rows, and each model's scores for them.
    pub validated: (Vec<usize>, Vec<Array>),
}

impl<'a> AutoFit<'a> {
    /// If the data is only a sample of a stream, `is_whole` is false.
    pub fn new(
        (auto, start): (&'a Auto, Instant),
        (data, is_whole): (&'a Dataset, bool),
        labeled: &LabeledRows,
        context: &'a Context,
    ) -> Result<Self> {
        let score = auto.score.unwrap_or(Score::default_for(labeled.target()));
        Estimator::from(Ridge::new(Setting::default().kernel())).check_target(labeled.target())?;
        score.check(labeled.target())?;
        ensure!(auto.centers != Some(0), "there must be at least one center");
        folds::check_groups(labeled)?;
        let present = data.present();
        let affordable = match is_whole {
            true => size::centers(
                &Kernel::rbf(1.0),
                (&data.rows, &present),
                labeled.outputs(),
                context,
            )?,
            false => Some(size::most_centers(&data.rows, context)),
        };
        let (centers, is_sparse) =
            (auto.centers.or(affordable), data.rows.is_sparse() && !data.is_table());
        // Warps are a scaling, so they are not learned where the scaling is fixed.
        let is_free = auto.scale.is_none()
            && data.preparation.as_ref().is_none_or(|own| own.scale_method() == Scale::None);
        // The training rows of the held-out score are a copy, and `labeled` may be another.
        let copies = 1 + usize::from(labeled.len() < data.rows.rows());
        // Input is outside the limit, but a table's sparse rows were made in order to fit within it.
        let encoded = if data.is_table() && data.rows.is_sparse() { data.rows.bytes() } else { 0 };
        Ok(Self {
            auto,
            context,
            score,
            spans: if has_scales(data) { data.spans() } else { Vec::new() },
            column_spans: if has_scales(data) { data.column_spans() } else { Vec::new() },
            // A larger system needs its α to stand above the rounding of float32 tiles.
            least_alpha: if present.len() > SMALL {
                2e-6 * (present.len() as f64).sqrt()
            } else {
                1e-7
            },
            scorer: auto.scorer.clone(),
            repeated_share: 0.0,
            held: encoded
                + copies * labeled.data.rows.bytes()
                + if is_whole { 0 } else { data.rows.bytes() },
            is_sparse,
            preparation: data.preparation.as_ref(),
            centers,
            loss: Loss::of(data, (centers.is_none(), is_whole), context)
                .filter(|_| is_free && !is_sparse),
            deadline: auto.time_limit.and_then(|limit| {
                start.checked_add(limit.min(Duration::from_secs(1 << 40)).mul_f64(SEARCH_SHARE))
            }),
            is_approximate: is_whole && auto.centers.is_none() && affordable.is_some(),
            was_late: AtomicBool::new(false),
        })
    }

    /// Whether the search must stop. Ask only when there is something left to try.
    pub fn is_late(&self) -> bool {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.was_late.fetch_or(is_late, Relaxed) || is_late
    }

    pub fn second(&self) -> Option<Second<'_>> {
        let Self { spans, least_alpha, auto, .. } = self;
        Some(Second { loss: self.loss?, spans, least_alpha: *least_alpha, seed: auto.seed })
    }

    /// The rows that kernels are learned from.
    pub fn sample<'r>(&self, labeled: &LabeledRows<'r>) -> Result<LabeledRows<'r>> {
        let size = size::sample(&labeled.data.rows, labeled.outputs(), self.held, self.context)?;
        match labeled.len() <= size + size / 8 {
            true => Ok(labeled.clone()),
            false => labeled.select(&folds::sample(labeled, size, self.auto.seed)),
        }
    }

    /// The scaling for a model of these rows. With times it is fitted to them anew, because
    /// quantile scaling is flat beyond the rows that it has seen: the final model must tell the
    /// latest rows apart, and a validation model must meet later rows as the final one will.
    pub fn scaling_for<'s>(&self, scaling: &'s Scaling, labeled: &LabeledRows) -> Cow<'s, Scaling> {
        if labeled.data.times.is_none() || scaling.method != Scale::Quantile {
            return Cow::Borrowed(scaling);
        }
        let data = Dataset { preparation: self.preparation.cloned(), ..labeled.data.clone() };
        Cow::Owned(data.scaling(scaling.method))
    }

    /// A model for validation, with a looser tolerance and perhaps fewer rows. It scores like the
    /// final model would on these rows, and is quicker to fit.
    pub fn fit_for_validation(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (labeled, held): (&LabeledRows, usize),
        context: &Context,
    ) -> Result<Model> {
        let labeled = self.enough_for_validation(labeled)?;
        let scaling = self.scaling_for(scaling, &labeled);
        self.fit(&scaling, setting, (&labeled.data, None, self.held + held), Some(10.0), context)
    }

    pub fn fit_second_for_validation(
        &self,
        second: Second,
        kernel: &WarpedKernel,
        (labeled, held): (&LabeledRows, usize),
        context: &Context,
    ) -> Result<Model> {
        let rows = (&self.enough_for_validation(labeled)?.data, None, self.held + held);
        self.fit_second(second, kernel, rows, Some(10.0), context)
    }

    /// The whole choice, fitted for validation.
    pub fn fit_choice_for_validation(
        &self,
        choice: &Choice,
        (labeled, held): (&LabeledRows, usize),
        context: &Context,
    ) -> Result<Model> {
        let first =
            self.fit_for_validation(&choice.scaling, &choice.setting, (labeled, held), context)?;
        let Some((second, (kernel, combination))) = self.second().zip(choice.second.as_ref())
        else {
            return Ok(first);
        };
        let held = held + first.expansion().map_or(0, |expansion| expansion.rows().bytes());
        combination
            .of([first, self.fit_second_for_validation(second, kernel, (labeled, held), context)?])
    }

    fn enough_for_validation<'r>(&self, labeled: &LabeledRows<'r>) -> Result<LabeledRows<'r>> {
        let enough = self.centers.map_or(usize::MAX, |count| ROWS_PER_CENTER * count.max(SMALL));
        match labeled.len() > enough {
            true => labeled.select(&folds::sample(labeled, enough, self.auto.seed)),
            false => Ok(labeled.clone()),
        }
    }

    /// Fits the second model. The arguments are as in [`fit`](Self::fit).
    pub fn fit_second(
        &self,
        second: Second,
        kernel: &WarpedKernel,
        rows: (&Dataset, Option<&dyn Stream>, usize),
        ease: Option<f64>,
        context: &Context,
    ) -> Result<Model> {
        let (data, own) = (rows.0, kernel.kernel());
        let (present, outputs) = (data.present(), data.target.as_ref().map_or(1, size::outputs));
        let centers = match self.auto.centers {
            Some(asked) => Some(asked),
            None => {
                let needed = size::centers(&own, (&data.rows, &present), outputs, context)?;
                let needed = needed
                    .or(self.centers.filter(|&count| ease.is_none() || 3 * count < present.len()));
                needed
                    .map(|count| size::centers_for(&own, &data.rows, count, context))
                    .transpose()?
            }
        };
        second.fit(
            kernel,
            rows,
            ((centers, self.auto.centers.is_none()), ease.unwrap_or(1.0)),
            context,
        )
    }

    /// Fits ridge to the scaled and mapped rows, or to the `stream` that they are a sample of. `held`
    /// bytes of the memory limit are already in use, and `ease` multiplies the tolerance.
    pub fn fit(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (data, stream, held): (&Dataset, Option<&dyn Stream>, usize),
        ease: Option<f64>,
        context: &Context,
    ) -> Result<Model> {
        let prepared = Prepared { data, scaling, map: setting.linear_map.as_ref(), stream };
        let present = data.present();
        let weight =
            present.iter().map(|&row| data.weight(row)).sum::<f64>() / present.len() as f64;
        let mut ridge =
            Ridge::new(setting.kernel()).alpha(setting.alpha * weight).seed(self.auto.seed);
        if present.len() > SMALL || ease.is_some() {
            let has_labels = data.target.as_ref().is_some_and(|target| target.labels().is_some());
            ridge = ridge.tolerance(ease.unwrap_or(1.0) * if has_labels { 1e-3 } else { 3e-4 });
        }
        // On a sample, centers that are a large share of the rows cost more than they save.
        let is_asked = self.auto.centers.is_some();
        let pays = |count: &usize| {
            is_asked
                || ease.is_none()
                || 3 * count < present.len()
                || size::must_stream(prepared.bytes(), context)
        };
        let mut centers = self.centers.filter(pays);
        if centers.is_some()
            && !is_asked
            && stream.is_none()
            && size::has_cheap_sums(&setting.kernel(), (prepared, held), context)?
        {
            centers = None;
        }
        let estimator =
            |centers: Option<usize>| centers.into_iter().fold(ridge.clone(), Ridge::centers).into();
        size::fit(&estimator, (prepared, held), (centers, !is_asked), context)
    }
}

impl Choice {
    /// The whole choice's scores for the validation rows.
    pub fn validation_outputs(&self) -> &Array {
        self.second.as_ref().map_or(&self.validated.1[0], |(_, combination)| &combination.sums)
    }
}

/// A context that can be cancelled, but shows no progress.
pub fn quiet(context: &Context) -> Context {
    struct Quiet(Arc<dyn Observer>);

    impl Observer for Quiet {
        fn is_cancelled(&self) -> bool {
            self.0.is_cancelled()
        }
    }
    let silence = |context: Context, observer| context.observer(Arc::new(Quiet(observer)));
    context.observer.clone().into_iter().fold(context.clone(), silence)
}
