//! Regressions of one point on a few neighbors each, which make up Vecchia's approximation.
//!
//! The systems are tiny, so eight are solved side by side, one in each lane of a vector.

use std::ops::Range;

use super::Derivatives;
use super::tape::{Tape, Variables};
use crate::data::{Array, Matrix, Row};
use crate::engine::cpu::lanes::LANES;
use crate::engine::cpu::tile::TILE;
use crate::error::Result;
use crate::kernel::dispatch;

type Lanes = [f64; LANES];

/// What fills the places of a point that has too few neighbors.
pub const NO_ROW: u32 = u32::MAX;
/// The systems that one task solves.
const TASK_SYSTEMS: usize = 8 * LANES;
/// A neighbor keeps at least this share of its variance, given the earlier ones. Less is rounding.
const MIN_PIVOT: f64 = 1e-14;

/// The terms of a likelihood, each of which is one row's density given some others.
pub struct Conditioning {
    /// For each term, its neighbors and then its own row.
    pub rows: Vec<u32>,
    pub neighbors: usize,
    /// How many times each term counts.
    pub weights: Vec<f64>,
}

/// Training rows, with what each one's own observation adds to its variance.
#[derive(Clone, Copy)]
pub struct LocalSystems<'a> {
    pub kernel: Derivatives<'a>,
    pub rows: &'a Matrix<'a>,
    /// The value of the kernel's white leaves, and the whole variance of the noise.
    pub white: &'a [f64],
    pub noise: &'a [f64],
}

/// Eight systems, whose last point is regressed on the others.
struct Batch<'a> {
    tape: Tape<'a>,
    /// Each point's features.
    points: Vec<Lanes>,
    /// For each point: 1 unless it is missing, its white value, and its noise.
    present: Vec<Lanes>,
    white: Vec<Lanes>,
    noise: Vec<Lanes>,
    /// The pairs of the lower triangle, row by row.
    pairs: Vec<(usize, usize)>,
    /// The Cholesky factor in that order, with the reciprocals of its diagonal entries.
    factor: Vec<Lanes>,
    /// The regression's weights followed by −1, and the variance that they leave.
    weights: Vec<Lanes>,
    variance: Lanes,
}

