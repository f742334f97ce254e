//! One choice of parameters: a wide search on a sample, and a short one on a longer sample.
//!
//! α and C weigh the penalty against each row's loss, so they carry over to more rows unchanged, as
//! a noise level does. What more rows can bear is a narrower kernel, which the second search finds.

use super::cases::Cases;
use super::folds::{self, Folds, Split, USUAL};
use super::judge::{Judge, Scorer};
use super::paths::Validation;
use super::search::{Place, Reach, Search, Space};
use super::{Score, ridge};
use crate::context::Context;
use crate::data::Array;
use crate::engine::Budget;
use crate::error::{Result, ensure};
use crate::model::{Estimator, Parameter, Residuals, Tuning};

/// The second sample is up to this many times the first.
const GROWTH: usize = 6;
/// However little memory there is, a shorter sample would say nothing.
const LEAST_SAMPLE: usize = 200;

pub(super) struct Run<'a> {
    pub space: Space,
    pub searched: Vec<Parameter>,
    pub folds: Folds,
    pub score: Score,
    pub scorer: Option<&'a Scorer>,
    /// Each case's number in the input, for the scorer.
    pub numbers: Vec<usize>,
    /// Whether to search on all the cases.
    pub whole: bool,
    pub per_target: bool,
    pub seed: u64,
    pub context: &'a Context,
}

