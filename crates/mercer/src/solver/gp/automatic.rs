//! Chooses a kernel, a trend and an approximation from unscaled data.
//!
//! The kernel is white noise plus one or two Matérn kernels, each with a length scale for every
//! feature. The choices are made on a cheap likelihood, and the winner is then refined on a better
//! one. Weak priors settle what a few rows cannot.

use super::covariance::Covariance;
use super::exact::Exact;
use super::inducing;
use super::likelihood::{Approximation, Gradient, Likelihood, Structure, log_prior};
use super::observations::{Observations, Sample};
use super::search::shuffled;
use super::trend::Trend;
use super::vecchia;
use crate::data::Moments;
use crate::engine::{Backend, Budget};
use crate::error::{Result, ensure};
use crate::kernel::{Kernel, Smoothness};
use crate::solver::bounded_lbfgs::Limits;

/// The rows on which the first length scales are found. Vecchia's neighbors follow from those.
const PILOT_ROWS: usize = 400;
/// The most rows on which the exact likelihood makes the choices, refines them, and gives the model.
const EXACT_ROWS: [usize; 3] = [700, 3000, 8192];
/// The neighbors and the terms of Vecchia's likelihood for the choices, and for refining them.
const CHOOSING: (usize, usize) = (24, 4000);
const REFINING: (usize, usize) = (30, 16_000);
/// Inducing points suit the data if this many leave at most this share of the noise's variance.
const CENTERS: (usize, f64) = (768, 0.01);
/// The rows on which given inducing points refine the choices.
const INDUCING_ROWS: usize = 10_000;
const MAX_FEATURES: usize = 2000;
/// A linear trend or a second component is tried with up to this many features, given this many rows
/// for each parameter that it adds.
const EXTRAS: (usize, usize) = (20, 10);
/// From the roughest kernel to the Gaussian one.
const SMOOTHNESS: [Option<Smoothness>; 4] =
    [Some(Smoothness::Half), Some(Smoothness::ThreeHalves), Some(Smoothness::FiveHalves), None];

pub struct Choice {
    pub kernel: Kernel,
    pub trend: Trend,
    pub approximation: Approximation,
    /// The likelihood that the kernel was learned from, in words.
    pub source: &'static str,
}

#[derive(Clone)]
struct Candidate {
    /// A position in [`SMOOTHNESS`].
    smoothness: usize,
    /// For each component its log amplitude and log length scales, and last the log noise.
    logs: Vec<f64>,
    /// The log likelihood plus the log prior.
    value: f64,
}

struct Search<'a> {
    engine: &'a Backend,
    sample: &'a Sample,
    /// The logarithm of each feature's standard deviation.
    log_spreads: Vec<f64>,
    seed: u64,
    budget: Budget,
}

/// The targets must be normalized. A trend or an approximation that is given is kept.
pub fn choose_kernel(
    engine: &Backend,
    sample: &Sample,
    (given_trend, given): (Trend, Approximation),
    (seed, budget): (u64, Budget),
) -> Result<Choice> {
    let (n, d, q) = (sample.len(), sample.rows.columns(), sample.targets.columns());
    ensure!(
        d <= MAX_FEATURES,
        "the automatic kernel takes at most {MAX_FEATURES} features, not {d}; give a kernel"
    );
    let log_spread = |j: usize| {
        let Moments { mean, deviation, .. } =
            Moments::of((0..n).map(|i| (sample.rows.row(i).at(j), 1.0)));
        if deviation.is_normal() && deviation > 1e-14 * mean.abs() { deviation.ln() } else { 0.0 }
    };
    let search =
        Search { engine, sample, log_spreads: (0..d).map(log_spread).collect(), seed, budget };
    let allows_extras = d <= EXTRAS.0 && n >= EXTRAS.1 * (d + 1);
    let mut trend = match given_trend {
        Trend::None if allows_extras => Trend::Linear,
        Trend::None => Trend::Constant,
        Trend::Constant | Trend::Linear => given_trend,
    };

    let mut best = search.start();
    let is_exact = n <= EXACT_ROWS[0] && search.fits(n, 2);
    if !is_exact {
        let rows = (1..=PILOT_ROWS).rev().find(|&rows| search.fits(rows, 2)).unwrap_or(1);
        let pilot = search.exact(search.subsample(rows), Trend::Constant)?;
        best = search.climb(&pilot, search.scan(&pilot, &best)?, 30)?;
    }
    let prepare = |best: &Candidate, trend| match is_exact {
        true => search.exact(sample.clone(), trend),
        false => search.vecchia(best, trend, CHOOSING),
    };
    let mut likelihood = prepare(&best, trend)?;
    best = search.climb(&likelihood, search.scan(&likelihood, &best)?, 60)?;
    if !is_exact {
        likelihood = prepare(&best, trend)?;
        best = search.climb(&likelihood, best, 20)?;
    }
    best = search.best_smoothness(&likelihood, best)?;

    // Each further parameter must pay for itself by the Bayesian information criterion.
    let price = 0.5 * (n.min(CHOOSING.1) as f64).ln();
    if trend != given_trend
        && trend == Trend::Linear
        && search.slope_statistic(&likelihood, &best)? < 2.0 * price * (q * d) as f64
    {
        trend = Trend::Constant;
        likelihood = prepare(&best, trend)?;
        best = search.climb(&likelihood, best, 30)?;
    }
    if allows_extras {
        let two = search.climb(&likelihood, search.split(&best), 40)?;
        if two.value > best.value + price * (d + 1) as f64 {
            best = search.best_smoothness(&likelihood, two)?;
        }
    }
    drop(likelihood);

    let (likelihood, source) = match given {
        Approximation::None if n <= EXACT_ROWS[1] && search.fits(n, 2) => {
            (search.exact(sample.clone(), trend)?, "the exact likelihood")
        }
        Approximation::None => (search.vecchia(&best, trend, REFINING)?, "Vecchia's likelihood"),
        Approximation::Neighbors(count) => {
            (search.vecchia(&best, trend, (count, REFINING.1))?, "Vecchia's likelihood")
        }
        Approximation::Centers(_) => {
            let data = Observations::new(search.subsample(INDUCING_ROWS), trend)?;
            let covariance = Covariance::new(search.kernel(&best)?, &data.sample)?;
            (
                Likelihood::new(engine, (&covariance, data), (given, 2), (seed, budget))?,
                "the bound with inducing points",
            )
        }
    };
    let kernel =
        search.kernel(&search.climb(&likelihood, best, if is_exact { 60 } else { 12 })?)?;
    let approximation = match given {
        Approximation::None if n > EXACT_ROWS[2] || !search.fits(n, 1) => {
            search.approximation(&kernel)?
        }
        Approximation::None | Approximation::Neighbors(_) | Approximation::Centers(_) => given,
    };
    Ok(Choice { kernel, trend, approximation, source })
}

