//! Vecchia's likelihood: the product of each row's density given its nearest earlier rows.
//!
//! The order is random, which is about as accurate as the maximin order (Guinness, 2018), and works
//! for any number of features. The early rows are far apart, and carry what the data says about long
//! distances. Where the terms are sampled, each doubling of the rank therefore gets an equal share.

use super::covariance::Covariance;
use super::observations::{Observations, Sample};
use super::search::{PrefixIndex, scaled, shuffled};
use super::trend::TrendFit;
use crate::engine::{Algebra, Budget, Conditioning, Cpu, LocalSystems, NO_ROW, Op};
use crate::error::Result;

/// The most terms that a likelihood has. On more rows, it is estimated from this many.
pub const MAX_TERMS: usize = 1 << 16;
/// The queries of one search.
const QUERIES: usize = 2048;

pub struct Vecchia {
    pub noise: Vec<f64>,
    pub jitter: f64,
    pub trend: TrendFit,
}

/// About `count` terms of the likelihood, each weighted by the number of rows that it stands for.
pub fn terms(
    cpu: &Cpu,
    covariance: &Covariance,
    sample: &Sample,
    (neighbors, count): (usize, usize),
    (seed, budget): (u64, Budget),
) -> Result<Conditioning> {
    let (n, neighbors) = (sample.len(), neighbors.min(sample.len() - 1));
    let size = (neighbors + 1) as f64;
    let bytes =
        3 * sample.rows.float_bytes().max(16 * n) + 40 * n + (4 * neighbors + 16) * count.min(n);
    let budget = budget.spend(bytes as f64 + 128.0 * size * size, "Vecchia's likelihood")?;
    let (order, points) = (shuffled(n, seed), scaled(&sample.rows, &covariance.metric())?);
    let mut terms = Conditioning { rows: Vec::new(), neighbors, weights: Vec::new() };

    // Each block of the order is searched together with all that precedes it. At least half of those
    // rows are earlier than any query, so nearly every search finds enough of them.
    let mut ends = vec![n];
    while ends[0] > 2 * neighbors + 16 {
        ends.insert(0, ends[0].div_ceil(2));
    }
    let (mut start, mut left) = (0, count);
    for (block, &end) in ends.iter().enumerate() {
        let taken = if n <= count {
            end - start
        } else {
            (left / (ends.len() - block)).clamp(1, end - start)
        };
        let index = PrefixIndex::new(cpu, &points, &order[..end], 2 * neighbors + 16, budget)?;
        let ranks =
            Vec::from_iter((0..taken).map(|at| start + (2 * at + 1) * (end - start) / (2 * taken)));
        for ranks in ranks.chunks(QUERIES) {
            let queries = points.select(&Vec::from_iter(ranks.iter().map(|&rank| order[rank])));
            for ((found, _), &rank) in index.nearest(cpu, &queries, budget)?.iter().zip(ranks) {
                let earlier =
                    found.iter().filter(|&&other| other < rank).map(|&other| order[other] as u32);
                terms.rows.extend(earlier.chain([NO_ROW].into_iter().cycle()).take(neighbors));
                terms.rows.push(order[rank] as u32);
                terms.weights.push((end - start) as f64 / taken as f64);
            }
        }
        (start, left) = (end, left.saturating_sub(taken));
    }
    Ok(terms)
}

pub fn systems<'a>(
    cpu: &'a Cpu,
    covariance: &'a Covariance,
    sample: &'a Sample,
    noise: &'a [f64],
) -> Result<LocalSystems<'a>> {
    Ok(LocalSystems {
        kernel: covariance.derivatives(cpu)?,
        rows: &sample.rows,
        white: &sample.white,
        noise,
    })
}

impl Vecchia {
    pub fn new(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        terms: &Conditioning,
    ) -> Result<Self> {
        let jitter = covariance.least_jitter(cpu, &data.sample);
        let noise = covariance.noise(&data.sample, jitter);
        let (gram, log_determinant) =
            systems(cpu, covariance, &data.sample, &noise)?.sums(terms, &data.columns)?;
        let trend =
            TrendFit::new(cpu, &data.basis, terms.weights.iter().sum(), (&gram, log_determinant))?;
        Ok(Self { noise, jitter, trend })
    }

    pub fn gradient(
        &self,
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        terms: &Conditioning,
    ) -> Result<Vec<f64>> {
        let mixed = cpu.product::<f64>(
            Op::Plain(&cpu.upload(&data.columns)?),
            Op::Plain(&self.trend.mixing()?),
        )?;
        systems(cpu, covariance, &data.sample, &self.noise)?.gradient(
            terms,
            &cpu.download(&mixed)?,
            data.targets() as f64,
        )
    }
}

/// Keeps only the rows that the terms use, so that evaluating them takes no pass over the others.
pub fn compacted(sample: &Sample, mut terms: Conditioning) -> (Sample, Conditioning) {
    let (mut positions, mut used) = (vec![NO_ROW; sample.len()], Vec::new());
    for row in terms.rows.iter_mut().filter(|row| **row != NO_ROW) {
        if positions[*row as usize] == NO_ROW {
            positions[*row as usize] = used.len() as u32;
            used.push(*row as usize);
        }
        *row = positions[*row as usize];
    }
    (sample.select(&used), terms)
}
