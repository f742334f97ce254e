//! Chooses parameters in two stages: a wide search on a sample, then a short one on a larger
//! sample.
//!
//! α and C weigh the penalty against each row's loss, so they carry over to more rows unchanged, as
//! a noise level does. More rows can support a narrower kernel, which the second search finds.

use super::folds::{self, DEFAULT_FOLDS, Folds, Split};
use super::labeled::LabeledRows;
use super::paths::Validation;
use super::scorer::{CvScorer, Scorer};
use super::search::{Position, Search, SearchSpace, StepSizes};
use super::{Score, ridge};
use crate::context::Context;
use crate::data::Array;
use crate::engine::Budget;
use crate::error::{Result, ensure};
use crate::model::{Estimator, Parameter, Residuals, Tuning};

/// The second sample is up to this many times the first.
const GROWTH: usize = 6;
/// The smallest sample, whatever the memory limit. A smaller one could not rank the candidates.
const MIN_SAMPLE: usize = 200;

pub(super) struct StagedSearch<'a> {
    pub space: SearchSpace,
    pub searched: Vec<Parameter>,
    pub folds: Folds,
    pub score: Score,
    pub scorer: Option<&'a Scorer>,
    /// Each row's index in the input, for the scorer.
    pub input_rows: Vec<usize>,
    /// Whether to search on all rows instead of a sample.
    pub all_rows: bool,
    pub per_target: bool,
    pub seed: u64,
    pub context: &'a Context,
}

