//! A lower bound on Euclidean and cosine distances in many dimensions.
//!
//! Write a centered row as its first m principal components p and a remainder of norm r. Then
//! ‖x − z‖² ≥ ‖x‖² + ‖z‖² − 2(⟨pₓ, p_z⟩ + rₓ·r_z), which costs m + 1 multiply-adds instead of d.
//! Any orthonormal basis keeps the bound true; a good one makes it tight.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::exact::ExactDistance;
use super::heap::{NeighborHeap, NeighborLists};
use super::scan::{Batch, QuerySearch, Screening};
use crate::data::{Matrix, Precision};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::dense::Dense;
use crate::engine::cpu::tile::{RowTransform, TileSource, squared_norm};
use crate::engine::{Algebra, Budget, Distance, NeighborLimit, Op, Rows, Shaped};
use crate::error::Result;
use crate::kernel::{Atom, Statistic};

const MAX_COMPONENTS: usize = 128;
/// The number of components is a multiple of this.
const STEP: usize = 8;
/// The rows that the components are taken from.
const SAMPLE: usize = 2048;
/// The training rows that stand in for queries when the number of components is chosen.
const PROBES: usize = 24;
/// The rows projected at a time.
const RUN: usize = 96;

pub struct Embedding {
    projector: Projector,
    screen: Screening<f32>,
}

struct Projector {
    transform: RowTransform,
    /// Orthonormal columns, in order of decreasing variance.
    basis: Mat<f32>,
    /// What a squared Euclidean distance after the transform is multiplied by to give the distance.
    unit: f64,
}

impl Embedding {
    /// Builds the embedding, if it applies to the distance, fits the budget and would save time.
    pub fn build(
        cpu: &Cpu,
        exact: &ExactDistance,
        count: usize,
        budget: Budget,
    ) -> Result<Option<Self>> {
        let (rows, features) = (&exact.rows, exact.rows.features());
        let (atom, unit) = match &exact.distance {
            Distance::Statistic(atom) => match atom.statistic {
                Statistic::SquaredDistance => (atom.clone(), 1.0),
                Statistic::Dot
                | Statistic::Cosine
                | Statistic::Tanimoto
                | Statistic::Manhattan
                | Statistic::Chi2 => return Ok(None),
            },
            Distance::Cosine => (Atom::bare(Statistic::Cosine, None), 0.5),
            Distance::Kernel(_) | Distance::Precomputed(_) => return Ok(None),
        };
        let most = MAX_COMPONENTS.min(features / 3);
        let bytes = 4.0 * (rows.len() * (3 * most + PROBES + 8)) as f64
            + 4.0 * ((SAMPLE + 8 * most) * features) as f64;
        let suitable = !rows.matrix.is_sparse()
            && most >= 16
            && rows.len() >= 2 * SAMPLE
            && count < rows.len() / 64;
        if !suitable || bytes > budget.left() {
            return Ok(None);
        }
        let transform = RowTransform::new(features).scaled(&atom).centered(rows);
        let Some(basis) = principal_components(cpu, &transform, &rows.evenly_spaced(SAMPLE), most)?
        else {
            return Ok(None);
        };
        let mut projector = Projector { transform, basis, unit };

        let (mut projected, mut norms) = (Dense::zeros(most, rows.len())?, vec![0.0; rows.len()]);
        let work =
            projected.values_mut().chunks_mut(RUN * most).zip(norms.chunks_mut(RUN)).enumerate();
        cpu.workers.for_each(
            (rows.len() * features * most) as f64,
            work,
            |(run, (out, norms))| {
                projector.project(rows, run * RUN, out, norms);
            },
        )?;
        let Some(components) = cheapest(cpu, exact, &projector, &projected, &norms, count)? else {
            return Ok(None);
        };
        projector.basis.truncate(features, components);

        let embedded = projector.embed(projected.values(), most, &norms)?;
        let source =
            TileSource::new(cpu, &Atom::bare(Statistic::Dot, None).into(), Rows::all(&embedded))?;
        let screen =
            Screening::new(source, -2.0 * unit, norms.iter().map(|&norm| projector.offset(norm)));
        Ok(Some(Self { projector, screen }))
    }

    pub fn components(&self) -> usize {
        self.projector.basis.ncols()
    }

