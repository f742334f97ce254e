//! Candidates that fit their training rows more closely, for data in which rows come again.

use super::{Candidate, CandidateSearch, squared_error};
use crate::error::Result;
use crate::kernel::Smoothness;

/// The factors by which α may be lowered for the sake of repeated rows, and the largest rise in the
/// squared error on new rows that this may cost.
const LOWER_ALPHA: ([f64; 2], f64) = ([0.25, 0.0625], 1.05);

impl CandidateSearch<'_> {
    /// The position of the candidate to use instead of `best`, given that some rows have copies.
    ///
    /// Validation scores only rows unlike those of training. But the source that repeated some
    /// rows may go on doing so, and a model with a smaller α predicts such rows better. With Matérn
    /// ½ that often costs almost nothing on the other rows. So smaller values of α are tried, and
    /// the expected error on both kinds of rows decides among those that cost little.
    pub fn allow_for_repeats(&mut self, best: usize) -> Result<usize> {
        let share = self.auto_fit.repeated_share;
        if share == 0.0 || self.auto_fit.is_late() || self.candidates[best].cv_score.score.is_none()
        {
            return Ok(best);
        }
        let validated = self.cv_scorer.validation.labeled.select(&self.cv_scorer.rows)?;
        let new_error = |candidate: &Candidate| match candidate.cv_score.score {
            Some(_) => squared_error(&validated, &candidate.scores),
            None => f64::INFINITY,
        };
        let expected_error = |candidate: &Candidate| {
            (1.0 - share) * new_error(candidate) + share * candidate.training_error
        };
        let is_rough =
            |at: &usize| self.candidates[*at].settings[0].smoothness == Some(Smoothness::Half);
        let error_at = |at: &usize| new_error(&self.candidates[*at]);
        let rough = (0..self.candidates.len())
            .filter(is_rough)
            .min_by(|a, b| error_at(a).total_cmp(&error_at(b)));
        let (allowed, mut chosen) = (LOWER_ALPHA.1 * error_at(&best), best);
        let Some(rough) = rough.filter(|at| error_at(at) <= allowed) else { return Ok(best) };
        let least_alpha = self.auto_fit.least_alpha;
        if self.candidates[rough].settings.iter().all(|own| own.alpha <= least_alpha) {
            return Ok(best);
        }
        for alpha_factor in LOWER_ALPHA.0 {
            let candidate = Candidate { alpha_factor, ..self.candidates[rough].clone() };
            self.add(candidate, false, 0, |own| {
                own.alpha = (alpha_factor * own.alpha).max(least_alpha)
            })?;
            let added = self.candidates.len() - 1;
            if new_error(&self.candidates[added]) > allowed {
                break;
            }
            if expected_error(&self.candidates[added]) < expected_error(&self.candidates[chosen]) {
                chosen = added;
            }
        }
        Ok(chosen)
    }
}
