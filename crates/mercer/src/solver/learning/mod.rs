//! Learns a radial kernel's γ, its length scales or metric, and ridge's α, by Adam on the
//! closed-form leave-one-out error of small batches.
//!
//! A random batch is much sparser than the data, and so favors a kernel that is too smooth. A batch
//! made of a few whole neighborhoods is as dense as the data, and corrects that.

mod forward;
mod loss;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index::sample;

use self::loss::{Batch, squared_distances};
use super::adam::Adam;
use super::neighborhoods::{NEIGHBORHOODS, local_batches};
use crate::data::{Array, LinearMap, Matrix, TimeOrder};
use crate::engine::{Engine, Rows};
use crate::error::Result;
use crate::kernel::{Kernel, Profile, Smoothness};

/// The steps after which neighborhoods are found again, in the metric learned so far.
const REFRESH_STEPS: usize = 10;
/// An α at which the model is almost constant.
const MAX_ALPHA: f64 = 1e4;

/// A kernel, the map of the features that it is applied after, and α.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The Matérn kernel's ν, or nothing for the Gaussian.
    pub smoothness: Option<Smoothness>,
    pub gamma: f64,
    /// For weights that average 1.
    pub alpha: f64,
    pub linear_map: Option<LinearMap>,
}

impl Default for Setting {
    /// Matérn ½, whose fit depends least on its γ and α.
    fn default() -> Self {
        Self { smoothness: Some(Smoothness::Half), gamma: 1.0, alpha: 1.0, linear_map: None }
    }
}

impl Setting {
    pub fn kernel(&self) -> Kernel {
        self.smoothness.map_or(Kernel::rbf(self.gamma), |nu| Kernel::matern(self.gamma, nu))
    }

    pub fn map<'a>(&self, rows: Matrix<'a>) -> Result<Matrix<'a>> {
        match &self.linear_map {
            Some(linear_map) => linear_map.apply(rows),
            None => Ok(rows),
        }
    }

    /// The smallest γ‖x − z‖² allowed for a typical pair. A wider kernel fits much the same
    /// functions, but its values are so close to 1 that they lose their digits.
    fn min_scaled_distance(&self) -> f64 {
        match self.smoothness {
            Some(Smoothness::Half) => 0.02,
            Some(Smoothness::ThreeHalves | Smoothness::FiveHalves) | None => 0.003,
        }
    }

    fn profile(&self) -> Result<Profile> {
        Ok(self.kernel().formula(1)?.atoms()[0].profile)
    }
}

/// The rows to learn from.
pub struct TrainingRows<'a> {
    pub rows: Matrix<'static>,
    pub targets: Array,
    /// Positive, and 1 on average.
    pub weights: Vec<f64>,
    /// Rows of one group are left out together.
    pub groups: Option<Vec<usize>>,
    /// With an order in time, later rows are predicted from earlier ones instead.
    pub time_order: Option<TimeOrder>,
    /// The runs of features that share a length scale.
    pub spans: &'a [Range<usize>],
    /// The rows in a batch.
    pub batch: usize,
    pub least_alpha: f64,
    pub seed: u64,
}

/// The rows of one batch.
struct BatchRows {
    rows: Vec<usize>,
    /// If this is set, the rows from this position on are predicted from those before it.
    first_scored: Option<usize>,
}

impl From<Vec<usize>> for BatchRows {
    fn from(rows: Vec<usize>) -> Self {
        Self { rows, first_scored: None }
    }
}