    /// Answers queries for as long as the bound saves time. Queries unlike the training rows can
    /// make it useless, and the rest are then left for the full scan.
    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &ExactDistance,
        queries: &Rows,
        neighbor_limit: NeighborLimit,
        results: &NeighborLists,
    ) -> Result<()> {
        let (source, components) = (&self.screen.source, self.components());
        let height = source.height_for(queries.len(), cpu.workers.threads());
        let max_evaluations = ((exact.len() * queries.features()) as f64 / exact.cost()) as usize;
        let worthwhile = AtomicBool::new(true);
        cpu.workers.run((queries.len() * exact.len() * components) as f64, |scope| {
            scope.for_each(
                (0..queries.len()).step_by(height),
                || source.band(height),
                |band, first| {
                    let count = height.min(queries.len() - first);
                    if !worthwhile.load(Relaxed) {
                        return;
                    }
                    let (mut projected, mut norms) =
                        (vec![0.0; count * components], vec![0.0; count]);
                    self.projector.project(queries, first, &mut projected, &mut norms);
                    let Ok(embedded) = self.projector.embed(&projected, components, &norms) else {
                        return;
                    };
                    let search = |(number, &norm)| {
                        QuerySearch::new(
                            exact,
                            number,
                            queries.row(number),
                            self.projector.offset(norm),
                            neighbor_limit,
                        )
                    };
                    let batch = Batch {
                        screened: Rows::all(&embedded),
                        searches: (first..).zip(&norms).map(search).collect(),
                    };
                    if !self.screen.run(
                        cpu,
                        scope,
                        exact,
                        band,
                        batch,
                        max_evaluations * count.max(8),
                        results,
                    ) {
                        worthwhile.store(false, Relaxed);
                    }
                },
            );
        })
    }
}

impl Projector {
    /// Writes the components and squared norms of as many rows, from `first` on, as `norms` holds.
    fn project(&self, rows: &Rows, first: usize, out: &mut [f32], norms: &mut [f64]) {
        let (features, components) = self.basis.shape();
        let mut transformed = vec![0.0; norms.len() * features];
        for ((row, transformed), norm) in
            (first..).zip(transformed.chunks_exact_mut(features)).zip(&mut *norms)
        {
            self.transform.apply(rows.row(row), transformed);
            *norm = squared_norm(transformed);
        }
        let transformed = MatRef::from_column_major_slice(&transformed, features, norms.len());
        let out = MatMut::from_column_major_slice_mut(out, components, norms.len());
        matmul(out, Accum::Replace, self.basis.transpose(), transformed, 1.0, Par::Seq);
    }

    /// A bound on the error of ‖p‖², or of a whole score, relative to ‖x‖²: each of m components
    /// is a sum of d rounded terms.
    fn slack(&self) -> f64 {
        let (features, components) = self.basis.shape();
        2.0 * (components as f64).sqrt()
            * (features + components + 8) as f64
            * Precision::Single.roundoff()
    }

    /// An upper bound on the remainder's norm.
    fn remainder(&self, norm: f64, explained: f64) -> f64 {
        ((norm - explained).max(0.0) + self.slack() * norm).sqrt()
    }

    fn offset(&self, norm: f64) -> f64 {
        self.unit * norm * (1.0 - 2.0 * self.slack()) - 1e-30
    }

    /// Each row's leading components and remainder, from projections `stride` apart.
    fn embed(&self, projected: &[f32], stride: usize, norms: &[f64]) -> Result<Matrix<'static>> {
        let components = self.basis.ncols();
        let mut values = Vec::with_capacity(norms.len() * (components + 1));
        for (row, &norm) in projected.chunks_exact(stride).zip(norms) {
            values.extend_from_slice(&row[..components]);
            values.push(self.remainder(norm, squared_norm(&row[..components])) as f32);
        }
        Matrix::dense(values, norms.len(), components + 1)
    }
}