impl LocalSystems<'_> {
    /// YᵀA⁻¹Y and log det A, under the approximation.
    pub fn sums(self, terms: &Conditioning, columns: &Array) -> Result<(Array, f64)> {
        let width = columns.columns();
        let mut sums =
            self.over_terms(terms, width * width + 1, &|batch, rows, weights, sums| {
                let residuals = batch.residuals(rows, columns);
                for (lane, weight) in weights.iter().enumerate() {
                    let scale = weight / batch.variance[lane];
                    for (at, sum) in sums[..width * width].iter_mut().enumerate() {
                        *sum += scale * residuals[at / width][lane] * residuals[at % width][lane];
                    }
                    sums[width * width] += weight * batch.variance[lane].ln();
                }
            })?;
        let log_determinant = sums.pop().unwrap_or_default();
        Ok((Array::new(sums, width, width)?, log_determinant))
    }

    /// The gradient of −½ tr(RᵀA⁻¹R) − ½ `count` log det A, under the approximation.
    ///
    /// Let u be a term's weights, σ² its variance, e = Rᵀu/σ², and c the solution of the neighbors'
    /// system for Re. Then the term adds ½ tr(W ∂A), with W = ucᵀ + cuᵀ + (‖e‖² − `count`/σ²)uuᵀ.
    pub fn gradient(self, terms: &Conditioning, columns: &Array, count: f64) -> Result<Vec<f64>> {
        let size = terms.neighbors + 1;
        self.over_terms(terms, self.kernel.tape().parameters, &|batch, rows, weights, gradient| {
            let residuals = batch.residuals(rows, columns);
            let (mut mixed, mut squares, mut scales) =
                (vec![[0.0; LANES]; size], [0.0; LANES], [0.0; LANES]);
            for (lane, rows) in rows.chunks_exact(size).enumerate() {
                let precision = batch.variance[lane].recip();
                for (slot, &row) in
                    mixed.iter_mut().zip(&rows[..size - 1]).filter(|own| *own.1 != NO_ROW)
                {
                    let terms = columns[row as usize].iter().zip(&residuals);
                    slot[lane] = precision * terms.map(|(value, e)| value * e[lane]).sum::<f64>();
                }
                let norm: f64 = residuals.iter().map(|e| (precision * e[lane]).powi(2)).sum();
                (squares[lane], scales[lane]) = (norm - count * precision, weights[lane]);
            }
            dispatch!(self.kernel.cpu.level, _ => {
                solve_lower(&batch.factor, &mut mixed[..size - 1]);
                solve_upper(&batch.factor, &mut mixed[..size - 1]);
            });
            for chunk in batch.chunks() {
                batch.evaluate(chunk.clone(), true);
                let (u, out) = (&batch.weights, batch.tape.weights().as_chunks_mut::<LANES>().0);
                for (out, &(a, b)) in out.iter_mut().zip(&batch.pairs[chunk]) {
                    let half = if a == b { 0.5 } else { 1.0 };
                    *out = std::array::from_fn(|l| {
                        let entry =
                            u[a][l] * mixed[b][l] + (mixed[a][l] + squares[l] * u[a][l]) * u[b][l];
                        half * scales[l] * entry
                    });
                }
                batch.tape.backward(Variables::LogHyperparameters, gradient);
            }
        })
    }

    /// For each query, a row with the weights of its `neighbors` and then the variance that they
    /// leave. The noise of the neighbor at each place is multiplied by that entry of `factors`.
    pub fn regress(self, queries: &Matrix, neighbors: &[u32], factors: &[f64]) -> Result<Array> {
        let (count, size) = (factors.len(), factors.len() + 1);
        let mut results = Array::zeros(queries.rows(), size);
        let work = results.values_mut().chunks_mut(LANES * size).enumerate();
        self.kernel.cpu.workers.run(self.cost(queries.rows(), size), |scope| {
            scope.for_each(
                work,
                || Batch::new(self.kernel, size),
                |batch, (at, results)| {
                    for (lane, query) in (at * LANES..).take(results.len() / size).enumerate() {
                        for (place, &row) in neighbors[query * count..][..count].iter().enumerate()
                        {
                            self.load(batch, place, lane, row);
                            batch.noise[place][lane] *= factors[place];
                        }
                        batch.set(count, lane, queries.row(query), [1.0, 0.0, 0.0]);
                    }
                    batch.regress(self.kernel);
                    for (lane, result) in results.chunks_exact_mut(size).enumerate() {
                        result
                            .iter_mut()
                            .zip(&batch.weights)
                            .for_each(|(out, own)| *out = own[lane]);
                        result[count] = batch.variance[lane];
                    }
                },
            );
        })?;
        Ok(results)
    }

    fn cost(self, systems: usize, size: usize) -> f64 {
        (systems * size * size) as f64 * (self.kernel.pair_cost() + size as f64)
    }

    fn load(self, batch: &mut Batch, place: usize, lane: usize, row: u32) {
        match row {
            NO_ROW => batch.set(place, lane, self.rows.row(0), [0.0, 0.0, 1.0]),
            _ => {
                let row = row as usize;
                batch.set(place, lane, self.rows.row(row), [1.0, self.white[row], self.noise[row]]);
            }
        }
    }

    /// Solves every term's system, and has `add` add each batch to `size` sums, in a fixed order.
    /// It gets the batch's rows and weights.
    #[allow(clippy::type_complexity, reason = "the closure's type is only written here")]
    fn over_terms(
        self,
        terms: &Conditioning,
        size: usize,
        add: &(dyn Fn(&mut Batch, &[u32], &[f64], &mut [f64]) + Sync),
    ) -> Result<Vec<f64>> {
        let points = terms.neighbors + 1;
        let mut parts = Array::zeros(terms.weights.len().div_ceil(TASK_SYSTEMS), size);
        let tasks =
            terms.rows.chunks(TASK_SYSTEMS * points).zip(terms.weights.chunks(TASK_SYSTEMS));
        let work = tasks.zip(parts.values_mut().chunks_mut(size.max(1)));
        self.kernel.cpu.workers.run(self.cost(terms.weights.len(), points), |scope| {
            scope.for_each(
                work,
                || Batch::new(self.kernel, points),
                |batch, ((rows, weights), sums)| {
                    let batches = rows.chunks(LANES * points).zip(weights.chunks(LANES));
                    for (rows, weights) in batches.take_while(|_| !scope.is_cancelled()) {
                        // The spare lanes of the last batch repeat its terms, and count for nothing.
                        for (at, &row) in (0..LANES * points).zip(rows.iter().cycle()) {
                            self.load(batch, at % points, at / points, row);
                        }
                        batch.regress(self.kernel);
                        add(batch, rows, weights, sums);
                    }
                },
            );
        })?;
        Ok(parts.column_sums())
    }
}

impl<'a> Batch<'a> {
    fn new(kernel: Derivatives<'a>, size: usize) -> Self {
        let pairs = Vec::from_iter((0..size).flat_map(|a| (0..=a).map(move |b| (a, b))));
        let zeros = |count: usize| vec![[0.0; LANES]; count];
        Self {
            tape: kernel.tape(),
            points: zeros(size * kernel.features),
            present: zeros(size),
            white: zeros(size),
            noise: zeros(size),
            factor: zeros(pairs.len()),
            pairs,
            weights: zeros(size),
            variance: [0.0; LANES],
        }
    }

