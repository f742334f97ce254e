//! Chooses the kernels of an automatic fit, on a sample of its rows.

use super::candidates::{CandidateSearch, describe};
use super::fit::{AutoFit, Choice, VALIDATION, quiet};
use super::second::{Loss, Second};
use super::size;
use crate::data::{Array, Dataset, LinearMap, Scale, Scaling};
use crate::engine::{Backend, Engine, softmax};
use crate::error::{Error, Result};
use crate::model::{Residuals, Trial, Tuning};
use crate::select::Score;
use crate::select::folds::{Folds, Split, classes_of};
use crate::select::labeled::LabeledRows;
use crate::select::scorer::CvScore;
use crate::solver::gp::WarpedKernel;

/// Fewer rows than this cannot tell candidates apart.
const MIN_ROWS: usize = 8;
/// A second model with less than this share of the weight is not worth its time.
const MIN_SHARE: f64 = 0.1;

impl AutoFit<'_> {
    pub fn choose(&self, labeled: &LabeledRows) -> Result<Choice> {
        let sample = self.sample(labeled)?;
        let (splits, mut scalings) = (self.splits(&sample)?, self.scalings(&sample));
        let mut search = CandidateSearch::new(self, &sample, &splits)?;
        let name = self.auto.scorer.as_ref().map_or(self.score.to_string(), |_| "custom".into());
        let (mut tuning, mut scores) = (Tuning::new(name), Array::zeros(0, sample.outputs()));
        let mut best_score = CvScore::FAILED;
        let (scaling, setting) = if splits.is_empty() {
            tuning.reasons.push("there are too few rows to compare kernels".into());
            let scaling = scalings.swap_remove(0);
            let setting = search.without_validation(&scaling)?;
            (scaling, setting)
        } else {
            search.run(scalings)?;
            let best = search.allow_for_repeats(search.best_index())?;
            let best = &search.candidates[best];
            let setting = search.refine(best)?;
            (tuning.best_score, tuning.trials) = (best.cv_score.score, search.trials());
            tuning.reasons.push(format!(
                "the best of {} candidates, validated on {}{} of {} rows, has {}",
                tuning.trials.len(),
                if sample.data.times.is_some() { "the latest " } else { "" },
                search.cv_scorer.rows.len(),
                sample.len(),
                match setting.linear_map {
                    None => "one length scale for all columns",
                    Some(LinearMap::Diagonal(_)) => "a length scale learned for each column",
                    Some(LinearMap::Full(_)) => "a learned metric",
                }
            ));
            (scores, best_score) = (best.scores.clone(), best.cv_score.clone());
            (best.scaling.clone(), setting)
        };
        (tuning.choices, tuning.chosen) = describe(&scaling, &setting, &sample);
        let validated = sample.select(&search.cv_scorer.rows[..scores.rows()])?;
        let mut choice = Choice {
            scaling,
            setting,
            second: None,
            tuning,
            validated: (validated.input_rows.clone(), vec![scores]),
        };
        if let Some(second) =
            self.second().filter(|_| best_score.score.is_some() && !self.is_late())
        {
            match self.try_second(second, &search, (&validated, &best_score), &mut choice) {
                Err(Error::Numerical(_) | Error::Memory { .. }) => {}
                outcome => outcome?,
            }
        }
        if let Some(truth) = validated.target().values().filter(|truth| truth.rows() > 0) {
            choice.tuning.residuals = Residuals::new(
                truth,
                choice.validation_outputs(),
                validated.data.weights.as_deref(),
            );
        }
        Ok(choice)
    }

    /// Learns a second model on each split, and adds it to the choice if the sum is better.
    fn try_second(
        &self,
        second: Second,
        search: &CandidateSearch,
        (validated, best): (&LabeledRows, &CvScore),
        choice: &mut Choice,
    ) -> Result<()> {
        let (sample, splits) =
            (search.cv_scorer.validation.labeled, search.cv_scorer.validation.splits);
        let (engine, quiet) = (Backend::new(self.context), quiet(self.context));
        let kernels = engine.stage("learning the warps", || {
            engine.map_parallel(splits.len(), 2, f64::MAX, |at| {
                second.learn(
                    &engine,
                    &sample.select(&splits[at].train(sample.len()))?,
                    None,
                    &|| self.is_late(),
                )
            })
        })?;
        if self.is_late() {
            return Ok(());
        }
        let held = (size::COPIES - 2) * size::prepared_bytes(&sample.data.rows);
        let predict = |(split, kernel): (&Split, &WarpedKernel)| {
            let (train, queries) = sample.split(split)?;
            self.fit_second_for_validation(second, kernel, (&train, held), &quiet)?
                .scores(&queries, &quiet)
        };
        let scores =
            Array::stacked(&splits.iter().zip(&kernels).map(predict).collect::<Result<Vec<_>>>()?)?;
        let combination =
            second.combine(validated, [choice.validated.1[0].clone(), scores.clone()]);
        let (sums, has_classes) = (&combination.sums, classes_of(sample).is_some());
        let mut outputs = sums.clone();
        if self.score == Score::LogLoss || (self.scorer.is_some() && has_classes) {
            outputs = Array::zeros(sums.rows(), sums.columns().max(2));
            for i in 0..sums.rows() {
                softmax(&sums[i], 0, &mut outputs[i]);
            }
            outputs.values_mut().iter_mut().for_each(|p| *p = p.ln());
        }
        let (CvScore { score, by_split, rank }, tuning) =
            (search.cv_scorer.score(&outputs, None)?, &mut choice.tuning);
        let mut parameters = tuning.chosen.clone();
        parameters.insert("warped_share".into(), combination.share());
        tuning.trials.push(Trial {
            parameters: parameters.clone(),
            choices: tuning.choices.clone(),
            rows: sample.len(),
            score,
            by_split,
        });
        // Accuracy moves in steps, and outliers drown R², so in those cases the weights alone decide.
        let is_coarse = self.scorer.is_none()
            && (self.score == Score::Accuracy || matches!(second.loss, Loss::Capped(_)));
        if combination.share() >= MIN_SHARE
            && score.is_some()
            && (is_coarse || rank.0 > best.rank.0)
        {
            (tuning.chosen, tuning.best_score) = (parameters, score);
            choice.validated.1.push(scores);
            choice.second = kernels.into_iter().next().map(|kernel| (kernel, combination));
        }
        Ok(())
    }

    pub fn splits(&self, sample: &LabeledRows) -> Result<Vec<Split>> {
        let (folds, seed) = (&self.auto.folds, self.auto.seed);
        if matches!(folds, Folds::Count(_) | Folds::Given(_)) {
            return Ok(folds.among(&sample.input_rows, usize::MAX)?.splits(sample, false, seed));
        }
        let mut splits = Folds::Count(VALIDATION.0).splits(sample, false, seed);
        let enough = (VALIDATION.0 * VALIDATION.1).div_ceil(sample.len());
        splits.truncate(if sample.len() < MIN_ROWS { 0 } else { enough });
        Ok(splits)
    }

    /// The scalings that are worth comparing.
    fn scalings(&self, sample: &LabeledRows) -> Vec<Scaling> {
        let data = Dataset { preparation: self.preparation.cloned(), ..sample.data.clone() };
        let is_scaled = self.preparation.is_some_and(|own| own.scale_method() != Scale::None);
        let methods = match self.auto.scale {
            _ if is_scaled => vec![Scale::None],
            Some(scale) => vec![scale],
            // Counts of words and the like seldom gain from ranks, and have very many columns to rank.
            None if self.is_sparse => vec![Scale::None, Scale::Standard],
            // Sparse tiles do not center the rows, so a column such as a year would be very slow.
            None if data.rows.is_sparse() => vec![Scale::Standard, Scale::Quantile],
            None if are_alike(&data.variances()) => vec![Scale::Standard, Scale::Quantile],
            None => vec![Scale::Standard, Scale::Quantile, Scale::None],
        };
        methods.into_iter().map(|method| data.scaling(method)).collect()
    }
}

/// Whether standard scaling would do little but change the unit.
fn are_alike(variances: &[f64]) -> bool {
    let top = variances.iter().copied().fold(0.0, f64::max);
    variances.iter().all(|&variance| variance == 0.0 || variance > 0.7 * top)
}