/// The leading principal components by subspace iteration, unless they explain too little to help.
fn principal_components(
    cpu: &Cpu,
    transform: &RowTransform,
    sample: &Rows,
    count: usize,
) -> Result<Option<Mat<f32>>> {
    let mut transformed = Dense::<f32>::zeros(transform.features(), sample.len())?;
    transformed
        .columns_mut()
        .enumerate()
        .for_each(|(row, out)| transform.apply(sample.row(row), out));
    let total = squared_norm(transformed.values());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut scores = Dense::<f32>::zeros(sample.len(), count)?;
    scores.values_mut().fill_with(|| random.random_range(-1.0..1.0));
    let mut basis = Dense::<f64>::zeros(0, 0)?;
    for _ in 0..3 {
        let spanned = cpu.product(Op::Plain(&transformed), Op::Plain(&scores))?;
        let spanned: Dense<f64> = cpu.convert(&spanned)?;
        let orthonormal = spanned.view().qr().compute_thin_Q();
        basis = Dense::from_fn(transform.features(), count, |i, j| orthonormal[(i, j)])?;
        scores = cpu.product(Op::Transposed(&transformed), Op::Plain(&cpu.convert(&basis)?))?;
    }
    let mut covariance = cpu.zeros(count, count)?;
    cpu.add_gram(&mut covariance, Op::Plain(&scores))?;
    if !(covariance.view().is_all_finite() && squared_norm(scores.values()) > 0.6 * total) {
        return Ok(None);
    }
    let sorted = cpu.product(Op::Plain(&basis), Op::Plain(&cpu.eigen(&covariance)?.1))?;
    Ok(Some(Mat::from_fn(transform.features(), count, |i, j| {
        sorted.column(count - 1 - j)[i] as f32
    })))
}

/// The number of components that makes a search cheapest, if that clearly beats a full scan. A few
/// training rows serve as queries, to count the rows that each choice fails to rule out.
fn cheapest(
    cpu: &Cpu,
    exact: &ExactDistance,
    projector: &Projector,
    projected: &Dense<f32>,
    norms: &[f64],
    count: usize,
) -> Result<Option<usize>> {
    let (most, total) = (projected.rows(), exact.len());
    let remainders = |row: usize| -> Vec<f64> {
        let own = projected.column(row);
        running_dots(own, own).map(|explained| projector.remainder(norms[row], explained)).collect()
    };
    let sample: Vec<_> =
        exact.rows.evenly_spaced_positions(2 * SAMPLE).map(|row| (row, remainders(row))).collect();
    let probes: Vec<usize> =
        exact.rows.evenly_spaced_positions(PROBES).map(|row| row + total / PROBES / 2).collect();
    let queries = Dense::from_fn(most, probes.len(), |i, j| projected.column(probes[j])[i])?;
    let scores = cpu.product(Op::Transposed(projected), Op::Plain(&queries))?;
    let explained: Vec<f64> = (0..total).map(|row| squared_norm(projected.column(row))).collect();

    let mut survivors = vec![vec![0_usize; most / STEP]; probes.len()];
    let work = probes.iter().zip(&mut survivors).enumerate();
    cpu.workers.for_each((PROBES * total * most) as f64, work, |(at, (&probe, survivors))| {
        // The rows that are nearest in the components give an estimate of the kth neighbor's
        // distance.
        let mut near =
            NeighborHeap::new(NeighborLimit { count: 4 * count + 8, radius: f64::INFINITY });
        for (row, &score) in scores.column(at).iter().enumerate().filter(|&(row, _)| row != probe) {
            near.offer((explained[probe] + explained[row] - 2.0 * f64::from(score)).max(0.0), row);
        }
        let (query, mut best) = (
            exact.query(exact.rows.row(probe)),
            NeighborHeap::new(NeighborLimit { count, radius: f64::INFINITY }),
        );
        near.rows().for_each(|row| best.offer(exact.to(query, row), row));

        let own = remainders(probe);
        for (row, other) in sample.iter().filter(|(row, _)| *row != probe) {
            let offsets = projector.offset(norms[probe]) + projector.offset(norms[*row]);
            let dots = running_dots(projected.column(probe), projected.column(*row)).enumerate();
            let passes = |&(step, dot): &(usize, f64)| {
                offsets - 2.0 * projector.unit * (dot + own[step] * other[step]) <= best.limit()
            };
            dots.take_while(passes).for_each(|(step, _)| survivors[step] += 1);
        }
    })?;

    let cost = |step: usize| {
        let share = survivors.iter().map(|all| all[step]).sum::<usize>() as f64
            / (PROBES * sample.len()) as f64;
        ((step + 1) * STEP + 8) as f64 + 1.5 * share * exact.cost()
    };
    let best = (0..most / STEP).min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
    Ok(best
        .filter(|&step| cost(step) < 0.6 * exact.rows.features() as f64)
        .map(|step| (step + 1) * STEP))
}

/// The inner product of the first [`STEP`] entries, of the first 2·[`STEP`], and so on.
fn running_dots(a: &[f32], b: &[f32]) -> impl Iterator<Item = f64> {
    let steps = a.as_chunks::<STEP>().0.iter().zip(b.as_chunks::<STEP>().0);
    steps.scan(0.0, |sum, (a, b)| {
        *sum += f64::from(a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>());
        Some(*sum)
    })
}