impl Search<'_> {
    /// Whether so many n × n matrices fit in memory.
    fn fits(&self, rows: usize, matrices: usize) -> bool {
        let (features, targets) = (self.log_spreads.len(), self.sample.targets.columns());
        Exact::bytes_for(rows, features, 1 + features + targets, matrices) <= self.budget.left()
    }

    fn subsample(&self, rows: usize) -> Sample {
        self.sample.select(&shuffled(self.sample.len(), self.seed)[..rows.min(self.sample.len())])
    }

    fn exact(&self, sample: Sample, trend: Trend) -> Result<Likelihood> {
        Ok(Likelihood { data: Observations::new(sample, trend)?, structure: Structure::Exact })
    }

    /// Every sampled term counts once. Each is a true conditional density, so the maximum is still
    /// consistent, and the many fine terms cannot drown out the few that describe long distances.
    fn vecchia(
        &self,
        candidate: &Candidate,
        trend: Trend,
        size: (usize, usize),
    ) -> Result<Likelihood> {
        let covariance = Covariance::new(self.kernel(candidate)?, self.sample)?;
        let mut terms = vecchia::terms(
            self.engine.host(),
            &covariance,
            self.sample,
            size,
            (self.seed, self.budget),
        )?;
        terms.weights.fill(1.0);
        let (sample, terms) = vecchia::compacted(self.sample, terms);
        Ok(Likelihood {
            data: Observations::new(sample, trend)?,
            structure: Structure::Vecchia(terms),
        })
    }

    fn kernel(&self, candidate: &Candidate) -> Result<Kernel> {
        let d = self.log_spreads.len();
        let named = SMOOTHNESS[candidate.smoothness]
            .map_or(Kernel::rbf(0.5), |own| Kernel::matern(0.5, own));
        let component = 1.0 * named.length_scales(&vec![1.0; d]);
        let terms = std::iter::repeat_n(component, candidate.logs.len() / (d + 1));
        terms
            .rfold(1.0 * Kernel::white(), |sum, term| term + sum)
            .with_log_hyperparameters(&candidate.logs)
    }

    /// Lays out a value for each component's amplitude and length scales, and one for the noise.
    fn for_each_parameter<T: Copy>(
        &self,
        count: usize,
        amplitude: T,
        scale: impl Fn(f64) -> T,
        noise: T,
    ) -> Vec<T> {
        let component =
            [amplitude].into_iter().chain(self.log_spreads.iter().map(|&spread| scale(spread)));
        Vec::from_iter(component).into_iter().cycle().take(count - 1).chain([noise]).collect()
    }

    /// Distances grow as √d, and so does the typical length scale (Hvarfner, Hellsten and Nardi, 2024).
    fn prior(&self, count: usize) -> Vec<(f64, f64)> {
        let shift = 0.5 * (self.log_spreads.len() as f64).ln();
        self.for_each_parameter(count, (0.0, 3.0), |spread| (spread + shift, 2.0), (-7.0, 8.0))
    }

    fn start(&self) -> Candidate {
        let logs = self.prior(self.log_spreads.len() + 2).into_iter().map(|own| own.0).collect();
        Candidate { smoothness: 1, logs, value: f64::NEG_INFINITY }
    }

    /// The best of a coarse grid over the overall length scale and the noise. From a poor start, the
    /// climb could take a fine signal for noise.
    fn scan(&self, likelihood: &Likelihood, from: &Candidate) -> Result<Candidate> {
        let (prior, last) = (self.prior(from.logs.len()), from.logs.len() - 1);
        let mut best = Candidate { value: f64::NEG_INFINITY, ..from.clone() };
        let grid = (-1..6)
            .flat_map(|step| [-8.0, -4.0, -1.0].map(|noise| (-1.1 * f64::from(step), noise)));
        let moved = grid.map(|(shift, noise)| {
            [0.0]
                .into_iter()
                .chain(from.logs[1..last].iter().map(|log| log + shift))
                .chain([noise])
                .collect()
        });
        for logs in moved.chain([from.logs.clone()]) {
            let mut candidate = Candidate { logs, ..best.clone() };

            if let Some((trend, _)) =
                likelihood.evaluate(self.engine.host(), self.kernel(&candidate)?, Gradient::None)?
            {
                candidate.value = trend.log_likelihood + log_prior(&candidate.logs, &prior);
                best = if candidate.value > best.value { candidate } else { best };
            }
        }
        Ok(best)
    }

    fn climb(
        &self,
        likelihood: &Likelihood,
        from: Candidate,
        iterations: usize,
    ) -> Result<Candidate> {
        let count = from.logs.len();
        let bounds = self.for_each_parameter(
            count,
            (-14.0, 11.0),
            |spread| (spread - 14.0, spread + 9.0),
            (-23.0, 2.0),
        );
        let tolerance = (2e-5 * likelihood.data.len().min(REFINING.1) as f64).max(0.005);
        let limits = Limits { bounds, tolerance, iterations };
        let (kernel, value) = likelihood.maximize(
            self.engine.host(),
            &self.kernel(&from)?,
            &self.prior(count),
            &limits,
        )?;
        Ok(Candidate { logs: kernel.log_hyperparameters(), value, ..from })
    }

    /// Steps to smoother kernels for as long as that helps, or else to rougher ones.
    fn best_smoothness(&self, likelihood: &Likelihood, mut best: Candidate) -> Result<Candidate> {
        let first = best.smoothness;
        for step in [1, -1] {
            while let Some(smoothness) =
                best.smoothness.checked_add_signed(step).filter(|&at| at < SMOOTHNESS.len())
            {
                // A smoother kernel needs shorter length scales for the same data.
                let shifts =
                    self.for_each_parameter(best.logs.len(), 0.0, |_| -0.5 * step as f64, 0.0);
                let logs = best.logs.iter().zip(shifts).map(|(log, shift)| log + shift).collect();
                let next = self.climb(likelihood, Candidate { smoothness, logs, ..best }, 40)?;
                if next.value <= best.value {
                    break;
                }
                best = next;
            }
            if best.smoothness != first {
                break;
            }
        }
        Ok(best)
    }

    /// The kernel as a short component and a long one.
    fn split(&self, one: &Candidate) -> Candidate {
        let (component, noise) = one.logs.split_at(one.logs.len() - 1);
        let moved = |amplitude: f64, scale: f64| {
            [component[0] + amplitude]
                .into_iter()
                .chain(component[1..].iter().map(move |log| log + scale))
        };
        Candidate {
            logs: moved(-1.5, -1.0).chain(moved(0.0, 1.5)).chain([noise[0]]).collect(),
            ..*one
        }
    }

    fn slope_statistic(&self, likelihood: &Likelihood, best: &Candidate) -> Result<f64> {
        let found = likelihood.evaluate(self.engine.host(), self.kernel(best)?, Gradient::None)?;
        Ok(found.map_or(0.0, |(trend, _)| {
            trend.slope_statistic(&likelihood.data.restore(&trend.coefficients))
        }))
    }

    /// Inducing points if a few hundred capture the kernel, and otherwise neighbors.
    fn approximation(&self, kernel: &Kernel) -> Result<Approximation> {
        let covariance = Covariance::new(kernel.clone(), self.sample)?;
        let noise =
            covariance.noise(self.sample, 0.0).iter().sum::<f64>() / self.sample.len() as f64;
        let count = CENTERS.0.min((self.budget.left() / 2e5) as usize);
        let (pivots, suffice) = inducing::pivots(
            self.engine,
            &covariance,
            self.sample,
            (count, CENTERS.1 * noise),
            self.seed,
        )?;
        // Spare centers cover the rows that the pivots were not chosen among.
        Ok(if suffice {
            Approximation::Centers((3 * pivots.len() / 2).max(16))
        } else {
            Approximation::Neighbors(REFINING.0)
        })
    }
}