    fn set(&mut self, place: usize, lane: usize, row: Row, [present, white, noise]: [f64; 3]) {
        let features = self.tape.x.len();
        let point = &mut self.points[place * features..][..features];
        point.iter_mut().enumerate().for_each(|(j, lanes)| lanes[lane] = row.at(j));
        self.present[place][lane] = present;
        (self.white[place][lane], self.noise[place][lane]) = (white, noise);
    }

    /// The runs of pairs that fill the tape.
    fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, step) = (self.pairs.len(), TILE / LANES);
        (0..count).step_by(step).map(move |start| start..count.min(start + step))
    }

    fn evaluate(&mut self, chunk: Range<usize>, has_white: bool) -> &[f64] {
        let Self { tape, points, white, pairs, .. } = self;
        let (pairs, features) = (&pairs[chunk], tape.x.len());
        for (j, (x, z)) in tape.x.iter_mut().zip(&mut tape.z).enumerate() {
            let slots = x.as_chunks_mut::<LANES>().0.iter_mut().zip(z.as_chunks_mut::<LANES>().0);
            for ((x, z), &(a, b)) in slots.zip(pairs) {
                (*x, *z) = (points[a * features + j], points[b * features + j]);
            }
        }
        for (slot, &(a, b)) in tape.white.as_chunks_mut::<LANES>().0.iter_mut().zip(pairs) {
            *slot = if has_white && a == b { white[a] } else { [0.0; LANES] };
        }
        tape.forward(pairs.len() * LANES)
    }

    /// Factorizes the covariances, and finds the weights and the variance.
    fn regress(&mut self, kernel: Derivatives) {
        let mut factor = std::mem::take(&mut self.factor);
        for chunk in self.chunks() {
            factor[chunk.clone()].copy_from_slice(self.evaluate(chunk, false).as_chunks().0);
        }
        self.factor = factor;
        dispatch!(kernel.cpu.level, _ => self.factorize());
    }

    #[inline(always)]
    fn factorize(&mut self) {
        let Self { factor, present, noise, weights, variance, .. } = self;
        let last = weights.len() - 1;
        for a in 0..=last {
            let (earlier, rest) = factor.split_at_mut(triangle(a));
            let (row, diagonal) = rest.split_at_mut(a);
            for (entry, other) in row.iter_mut().zip(&*present) {
                (0..LANES).for_each(|l| entry[l] *= present[a][l] * other[l]);
            }
            solve_lower(earlier, row);
            let explained = dot(row, row);
            for l in 0..LANES {
                let whole = diagonal[0][l] + noise[a][l];
                variance[l] = (whole - explained[l]).max(MIN_PIVOT * whole).max(f64::MIN_POSITIVE);
                diagonal[0][l] = variance[l].sqrt().recip();
            }
        }
        weights[..last].copy_from_slice(&factor[triangle(last)..][..last]);
        solve_upper(factor, &mut weights[..last]);
        weights[last] = [-1.0; LANES];
    }

    /// For each column, the weighted sum of each system's entries.
    fn residuals(&self, rows: &[u32], columns: &Array) -> Vec<Lanes> {
        let mut sums = vec![[0.0; LANES]; columns.columns()];
        for (lane, rows) in rows.chunks_exact(self.weights.len()).enumerate() {
            for (weight, &row) in self.weights.iter().zip(rows).filter(|own| *own.1 != NO_ROW) {
                let values = &columns[row as usize];
                sums.iter_mut()
                    .zip(values)
                    .for_each(|(sum, value)| sum[lane] += weight[lane] * value);
            }
        }
        sums
    }
}

/// Where a row of a packed lower triangle starts.
#[inline(always)]
fn triangle(row: usize) -> usize {
    row * (row + 1) / 2
}

#[inline(always)]
fn dot(a: &[Lanes], b: &[Lanes]) -> Lanes {
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|l| sums[l] + a[l] * b[l]);
    }
    sums
}

/// Overwrites b with L⁻¹b, for as many rows of L as b has.
#[inline(always)]
fn solve_lower(factor: &[Lanes], b: &mut [Lanes]) {
    for i in 0..b.len() {
        let row = &factor[triangle(i)..][..=i];
        let (known, own) = (dot(&row[..i], &b[..i]), b[i]);
        b[i] = std::array::from_fn(|l| (own[l] - known[l]) * row[i][l]);
    }
}

/// Overwrites b with L⁻ᵀb.
#[inline(always)]
fn solve_upper(factor: &[Lanes], b: &mut [Lanes]) {
    for i in (0..b.len()).rev() {
        let row = &factor[triangle(i)..][..=i];
        let solved: Lanes = std::array::from_fn(|l| b[i][l] * row[i][l]);
        b[i] = solved;
        for (slot, entry) in b[..i].iter_mut().zip(row) {
            *slot = std::array::from_fn(|l| slot[l] - entry[l] * solved[l]);
        }
    }
}