impl Run<'_> {
    pub fn choose(&self, cases: &Cases) -> Result<(Estimator, Tuning)> {
        let (n, size) = (cases.len(), self.sample_size(cases)?);
        let is_ridge = matches!(self.space.estimator, Estimator::Ridge(_));
        let sample = match self.whole || n <= size + size / 4 {
            true => cases.clone(),
            false => cases.select(&folds::sample(cases, size, self.seed))?,
        };
        let splits =
            self.folds.splits(&sample, is_ridge && 2 * sample.len() <= 5 * size, self.seed);
        let name = self.scorer.map_or_else(|| self.score.to_string(), |_| "custom".into());
        let (mut space, mut tuning) = (self.space.clone(), Tuning::new(name));
        if space.path.parameter == Parameter::Neighbors {
            let weight =
                |split: &Split| split.test.iter().map(|&row| sample.data.weight(row)).sum();
            space.path.cap(sample.total_weight() - splits.iter().map(weight).fold(0.0, f64::max));
        }
        let mut place = space.start();
        if splits.is_empty() {
            ensure!(!self.whole, "{n} sample(s) are too few to cross-validate with these splits");
            tuning
                .reasons
                .push("the rows are too few to cross-validate, so these are defaults".into());
            tuning.chosen = self.chosen(&space, &place).collect();
            return Ok((space.at(&place), tuning));
        }

        // All of α's path costs little more than one value, and all of k's only a longer search.
        let steps = match space.estimator {
            Estimator::Ridge(_) if splits.len() > 2 * USUAL => space.path.values.len(),
            Estimator::Ridge(_) | Estimator::Neighbors(_) => 4,
            _ => 2,
        };
        let reach = Reach { strides: &[2, 1], steps, per_target: self.per_target };
        self.search(&space, (&sample, &splits), reach, &mut place, &mut tuning)?;
        let is_open = space.axes.iter().chain([&space.path]).any(|axis| axis.start.is_some());
        if !self.whole && n >= 3 * size && is_open {
            let longer = cases.select(&folds::sample(cases, GROWTH * size, self.seed))?;
            let mut splits = Folds::Count(USUAL).splits(&longer, false, self.seed);
            // Enough of the folds to judge by as many rows as the first search did.
            splits.truncate((size * USUAL).div_ceil(longer.len()));
            for (axis, &at) in space.axes.iter_mut().zip(&place.point) {
                let end = if axis.parameter == Parameter::Gamma { axis.values.len() } else { at };
                axis.allowed = at..end;
            }
            if !splits.is_empty() {
                let reach = Reach { strides: &[1], steps: 1, ..reach };
                self.search(&space, (&longer, &splits), reach, &mut place, &mut tuning)?;
            }
        }

        tuning.chosen = self.chosen(&space, &place).collect();
        let positions = place.point.iter().chain([&place.step]);
        for (axis, &at) in space.axes.iter().chain([&space.path]).zip(positions) {
            let is_end = at == 0 || at + 1 == axis.values.len();
            if is_end && axis.start.is_some() && axis.parameter != Parameter::Neighbors {
                tuning.reasons.push(format!("{} is at the end of its range", axis.parameter));
            }
        }
        let estimator = match space.at(&place) {
            Estimator::Ridge(ridge) if self.per_target => {
                ridge.alphas(&tuning.target_alphas).into()
            }
            estimator => estimator,
        };
        Ok((estimator, tuning))
    }

    fn chosen(&self, space: &Space, place: &Place) -> impl Iterator<Item = (String, f64)> {
        let is_chosen = |parameter: &Parameter| {
            self.searched.contains(parameter)
                && !(self.per_target && *parameter == Parameter::Alpha)
        };
        let values = Vec::from_iter(space.values(place)).into_iter();
        values.filter(move |(of, _)| is_chosen(of)).map(|(of, value)| (of.to_string(), value))
    }

    /// The rows on which a whole search takes a few seconds.
    fn sample_size(&self, cases: &Cases) -> Result<usize> {
        let estimator = &self.space.estimator;
        let formula = estimator.kernel().map(|kernel| kernel.formula(cases.data.rows.columns()));
        let is_linear = formula.transpose()?.is_some_and(|formula| formula.linear().is_some());
        let room = Budget::new(self.context).left() / 2.0;
        let size = match estimator {
            Estimator::Ridge(ridge) => {
                let square = ((room / 48.0).sqrt() as usize).min(1200);
                let thin = |rank: usize| (4e9 / rank.pow(2) as f64).min(room / 48.0 / rank as f64);
                let thin = ridge::rank(ridge, cases)?.map_or(0.0, |rank| thin(rank.max(1)));
                square.max((thin as usize).min(50_000))
            }
            Estimator::Logistic(_) if is_linear => 4000,
            Estimator::Logistic(_) => 1000,
            Estimator::Svm(_) => 2000,
            Estimator::Neighbors(_) => 20_000,
        };
        // Every value on the path has its predictions held at once.
        let row_bytes = 16 * (cases.outputs() + 1) * self.space.path.values.len();
        Ok(size.min(room as usize / row_bytes).max(LEAST_SAMPLE))
    }

    /// Moves `place` to the best that a search from it finds, and adds that search to the record.
    fn search(
        &self,
        space: &Space,
        (cases, splits): (&Cases, &[Split]),
        reach: Reach,
        place: &mut Place,
        tuning: &mut Tuning,
    ) -> Result<()> {
        let (context, score) = (self.context, self.score);
        let rough =
            Space { estimator: space.estimator.clone().rough(cases.len()), ..space.clone() };
        let space = if self.whole { space } else { &rough };
        let copy = if self.whole { 0 } else { cases.data.rows.bytes() };
        let budget = Budget::new(context).hold(copy as f64);
        let validation = Validation { cases, splits, score, context, budget };
        let own = self.scorer.map(|scorer| (scorer, &self.numbers[..]));
        let judge = Judge::new(validation, matches!(self.folds, Folds::Given(_)), own);
        let mut search = Search::run(space, &judge, place, reach)?;
        (*place, tuning.best_score) = (search.best().place.clone(), search.best().verdict.score);
        let mut outputs = search.outputs.take();

        if self.per_target {
            let (point, steps) = search.best_per_target();
            (place.point, outputs) = (point, None);
            tuning.target_alphas = steps.iter().map(|&step| space.path.values[step]).collect();
            let mut alphas = tuning.target_alphas.clone();
            alphas.sort_by(f64::total_cmp);
            alphas.dedup();
            let own = |j: usize| alphas.partition_point(|&alpha| alpha < tuning.target_alphas[j]);
            validation.predict(&[space.at(place)], &alphas, |_, path| {
                let (rows, targets) = (judge.rows.len(), steps.len());
                outputs = path.map(|path| Array::from_fn(rows, targets, |i, j| path[own(j)][i][j]));
                Ok(())
            })?;
            let verdict = outputs.as_ref().map(|outputs| judge.verdict(outputs, None));
            tuning.best_score = verdict.transpose()?.and_then(|verdict| verdict.score);
        }
        if let (Some(truth), Some(outputs)) = (cases.target().values(), &outputs) {
            let weights = cases.data.weights_of(&judge.rows);
            let truth = truth.select(&judge.rows);
            tuning.residuals = Residuals::new(&truth, outputs, weights.as_deref());
        }

        let before = tuning.trials.len();
        tuning.trials.extend(search.trials());
        let how = match (splits.len(), cases.data.groups.is_some()) {
            (count, false) if count == judge.rows.len() => "leave-one-out on".into(),
            _ if before > 0 => format!("holding out {} of", judge.rows.len()),
            (count, false) => format!("{count} folds of"),
            (count, true) => format!("{count} folds of whole groups, in"),
        };
        let (settings, rows) = (tuning.trials.len() - before, cases.len());
        tuning.reasons.push(match (before, settings) {
            (_, 1) => format!("scored by {how} {rows} rows"),
            (0, _) => format!("the best of {settings} settings, by {how} {rows} rows"),
            _ => format!("then the best of {settings} near it, by {how} {rows} rows"),
        });
        Ok(())
    }
}
