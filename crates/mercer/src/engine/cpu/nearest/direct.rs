//! Search under a metric that no tiles bound, by the distance to every row.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::candidates::lanes_of;
use super::exact::ExactDistance;
use super::heap::{NeighborHeap, NeighborLists};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::workers::JobScope;
use crate::engine::{NeighborLimit, Rows};
use crate::error::Result;
use crate::kernel::{PointMetric, dispatch};

/// The rows that are compared with a query at a time.
const LANES: usize = 16;
/// The most queries that share the work of transposing those rows.
const BATCH: usize = 256;
/// Up to this p, a Minkowski distance is screened by rough powers. Beyond it, the greatest difference
/// is as tight a bound.
const MAX_ROUGH_POWER: f64 = 64.0;

/// Each feature of some rows.
type Panel = [[f64; LANES]];

pub fn search(
    cpu: &Cpu,
    (exact, metric): (&ExactDistance, PointMetric),
    queries: &Rows,
    neighbor_limit: NeighborLimit,
    results: &NeighborLists,
) -> Result<()> {
    let (rows, features) = (&exact.rows, exact.rows.features());
    let threads = cpu.workers.threads();
    let height = queries.len().div_ceil(threads).min((1 << 17) / features).clamp(1, BATCH);
    let cost = 8.0 * (queries.len() * rows.matrix.stored().len()) as f64;
    cpu.workers.run(cost, |scope| {
        scope.for_each(
            (0..queries.len()).step_by(height),
            || (),
            |(), first| {
                let batch = first..queries.len().min(first + height);
                let mut heaps =
                    Vec::from_iter(batch.clone().map(|_| NeighborHeap::new(neighbor_limit)));
                scan((cpu, scope), (rows, metric), &queries.select(batch.clone()), &mut heaps);
                batch.zip(heaps).for_each(|(query, best)| results.set(query, best));
            },
        );
    })
}

/// Offers the rows to each query's heap.
fn scan(
    (cpu, scope): (&Cpu, &JobScope),
    (rows, metric): (&Rows, PointMetric),
    queries: &Rows,
    heaps: &mut [NeighborHeap],
) {
    let features = rows.features();
    let distance = |query, row| metric.between(queries.row(query), rows.row(row), features);
    let tops = (0..rows.len()).step_by(LANES).take_while(|_| !scope.is_cancelled());
    if rows.matrix.is_sparse() {
        for row in tops.flat_map(|top| top..rows.len().min(top + LANES)) {
            heaps
                .iter_mut()
                .enumerate()
                .for_each(|(query, best)| best.offer(distance(query, row), row));
        }
        return;
    }
    let (mut points, mut panel) =
        (vec![0.0; queries.len() * features], vec![[0.0; LANES]; features]);
    for (query, point) in points.chunks_exact_mut(features).enumerate() {
        queries.row(query).for_each(|j, value| point[j] = value);
    }
    for top in tops {
        let width = LANES.min(rows.len() - top);
        (0..width)
            .for_each(|lane| rows.row(top + lane).for_each(|j, value| panel[j][lane] = value));
        let searches = points.chunks_exact(features).zip(&mut *heaps).enumerate();
        dispatch!(cpu.level, simd => {
            for (query, (x, best)) in searches {
                let (near, known) = screen(simd, metric, x, &panel, best.limit());
                for lane in lanes_of(near).filter(|&lane| lane < width) {
                    let own = known.map_or_else(|| distance(query, top + lane), |all| all[lane]);
                    best.offer(own, top + lane);
                }
            }
        });
    }
}

/// A mask of the rows that may be within the limit, and all the distances if those were computed.
#[inline(always)]
fn screen<S: Simd>(
    simd: S,
    metric: PointMetric,
    x: &[f64],
    panel: &Panel,
    limit: f64,
) -> (u64, Option<[f64; LANES]>) {
    let mut bounding = metric;
    if let PointMetric::Minkowski(p) = metric {
        if p <= MAX_ROUGH_POWER {
            return (by_rough_powers(simd, p, x, panel, limit), None);
        }
        bounding = PointMetric::Chebyshev;
    }
    let distances =
        bounding.distances(x.iter().copied().zip(panel.iter().copied()), x.len() as f64);
    let mut near = 0;
    for (lane, &distance) in distances.iter().enumerate() {
        near |= u64::from(distance <= limit) << lane;
    }
    (near, (bounding == metric).then_some(distances))
}

/// A mask of the rows for which Σ (|x − z| / limit)ᵖ may be at most 1.
///
/// Read as an integer, a float is its logarithm to within 0.09, and never more. Turning p times that back
/// into a float gives at most 1.062 times the power.
#[inline(always)]
fn by_rough_powers<S: Simd>(simd: S, p: f64, x: &[f64], panel: &Panel, limit: f64) -> u64 {
    let (one, unit) = (1_f32.to_bits() as f32, limit.max(1e-300).recip());
    let mut sums = f32x16::splat(simd, 0.0);
    for (x, others) in x.iter().zip(panel) {
        let mut gaps = [0.0_f32; LANES];
        for lane in 0..LANES {
            gaps[lane] = ((x - others[lane]).abs() * unit) as f32;
        }
        let gaps = f32x16::from_slice(simd, &gaps);
        let logs = gaps.bitcast::<i32x16<S>>().to_float::<f32x16<S>>();
        let scaled = (logs - one).mul_add(p as f32, one).max(one / 100.0).min(one * 1.5);
        let powers = scaled.to_int::<i32x16<S>>().bitcast::<f32x16<S>>();
        // The bits of 0 and of subnormal numbers are no logarithm.
        sums += gaps.simd_lt(f32::MIN_POSITIVE).select(f32x16::splat(simd, 0.0), powers);
    }
    sums.simd_le(1.07 + 1e-7 * x.len() as f32).to_bitmask()
}