impl StagedSearch<'_> {
    pub fn choose(&self, labeled: &LabeledRows) -> Result<(Estimator, Tuning)> {
        let (n, size) = (labeled.len(), self.sample_size(labeled)?);
        let is_ridge = ridge::parameters(&self.space.estimator).is_some();
        let sample = match self.all_rows || n <= size + size / 4 {
            true => labeled.clone(),
            false => labeled.select(&folds::sample(labeled, size, self.seed))?,
        };
        let splits =
            self.folds.splits(&sample, is_ridge && 2 * sample.len() <= 5 * size, self.seed);
        let name = self.scorer.map_or_else(|| self.score.to_string(), |_| "custom".into());
        let (mut space, mut tuning) = (self.space.clone(), Tuning::new(name));
        if space.path.parameter == Parameter::Neighbors {
            let total = sample.total_weight();
            let weight =
                |rows: &[usize]| rows.iter().map(|&row| sample.data.weight(row)).sum::<f64>();
            let training_weight = |split: &Split| match &split.explicit_train {
                Some(train) => weight(train),
                None => total - weight(&split.test),
            };
            space.path.cap(splits.iter().map(training_weight).fold(total, f64::min));
        }
        let mut position = space.start();
        if splits.is_empty() {
            ensure!(
                !self.all_rows,
                "{n} sample(s) are too few to cross-validate with these splits"
            );
            tuning
                .reasons
                .push("there are too few rows to cross-validate, so these are the defaults".into());
            tuning.chosen = self.chosen(&space, &position).collect();
            return Ok((space.at(&position), tuning));
        }

        // In closed form, every value of α costs little more than one. More values of k only make
        // the neighbor search longer.
        let steps = match space.estimator {
            Estimator::Ridge(_)
                if splits.len() > 2 * DEFAULT_FOLDS && sample.data.times.is_none() =>
            {
                space.path.values.len()
            }
            Estimator::Ridge(_) | Estimator::Neighbors(_) => 4,
            Estimator::Logistic(_) | Estimator::Svm(_) => 2,
        };
        let step_sizes = StepSizes { strides: &[2, 1], steps, per_target: self.per_target };
        self.search(&space, (&sample, &splits), step_sizes, &mut position, &mut tuning)?;
        let is_open = space.axes.iter().chain([&space.path]).any(|axis| axis.start.is_some());
        if !self.all_rows && n >= 3 * size && is_open {
            let larger = labeled.select(&folds::sample(labeled, GROWTH * size, self.seed))?;
            let mut splits = Folds::Count(DEFAULT_FOLDS).splits(&larger, false, self.seed);
            // Keep just enough folds to hold out as many rows as the first search did.
            splits.truncate((size * DEFAULT_FOLDS).div_ceil(larger.len()));
            for (axis, &at) in space.axes.iter_mut().zip(&position.point) {
                let end = if axis.parameter == Parameter::Gamma { axis.values.len() } else { at };
                axis.allowed = at..end;
            }
            if !splits.is_empty() {
                let step_sizes = StepSizes { strides: &[1], steps: 1, ..step_sizes };
                self.search(&space, (&larger, &splits), step_sizes, &mut position, &mut tuning)?;
            }
        }

        tuning.chosen = self.chosen(&space, &position).collect();
        let positions = position.point.iter().chain([&position.step]);
        for (axis, &at) in space.axes.iter().chain([&space.path]).zip(positions) {
            let is_end = at == 0 || at + 1 == axis.values.len();
            if is_end && axis.start.is_some() && axis.parameter != Parameter::Neighbors {
                tuning.reasons.push(format!(
                    "{} is at the end of the range that was searched",
                    axis.parameter
                ));
            }
        }
        let estimator = match space.at(&position) {
            Estimator::Ridge(ridge) if self.per_target => {
                ridge.alphas(&tuning.target_alphas).into()
            }
            estimator @ (Estimator::Ridge(_)
            | Estimator::Logistic(_)
            | Estimator::Svm(_)
            | Estimator::Neighbors(_)) => estimator,
        };
        Ok((estimator, tuning))
    }

    fn chosen(
        &self,
        space: &SearchSpace,
        position: &Position,
    ) -> impl Iterator<Item = (String, f64)> {
        let is_chosen = |parameter: &Parameter| {
            self.searched.contains(parameter)
                && !(self.per_target && *parameter == Parameter::Alpha)
        };
        let values = Vec::from_iter(space.values(position)).into_iter();
        values.filter(move |(of, _)| is_chosen(of)).map(|(of, value)| (of.to_string(), value))
    }

    /// The number of rows on which a whole search takes a few seconds.
    fn sample_size(&self, labeled: &LabeledRows) -> Result<usize> {
        let estimator = &self.space.estimator;
        let formula = estimator.kernel().map(|kernel| kernel.formula(labeled.data.rows.columns()));
        let is_linear = formula.transpose()?.is_some_and(|formula| formula.linear().is_some());
        let room = Budget::new(self.context).left() / 2.0;
        let size = match estimator {
            Estimator::Ridge(ridge) => {
                let square = ((room / 48.0).sqrt() as usize).min(1200);
                let thin = |rank: usize| (4e9 / rank.pow(2) as f64).min(room / 48.0 / rank as f64);
                let thin = ridge::rank(ridge, labeled)?.map_or(0.0, |rank| thin(rank.max(1)));
                square.max((thin as usize).min(50_000))
            }
            Estimator::Logistic(_) if is_linear => 4000,
            Estimator::Logistic(_) => 1000,
            Estimator::Svm(_) => 2000,
            Estimator::Neighbors(_) => 20_000,
        };
        // Every value on the path has its predictions held at once.
        let row_bytes = 16 * (labeled.outputs() + 1) * self.space.path.values.len();
        Ok(size.min(room as usize / row_bytes).max(MIN_SAMPLE))
    }

    /// Searches from `position`, moves it to the best one found, and records the search in
    /// `tuning`.
    fn search(
        &self,
        space: &SearchSpace,
        (labeled, splits): (&LabeledRows, &[Split]),
        step_sizes: StepSizes,
        position: &mut Position,
        tuning: &mut Tuning,
    ) -> Result<()> {
        let (context, score) = (self.context, self.score);
        let rough = SearchSpace {
            estimator: space.estimator.clone().rough().with_few_steps(labeled.len()),
            ..space.clone()
        };
        let space = if self.all_rows { space } else { &rough };
        let copy = if self.all_rows { 0 } else { labeled.data.rows.bytes() };
        let budget = Budget::new(context).hold(copy as f64);
        let validation = Validation { labeled, splits, score, context, budget };
        let custom = self.scorer.map(|scorer| (scorer, &self.input_rows[..]));
        let cv_scorer = CvScorer::new(validation, matches!(self.folds, Folds::Given(_)), custom);
        let mut search = Search::run(space, &cv_scorer, position, step_sizes)?;
        (*position, tuning.best_score) =
            (search.best().position.clone(), search.best().cv_score.score);
        let mut outputs = search.outputs.take();

        if self.per_target {
            let (point, steps) = search.best_per_target();
            (position.point, outputs) = (point, None);
            tuning.target_alphas = steps.iter().map(|&step| space.path.values[step]).collect();
            let mut alphas = tuning.target_alphas.clone();
            alphas.sort_by(f64::total_cmp);
            alphas.dedup();
            let own = |j: usize| alphas.partition_point(|&alpha| alpha < tuning.target_alphas[j]);
            validation.predict(&[space.at(position)], &alphas, |_, path| {
                let (rows, targets) = (cv_scorer.rows.len(), steps.len());
                outputs = path.map(|path| Array::from_fn(rows, targets, |i, j| path[own(j)][i][j]));
                Ok(())
            })?;
            let cv_score = outputs.as_ref().map(|outputs| cv_scorer.score(outputs, None));
            tuning.best_score = cv_score.transpose()?.and_then(|cv_score| cv_score.score);
        }
        if let (Some(truth), Some(outputs)) = (labeled.target().values(), &outputs) {
            let weights = labeled.data.weights_of(&cv_scorer.rows);
            let truth = truth.select(&cv_scorer.rows);
            tuning.residuals = Residuals::new(&truth, outputs, weights.as_deref());
        }

        let before = tuning.trials.len();
        tuning.trials.extend(search.trials());
        let how = match (splits.len(), labeled.data.groups.is_some()) {
            _ if labeled.data.times.is_some() => {
                format!("holding out the latest {} of", cv_scorer.rows.len())
            }
            (count, false) if count == cv_scorer.rows.len() => "leave-one-out on".into(),
            _ if before > 0 => format!("holding out {} of", cv_scorer.rows.len()),
            (count, false) => format!("{count} folds of"),
            (count, true) => format!("{count} folds that keep groups together, on"),
        };
        let (settings, rows) = (tuning.trials.len() - before, labeled.len());
        tuning.reasons.push(match (before, settings) {
            (_, 1) => format!("scored by {how} {rows} rows"),
            (0, _) => format!("the best of {settings} settings, by {how} {rows} rows"),
            _ => format!("then the best of {settings} nearby settings, by {how} {rows} rows"),
        });
        Ok(())
    }
}