impl TrainingRows<'_> {
    /// The memory that learning takes, beside the rows.
    pub fn bytes((rows, batch): (usize, usize), features: usize, outputs: usize) -> f64 {
        let step = batch as f64 * (8 * batch + 6 * features + 8 * outputs) as f64;
        8.0 * (step + rows as f64 * (2 * NEIGHBORHOODS * REFRESH_STEPS + outputs) as f64)
    }

    /// The setting with the best γ and α of a coarse grid, from which descent may start.
    pub fn scan<E: Engine>(
        &self,
        engine: &E,
        mut setting: Setting,
        local: bool,
    ) -> Result<Setting> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let rows = self.draw(engine, &setting, local, 1, &mut random)?;
        let batch = self.batch(engine, &setting, &rows[0])?;
        let typical = batch.typical_distance().unwrap_or(1.0);
        let mut best = (f64::INFINITY, 0.5 / typical, 1.0);
        for (scaled_distance, alpha) in
            [(0.5, 1.0), (0.5, 0.02), (0.03, 0.1), (0.03, 1e-4), (8.0, 0.05), (128.0, 0.05)]
        {
            setting.gamma = scaled_distance / typical;
            let alpha = self.least_alpha.max(alpha);
            if let Some(fit) = batch.fit(engine, setting.profile()?, alpha)?
                && fit.error < best.0
            {
                best = (fit.error, setting.gamma, alpha);
            }
        }
        Ok(Setting { gamma: best.1, alpha: best.2, ..setting })
    }

    /// The setting after this many steps of descent in γ, α, and its map if it has one.
    pub fn descend<E: Engine>(
        &self,
        engine: &E,
        mut setting: Setting,
        local: bool,
        steps: usize,
    ) -> Result<Setting> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed.wrapping_add(steps as u64));
        let (mut scalars, mut map, mut batches) = (Adam::default(), Adam::default(), Vec::new());
        for step in 0..steps {
            engine.check_cancelled()?;
            if step % REFRESH_STEPS == 0 {
                batches = self.draw(engine, &setting, local, REFRESH_STEPS, &mut random)?;
            }
            let batch = self.batch(engine, &setting, &batches[step % REFRESH_STEPS])?;
            let Some(fit) = batch.fit(engine, setting.profile()?, setting.alpha)? else {
                setting.alpha = (10.0 * setting.alpha).min(MAX_ALPHA);
                continue;
            };
            // The targets are scaled to vary by about 1, so such an error means that they are
            // constant in this batch.
            if fit.error < 1e-20 {
                continue;
            }
            let gradient = batch.gradient(engine, fit)?;
            if !(gradient.gamma + gradient.alpha).is_finite() {
                continue;
            }
            // The learning rate is constant for half of the steps. It then falls to 0, which
            // averages out the batches' noise.
            let schedule = (2.0 * (1.0 - step as f64 / steps as f64)).min(1.0);
            let ascent = scalars.direction(&[gradient.gamma, gradient.alpha], 1);
            let widest = batch
                .typical_distance()
                .map_or(0.0, |typical| setting.min_scaled_distance() / typical);
            setting.gamma = (setting.gamma * (-0.3 * schedule * ascent[0]).exp())
                .max(widest.min(2.0 * setting.gamma));
            setting.alpha = (setting.alpha * (-0.5 * schedule * ascent[1]).exp())
                .clamp(self.least_alpha, MAX_ALPHA);
            match &mut setting.linear_map {
                None => {}
                Some(LinearMap::Diagonal(factors)) => {
                    let slopes = batch.map_gradient(engine, &gradient, false)?;
                    self.rescale(factors, slopes.values(), &mut map, 0.25 * schedule);
                }
                Some(LinearMap::Full(entries)) => {
                    let slopes = batch.map_gradient(engine, &gradient, true)?;
                    let ascent = map.direction(slopes.values(), slopes.values().len());
                    entries.iter_mut().for_each(|row| shear(row, &ascent, 0.5 * schedule));
                }
            }
        }
        Ok(setting)
    }

    /// One step in the logarithms of the factors. A normal prior on them, with the weight of one
    /// row, keeps many length scales from overfitting a few rows.
    fn rescale(&self, factors: &mut [f64], slopes: &[f64], adam: &mut Adam, rate: f64) {
        let slope = |span: &Range<usize>| {
            let prior = factors[span.clone()].first().map_or(0.0, |factor| factor.ln());
            slopes[span.clone()].iter().sum::<f64>() + prior / self.rows.rows() as f64
        };
        let ascent = adam.direction(&Vec::from_iter(self.spans.iter().map(slope)), 1);
        for (span, ascent) in self.spans.iter().zip(ascent) {
            factors[span.clone()].iter_mut().for_each(|factor| *factor *= (-rate * ascent).exp());
        }
    }

    /// The rows of `count` batches.
    fn draw<E: Engine>(
        &self,
        engine: &E,
        setting: &Setting,
        local: bool,
        count: usize,
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<Vec<BatchRows>> {
        if let Some(order) = &self.time_order
            && let Some(batches) =
                self.draw_forward(engine, (setting, order), local, count, random)?
        {
            return Ok(batches);
        }
        let n = self.rows.rows();
        if !local || n <= self.batch {
            return Ok((0..count)
                .map(|_| sample(random, n, self.batch.min(n)).into_vec().into())
                .collect());
        }
        let rows = Rows::all(&setting.map(self.rows.clone())?);
        let centers = (0..count).flat_map(|_| sample(random, n, NEIGHBORHOODS));
        let distances = squared_distances(engine, &rows.select(centers), &rows)?;
        Ok(local_batches(&distances, self.batch).into_iter().map(BatchRows::from).collect())
    }

    fn batch<E: Engine>(&self, engine: &E, setting: &Setting, drawn: &BatchRows) -> Result<Batch> {
        let rows = &drawn.rows;
        let batch = Batch::new(
            engine,
            setting.map(self.rows.select(rows))?,
            self.targets.select(rows),
            rows.iter().map(|&row| self.weights[row].max(1e-12)).collect(),
            self.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row]).collect()),
        )?;
        Ok(drawn.first_scored.into_iter().fold(batch, Batch::scored_from))
    }
}

/// A row of A becomes that of A(I − rate·E).
fn shear(row: &mut [f64], direction: &[f64], rate: f64) {
    let before = row.to_vec();
    for (entry, ascents) in before.iter().zip(direction.chunks_exact(before.len())) {
        row.iter_mut().zip(ascents).for_each(|(a, ascent)| *a -= rate * entry * ascent);
    }
}
